"""A session on a Spark Connect server."""

import os
import signal
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from traceback import walk_stack
from types import FrameType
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
        stack.enter_context(_signals_outside_grpc())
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


@contextmanager
def _signals_outside_grpc() -> Iterator[None]:
    """Put off Ctrl-C while gRPC does anything but wait, lest it hold its locks for ever."""

    def handle(number: int, frame: FrameType | None) -> None:
        callers = (caller.f_globals.get("__name__", "") for caller, _ in walk_stack(frame))
        is_waiting = frame is not None and frame.f_code is threading.Condition.wait.__code__
        if is_waiting or not any(name.startswith("grpc.") for name in callers):
            usual[number](number, frame)
        else:
            threading.Timer(0.02, os.kill, (os.getpid(), number)).start()

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    usual: dict[int, Any] = {n: h for n in numbers if callable(h := signal.getsignal(n))}
    for number in usual:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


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
    spark.stop()


def limit_retries(spark: Any, times: int) -> None:
    from pyspark.sql.connect.client.retries import DefaultPolicy

    spark.client.set_retry_policies([DefaultPolicy(max_retries=times)])
