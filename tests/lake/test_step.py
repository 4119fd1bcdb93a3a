import subprocess
import sys

import polars as pl
import pytest
from deltalake import DeltaTable

from spillover_graphlib.errors import InputError, OperationError, Unanswerable
from spillover_graphlib.lake.step import begin
from spillover_graphlib.lake.upkeep import maintain
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.settings import Settings

NODES, EFFECTS, BALANCE = TABLES["nodes"], TABLES["effects"], TABLES["balance"]


def build(lake, *keys, settings=Settings()):  # noqa: B008
    with begin(lake, "build", settings) as step:
        step.append(NODES, [{"key": key} for key in keys])
        return step.commit("")


def run(lake, name, estimate, *, balance=False):
    with begin(lake, "effects", Settings(), name) as step:
        step.replace(EFFECTS, [{"estimate": estimate}])
        if balance:
            step.replace(BALANCE, [{"covariate": "age"}])
        return step.commit("")


def keys(snapshot):
    return sorted(snapshot.read(NODES)["key"].to_pylist())


def test_a_write_counts_only_once_committed_and_is_otherwise_undone(lake):
    build(lake, "a")
    with begin(lake, "build", Settings()) as step:
        step.append(NODES, [{"key": "lost"}])
        assert keys(lake.latest()) == keys(lake.at(lake.last("build"))) == ["a"]
    build(lake, "b")
    assert keys(lake.latest()) == ["a", "b"]


def test_a_first_write_that_never_committed_is_undone(lake):
    with begin(lake, "build", Settings()) as step:
        step.append(NODES, [{"key": "lost"}])
    assert keys(build(lake, "a").tables) == ["a"]


@pytest.mark.parametrize("other", ["trial", "it's a/b=%c", "हिंदी", "x' OR '1'='1"])
def test_a_run_replaces_only_its_namesake_and_earlier_runs_stay_readable(lake, other):
    first = run(lake, "tweets", 1.0, balance=True)
    run(lake, other, 2.0, balance=True)
    run(lake, "tweets", 3.0)
    rows = pl.read_delta(lake.path("effects")).select("run_name", "estimate").sort("estimate")
    assert rows.rows() == [(other, 2.0), ("tweets", 3.0)]
    assert lake.latest().read(BALANCE)["run_name"].to_pylist() == [other]
    assert first["effects"]["estimate"].tolist() == [1.0]


def test_tables_are_plain_and_carry_their_comments(lake):
    build(lake, "a")
    table = DeltaTable(lake.path("nodes"))
    assert (table.protocol().min_reader_version, table.protocol().min_writer_version) == (1, 2)
    assert all(field.metadata["comment"] for field in table.schema().fields)


def test_a_declined_run_is_recorded_and_leaves_the_last_answer(lake):
    run(lake, "tweets", 1.0)
    with pytest.raises(Unanswerable), begin(lake, "effects", Settings(), "tweets"):
        raise Unanswerable("too thin")
    assert lake.commits()[-1].declined == "too thin"
    assert lake.at(lake.last("effects")).read(EFFECTS)["estimate"].to_pylist() == [1.0]


def test_a_second_writer_stops_until_the_first_is_dead(any_lake):
    lake, settings = any_lake, Settings().updated({"lake.lease_seconds": 2})
    build(lake, "a")
    script = f"""
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.lake.step import Lake, Settings, begin
with begin(Lake({lake.uri!r}), "build", Settings(lake={{"lease_seconds": 2}})) as step:
    step.append(TABLES["nodes"], [{{"key": "lost"}}])
    input("holding\\n")
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(OperationError, match="Another command is writing"):
            build(lake, "b", settings=settings)
        holder.kill()
    assert keys(build(lake, "b", settings=settings).tables) == ["a", "b"]


def test_maintain_frees_old_files_and_keeps_what_kept_commits_name(any_lake):
    lake = any_lake
    for number in range(10):
        build(lake, str(number))
    runs = [run(lake, "tweets", float(number)) for number in range(3)]
    result = maintain(lake, Settings().updated({"lake.keep": 2}))

    assert result.facts["compacted_tables"] == 1
    assert len(lake.latest().delta(NODES).file_uris()) == 1
    assert keys(lake.latest()) == keys(lake.at(lake.last("build"))) == list("0123456789")
    assert [r["effects"]["estimate"].item() for r in runs[1:]] == [1.0, 2.0]
    with pytest.raises(InputError, match="no longer kept"):
        runs[0]["effects"]
    with pytest.raises(InputError, match="no longer kept"):
        lake.at(lake.commits()[0])
    assert keys(build(lake, "x").tables) == list("0123456789x")
