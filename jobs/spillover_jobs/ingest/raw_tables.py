"""Changing the tables that hold what the files said: sightings, profiles, tombstones, rejects."""

from collections.abc import Collection

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.schemas.ingest import (
    PROFILES,
    REJECTS,
    SIGHTINGS,
    SINCE_FORMAT_2,
    TOMBSTONES,
)
from spillover_graphlib.schemas.table import Table
from spillover_jobs.ingest.inventory import Key
from spillover_jobs.readers.batches import RAW_TABLES
from spillover_jobs.spark.engine import Engine

_FILE = ["path", "checksum"]
_LEFT_OF_DELETED = ["tweet_id", "embedded", "edit_ids", *_FILE]


def take_out(engine: Engine, files: Collection[Key]) -> None:
    keys = _as_frame(engine, files)
    for table in RAW_TABLES:
        engine.delete(table, keys)


def add_rows(engine: Engine, new: dict[Table, DataFrame]) -> DataFrame | None:
    """Append new rows, and leave nothing of a deleted tweet but its id, in them or in the lake.

    Returns the ids of the tweets that lost their words in the lake, if any did.
    """
    for table in new.keys() - {SIGHTINGS}:
        engine.append(table, new[table])
    held, incoming, blanked = engine.read(SIGHTINGS), new.get(SIGHTINGS), None
    notices = engine.read(TOMBSTONES).select("tweet_id").dropna()
    if not notices.union(held.where("user_id IS NULL").select("tweet_id")).isEmpty():
        everything = held.unionByName(incoming) if incoming else held
        deleted = engine.keep(_deleted(everything, notices))
        incoming = incoming and _without_words(incoming, deleted)
        ids = held.where("user_id IS NOT NULL").select("tweet_id").intersect(deleted)
        if not (ids := engine.keep(ids)).isEmpty():
            engine.delete(SIGHTINGS, blanked := ids)
            engine.append(SIGHTINGS, held.join(ids, "tweet_id", "semi").select(_LEFT_OF_DELETED))
    if incoming:
        engine.append(SIGHTINGS, incoming)
    return blanked


def drop_repeated(engine: Engine, overwritten: Collection[Key]) -> set[Key]:
    """Take from overwritten files the rows that their paths hold again. Returns the emptied."""
    keys, emptied = _as_frame(engine, overwritten), set(overwritten)
    for table in (SIGHTINGS, PROFILES, TOMBSTONES):
        rows = engine.read(table).join(keys.select("path"), "path", "semi")
        old, new = (rows.join(keys, _FILE, how).alias(how) for how in ("semi", "anti"))
        said = [name for name in table.schema.names if name != "checksum"]
        same = {name: F.col(f"semi.{name}").eqNullSafe(F.col(f"anti.{name}")) for name in said}
        is_same = [
            equal | F.col("semi.platform").isNull() if name in SINCE_FORMAT_2 else equal
            for name, equal in same.items()
        ]
        left = engine.keep(old.join(new, is_same, "anti"))
        emptied -= set(left.select(_FILE).distinct().collect())
        if left.count() < old.count():
            engine.delete(table, keys)
            engine.append(table, left)
    if emptied:
        engine.delete(REJECTS, _as_frame(engine, emptied))
    return emptied


def _deleted(sightings: DataFrame, notices: DataFrame) -> DataFrame:
    """The tweets that a notice names in any version, their retweets, and those blanked before."""
    edits = sightings.select("edit_ids", F.explode("edit_ids").alias("tweet_id"))
    named = notices.union(edits.join(notices, "tweet_id", "semi").select(F.explode("edit_ids")))
    retweets = sightings.join(named.toDF("retweeted_tweet_id"), "retweeted_tweet_id", "semi")
    others = retweets.unionByName(sightings.where("user_id IS NULL"))
    return named.union(others.select("tweet_id")).distinct()


def _without_words(sightings: DataFrame, deleted: DataFrame) -> DataFrame:
    marked = sightings.join(deleted.withColumn("is_deleted", F.lit(True)), "tweet_id", "left")
    return marked.select(
        *(
            name if name in _LEFT_OF_DELETED else F.expr(f"if(is_deleted, NULL, {name}) AS {name}")
            for name in sightings.columns
        )
    )


def _as_frame(engine: Engine, files: Collection[Key]) -> DataFrame:
    return engine.frame(pa.table(list(map(list, zip(*files, strict=True))), _FILE))
