"""Decoding dumps in tasks.

One pass over a file feeds four tables, so each task writes their Parquet files itself and returns
only its counts. The driver then adds those files to the Delta logs.
"""

import gc
import uuid
from contextlib import ExitStack
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake import storage
from spillover_graphlib.schemas.ingest import PROFILES, REJECTS, SIGHTINGS, TOMBSTONES
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings import Settings
from spillover_jobs.forget.forgotten import Forgotten
from spillover_jobs.ingest.plan import Piece, cost, share_out
from spillover_jobs.parts import Part
from spillover_jobs.readers.files import read_file
from spillover_jobs.readers.findings import Findings, Tally
from spillover_jobs.tasks import Tasks

DECODED = (SIGHTINGS, PROFILES, TOMBSTONES, REJECTS)

_BYTES_IN_TASK = 256 << 20
_BYTES_WITHOUT_SPARK = 64 << 20
"""Beside the largest piece, which Spark could not read any sooner."""
_BATCH_ROWS = 8_192
_GROUP_BYTES = 32 << 20
_REPETITIVE = ["kind", "lang", "source", "location", "path", "checksum", "reason"]


class Decoded(msgspec.Struct):
    """What one task, or all of them, did."""

    tallies: dict[str, Tally] = {}
    written: dict[str, list[Part]] = {}
    """By table."""
    problems: list[str] = []

    def add(self, other: "Decoded") -> None:
        for path, tally in other.tallies.items():
            self.tallies.setdefault(path, Tally()).add(tally)
        for table, parts in other.written.items():
            self.written.setdefault(table, []).extend(parts)
        self.problems += other.problems


def decode(
    tasks: Tasks,
    pieces: list[Piece],
    lake: str,
    run: str,
    settings: Settings,
    forgotten: Forgotten,
) -> Decoded:
    """Decode into files named after `run` in the folders of the `DECODED` tables."""
    costs = list(map(cost, pieces))
    if sum(costs) - max(costs) > _BYTES_WITHOUT_SPARK:
        tasks.start_spark()
    # Threads would only wait for each other, as decoding holds the interpreter.
    count = tasks.count(sum(costs), _BYTES_IN_TASK) if tasks.has_spark else 1
    work = partial(decode_task, lake=lake, run=run, settings=settings, forgotten=forgotten)
    decoded = Decoded()
    for done in tasks.map(work, share_out(pieces, count)):
        decoded.add(done)
    return decoded


def decode_task(
    pieces: list[Piece], lake: str, run: str, settings: Settings, forgotten: Forgotten
) -> Decoded:
    done = Decoded()
    name = f"part-{run}-{uuid.uuid4().hex}.snappy.parquet"
    with ExitStack() as stack:
        # Rows hold no cycles, and looking for them at the usual rate takes a fifth of the time.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(500_000)
        outputs = [
            _Output(table, f"{lake}/{table.name}/{name}", forgotten, stack) for table in DECODED
        ]
        for piece in pieces:

            def drain(found: Findings, piece: Piece = piece) -> None:
                kinds = found.tweets, found.profiles, found.deletions, found.rejects
                for output, rows in zip(outputs, kinds, strict=True):
                    if rows:
                        output.extend(rows, piece)

            findings = Findings(drain)
            try:
                read_file(piece.path, settings, findings, piece.span)
            except InputError as problem:
                done.problems.append(str(problem))
                break
            done.tallies.setdefault(piece.path, Tally()).add(findings.tally)
        for output in outputs:
            output.flush(last=True)
    for table, output in zip(DECODED, outputs, strict=True):
        if output.written:
            size = output.system.get_file_info(output.path).size
            done.written[table.name] = [Part(name, size, output.written)]
    return done


class _Output:
    """One task's Parquet file for one table. Batches span dump files, which may be tiny."""

    def __init__(self, table: Table, location: str, forgotten: Forgotten, stack: ExitStack) -> None:
        self.system, self.path = storage.filesystem(location)
        self.written = 0
        self._schema, self._forgotten, self._stack = table.schema, forgotten, stack
        self._limit = 512 if table is REJECTS else _BATCH_ROWS
        self._rows: list[Any] = []
        self._pieces: list[Piece] = []
        self._counts: list[int] = []
        self._batches: list[pa.RecordBatch] = []
        self._writer: pq.ParquetWriter | None = None

    def extend(self, rows: Any, piece: Piece) -> None:
        self._rows += map(msgspec.structs.astuple, rows)
        self._pieces.append(piece)
        self._counts.append(len(rows))
        if len(self._rows) >= self._limit:
            self.flush()

    def flush(self, last: bool = False) -> None:
        if self._rows:
            self._batches.append(self._forgotten.scrub(self._batch()))
            self._rows, self._pieces, self._counts = [], [], []
        if last or sum(batch.nbytes for batch in self._batches) >= _GROUP_BYTES:
            group, self._batches = pa.Table.from_batches(self._batches, self._schema), []
            if len(group):
                self._open().write_table(group)
                self.written += len(group)

    def _batch(self) -> pa.RecordBatch:
        values = zip(*self._rows, strict=True)
        columns = [
            pa.array(column, kind) for column, kind in zip(values, self._schema.types, strict=False)
        ]
        origin = pa.array(np.repeat(np.arange(len(self._counts)), self._counts))
        columns.append(pa.array([piece.path for piece in self._pieces]).take(origin))
        columns.append(pa.array([piece.checksum for piece in self._pieces]).take(origin))
        return pa.RecordBatch.from_arrays(columns, schema=self._schema)

    def _open(self) -> pq.ParquetWriter:
        if self._writer is None:
            writer = pq.ParquetWriter(
                self.path,
                self._schema,
                self.system,
                use_dictionary=_REPETITIVE,
                write_statistics=False,
            )
            self._writer = self._stack.enter_context(writer)
        return self._writer
