"""Decoding dumps in tasks.

One pass over a file feeds four tables, so each task writes their Parquet files itself and returns
only its counts. The driver then adds those files to the Delta logs.
"""

import uuid
from contextlib import ExitStack
from functools import partial

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake import storage
from spillover_graphlib.schemas.table import Table
from spillover_jobs.forget.forgotten import Forgotten
from spillover_jobs.ingest.inventory import settings_of
from spillover_jobs.ingest.plan import Piece, cost, share_out
from spillover_jobs.parts import Part
from spillover_jobs.readers.batches import RAW_TABLES, read_pieces
from spillover_jobs.readers.findings import Tally
from spillover_jobs.tasks import Tasks

DECODED = RAW_TABLES

_BYTES_IN_TASK = 256 << 20
_BYTES_WITHOUT_SPARK = 64 << 20
"""Beside the largest piece, which Spark could not read any sooner."""
_GROUP_BYTES = 32 << 20
_REPETITIVE = ["kind", "lang", "source", "location", "path", "checksum", "reason"]


class Decoded(msgspec.Struct):
    """What one task, or all of them, did."""

    tallies: dict[str, Tally] = {}
    written: dict[str, list[Part]] = {}
    """By table."""
    problems: list[str] = []
    failures: list[str] = []
    """Of the storage. Spark would wrap an error that a task raised in its own."""

    def add(self, other: "Decoded") -> None:
        for path, tally in other.tallies.items():
            self.tallies.setdefault(path, Tally()).add(tally)
        for table, parts in other.written.items():
            self.written.setdefault(table, []).extend(parts)
        self.problems += other.problems
        self.failures += other.failures


def decode(
    tasks: Tasks,
    pieces: list[Piece],
    lake: str,
    run: str,
    forgotten: Forgotten,
) -> Decoded:
    """Decode into files named after `run` in the folders of the `DECODED` tables."""
    costs = list(map(cost, pieces))
    if sum(costs) - max(costs) > _BYTES_WITHOUT_SPARK:
        tasks.start_spark()
    # Threads would only wait for each other, as decoding holds the interpreter.
    count = tasks.count(sum(costs), _BYTES_IN_TASK) if tasks.has_spark else 1
    work = partial(decode_task, lake=lake, run=run, forgotten=forgotten)
    decoded = Decoded()
    for done in tasks.map(work, share_out(pieces, count)):
        decoded.add(done)
    if decoded.failures:
        raise OperationError(min(decoded.failures))
    return decoded


def decode_task(pieces: list[Piece], lake: str, run: str, forgotten: Forgotten) -> Decoded:
    done = Decoded()
    name = f"part-{run}-{uuid.uuid4().hex}.snappy.parquet"
    with ExitStack() as stack:
        outputs = {
            table.name: _Output(table, f"{lake}/{table.name}/{name}", stack) for table in DECODED
        }
        try:
            for table, batch in read_pieces(
                ((p, settings_of(p.options)) for p in pieces), done.tallies
            ):
                outputs[table.name].add(forgotten.scrub(batch))
        except InputError as problem:
            done.problems.append(str(problem))
        except OperationError as failure:
            done.failures.append(str(failure))
        for output in outputs.values():
            output.flush()
    for table, output in zip(DECODED, outputs.values(), strict=True):
        if output.written:
            size = output.system.get_file_info(output.path).size
            done.written[table.name] = [Part(name, size, output.written)]
    return done


class _Output:
    """One task's Parquet file for one table."""

    def __init__(self, table: Table, location: str, stack: ExitStack) -> None:
        self.system, self.path = storage.filesystem(location)
        self.written = 0
        self._schema, self._stack = table.schema, stack
        self._batches: list[pa.RecordBatch] = []
        self._writer: pq.ParquetWriter | None = None

    def add(self, batch: pa.RecordBatch) -> None:
        self._batches.append(batch)
        if sum(batch.nbytes for batch in self._batches) >= _GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        group, self._batches = pa.Table.from_batches(self._batches, self._schema), []
        if len(group):
            self._open().write_table(group)
            self.written += len(group)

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
