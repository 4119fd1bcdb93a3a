"""What a build refuses, skips and says."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings import Settings, load_settings
from spillover_jobs.build import job
from spillover_jobs.build.cutoff import choose_cutoff
from spillover_jobs.build.plan import fingerprint, read_labels

NOON = datetime(2019, 4, 11, 12, tzinfo=UTC)
TWEETS = [
    {
        "tweet_id": str(hour),
        "user_id": f"u{hour % 3}",
        "created_at": NOON + timedelta(hours=hour),
        "kind": "original",
        "hashtags": ["vote"],
        "sentiment": 0.5,
        "embedded": hour < 0,
    }
    for hour in range(-20, 11)
]


@pytest.fixture
def no_work(monkeypatch):
    monkeypatch.setattr(job, "start_engine", lambda *_: pytest.fail("the work began"))


def test_an_unchanged_build_does_nothing(world, no_work):
    commits = world.lake.commits()
    again = job.build(world.lake, world.settings.updated({"training.workers": 2}))
    assert again.summary == f"The last build is up to date.\n{world.result.summary}"
    assert len(again["exposures"]) == world.result.facts["units"]
    assert world.lake.commits() == commits


def test_new_tweets_settings_or_labels_call_for_a_new_build(ingested, tmp_path):
    lake, labels = ingested(TWEETS), tmp_path / "labels.csv"
    settings = Settings().updated({"build.labels": str(labels)})

    def mark(label, overrides, **versions):
        labels.write_text(f"tweet_id,tone\n1,{label}")
        snapshot = lake.latest()
        snapshot.versions.update(versions)
        return fingerprint(snapshot, settings.updated(overrides), read_labels(settings), NOON)

    marks = [
        mark("calm", {}),
        mark("rude", {}),
        mark("calm", {"seed": 1}),
        mark("calm", {"build.cutoff_quantile": 0.5}),
        mark("calm", {}, tweets=99),
    ]
    assert len(set(marks)) == 5
    assert mark("calm", {}) == marks[0]


def test_the_default_cutoff_ignores_embedded_tweets(ingested):
    cutoff = choose_cutoff(ingested(TWEETS).latest(), Settings().build, None)
    assert (cutoff.at, cutoff.tweets_before, cutoff.tweets_after) == (
        NOON + timedelta(hours=3),
        3,
        8,
    )


@pytest.mark.parametrize(
    "text", ["2019-04-11 12:00", "2019-04-11T12:00:00Z", "2019-04-11T17:30:00+05:30"]
)
def test_a_cutoff_is_read_as_utc(text):
    cutoff = load_settings(None, [f"build.cutoff={text}"]).build.cutoff
    assert (cutoff, cutoff.hour) == (NOON, 12)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("build.cutoff=0.3", "set build.cutoff_quantile"),
        ("build.cutoff=11/04/2019", "write a date as 2019-04-11"),
        ("build.metapaths=user-topic-user", "not three node types"),
        ("build.metapaths=user-tweet", "not three node types"),
        ("build.metapaths=user-tweet-label", "set build.labels"),
        ("build.phrase_group=party", "accounts have no 'party'"),
    ],
)
def test_bad_settings_are_refused_before_any_work(ingested, no_work, assignment, message):
    with pytest.raises(InputError, match=message):
        job.build(ingested(TWEETS), load_settings(None, [assignment]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("tweet_id\n1\n2", "holds no labels"),
        ("tweet_id,tone\n1,\n2,", "holds no labels"),
        ("tweet_id,tone\n77,calm", "No tweet_id in"),
        ("id,tone\n1,calm", "tweet_id"),
    ],
)
def test_bad_labels_are_refused(ingested, no_work, tmp_path, content, message):
    (tmp_path / "labels.csv").write_text(content)
    settings = Settings().updated({"build.labels": str(tmp_path / "labels.csv")})
    with pytest.raises(InputError, match=message):
        job.build(ingested(TWEETS), settings)


def test_an_empty_lake_is_refused(lake, ingested, no_work):
    with pytest.raises(InputError, match="has no ingest yet"):
        job.build(lake, Settings())
    with pytest.raises(InputError, match="holds no dated tweets"):
        job.build(ingested([]), Settings())


@pytest.fixture(scope="module")
def bare(ingested):
    profiles = [
        {"user_id": "@ann", "screen_name": "Ann", "followers": 7, "profile_at": NOON},
        {"user_id": "u1", "screen_name": "ann", "followers": 9, "profile_at": NOON + timedelta(9)},
    ]
    return job.build(ingested(TWEETS, profiles), Settings())


def test_a_profile_known_by_handle_joins_its_account(bare):
    assert bare["user_covariates"].set_index("user_id")["followers"].dropna().to_dict() == {"u1": 7}


def test_tweets_without_retweets_or_text_still_build(bare):
    assert bare.summary.count("no retweets") == 1
    assert "Topics: none" in bare.summary
    units = bare["exposures"]
    assert len(units) == 8
    assert not units["treated"].any()
    assert units["neighbour_exposure"].isna().all()
    assert list(bare["user_covariates"]["tweets"]) == [1, 1, 1]


def test_a_new_build_replaces_every_row_and_leaves_the_last_readable(bare):
    lake = bare.tables.lake
    later = job.build(lake, Settings().updated({"build.cutoff": "2020-01-01", "build.topics": []}))
    assert "no units" in later.summary
    assert later["exposures"].empty
    assert sorted(later["user_covariates"]["tweets"]) == [3, 4, 4]
    assert len(bare["exposures"]) == 8
    assert not list(Path(lake.path("_checkpoints")).iterdir())


def test_spark_reads_the_tables_as_delta(world, spark):
    table = spark.read.format("delta").load(world.lake.path("user_covariates"))
    expected = world.result.tables.read("user_covariates").sort_by("node")
    assert table.orderBy("node").toArrow().to_pylist() == expected.to_pylist()
