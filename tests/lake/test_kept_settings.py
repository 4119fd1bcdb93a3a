"""A later command keeps the settings that shaped the lake's rows, unless it is given others."""

import pytest

import spillover
from spillover_graphlib.lake.kept_settings import keep_settings
from spillover_graphlib.lake.step import begin
from spillover_graphlib.settings import Settings
from tests.jobs.readers.samples import lines, status

MAPPING = {"tweet_id": "n", "screen_name": "who", "created_at": "when", "text": "body"}
OTHER = {"user_id": "by", "created_at": "at", "text": "words"}


@pytest.mark.parametrize(
    ("command", "first", "second", "expected"),
    [
        ("ingest", {"read.timezone": "Asia/Tokyo"}, {}, {"read.timezone": "Asia/Tokyo"}),
        ("ingest", {"ingest.max_rejected_share": 1, "seed": 3}, {}, {}),
        ("ingest", {"ingest.sentiment_column": "s"}, {"ingest.sentiment_column": None}, {}),
        ("ingest", {"ingest.sentiment_column": "s"}, {"ingest.sentiment": "vader"}, {}),
        (
            "ingest",
            {"ingest.columns": MAPPING},
            {"ingest.columns": OTHER},
            {"ingest.columns": OTHER},
        ),
        (
            "ingest",
            {"ingest.columns": MAPPING},
            {"ingest.columns.text": "title"},
            {"ingest.columns": MAPPING | {"text": "title"}},
        ),
        (
            "build",
            {"seed": 3, "build.cutoff": "2019-04-11", "build.regions": {"a": ["b"]}},
            {"build.cutoff_quantile": 0.5},
            {"seed": 3, "build.cutoff_quantile": 0.5, "build.regions": {"a": ["b"]}},
        ),
    ],
)
def test_what_is_kept(lake, command, first, second, expected):
    with begin(lake, command, Settings().updated(first)) as step:
        step.commit("")
    kept = keep_settings(lake, command, Settings().updated(second))
    assert kept.settings.model_dump() == Settings().updated(expected).model_dump()
    assert bool(kept.changes) == bool(second)


def test_a_plain_build_keeps_the_study(lake, tmp_path):
    (dump := tmp_path / "dump").write_bytes(lines(*(status(n, n % 3) for n in range(1, 9))))
    spillover.ingest(dump, lake.uri)
    spillover.build(lake.uri, settings={"build.cutoff": "2019-04-11T00:06", "build.topics": []})
    assert spillover.build(lake.uri).summary.startswith("The last build is up to date.")
    changed = spillover.build(lake.uri, settings={"build.hashtags": "vote"})
    assert changed.summary.startswith("""The lake's build.hashtags changes from [] to ["vote"].""")
    assert {at.minute for at in changed["user_covariates"]["as_of"]} == {6}
