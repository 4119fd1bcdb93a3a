"""The Spark session that a job runs in, and the choice of the engine behind it."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession, is_remote

from spillover_graphlib import progress
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.memory import free_memory
from spillover_graphlib.reuse import owner
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.spark import SparkSettings
from spillover_jobs.spark import sail
from spillover_jobs.spark.connect import connected
from spillover_jobs.spark.embedded import DELTA, EMBEDDED, embedded_spark
from spillover_jobs.spark.failures import explained

_EXTENSIONS = "spark.sql.extensions"
_CLASSES = {"Delta Lake": DELTA[_EXTENSIONS], "GraphFrames": "org.graphframes.GraphFrame"}
_S3_CLASSES = {"the S3 connector": "org.apache.hadoop.fs.s3a.S3AFileSystem"}

_ADVICE = {
    "ModuleNotFoundError": "Spark's executors lack Spillover or a package that it needs. Ship "
    "them with infra/spark/submit.sh, or point PYSPARK_PYTHON at a Python that has them.",
    "FileNotFoundError": "An executor cannot find the lake. Put it on s3://, or on a file system "
    "that every node mounts at the same path.",
    "OutOfMemoryError": "Spark ran out of memory. Raise --executor-memory or --driver-memory.",
    "No space left on device": "A disk is full. Free some space in the lake, or in the workers' "
    "spark.local.dir.",
    "spark.driver.maxResultSize": "Raise spark.driver.maxResultSize, as with --conf.",
}


@contextmanager
def spark_session(
    settings: Settings, lake: Lake | None = None, memory: int | None = None
) -> Iterator[SparkSession]:
    """A session for work on a lake that would need so many bytes of `memory` on Sail.

    It is the first of these that applies: the server at an `sc://` address, the caller's active
    session, that of `spark-submit`, Sail if the work is known to fit, and embedded Apache Spark.
    """
    s3 = lake is not None and storage.is_remote(lake.uri)
    active = _active_session()
    is_ours = active is not None and not is_remote() and active.conf.get(EMBEDDED, None) is not None
    with ExitStack() as stack:
        if address := settings.spark.remote or (
            (is_ours or not active) and os.environ.get("SPARK_REMOTE")
        ):
            spark = stack.enter_context(connected(address))
            stack.enter_context(explained(_ADVICE))
        elif active and not is_ours:
            spark = active
        elif "PYSPARK_GATEWAY_PORT" in os.environ:
            spark = stack.enter_context(_submitted(lake, s3))
        elif lake and memory is not None and _suits_sail(settings.spark, lake, memory):
            spark = stack.enter_context(sail.sail_session(settings.spark, lake))
        else:
            spark = active or owner(stack).enter_context(embedded_spark(settings.spark, s3=s3))
        yield spark


def hadoop_path(location: str) -> str:
    """A location as Apache Spark spells it. A bare path would be on a cluster's own file system."""
    return re.sub("^s3:", "s3a:", location) if storage.is_remote(location) else f"file://{location}"


def _active_session() -> SparkSession | None:
    if is_remote():
        with suppress(PySparkRuntimeError):
            return SparkSession.active()
    elif SparkContext._active_spark_context is not None:
        return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
    return None


def _suits_sail(settings: SparkSettings, lake: Lake, memory: int) -> bool:
    """Sail cannot be relied on to spill to disk, so it gets only work that fits in memory."""
    if settings.always or settings.conf or not sail.can_reach(lake):
        return False
    allowed = min(free_memory(), (settings.memory_gb or math.inf) * 2**30)
    if memory > allowed:
        progress.note(
            f"Using Apache Spark, as this work may need {memory / 2**30:.1f} GB of memory on Sail "
            f"and {allowed / 2**30:.1f} GB are available."
        )
    return memory <= allowed


@contextmanager
def _submitted(lake: Lake | None, s3: bool) -> Iterator[SparkSession]:
    """The session of a `spark-submit` job, with Delta added to whatever the job has set."""
    SparkContext._ensure_initialized()
    jvm: Any = SparkContext._jvm
    needed = _CLASSES | (_S3_CLASSES if s3 else {})
    is_loadable = jvm.org.apache.spark.util.Utils.classIsLoadable
    if missing := [name for name, path in needed.items() if not is_loadable(path)]:
        raise InputError(
            f"This Spark job has no jars for {' or '.join(missing)}. Give spark-submit "
            f'--jars "$(python -m spillover_jobs.jars{" --s3" if s3 else ""})".'
        )
    conf = SparkConf()
    for key, value in DELTA.items():
        conf.setIfMissing(key, value)
    if lake:  # GraphFrames then survives the loss of an executor. A build empties this folder.
        conf.setIfMissing("spark.checkpoint.dir", hadoop_path(lake.path("_checkpoints", "build")))
    if DELTA[_EXTENSIONS] not in (extensions := conf.get(_EXTENSIONS, "")):
        conf.set(_EXTENSIONS, f"{extensions},{DELTA[_EXTENSIONS]}")
    with explained(_ADVICE):
        yield SparkSession.builder.config(conf=conf).getOrCreate()
