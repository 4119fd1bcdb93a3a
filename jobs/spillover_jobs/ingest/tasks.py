"""Where an ingest's functions run: on Spark, or in this process if that is sooner done.

A task's rows are one Polars frame. Spark carries whole pieces of frames between tasks, so it
schedules, shuffles and retries, but converts no row.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import polars as pl

from spillover_graphlib.cores import usable_cores
from spillover_graphlib.lake import Lake
from spillover_graphlib.settings import Settings

if TYPE_CHECKING:
    from pyspark import SparkContext

Item = TypeVar("Item")
Value = TypeVar("Value")

ROWS_IN_TASK = 400_000
_ROWS_WITHOUT_SPARK = 1_000_000


class Stage(NamedTuple):
    """A function of rows, which needs all those of one `key` together."""

    key: pl.Expr
    function: Callable[[pl.DataFrame], Any]


class Tasks:
    """Uses any Spark session that there is, and starts one for the first work that repays it."""

    def __init__(self, settings: Settings, lake: Lake, stack: ExitStack) -> None:
        self._settings, self._lake, self._stack = settings, lake, stack
        self._spark: SparkContext | None = None
        if _has_session():
            self.start_spark()

    def start_spark(self) -> None:
        if self._spark is None:
            from spillover_jobs.session import spark_session

            session = spark_session(self._settings, self._lake)
            self._spark = self._stack.enter_context(session).sparkContext

    @property
    def has_spark(self) -> bool:
        return self._spark is not None

    def count(self, size: int, size_in_task: int) -> int:
        """Into how many tasks to cut some work: a whole number for each core."""
        cores = self._spark.defaultParallelism if self._spark else usable_cores()
        return cores * max(1, -(-size // (cores * size_in_task)))

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        """A task for each item. Without Spark they are threads."""
        if self._spark and items:
            return self._spark.parallelize(items, len(items)).map(function).collect()
        threads = ThreadPoolExecutor(usable_cores())
        try:
            return list(threads.map(function, items) if items[1:] else map(function, items))
        finally:
            threads.shutdown(cancel_futures=True)

    def pipe(
        self,
        read: Callable[[Item], pl.DataFrame],
        items: Sequence[Item],
        stages: Sequence[Stage],
        rows: int,
    ) -> list[Any]:
        """Pass what is read, about so many `rows`, through the stages; what the last returns."""
        if rows > _ROWS_WITHOUT_SPARK:
            self.start_spark()
        if self._spark is None:
            result: Any = _joined(self.map(read, items))
            for stage in stages:
                result = stage.function(result)
            return [result]
        count = self.count(rows, ROWS_IN_TASK)
        results = self._spark.parallelize(items, len(items)).map(read)
        for key, function in stages:
            pieces = results.flatMap(partial(_split, key, count)).partitionBy(count, int).values()
            results = pieces.mapPartitions(partial(_apply, function))
        return results.collect()


@contextmanager
def start_tasks(settings: Settings, lake: Lake) -> Iterator[Tasks]:
    with ExitStack() as stack:
        yield Tasks(settings, lake, stack)


def _has_session() -> bool:
    """Whether Spark is active or has submitted this job, without the cost of importing it."""
    pyspark = sys.modules.get("pyspark")
    is_active = pyspark is not None and pyspark.SparkContext._active_spark_context is not None
    return is_active or "PYSPARK_GATEWAY_PORT" in os.environ


def pack(rows: pl.DataFrame) -> bytes:
    """Rows for another process.

    A pickled part of a frame takes the strings of the whole along. A pickled Arrow table lives in
    Python's memory, which Polars' threads can deadlock on freeing.
    """
    return rows.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()


def unpack(piece: bytes) -> pl.DataFrame:
    return pl.read_ipc_stream(piece)


def _split(key: pl.Expr, count: int, rows: pl.DataFrame) -> list[tuple[int, bytes]]:
    """The pieces for each task of the next stage. No rows still make a piece, for their columns."""
    placed = rows.with_columns(_task=key.hash() % count)
    pieces = placed.partition_by("_task", include_key=False, as_dict=True) or {(0,): rows}
    return [(task, pack(piece)) for (task,), piece in pieces.items()]


def _apply(function: Callable[[Any], Value], pieces: Iterable[bytes]) -> list[Value]:
    frames = list(map(unpack, pieces))
    return [function(_joined(frames))] if frames else []


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    joined = pl.concat(frames, rechunk=True)
    frames.clear()
    return joined
