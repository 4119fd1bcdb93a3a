"""Reading a lake: its commit rows, and its tables at the versions that those rows name."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import TableNotFoundError
from pyarrow import fs

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.lake.commit import Commit, last_answered
from spillover_graphlib.lake.delta import data_files as data_files
from spillover_graphlib.lake.delta import (
    delta_address,
    has_its_files,
    last_with_same_rows,
    open_delta,
    read_whole,
)
from spillover_graphlib.schemas import TABLES, commits
from spillover_graphlib.schemas.table import TIME, Table

if TYPE_CHECKING:
    import pyarrow.dataset as ds


DESCRIPTION = "One row per "
"""How the description of each of the lake's tables begins."""


class NoLongerKept(InputError):
    """The files of a table's version have been deleted."""


class Lake:
    """A folder of Delta tables, local or on S3. Write to it through `step.begin`."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.uri = storage.absolute(location)
        delta_address(self.uri)  # A path that cannot hold tables is refused before any is written.

    def __repr__(self) -> str:
        return f"Lake({self.uri!r})"

    def path(self, *parts: str) -> str:
        return "/".join((self.uri, *parts))

    def delta(self, table: Table, version: int | None = None) -> DeltaTable | None:
        """The Delta table, by default at its newest version, committed or not."""
        if not storage.is_remote(self.uri) and not os.path.isdir(self.path(table.name)):
            return None
        try:
            return self.existing(table, version)
        except TableNotFoundError:
            return None

    def existing(self, table: Table, version: int | None = None) -> DeltaTable:
        """Like `delta`, for a table that is known to be there."""
        return open_delta(self.path(table.name), version)

    def commits(self) -> list[Commit]:
        """Every finished step, oldest first."""
        # Runs first and ingests last, so that no step is seen without the one that it read.
        rows = [row for table in reversed(commits.TABLES) for row in _rows(self.delta(table))]
        newest = max((row["format_version"] for row in rows), default=0)
        if newest > commits.FORMAT_VERSION:
            raise InputError(
                f"The lake {self.uri} has format version {newest}, but this Spillover reads up to "
                f"{commits.FORMAT_VERSION}. Upgrade Spillover."
            )
        return sorted(map(Commit.from_row, rows), key=lambda commit: commit.sequence)

    def require_commits(self) -> list[Commit]:
        """Like `commits`, for commands that make no sense on a lake that is not there."""
        if not (found := self.commits()):
            raise InputError(f"There is no lake at {self.uri}. Check --lake, or ingest some dumps.")
        return found

    def last(self, step: str, name: str | None = None) -> Commit | None:
        """The last commit of a command that gave an answer, under any name unless one is given."""
        return last_answered(self.commits(), step, name)

    def latest(self, commits: Sequence[Commit] | None = None) -> "Snapshot":
        """Every table at its last committed version, now or as of commits that were read before."""
        commits = self.commits() if commits is None else commits
        versions = {name: at for commit in commits for name, at in commit.outputs.items()}
        return Snapshot(self, versions)

    def at(self, commit: Commit) -> "Snapshot":
        """The tables that one step read and wrote; of result tables, only that run's rows."""
        if commit.declined:
            raise InputError(f"{commit.step} {commit.id} wrote no tables. {commit.declined}")
        if commit.expired:
            raise NoLongerKept(
                f"The tables of {commit.step} {commit.id} are no longer kept: `maintain` keeps the "
                "last lake.keep of each kind, and `forget` only the last."
            )
        return Snapshot(self, commit.versions, commit.name)


@dataclass(frozen=True)
class Snapshot:
    """Tables at fixed versions, whatever is written meanwhile. An unwritten table is empty."""

    lake: Lake
    versions: Mapping[str, int]
    run_name: str | None = None

    def delta(self, table: Table) -> DeltaTable | None:
        """The table at its version or, if that was compacted and vacuumed, at one with its rows."""
        if table.step == "commit":
            return self.lake.delta(table)
        if (version := self.versions.get(table.name)) is None:
            return None
        folder = self.lake.path(table.name)
        run = self.run_name if "run_name" in table.partition_by else None
        with suppress(TableNotFoundError):
            if has_its_files(folder, delta := open_delta(folder, version), run):
                return delta
        with suppress(TableNotFoundError):
            later = open_delta(folder, last_with_same_rows(folder, version, run))
            if has_its_files(folder, later, run):
                return later
        raise NoLongerKept(
            f"Version {version} of {folder} is no longer kept: `maintain`, `forget` or a VACUUM "
            "has deleted its files. Open the lake anew, or run `spillover build` and the question "
            "again."
        )

    def is_ours(self, table: Table) -> bool:
        """A lake's folder may also hold a user's own Delta table, even under one of our names.

        The commit rows tell which tables are ours. One that a dead writer left is known by its
        description or by a column's comment, since either may have been edited in a catalogue.
        """
        if (delta := self.lake.delta(table)) is None:
            return False
        if table.step == "commit" or table.name in self.versions:
            return True
        declared = {(field.name, field.metadata[b"comment"].decode()) for field in table.columns}
        return (delta.metadata().description or "").startswith(DESCRIPTION) or any(
            (field.name, field.metadata.get("comment")) in declared
            for field in delta.schema().fields
        )

    def dataset(self, table: Table | str) -> "ds.Dataset":
        """The table as an Arrow dataset, to stream in batches."""
        import pyarrow.dataset as ds  # Slow to import, and `status` does without it.

        table = table_named(table) if isinstance(table, str) else table
        delta = self.delta(table)
        if delta is None:
            return ds.dataset(table.schema.empty_table())
        system, root = storage.filesystem(self.lake.path(table.name))
        own_run = self.run_name is not None and "run_name" in table.partition_by
        return delta.to_pyarrow_dataset(
            filesystem=fs.SubTreeFileSystem(root, system),
            schema=table.schema,
            file_pruning_predicate=[("run_name", "=", str(self.run_name))] if own_run else None,
        )

    def read(
        self,
        table: Table | str,
        columns: Sequence[str] | None = None,
        where: "ds.Expression | None" = None,
    ) -> pa.Table:
        """Rows in no set order: sort them before anything that must repeat exactly."""
        return self.dataset(table).to_table(columns=columns and list(columns), filter=where)

    def rows(self, table: Table) -> list[dict[str, Any]]:
        """All rows of a small table, whatever their run, without the cost of importing pandas."""
        names = table.schema.names
        return [{name: row.get(name) for name in names} for row in _rows(self.delta(table))]


def _rows(delta: DeltaTable | None) -> list[dict[str, Any]]:
    if delta is None:
        return []
    table = read_whole(delta)
    columns = map(_values, table.columns)
    return [dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True)]


def _values(column: pa.ChunkedArray) -> list[Any]:
    """Arrow imports pandas to convert a time that has a zone."""
    if column.type != TIME:
        return column.to_pylist()
    naive = (at for chunk in column.chunks for at in chunk.view(pa.timestamp("us")).to_pylist())
    return [at and at.replace(tzinfo=UTC) for at in naive]


def table_named(name: str) -> Table:
    if name not in TABLES:
        raise InputError(f"There is no table called {name}. The tables: {', '.join(TABLES)}.")
    return TABLES[name]
