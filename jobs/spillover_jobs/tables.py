"""A lake's tables as Spark DataFrames."""

import re

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import DataType, StructType

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.table import Table
from spillover_jobs.scans import Scan

# A cluster may be set to skip files that it cannot read, which would lose rows without a word.
_READ_OPTIONS = {"__globPaths__": False, "ignoreCorruptFiles": False, "ignoreMissingFiles": False}


def spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema)


def spark_path(location: str) -> str:
    """A location as Hadoop spells it."""
    return "s3a" + location[2:] if location.startswith("s3://") else _with_scheme(location)


def _with_scheme(location: str) -> str:
    """A cluster would look for a bare path on its default file system."""
    return location if "://" in location else f"file://{location}"


def read(spark: SparkSession, snapshot: Snapshot, table: Table) -> DataFrame:
    """A table at the snapshot's version. delta-rs lists its files, sparing Spark the log."""
    return as_frame(spark, Scan.of(snapshot, table))


def as_frame(spark: SparkSession, scan: Scan) -> DataFrame:
    """A scan's files and columns."""
    if not scan.parts:
        return conform(spark.range(0).drop("id"), scan.schema).limit(0)
    reader = spark.read.schema(spark_schema(scan.schema)).options(**_READ_OPTIONS)
    files = (spark_path(f"{scan.folder}/{part.name}") for part in sorted(scan.parts))
    return reader.parquet(*files).select(*scan.schema.names)


def conform(frame: DataFrame, schema: pa.Schema) -> DataFrame:
    """A frame in a declared schema. Missing columns become null; others are a bug, and raise."""
    given = set(frame.columns)
    if unknown := given - set(schema.names):
        raise ValueError(f"Columns that the schema lacks: {sorted(unknown)}")
    return frame.selectExpr(
        *(
            f"CAST({f'`{field.name}`' if field.name in given else 'NULL'} "
            f"AS {_sql_type(field.dataType)}) AS `{field.name}`"
            for field in spark_schema(schema)
        )
    )


def _sql_type(kind: DataType) -> str:
    """A session may take plain `timestamp` to mean its local time (`spark.sql.timestampType`)."""
    return re.sub(r"\btimestamp\b(?!:)", "timestamp_ltz", kind.simpleString())


def replace(step: Step, table: Table, frame: DataFrame) -> None:
    """Replace a table's rows, keeping its declared schema, comments and protocol."""
    writer = conform(frame, table.schema).write.format("delta").mode("overwrite")
    writer.option("partitionOverwriteMode", "static").save(spark_path(step.prepare(table)))
