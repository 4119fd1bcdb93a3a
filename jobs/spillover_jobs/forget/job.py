"""Removing accounts from the ingest tables, now and from every later ingest."""

from collections.abc import Collection, Iterable
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.ingest import (
    DUMP_FILES,
    PROFILES,
    SIGHTINGS,
    TABLES,
    TWEETS,
    USERS,
)
from spillover_jobs.forget.forgotten import TWEET, Forgotten, add_tombstones, tweet_references
from spillover_jobs.forget.identities import identities
from spillover_jobs.ingest.accounts import account_totals
from spillover_jobs.ingest.handle_ids import bearers
from spillover_jobs.ingest.migrations import lay_out
from spillover_jobs.ingest.raw_tables import add_rows
from spillover_jobs.ingest.refresh import memory_to_derive, refresh, table_totals
from spillover_jobs.spark.engine import Engine, start_engine

_TWEETS_WORTH_PROCESSES = 100_000


def forget_accounts(step: Step, user_ids: Iterable[str]) -> None:
    """Tombstone accounts, given by id or `@handle`, and remove them within the caller's step.

    Their tweets, profiles and attributes go, with retweets of them; in others' tweets their
    handles become `@…`. The step's facts become the last ingest's, with the counts brought up to
    date. Earlier table versions keep the rows until their history is erased.
    """
    last, files = step.lake.last("ingest"), step.before.rows(DUMP_FILES)
    assert last is not None
    names = {name.lower() if name.startswith("@") else name for name in user_ids}
    tweets = sum(row["tweets"] for row in files)
    with start_engine(step, memory_to_derive(step.lake, tweets)) as engine:
        with step.timed("remove"):
            sightings, profiles = (engine.read(t, step.before) for t in (SIGHTINGS, PROFILES))
            directory = partial(_pairs, engine, bearers(profiles, sightings))
            names = identities(names, directory, Forgotten.of(step.before))
            cited = _cited_tweets(sightings, _as_frame(engine, names).toDF("user_id"))
            forgotten = add_tombstones(step, names | cited)
            lay_out(step)
            for table in set(TABLES) - {TWEETS, USERS}:
                scrub = partial(_scrubbed, forgotten, table.schema)
                heavy = tweets > _TWEETS_WORTH_PROCESSES
                rows = engine.read(table)
                engine.replace(table, engine.map_batches(rows, scrub, table.schema, heavy=heavy))
            add_rows(engine, {})  # A lake of format 1 still has the words of deleted tweets.
        # Scores must come from the scorer that the lake has, whatever this command's settings.
        refresh(engine, last.chosen("ingest").ingest, tweets)
        step.facts |= last.facts | table_totals(engine) | account_totals(step)


def _scrubbed(
    forgotten: Forgotten, schema: pa.Schema, rows: pa.RecordBatch
) -> list[pa.RecordBatch]:
    return [forgotten.scrub(rows.cast(schema))]


def _as_frame(engine: Engine, names: Collection[str]) -> DataFrame:
    return engine.frame(pa.table({"name": pa.array(names, pa.string())}))


def _pairs(engine: Engine, borne: DataFrame, names: Collection[str]) -> list[tuple[str, str]]:
    """Each (handle, account) with either among the names, in the order last seen."""
    either = borne.withColumn("name", F.explode(F.array("handle", "account")))
    wanted = either.join(_as_frame(engine, names), "name", "semi")
    last_seen = wanted.groupBy("handle", "account").agg(F.max("seen").alias("seen"))
    return [(row.handle, row.account) for row in last_seen.orderBy("seen", "account").collect()]


def _cited_tweets(sightings: DataFrame, accounts: DataFrame) -> set[str]:
    """The accounts' tweets that a row repeats or points to without giving their author's id.

    Any later dump of Reddit may do so, since it keeps the words of an account that was deleted.
    """
    theirs = sightings.join(accounts, "user_id", "semi").select("tweet_id")
    others = sightings.where("coalesce(startswith(retweeted_user_id, '@'), true)")
    own = F.when(F.expr("startswith(user_id, '@') OR platform = 'reddit'"), F.col("tweet_id"))
    pointers = others.select(F.explode(F.array(own, *tweet_references(SIGHTINGS.schema))))
    links = sightings.select(F.explode("urls").alias("url"))
    linked = links.select(F.regexp_extract("url", r"/status(?:es)?/(\d+)", 1))
    cited = pointers.union(linked).toDF("tweet_id").dropna()
    return {TWEET + row.tweet_id for row in theirs.join(cited, "tweet_id", "semi").collect()}
