"""Where functions of rows run: on Spark, or in this process if that is sooner done.

A task's rows are one Polars frame. Spark carries whole pieces of frames between tasks, so it
schedules, shuffles and retries, but converts no row.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import polars as pl

from spillover_graphlib.cores import in_threads, usable_cores
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Item = TypeVar("Item")
Value = TypeVar("Value")

ROWS_IN_TASK = 400_000
_ROWS_WITHOUT_SPARK = 1_000_000


class Feed(NamedTuple):
    """So many `rows`, of which each task reads a share, to be brought together by a `key`."""

    read: Callable[[Any], pl.DataFrame]
    shares: Sequence[Any]
    """At least one."""
    key: pl.Expr
    rows: int


class Stage(NamedTuple):
    """A further function of rows, which needs all those of one `key` together."""

    key: pl.Expr
    function: Callable[[pl.DataFrame], Any]


class Tasks:
    """Uses any Spark session that there is, and starts one for the first work that repays it."""

    def __init__(self, settings: Settings, lake: Lake, stack: ExitStack) -> None:
        self._settings, self._lake, self._stack = settings, lake, stack
        self._spark: SparkSession | None = None
        if settings.spark.always or _has_session():
            self.start_spark()

    def start_spark(self) -> "SparkSession":
        if self._spark is None:
            from spillover_jobs.spark.session import spark_session

            session = spark_session(self._settings, self._lake)
            self._spark = self._stack.enter_context(session)
        return self._spark

    def expect(self, rows: int) -> None:
        """Start Spark, if working on whole rows of so large a table is worth it."""
        if rows > _ROWS_WITHOUT_SPARK:
            self.start_spark()

    @property
    def has_spark(self) -> bool:
        return self._spark is not None

    def count(self, size: int, size_in_task: int) -> int:
        """Into how many tasks to cut some work: a whole number for each core."""
        cores = self._spark.sparkContext.defaultParallelism if self._spark else usable_cores()
        return cores * max(1, -(-size // (cores * size_in_task)))

    def map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        """A task for each item. Without Spark they are threads."""
        if self._spark and items:
            return self._spark.sparkContext.parallelize(items, len(items)).map(function).collect()
        return in_threads(function, items)

    def group(
        self, function: Callable[..., Any], feeds: Sequence[Feed], then: Sequence[Stage] = ()
    ) -> list[Any]:
        """Each task's result from `function`, which gets a frame for each feed, and any stages."""
        if self._spark is None:
            result = function(*(_joined(self.map(feed.read, feed.shares)) for feed in feeds))
            for stage in then:
                result = stage.function(result)
            return [result]
        count = self.count(sum(feed.rows for feed in feeds), ROWS_IN_TASK)
        split = partial(_split, pl.__version__, count)
        readers, keys = [feed.read for feed in feeds], [feed.key for feed in feeds]
        shares = [(at, share) for at, feed in enumerate(feeds) for share in feed.shares]
        pieces = self._spark.sparkContext.parallelize(shares, len(shares)).flatMap(
            lambda job: split(keys[job[0]], job[0], readers[job[0]](job[1]))
        )
        results = pieces.partitionBy(count, int).mapPartitions(partial(_apply, function))
        for key, further in then:
            pieces = results.flatMap(partial(split, key, 0))
            results = pieces.partitionBy(count, int).mapPartitions(partial(_apply, further))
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


def _split(
    polars: str, count: int, key: pl.Expr, feed: int, rows: pl.DataFrame
) -> Iterator[tuple[int, tuple[int, bytes]]]:
    """The pieces for the tasks of the next stage. One without rows still gives the columns."""
    if pl.__version__ != polars:
        raise RuntimeError(
            "This task has another version of Polars, which may hash keys otherwise."
        )
    placed = rows.with_columns(_task=key.hash() % count)
    pieces = placed.partition_by("_task", include_key=False, as_dict=True)
    for task in range(count):
        yield task, (feed, pack(pieces.pop((task,), rows.clear())))


def _apply(
    function: Callable[..., Value], pieces: Iterable[tuple[int, tuple[int, bytes]]]
) -> list[Value]:
    frames = defaultdict(list)
    for _, (feed, piece) in pieces:
        frames[feed].append(unpack(piece))
    return [function(*(_joined(frames[feed]) for feed in sorted(frames)))]


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    joined = pl.concat(frames, rechunk=True)
    frames.clear()
    return joined
