"""The Spark session that a job runs in: a cluster's, or else an embedded one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from spillover_graphlib.settings import Settings
from spillover_jobs.embedded import DELTA, embedded_spark


@contextmanager
def spark_session(settings: Settings) -> Iterator[SparkSession]:
    """The active session or `spark-submit`'s, untouched; or an embedded one, ended afterwards."""
    if SparkContext._active_spark_context is not None:
        yield SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
    elif "PYSPARK_GATEWAY_PORT" in os.environ:
        yield _submitted()
    else:
        with embedded_spark(settings.spark) as session:
            yield session


def _submitted() -> SparkSession:
    """The session of a `spark-submit` job, with Delta switched on unless the job has its own."""
    SparkContext._ensure_initialized()
    conf = SparkConf()
    for key, value in DELTA.items():
        conf.setIfMissing(key, value)
    return SparkSession.builder.config(conf=conf).getOrCreate()
