"""A small random world full of ties and late sightings, and lakes built from it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.ingest import ACCOUNTS, PROFILES, TWEETS, USERS
from spillover_graphlib.settings import Settings
from spillover_jobs.build.job import build

START = pd.Timestamp("2019-04-01", tz="UTC")
CUTOFF = START + pd.Timedelta(hours=20)
THEMES = [[f"{theme}{letter}" for letter in "abcdefghijkl"] for theme in ("farm", "army", "jobs")]
HASHTAGS = ["vote", "चुनाव", "jobs", "rain"]
LOCATIONS = ["Guwahati, Assam", "Chennai", "Earth", "", None]


def _original(rng, number, user, at):
    words = rng.choice(THEMES[rng.integers(3)], 6)
    return {
        "tweet_id": f"t{number}",
        "user_id": user,
        "created_at": at,
        "kind": rng.choice(["original", "reply", "quote"]),
        "text": ("so true RT @somebody: " if rng.random() < 0.1 else "") + " ".join(words),
        "lang": rng.choice(["en", "hi", None]),
        "source": rng.choice(["web", "phone"]),
        "hashtags": list(rng.choice(HASHTAGS, rng.integers(3), replace=False)),
        "retweeted_tweet_id": None,
        "retweeted_user_id": None,
        "sentiment": rng.uniform(-1, 1) if rng.random() < 0.9 else None,
        "embedded": rng.random() < 0.25,
    }


def _tweets(rng, count, hours, first=0, earlier=()):
    """Half are retweets. Some originals are embedded, and some are missing or unnamed."""
    rows, originals = [], list(earlier)
    for number, hour in enumerate(np.sort(rng.integers(*hours, count)), first):
        user, at = f"u{int(150 * rng.random() ** 3)}", START + pd.Timedelta(hours=hour)
        if not originals or rng.random() < 0.5:
            originals.append(_original(rng, number, user, at))
            rows += originals[-1:] if rng.random() < 0.95 else []
            continue
        original = originals[rng.integers(len(originals))]
        own = {"tweet_id": f"t{number}", "user_id": user, "created_at": at, "kind": "retweet"}
        link = {
            "retweeted_tweet_id": original["tweet_id"] if rng.random() < 0.95 else None,
            "retweeted_user_id": original["user_id"],
            "embedded": False,
        }
        rows.append(original | own | link)
    return rows


def _profiles(rng, count, hours):
    users = rng.integers(160, size=count)
    return [
        {
            "user_id": f"u{user}",
            "location": LOCATIONS[user % 5],
            "account_created_at": START - pd.Timedelta(days=int(user)),
            "profile_at": START + pd.Timedelta(hours=hour) if rng.random() < 0.9 else None,
            "verified": bool(rng.integers(2)),
        }
        | {name: int(rng.integers(999)) for name in ("followers", "friends", "listed")}
        | {"statuses": int(1000 * hour + rng.integers(999))}
        for user, hour in zip(users, rng.integers(*hours, count), strict=True)
    ]


def _world(future_seed):
    """Worlds share all before the cutoff, but for old tweets that only later retweets reveal."""
    past, future = np.random.default_rng(0), np.random.default_rng(future_seed)
    tweets = _tweets(past, 350, (0, 20))
    pair = _original(past, 900, "pair1", START) | {"embedded": False}
    retweet = {"kind": "retweet", "retweeted_tweet_id": "t900", "retweeted_user_id": "pair1"}
    tweets += [pair, pair | retweet | {"tweet_id": "t901", "user_id": "pair2"}]
    # A star apart from the rest, whose centre is left alone once its leaves are folded into it.
    centre = pair | {"tweet_id": "t910", "user_id": "star"}
    ray = centre | retweet | {"retweeted_tweet_id": "t910", "retweeted_user_id": "star"}
    tweets += [centre, *(ray | {"tweet_id": f"t91{n}", "user_id": f"ray{n}"} for n in range(1, 7))]
    old = [
        _original(future, 1000 + user, f"u{user}", START) | {"embedded": True}
        for user in range(0, 150, 5)
    ]
    originals = [row for row in tweets if row["kind"] != "retweet"] + old
    tweets += old + _tweets(future, 700, (20, 40), 2000, originals)
    profiles = _profiles(past, 150, (0, 20)) + _profiles(future, 1500, (20, 40))
    return SimpleNamespace(tweets=tweets, profiles=profiles, cutoff=CUTOFF)


@pytest.fixture(scope="session")
def ingested(tmp_path_factory):
    """Makes a lake that holds the given rows, as `ingest` would leave it."""

    def make(tweets, profiles=(), accounts=()):
        lake = Lake(tmp_path_factory.mktemp("lake"))
        with begin(lake, "ingest", Settings()) as step:
            step.replace(TWEETS, list(tweets))
            step.replace(PROFILES, list(profiles))
            last = {row["user_id"]: row for row in profiles if row["user_id"][0] != "@"}
            step.replace(USERS, list(last.values()))
            step.replace(ACCOUNTS, list(accounts))
            step.commit("")
        return lake

    return make


@pytest.fixture(scope="session")
def build_world(ingested, tmp_path_factory):
    labels = tmp_path_factory.mktemp("labels") / "labels.csv"
    rows = (f"t{number};{'attack' if number % 3 else ''};{number % 2}" for number in range(200))
    labels.write_text("\n".join(["Tweet ID;function;policy", *rows]))
    metapaths = (
        "user-tweet-hashtag,user-tweet-user,user-hashtag-user,user-tweet-topic,"
        "hashtag-user-hashtag,user-user-hashtag"
    )
    shared = {"cutoff": CUTOFF, "topics": [2, 3, 8], "labels": str(labels), "metapaths": metapaths}
    shared["interactions"] = []

    def run(future_seed, order=1, on_spark=False, **overrides):
        world = _world(future_seed)
        world.parties = {f"u{user}": "AB"[user % 2] for user in range(20)}
        accounts = [
            {"user_id": user, "attribute": "party", "value": party}
            for user, party in world.parties.items()
        ]
        world.lake = ingested(world.tweets[::order], world.profiles[::order], accounts)
        world.settings = Settings().updated({"build": shared | overrides, "spark.always": on_spark})
        world.result = build(world.lake, world.settings)
        world.keys = {
            (row.type, row.node): row.key for row in world.result["nodes"].itertuples(index=False)
        }
        return world

    return run


@pytest.fixture(scope="session")
def world(build_world):
    return build_world(1)


@pytest.fixture(scope="session")
def other_future(build_world):
    """The same past with other later tweets and profiles, and the other exposure."""
    return build_world(2, exposure="source_post", hashtags=["#VOTE", "चुनाव", "absent"])
