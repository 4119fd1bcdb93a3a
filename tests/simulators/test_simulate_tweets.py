"""The dumps are read back with plain Python and VADER, sharing nothing with the simulator."""

import gzip
import html
import json
from collections import Counter, defaultdict
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from spillover.simulators.tweets import simulate_tweets, wording
from spillover.simulators.tweets.accounts import LOCATIONS, MINORITY_REGION, draw_accounts
from spillover.simulators.tweets.study import LARGEST_EFFECT, plant
from spillover.simulators.tweets.timeline import RETWEET, draw_timeline
from spillover.simulators.tweets.verdicts import draw_verdicts
from spillover_graphlib.errors import InputError

NORTH_EAST = ("assam", "meghalaya", "manipur", "tripura", "mizoram", "nagaland")
USERS = 10_000


def seconds(stamp):
    return datetime.strptime(stamp, "%a %b %d %H:%M:%S %z %Y").timestamp()


def whole(tweet):
    """A tweet's full text and hashtags; for a retweet, the original's."""
    tweet = tweet.get("retweeted_status", tweet)
    body = tweet.get("extended_tweet", tweet)
    tags = [tag["text"].casefold() for tag in body["entities"]["hashtags"]]
    return html.unescape(body.get("full_text") or body["text"]), tags


def in_north_east(user):
    return any(state in (user["location"] or "").lower() for state in NORTH_EAST)


@pytest.fixture(scope="module")
def election(tmp_path_factory):
    out = tmp_path_factory.mktemp("election")
    simulate_tweets(out, users=USERS)
    files = sorted(out.glob("*.gz"))
    lines = [line for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
    tweets = {tweet["id"]: tweet for tweet in map(json.loads, lines)}
    return json.loads((out / "truth.json").read_text()), lines, list(tweets.values())


@pytest.fixture(scope="module")
def units(election):
    """The default study, with only those covariates that it is allowed to see."""
    tweets = election[2]
    times = [seconds(tweet["created_at"]) for tweet in tweets]
    cutoff = np.quantile(times, 0.3, method="inverted_cdf")
    made = {tweet["user"]["id"]: tweet["user"]["created_at"] for tweet in tweets}
    age = {user: (cutoff - seconds(stamp)) / 86_400 for user, stamp in made.items()}
    scorer = SentimentIntensityAnalyzer()
    activity, followers, neighbours = Counter(), {}, defaultdict(set)
    retweeted, rows = {}, []
    for at, tweet in zip(times, tweets, strict=True):
        user, original = tweet["user"]["id"], tweet.get("retweeted_status")
        text, tags = whole(tweet)
        if at < cutoff:
            activity[user] += 1
            followers[user] = tweet["user"]["followers_count"]
            if original:
                neighbours[user].add(original["user"]["id"])
                neighbours[original["user"]["id"]].add(user)
        elif original:
            for tag in tags:
                retweeted.setdefault((user, tag), at)
        elif tweet["lang"] == "en":
            company = [age[other] for other in neighbours[user]]
            rows += [
                {
                    "treated": retweeted.get((user, tag), at) < at,
                    "outcome": scorer.polarity_scores(text)["compound"],
                    "age": age[user],
                    "north_east": in_north_east(tweet["user"]),
                    "history": user in followers,
                    "activity": np.tanh(activity[user] / 1.5),
                    "followers": np.log1p(followers.get(user, 0)),
                    "connected": bool(company),
                    "company": np.mean(company or [0]),
                }
                for tag in tags
            ]
    return pd.DataFrame(rows).astype(float)


def regress(units):
    """Each column's coefficient for the outcome, and its standard error."""
    design = units.drop(columns="outcome").assign(one=1.0)
    fit, (squares,), *_ = np.linalg.lstsq(design, units.outcome)
    errors = np.sqrt(squares / len(units) * np.diag(np.linalg.inv(design.T @ design)))
    return pd.Series(fit, design.columns), pd.Series(errors, design.columns)


def test_truth_counts_what_the_dumps_hold(election):
    truth, lines, tweets = election
    users = {tweet["user"]["id"]: tweet["user"] for tweet in tweets}
    assert len(lines) == truth["records"] > len(tweets) == truth["tweets"] == 14_630
    assert len(users) == truth["users"] == USERS
    assert sum("retweeted_status" in tweet for tweet in tweets) == truth["retweets"]
    assert sum(map(in_north_east, users.values())) == truth["minority_users"]
    assert truth["minority_users"] / USERS == pytest.approx(0.15, abs=0.01)


def test_truth_is_what_the_scorer_and_the_study_see(election, units):
    truth = election[0]
    means = units.groupby("treated").outcome.mean()
    assert (len(units), units.treated.sum()) == (truth["units"], truth["treated_units"])
    assert means[1] - means[0] == pytest.approx(truth["difference_in_means"], abs=1e-12)
    assert truth["effect"] == pytest.approx(0.15, abs=0.001)


def test_adjusting_for_what_is_visible_recovers_the_effect(election, units):
    truth = election[0]
    fit, error = regress(units)
    assert abs(fit.treated - truth["effect"]) < 2.5 * error.treated
    assert truth["difference_in_means"] - truth["effect"] > 10 * error.treated
    assert fit.company > 8 * error.company


def test_both_arms_occur_at_every_level_of_the_confounder(units):
    fit, _ = regress(units)
    visible = units.drop(columns=["treated", "outcome"])
    share = units.treated.groupby(pd.qcut(visible @ fit[visible.columns], 8), observed=True).mean()
    assert 0.03 < share.min() < share.max() / 3 < 0.25


def test_records_look_like_the_stream(election):
    _, lines, tweets = election
    assert 3000 < np.mean([len(line) for line in lines]) < 4000
    for field in ("extended_tweet", "quoted_status", "in_reply_to_status_id"):
        assert sum(bool(tweet.get(field)) for tweet in tweets) > 100
    assert sum(tweet["lang"] == "hi" for tweet in tweets) > 500
    by_id = {tweet["id"]: tweet for tweet in tweets}
    for tweet in tweets:
        assert len(tweet["text"]) <= 141
        for tag in tweet["entities"]["hashtags"]:
            assert tweet["text"][slice(*tag["indices"])] == f"#{tag['text']}"
        for mention in tweet["entities"]["user_mentions"]:
            assert tweet["text"][slice(*mention["indices"])] == f"@{mention['screen_name']}"
        if inner := tweet.get("retweeted_status") or tweet.get("quoted_status"):
            assert inner == by_id[inner["id"]]
            assert int(inner["timestamp_ms"]) < int(tweet["timestamp_ms"])


def test_has_hubs_homophily_and_regional_tastes(election):
    tweets = election[2]
    retweets = [tweet for tweet in tweets if "retweeted_status" in tweet]
    received = Counter(tweet["retweeted_status"]["user"]["id"] for tweet in retweets)
    assert max(received.values()) > 20 * np.median(list(received.values()))
    local = [tweet for tweet in retweets if in_north_east(tweet["user"])]
    assert np.mean([in_north_east(tweet["retweeted_status"]["user"]) for tweet in local]) > 0.6
    tastes = defaultdict(Counter)
    for tweet in tweets:
        tastes[in_north_east(tweet["user"])].update(whole(tweet)[1])
    minority, majority = ({tag for tag, _ in taste.most_common(10)} for taste in tastes.values())
    assert len(minority & majority) <= 5


def test_the_build_can_see_who_is_in_the_minority():
    from spillover_jobs.build.regions import Gazetteer

    gazetteer = Gazetteer()
    for location in LOCATIONS:
        found = gazetteer.region(location) == MINORITY_REGION
        assert found == in_north_east({"location": location}), location


def test_only_the_verdict_moves_the_score():
    scorer = SentimentIntensityAnalyzer()
    names = wording.hashtag_names(4000)
    assert len({name.casefold() for name in names}) == 4000
    assert not {name.lower() for name in names} & scorer.lexicon.keys()
    expected = scorer.polarity_scores("good")["compound"]
    for frame in wording.FRAMES:
        for subject in (subject for theme in wording.THEMES for subject in theme.subjects):
            text = frame.format(a=subject, b=subject, c=subject, verdict="good")
            assert scorer.polarity_scores(text)["compound"] == expected, text


VERDICTS = draw_verdicts(np.random.default_rng(0))


def test_targets_are_met_on_average_over_the_whole_range():
    targets = np.linspace(-0.93, 0.93, 41)[:, None]
    levels = VERDICTS.level_near(targets, np.linspace(0, 1, 2001))
    assert VERDICTS.scores[levels].mean(axis=1) == pytest.approx(targets[:, 0], abs=2e-5)


@settings(max_examples=12)
@given(
    users=st.integers(100, 400),
    per_user=st.floats(1, 12),
    effect=st.floats(-LARGEST_EFFECT, LARGEST_EFFECT),
    seed=st.integers(0, 99),
)
def test_any_election_has_the_same_effect_on_every_tweet(users, per_user, effect, seed):
    rng = np.random.default_rng(seed)
    accounts = draw_accounts(users, rng)
    timeline = draw_timeline(accounts, round(users * per_user), rng)
    study = plant(accounts, timeline, VERDICTS, effect, rng)
    without, with_ = VERDICTS.scores[study.levels]
    assert np.abs(with_ - without - effect).max() < 0.04
    assert set(timeline.user) == set(range(users))
    retweets = timeline.kind == RETWEET
    assert (timeline.at[timeline.parent[retweets]] < timeline.at[retweets]).all()


def test_a_seed_gives_the_same_bytes_and_replaces_an_earlier_simulation(tmp_path):
    def run(name, seed):
        simulate_tweets(tmp_path / name, users=100, seed=seed)
        return {file.name: file.read_bytes() for file in (tmp_path / name).iterdir()}

    assert run("a", 1) != run("b", 2)
    assert run("a", 1) == run("b", 1)


@pytest.mark.parametrize("name", ["tweets.jsonl", "truth.json"])
def test_leaves_other_files_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"other files, such as {name}"):
        simulate_tweets(tmp_path, users=100)
    with pytest.raises(InputError, match="is a file"):
        simulate_tweets(tmp_path / name, users=100)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"users": 5}, "at least 100 users"),
        ({"users": 10**9}, "at most"),
        ({"effect": 0.9}, "between"),
        ({"effect": float("nan")}, "between"),
        ({"tweets_per_user": 0.5}, "1 or more"),
        ({"seed": -1}, "0 or more"),
    ],
)
def test_refuses_what_it_cannot_simulate(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        simulate_tweets(tmp_path, **{"users": 100} | options)
