"""A session on a Spark Connect server."""

import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from spillover_graphlib.errors import InputError, OperationError

_CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"
"""While this variable is set, PySpark's functions build Connect's plans and do not call a JVM."""


@contextmanager
def connected(address: str, *, use_proxy: bool = True) -> Iterator[SparkSession]:
    """Connect to an `sc://` address. Work that is still running when the block ends is stopped."""
    from pyspark.sql.connect.client import DefaultChannelBuilder
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    with ExitStack() as stack:
        stack.enter_context(default_variables({_CONNECT_MODE: "1"}))
        try:
            channel = DefaultChannelBuilder(address, [("grpc.enable_http_proxy", int(use_proxy))])
        except ValueError:
            # The address may hold a token, so the message does not repeat it.
            raise InputError("A Spark Connect address must look like sc://host:15002.") from None
        spark: Any = ConnectSession.builder.channelBuilder(channel).create()
        stack.callback(_close, spark)
        _check_answers(spark, channel.endpoint)
        yield spark


@contextmanager
def default_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Set those of the environment's variables that are unset, until the block ends."""
    unset = variables.keys() - os.environ.keys()
    os.environ.update({name: variables[name] for name in unset})
    try:
        yield
    finally:
        for name in unset:
            os.environ.pop(name, None)


def _check_answers(spark: Any, endpoint: str) -> None:
    """Left alone, PySpark would retry a wrong address for ten minutes without a word."""
    patient = spark.client.get_retry_policies()
    limit_retries(spark, times=3)
    try:
        with warnings.catch_warnings(action="ignore"):
            spark.conf.get("spark.sql.session.timeZone")
    except PySparkException as error:
        raise OperationError(
            f"No Spark Connect server accepted a session at {endpoint}. Check the address, and "
            "any token, in spark.remote or SPARK_REMOTE."
        ) from error
    spark.client.set_retry_policies(patient)


def _close(spark: Any) -> None:
    limit_retries(spark, times=0)
    spark.release_session_on_close = False  # It would log the failure if the server is gone.
    with suppress(PySparkException), warnings.catch_warnings(action="ignore"):
        spark.interruptAll()
        spark.client.release_session()
    # gRPC waits for ever to close a channel on which Ctrl-C cut the start of a call short.
    closing = threading.Thread(target=spark.client.close, daemon=True)
    closing.start()
    closing.join(2)
    spark.client.close = lambda: None
    spark.stop()


def limit_retries(spark: Any, times: int) -> None:
    from pyspark.sql.connect.client.retries import DefaultPolicy

    spark.client.set_retry_policies([DefaultPolicy(max_retries=times)])
