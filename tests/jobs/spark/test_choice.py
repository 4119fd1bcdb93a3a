"""Which engine a job gets."""

import os

import psutil
import pytest

from spillover_graphlib import memory
from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from spillover_jobs.spark import sail
from spillover_jobs.spark.session import spark_session
from tests.servers import free_ports

GB = 2**30
LAYOUTS = {
    "version 1": ("5:cpu:/\n4:memory:/jobs/7\n0::/", "memory/jobs/memory.limit_in_bytes"),
    "version 2": ("0::/jobs/7", "jobs/memory.max"),
    "version 1 in a container": ("4:memory:/docker/ab12", "memory/memory.limit_in_bytes"),
    "version 2 in a container": ("0::/", "memory.max"),
}


@pytest.fixture
def cap(tmp_path, monkeypatch):
    """Shows this process a control group with a limit, on a machine with plenty to spare."""
    plenty = psutil.virtual_memory()._replace(total=1024 * GB, available=1000 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: plenty)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")

    def limit(value, layout="version 2"):
        membership, name = LAYOUTS[layout]
        (tmp_path / "membership").write_text(membership)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")

    return limit


def chosen(lake, needed, **settings):
    with spark_session(Settings().updated({"spark": settings}), lake, needed) as session:
        assert session.range(3).count() == 3
        return "Sail" if session.conf.get(sail.FOLDER, None) else "Spark"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_control_group_limits_the_memory(cap, layout):
    cap(64 * GB, layout)
    assert memory.total_memory() == 64 * GB
    assert 32 * GB < memory.free_memory() < 64 * GB
    cap("max", layout)
    assert memory.total_memory() == 1024 * GB


def test_work_that_would_not_fit_under_a_cap_goes_to_apache_spark(spark, cap, lake, capsys):
    assert chosen(lake, 100 * GB) == "Sail"
    cap(64 * GB)
    assert chosen(lake, GB) == "Sail"
    assert capsys.readouterr().err == ""
    assert chosen(lake, 100 * GB) == "Spark"
    assert "may need 100.0 GB" in capsys.readouterr().err


@pytest.mark.parametrize(
    "settings", [{"memory_gb": 1}, {"always": True}, {"conf": {"spark.ui.enabled": False}}]
)
def test_settings_can_call_for_apache_spark(spark, cap, lake, settings):
    assert chosen(lake, 2 * GB, **settings) == "Spark"


def test_sail_is_not_given_a_bucket_path_that_it_would_misread():
    assert sail.can_reach(Lake("s3://bucket/lakes/2019-04"))
    assert not sail.can_reach(Lake("s3://bucket/my lake"))


def test_sail_stays_on_loopback_and_leaves_nothing_behind(lake, monkeypatch):
    def listening():
        sockets = psutil.Process().net_connections()
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_ports(1)[0]}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    before, variables = listening(), dict(os.environ)
    with spark_session(Settings(), lake, 0) as session:
        folder = session.conf.get(sail.FOLDER)
        assert [address.ip for address in listening() - before] == ["127.0.0.1"]
    assert (listening(), dict(os.environ), os.path.exists(folder)) == (before, variables, False)


def test_a_wrong_address_gets_one_message_without_its_token(lake, monkeypatch):
    address = f"sc://localhost:{free_ports(1)[0]}/;token=secret"
    assert "secret" not in str(Settings().updated({"spark.remote": address}).without_secrets())
    with pytest.raises(OperationError, match=r"accepted a session at localhost:\d+\. Check"):
        chosen(lake, 0, remote=address)
    monkeypatch.setenv("SPARK_REMOTE", "spark://localhost:7077")
    with pytest.raises(InputError, match="must look like sc://"):
        chosen(lake, 0)
