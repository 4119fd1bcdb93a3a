"""The lock on S3, when replies are lost and writers stall."""

import threading
import uuid
from types import SimpleNamespace

import pytest
from obstore.exceptions import GenericError
from obstore.store import S3Store

from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake import lease
from spillover_graphlib.lake import step as steps
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from tests.lake.test_step import NODES, keys

BRIEF = Settings().updated({"lake.lease_seconds": 1, "lake.wait_seconds": 30})


@pytest.fixture
def lake(s3):
    return Lake(f"{s3}/{uuid.uuid4().hex}")


def write(lake, key):
    """A step that has no table but the one that it writes."""
    with steps.begin(lake, "maintain", BRIEF) as step:
        step.append(NODES, [{"key": key}])
        return step.commit("")


def test_a_holder_whose_replies_are_lost_keeps_its_lock_and_its_work(lake, monkeypatch):
    def lossy(*args, **kwargs):
        store = S3Store.from_url(*args, **kwargs)

        def put(*args, **kwargs):
            landed.append(store.put(*args, **kwargs))
            if len(landed) % 2 == 0:
                raise GenericError("connection reset")
            return landed[-1]

        return SimpleNamespace(put=put, get=store.get)

    landed = []
    monkeypatch.setattr(lease, "S3Store", SimpleNamespace(from_url=lossy))
    assert keys(write(lake, "a").tables) == ["a"]
    assert len(landed) > 4


def test_an_outage_is_worth_another_try_but_wrong_keys_are_not(lake, monkeypatch):
    def fail(_):
        raise GenericError("503 Service Unavailable")

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(InputError, match="Cannot write"):
        write(lake, "a")
    monkeypatch.setattr(lease.Lease, "_read", fail)
    with pytest.raises(OperationError, match="503"):
        write(lake, "a")


@pytest.mark.parametrize("stalls_at", ["nodes", "runs"])
def test_a_write_that_stalls_past_the_lease_cannot_land(lake, monkeypatch, stalls_at):
    stalled, woken, errors = threading.Event(), threading.Event(), []
    write_deltalake = steps.write_deltalake

    def slow(delta, *args, **kwargs):
        if threading.current_thread() is first and delta.table_uri.rstrip("/").endswith(stalls_at):
            stalled.set()
            woken.wait()
        write_deltalake(delta, *args, **kwargs)

    def stall():
        with pytest.raises(OperationError, match="took over") as error:
            write(lake, "stale")
        errors.append(error)

    write(lake, "a")
    first = threading.Thread(target=stall, daemon=True)
    monkeypatch.setattr(steps, "write_deltalake", slow)
    monkeypatch.setattr(lease.Lease, "_beat", lambda _: None)
    first.start()
    stalled.wait()
    with steps.begin(lake, "maintain", BRIEF) as second:
        second.append(NODES, [{"key": "b"}])
        woken.set()
        first.join()
        second.commit("")
    assert keys(lake.latest()) == ["a", "b"]
    assert (len(errors), len(lake.commits())) == (1, 2)
