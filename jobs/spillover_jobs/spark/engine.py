"""What a job needs of Spark beside its transforms: tables in, tables out, and results kept."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import DataType, StructType

from spillover_graphlib.cores import usable_cores
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.table import Table
from spillover_jobs.spark import sail
from spillover_jobs.spark.processes import BatchFunction, in_process, process_pool
from spillover_jobs.spark.session import hadoop_path, spark_session

# A cluster may be set to skip files that it cannot read, which would lose rows without a word.
_EVERY_FILE: dict[str, Any] = {"ignoreCorruptFiles": False, "ignoreMissingFiles": False}
_ROWS_IN_GROUP = 100_000


class Engine:
    """A step's Spark session, on Sail or on Apache Spark. Get one from `start_engine`."""

    def __init__(self, spark: SparkSession, step: Step, stack: ExitStack) -> None:
        self.spark, self.step, self._stack = spark, step, stack
        self._sail_folder = spark.conf.get(sail.FOLDER, None)
        self._has_pool = False

    @property
    def is_sail(self) -> bool:
        """Whether the work runs in this process."""
        return self._sail_folder is not None

    @property
    def cores(self) -> int:
        """The cores of an engine on this machine. A cluster has more, so size tasks by data too."""
        return self.step.settings.spark.cores or usable_cores()

    def path(self, location: str) -> str:
        """A location in the lake, as the engine spells it."""
        if not self.is_sail:
            return hadoop_path(location)
        if storage.is_remote(location):
            return location
        return f"file://{self._sail_folder}/lake{location.removeprefix(self.step.lake.uri)}"

    def read(self, table: Table, snapshot: Snapshot | None = None) -> DataFrame:
        """A table at a snapshot's version, or else with all that the step has written so far.

        The frame keeps that version, so it may feed a write to the same table.
        """
        if snapshot is None:
            self.step.prepare(table)
        delta = snapshot.delta(table) if snapshot else self.step.lake.delta(table)
        if delta is None or not delta.file_uris():
            return self.frame(table.schema.empty_table())
        self._drop_checkpoint_hint(table)
        reader = self.spark.read.format("delta").options(versionAsOf=delta.version(), **_EVERY_FILE)
        rows = reader.load(self.path(self.step.lake.path(table.name)))
        # Another release may have written more columns, or fewer.
        return conform(rows.drop(*set(rows.columns) - set(table.schema.names)), table.schema)

    def replace(self, table: Table, rows: DataFrame) -> None:
        self._write(table, rows, "overwrite")

    def append(self, table: Table, rows: DataFrame) -> None:
        self._write(table, rows, "append")

    def delete(self, table: Table, keys: DataFrame) -> None:
        """Delete the rows that equal one of the distinct `keys` in all of its columns."""
        if not keys.isEmpty():
            is_key = " AND ".join(f"t.{name} = k.{name}" for name in keys.columns)
            name = self.sql_name(table).replace("{", "{{").replace("}", "}}")
            merge = f"MERGE INTO {name} t USING {{keys}} k ON {is_key} WHEN MATCHED THEN DELETE"
            self.spark.sql(merge, keys=keys).collect()
            self._drop_checkpoint_hint(table)

    def sql_name(self, table: Table) -> str:
        """The table's name in a `MERGE` or `DELETE` statement."""
        return f"delta.`{self.path(self.step.prepare(table)).replace('`', '``')}`"

    def keep(self, rows: DataFrame, partition_by: Sequence[str] = ()) -> DataFrame:
        """Compute a frame once, and return one that reads the result until the engine stops.

        Unlike a cache, files work on Sail, take no memory, outlive an executor and cut the plan.
        """
        folder = self._new_folder()
        writer = rows.write.option("compression", "snappy").partitionBy(*partition_by)
        writer.parquet(self.path(folder))
        return self._read_kept(folder, rows.schema)

    def frame(self, rows: pa.Table) -> DataFrame:
        """The driver's rows. They go through a file, as Connect limits the size of a message."""
        folder, file = self._new_folder(), pa.BufferOutputStream()
        pq.write_table(rows, file, _ROWS_IN_GROUP, use_dictionary=False, store_schema=False)
        storage.write_bytes(f"{folder}/rows.parquet", file.getvalue())
        return self._read_kept(folder, from_arrow_schema(rows.schema))

    def map_batches(
        self, rows: DataFrame, function: BatchFunction, schema: pa.Schema, *, heavy: bool = False
    ) -> DataFrame:
        """`mapInArrow` for a function that makes any number of batches of each batch.

        Set `heavy` for more than a second or two of pure Python. Sail then runs it in a process
        for each core, as Spark always does, and not on threads that wait for each other.
        """
        if heavy and self._sail_folder and self.cores > 1:
            if not self._has_pool:
                self._stack.enter_context(process_pool(self._sail_folder, self.cores))
                self._has_pool = True
            function = in_process(function, self._sail_folder)
        return rows.mapInArrow(
            lambda batches: chain.from_iterable(map(function, batches)), from_arrow_schema(schema)
        )

    def _write(self, table: Table, rows: DataFrame, mode: str) -> None:
        location = self.path(self.step.prepare(table))
        held = pa.schema(self.step.lake.existing(table).schema().to_arrow())
        writer = conform(rows, held).write.format("delta").mode(mode)
        writer = writer.partitionBy(*table.partition_by) if table.partition_by else writer
        writer.option("partitionOverwriteMode", "static").save(location)
        self._drop_checkpoint_hint(table)

    def _drop_checkpoint_hint(self, table: Table) -> None:
        """Sail reads no version before the checkpoint that this optional file names."""
        if self.is_sail:
            with suppress(FileNotFoundError):
                log = self.step.lake.path(table.name, "_delta_log")
                storage.remove_files(log, ["_last_checkpoint"])

    def _new_folder(self) -> str:
        return f"{self.step.checkpoints}/{uuid.uuid4().hex}"

    def _read_kept(self, folder: str, schema: StructType) -> DataFrame:
        reader = self.spark.read.schema(schema.toNullable())
        options = _EVERY_FILE | {"__globPaths__": False}
        return reader.options(**options).parquet(f"{self.path(folder)}/").select(*schema.names)


@contextmanager
def start_engine(step: Step, memory: int) -> Iterator[Engine]:
    """The engine for a step that would need so many bytes of `memory` on Sail.

    Kept results lie in the lake, where every executor can reach them, and go afterwards.
    """
    with ExitStack() as stack:
        stack.callback(storage.remove_folder, step.checkpoints)
        spark = stack.enter_context(spark_session(step.settings, step.lake, memory))
        yield Engine(spark, step, stack)


def conform(rows: DataFrame, schema: pa.Schema) -> DataFrame:
    """A frame in a declared schema. Missing columns become null; others are a bug, and raise."""
    given = set(rows.columns)
    if unknown := given - set(schema.names):
        raise ValueError(f"Columns that the schema lacks: {sorted(unknown)}")
    return rows.selectExpr(
        *(
            f"CAST({f'`{field.name}`' if field.name in given else 'NULL'} "
            f"AS {_sql_type(field.dataType)}) AS `{field.name}`"
            for field in from_arrow_schema(schema)
        )
    )


def _sql_type(kind: DataType) -> str:
    """A session may take plain `timestamp` to mean its local time (`spark.sql.timestampType`)."""
    return re.sub(r"\btimestamp\b(?!:)", "timestamp_ltz", kind.simpleString())
