"""`spillover ingest`: dumps into the ingest tables."""

import os
from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import Step, begin
from spillover_graphlib.schemas.ingest import (
    ACCOUNTS,
    DUMP_FILES,
    SIGHTINGS,
    TOMBSTONES,
    TWEETS,
    USERS,
)
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import Source
from spillover_jobs.forget.forgotten import Forgotten
from spillover_jobs.ingest import plan, raw_tables
from spillover_jobs.ingest.accounts import read_accounts, store_accounts, would_change
from spillover_jobs.ingest.checks import check_ids, check_rejects
from spillover_jobs.ingest.decode import DECODED, Decoded, decode
from spillover_jobs.ingest.listing import DumpFile, known_files, list_files
from spillover_jobs.ingest.refresh import Change, refresh
from spillover_jobs.ingest.sentiment import check_scorer, scorer_name
from spillover_jobs.ingest.summary import account_totals, file_totals, summarise, table_totals
from spillover_jobs.readers.findings import Tally
from spillover_jobs.readers.tables.dialects import TABLE_FORMATS
from spillover_jobs.scans import Scan
from spillover_jobs.tasks import Tasks, start_tasks

Location = str | os.PathLike[str]
FileRows = dict[str, dict[str, Any]]
"""Rows of `dump_files`, by path."""

_INCREMENTAL_SHARE = 0.2
"""Beyond this share of new sightings, deriving everything costs less than finding what changed."""
_INCREMENTAL_ROWS = 2_000_000
"""Changed rows pass through the driver, so there must not be more."""


def ingest(
    lake: Lake,
    settings: Settings,
    *,
    dumps: Location | Sequence[Location],
    accounts: "Source | None" = None,
) -> Result:
    """Read the new and changed files at `dumps`. Without any, nothing starts or is written."""
    given = [dumps] if isinstance(dumps, str | os.PathLike) else dumps
    if not given and (accounts is None or lake.last("ingest") is None):
        raise InputError("Give at least one dump: a file, a folder or a glob.")
    locations = [storage.absolute(location) for location in given]
    files = list_files(locations, lake)
    with begin(lake, "ingest", settings) as step:
        last = lake.last("ingest")
        before = last.facts if last else {}
        rows, forgotten = known_files(step.before), Forgotten.of(step.before)
        attributes = None if accounts is None else read_accounts(accounts, settings.read, forgotten)
        if attributes is not None and not would_change(step.before, attributes):
            attributes = None
        fresh = plan.files_to_read(files, rows, settings)
        has_dumps = _check_dumps(files, fresh, rows, settings)
        scorer = scorer_name(settings.ingest)
        rescore = last is not None and scorer != before.get("scorer")
        step.facts = before | {"scorer": scorer, "new": file_totals([])}
        if last and not has_dumps and not rescore and attributes is None:
            # Files that are no dumps are listed, but are no reason for a new version of the lake.
            listed = rows | {file.path: _skipped_row(file, fresh[file], settings) for file in fresh}
            return Result(
                summarise(step.facts, [listed[file.path] for file in files]),
                step.facts,
                step.before,
            )

        if fresh or rescore:
            check_scorer(settings.ingest)
            _read_and_derive(step, fresh, rows, forgotten, rescore)
            listing = pa.RecordBatch.from_pylist(list(rows.values()), DUMP_FILES.schema)
            step.replace(DUMP_FILES, pa.Table.from_batches([forgotten.scrub(listing)]))
        store_accounts(step, attributes)
        step.facts |= account_totals(raw_tables.current(step, USERS, ACCOUNTS))
        step.facts["locations"] = sorted({*before.get("locations", ()), *locations})
        return step.commit(summarise(step.facts, [rows[file.path] for file in files]))


def _check_dumps(
    files: list[DumpFile], fresh: dict[DumpFile, str], rows: FileRows, settings: Settings
) -> bool:
    """Refuse, before Spark starts, input without tweets. True if there is something to decode."""

    def why_not(file: DumpFile) -> str | None:
        if file in fresh:
            return plan.why_no_dump(file.path, settings)
        return None if rows[file.path]["format"] else rows[file.path]["skipped"]

    for file in files:
        if file.named and (why := why_not(file)):
            raise plan.no_dump_error(file.path, why)
    if files and all(map(why_not, files)):
        reasons = {file.path: str(why_not(file)) for file in files[:100]}
        path = max(reasons, key=lambda path: "unknown header" in reasons[path])
        error = plan.no_dump_error(path, reasons[path])
        raise (
            InputError(f"Found no dump among {len(files):,} files. {error}") if files[1:] else error
        )
    return any(rows.get(file.path, {}).get("format") or not why_not(file) for file in fresh)


def _read_and_derive(
    step: Step, fresh: dict[DumpFile, str], rows: FileRows, forgotten: Forgotten, rescore: bool
) -> None:
    """Brings `rows` and the step's facts up to date."""
    settings, before = step.settings, file_totals(rows.values())
    by_handle = any(row["by_handle"] for row in rows.values())
    replaced = [file.path for file in fresh if rows.get(file.path, {}).get("format")]
    lost = sum(rows[path]["tweets"] for path in replaced)
    with start_tasks(settings, step.lake) as tasks:
        with step.timed("decode"):
            decoded, new_rows = _decode(tasks, step, fresh, forgotten)
            raw_tables.publish(step, decoded.written, replaced)
        rows |= new_rows
        new = file_totals(new_rows.values())
        added = sum(part.rows for parts in decoded.written.values() for part in parts)
        is_small = added + lost < _INCREMENTAL_ROWS and (
            new["top_level_sightings"] + lost < _INCREMENTAL_SHARE * before["top_level_sightings"]
        )
        if not TABLE_FORMATS.isdisjoint(new["formats"]):
            sightings = Scan.of(raw_tables.current(step, SIGHTINGS), SIGHTINGS)
            check_ids(
                tasks, sightings, decoded.written.get(SIGHTINGS.name, []) if is_small else None
            )
        by_handle = by_handle or any(row["by_handle"] for row in new_rows.values())
        change = Change(decoded.written, replaced) if is_small and not rescore else None
        refresh(tasks, step, settings.ingest, by_handle, change)
        now = raw_tables.current(step, SIGHTINGS, TWEETS, USERS, TOMBSTONES, ACCOUNTS)
        totals = file_totals(rows.values()) | table_totals(now)
        duplicates = totals["top_level_sightings"] - totals["tweets"]
        if totals["delete_notices"] or forgotten:  # Then not all that is missing was a duplicate.
            copies = Scan.of(now, SIGHTINGS).select("tweet_id", "embedded")
            duplicates = sum(tasks.group(_duplicates, [copies.feed(tasks, "tweet_id")]))
    own = settings.ingest.sentiment_column
    if own and totals["unscored"] == totals["tweets"] + totals["embedded"] > 0:
        raise InputError(f"Setting ingest.sentiment_column: no tweet has a value for {own!r}.")
    step.facts |= totals | {"new": new, "duplicates": duplicates}


def _duplicates(sightings: pl.DataFrame) -> int:
    ids = sightings.filter(~pl.col("embedded"))["tweet_id"]
    return len(ids) - ids.n_unique()


def _decode(
    tasks: Tasks, step: Step, fresh: dict[DumpFile, str], forgotten: Forgotten
) -> tuple[Decoded, FileRows]:
    settings = step.settings
    pieces = [
        piece
        for file, content in fresh.items()
        for piece in plan.pieces_of(file, content, settings)
    ]
    for table in DECODED:
        step.prepare(table)
    try:
        decoded = (
            decode(tasks, pieces, step.lake.uri, step.id, settings, forgotten)
            if pieces
            else Decoded()
        )
        if decoded.problems:
            raise InputError(min(decoded.problems))
        rows = {
            file.path: _file_row(file, content, decoded.tallies[file.path], settings)
            for file, content in fresh.items()
        }
        check_rejects(step, rows.values(), decoded)
    except BaseException:
        raw_tables.discard(step)
        raise
    return decoded, rows


def _file_row(file: DumpFile, content: str, tally: Tally, settings: Settings) -> dict[str, Any]:
    records = tally.read + tally.notices + tally.rejected
    formats = "+".join(sorted(tally.formats - {"json"} or tally.formats)) or "damaged"
    row: dict[str, Any] = msgspec.structs.asdict(tally) | {
        "path": file.path,
        "checksum": content,
        "size": file.size,
        "modified_ns": file.modified_ns,
        "format": formats if records else None,
        "records": records,
        "cut": bool(tally.cut),
        "skipped": plan.describe_skips(tally.skipped) or (None if records else "empty"),
    }
    del row["formats"], row["unread_bytes"]
    return row | {"options": plan.options_digest(settings, row["format"], row["skipped"])}


def _skipped_row(file: DumpFile, content: str, settings: Settings) -> dict[str, Any]:
    return _file_row(
        file, content, Tally(skipped=[str(plan.why_no_dump(file.path, settings))]), settings
    )
