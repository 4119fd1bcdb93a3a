"""The files at the dump locations, and which of them the lake has not read. Needs no Spark."""

import errno
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import xxhash
from pyarrow import fs

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.packing.source import open_file, retried
from spillover_graphlib.packing.streams import file_chunks
from spillover_graphlib.schemas.ingest import DUMP_FILES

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
    """The row of `dump_files` for what each path held last."""
    return {row["path"]: row for row in snapshot.rows(DUMP_FILES) if not row.get("overwritten")}


def checksum(path: str) -> str:
    digest = xxhash.xxh3_128()
    with open_file(path) as file:
        for chunk in file_chunks(file):
            digest.update(chunk)
    return digest.hexdigest()


def list_files(locations: Sequence[str], lake: Lake) -> list[DumpFile]:
    """Every file at absolute locations, once, leaving out hidden files and the lake itself."""
    files: dict[str, DumpFile] = {}
    for location in locations:
        found = retried(partial(_files_at, location), f"list {location}")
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


class _Entry(NamedTuple):
    path: str
    is_folder: bool
    size: int = 0
    modified_ns: int = 0

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


def _files_at(location: str) -> list[DumpFile]:
    """One set of rules for local and S3 paths. A path that exists is never taken for a glob."""
    tree = _Bucket(location) if storage.is_remote(location) else _Disk()
    if entry := tree.find(location):
        matches = [entry]
    else:
        parts = location.split("/")
        wild = next((at for at, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))
        root = tree.find("/".join(parts[:wild]) or "/")
        matches = list(_matches(tree, root, parts[wild:], set())) if root else []
    visited: set[str] = set()
    found = [file for match in matches for file in _walk(tree, match, visited)]
    for file in found:
        if not file.path.isprintable() and file.path != file.path.encode(errors="replace").decode():
            raise InputError(f"The name of {file.path!a} is not valid Unicode. Rename the file.")
    return [DumpFile(f.path, f.size, f.modified_ns, f.path == location) for f in found]


def _matches(tree: "_Tree", entry: _Entry, parts: list[str], visited: set[str]) -> Iterator[_Entry]:
    """`*` stays within a name and `**` passes through any number of folders, or none. Neither takes
    a hidden name or enters a Delta table. A name that is spelled out exactly is no pattern."""
    if not parts:
        yield entry
    elif entry.is_folder and (entries := _entries(tree, entry, deep=parts[0] == "**")):
        pattern, rest = parts[0], parts[1:]
        if pattern == "**":
            if (real := f"{len(parts)} {tree.real(entry.path)}") not in visited:
                visited.add(real)
                yield from _matches(tree, entry, rest, visited)
                for each in entries if rest else ():
                    if not each.name.startswith("."):
                        yield from _matches(tree, each, parts, visited)
            return
        for each in [each for each in entries if each.name == pattern] or entries:
            is_shown = pattern.startswith(".") or not each.name.startswith(".")
            if is_shown and (each.name == pattern or fnmatchcase(each.name, pattern)):
                yield from _matches(tree, each, rest, visited)


def _walk(tree: "_Tree", entry: _Entry, visited: set[str]) -> Iterator[_Entry]:
    """Follows links, but enters no folder twice."""
    if not entry.is_folder:
        yield entry
    elif (real := tree.real(entry.path)) not in visited:
        visited.add(real)
        for each in _entries(tree, entry, deep=True):
            if not each.name.startswith("."):
                yield from _walk(tree, each, visited)


def _entries(tree: "_Tree", folder: _Entry, deep: bool) -> list[_Entry]:
    """What a folder holds; nothing if it is a Delta table, such as another lake's."""
    entries = tree.entries(folder.path, deep)
    is_table = any(each.is_folder and each.name == "_delta_log" for each in entries)
    return [] if is_table else sorted(entries)


class _Disk:
    def real(self, path: str) -> str:
        return os.path.realpath(path)

    def find(self, path: str) -> _Entry | None:
        try:
            status = os.stat(path)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG):
                return None
            raise
        if stat.S_ISREG(status.st_mode):
            return _Entry(path, False, status.st_size, status.st_mtime_ns)
        return _Entry(path, True) if stat.S_ISDIR(status.st_mode) else None

    def entries(self, folder: str, deep: bool) -> list[_Entry]:
        return list(filter(None, (self.find(entry.path) for entry in os.scandir(folder))))


class _Bucket:
    def __init__(self, location: str) -> None:
        self._system, path = storage.filesystem(location)
        self._scheme = location.removesuffix(path)
        self._folders: dict[str, list[_Entry]] = {}

    def real(self, path: str) -> str:
        return path

    def find(self, path: str) -> _Entry | None:
        if not (key := path.removeprefix(self._scheme)) or path == self._scheme[:-1]:
            return None
        info = self._system.get_file_info(key)
        return None if info.type == fs.FileType.NotFound else self._entry(info)

    def entries(self, folder: str, deep: bool) -> list[_Entry]:
        """`deep` says that the folders below will be asked for too, so one listing fetches all."""
        if folder not in self._folders:
            key = folder.removeprefix(self._scheme)
            found = self._system.get_file_info(fs.FileSelector(key, True, recursive=deep))
            if not deep:
                return list(map(self._entry, found))
            listed: dict[str, list[_Entry]] = {folder: []}
            for entry in (self._entry(info) for info in found if info.is_file):
                # A folder may exist only within the keys of its files.
                while (parent := entry.path.rpartition("/")[0]) not in listed:
                    listed[parent], entry = [entry], _Entry(parent, True)
                listed[parent].append(entry)
            self._folders |= listed
        return self._folders[folder]

    def _entry(self, info: fs.FileInfo) -> _Entry:
        return _Entry(
            self._scheme + info.path, not info.is_file, info.size or 0, info.mtime_ns or 0
        )


_Tree: TypeAlias = _Disk | _Bucket
