from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from spillover.reporting.sections.recommend import part
from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.metapaths import Leg, sample_paths
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas import build, ingest
from spillover_graphlib.settings import Settings
from spillover_training.recommend.data.from_build import read_build
from spillover_training.recommend.data.history import History
from spillover_training.recommend.job import recommend
from spillover_training.recommend.models.base import Trial
from spillover_training.recommend.models.neural.attention_fair import AttentionFair
from spillover_training.runtime.worker import Worker

USERS, TWEETS, TAGS = 90, 240, 18


def write_build(lake, cutoff=datetime(1970, 1, 2, tzinfo=UTC), scrambled_from=np.inf):
    """Three camps that tag and retweet among themselves. Even hashtags are used kindly.

    From the day `scrambled_from` on, other users tweet and retweet, with other hashtags.
    """
    rng = np.random.default_rng(0)
    tweet = np.arange(TWEETS)
    author = tweet % USERS
    tag, day = tweet % 3 + 3 * rng.integers(TAGS // 3, size=TWEETS), rng.uniform(0, 30, TWEETS)
    shared = rng.integers(TWEETS, size=300)
    sharer, later = (
        (author[shared] + 3 * rng.integers(1, 30, 300)) % USERS,
        day[shared] + rng.random(300),
    )
    for values, times, size in ((author, day, USERS), (tag, day, TAGS), (sharer, later, USERS)):
        values[times >= scrambled_from] = rng.integers(size, size=sum(times >= scrambled_from))
    user, touched, at = np.r_[author, sharer], np.r_[tweet, shared], np.r_[day, later]
    relations = {
        "posted": (author, tweet, day),
        "retweeted": (sharer, shared, later),
        "retweeted_account": (sharer, author[shared], later),
        "tagged": (tweet, tag, day),
        "used": (user, tag[touched], at),
    }
    events = pd.concat(
        pd.DataFrame({"relation": name, "src": src, "dst": dst, "at": time})
        for name, (src, dst, time) in relations.items()
    )
    first = Leg(user, touched, at)
    seconds = {"user": first, "hashtag": Leg(tag, tweet, day), "topic": Leg(tweet % 3, tweet, day)}
    paths = pd.concat(
        pd.DataFrame(
            sample_paths(first, leg, per_edge=2, seed=0, same_ends=leg is first)._asdict()
        ).assign(metapath=f"user-tweet-{kind}")
        for kind, leg in seconds.items()
    )
    sizes = {"user": USERS, "tweet": TWEETS, "hashtag": TAGS}
    nodes = [
        {"type": t, "node": n, "key": f"{t}{n}"} for t, size in sizes.items() for n in range(size)
    ]
    tweets = pd.DataFrame({"user_id": [f"user{n}" for n in author], "kind": "original", "at": day})
    tweets = tweets.assign(
        hashtags=[[f"hashtag{n}"] for n in tag], sentiment=np.where(tag % 2, -0.8, 0.8)
    )

    def dated(rows):
        return rows.assign(at=pd.to_datetime((rows["at"] * 86_400).astype(int), unit="s", utc=True))

    with begin(lake, "build", Settings()) as step:
        step.replace(ingest.TWEETS, dated(tweets).rename(columns={"at": "created_at"}))
        step.replace(
            ingest.ACCOUNTS,
            [
                {"user_id": f"user{n}", "attribute": "party", "value": "AB"[n % 2]}
                for n in range(80)
            ],
        )
        step.replace(build.NODES, nodes)
        step.replace(build.EVENTS, dated(events))
        step.replace(build.METAPATH_INSTANCES, dated(paths))
        step.replace(build.TOPICS, [{"topic": n, "keywords": [f"word{n}"]} for n in range(3)])
        step.replace(
            build.USER_COVARIATES,
            [{"node": n, "region": "NS"[n % 3 > 0], "lang": "en"} for n in range(USERS)],
        )
        step.facts["cutoff"] = cutoff.isoformat()
        step.commit("")
    return events


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lake = Lake(tmp_path_factory.mktemp("lake"))
    return lake, write_build(lake)


@pytest.mark.parametrize(
    ("items", "kind", "barred"),
    [
        ("hashtags", "hashtag", ["used"]),
        ("accounts", "user", ["retweeted_account"]),
        ("tweets", "tweet", ["posted", "retweeted"]),
    ],
)
def test_everyone_gets_new_items_of_their_camp(items, kind, barred, built, quick):
    lake, events = built
    settings = quick(items=items, serve="attention_fair", fairness_weights=[0], steps=40)
    result = recommend(lake, settings, name="tweets")
    lists = result["recommendations"]
    user, item = lists["user_id"].str[4:].astype(int), lists["item_id"].str[len(kind) :].astype(int)
    assert user.value_counts().to_dict() == dict.fromkeys(range(USERS), 5)
    assert (
        events[events["relation"].isin(barred)]
        .merge(pd.DataFrame({"src": user, "dst": item}))
        .empty
    )
    assert (lists["user_id"] != lists["item_id"]).all()
    assert (user % 3 == item % 3)[lists["rank"] == 1].mean() > 0.7
    assert {"N", "S"} <= set(result["recommendation_metrics"]["slice"])
    assert "word1" in set(result["recommendation_explanations"]["node_id"])
    again = recommend(lake, quick(saved="tweets"), name="again")["recommendations"]
    assert len(again.merge(lists, on=["user_id", "rank", "item_id"])) == len(lists)


@pytest.mark.parametrize("items", ["hashtags", "accounts", "tweets"])
def test_nothing_after_the_horizon_reaches_training(items, built, lake, quick):
    write_build(lake, scrambled_from=20)
    model, settings, found = AttentionFair(), quick(items=items, steps=6).recommend, []
    for source in (built[0], lake):
        commit = source.last("build")
        corpus = read_build(source.at(commit), commit, settings, None).corpus
        history = History(corpus, 20 * 86_400, settings)
        options = {"fairness": 0.5, "reads_group": True, "debias": "pda"}
        scorer = model.scorer(history, model.train(Trial(Worker(), items, history, 0), options))
        found.append((corpus.log.end, scorer.users(np.arange(USERS)) @ scorer.items.T))
    (log, scores), (other_log, other_scores) = found
    assert not np.array_equal(log, other_log)
    np.testing.assert_array_equal(scores, other_scores)


def test_a_saved_recommender_scores_a_newer_build(lake, quick):
    write_build(lake)
    first = recommend(lake, quick(serve="blend", fairness_weights=[0]))
    events = write_build(lake, scrambled_from=25)
    newer = recommend(lake, quick(saved="tweets"), name="daily")
    assert newer.facts["build_id"] != first.facts["build_id"]
    assert "fit" not in lake.last("recommend").timings
    lists = newer["recommendations"]
    user, item = lists["user_id"].str[4:].astype(int), lists["item_id"].str[7:].astype(int)
    assert user.nunique() == USERS
    assert events.query("relation == 'used'").merge(pd.DataFrame({"src": user, "dst": item})).empty
    assert (user % 3 == item % 3)[lists["rank"] == 1].mean() > 0.6


def test_the_sentiment_head_learns_which_hashtags_are_used_kindly(built, quick):
    lake, _ = built
    settings = quick(models="attention_fair", fairness_weights=[0], steps=120, test_share=0.2)
    result = recommend(lake, settings, group="Party")
    metrics = result["recommendation_metrics"].query("split == 'test'")
    assert {"A", "B"} <= set(metrics["slice"])
    assert metrics.query("metric == 'sentiment_auc'")["value"].item() > 0.8
    assert result["outcome_counts"]["interactions"].sum() == TWEETS
    blocks = part(result.tables, lake.last("recommend")).blocks
    assert any("sentiment" in block.title for block in blocks[1:])


@pytest.mark.parametrize(("day", "is_read"), [(2, True), (29, False)])
def test_covariates_from_after_the_split_are_not_read(day, is_read, lake, quick):
    write_build(lake, datetime(1970, 1, day, tzinfo=UTC))
    commit = lake.last("build")
    keys = read_build(lake.at(commit), commit, quick().recommend, None).keys
    assert ("lang=en" in keys.tokens.to_pylist()) == is_read


def test_unknown_names_are_refused(built, quick):
    lake, _ = built
    with pytest.raises(InputError, match=r"only: .*party"):
        recommend(lake, quick(), group="caste")
    with pytest.raises(InputError, match="has only: user-tweet-hashtag"):
        recommend(lake, quick(metapaths="user-hashtag-user"))
    with pytest.raises(InputError, match="no saved recommender"):
        recommend(lake, quick(saved="nightly"))
