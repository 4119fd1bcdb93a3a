"""Replies, quotes and mentions, on a conversation that is small enough to check by eye."""

from datetime import UTC, datetime, timedelta

import pytest

from spillover.graphs import to_hetero_data
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.build import RELATIONS
from spillover_graphlib.schemas.ingest import SIGHTINGS
from spillover_graphlib.settings import Settings
from spillover_jobs.build.cutoff import choose_cutoff
from spillover_jobs.build.job import build
from spillover_jobs.build.plan import make_plan
from spillover_training.data.covariates import user_covariates
from spillover_training.data.network import retweet_graph

START = datetime(2022, 6, 1, tzinfo=UTC)
CUTOFF = START + timedelta(hours=10)
SETTINGS = {"cutoff": CUTOFF, "topics": [], "metapaths": "user-tweet-user,user-user-user"}


def post(hour, user, kind="original", hashtags=(), **more):
    """Its id is its hour."""
    at = START + timedelta(hours=hour)
    row = {"tweet_id": str(hour), "user_id": user, "created_at": at, "kind": kind, "text": "so"}
    return row | {"hashtags": list(hashtags), "sentiment": 0.5, "embedded": False} | more


def reply(hour, user, parent, author="ann", **more):
    return post(hour, user, "reply", replied_tweet_id=str(parent), replied_user_id=author, **more)


def retweet(hour, user, original, author, **more):
    link = {"retweeted_tweet_id": str(original), "retweeted_user_id": author}
    return post(hour, user, "retweet", **link, **more)


TWEETS = [
    post(0, "eve", embedded=True),  # The dumps show it only at hour 18.
    post(1, "ann", hashtags=["rain"], mentions=["ann", "bobby", "renamed", "stranger"]),
    reply(2, "bob", 1),
    reply(3, "bob", 1),
    reply(4, "ann", 1),
    reply(5, "cat", 404, "dan"),
    reply(6, "cat", 0, "eve"),
    reply(7, "cat", 405, None),
    retweet(8, "cat", 1, "ann", mentions=["bobby"]),
    post(11, "bob", hashtags=["rain"]),
    reply(12, "bob", 1, hashtags=["rain"]),
    post(13, "bob", hashtags=["rain"]),
    reply(14, "ann", 1),
    post(15, "ann", hashtags=["rain"]),
    post(16, "cat", "quote", quoted_tweet_id="1", quoted_user_id="ann"),
    post(17, "cat", hashtags=["rain"]),
    retweet(18, "bob", 0, "eve"),
]


def hour(at):
    return (at - START) // timedelta(hours=1)


@pytest.fixture(scope="module")
def built(ingested):
    profiles = [{"user_id": "bob", "screen_name": "Bobby"}]
    lake = ingested(TWEETS, [*profiles, {"user_id": "cat", "screen_name": "renamed"}])
    ids = {"mentions": ["ann", "bobby", "renamed"], "mention_ids": ["ann", None, "dan"]}
    with begin(lake, "ingest", Settings()) as step:
        step.replace(SIGHTINGS, [TWEETS[1] | ids])
        step.commit("")
    return build(lake, Settings().updated({"build": SETTINGS}))


def test_interaction_edges(built):
    rows = built.tables.read("interaction_edges").to_pylist()
    assert sorted(
        (*list(row.values())[:4], hour(row["first_at"]), hour(row["last_at"])) for row in rows
    ) == [
        ("mention", "ann", "@stranger", 1, 1, 1),
        ("mention", "ann", "bob", 1, 1, 1),
        ("mention", "ann", "dan", 1, 1, 1),
        ("quote", "cat", "ann", 1, 16, 16),
        ("reply", "bob", "ann", 3, 2, 12),
        ("reply", "cat", "dan", 1, 5, 5),
        ("reply", "cat", "eve", 1, 6, 6),
    ]
    assert "beside retweets: replies, quotes, mentions (7 edges)" in built.summary


def test_events_and_paths_use_only_what_was_known_by_then(built):
    keys = {(row.type, row.node): row.key for row in built["nodes"].itertuples()}
    events = {}
    for relation, *ends, at in built["events"].itertuples(index=False):
        named = (keys[pair] for pair in zip(RELATIONS[relation], ends, strict=True))
        events.setdefault(relation, set()).add((*named, hour(at)))
    assert events["replied"] == {("bob", "1", at) for at in (2, 3, 12)}
    assert events["replied_account"] == {("bob", "ann", at) for at in (2, 3, 12)} | {
        ("cat", "dan", 5),
        ("cat", "eve", 6),
    }
    assert (events["quoted"], events["quoted_account"]) == (
        {("cat", "1", 16)},
        {("cat", "ann", 16)},
    )
    assert events["mentioned_account"] == {
        ("ann", other, 1) for other in ("bob", "dan", "@stranger")
    }
    paths = {
        (path.metapath, keys["user", path.src], keys["user", path.dst], hour(path.at))
        for path in built["metapath_instances"].itertuples()
    }
    assert {("user-tweet-user", "bob", "ann", 2), ("user-user-user", "bob", "dan", 2)} <= paths


def test_covariates_and_the_questions_graph(built):
    rows = built["user_covariates"].set_index("user_id")
    names = ["replies", "times_replied_to", "quotes", "mentions", "times_mentioned"]
    names += ["times_retweeted", "out_degree", "in_degree", "component_size"]
    assert rows.loc[["ann", "bob", "cat", "dan"], names].to_numpy().tolist() == [
        [0, 2, 0, 3, 0, 1, 3, 2, 6],
        [2, 0, 0, 0, 1, 0, 1, 1, 6],
        [2, 0, 0, 0, 0, 0, 3, 0, 6],
        [0, 1, 0, 0, 1, 0, 0, 2, 6],
    ]
    degrees = retweet_graph(built.tables, CUTOFF).degrees(rows["node"].to_numpy())
    assert dict(zip(rows.index, degrees, strict=True)) == {
        "ann": 4,
        "bob": 1,
        "cat": 3,
        "dan": 2,
        "@stranger": 1,
        "eve": 1,
    }
    assert "log_times_replied_to" in user_covariates(built.tables)
    assert to_hetero_data(built.tables.lake, covariates=False)["replied"].time.shape == (3,)


def test_answering_another_account_exposes(built):
    units = built["exposures"].set_index("tweet_id")
    assert units["treated"].to_dict() == {
        "11": False,
        "12": False,
        "13": True,
        "15": False,
        "17": True,
    }
    assert units["neighbour_exposure"].to_dict() == {
        "11": 0,
        "12": 0,
        "13": 0,
        "15": 1 / 4,
        "17": 0,
    }


def test_a_study_of_ones_own_counts_answers_too(ingested):
    studies = {"same": {"outcome": "sentiment"}, "of_ann": {"exposure": "user_id = 'ann'"}}
    built = build(ingested(TWEETS), Settings().updated({"build": SETTINGS | {"studies": studies}}))
    treated = built["study_units"].query("treated").groupby("study")["tweet_id"].agg(set)
    assert treated.to_dict() == {"same": {"13", "17"}, "of_ann": {"13", "17"}}


def test_only_the_chosen_kinds_count(ingested):
    built = build(
        ingested(TWEETS), Settings().updated({"build": SETTINGS | {"interactions": "quote"}})
    )
    assert set(built["interaction_edges"]["kind"]) == {"reply", "quote", "mention"}
    assert not {"replied", "mentioned_account"} & set(built["events"]["relation"])
    assert list(built["exposures"].query("treated")["tweet_id"]) == ["17"]
    assert {"log_quotes", "log_replies"} & set(user_covariates(built.tables)) == {"log_quotes"}


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ([], 0),
        ([reply(hour, "cat", 1) for hour in range(10, 20)], 0),
        ([reply(5, "cat", 1)], 3),
        ([reply(5, "cat", 1, platform="reddit"), retweet(6, "dan", 1, "ann")], 3),
    ],
)
def test_the_default_follows_each_platform_before_the_cutoff(ingested, more, expected):
    tweets = [reply(2, "bob", 1), retweet(3, "bob", 1, "ann"), retweet(4, "cat", 1, "ann")]
    snapshot, settings = (
        ingested(tweets + more).latest(),
        Settings().updated({"build": SETTINGS}).build,
    )
    plan = make_plan(snapshot, settings, None, choose_cutoff(snapshot, settings, None))
    assert len(plan.interactions) == expected
