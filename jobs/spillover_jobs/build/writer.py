"""Computing frames into files: intermediate results, and the data files of Delta tables.

Tasks write Parquet with Arrow, and the driver commits the files that they report with delta-rs.
For tables that are replaced whole, that is far quicker than Spark's own writers.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from spillover_graphlib import storage
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.step import Step
from spillover_jobs.parts import PARTS, Part, as_table, commit, write_part
from spillover_jobs.tables import conform, read_parquet, spark_path, spark_schema

Keep: TypeAlias = Callable[[DataFrame], DataFrame]
"""Computes a frame once, and returns one that reads the result."""


@contextmanager
def scratch(spark: SparkSession, folder: str) -> Iterator[Keep]:
    """Unlike Spark's cache, files take no memory, outlive an executor and cut the query plan."""

    def keep(frame: DataFrame) -> DataFrame:
        schema = to_arrow_schema(frame.schema)
        parts = _write(frame, folder, schema).collect()
        return read_parquet(spark, [f"{folder}/{part['name']}" for part in parts], schema)

    checkpoints = spark.sparkContext.getCheckpointDir()
    spark.sparkContext.setCheckpointDir(spark_path(folder))
    try:
        yield keep
    finally:
        spark.sparkContext.setCheckpointDir(checkpoints)  # type: ignore[arg-type]
        storage.remove_folder(folder)


def publish(step: Step, table: Table, frame: DataFrame) -> None:
    """Replace a table's rows."""
    folder = step.prepare(table)
    commit_parts(step, table, _write(conform(frame, table.schema), folder, table.schema))


def commit_parts(step: Step, table: Table, parts: DataFrame) -> None:
    """Make a prepared table hold just the files that `parts` writes into its folder."""
    commit(step.lake.existing(table), [Part(*row) for row in parts.collect()])


def _write(frame: DataFrame, folder: str, schema: pa.Schema) -> DataFrame:
    def write(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        yield from as_table(write_part(folder, schema, batches)).to_batches()

    return frame.mapInArrow(write, spark_schema(PARTS))  # type: ignore[arg-type]
