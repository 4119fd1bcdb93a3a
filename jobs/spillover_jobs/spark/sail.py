"""Sail, a Spark Connect server in Rust, running inside this process on loopback."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pyspark.sql import SparkSession

from spillover_graphlib.cores import usable_cores
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings.spark import SparkSettings
from spillover_jobs.spark.connect import connected, default_variables, limit_retries
from spillover_jobs.spark.failures import explained

FOLDER = "spark.spillover.sail.folder"
"""The property that marks a session as Sail's. It names a temporary folder, in which `lake` is a
link to a local lake."""

_PLAIN_PATH = re.compile(r"[\w/:.=+@,-]+", re.ASCII)

_PROPERTIES = {
    "spark.sql.session.timeZone": "UTC",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}

_ADVICE = {
    "No space left on device": "A disk is full. Free some space in the lake, or in TMPDIR.",
    "TerminatedWorkerError": "A Python process was killed, perhaps for lack of memory. Run fewer "
    "at once with --set spark.cores=N.",
}


def can_reach(lake: Lake) -> bool:
    """Sail misplaces Delta's log under a path that needs escaping in a URL, as one with a space.

    A local lake is therefore reached through a link in the temporary folder.
    """
    path = lake.uri if storage.is_remote(lake.uri) else tempfile.gettempdir()
    return _PLAIN_PATH.fullmatch(path) is not None


@contextmanager
def sail_session(settings: SparkSettings, lake: Lake) -> Iterator[SparkSession]:
    from pysail.spark import SparkConnectServer  # A cluster's environment leaves it out.

    cores = settings.cores or usable_cores()
    environment = {
        "RUST_LOG": "off",
        "SAIL_EXECUTION__DEFAULT_PARALLELISM": str(cores),
        # A column of ids gives up on its dictionary only once that has reached this size.
        "SAIL_PARQUET__DICTIONARY_PAGE_SIZE_LIMIT": str(1 << 16),
        # The session must outlast any stretch of work that the command does without it.
        "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(7 * 86_400),
    }
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="spillover-sail-"))
        if storage.is_remote(lake.uri):
            environment |= _s3_environment()
        else:
            os.symlink(lake.uri, f"{folder}/lake")
        stack.enter_context(default_variables(environment))
        server = SparkConnectServer("127.0.0.1", 0)
        server.start()
        stack.callback(server.stop)
        _, port = server.listening_address or (None, None)
        # A proxy that the environment names cannot reach this machine's loopback.
        spark: Any = stack.enter_context(connected(f"sc://127.0.0.1:{port}", use_proxy=False))
        # No connection can drop here, and requests to reattach could outlive the server.
        spark.client.disable_reattachable_execute()
        # If Sail has stopped serving, as it may at Ctrl-C, PySpark would retry for ten minutes.
        limit_retries(spark, times=0)
        for key, value in (_PROPERTIES | {FOLDER: folder}).items():
            spark.conf.set(key, value)
        with explained(_ADVICE):
            yield spark


def _s3_environment() -> dict[str, str]:
    environment = {f"AWS_{key.upper()}": value for key, value in storage.s3_options().items()}
    if "AWS_ENDPOINT_URL" in os.environ:  # Without a region, Sail would ask Amazon for one.
        environment["AWS_REGION"] = os.environ.get("AWS_DEFAULT_REGION", "us-east-1")
    return environment
