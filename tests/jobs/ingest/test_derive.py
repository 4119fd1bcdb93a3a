"""`tweets` and `users` against plain loops, after each of a series of ingests of clashing copies.

A lake holds many small worlds with ids of their own, so that few jobs try many cases.
"""

import random
from collections import defaultdict
from datetime import UTC, datetime

import pyarrow as pa

from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.ingest import PROFILES, SIGHTINGS, TOMBSTONES, TWEETS, USERS
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs.ingest.raw_tables import add_rows
from spillover_jobs.ingest.refresh import Change, refresh
from spillover_jobs.spark.engine import start_engine

TIMES = [datetime(2019, 4, day, 23, tzinfo=UTC) for day in (1, 2)]
COLUMNS = [name for name in TWEETS.schema.names if name != "day"]
COUNTS = ("retweets", "likes", "replies", "quotes", "counts_at")
REFERENCES = ("retweeted_tweet_id", "replied_tweet_id", "quoted_tweet_id", "conversation_id")
THREAD = (*REFERENCES[1:3], "replied_user_id", "quoted_user_id", "conversation_id")


def dump(rng, worlds):
    """A few rows of each world for each raw table. Tweet 1 may have been edited into tweet 2."""
    rows = defaultdict(list)

    def add(table, most, world, **choices):
        for _ in range(rng.randint(0, most)):
            row = {name: rng.choice(values) for name, values in choices.items()}
            row |= {n: v and f"{v}-{world}" for n, v in row.items() if n.endswith(("_id", "_name"))}
            if table is SIGHTINGS and row["tweet_id"][0] in "12":  # No retweet can be edited.
                row["retweeted_tweet_id"] = None
                if row["tweet_id"][0] == "2" and rng.random() < 0.3:
                    row["edit_ids"] = [f"1-{world}", f"2-{world}"]
            rows[table].append(dict.fromkeys(table.schema.names) | row)

    for world in range(worlds):
        add(
            *(SIGHTINGS, 8, world),
            tweet_id="1234567",
            user_id=["7", "8", "@a"],
            created_at=TIMES,
            kind=["original", "retweet"],
            text=[None, "a", "é", "bb"],
            lang=[None, "en"],
            hashtags=[None, [], ["x"], ["x", "a"], ["y"]],
            retweeted_tweet_id=[None, None, None, None, *"1230"],
            retweeted_user_id=[None, "7", "@b"],
            sentiment=[None, -0.5, 0.5],
            embedded=[False, True],
            truncated=[False, False, True],
            platform=["twitter"],
            urls=[None, [], ["u"]],
            replied_tweet_id=[None, None, *"1240"],
            replied_user_id=[None, "8", "@b"],
            quoted_tweet_id=[None, None, None, *"25"],
            conversation_id=[None, *"12"],
            retweets=[None, 0, 5],
            likes=[None, 1, 6],
            counts_at=[None, *TIMES],
        )
        add(
            *(PROFILES, 3, world),
            user_id=["7", "8", "9", "@a"],
            screen_name=[None, "a", "B"],
            followers=[None, 1, 2],
            statuses=[None, 1, 2],
            verified=[None, False, True],
            profile_at=[None, *TIMES],
        )
        add(TOMBSTONES, rng.random() < 0.3, world, tweet_id="123456")
    return rows


def nulls_first(values):
    return [(value is not None, value) for value in values]


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def with_ids(rows, profiles):
    named = [row for row in profiles if row["screen_name"] and row["user_id"][0] != "@"]
    named.sort(key=lambda row: nulls_first([row["profile_at"], row["user_id"]]))
    known = {"@" + row["screen_name"].lower(): row["user_id"] for row in named}
    return [row | {n: known.get(v, v) for n, v in row.items() if "user_id" in n} for row in rows]


def last_counts(copies):
    def height(copy):
        return (copy["retweets"] or 0) + (copy["likes"] or 0)

    counted = [copy for copy in copies if (copy["retweets"], copy["likes"]) != (None, None)]
    counted.sort(key=lambda c: nulls_first([c["counts_at"], height(c), c["retweets"], c["likes"]]))
    rivals = counted[-1:] + [copy for copy in counted if not copy["counts_at"]][-1:]
    last = max(rivals, key=height, default=copies[0] if len(copies) == 1 else {})
    return {name: last.get(name) for name in COUNTS}


def tweets_by_loops(sightings, notices):
    def order(copy):
        return nulls_first(
            [
                copy["text"] is None and copy["kind"] != "retweet",
                not copy["is_edit"],
                copy["truncated"],
                copy["embedded"],
                copy["user_id"][0] == "@",
                copy["retweeted_tweet_id"] is None,
                (copy["retweeted_user_id"] or "@")[0] == "@",
                -len(copy["text"] or ""),
                copy["lang"] is None,
                *(copy[name] for name in COLUMNS[: COLUMNS.index("sentiment")]),
                copy["urls"] is None,
                *(copy[name] for name in ("urls", *THREAD)),
            ]
        )

    first = {copy["edit_ids"][1]: copy["edit_ids"][0] for copy in sightings if copy["edit_ids"]}
    sightings = [
        copy
        | {name: first.get(copy[name], copy[name]) for name in ("tweet_id", *REFERENCES)}
        | {"is_edit": copy["tweet_id"] in first}
        for copy in sightings
    ]
    deleted = {first.get(row["tweet_id"], row["tweet_id"]) for row in notices}
    deleted |= {copy["tweet_id"] for copy in sightings if copy["retweeted_tweet_id"] in deleted}
    best = {}
    for key, copies in grouped(sightings, "tweet_id").items():
        if key not in deleted:
            best[key] = tweet = dict(min(copies, key=order))
            if tweet["is_edit"]:
                tweet["created_at"] = min(copy["created_at"] for copy in copies)
            if not tweet["is_edit"] or tweet["sentiment"] is None:
                scores = [copy["sentiment"] for copy in copies if copy["sentiment"] is not None]
                tweet["sentiment"] = max(scores, default=None)
            tweet["embedded"] = all(copy["embedded"] for copy in copies)
            tweet |= last_counts(copies)
            for name in THREAD:
                told = [copy[name] for copy in copies if copy[name]]
                tweet[name] = tweet[name] or min(told, default=None)
    for key, tweet in best.items():
        root = tweet["retweeted_tweet_id"] or key
        original, taken = best.get(root), {"day": tweet["created_at"].date()}
        is_original = original and original["retweeted_tweet_id"] in (None, root)
        if root != key and is_original and original["text"]:
            words = ("text", "lang", "hashtags", "mentions", "urls", "sentiment")
            taken |= {name: original[name] for name in words if original[name] is not None}
            if original["user_id"][0] != "@" or not tweet["retweeted_user_id"]:
                taken["retweeted_user_id"] = original["user_id"]
        for verb in ("replied", "quoted"):
            parent = best.get(tweet[f"{verb}_tweet_id"])
            if parent and (parent["user_id"][0] != "@" or not tweet[f"{verb}_user_id"]):
                taken[f"{verb}_user_id"] = parent["user_id"]
        yield {name: tweet[name] for name in COLUMNS} | taken


def users_by_loops(profiles):
    def order(profile):
        known = [profile[name] is not None for name in ("followers", "screen_name")]
        rest = ("profile_at", "statuses", *USERS.schema.names[1:-1])
        return nulls_first([*known, *(profile[name] for name in rest)])

    for own in grouped(profiles, "user_id").values():
        yield {name: max(own, key=order)[name] for name in USERS.schema.names}


def test_each_ingest_leaves_what_loops_make_of_all_rows(engine, lake):
    rng, given = random.Random(0), defaultdict(list)
    for _ in range(4 if engine == "Sail" else 2):
        with begin(lake, "ingest", Settings()) as step, start_engine(step, 0) as spark:
            new = {}
            for table, rows in dump(rng, worlds=400).items():
                given[table] += rows
                new[table] = spark.frame(pa.Table.from_pylist(rows, table.schema))
            change = Change(new, add_rows(spark, new))
            own_scores = IngestSettings(sentiment_column="mood")
            refresh(spark, own_scores, 0, change if step.before.versions else None)
            tables = step.commit("").tables
        sightings, profiles = (with_ids(given[t], given[PROFILES]) for t in (SIGHTINGS, PROFILES))
        for table, key, expected in (
            (TWEETS, "tweet_id", tweets_by_loops(sightings, given[TOMBSTONES])),
            (USERS, "user_id", users_by_loops(profiles)),
        ):
            found, expected = grouped(tables.read(table).to_pylist(), key), grouped(expected, key)
            for key in found | expected:
                assert found[key] == expected[key]
