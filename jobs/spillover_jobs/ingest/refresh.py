"""Bringing `tweets` and `users` up to date: whole, or only for the ids that an ingest touched."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.schemas.ingest import PROFILES, SIGHTINGS, TOMBSTONES, TWEETS, USERS
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs.ingest import derive
from spillover_jobs.ingest.derive import PASSED_ON, REFERENCES
from spillover_jobs.ingest.handle_ids import AUTHORS, known_ids, with_ids
from spillover_jobs.ingest.sentiment.scoring import with_scores
from spillover_jobs.spark.engine import Engine
from spillover_jobs.spark.sizes import extent

_TWEETS_WORTH_PROCESSES = 50_000
_BYTES_PER_TWEET = 1_200
_BYTES_PER_STORED_BYTE = 8
_BYTES_AT_LEAST = 1 << 30


class Change(NamedTuple):
    """What an ingest added to each raw table, and the earlier tweets that it deleted."""

    added: dict[Table, DataFrame]
    deleted: DataFrame | None


def memory_to_derive(lake: Lake, tweets: int, share: float = 1) -> int:
    """About the most bytes that Sail holds to derive a share of a lake's `tweets`, with a margin.

    Long posts count through the size of their files.
    """
    delta = lake.delta(SIGHTINGS)
    stored = extent(Snapshot(lake, {SIGHTINGS.name: delta.version()} if delta else {}), SIGHTINGS)
    whole = tweets * _BYTES_PER_TWEET + stored.bytes * _BYTES_PER_STORED_BYTE
    return _BYTES_AT_LEAST + int(share * whole)


def refresh(
    engine: Engine,
    settings: IngestSettings,
    tweets: int,
    change: Change | None = None,
) -> None:
    """Derive about so many `tweets`, and users: all of them, or those that `change` touches."""
    sightings, profiles = engine.read(SIGHTINGS), engine.read(PROFILES)
    copies = sightings.where("user_id IS NOT NULL").withColumns(
        {"version": F.lit(0), "platform": F.expr("coalesce(platform, 'twitter')")}
    )
    is_edited, by_handle = _has_other_names(sightings, profiles)
    versions = derive.edit_versions(sightings)
    if is_edited:
        copies = derive.as_first_versions(copies, versions := engine.keep(versions))
    known = engine.keep(known_ids(profiles, sightings)) if by_handle else None
    if known:
        copies, profiles = with_ids(copies, known, *AUTHORS), with_ids(profiles, known, "user_id")
    derived = partial(_tweets, engine, settings, heavy=tweets > _TWEETS_WORTH_PROCESSES)

    if change is None:
        with engine.step.timed("tweets"):
            engine.replace(TWEETS, _by_day(engine, derived(copies)))
        with engine.step.timed("users"):
            engine.replace(USERS, derive.last_profiles(profiles))
        return

    new_sightings = change.added.get(SIGHTINGS, sightings.limit(0))
    new_profiles = change.added.get(PROFILES, profiles.limit(0)).select(USERS.schema.names)
    users = engine.read(USERS)
    tweet_ids = _union(new_sightings.select("tweet_id"), change.deleted)
    user_ids = new_profiles.select("user_id")
    if known:  # Any new profile or mention may put an id to the handle in any old row.
        earlier = known_ids(*(engine.read(t, engine.step.before) for t in (PROFILES, SIGHTINGS)))
        moved = engine.keep(known.subtract(earlier).union(earlier.subtract(known)))
        tweet_ids = _union(tweet_ids, _naming(sightings, AUTHORS, moved.select("handle")))
        user_ids = _union(
            with_ids(user_ids, known, "user_id"), moved.select("handle"), moved.select("account")
        )
    else:
        profiles = users.unionByName(new_profiles)
    if is_edited:
        edits = new_sightings.select(F.explode("edit_ids"))
        of_edits = _naming(sightings, (*REFERENCES, "conversation_id"), edits)
        tweet_ids = _union(tweet_ids, edits, of_edits)
        tweet_ids = _union(tweet_ids, _among(versions, "id", tweet_ids).select("first"))

    def renew(ids: DataFrame) -> DataFrame:
        """Derive some tweets again, and return the ids of those that now pass on something else."""
        originals = _among(copies, "tweet_id", ids).select(F.explode(F.array(*REFERENCES)))
        rows = derived(engine.keep(_among(copies, "tweet_id", engine.keep(_union(ids, originals)))))
        new, old = (_among(each, "tweet_id", ids) for each in (rows, engine.read(TWEETS)))
        # Most originals that a new dump embeds stay as they were, and so do their days' files.
        both = new.withColumn("sign", F.lit(1)).unionByName(old.withColumn("sign", F.lit(-1)))
        sums = both.groupBy(TWEETS.schema.names).agg(F.sum("sign").alias("sign"))
        altered = engine.keep(sums.where("sign != 0"))
        engine.delete(TWEETS, altered.where("sign < 0").select("tweet_id"))
        engine.append(TWEETS, _by_day(engine, altered.where("sign > 0").drop("sign")))
        passed_on = altered.groupBy("tweet_id", *PASSED_ON).agg(F.sum("sign").alias("sign"))
        return passed_on.where("sign != 0").select("tweet_id")

    with engine.step.timed("tweets"):
        tweet_ids = engine.keep(tweet_ids)
        dependents = _naming(copies, REFERENCES, renew(tweet_ids))
        if not (dependents := engine.keep(dependents.subtract(tweet_ids))).isEmpty():
            renew(dependents)
    with engine.step.timed("users"):
        renewed = derive.last_profiles(_among(profiles, "user_id", user_ids))
        engine.replace(USERS, users.join(user_ids, "user_id", "anti").unionByName(renewed))


def table_totals(engine: Engine) -> dict[str, Any]:
    """The size of the derived tables."""
    [tweets] = (
        engine.read(TWEETS)
        .selectExpr(
            "count_if(NOT embedded) AS tweets",
            "count_if(embedded) AS embedded",
            "count_if(kind = 'retweet') AS retweets",
            "count_if(sentiment IS NULL) AS unscored",
            "min(created_at) AS first_at",
            "max(created_at) AS last_at",
        )
        .toArrow()
        .to_pylist()
    )
    return tweets | {
        **{key: tweets[key] and tweets[key].isoformat() for key in ("first_at", "last_at")},
        "users": engine.read(USERS).count(),
        "delete_notices": engine.read(TOMBSTONES).where("tweet_id IS NOT NULL").count(),
    }


def _tweets(engine: Engine, settings: IngestSettings, copies: DataFrame, heavy: bool) -> DataFrame:
    best = derive.best_copies(copies, engine.keep(derive.repeated(copies, "tweet_id")))
    if not settings.sentiment_column:
        if settings.sentiment == "model":  # It is slow, so equal texts go in the same batch.
            heavy, text = True, F.coalesce("text", "tweet_id")
            best = best.repartition(text).sortWithinPartitions(text)
        schema = pa.schema(map(TWEETS.schema.field, best.columns))
        best = engine.map_batches(best, partial(with_scores, settings, schema), schema, heavy=heavy)
    best = engine.keep(best)
    return derive.with_parents(derive.with_originals(best, bool(settings.sentiment_column)), best)


def _by_day(engine: Engine, tweets: DataFrame) -> DataFrame:
    """One file for each day. Spark splits a day that is too large for one task."""
    return tweets.repartition("day") if engine.is_sail else tweets.hint("rebalance", "day")


def _has_other_names(sightings: DataFrame, profiles: DataFrame) -> tuple[bool, bool]:
    """Whether any tweet has several ids, and whether any account goes by its handle."""
    by_handle = " OR ".join(f"startswith({name}, '@')" for name in AUTHORS)
    marks = sightings.selectExpr("edit_ids IS NOT NULL AS edited", f"{by_handle} AS by_handle")
    marks = marks.union(profiles.selectExpr("false", "startswith(user_id, '@')"))
    [[edits, handles]] = marks.selectExpr("count_if(edited)", "count_if(by_handle)").collect()
    return bool(edits), bool(handles)


def _naming(rows: DataFrame, columns: Sequence[str], values: DataFrame) -> DataFrame:
    """The ids of the tweets that have one of the values in any of these columns."""
    named = rows.select("tweet_id", F.explode(F.array(*columns)).alias("named"))
    return _among(named.dropna(), "named", values).select("tweet_id")


def _among(rows: DataFrame, column: str, values: DataFrame) -> DataFrame:
    return rows.join(values.toDF(column), column, "semi")


def _union(first: DataFrame, *others: DataFrame | None) -> DataFrame:
    """The distinct values of frames of one column."""
    for other in filter(None, others):
        first = first.union(other)
    return first.dropna().distinct()
