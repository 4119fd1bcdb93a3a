"""Compacting tables, and deleting the files that no kept commit needs."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from deltalake import DeltaTable

from spillover_graphlib.lake import storage
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.delta import data_files
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake, NoLongerKept, Snapshot
from spillover_graphlib.lake.step import Step, begin
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.commits import UPKEEP
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings import Settings

_AT_ONCE = "interval 0 seconds"
_SMALL_FILE_BYTES = 16 << 20
_SMALL_FILES = 8
"""A table is compacted once it has this many small files beyond one for each partition."""


def maintain(lake: Lake, settings: Settings) -> Result:
    """Merge small files, and free what only commits older than the last `lake.keep` name."""
    commits = lake.require_commits()
    if "keep" not in settings.lake.model_fields_set:
        settings = settings.updated({"lake.keep": _keep_of(commits, settings.lake.keep)})
    with begin(lake, "maintain", settings) as step:
        # Deleting comes first, since it makes the room that compacting needs.
        with step.timed("vacuum"):
            deleted = _let_go(step)
        with step.timed("compact"):
            step.facts["compacted_tables"] = compacted = _compact(step)
        step.commit("")
        deleted += _let_go(step)
    return Result(
        f"Compacted {compacted} tables and deleted {len(deleted):,} files "
        f"({sum(deleted) / 1e6:,.1f} MB). The last {settings.lake.keep} ingests, builds, and runs "
        "of each name stay readable.",
        step.facts | {"deleted_files": len(deleted), "deleted_bytes": sum(deleted)},
    )


def written_tables(lake: Lake) -> list[Table]:
    """The tables of data that exist, whether or not a commit names them."""
    latest = lake.latest()
    return [t for t in TABLES.values() if t.step != "commit" and latest.is_ours(t)]


def expire(commits: Sequence[Commit], keep: int) -> list[Commit]:
    """The commits, with all but the last `keep` of each command and name marked as expired.

    The build or ingest that a kept step read is kept with it.
    """
    kinds = defaultdict(list)
    for commit in commits:
        if commit.is_kept and commit.step not in UPKEEP:
            kinds[commit.step, commit.name].append(commit.id)
    kept = {id for ids in kinds.values() for id in ids[-keep:]} | {commits[-1].id}
    for commit in reversed(commits):
        if commit.id in kept:
            kept |= {commit.facts.get(key, commit.id) for key in ("build_id", "ingest_id")}
    return [c if c.declined or c.id in kept else replace(c, expired=True) for c in commits]


def seal(step: Step, table: Table) -> None:
    """End a table's log with a checkpoint and entries that quote no value of a removed row."""
    delta, retention = step.delta(table), "delta.deletedFileRetentionDuration"
    usual = delta.metadata().configuration.get(retention, _AT_ONCE)
    # A checkpoint lists the files removed within this time, with their least and greatest values.
    delta.alter.set_table_properties({retention: _AT_ONCE})
    delta.create_checkpoint()
    delta.alter.set_table_properties({retention: "interval 1 week" if usual == _AT_ONCE else usual})


def erase_history(step: Step, table: Table) -> None:
    """Delete all of a table that has just been sealed, but for what its newest version needs."""
    delta, folder = step.lake.existing(table), step.lake.path(table.name)
    used = _file_names([delta])

    def is_needed(path: str) -> bool:
        if entry := re.fullmatch(r"_delta_log/(\d{20})\.(json|checkpoint.*\.parquet)", path):
            return int(entry[1]) >= delta.version() - 1
        return path == "_delta_log/_last_checkpoint" or path.rpartition("/")[2] in used

    step.remove_files(table, sorted(p for p in storage.file_sizes(folder) if not is_needed(p)))


def _keep_of(commits: Sequence[Commit], default: int) -> int:
    """A `lake.keep` above the default stays with the lake, since deleting cannot be undone."""
    for commit in reversed(commits):
        keep = commit.chosen("lake").lake.keep
        if keep > default or commit.step == "maintain":
            return max(keep, default)
    return default


def _let_go(step: Step) -> list[int]:
    """Expire old commits and delete what only they named. Returns the size of each such file."""
    before = step.lake.commits()
    commits = expire(before, step.settings.lake.keep)
    deleted = []
    if commits != before:
        try:
            step.amend(commits)
        except Exception as error:
            if not storage.is_disk_full(error):
                raise
            deleted = _vacuum(step, commits)
            step.amend(commits)
    return deleted + _vacuum(step, commits)


def _vacuum(step: Step, commits: Sequence[Commit]) -> list[int]:
    """Delete the data files that no kept commit names. Unlike Delta's VACUUM, it writes nothing.

    The caller holds the lock, so a file that no commit names is a dead writer's, however new.
    """
    lake, latest = step.lake, step.lake.latest()
    kept = [latest, *(lake.at(commit) for commit in commits if commit.is_kept)]
    deleted: list[int] = []
    for table in TABLES.values():
        if not latest.is_ours(table):
            continue
        used = _file_names(_versions_in_use(table, kept))
        unused = {
            path: size
            for path, size in storage.file_sizes(lake.path(table.name)).items()
            if not path.startswith("_")
            and (file := re.search(r"([^/]+\.parquet)(#\d+)?$", path))
            and file[1] not in used
        }
        step.remove_files(table, unused)
        deleted += unused.values()
    return deleted


def _versions_in_use(table: Table, kept: Sequence[Snapshot]) -> Iterator[DeltaTable]:
    lake = kept[0].lake
    if table.step == "commit":  # A reader may have opened it just before the last writes.
        recent = range(lake.existing(table).version() + 1)[-5:]
        yield from filter(None, (lake.delta(table, version) for version in recent))
        return
    pins = {(s.versions.get(table.name), table.partition_by and s.run_name): s for s in kept}
    for snapshot in pins.values():
        with suppress(NoLongerKept):
            yield from filter(None, [snapshot.delta(table)])


def _compact(step: Step) -> int:
    compacted = 0
    for table in written_tables(step.lake):
        delta = step.delta(table)
        sizes = data_files(delta)["size_bytes"].to_pylist()
        partitions = len(delta.partitions()) if table.partition_by else 1
        if sum(size < _SMALL_FILE_BYTES for size in sizes) - partitions >= _SMALL_FILES:
            delta.optimize.compact(target_size=4 * _SMALL_FILE_BYTES)
            compacted += 1
        delta.create_checkpoint()
    return compacted


def _file_names(deltas: Iterable[DeltaTable]) -> set[str]:
    """Names are unique within a table, and unlike a partition's folder need no unescaping."""
    return {uri.rpartition("/")[2] for delta in deltas for uri in delta.file_uris()}
