"""spark-submit to a standalone master whose two workers have Python, but no Spillover."""

import json
import os
import shutil
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pyspark
import pytest

from spillover_jobs.jars import fetch_jars
from spillover_jobs.spark.java import find_java
from tests.clusters import common
from tests.clusters.common import command
from tests.servers import SECRET, free_ports, running, wait_for

pytestmark = pytest.mark.cluster

SPARK_HOME = Path(pyspark.__path__[0])
LEAN_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
UNLIKE_EMBEDDED = {
    "spark.sql.session.timeZone": "Asia/Kolkata",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.caseSensitive": "true",
    "spark.sql.shuffle.partitions": "3",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
    "spark.sql.sources.partitionOverwriteMode": "dynamic",
    "spark.sql.files.ignoreCorruptFiles": "true",
    "spark.databricks.delta.snapshotPartitions": "2",
    "spark.driver.extraJavaOptions": f"{LEAN_JVM} -Duser.timezone=America/Lima",
    "spark.executor.extraJavaOptions": f"{LEAN_JVM} -Duser.timezone=Asia/Tokyo",
}
PLUMBING = {
    "spark.sql.extensions": "com.example.TheClustersOwn",
    "spark.ui.enabled": "false",
    "spark.eventLog.enabled": "true",
    "spark.eventLog.compress": "false",
    "spark.eventLog.rolling.enabled": "false",
    "spark.hadoop.fs.s3a.endpoint.region": "us-east-1",
    "spark.hadoop.fs.s3a.path.style.access": "true",
    "spark.hadoop.fs.s3a.aws.credentials.provider": (
        "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
    ),
}


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    port, *pages = free_ports(4)
    url = f"spark://127.0.0.1:{port}"
    (folder / "events").mkdir()
    defaults = UNLIKE_EMBEDDED | PLUMBING | {"spark.eventLog.dir": folder / "events"}
    (folder / "spark-defaults.conf").write_text("".join(f"{k} {v}\n" for k, v in defaults.items()))
    environment = {key: value for key, value in os.environ.items() if key.startswith("AWS_")} | {
        "PATH": f"{SPARK_HOME}/bin:{sys.base_prefix}/bin:{os.defpath}",
        "HOME": str(folder),
        "JAVA_HOME": str(find_java()),
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_CONF_DIR": str(folder),
        "SPARK_LOCAL_DIRS": str(folder / "scratch"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LAUNCHER_OPTS": LEAN_JVM,
        "SPARK_DAEMON_JAVA_OPTS": f"{LEAN_JVM} -Dspark.master.rest.enabled=false",
    }
    with ExitStack() as stack:

        def start(role, name, *words):
            words = ["spark-class", f"org.apache.spark.deploy.{role}", "--webui-port", *words]
            return stack.enter_context(running(words, folder / f"{name}.log", env=environment))

        def master_says(text):
            return (folder / "master.log").read_text().count(text)

        start("master.Master", "master", pages.pop(), "--port", port)
        wait_for(lambda: master_says("elected leader"))
        size = ("--cores", 1, "--memory", "1g")
        workers = [
            start("worker.Worker", name, page, *size, "--work-dir", folder / name, url)
            for name, page in zip(("one", "two"), pages, strict=True)
        ]
        wait_for(lambda: master_says("Registering worker") == 2)
        yield SimpleNamespace(url=url, folder=folder, workers=workers, environment=environment)
    for copy in [folder / "scratch", *folder.glob("*/app-*/*/spillover-environment")]:
        shutil.rmtree(copy, ignore_errors=True)


@pytest.fixture
def bundle(tmp_path):
    """The folder of `make dist/spark`, with a jars folder that a test may add to."""
    packed, folder = common.made("dist/spark"), tmp_path / "bundle"
    shutil.copytree(packed / "jars", folder / "jars")
    for name in ("environment", "environment.tgz", "job.py", "submit.sh"):
        (folder / name).symlink_to(packed / name)
    return folder


def submit(cluster, bundle, *words, **options):
    words = [bundle / "submit.sh", "--master", cluster.url, "--", *words]
    log = bundle.parent / f"{words[4]}.log"
    return command(words, log, env=cluster.environment, cwd=bundle.parent, **options)


def executor_killer(worker, log, stage):
    """Once the log shows a stage as done, kills the worker's executor inside a task."""
    killed = []

    def watch():
        if killed or stage not in log.read_text():
            return
        for executor in worker.children():
            with suppress(psutil.Error):  # The last job's executor may still be on its way out.
                executor.suspend()
                time.sleep(0.2)
                said = Path(executor.cwd(), "stderr").read_text()
                if said.count("Running task") > said.count("Finished task"):
                    killed.append(executor)
                    executor.kill()
                else:
                    executor.resume()

    return watch


def test_a_missing_connector_gets_one_message(cluster, bundle, s3, dumps):
    output = submit(cluster, bundle, "ingest", dumps, "--lake", f"{s3}/unreached", status=2)
    assert "Error: This Spark job has no jars for the S3 connector." in output
    assert "Traceback" not in output


def test_the_tables_equal_a_local_runs_though_executors_die(
    cluster, bundle, s3, dumps, request, tmp_path
):
    lake = f"{s3}/submitted"
    for jar in fetch_jars(s3=True):
        shutil.copy(jar, bundle / "jars")
    jobs = {
        "ingest: decode": ["ingest", dumps],
        "build: topics": ["build", *common.TOPICS, *common.GRAPHFRAMES],
    }
    for worker, (stage, words) in zip(cluster.workers, jobs.items(), strict=True):
        watch = executor_killer(worker, tmp_path / f"{words[0]}.log", stage)
        output = submit(cluster, bundle, *words, "--lake", lake, watch=watch)
        assert "ExecutorLostFailure" in output

    common.assert_same_tables(lake, request.getfixturevalue("reference"))
    for worker in ("one", "two"):
        logs = [log.read_text() for log in cluster.folder.glob(f"{worker}/app-*/*/stderr")]
        assert any("Finished task" in log for log in logs)
        assert not any(SECRET in log for log in logs)
    applications = [path.read_text() for path in cluster.folder.glob("events/app-*")]
    assert len(applications) == 2
    for text in applications:
        assert SECRET not in text
        events = list(map(json.loads, text.splitlines()))
        started = next(event["Spark Properties"] for event in events if "Spark Properties" in event)
        assert started["spark.sql.extensions"].startswith("com.example.TheClustersOwn,io.delta")
        assert {key: started[key] for key in UNLIKE_EMBEDDED if "Java" not in key} == {
            key: value for key, value in UNLIKE_EMBEDDED.items() if "Java" not in key
        }
        changed = {key for event in events for key in event.get("modifiedConfigs", ())}
        assert not changed & set(UNLIKE_EMBEDDED)
    common.assert_no_secret(lake)
