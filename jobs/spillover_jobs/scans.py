"""Reading a table in tasks: all of it, or the rows that hold some ids."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, repeat
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Snapshot, data_files
from spillover_graphlib.schemas.table import Table
from spillover_jobs.parts import Part
from spillover_jobs.tasks import ROWS_IN_TASK, Feed, Tasks

_ROWS_SEARCHED_WITHOUT_SPARK = 30_000_000


class Slice(NamedTuple):
    """Of a file's row groups, every `step`th from `start` on."""

    part: Part
    start: int = 0
    step: int = 1


class Among(NamedTuple):
    """Rows that hold one of the `ids` in a `column`."""

    column: str
    ids: pl.Series


@dataclass(frozen=True)
class Scan:
    """Some columns of some files, and the `changes` that each task makes to the rows it reads."""

    folder: str
    schema: pa.Schema
    parts: Sequence[Part]
    among: Among | None = None
    changes: tuple[Callable[[pl.DataFrame], pl.DataFrame], ...] = ()

    @classmethod
    def of(cls, snapshot: Snapshot, table: Table) -> Self:
        folder, parts = snapshot.lake.path(table.name), []
        if (delta := snapshot.delta(table)) is not None:
            files = data_files(delta).select(["path", "size_bytes", "num_records"])
            for path, size, rows in zip(*files.to_pydict().values(), strict=True):
                parts.append(Part(unquote(path), size, rows or _rows_in(folder, unquote(path))))
        return cls(folder, table.schema, parts)

    @property
    def rows(self) -> int:
        """How many rows the files hold."""
        return sum(part.rows for part in self.parts)

    def select(self, *columns: str) -> Self:
        """The columns to read, which come before any change."""
        return replace(self, schema=pa.schema(map(self.schema.field, columns)))

    def without(self, *columns: str) -> Self:
        return self.select(*(name for name in self.schema.names if name not in columns))

    def then(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Self:
        return replace(self, changes=(*self.changes, change))

    def where(self, ids: pl.Series, column: str) -> Self:
        return replace(self, parts=self.parts if len(ids) else [], among=Among(column, ids))

    def shares(self, tasks: Tasks) -> list[list[Slice]]:
        """What each task reads: about as many rows as the others."""
        if self.rows > _ROWS_SEARCHED_WITHOUT_SPARK:
            tasks.start_spark()
        each = self.rows / tasks.count(self.rows, ROWS_IN_TASK) + 1
        placed, before = [], 0.0
        for part in self.parts:
            step = int(part.rows // each) + 1
            for start in range(step):
                placed.append((before // each, Slice(part, start, step)))
                before += part.rows / step
        shares = groupby(placed, key=lambda pair: pair[0])
        return [[piece for _, piece in share] for _, share in shares] or [[]]

    def read(self, share: list[Slice]) -> pl.DataFrame:
        return self.frame(rows for _, rows in self.row_groups(share))

    def frame(self, groups: Iterable[pa.Table]) -> pl.DataFrame:
        rows = pl.DataFrame(pa.concat_tables([self.schema.empty_table(), *groups]))
        for change in self.changes:
            rows = change(rows)
        return rows

    def whole(self) -> pl.DataFrame:
        """All rows, read by the caller alone."""
        return self.read(list(map(Slice, self.parts)))

    def row_groups(self, share: list[Slice]) -> Iterator[tuple[Part, pa.Table]]:
        """The wanted rows. Other columns than the ids' are read only from groups that have some."""
        searches = self._search(share, self.among) if self.among else repeat((pa.table({}), None))
        for (part, file, group), (keys, wanted) in zip(self._open(share), searches, strict=False):
            if wanted is None or wanted.any():
                rest = [name for name in self.schema.names if name not in keys.schema.names]
                others = file.read_row_group(group, rest, use_threads=False)
                rows = _conformed(self.schema, others, keys)
                yield part, rows if wanted is None else rows.filter(wanted.to_arrow())

    def _search(self, share: list[Slice], among: Among) -> Iterator[tuple[pa.Table, Any]]:
        """Each row group's ids, and which are wanted. All share one hash table of those."""
        groups = [
            file.read_row_group(group, [among.column], use_threads=False)
            for _, file, group in self._open(share)
        ]
        ids = pl.concat([among.ids.clear(), *(pl.Series(group[0]) for group in groups)])
        wanted = ids.is_in(among.ids.implode()).fill_null(False)
        for start, group in zip(accumulate(map(len, groups), initial=0), groups, strict=False):
            yield group, wanted.slice(start, len(group))

    def _open(self, share: list[Slice]) -> Iterator[tuple[Part, pq.ParquetFile, int]]:
        for part, start, step in share:
            system, path = storage.filesystem(f"{self.folder}/{part.name}")
            with pq.ParquetFile(path, filesystem=system, coerce_int96_timestamp_unit="us") as file:
                for group in range(start, file.num_row_groups, step):
                    yield part, file, group

    def collect(self, tasks: Tasks) -> pl.DataFrame:
        return pl.concat(tasks.map(self.read, self.shares(tasks)))

    def feed(self, tasks: Tasks, key: str) -> Feed:
        return Feed(self.read, self.shares(tasks), pl.col(key), self.rows)


def _conformed(schema: pa.Schema, *tables: pa.Table) -> pa.Table:
    """Their columns side by side. One that an earlier release did not write is null."""
    held = {name: table[name] for table in tables for name in table.column_names}
    missing = pa.nulls(max(map(len, tables)))
    return pa.table({name: held.get(name, missing) for name in schema.names}).cast(schema)


def _rows_in(folder: str, name: str) -> int:
    """A cluster may be set to keep no statistics in Delta's log."""
    system, path = storage.filesystem(f"{folder}/{name}")
    return pq.read_metadata(path, filesystem=system).num_rows
