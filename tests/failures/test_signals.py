"""Really killing the command line, at points that the lake's own files give away."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import spillover
from spillover_graphlib.lake.snapshot import Lake
from tests.failures.commands import command_line, finish, has_new, started
from tests.lake.lakes import contents, traces
from tools.sample_lake import USERS

pytestmark = pytest.mark.cluster

# Each stage is killed once at each of its points, in turn, before it is left to finish.
POINTS = {
    "ingest": ["sightings/*.parquet", "tweets/day=*/*.parquet", "users/**/*.parquet"],
    "build": ["_checkpoints/build/*", "events/_delta_log/*1.json", "exposures/*.parquet"],
    "effects": ["_checkpoints/effects/**/*.safetensors", "unit_effects/_delta_log/*1.json"],
    "recommend": ["_checkpoints/recommend/**/*.safetensors", "models/*/*.safetensors"],
    "policy": ["policy_values/_delta_log/*0.json"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signals")
    spillover.simulate("tweets", folder / "dumps", users=USERS)
    spillover.simulate("epidemic", folder / "epidemic", users=300)
    return folder


def arguments(folder, stage):
    if stage == "policy":  # So few users' tweets cannot answer it.
        tables = [f"--{name}={folder}/epidemic/{name}.csv" for name in ("units", "edges")]
        return [stage, *tables, "--treatment=quarantined", "--outcome=infected", "--p=0.5"]
    return [stage, folder / "dumps"] if stage == "ingest" else [stage]


@pytest.fixture(scope="module")
def after(folder):
    """The lake as an undisturbed run leaves it after a stage."""

    def lake_after(stage):
        lake = Lake(folder / stage)
        if not lake.commits():
            copy_before(lake_after, stage, lake)
            finish(lake, *arguments(folder, stage))
        return lake

    return lake_after


def copy_before(after, stage, lake):
    if earlier := {"build": "ingest", "effects": "build", "recommend": "build"}.get(stage):
        shutil.copytree(after(earlier).uri, lake.uri)


@pytest.mark.parametrize("stage", POINTS)
def test_after_kill_9_the_same_command_gives_the_same_tables(folder, after, lake, stage):
    copy_before(after, stage, lake)
    before = contents(lake.latest())
    for pattern in POINTS[stage]:
        is_there = has_new(lake, pattern)
        with started(lake, *arguments(folder, stage)) as job:
            job.wait_until(is_there)
            assert job.stop(signal.SIGKILL) == -signal.SIGKILL
        assert lake.last(stage) or contents(lake.latest()) == before
    finish(lake, *arguments(folder, stage))
    ours, undisturbed = contents(lake.latest()), contents(after(stage).latest())
    assert ours != before
    assert [table for table in ours if ours[table] != undisturbed[table]] == []
    assert list(Path(lake.uri).glob("_checkpoints/*/*")) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda n: n.name)
def test_a_stopped_build_ends_spark_and_an_overlapping_one_is_refused(after, lake, number):
    copy_before(after, "build", lake)
    is_writing = has_new(lake, "retweet_edges/_delta_log/*1.json")
    with started(lake, "build", "--set=spark.always=true") as job:
        job.wait_until(is_writing)
        second = subprocess.run(command_line(lake, "maintain"), capture_output=True, text=True)
        assert (second.returncode, second.stderr[:31]) == (1, "Error: Another command is writi")
        job.wait_until(lambda: True)
        assert any(process.name() == "java" for process in job.family)
        assert job.stop(number) == 128 + number
    assert "Traceback" not in job.log.read_text()
    assert lake.last("build") is None


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name
)
def test_stopped_training_ends_ray(after, lake, number):
    copy_before(after, "recommend", lake)
    is_training = has_new(lake, "_checkpoints/recommend/**/*.safetensors")
    with started(lake, "recommend", "--workers=2") as job:
        job.wait_until(is_training)
        assert any(process.name() == "raylet" for process in job.family)
        assert job.stop(number) == (-number if number == signal.SIGKILL else 128 + number)
    assert "Traceback" not in job.log.read_text()
    assert lake.last("recommend") is None


def test_a_killed_forget_is_finished_by_the_same_command(after, lake, tmp_path):
    shutil.copytree(after("recommend").uri, lake.uri)
    tables = lake.latest()
    star = tables.read("retweet_edges").to_pandas()["author_id"].mode()[0]
    handle = tables.read("users").to_pandas().set_index("user_id")["screen_name"][star]
    (users := tmp_path / "users.csv").write_text(f"user_id\n@{handle}\n")
    has_left_the_ingest_tables = has_new(lake, "ingests/_delta_log/*.json")
    with started(lake, "forget", "--users", users) as job:
        job.wait_until(has_left_the_ingest_tables)
        job.stop(signal.SIGKILL)
    assert traces(lake, star)
    finish(lake, "forget", "--users", users)
    assert traces(lake, star, handle) == {}
    assert lake.last("build")
