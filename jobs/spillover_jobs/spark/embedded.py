"""A private Spark in a child JVM: on loopback, silent, and gone afterwards."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
from unittest.mock import patch

import psutil
import pyspark
from platformdirs import user_log_path
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from spillover_graphlib.cores import usable_cores
from spillover_graphlib.errors import OperationError
from spillover_graphlib.memory import total_memory
from spillover_graphlib.settings.spark import SparkSettings
from spillover_jobs.jars import fetch_jars
from spillover_jobs.spark.failures import SPARK_ERRORS, describe, explain
from spillover_jobs.spark.java import find_java

DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}

EMBEDDED = "spark.spillover.embedded"
"""The property that tells a session that was started here from a user's own."""

_PROPERTIES = DELTA | {
    EMBEDDED: "true",
    "spark.app.name": "spillover",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "WARN",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.driver.maxResultSize": "0",
    "spark.python.daemon.module": "spillover_jobs.spark.worker_daemon",
    # The rest spare small jobs work that only pays on a cluster, or only feeds the UI.
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.writeChecksumFile.enabled": "false",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "1024",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "1000",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.locality.wait": "0",
    # A shuffle's files stay in this machine's page cache.
    "spark.shuffle.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
}

# Hadoop's default leaves a hidden checksum file beside each file of a local lake. The S3 connector
# needs that default for its buffers.
_LOCAL_LAKE = [("spark.hadoop.fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem")]

_JVM_FLAGS = (
    "-XX:+UseParallelGC",
    "-XX:-UsePerfData",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    # Left alone, the optimising compiler spends a whole core on the query planner. These
    # thresholds keep it for the loops that rows pass through.
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=400000",
    "-Duser.timezone=UTC",
)

_ADVICE = {
    "OutOfMemoryError": "Spark ran out of memory. Give it more with --set spark.memory_gb=N.",
    "No space left on device": "A disk is full. Free some space in the lake, or in TMPDIR.",
}


@contextmanager
def embedded_spark(settings: SparkSettings, *, s3: bool = False) -> Iterator[SparkSession]:
    """Start Spark. Its output goes to a log file, which is kept only if Spark fails."""
    java, jars = find_java(), fetch_jars(s3=s3)
    logs = user_log_path("spillover", ensure_exists=True)
    with ExitStack() as stack:
        log = stack.enter_context(
            tempfile.NamedTemporaryFile("wb", -1, None, None, ".log", "spark-", logs)
        )
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="spillover-spark-"))
        conf = SparkConf(loadDefaults=False).setAll(_s3_properties(scratch) if s3 else _LOCAL_LAKE)
        conf.setAll(_properties(settings, jars, scratch))
        try:
            yield _start(conf, java, scratch, log, stack)
        except SPARK_ERRORS as error:
            kept = logs / f"failed-{Path(log.name).name}"
            kept.write_bytes(Path(log.name).read_bytes() + f"\n{describe(error)}\n".encode())
            raise OperationError(f"{explain(error, _ADVICE)} Spark's log is {kept}.") from error


def _properties(settings: SparkSettings, jars: list[Path], scratch: str) -> list[tuple[str, str]]:
    cores = settings.cores or usable_cores()
    memory_gb = settings.memory_gb or min(2 * cores, total_memory() / 3 / 2**30)
    sized = {
        "spark.master": f"local[{cores}]",
        "spark.driver.memory": f"{round(memory_gb * 1024)}m",
        "spark.sql.shuffle.partitions": 2 * cores,
        "spark.driver.extraClassPath": os.pathsep.join(map(str, jars)),
        "spark.driver.defaultJavaOptions": " ".join((*_JVM_FLAGS, f'"-Djava.io.tmpdir={scratch}"')),
        "spark.local.dir": scratch,
    }
    return [(key, str(value)) for key, value in (_PROPERTIES | sized | settings.conf).items()]


def _s3_properties(scratch: str) -> list[tuple[str, str]]:
    """The AWS_* variables in Hadoop's terms. Keys stay in the environment, off the command line."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL")
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    source = "EnvironmentVariable" if os.environ.get("AWS_ACCESS_KEY_ID") else "Default"
    provider = f"software.amazon.awssdk.auth.credentials.{source}CredentialsProvider"
    properties = {
        "aws.credentials.provider": provider,
        "endpoint": endpoint,
        "endpoint.region": region or (endpoint and "us-east-1"),
        "path.style.access": endpoint and "true",
        "buffer.dir": scratch,
    }
    return [(f"spark.hadoop.fs.s3a.{key}", value) for key, value in properties.items() if value]


def _start(
    conf: SparkConf, java: Path, scratch: str, log: IO[bytes], stack: ExitStack
) -> SparkSession:
    environment = {
        "JAVA_HOME": str(java),
        "SPARK_HOME": pyspark.__path__[0],
        "SPARK_CONF_DIR": f"{scratch}/conf",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_LAUNCHER_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData",
        "PYSPARK_SUBMIT_ARGS": "pyspark-shell",
        "PYSPARK_PYTHON": sys.executable,
        "OMP_NUM_THREADS": "1",
    }
    me = psutil.Process()
    others = set(me.children())
    with patch.dict(os.environ, environment):
        try:
            # The JVM exits when its stdin closes, so it does not outlive a killed parent.
            output = {"stdout": log, "stderr": subprocess.STDOUT}
            gateway = launch_gateway(conf, {"cwd": scratch, "start_new_session": True} | output)
        finally:
            stack.callback(_kill, set(me.children()) - others)
        stack.callback(_disconnect)
        # PySpark would answer Ctrl-C by calling the JVM from inside the interrupted call.
        with patch("signal.signal"):
            context = SparkContext(gateway=gateway, conf=conf)
        return SparkSession(context)


def _disconnect() -> None:
    """Make PySpark forget the JVM, so that this process can start another."""
    context, gateway = SparkContext._active_spark_context, SparkContext._gateway
    if context is not None and context._accumulatorServer is not None:
        context._accumulatorServer.shutdown()
    if gateway is not None:
        gateway.close()
    SparkContext._active_spark_context = SparkContext._gateway = SparkContext._jvm = None
    SparkSession._instantiatedSession = SparkSession._activeSession = None


def _kill(roots: set[psutil.Process]) -> None:
    """End the JVM and its Python workers. They hold nothing but scratch files."""
    family = list(roots)
    for root in roots:
        with suppress(psutil.Error):
            family += root.children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(roots, timeout=10)
