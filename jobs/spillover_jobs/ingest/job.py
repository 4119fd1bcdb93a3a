"""`spillover ingest`: dumps into the ingest tables."""

import os
from collections.abc import Sequence

import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.kept_settings import keep_settings
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas.commits import FORMAT_VERSION
from spillover_graphlib.schemas.ingest import DUMP_FILES
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import Source
from spillover_jobs.forget.forgotten import Forgotten
from spillover_jobs.ingest.accounts import (
    account_totals,
    read_accounts,
    store_accounts,
    would_change,
)
from spillover_jobs.ingest.inventory import check_dumps, files_to_read, files_to_remove
from spillover_jobs.ingest.listing import list_files
from spillover_jobs.ingest.migrations import file_rows, files_to_fill
from spillover_jobs.ingest.sentiment.scoring import check_scorer, scorer_name
from spillover_jobs.ingest.summary import file_totals, summarise
from spillover_jobs.readers.findings import Tally

Location = str | os.PathLike[str]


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
    given = [dumps] if isinstance(dumps, str | os.PathLike) else dumps
    names = [os.fspath(location) for location in given]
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
        readings += [] if remove else files_to_fill(step, held, files)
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
            from spillover_jobs.ingest.load import load  # PySpark is slow to import.

            check_scorer(step.settings.ingest)
            load(step, rows, readings, removed, forgotten, derive_all=rescore)
            listing = pa.RecordBatch.from_pylist(list(rows.values()), DUMP_FILES.schema)
            step.replace(DUMP_FILES, pa.Table.from_batches([forgotten.scrub(listing)]))
            held |= {each.file.path: rows[each.key] for each in readings}
        else:  # Files that are no dumps are listed, but are no reason for a commit.
            held |= {e.file.path: e.row(Tally(skipped=[str(e.why_no_dump())])) for e in readings}
        listed = [held[file.path] for file in files]
        if not has_work and not changes and attributes is None:
            return Result(summarise(step.facts, listed), step.facts, step.before)
        store_accounts(step, attributes)
        step.facts |= account_totals(step)
        step.facts["locations"] = sorted({*before.get("locations", ()), *locations})
        return step.commit("\n".join([*changes, summarise(step.facts, listed)]))
