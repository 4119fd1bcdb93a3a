import threading
from pathlib import Path

import polars as pl
import pytest

import spillover
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.settings import Settings
from tests.lake.lakes import contents

NODES, EVENTS, EFFECTS = TABLES["nodes"], TABLES["events"], TABLES["effects"]


def build(lake, number):
    with begin(lake, "build", Settings()) as step:
        step.replace(NODES, [{"node": number}])
        step.replace(EVENTS, [{"src": number}])
        return step.commit("")


def run(lake, name, estimate):
    with begin(lake, "effects", Settings(), name) as step:
        step.open("build")
        if estimate is None:
            raise Unanswerable("Too few.")
        step.replace(EFFECTS, [{"estimate": estimate}])
        step.commit("")


def maintain(lake, keep=1):
    return spillover.maintain(lake.uri, settings={"lake.keep": keep})


def parquet_files(lake, table):
    return len(list(Path(lake.path(table.name)).glob("*.parquet")))


def test_every_kept_step_reads_as_before_with_the_build_that_it_used(any_lake):
    lake, odd = any_lake, "it's a/b=%c हिं"
    for number in range(4):
        build(lake, number)
        run(lake, odd if number == 0 else "tweets", float(number))

    def read(commit):
        tables = spillover.open_lake(lake.uri, commit.id)
        return [tables.read(table).to_pylist() for table in (NODES, EVENTS, EFFECTS)]

    before = {commit.id: read(commit) for commit in lake.commits()}
    assert maintain(lake, keep=2).facts["deleted_files"] > 0
    assert maintain(lake, keep=9).facts["deleted_files"] < 5  # Only superseded commit rows.
    kept = [c for c in lake.commits() if c.id in before and not c.expired]
    assert [commit.sequence for commit in kept] == [1, 2, 5, 6, 7, 8]
    assert all(read(commit) == before[commit.id] for commit in kept)


def test_neither_a_declined_run_nor_maintain_itself_holds_old_files(lake):
    build(lake, 0)
    with pytest.raises(Unanswerable):
        run(lake, "tweets", None)
    for number in (1, 2, 3):
        maintain(lake, keep=2)
        build(lake, number)
    maintain(lake, keep=2)
    assert parquet_files(lake, NODES) == 2


def test_a_plain_maintain_keeps_as_much_as_the_lake_was_told_to(lake):
    for number in range(9):
        with begin(lake, "note", Settings(lake={"keep": 100} if number == 0 else {})) as step:
            step.commit("")
    for _ in range(2):
        spillover.maintain(lake.uri)
    assert not any(commit.expired for commit in lake.commits() if commit.step == "note")
    maintain(lake, keep=8)
    assert lake.commits()[0].expired


def test_it_clears_a_dead_writers_work_for_plain_readers_too(lake):
    build(lake, 1)
    with begin(lake, "build", Settings()) as dead:
        dead.replace(NODES, [{"node": 2}])
        dead.replace(EFFECTS, [{"estimate": 2.0, "run_name": "never committed"}])
    Path(lake.path("nodes", "part-half-written.parquet")).write_bytes(b"PAR1")
    maintain(lake)
    assert parquet_files(lake, NODES) == 1
    assert pl.read_delta(lake.path("nodes"))["node"].to_list() == [1]
    assert pl.read_delta(lake.path("effects")).is_empty()


@pytest.mark.parametrize("is_delta", [False, True])
def test_a_users_own_files_under_a_tables_name_are_never_taken_over(lake, is_delta):
    mine, folder = pl.DataFrame({"estimate": [7.0]}), Path(lake.path("effects"))
    folder.mkdir(parents=True)
    mine.write_delta(folder) if is_delta else mine.write_parquet(folder / "mine.parquet")
    build(lake, 1)
    with pytest.raises(InputError, match="holds other files"):
        run(lake, "tweets", 1.0)
    maintain(lake)
    assert (pl.read_delta if is_delta else pl.read_parquet)(str(folder)).equals(mine)


def test_compacting_files_that_spark_and_arrow_wrote_changes_no_row(sample, monkeypatch):
    before = contents(sample.latest())
    monkeypatch.setattr("spillover_graphlib.lake.upkeep._SMALL_FILES", 1)
    assert maintain(sample).facts["compacted_tables"] > 0
    assert contents(sample.latest()) == before
    assert not spillover.status(sample.uri).facts["stale"]


def test_a_failed_step_leaves_plain_readers_the_last_good_rows(lake):
    def fail():
        with begin(lake, "build", Settings()) as step:
            step.replace(NODES, [{"node": 2}])
            raise KeyboardInterrupt

    build(lake, 1)
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert pl.read_delta(lake.path("nodes"))["node"].to_list() == [1]


def test_a_reader_sees_whole_builds_while_others_are_written_and_tidied(lake):
    def write():
        for number in range(1, 7):
            build(lake, number)
            if number % 3 == 0:
                maintain(lake, keep=7)

    build(lake, 0)
    writer, seen = threading.Thread(target=write), set()
    writer.start()
    while writer.is_alive():
        for tables in (spillover.open_lake(lake.uri), spillover.open_lake(lake.uri, "build")):
            seen.add((tables.read(NODES)["node"][0].as_py(), tables.read(EVENTS)["src"][0].as_py()))
    assert len(seen) > 1
    assert all(node == event for node, event in seen)
