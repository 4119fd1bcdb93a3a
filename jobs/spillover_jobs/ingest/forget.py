"""Removing accounts from the ingest tables, now and from every later ingest."""

from collections.abc import Iterable
from functools import partial

import pyarrow as pa

from spillover_graphlib.schemas.ingest import (
    ACCOUNTS,
    PROFILES,
    REJECTS,
    SIGHTINGS,
    TOMBSTONES,
    TWEETS,
    USERS,
)
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_graphlib.step import Step
from spillover_jobs import tables
from spillover_jobs.ingest.derive import handle_directory
from spillover_jobs.ingest.forgotten import Forgotten, account_hash
from spillover_jobs.ingest.listing import known_files
from spillover_jobs.ingest.raw_tables import current
from spillover_jobs.ingest.refresh import refresh
from spillover_jobs.ingest.summary import table_totals
from spillover_jobs.session import spark_session


def forget_accounts(step: Step, user_ids: Iterable[str]) -> Forgotten:
    """Tombstone accounts, given by id or `@handle`, and remove them within the caller's step.

    Their tweets, profiles and attributes go, with retweets of them and rejects that name them;
    in others' tweets their handles become `@…`. The step's facts become the last ingest's, with
    the counts brought up to date. Earlier table versions keep the rows until they are vacuumed.
    """
    last = step.lake.last("ingest")
    facts = last.facts if last else {}
    asked = {name.lower() if name.startswith("@") else name for name in user_ids}
    now = current(step, SIGHTINGS, PROFILES, REJECTS, TOMBSTONES, ACCOUNTS)
    earlier = Forgotten.of(now)
    with spark_session(step.settings, step.lake) as spark:
        directory = handle_directory(
            tables.read(spark, now, PROFILES), tables.read(spark, now, SIGHTINGS)
        )
        names = set(asked)
        for column, other in (("handle", "account"), ("account", "handle")):
            wanted = spark.createDataFrame(pa.table({column: pa.array(names, pa.string())}))
            names |= {row[other] for row in directory.join(wanted, column, "left_semi").collect()}
        added = sorted(set(map(account_hash, names)) - earlier.hashes)
        forgotten = Forgotten(earlier.hashes.union(added))
        step.append(TOMBSTONES, pa.table({"account": pa.array(added, pa.string())}))
        with step.timed("remove"):
            for table in (SIGHTINGS, PROFILES, REJECTS):
                rows = tables.read(spark, now, table)
                tables.replace(
                    step, table, rows.mapInArrow(partial(map, forgotten.scrub), rows.schema)
                )
            kept = map(forgotten.scrub, now.read(ACCOUNTS).to_batches())
            step.replace(ACCOUNTS, pa.Table.from_batches(kept, ACCOUNTS.schema))
        # Scores must come from the scorer that the lake has, whatever this command's settings.
        scoring = IngestSettings.model_validate(facts.get("scoring", {}))
        by_handle = any(row["by_handle"] for row in known_files(step.before).values())
        refresh(spark, step, scoring, by_handle)
    totals = table_totals(current(step, TWEETS, USERS, TOMBSTONES, ACCOUNTS))
    step.facts |= facts | totals
    return forgotten
