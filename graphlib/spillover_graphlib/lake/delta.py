"""Opening a Delta table, be it the lake's or a user's, and finding a version's rows."""

import itertools
import json
import re
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
from deltalake import DeltaTable

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage


def delta_address(location: str) -> str:
    """A location as delta-rs takes it, which would read a `#` or `?` in a key as part of a URL."""
    if storage.is_remote(location):
        return quote(location, safe="/:")
    # delta-rs panics on these, and it resolves links, so no other path to the folder helps.
    if found := re.search(r"[\[\]|\x00-\x1f\x7f]", location):
        raise InputError(
            f"Delta Lake's Python library cannot use a folder whose path holds {found[0]!r}, as "
            f"{location!r} does. Rename that folder, or choose another."
        )
    return location


def delta_options(location: str) -> dict[str, str]:
    return storage.s3_options() if storage.is_remote(location) else {}


def open_delta(location: str, version: int | None = None) -> DeltaTable:
    """The table at a local path or on S3, by default at its newest version."""
    return DeltaTable(delta_address(location), version, delta_options(location))


def read_whole(delta: DeltaTable) -> pa.Table:
    """All rows, in no set order."""
    return pa.RecordBatchReader.from_stream(delta.scan()).read_all()


def data_files(delta: DeltaTable) -> pa.Table:
    """The `path`, `size_bytes` and `num_records` of each file in a table's version."""
    return pa.RecordBatchReader.from_stream(delta.get_add_actions(flatten=True)).read_all()


def has_its_files(location: str, delta: DeltaTable, run_name: str | None = None) -> bool:
    """Whether nothing has deleted a file of this version, or of one run's rows in it."""
    if _log_entry(location, delta.version() + 1) is None:
        return True
    files = data_files(delta)
    wanted = files["path"].to_pylist()
    if run_name is not None and wanted:
        runs = files["partition.run_name"].to_pylist()
        wanted = [path for path, run in zip(wanted, runs, strict=True) if run == run_name]
    return storage.file_sizes(location).keys() >= set(map(unquote, wanted))


def last_with_same_rows(location: str, version: int, run_name: str | None = None) -> int:
    """The newest version that holds just the rows of this one, or just the same rows of one run.

    Compacting, vacuuming and editing a description each make such a version, whoever does it.
    """
    same = {version}
    for later in itertools.count(version + 1):
        if (actions := _log_entry(location, later)) is None:
            break
        info: dict = next(
            (action["commitInfo"] for action in actions if "commitInfo" in action), {}
        )
        files = [action.get("add") or action.get("remove") or {} for action in actions]
        runs = [
            (f.get("partitionValues") or {}).get("run_name") for f in files if f.get("dataChange")
        ]
        if info.get("operation") == "RESTORE":
            is_same = str(info["operationParameters"].get("version")) in map(str, same)
        else:
            is_same = later - 1 in same and all(
                run_name and run not in (run_name, None) for run in runs
            )
        if is_same:
            same.add(later)
    return max(same)


def _log_entry(location: str, version: int) -> list[dict[str, Any]] | None:
    content = storage.read_bytes(f"{location}/_delta_log/{version:020}.json")
    return None if content is None else list(map(json.loads, content.splitlines()))
