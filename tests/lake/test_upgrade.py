"""A lake of format 1 gives no study from its old scores, and keeps how its files were read."""

import json
from dataclasses import replace

import pytest
import xxhash

import spillover
from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.ingest import DUMP_FILES, TWEETS
from spillover_graphlib.settings import Settings
from tests.jobs.readers.samples import lines, status


def as_format_1(lake, options):
    """Make the last ingest one that misread every text, with a digest for each file's settings."""
    last, tables = lake.last("ingest"), lake.latest()
    digest = xxhash.xxh3_64_hexdigest(json.dumps(options).encode())
    old = {"options": digest, "overwritten": None, "streamed": None}
    with begin(lake, "ingest", last.chosen("read", "ingest")) as step:
        if last.facts["scorer"] == "VADER":
            step.replace(TWEETS, [row | {"sentiment": 0.36} for row in tables.rows(TWEETS)])
        step.replace(DUMP_FILES, [row | old for row in tables.rows(DUMP_FILES)])
        step.facts = last.facts
        step.commit("")


def stamp(lake):
    with begin(lake, "maintain", Settings()) as step:
        step.amend([replace(commit, format_version=1) for commit in lake.commits()])


@pytest.mark.parametrize("command", ["ingest", "build", "effects"])
def test_what_vader_scored_is_scored_again(lake, tmp_path, command):
    records = (status(n, n % 3, "I don’t like it #it", tags=["it"]) for n in range(1, 9))
    (dump := tmp_path / "dump").write_bytes(lines(*records))
    spillover.ingest(dump, lake.uri)
    as_format_1(lake, [None])
    spillover.build(lake.uri, settings={"build.topics": [], "build.cutoff": "2019-04-11T00:04"})
    stamp(lake)
    assert "scores are those of an earlier release" in spillover.status(lake.uri).summary
    if command == "ingest":
        assert spillover.ingest(dump, lake.uri).facts["new"]["files"] == 0
    elif command == "build":
        assert "scored again" in spillover.build(lake.uri).summary
    else:
        with pytest.raises(Unanswerable):
            spillover.effects(lake.uri)
    tables = spillover.open_lake(lake.uri, "ingest" if command == "ingest" else "build")
    assert set(tables.read("tweets")["sentiment"].to_pylist()) == {-0.2755}
    assert lake.last("build").settings["build"]["cutoff"].startswith("2019-04-11T00:04")


def test_own_scores_and_a_files_settings_stay(lake, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_bytes(lines(b"text,created,id,screenName,mood", b"fine,2019-04-11 09:00,1,a,-1"))
    settings = {"ingest.sentiment_column": "mood", "read.timezone": "Asia/Tokyo"}
    spillover.ingest(sheet, lake.uri, settings=settings)
    as_format_1(lake, ["mood", {"timezone": "Asia/Tokyo"}, {}])
    stamp(lake)
    assert not spillover.status(lake.uri).facts["stale"]
    result = spillover.ingest(sheet, lake.uri)
    assert (result.facts["new"]["files"], list(result["tweets"]["sentiment"])) == (0, [-1])
    assert json.loads(result["dump_files"]["options"][0]) == settings
