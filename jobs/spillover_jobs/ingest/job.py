"""`spillover ingest`: dumps into the ingest tables."""

import os
from collections.abc import Sequence

import polars as pl
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.kept_settings import keep_settings
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import Step, begin
from spillover_graphlib.schemas.commits import FORMAT_VERSION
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
from spillover_jobs.ingest.checks import check_dumps, check_ids, check_rejects
from spillover_jobs.ingest.decode import DECODED, Decoded, decode
from spillover_jobs.ingest.inventory import (
    Key,
    Reading,
    Row,
    as_removed,
    files_to_read,
    files_to_remove,
    is_doubtful,
)
from spillover_jobs.ingest.listing import list_files
from spillover_jobs.ingest.migrations import file_rows
from spillover_jobs.ingest.refresh import Change, refresh
from spillover_jobs.ingest.sentiment import check_scorer, scorer_name
from spillover_jobs.ingest.summary import account_totals, file_totals, summarise, table_totals
from spillover_jobs.readers.findings import Tally
from spillover_jobs.readers.tables.dialects import TABLE_FORMATS
from spillover_jobs.scans import Scan
from spillover_jobs.tasks import Tasks, start_tasks

Location = str | os.PathLike[str]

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
    reread: bool = False,
    remove: bool = False,
) -> Result:
    """Read the new and changed files at `dumps`. Without any, nothing starts or is written."""
    names = list(map(os.fspath, [dumps] if isinstance(dumps, str | os.PathLike) else dumps))
    if reread and remove:
        raise InputError("Give --reread or --remove, not both.")
    if not names and (reread or remove or lake.last("ingest") is None):
        raise InputError("Give at least one dump: a file, a folder or a glob.")
    locations = [] if remove else list(map(storage.absolute, names))
    files = list_files(locations, lake)
    with begin(lake, "ingest", settings) as step:
        step.settings, changes = keep_settings(lake, "ingest", settings)
        last = lake.last("ingest")
        before = last.facts if last else {}
        rows, forgotten = file_rows(step.before), Forgotten.of(step.before)
        attributes = None
        if accounts is not None:
            attributes, columns = read_accounts(accounts, settings.read, forgotten)
            before = before | {"columns": columns}
        if attributes is not None and not would_change(step.before, attributes):
            attributes = None
        held = {path: row for (path, _), row in rows.items() if not row["overwritten"]}
        readings = list(files_to_read(files, held, step.settings, settings, reread))
        check_dumps(files, readings, held)
        removed = files_to_remove(names, rows, lake) if remove else set()
        # A file that the lake has read, and that is no dump under today's settings, keeps its rows.
        readings = [
            each
            for each in readings
            if not (rows.get(each.key, {}).get("format") and each.why_no_dump())
        ]
        scorer = scorer_name(step.settings.ingest)
        rescore = last is not None and (
            scorer != before.get("scorer") or last.format_version < FORMAT_VERSION
        )
        step.facts = before | {"scorer": scorer, "new": file_totals([]), "removed_files": 0}
        has_work = rescore or removed or not all(each.why_no_dump() for each in readings)
        if has_work:
            check_scorer(step.settings.ingest)
            _read_and_derive(step, readings, removed, rows, forgotten, rescore)
            listing = pa.RecordBatch.from_pylist(list(rows.values()), DUMP_FILES.schema)
            step.replace(DUMP_FILES, pa.Table.from_batches([forgotten.scrub(listing)]))
            held |= {each.file.path: rows[each.key] for each in readings}
        else:  # Files that are no dumps are listed, but are no reason for a commit.
            held |= {e.file.path: e.row(Tally(skipped=[str(e.why_no_dump())])) for e in readings}
        listed = [held[file.path] for file in files]
        if not has_work and not changes and attributes is None:
            return Result(summarise(step.facts, listed), step.facts, step.before)
        store_accounts(step, attributes)
        step.facts |= account_totals(raw_tables.current(step, USERS, ACCOUNTS))
        step.facts["locations"] = sorted({*before.get("locations", ()), *locations})
        return step.commit("\n".join([*changes, summarise(step.facts, listed)]))


def _read_and_derive(
    step: Step,
    readings: list[Reading],
    removed: set[Key],
    rows: dict[Key, Row],
    forgotten: Forgotten,
    rescore: bool,
) -> None:
    """Brings `rows` and the step's facts up to date."""
    settings, before = step.settings, file_totals(rows.values())
    by_handle = any(row["by_handle"] for row in rows.values())
    fresh = dict(each.key for each in readings)
    replaced = removed | (rows.keys() & fresh.items())
    earlier = {key for key in rows if fresh.get(key[0], key[1]) != key[1]}
    lost = sum(rows[key]["tweets"] for key in replaced | earlier)
    step.facts["removed_files"] = sum(bool(rows[key]["format"]) for key in removed)
    with start_tasks(settings, step.lake) as tasks:
        with step.timed("decode"):
            decoded, new_rows = _decode(tasks, step, readings, rows, forgotten)
            raw_tables.publish(step, decoded.written, replaced)
            rows |= new_rows | {key: as_removed(rows[key]) for key in removed}
            rows |= {key: rows[key] | {"overwritten": True} for key in earlier}
            blanked = raw_tables.blank_deleted(step)
            for key in raw_tables.drop_repeated(step, earlier) if earlier else ():
                del rows[key]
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
        change = (
            Change(decoded.written, [path for path, _ in replaced], blanked)
            if is_small and not (rescore or removed)
            else None
        )
        refresh(tasks, step, settings.ingest, by_handle, change)
        now = raw_tables.current(step, SIGHTINGS, TWEETS, USERS, TOMBSTONES, ACCOUNTS)
        totals = file_totals(rows.values()) | table_totals(now)
        duplicates = totals["top_level_sightings"] - totals["tweets"]
        if totals["delete_notices"] or forgotten:  # Then not all that is missing was a duplicate.
            copies = Scan.of(now, SIGHTINGS).select("tweet_id", "embedded")
            duplicates = sum(tasks.group(_duplicates, [copies.feed(tasks, "tweet_id")]))
    own = settings.ingest.sentiment_column
    if own and not removed and totals["unscored"] == totals["tweets"] + totals["embedded"] > 0:
        raise InputError(f"Setting ingest.sentiment_column: no tweet has a value for {own!r}.")
    step.facts |= totals | {"new": new, "duplicates": duplicates}


def _duplicates(sightings: pl.DataFrame) -> int:
    ids = sightings.filter(~pl.col("embedded"))["tweet_id"]
    return len(ids) - ids.n_unique()


def _decode(
    tasks: Tasks, step: Step, readings: list[Reading], held: dict[Key, Row], forgotten: Forgotten
) -> tuple[Decoded, dict[Key, Row]]:
    pieces = [piece for reading in readings for piece in plan.pieces_of(reading)]
    for table in DECODED:
        step.prepare(table)
    try:
        decoded = decode(tasks, pieces, step.lake.uri, step.id, forgotten) if pieces else Decoded()
        if decoded.problems:
            raise InputError(min(decoded.problems))
        rows = {each.key: each.row(decoded.tallies[each.file.path]) for each in readings}
        # Damage that an earlier ingest let through does not stop this one.
        known = {key for key in rows.keys() & held.keys() if is_doubtful(held[key])}
        check_rejects(step, [rows[key] for key in rows.keys() - known], decoded)
    except BaseException:
        raw_tables.discard(step)
        raise
    return decoded, rows
