"""The Spark session that a job runs in: a cluster's, or else an embedded one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.reuse import owner
from spillover_graphlib.settings import Settings
from spillover_jobs.spark.embedded import DELTA, embedded_spark
from spillover_jobs.spark.failures import SPARK_ERRORS, explain

_EXTENSIONS = "spark.sql.extensions"
_CLASSES = {"Delta Lake": DELTA[_EXTENSIONS], "GraphFrames": "org.graphframes.GraphFrame"}
_ONE_THREAD_A_TASK = {"spark.executorEnv.POLARS_MAX_THREADS": "1"}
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
    "another version of Polars": "Spark's executors and driver have different versions of Polars. "
    "Install the same on all nodes, or ship it with infra/spark/submit.sh.",
}


@contextmanager
def spark_session(settings: Settings, lake: Lake | None = None) -> Iterator[SparkSession]:
    """The active session or `spark-submit`'s, untouched; or an embedded one, ended afterwards.

    Name the lake that it will read, since one on S3 needs a connector.
    """
    s3 = lake is not None and storage.is_remote(lake.uri)
    if SparkContext._active_spark_context is not None:
        yield SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
        return
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    with ExitStack() as own:
        start = _submitted(s3) if is_submitted else embedded_spark(settings.spark, s3=s3)
        yield owner(own).enter_context(start)


@contextmanager
def _submitted(s3: bool) -> Iterator[SparkSession]:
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
    for key, value in (DELTA | _ONE_THREAD_A_TASK).items():
        conf.setIfMissing(key, value)
    if DELTA[_EXTENSIONS] not in (extensions := conf.get(_EXTENSIONS, "")):
        conf.set(_EXTENSIONS, f"{extensions},{DELTA[_EXTENSIONS]}")
    try:
        yield SparkSession.builder.config(conf=conf).getOrCreate()
    except SPARK_ERRORS as error:
        raise OperationError(explain(error, _ADVICE)) from error
