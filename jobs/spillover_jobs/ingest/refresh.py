"""Bringing `tweets` and `users` up to date: whole, or only for the ids that an ingest touched."""

from typing import NamedTuple

import pyarrow.compute as pc
from delta import DeltaTable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from spillover_graphlib.schemas.ingest import PROFILES, SIGHTINGS, TOMBSTONES, TWEETS, USERS
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_graphlib.step import Step
from spillover_jobs import tables
from spillover_jobs.ingest import derive
from spillover_jobs.ingest.decode import DataFile
from spillover_jobs.ingest.raw_tables import current

_BROADCAST_ROWS = 2_000_000


class Change(NamedTuple):
    """What an ingest added to the raw tables, and the dumps whose earlier rows it removed."""

    written: list[DataFile]
    replaced: list[str]


def refresh(
    spark: SparkSession,
    step: Step,
    settings: IngestSettings,
    by_handle: bool,
    change: Change | None = None,
) -> None:
    """Derive both tables; without a `change`, from scratch."""
    now = current(step, SIGHTINGS, PROFILES, TOMBSTONES)
    sightings, profiles = tables.read(spark, now, SIGHTINGS), tables.read(spark, now, PROFILES)
    deleted = None
    if now.dataset(TOMBSTONES).count_rows(filter=pc.field("tweet_id").is_valid()):
        deleted = tables.read(spark, now, TOMBSTONES).select("tweet_id").dropna()
    if by_handle:  # Any new profile may put an id to the handle in any old tweet.
        directory, change = derive.handle_directory(profiles, sightings), None
        sightings = derive.with_ids(sightings, directory, "user_id", "retweeted_user_id")
        profiles = derive.with_ids(profiles, directory, "user_id")
    if change is None:
        with step.timed("tweets"):
            tables.replace(step, TWEETS, derive.derive_tweets(sightings, deleted, settings))
        with step.timed("users"):
            tables.replace(step, USERS, derive.derive_users(profiles))
        return

    is_small = sum(file.rows for file in change.written) <= _BROADCAST_ROWS

    def among(rows: DataFrame, ids: DataFrame, column: str) -> DataFrame:
        return rows.join((F.broadcast(ids) if is_small else ids).toDF(column), column, "left_semi")

    with step.timed("tweets"):
        links = ["tweet_id", "retweeted_tweet_id"]
        seen = _with_originals(_changed(spark, step, SIGHTINGS, change))
        touched = seen.union(_changed(spark, step, TOMBSTONES, change).select("tweet_id"))
        # A touched tweet changes its retweets, and they need their originals, touched or not.
        family = [among(sightings, touched, column).select(*links) for column in links]
        ids = (
            _with_originals(family[0].union(family[1])).union(touched).distinct().localCheckpoint()
        )
        rows = derive.derive_tweets(among(sightings, ids, "tweet_id"), deleted, settings)
        _update(step, TWEETS, among(tables.read(spark, step.before, TWEETS), ids, "tweet_id"), rows)
    with step.timed("users"):
        ids = _changed(spark, step, PROFILES, change).select("user_id")
        rows = derive.derive_users(among(profiles, ids, "user_id"))
        _update(step, USERS, among(tables.read(spark, step.before, USERS), ids, "user_id"), rows)


def _with_originals(sightings: DataFrame) -> DataFrame:
    return sightings.selectExpr("explode(array(tweet_id, retweeted_tweet_id)) AS tweet_id").dropna()


def _changed(spark: SparkSession, step: Step, table: Table, change: Change) -> DataFrame:
    """The rows that came into a raw table, and those that left it."""
    files = [
        step.lake.path(table.name, file.name) for file in change.written if file.table == table.name
    ]
    added = tables.read_parquet(spark, files, table.schema)
    if not change.replaced:
        return added
    paths = F.broadcast(spark.createDataFrame([(path,) for path in change.replaced], "path string"))
    return added.unionByName(
        tables.read(spark, step.before, table).join(paths, "path", "left_semi")
    )


def _update(step: Step, table: Table, old: DataFrame, new: DataFrame) -> None:
    """Replace `old` rows by `new` ones. Only files that hold a row that differs are rewritten."""
    key, *values = table.schema.names
    row = f"struct({', '.join(values)})"
    paired = old.selectExpr(key, f"{row} AS old").join(
        new.selectExpr(key, f"{row} AS new"), key, "full"
    )
    differing = paired.where("NOT (old <=> new)").localCheckpoint()
    stale = differing.where("old IS NOT NULL").select(key)
    if not stale.isEmpty():
        target = DeltaTable.forPath(old.sparkSession, tables.spark_path(step.prepare(table))).alias(
            "kept"
        )
        target.merge(
            stale.alias("stale"), f"kept.{key} = stale.{key}"
        ).whenMatchedDelete().execute()
    tables.append(step, table, differing.where("new IS NOT NULL").select(key, "new.*"))
