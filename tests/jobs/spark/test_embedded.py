import os
import subprocess
import sys

import psutil
import pytest

from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.settings import Settings
from spillover_jobs.jars import fetch_jars
from spillover_jobs.spark.java import find_java
from spillover_jobs.spark.session import spark_session

HOLD_A_SESSION = """
import sys
from spillover_graphlib.settings import Settings
from spillover_jobs.spark.session import spark_session
with spark_session(Settings()) as spark:
    print(spark.sparkContext.parallelize([1], 1).map(print).count(), flush=True)
    sys.stdin.read()
"""


def test_no_java_and_an_old_one_get_one_message(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    with pytest.raises(InputError, match=r"needs Java 17 or newer, and none was found\. Install"):
        find_java()
    java = tmp_path / "java"
    java.write_text("#!/bin/sh\necho 'java.home = /x\njava.specification.version = 1.8' >&2")
    java.chmod(0o755)
    with pytest.raises(InputError, match="is Java 8"):
        find_java()


def test_a_jar_with_the_wrong_checksum_is_not_kept(tmp_path, monkeypatch):
    jar = tmp_path / "mirror/io/delta/delta-kernel-api/4.4.1/delta-kernel-api-4.4.1.jar"
    jar.parent.mkdir(parents=True)
    jar.write_bytes(b"half a jar")
    monkeypatch.setenv("SPILLOVER_MAVEN", (tmp_path / "mirror").as_uri())
    with pytest.raises(OperationError, match="checksum"):
        fetch_jars(tmp_path / "jars")
    assert not (tmp_path / "jars").exists()


def test_an_active_session_is_used_and_left_running(spark):
    with spark_session(
        Settings().updated({"spark.conf": {"spark.sql.session.timeZone": "Asia/Tokyo"}})
    ) as inner:
        assert inner.conf.get("spark.sql.session.timeZone") == "UTC"
    assert spark.range(3).count() == 3


def test_embedded_spark_is_silent_on_loopback_and_dies_with_its_parent(tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    fetch_jars()
    with subprocess.Popen(
        [sys.executable, "-c", HOLD_A_SESSION], cwd=tmp_path, env=environment, **pipes
    ) as parent:
        try:
            assert parent.stdout.readline() == b"1\n"
            family = psutil.Process(parent.pid).children(recursive=True)
            addresses = {each.laddr.ip for process in family for each in process.net_connections()}
        finally:
            parent.kill()
        assert parent.stderr.read() == b""
    assert addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    _, alive = psutil.wait_procs(family, timeout=30)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
