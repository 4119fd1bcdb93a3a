"""The Spark session that a job runs in: a cluster's, or else an embedded one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from spillover_graphlib.settings import Settings
from spillover_jobs.embedded import DELTA, embedded_spark

_KEEPER: ContextVar[ExitStack | None] = ContextVar("keeper", default=None)


@contextmanager
def one_session() -> Iterator[None]:
    """Let several jobs share an embedded Spark, which starts only if one of them needs it."""
    with ExitStack() as stack:
        stack.callback(_KEEPER.reset, _KEEPER.set(stack))
        yield


@contextmanager
def spark_session(settings: Settings) -> Iterator[SparkSession]:
    """The active session or `spark-submit`'s, untouched; or an embedded one, ended afterwards."""
    if SparkContext._active_spark_context is not None:
        yield SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
    elif "PYSPARK_GATEWAY_PORT" in os.environ:
        yield _submitted()
    else:
        with ExitStack() as own:
            yield (_KEEPER.get() or own).enter_context(embedded_spark(settings.spark))


def _submitted() -> SparkSession:
    """The session of a `spark-submit` job, with Delta switched on unless the job has its own."""
    SparkContext._ensure_initialized()
    conf = SparkConf()
    for key, value in DELTA.items():
        conf.setIfMissing(key, value)
    return SparkSession.builder.config(conf=conf).getOrCreate()
