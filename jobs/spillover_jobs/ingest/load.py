"""The part of an ingest that runs on Spark: decode, check, store and derive."""

from collections.abc import Iterable
from contextlib import ExitStack

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.ingest import REJECTS, SIGHTINGS
from spillover_jobs.forget.forgotten import Forgotten
from spillover_jobs.ingest import raw_tables
from spillover_jobs.ingest.checks import check_ids, check_rejects
from spillover_jobs.ingest.decode import decode
from spillover_jobs.ingest.inventory import Key, Reading, Row, as_removed, is_of_format_1
from spillover_jobs.ingest.migrations import lay_out
from spillover_jobs.ingest.refresh import Change, memory_to_derive, refresh, table_totals
from spillover_jobs.ingest.summary import file_totals
from spillover_jobs.readers.tables.dialects import TABLE_FORMATS
from spillover_jobs.spark.engine import start_engine

_INCREMENTAL_SHARE = 0.2
"""Beyond this share of new tweets, deriving everything costs less than finding what changed."""
_SEARCH_SHARE = 0.3
"""Searching a lake takes at most this share of the memory that deriving it takes."""


def load(
    step: Step,
    rows: dict[Key, Row],
    readings: list[Reading],
    removed: set[Key],
    forgotten: Forgotten,
    derive_all: bool,
) -> None:
    """Read and remove files, and bring the `rows` of `dump_files` and the facts up to date."""
    settings, held = step.settings.ingest, _tweets_in(rows.values())
    fresh = dict(reading.key for reading in readings)
    replaced = removed | (rows.keys() & fresh.items())
    overwritten = {(path, content) for path, content in rows if fresh.get(path, content) != content}
    step.facts["removed_files"] = sum(bool(rows[key]["format"]) for key in removed)
    derive_all |= lay_out(step) or bool(replaced)
    memory = memory_to_derive(step.lake, held, _SEARCH_SHARE)
    with ExitStack() as stack:
        engine = stack.enter_context(start_engine(step, memory))
        with step.timed("decode"):
            decoded = decode(engine, readings, forgotten)
        new = {reading.key: reading.row(decoded.tallies[reading.file.path]) for reading in readings}
        # Damage that an earlier ingest let through does not stop this one.
        passed = {key for key, row in rows.items() if row["format"] and is_of_format_1(row)}
        judged = [row for key, row in new.items() if key not in passed]
        check_rejects(judged, decoded.tallies, decoded.rows.get(REJECTS), settings)
        rows |= {key: rows[key] | {"overwritten": True} for key in overwritten}
        rows |= new | {key: as_removed(rows[key]) for key in removed}

        with step.timed("store"):
            if replaced:
                raw_tables.take_out(engine, replaced)
            change: Change | None = Change(decoded.rows, raw_tables.add_rows(engine, decoded.rows))
            for key in raw_tables.drop_repeated(engine, overwritten) if overwritten else ():
                del rows[key]

        tweets, new_totals = _tweets_in(new.values()), file_totals(new.values())
        if derive_all or tweets >= _INCREMENTAL_SHARE * held:
            change, tweets = None, _tweets_in(rows.values())
            # Only now is it known how many tweets the files hold, and so which engine suits them.
            needed = memory_to_derive(step.lake, tweets)
            if engine.is_sail and needed > 1.5 * memory:
                stack.close()
                engine = stack.enter_context(start_engine(step, needed))
        if not TABLE_FORMATS.isdisjoint(new_totals["formats"]):
            check_ids(engine.read(SIGHTINGS), change and change.added.get(SIGHTINGS))
        refresh(engine, settings, tweets, change)

        totals = file_totals(rows.values()) | table_totals(engine)
        duplicates = totals["top_level_sightings"] - totals["tweets"]
        if totals["delete_notices"] or forgotten:  # Then not all that is missing was a duplicate.
            copies = engine.read(SIGHTINGS).where("NOT embedded")
            [[duplicates]] = copies.selectExpr("count(*) - count(DISTINCT tweet_id)").collect()
    own = settings.sentiment_column
    if own and not removed and totals["unscored"] == totals["tweets"] + totals["embedded"] > 0:
        raise InputError(f"Setting ingest.sentiment_column: no tweet has a value for {own!r}.")
    step.facts |= totals | {"new": new_totals, "duplicates": duplicates}


def _tweets_in(files: Iterable[Row]) -> int:
    return sum(row["tweets"] for row in files)
