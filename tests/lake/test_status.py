import json
import subprocess
import sys

import pytest

import spillover
from spillover.reporting.chapters import staleness
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.settings import Settings
from spillover_jobs.ingest.listing import checksum
from tests.jobs.readers.samples import lines, status


def commit(lake, command, name=None, *, reads=None, writes=(), **facts):
    with begin(lake, command, Settings(), name) as step:
        if reads:
            step.open(reads)
        for table, row in dict(writes).items():
            step.append(TABLES[table], [row])
        step.facts |= facts
        step.commit("")


def stale(lake):
    facts = spillover.status(lake.uri).facts
    found = {(s["step"], s["name"]): s["stale"] for s in facts["steps"] if s["stale"]}
    assert facts["stale"] == bool(found)
    return found


def test_the_command_prints_json_and_loads_no_engine(sample, tmp_path):
    command = ["-X", "importtime", "-m", "spillover", "status", "--json", "--lake", sample.uri]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "deltalake" in modules
    assert modules.isdisjoint({"pandas", "pyspark", "torch", "ray", "numba", "scipy"})

    facts, counts = json.loads(done.stdout), json.loads((tmp_path / "rows.json").read_text())
    assert [step["step"] for step in facts["steps"]][:3] == ["ingest", "build", "effects"]
    assert len(facts["tables"]) > 20
    assert all(table["rows"] == counts[name] for name, table in facts["tables"].items())


def test_staleness_follows_the_data_and_agrees_with_the_report(lake):
    def agreed():
        commits, found = lake.commits(), stale(lake)
        for key, last in {(c.step, c.name): c for c in commits}.items():
            expected = [f"Out of date: {found[key]}"] if key in found else []
            assert staleness(last, commits) == expected
        return found

    commit(lake, "ingest", writes={"tweets": {"tweet_id": "1"}})
    commit(lake, "build", reads="ingest")
    commit(lake, "effects", "tweets", reads="build")
    commit(lake, "effects", "own")
    commit(lake, "ingest", writes={"rejects": {"record": 1}})
    spillover.maintain(lake.uri)
    assert agreed() == {}

    commit(lake, "ingest", writes={"profiles": {"user_id": "1"}})
    reason = "more data was ingested since. Run `spillover build`"
    assert agreed() == {
        ("build", None): f"{reason} again.",
        ("effects", "tweets"): f"{reason} and `spillover effects` again.",
    }
    commit(lake, "build", reads="ingest")
    assert agreed() == {
        ("effects", "tweets"): "the graph was rebuilt since. Run `spillover effects` again."
    }
    commit(lake, "effects", "tweets", reads="build")
    assert agreed() == {}


def test_new_and_changed_dumps_count_and_other_files_do_not(lake, tmp_path):
    (folder := tmp_path / "dumps").mkdir()
    (dump := folder / "a.json").write_bytes(lines(status(1)))
    row = {"path": str(dump), "size": dump.stat().st_size, "checksum": checksum(str(dump))}
    commit(lake, "ingest", writes={"dump_files": row}, locations=[str(folder)])
    (folder / "README").write_text("Collected in April.\n")
    assert stale(lake) == {}

    (folder / "b.json").write_bytes(lines(status(2)))
    dump.write_bytes(lines(status(3)))
    assert stale(lake)["ingest", None].startswith("1 new and 1 changed files")

    folder.rename(tmp_path / "moved")
    assert stale(lake) == {}
    assert f"No dumps are at {folder}" in spillover.status(lake.uri).summary


def test_a_declined_question_and_a_missing_lake_are_explained(lake):
    with pytest.raises(InputError, match="There is no lake"):
        spillover.status(lake.uri)
    with pytest.raises(Unanswerable), begin(lake, "policy", Settings(), "tweets"):
        raise Unanswerable("Too few.")
    assert "declined: Too few." in spillover.status(lake.uri).summary
