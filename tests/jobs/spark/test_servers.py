"""The jobs on a Spark Connect server and under spark-submit, against the same jobs on Sail."""

import os
import subprocess
import sys
from pathlib import Path

import pyspark
import pytest

import spillover
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.schemas import TABLES
from spillover_jobs.jars import fetch_jars
from spillover_jobs.spark.connect import connected
from spillover_jobs.spark.java import find_java
from tests.clusters.common import ROOT, assert_same_tables
from tests.lake.lakes import contents
from tests.servers import free_ports

BUILD = {"build.topics": 5, "build.interactions": "reply,quote,mention"}
UNLIKE_SAIL = {
    "spark.sql.session.timeZone": "Asia/Kolkata",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.caseSensitive": "true",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
}


def every_job(dumps, lake):
    ingested = spillover.ingest(dumps, lake)
    spillover.forget(lake, users=[ingested["tweets"]["retweeted_user_id"].mode()[0]])
    spillover.build(lake, settings=BUILD)


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    """The first days of a small election. Spark's time goes with the number of files."""
    folder = tmp_path_factory.mktemp("election")
    spillover.simulate("tweets", folder, users=6000)
    return sorted(folder.glob("*.gz"))[:5]


@pytest.fixture
def connect_address(spark):
    """Apache Spark's own Connect server, in the suite's JVM."""
    [port], jvm = free_ports(1), spark._jvm.org.apache.spark
    conf = jvm.SparkEnv.get().conf()
    conf.set("spark.connect.grpc.binding.address", "127.0.0.1")
    conf.set("spark.connect.grpc.binding.port", str(port))
    jvm.sql.connect.service.SparkConnectService.start(spark._jsc.sc())
    yield f"sc://127.0.0.1:{port}"
    forever = spark._jvm.scala.Option.empty()
    jvm.sql.connect.service.SparkConnectService.stop(forever, forever)


def writer_of(lake, table):
    return next(iter(Lake(lake).existing(TABLES[table]).history(1)))["engineInfo"]


def test_a_connect_server_gives_the_same_tables(dumps, connect_address, tmp_path):
    every_job(dumps, tmp_path / "sail")
    with connected(connect_address) as own_session:
        for key, value in UNLIKE_SAIL.items():
            own_session.conf.set(key, value)
        every_job(dumps, tmp_path / "connect")
        assert own_session.range(3).count() == 3
    assert_same_tables(tmp_path / "connect", tmp_path / "sail")
    assert writer_of(tmp_path / "connect", "events").startswith("Apache-Spark")
    assert writer_of(tmp_path / "sail", "events").startswith("sail")


def test_spark_submit_gives_the_same_tables(dumps, tmp_path):
    lake = tmp_path / "submitted"
    properties = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.shuffle.partitions": "1",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -Duser.timezone=America/Lima",
    }
    environment = os.environ | {
        "JAVA_HOME": str(find_java()),
        "SPARK_HOME": pyspark.__path__[0],
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    command = [
        Path(pyspark.__path__[0], "bin", "spark-submit"),
        *("--master", "local[2]", "--jars", ",".join(map(str, fetch_jars()))),
        *(f"--conf={key}={value}" for key, value in properties.items()),
        *(ROOT / "infra/spark/job.py", "ingest", *dumps, "--lake", lake),
    ]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    on_sail = spillover.ingest(dumps, tmp_path / "sail").tables
    assert contents(Lake(lake).latest(), "ingest") == contents(on_sail, "ingest")
    assert len(on_sail.read("tweets")) > 100
    assert writer_of(lake, "tweets").startswith("Apache-Spark")
