"""Dump files as Arrow batches of the raw tables. No row comes out before its file is checked."""

import gc
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Protocol

import msgspec
import numpy as np
import pyarrow as pa

from spillover_graphlib.schemas.ingest import PROFILES, REJECTS, SIGHTINGS, TOMBSTONES
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings import Settings
from spillover_jobs.readers.files import Span, read_file
from spillover_jobs.readers.findings import Findings, Tally

RAW_TABLES = (SIGHTINGS, PROFILES, TOMBSTONES, REJECTS)
"""In the order of `Findings.rows`."""

_BATCH_ROWS = 8_192
_BATCH_REJECTS = 512
_HELD_IN_MEMORY = 32 << 20


class Piece(Protocol):
    """A file, or a span of one."""

    @property
    def path(self) -> str: ...
    @property
    def checksum(self) -> str: ...
    @property
    def span(self) -> Span | None: ...


def read_pieces(
    pieces: Iterable[tuple[Piece, Settings]], tallies: dict[str, Tally]
) -> Iterator[tuple[Table, pa.RecordBatch]]:
    """The rows of the pieces, each read with its settings. Counts are added to `tallies` by path.

    Raises InputError where only the user can settle how to read a file, and OperationError where
    its bytes cannot be fetched.
    """
    shared = [_Rows(table) for table in RAW_TABLES]  # Files may be tiny, so batches span them.
    with _seldom_collecting():
        for piece, settings in pieces:
            with SpooledTemporaryFile(_HELD_IN_MEMORY) as spool:
                findings = Findings(held := _Held(piece, spool))
                read_file(piece.path, settings, findings, piece.span)
                yield from held.batches()
            tallies.setdefault(piece.path, Tally()).add(findings.tally)
            for rows, found in zip(shared, findings.rows(), strict=True):
                rows.extend(found, piece)
                if len(rows) >= (_BATCH_REJECTS if rows.table is REJECTS else _BATCH_ROWS):
                    yield rows.table, rows.take()
        yield from ((rows.table, rows.take()) for rows in shared if rows)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Rows hold no cycles, and looking for them at the usual rate takes a fifth of the time."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    """Every format leaves many columns empty, or has one value in them throughout."""
    first = values[0]
    if first == values[-1] == values[len(values) // 2] and values.count(first) == len(values):
        return pa.repeat(pa.scalar(first, kind), len(values))
    return pa.array(values, kind)


class _Rows:
    """Rows of one table, on their way to a batch."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._rows: list[Any] = []
        self._origins: list[tuple[str, str, int]] = []

    def __len__(self) -> int:
        return len(self._rows)

    def extend(self, rows: Collection[Any], piece: Piece) -> None:
        if rows:
            self._rows += rows
            self._origins.append((piece.path, piece.checksum, len(rows)))

    def take(self) -> pa.RecordBatch:
        schema = self.table.schema
        names, cells = self._rows[0].__struct_fields__, list[Any]()
        for row in map(msgspec.structs.astuple, self._rows):
            cells += row  # Slicing one list is several times as fast as `zip`.
        named = {name: cells[at :: len(names)] for at, name in enumerate(names)}
        columns = [_column(named[field.name], field.type) for field in list(schema)[:-2]]
        paths, checksums, counts = zip(*self._origins, strict=True)
        origin = np.repeat(np.arange(len(counts)), counts)
        columns += pa.array(paths).take(origin), pa.array(checksums).take(origin)
        self._rows, self._origins = [], []
        return pa.RecordBatch.from_arrays(columns, schema=schema)


class _Held:
    """The batches of one large file, until it is known to be sound."""

    def __init__(self, piece: Piece, spool: IO[bytes]) -> None:
        self._piece, self._spool = piece, spool
        self._sizes: list[tuple[Table, int]] = []

    def keep(self, findings: Findings) -> None:
        for rows, found in zip(map(_Rows, RAW_TABLES), findings.rows(), strict=True):
            rows.extend(found, self._piece)
            if rows:
                self._write(rows.table, rows.take())

    def keep_columns(self, tweets: pa.Table, profiles: pa.Table) -> None:
        for table, rows in ((SIGHTINGS, tweets), (PROFILES, profiles)):
            *names, _, _ = table.schema.names
            origin = [
                pa.repeat(each, len(rows)) for each in (self._piece.path, self._piece.checksum)
            ]
            whole = pa.table([*rows.select(names).columns, *origin], names=table.schema.names)
            for batch in whole.cast(table.schema).combine_chunks().to_batches():
                self._write(table, batch)

    def _write(self, table: Table, batch: pa.RecordBatch) -> None:
        self._sizes.append((table, self._spool.write(batch.serialize())))

    def discard(self) -> None:
        self._spool.seek(0)
        self._sizes = []

    def batches(self) -> Iterator[tuple[Table, pa.RecordBatch]]:
        self._spool.seek(0)
        for table, size in self._sizes:
            content = pa.py_buffer(self._spool.read(size))
            yield table, pa.ipc.read_record_batch(content, table.schema)
