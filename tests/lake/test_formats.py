"""Lakes outlive releases: older ones open and take writes, and newer ones are refused."""

import json
import re
from dataclasses import replace

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, Field

import spillover
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.commits import FORMAT_VERSION
from spillover_graphlib.schemas.table import STRING, column, result_table
from spillover_graphlib.settings import Settings
from tests.jobs.readers.samples import deletion, lines, status
from tests.lake.lakes import VERSIONS, contents, traces, unpack

NODES, EFFECTS = TABLES["nodes"], TABLES["effects"]


def comparable(tables):
    """Without what later builds add, and the counts of profiles that were fetched late."""
    changed = r"'(exposed_at|followers|friends|listed|statuses|verified)': (\w+\.\w+\(.*\)|\w+)"
    return {
        name: sorted(re.sub(changed, "", row) for row in rows)
        for name, rows in tables.items()
        if name not in ("earlier_posts", "interaction_edges")
    }


def write(lake, table, **row):
    name = "trial" if table.partition_by else None
    with begin(lake, table.step, Settings(), name) as step:
        (step.replace if name else step.append)(table, [row])
        return step.commit("").tables.read(table)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_lake_of_each_format_opens_whole_and_takes_writes(version, tmp_path):
    lake = unpack(version, tmp_path)
    counts = json.loads((tmp_path / "rows.json").read_text())
    tables = spillover.open_lake(lake.uri)
    assert {name: len(tables.read(name)) for name in counts} == counts
    assert min(counts["tweets"], counts["events"], counts["effects"], counts["recommendations"]) > 0
    assert {commit.format_version for commit in lake.commits()} == {version}
    assert spillover.status(lake.uri).facts["stale"] == (version == 1)
    assert {"Data", "Effects", "Recommendations"} <= {*spillover.report(lake.uri).facts["parts"]}

    before = contents(tables)
    spillover.maintain(lake.uri)
    assert contents(lake.latest()) == before
    assert write(lake, EFFECTS, estimate=1.0)["estimate"].to_pylist() == [1.0]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_lake_of_each_format_builds_as_it_did_and_takes_a_small_ingest(version, tmp_path):
    lake = unpack(version, tmp_path)
    before, earlier = contents(lake.latest(), "build"), lake.last("build").chosen("build")
    spillover.build(
        lake.uri, settings={"build": earlier.build.model_dump() | {"small_graph_edges": 10**6}}
    )
    assert lake.commits()[-1].step == "build"
    assert comparable(contents(lake.latest(), "build")) == comparable(before)

    tweets = lake.latest().read("tweets").to_pandas()
    doomed = tweets["retweeted_tweet_id"].mode()[0]
    (tmp_path / "more").write_bytes(lines(status(1), deletion(int(doomed))))
    kept = tweets.query("@doomed != tweet_id and @doomed != retweeted_tweet_id")["tweet_id"]
    after = spillover.ingest(tmp_path / "more", lake.uri)["tweets"]["tweet_id"]
    assert sorted(after) == sorted([*kept, "1"])


@pytest.mark.parametrize("version", VERSIONS)
def test_the_archives_name_no_home_folder(version, tmp_path, request):
    assert traces(unpack(version, tmp_path), str(request.config.rootpath), "/home/", "/root/") == {}


@pytest.mark.parametrize(("old", "key"), [(NODES, "key"), (EFFECTS, "study")])
def test_releases_with_more_and_fewer_columns_share_a_table(lake, monkeypatch, old, key):
    write(lake, old, **{key: "a"})
    first = lake.commits()[-1]
    new = replace(old, columns=(column("added", STRING, "New."), *old.columns))
    with monkeypatch.context() as later_release:
        later_release.setitem(TABLES, old.name, new)
        assert lake.latest().read(new)["added"].to_pylist() == [None]
        assert {key: "b", "added": "x"} in (
            write(lake, new, **{key: "b", "added": "x"}).select([key, "added"]).to_pylist()
        )
        assert lake.at(first).read(new)[key].to_pylist() == ["a"]
    assert DeltaTable(lake.path(old.name)).schema().fields[-1].metadata["comment"] == "New."
    assert "b" in lake.latest().read(old)[key].to_pylist()
    assert "c" in write(lake, old, **{key: "c"})[key].to_pylist()
    assert ("c", None) in pl.read_delta(lake.path(old.name)).select(key, "added").rows()


def test_a_release_may_reword_a_columns_comment(lake, monkeypatch):
    write(lake, EFFECTS, study="a")
    columns = [field.with_metadata({"comment": "Reworded."}) for field in EFFECTS.columns]
    new = replace(EFFECTS, columns=tuple(columns))
    monkeypatch.setitem(TABLES, new.name, new)
    assert write(lake, new, study="b")["study"].to_pylist() == ["b"]


def test_a_table_that_a_later_release_adds_starts_empty(lake, monkeypatch):
    write(lake, EFFECTS, estimate=1.0)
    added = result_table("added", "effects", "thing", (column("user_id", STRING, "Who."),))
    with monkeypatch.context() as later_release:
        later_release.setitem(TABLES, added.name, added)
        assert len(lake.latest().read("added")) == 0
        assert len(write(lake, added, user_id="7")) == 1
    spillover.maintain(lake.uri)
    assert pl.read_delta(lake.path("added"))["user_id"].to_list() == ["7"]
    with pytest.raises(InputError, match="newer Spillover wrote the table added"):
        spillover.forget(lake.uri, users=["7"])


def test_commit_rows_may_gain_columns_and_lose_settings(lake):
    write(lake, NODES, key="a")
    DeltaTable(lake.path("builds")).alter.add_columns(Field.from_arrow(pa.field("more", STRING)))
    write(lake, NODES, key="b")
    older = replace(lake.commits()[-1], settings={"build": {"retired": 1, "pagerank_rounds": 3}})
    assert older.sequence == 2
    assert older.chosen("build") == Settings().updated({"build.pagerank_rounds": 3})


@pytest.mark.parametrize("command", ["status", "maintain", "report", "open_lake", "forget"])
def test_every_command_refuses_a_newer_format(lake, command):
    write(lake, NODES, key="a")
    with begin(lake, "build", Settings()) as step:
        step.amend([replace(c, format_version=FORMAT_VERSION + 1) for c in lake.commits()])
    with pytest.raises(InputError, match="Upgrade Spillover"):
        getattr(spillover, command)(lake.uri, **({"users": ["1"]} if command == "forget" else {}))
