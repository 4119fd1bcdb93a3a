"""Removing accounts from the ingest tables, now and from every later ingest."""

from collections.abc import Collection, Iterable
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame

from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.ingest import (
    ACCOUNTS,
    DUMP_FILES,
    SIGHTINGS,
    TOMBSTONES,
    TWEETS,
    USERS,
)
from spillover_jobs import tables
from spillover_jobs.forget.forgotten import TWEET, Forgotten, add_tombstones, tweet_references
from spillover_jobs.forget.identities import identities
from spillover_jobs.ingest.handles import directory
from spillover_jobs.ingest.listing import known_files
from spillover_jobs.ingest.raw_tables import current
from spillover_jobs.ingest.refresh import refresh
from spillover_jobs.ingest.summary import table_totals
from spillover_jobs.spark.session import spark_session
from spillover_jobs.tasks import start_tasks


def forget_accounts(step: Step, user_ids: Iterable[str]) -> None:
    """Tombstone accounts, given by id or `@handle`, and remove them within the caller's step.

    Their tweets, profiles and attributes go, with retweets of them; in others' tweets their
    handles become `@…`. The step's facts become the last ingest's, with the counts brought up to
    date. Earlier table versions keep the rows until their history is erased.
    """
    last = step.lake.last("ingest")
    assert last is not None
    now = step.before
    with (
        spark_session(step.settings, step.lake) as spark,
        start_tasks(step.settings, step.lake) as tasks,
    ):

        def pairs(names: Collection[str]) -> list[Any]:
            found = directory(tasks, now, pl.Series(list(names), dtype=pl.String))
            return found.sort("seen", "account").select("handle", "account").rows()

        names = {name.lower() if name.startswith("@") else name for name in user_ids}
        with step.timed("remove"):
            names = identities(names, pairs, Forgotten.of(now))
            cited = _cited_tweets(tables.read(spark, now, SIGHTINGS), names)
            forgotten = add_tombstones(step, names | cited)
            for table in TABLES.values():
                if table in (ACCOUNTS, DUMP_FILES):  # These are small.
                    kept = map(forgotten.scrub, now.read(table).to_batches())
                    step.replace(table, pa.Table.from_batches(kept, table.schema))
                elif table.step == "ingest" and table not in (TOMBSTONES, TWEETS, USERS):
                    rows = tables.read(spark, now, table)
                    left = rows.mapInArrow(lambda each: map(forgotten.scrub, each), rows.schema)
                    tables.replace(step, table, left)
        # Scores must come from the scorer that the lake has, whatever this command's settings.
        by_handle = any(row["by_handle"] for row in known_files(now).values())
        refresh(tasks, step, last.chosen("ingest").ingest, by_handle)
    step.facts |= last.facts | table_totals(current(step, TWEETS, USERS, TOMBSTONES, ACCOUNTS))


def _among(rows: DataFrame, column: str, values: Collection[str]) -> DataFrame:
    wanted = rows.sparkSession.createDataFrame(pa.table({column: pa.array(values, pa.string())}))
    return rows.join(wanted, column, "left_semi")


def _cited_tweets(sightings: DataFrame, names: set[str]) -> set[str]:
    """The accounts' tweets that a row repeats or points to without giving their author's id."""
    theirs = _among(sightings, "user_id", names).select("tweet_id")
    others = sightings.where("coalesce(startswith(retweeted_user_id, '@'), true)")
    by_handle = "if(startswith(user_id, '@'), tweet_id, NULL)"
    columns = ", ".join([*tweet_references(SIGHTINGS.schema), by_handle])
    cited = others.selectExpr(f"explode(array({columns})) AS tweet_id").dropna()
    return {TWEET + row.tweet_id for row in theirs.join(cited, "tweet_id", "semi").collect()}
