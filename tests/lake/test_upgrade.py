"""A lake of format 1 gives no study from its old scores, and keeps how its files were read."""

import json
from dataclasses import replace

import pytest
import xxhash

import spillover
from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.ingest import DUMP_FILES, SIGHTINGS, SINCE_FORMAT_2, TWEETS
from spillover_graphlib.settings import Settings
from tests.jobs.readers.samples import deletion, lines, status


def as_format_1(lake, options):
    """Make the last ingest one that misread every text, with a digest for each file's settings."""
    last, tables = lake.last("ingest"), lake.latest()
    digest = xxhash.xxh3_64_hexdigest(json.dumps(options).encode())
    old = {"options": digest, "overwritten": None, "streamed": None}
    with begin(lake, "ingest", last.chosen("read", "ingest")) as step:
        if last.facts["scorer"] == "VADER":
            step.replace(TWEETS, [row | {"sentiment": 0.36} for row in tables.rows(TWEETS)])
        unknown = dict.fromkeys(SINCE_FORMAT_2)
        step.replace(SIGHTINGS, [row | unknown for row in tables.rows(SIGHTINGS)])
        step.replace(DUMP_FILES, [row | old for row in tables.rows(DUMP_FILES)])
        step.facts = last.facts
        step.commit("")


def stamp(lake):
    """Make the commit rows those of format 1, which had fewer settings and other defaults."""
    commits = lake.commits()
    for commit in commits:
        commit.settings["read"]["largest_gigabytes"] = 2.0
        del commit.settings["read"]["missing_in"]
    with begin(lake, "maintain", Settings()) as step:
        step.amend([replace(commit, format_version=1) for commit in commits])


@pytest.mark.parametrize("command", ["build", "effects"])
def test_what_vader_scored_is_scored_again(lake, tmp_path, command):
    records = (status(n, n % 3, "I don’t like it #it", tags=["it"]) for n in range(1, 9))
    (dump := tmp_path / "dump").write_bytes(lines(*records))
    spillover.ingest(dump, lake.uri)
    as_format_1(lake, [None])
    spillover.build(lake.uri, settings={"build.topics": [], "build.cutoff": "2019-04-11T00:04"})
    stamp(lake)
    assert "scores are those of an earlier release" in spillover.status(lake.uri).summary
    if command == "build":
        assert "scored again" in spillover.build(lake.uri).summary
    else:
        with pytest.raises(Unanswerable):
            spillover.effects(lake.uri)
    tables = spillover.open_lake(lake.uri, "build")
    assert set(tables.read("tweets")["sentiment"].to_pylist()) == {-0.2755}
    assert lake.last("build").settings["build"]["cutoff"].startswith("2019-04-11T00:04")


def test_own_scores_and_a_files_settings_stay(lake, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_bytes(lines(b"text,created,id,screenName,mood", b"fine,2019-04-11 09:00,1,a,-1"))
    settings = {"ingest.sentiment_column": "mood", "read.timezone": "Asia/Tokyo"}
    spillover.ingest(sheet, lake.uri, settings=settings)
    (later := tmp_path / "later").write_bytes(lines(deletion(9)))
    spillover.ingest(later, lake.uri, settings={"read.timezone": "UTC"})
    as_format_1(lake, ["mood", {"timezone": "Asia/Tokyo"}, {}])
    stamp(lake)
    assert not spillover.status(lake.uri).facts["stale"]
    result = spillover.ingest(sheet, lake.uri)
    assert (result.facts["new"]["files"], list(result["tweets"]["sentiment"])) == (2, [-1])
    assert json.loads(result["dump_files"].set_index("path")["options"][str(sheet)]) == settings


def test_the_next_ingest_fills_the_new_columns_from_the_dumps_that_are_left(lake, tmp_path):
    def write(name, *numbers):
        replies = (status(n, in_reply_to_status_id_str="99", favorite_count=n) for n in numbers)
        (tmp_path / name).write_bytes(lines(*replies))
        return tmp_path / name

    names = ("left", "gone", "changed", "grown")
    spillover.ingest([write(name, n) for n, name in enumerate(names, 1)], lake.uri)
    as_format_1(lake, [None])
    stamp(lake)
    (tmp_path / "gone").unlink()
    write("changed", 7)
    result = spillover.ingest([write("grown", 4, 5), write("new", 6)], lake.uri)
    tweets = sorted(result.tables.read("tweets").to_pylist(), key=lambda row: row["tweet_id"])
    assert [row["likes"] for row in tweets] == [1, None, None, 4, 5, 6]
    assert [row["replied_tweet_id"] for row in tweets] == ["99", None, None, "99", "99", "99"]
    assert {row["platform"] for row in tweets} == {"twitter"}
    assert 0.36 not in {row["sentiment"] for row in tweets}
    assert len(result["sightings"]) == 6
    commits = lake.commits()
    spillover.ingest(tmp_path / "new", lake.uri)
    assert lake.commits() == commits
