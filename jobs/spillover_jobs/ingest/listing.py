"""The files at the dump locations, and which of them the lake has not read. Needs no Spark."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import xxhash
from pyarrow import fs

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.schemas.ingest import DUMP_FILES
from spillover_jobs.readers.io.containers import file_chunks, open_file

_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True, slots=True)
class DumpFile:
    path: str
    size: int
    modified_ns: int
    named: bool = False
    """Whether the user gave its very name, so that it must be a dump."""

    def looks_like(self, row: dict[str, Any]) -> bool:
        return (self.size, self.modified_ns) == (row["size"], row["modified_ns"])


@dataclass(frozen=True)
class Pending:
    """What the next ingest of the same locations would find."""

    new: list[str]
    changed: list[str]
    missing: list[str]
    """Locations that hold nothing now. The lake keeps what it read from them."""


def pending_files(lake: Lake) -> Pending:
    """Files at every location ingested so far that are new, or whose content has changed."""
    commit = lake.last("ingest")
    pending = Pending([], [], [])
    if commit is None:
        return pending
    known = known_files(lake.latest())
    files: dict[str, DumpFile] = {}
    for location in commit.facts.get("locations", ()):
        try:
            files |= {file.path: file for file in list_files([location], lake)}
        except InputError:
            pending.missing.append(location)
    for path, file in sorted(files.items()):
        if (row := known.get(path)) is None:
            pending.new.append(path)
        elif not file.looks_like(row) and (
            file.size != row["size"] or checksum(path) != row["checksum"]
        ):
            pending.changed.append(path)
    return pending


def known_files(snapshot: Snapshot) -> dict[str, dict[str, Any]]:
    """The rows of `dump_files`, by path."""
    return {row["path"]: row for row in snapshot.rows(DUMP_FILES)}


def checksum(path: str) -> str:
    digest = xxhash.xxh3_128()
    try:
        with open_file(path) as file:
            for chunk in file_chunks(file):
                digest.update(chunk)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    return digest.hexdigest()


def list_files(locations: Sequence[str], lake: Lake) -> list[DumpFile]:
    """Every file at absolute locations, once, leaving out hidden files and the lake itself."""
    files: dict[str, DumpFile] = {}
    for location in locations:
        try:
            found = list(_remote(location) if storage.is_remote(location) else _local(location))
        except OSError as error:
            raise InputError(
                f"Cannot list {error.filename or location}: {error.strerror or error}."
            ) from None
        if not found:
            fix = "Give a dump file, a folder of them or a glob."
            if os.path.isdir(location):
                raise InputError(f"The folder {location} holds no files. {fix}")
            raise InputError(f"There is no file at {location}. {fix}")
        in_lake = location.startswith(lake.uri + "/") or location == lake.uri
        for file in found:
            if (in_lake or not file.path.startswith(lake.uri + "/")) and (
                file.named or file.path not in files
            ):
                files[file.path] = file
    return sorted(files.values(), key=lambda file: file.path)


def _local(location: str) -> Iterator[DumpFile]:
    exists = os.path.exists(location)
    for match in [location] if exists else glob.glob(location, recursive=True):
        for path in _walk(match, set()) if os.path.isdir(match) else [match]:
            if os.path.isfile(path):
                if not path.isprintable() and path != path.encode(errors="replace").decode():
                    raise InputError(f"The name of {path!a} is not valid Unicode. Rename the file.")
                status = os.stat(path)
                yield DumpFile(path, status.st_size, status.st_mtime_ns, path == location)


def _walk(folder: str, visited: set[str]) -> Iterator[str]:
    """Follows links, but enters no folder twice, and no other lake's tables."""
    if (real := os.path.realpath(folder)) in visited or os.path.isdir(f"{folder}/_delta_log"):
        return
    visited.add(real)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.name.startswith("."):
            yield from _walk(entry.path, visited) if entry.is_dir() else [entry.path]


def _remote(location: str) -> Iterator[DumpFile]:
    system, path = storage.filesystem(location)
    scheme = location.removesuffix(path)
    wildcard = _WILDCARD.search(path)
    root = path[: wildcard.start()].rpartition("/")[0] if wildcard else path
    entries: Iterable[fs.FileInfo] = [system.get_file_info(root)]
    if not all(entry.is_file for entry in entries):
        entries = system.get_file_info(fs.FileSelector(root, allow_not_found=True, recursive=True))
    for entry in entries:
        fits = not wildcard or fnmatchcase(entry.path, path) or fnmatchcase(entry.path, f"{path}/*")
        if entry.is_file and fits and "/." not in entry.path.removeprefix(root):
            yield DumpFile(scheme + entry.path, entry.size, entry.mtime_ns or 0, entry.path == path)
