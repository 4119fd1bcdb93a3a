"""`spillover forget`: accounts leave every table, model, checkpoint and old file.

The accounts' tombstones are committed first, and every later stage works from those. So after a
failure the same command finishes the work, even once the lake cannot look a handle up any more.
"""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spillover.erased_results import remove_from_results, without_names
from spillover.erasure_request import account_names, as_in_dumps, marked_unfinished, unknown_names
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage, upkeep
from spillover_graphlib.lake.commit import Commit, last_answered
from spillover_graphlib.lake.lock import locked
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.lake.step import begin
from spillover_graphlib.reuse import reusing
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.commits import FORGETTING, UPKEEP
from spillover_graphlib.schemas.commits import TABLES as COMMIT_TABLES
from spillover_graphlib.schemas.ingest import DUMP_FILES
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import Source
from spillover_jobs.forget.forgotten import Forgotten, add_tombstones

_MODEL = re.compile(r"[^/]+/[0-9a-f]{16}\.safetensors.*")
_REPORT = "report.html"
_NO_REPORT = b"<!doctype html><title>Spillover</title><p>Run <code>spillover report</code> again."


def erase(lake: Lake, settings: Settings, users: "Source | Sequence[str]") -> Result:
    names = account_names(users, settings.read)
    lake.require_commits()
    with locked(lake, settings.lake), storage.explaining_a_full_disk("forget"):
        _check_tables(lake)
        unknown = unknown_names(lake, names)
        with marked_unfinished(lake, names):
            with reusing():
                _remove_from_ingest(lake, settings, names)
                with begin(lake, "forget", settings) as step, step.timed("results"):
                    removed = remove_from_results(step)
                    step.commit("")
                has_report = _remove_history(lake, settings)
                notes = _rebuild(lake, settings)
            if has_report:
                from spillover.reporting.page import report

                report(lake, settings)
        is_unfinished = storage.read_bytes(lake.path(FORGETTING)) is not None
    unknown = [name for name in unknown if name not in removed.names]
    facts = {
        "accounts": len(names),
        "known_accounts": len(names) - len(unknown),
        "result_rows": removed.rows,
        "spared_item_rows": removed.spared_rows,
        "named_files": _named_files(lake),
        "unfinished_forget": is_unfinished,
    }
    return Result("\n".join(_summary(lake, facts, unknown) + notes), facts, lake.latest())


def _check_tables(lake: Lake) -> None:
    if unknown := sorted(lake.latest().versions.keys() - TABLES.keys()):
        raise InputError(
            f"A newer Spillover wrote the table {unknown[0]}, from which this one cannot remove "
            "accounts. Upgrade Spillover."
        )


def _remove_from_ingest(lake: Lake, settings: Settings, names: list[str]) -> None:
    if (last := lake.last("ingest")) is None:
        with begin(lake, "forget", settings) as step:
            add_tombstones(step, as_in_dumps(names))
            step.commit("")
        return
    from spillover_jobs.forget.job import forget_accounts

    with begin(lake, "ingest", last.chosen("seed", "read", "ingest", base=settings)) as step:
        forget_accounts(step, as_in_dumps(names))
        step.commit("")


def _remove_history(lake: Lake, settings: Settings) -> bool:
    """Leave one version of each table, no build, and no other file. True if there was a report."""
    with begin(lake, "forget", settings) as step, step.timed("old files"):
        tables = upkeep.written_tables(lake)
        step.amend([replace(c, expired=True) if c.step == "build" else c for c in lake.commits()])
        for table in tables:
            if table.step == "build":
                step.replace(table, [])
            upkeep.seal(step, table)
        step.commit("")
        commits, versions = lake.commits(), lake.latest().versions
        forgotten = Forgotten.of(lake.latest())
        step.amend([without_names(_repinned(c, commits, versions), forgotten) for c in commits])
        for table in filter(lake.delta, COMMIT_TABLES):
            upkeep.seal(step, table)
            tables.append(table)
        for table in tables:
            upkeep.erase_history(step, table)
        for command in {table.step for table in TABLES.values()}.union(UPKEEP):
            storage.remove_folder(lake.path("_checkpoints", command))
        models = lake.path("models")
        storage.remove_files(models, filter(_MODEL.fullmatch, storage.file_sizes(models)))
        files = storage.file_sizes(lake.uri, recursive=False)
        storage.remove_files(lake.uri, fnmatch.filter(files, f"{_REPORT}.*.partial"))
        if _REPORT in files:
            storage.write_bytes(lake.path(_REPORT), _NO_REPORT)
        return _REPORT in files


def _repinned(commit: Commit, commits: Sequence[Commit], versions: Any) -> Commit:
    """The last step of each kind keeps what it wrote, less the accounts. What it read is gone."""
    if commit is not last_answered(commits, commit.step, commit.name):
        return replace(commit, expired=not commit.declined)
    return replace(commit, inputs={}, outputs={name: versions[name] for name in commit.outputs})


def _rebuild(lake: Lake, settings: Settings) -> list[str]:
    """Build again with the last build's settings. Failing that, says why not."""
    builds = [c for c in lake.commits() if c.step == "build" and not c.declined]
    if not builds:
        return []
    from spillover_jobs.build.job import build

    try:
        build(lake, builds[-1].chosen("seed", "read", "build", base=settings))
    except InputError as error:
        return [f"The build's tables are empty until you run `spillover build`. {error}"]
    return ["The graph was built again without them."]


def _named_files(lake: Lake) -> int:
    latest = lake.latest()
    forgotten = Forgotten.of(latest)
    return sum(forgotten.is_named_in(row["path"]) for row in latest.rows(DUMP_FILES))


def _summary(lake: Lake, facts: dict[str, Any], unknown: list[str]) -> list[str]:
    lines = [
        f"Forgot {facts['accounts']:,} accounts, whom {facts['result_rows']:,} result rows named. "
        "Earlier table versions, checkpoints and saved models are gone.",
        "Estimates rest on the earlier data until you run the questions again. Your dumps and own "
        "tables are untouched, but later ingests and results leave these accounts out.",
    ]
    if unknown:
        lines.append(
            f"{len(unknown):,} had no profile or result in the lake, such as {unknown[0]}. Check "
            "the spelling, and write a handle with its @."
        )
        if lake.last("ingest") and any(name.startswith("@") for name in unknown):
            lines[-1] += " Later dumps name authors by id: forget those handles' ids too."
    if facts["unfinished_forget"]:
        lines.append(
            "An earlier `forget` of other accounts was interrupted before it removed them. Run it "
            f"again or, if they are to stay, delete {lake.path(FORGETTING)}."
        )
    if facts["spared_item_rows"]:
        lines.append(
            f"{facts['spared_item_rows']:,} rows were kept whose item has the same short number as "
            "an account. If your items are accounts, run `recommend` without them and forget again."
        )
    if facts["named_files"]:
        lines.append(
            f"The paths of {facts['named_files']:,} dumps hold an id or a handle, and the lake "
            "still records those paths."
        )
    return lines
