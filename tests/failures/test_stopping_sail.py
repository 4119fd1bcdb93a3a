"""Sail runs inside the command, so a signal arrives while its threads are at work."""

import signal
from pathlib import Path

import pytest

import spillover
from tests.failures.commands import has_new, started


@pytest.mark.parametrize(
    ("stage", "number"), [("ingest", signal.SIGINT), ("build", signal.SIGTERM)]
)
def test_a_stopped_job_says_little_and_leaves_nothing(tmp_path, lake, monkeypatch, stage, number):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    spillover.simulate("tweets", dumps := tmp_path / "dumps", users=300)
    if stage == "build":
        spillover.ingest(dumps, lake.uri)
    is_at_work = has_new(lake, f"_checkpoints/{stage}/*")
    with started(lake, stage, *[dumps] * (stage == "ingest")) as job:
        job.wait_until(is_at_work)
        assert job.stop(number) == 128 + number
    assert "Traceback" not in job.log.read_text()
    assert lake.last(stage) is None
    assert [*Path(lake.uri).glob("_checkpoints/*/*"), *scratch.iterdir()] == []
