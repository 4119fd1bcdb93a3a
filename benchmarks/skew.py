"""`build` on a lake with three kinds of skew, beside an even lake of the same size.

The skewed lake has a tweet that half of all tweets retweet (500,000 by default), a hashtag in half
of all tweets, and a chain of 10,000 accounts in which each retweets the next before the cutoff.

    python -m benchmarks.skew [--tweets N]
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.build import USER_COVARIATES
from spillover_graphlib.schemas.ingest import PROFILES, TWEETS, USERS
from spillover_graphlib.schemas.table import TIME
from spillover_graphlib.settings import Settings
from spillover_jobs.build.job import build

CHAIN = 10_000
WORDS = 14
HASHTAGS = 2_000


def named(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def write_lake(lake: Lake, count: int, skewed: bool) -> None:
    """The tables that `ingest` would leave. Tweet i comes at second i; a quarter are originals."""
    rng = np.random.default_rng(0)
    number, accounts = np.arange(count), count * 2 // 3
    is_retweet = number % 4 > 0
    user = rng.integers(accounts, size=count)
    original = np.where(is_retweet, rng.integers(number // 4 + 1) * 4, number)
    hashtag = 1 + rng.integers(HASHTAGS, size=count)
    if skewed:
        viral = number % 2 == 1
        original[viral], user[viral] = 0, np.arange(viral.sum())
        # The viral tweet has the common hashtag, and so has every second original.
        hashtag[::8] = 0
        links = np.arange(1, CHAIN)
        user[4 * links], user[4 * links + 2] = accounts + links, accounts + links - 1
        original[4 * links + 2] = 4 * links
        strays = (number > 4 * CHAIN) & (number % 4 == 2) & (original < 4 * CHAIN)
        original[strays] = 4 * CHAIN

    themes = rng.integers(10, size=(count // 4 + 1, 1)) * 500
    words = themes + (500 * rng.random((len(themes), WORDS)) ** 3).astype(int)
    texts = pa.FixedSizeListArray.from_arrays(named("word", words.ravel()), WORDS)
    text = pc.binary_join(texts.cast(pa.list_(pa.string())), " ").take(original // 4)
    at = pa.array((1_555_000_000 + number) * 10**6, TIME)
    tweets = {
        "tweet_id": named("111600000000", number),
        "user_id": named("90", user),
        "created_at": at,
        "kind": pc.if_else(is_retweet, "retweet", "original"),
        "text": text,
        "lang": pa.repeat("en", count),
        "source": named("client ", user % 4),
        "hashtags": pa.ListArray.from_arrays(np.arange(count + 1), named("tag", hashtag[original])),
        "retweeted_tweet_id": pc.if_else(is_retweet, named("111600000000", original), None),
        "retweeted_user_id": pc.if_else(is_retweet, named("90", user[original]), None),
        "sentiment": rng.uniform(-1, 1, count)[original],
        "embedded": np.zeros(count, bool),
    }
    places = pa.array(["Guwahati, Assam", "Mumbai", "New Delhi, India", "Chennai", ""])
    profiles = pa.table(
        {
            "user_id": tweets["user_id"],
            "location": places.take(user % len(places)),
            "followers": rng.integers(1000, size=count),
            "account_created_at": pa.array((1_300_000_000 + user) * 10**6, TIME),
            "profile_at": at,
        }
    )
    with begin(lake, "ingest", Settings()) as step:
        step.replace(TWEETS, pa.table(tweets))
        step.replace(PROFILES, profiles)
        step.replace(USERS, profiles.take(np.unique(user, return_index=True)[1]))
        step.commit("")


def measure(count: int, skewed: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        lake, log = Lake(Path(folder, "lake")), Path(folder, "events")
        log.mkdir()
        write_lake(lake, count, skewed)
        conf = {
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": str(log),
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
        }
        spark = {"conf": conf, "always": True}
        result = build(lake, Settings().updated({"spark": spark, "build.small_graph_edges": 0}))
        if skewed:
            sizes = lake.latest().read(USER_COVARIATES, ["component_size"])["component_size"]
            assert pc.sum(pc.equal(sizes, CHAIN)).as_py() == CHAIN, "the chain is one component"
        lines = next(log.iterdir()).read_text().splitlines()
        tasks = [json.loads(line) for line in lines if '"SparkListenerTaskEnd"' in line[:40]]
        commit = lake.commits()[-1]
        return {
            "seconds": commit.timings["total"],
            "longest task, s": max(t["Task Metrics"]["Executor Run Time"] for t in tasks) / 1000,
            "peak memory, GB": commit.peak_memory / 1e9,
            "paths, millions": result.facts["metapath_instances"] / 1e6,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tweets", type=int, default=1_000_000, help="at least 150,000")
    count = parser.parse_args().tweets
    even, skewed = measure(count, skewed=False), measure(count, skewed=True)
    print(f"{'':18}{'even':>8}{'skewed':>8}{'ratio':>8}")
    for name in even:
        print(f"{name:18}{even[name]:8.1f}{skewed[name]:8.1f}{skewed[name] / even[name]:8.2f}")


if __name__ == "__main__":
    main()
