"""PageRank and components of a graph that is too large for the driver, on GraphFrames."""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa
from graphframes import GraphFrame
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from spillover_jobs.build.writer import Keep
from spillover_jobs.parts import Part, write_part
from spillover_jobs.scans import Scan
from spillover_jobs.tables import as_frame, spark_path

_PARTS = "name string, size long, rows long"


def on_graphframes(edges: Scan, links: Scan, reset: float, rounds: int, keep: Keep) -> Scan:
    """`node`, `pagerank` and a `label` for its component."""
    spark, folder = keep.tasks.start_spark(), keep.step.checkpoints
    frame = partial(as_frame, spark)
    checkpoints = spark.sparkContext.getCheckpointDir()
    spark.sparkContext.setCheckpointDir(spark_path(folder))
    try:
        return _measures(frame(edges), frame(links), reset, rounds, partial(_written, folder))
    finally:
        spark.sparkContext.setCheckpointDir(checkpoints)  # type: ignore[arg-type]


def _measures(
    edges: DataFrame,
    links: DataFrame,
    reset: float,
    rounds: int,
    write: Callable[[DataFrame], Scan],
) -> Scan:
    """Most accounts have one neighbour. Folding each into that neighbour leaves a small core."""

    def keep(frame: DataFrame) -> DataFrame:
        return as_frame(frame.sparkSession, write(frame))

    nodes = keep(
        links.groupBy(F.col("src").alias("id")).agg(
            F.count("*").alias("degree"), F.min("dst").alias("least")
        )
    )
    inner = nodes.where("degree > 1").select("id")
    core = (
        edges.select("src", "dst")
        .join(inner.toDF("src"), "src", "left_semi")
        .join(inner.toDF("dst"), "dst", "left_semi")
    )
    labels = _components(GraphFrame(inner, keep(core)))
    ranks = GraphFrame(nodes, edges.select("src", "dst")).pageRank(reset, maxIter=rounds).vertices

    anchor = F.when(F.col("degree") > 1, F.col("id")).otherwise(F.col("least"))
    folded = ranks.withColumn("anchor", anchor).join(
        labels.select(F.col("id").alias("anchor"), "component"), "anchor", "left"
    )
    # Two accounts that have only each other never reach the core.
    label = F.coalesce("component", F.least("id", "least"))
    measures = write(
        folded.select(F.col("id").cast("int").alias("node"), "pagerank", label.alias("label"))
    )
    labels.unpersist()
    return measures


def _components(graph: GraphFrame) -> DataFrame:
    """Contraction is quicker, but deletes files that its own query reads.

    That works only if adaptive execution has read them first, and no executor can be lost.
    """
    spark = graph.edges.sparkSession
    is_adaptive = str(spark.conf.get("spark.sql.adaptive.enabled")).lower() == "true"
    if is_adaptive and spark.sparkContext.master.startswith("local["):
        return graph.connectedComponents(algorithm="randomized_contraction")
    return graph.connectedComponents(algorithm="two_phase", broadcastThreshold=-1)


def _written(folder: str, frame: DataFrame) -> Scan:
    """Unlike Spark's cache, files take no memory, outlive an executor and cut the query plan."""
    schema = to_arrow_schema(frame.schema)

    def write(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for part in write_part(folder, schema, batches):
            yield pa.RecordBatch.from_pylist([part._asdict()])

    parts = frame.mapInArrow(write, _PARTS).collect()  # type: ignore[arg-type]
    return Scan(folder, schema, [Part(*row) for row in parts])
