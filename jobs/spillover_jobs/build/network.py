"""The retweet graph as it stood at the cutoff: degrees, PageRank and components."""

from datetime import datetime

import numpy as np
import pyarrow as pa
from graphframes import GraphFrame
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.timeline import before
from spillover_jobs.build.writer import Keep

_RESET = 0.15


def past_edges(activity: DataFrame, cutoff: datetime) -> DataFrame:
    """`src` retweeted `dst` so many times (`retweets`) before the cutoff."""
    retweets = activity.where(before(cutoff) & (F.col("user") != F.col("author")))
    return retweets.groupBy("user", "author").count().toDF("src", "dst", "retweets")


def neighbours(edges: DataFrame) -> DataFrame:
    """Each linked pair once in each direction, whoever retweeted whom."""
    return edges.select("src", "dst").union(edges.select("dst", "src")).distinct()


def graph_measures(
    edges: DataFrame, users: DataFrame, settings: BuildSettings, keep: Keep
) -> DataFrame:
    """One row for each `node` on the graph. `users` gives the keys that name components."""
    ends = edges.selectExpr("src AS node", "1 AS out", "0 AS retweets").union(
        edges.selectExpr("dst", "0", "retweets")
    )
    degrees = ends.groupBy("node").agg(
        F.sum("out").alias("out_degree"),
        F.sum(1 - F.col("out")).alias("in_degree"),
        F.sum("retweets").alias("times_retweeted"),
    )
    if edges.count() < max(settings.small_graph_edges, 1):
        measures = _on_driver(edges, settings.pagerank_rounds)
    else:
        measures = _on_graphframes(edges, settings.pagerank_rounds, keep)
    named = keep(measures.join(degrees, "node", "inner").join(users, "node", "inner"))
    components = named.groupBy("label").agg(
        F.min("key").alias("component"), F.count("*").alias("component_size")
    )
    # The last digits of a sum depend on the order in which its terms arrive.
    rounded = named.withColumn("pagerank", F.round("pagerank", 6))
    return rounded.join(components, "label", "inner").drop("label", "key")


def _on_graphframes(edges: DataFrame, rounds: int, keep: Keep) -> DataFrame:
    """`node`, `pagerank` and a `label` for its component.

    Most accounts have one neighbour. Folding each into that neighbour leaves a small core.
    """
    links = neighbours(edges)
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
    ranks = GraphFrame(nodes, edges.select("src", "dst")).pageRank(_RESET, maxIter=rounds).vertices

    anchor = F.when(F.col("degree") > 1, F.col("id")).otherwise(F.col("least"))
    folded = ranks.withColumn("anchor", anchor).join(
        labels.select(F.col("id").alias("anchor"), "component"), "anchor", "left"
    )
    # Two accounts that have only each other never reach the core.
    label = F.coalesce("component", F.least("id", "least"))
    measures = keep(folded.select(F.col("id").alias("node"), "pagerank", label.alias("label")))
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


def _on_driver(edges: DataFrame, rounds: int) -> DataFrame:
    """The same as `_on_graphframes`, for a graph too small to repay its many rounds of tasks."""
    pairs = edges.select("src", "dst").toArrow()
    nodes, ends = np.unique([pairs["src"].to_numpy(), pairs["dst"].to_numpy()], return_inverse=True)
    src, dst = ends.reshape(2, -1)
    flow = csr_array((1 / np.bincount(src)[src], (dst, src)), shape=(len(nodes), len(nodes)))
    rank = np.ones(len(nodes))
    for _ in range(rounds):
        rank = _RESET + (1 - _RESET) * (flow @ rank)
    measures = {
        "node": nodes,
        "pagerank": rank * len(nodes) / rank.sum(),
        "label": connected_components(flow, directed=False)[1],
    }
    return edges.sparkSession.createDataFrame(pa.table(measures))
