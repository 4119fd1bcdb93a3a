"""Intermediate results that several steps read, kept as Parquet inside the lake."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias
from uuid import uuid4

from pyspark.sql import DataFrame, SparkSession

from spillover_graphlib import storage
from spillover_jobs.tables import spark_path

Keep: TypeAlias = Callable[[DataFrame], DataFrame]
"""Computes a frame once, and returns one that reads the result."""


@contextmanager
def scratch(spark: SparkSession, folder: str) -> Iterator[Keep]:
    """Unlike Spark's cache, files take no memory, outlive an executor and cut the query plan."""

    def keep(frame: DataFrame) -> DataFrame:
        path = spark_path(f"{folder}/{uuid4().hex}")
        frame.write.parquet(path)
        return spark.read.schema(frame.schema).option("__globPaths__", "false").parquet(path)

    checkpoints = spark.sparkContext.getCheckpointDir()
    spark.sparkContext.setCheckpointDir(spark_path(folder))
    try:
        yield keep
    finally:
        spark.sparkContext.setCheckpointDir(checkpoints)  # type: ignore[arg-type]
        storage.remove_folder(folder)
