"""Compacting tables, and deleting the files that no kept commit needs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
from deltalake import DeltaTable
from pyarrow import fs

from spillover_graphlib import storage
from spillover_graphlib.commit import Commit
from spillover_graphlib.lake import Lake
from spillover_graphlib.result import Result
from spillover_graphlib.schemas import TABLES
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings import Settings
from spillover_graphlib.step import begin

_SMALL_FILE_BYTES = 16 << 20
_SMALL_FILES = 8
"""A table is compacted once it has this many small files beyond one for each partition."""


def maintain(lake: Lake, settings: Settings) -> Result:
    """Merge small files, and free what only commits older than the last `lake.keep` name."""
    lake.require_commits()
    with begin(lake, "maintain", settings) as step:
        compacted = 0
        with step.timed("compact"):
            for table in TABLES.values():
                delta = step.before.delta(table)
                if table.step != "commit" and delta is not None:
                    step.prepare(table)
                    if _is_scattered(delta, table):
                        lake.existing(table).optimize.compact(target_size=4 * _SMALL_FILE_BYTES)
                        compacted += 1
        step.facts["compacted_tables"] = compacted
        step.commit("")
        with step.timed("vacuum"):
            step.amend(expire(lake.commits(), settings.lake.keep))
            files, size = vacuum(lake)
    return Result(
        f"Compacted {compacted} tables and deleted {files:,} files ({size / 1e6:,.1f} MB). "
        f"The last {settings.lake.keep} ingests, builds, and runs of each name stay readable.",
        step.facts | {"deleted_files": files, "deleted_bytes": size},
    )


def expire(commits: Sequence[Commit], keep: int) -> list[Commit]:
    """The commits, with all but the last `keep` of each command and name marked as expired.

    The build or ingest that a kept step read is kept with it.
    """
    kinds = defaultdict(list)
    for commit in commits:
        if not commit.declined:
            kinds[commit.step, commit.name].append(commit.id)
    kept = {id for ids in kinds.values() for id in ids[-keep:]}
    for commit in reversed(commits):
        if commit.id in kept:
            kept |= {commit.facts.get("build_id"), commit.facts.get("ingest_id")}
    return [c if c.declined or c.id in kept else replace(c, expired=True) for c in commits]


def vacuum(lake: Lake) -> tuple[int, int]:
    """Delete data files that no unexpired commit names; returns their number and bytes.

    The caller holds the lock, so a file that no commit names is a dead writer's, however new.
    """
    pinned: dict[str, set[int]] = defaultdict(set)
    for versions in (
        lake.latest().versions,
        *(c.versions for c in lake.commits() if not c.expired),
    ):
        for name, version in versions.items():
            pinned[name].add(version)
    files = size = 0
    for table in TABLES.values():
        if (delta := lake.delta(table)) is None:
            continue
        before = _files(lake.path(table.name))
        delta.vacuum(
            retention_hours=0,
            dry_run=False,
            enforce_retention_duration=False,
            full=True,
            keep_versions=sorted(pinned[table.name]),
        )
        delta.create_checkpoint()
        gone = before.keys() - _files(lake.path(table.name)).keys()
        files, size = files + len(gone), size + sum(before[path] for path in gone)
    return files, size


def erase_history(lake: Lake, table: Table, version: int) -> None:
    """Delete the log before a version, whose statistics quote values, and all unused files."""
    lake.existing(table, version).create_checkpoint()
    system, root = storage.filesystem(lake.path(table.name))
    used = {uri.rpartition("/")[2] for uri in lake.existing(table, version).file_uris()}
    for path in _files(lake.path(table.name)):
        name = path.rpartition("/")[2]
        if path.startswith(f"{root}/_delta_log/"):
            number = re.match(r"\.?(\d{20})\.", name)
            is_old = number is not None and int(number[1]) < version
        else:
            is_old = name not in used
        if is_old:
            system.delete_file(path)


def _is_scattered(delta: DeltaTable, table: Table) -> bool:
    sizes = pa.table(delta.get_add_actions())["size_bytes"].to_pylist()
    partitions = len(delta.partitions()) if table.partition_by else 1
    return sum(size < _SMALL_FILE_BYTES for size in sizes) - partitions >= _SMALL_FILES


def _files(folder: str) -> dict[str, int]:
    system, path = storage.filesystem(folder)
    found = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
    return {info.path: info.size for info in found if info.is_file}
