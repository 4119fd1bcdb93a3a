"""Decoding dumps in Python, inside Spark.

One pass over a file feeds four tables, so a task gives all of their rows in one schema, each with
the name of its `table`, and last a report of its counts.
"""

import heapq
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import pyarrow as pa

from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.schemas.table import STRING, Table
from spillover_jobs.forget.forgotten import Forgotten
from spillover_jobs.ingest.inventory import Reading, settings_of
from spillover_jobs.readers.batches import RAW_TABLES, read_pieces
from spillover_jobs.readers.files import Span
from spillover_jobs.readers.findings import Tally

if TYPE_CHECKING:  # A process that only decodes is spared the import.
    from pyspark.sql import DataFrame

    from spillover_jobs.spark.engine import Engine

SPAN_BYTES = 64 << 20
_BYTES_IN_TASK = 32 << 20
_BYTES_WORTH_PROCESSES = 8 << 20
_BYTES_PER_FILE = 8_192
"""What opening a file costs, in bytes read."""
_UNION = pa.schema(
    {field.name: field.type for table in RAW_TABLES for field in table.columns}
    | {"report": STRING, "table": STRING}
)


class Piece(NamedTuple):
    """A file, or a span of one."""

    path: str
    checksum: str
    options: str
    size: int
    span: Span | None = None


class Report(msgspec.Struct):
    """What a task did. Errors travel as values, since Spark would wrap them in its own."""

    tallies: dict[str, Tally] = {}
    tables: set[str] = set()
    bad_input: str | None = None
    failure: str | None = None


class Decoded(NamedTuple):
    rows: dict[Table, "DataFrame"]
    """The new rows of each raw table that has any."""
    tallies: dict[str, Tally]
    """By path."""


def decode(engine: "Engine", readings: list[Reading], forgotten: Forgotten) -> Decoded:
    pieces = [piece for reading in readings for piece in pieces_of(reading)]
    if not pieces:
        return Decoded({}, {})
    costs = list(map(_cost, pieces))
    heavy = sum(costs) - max(costs) > _BYTES_WORTH_PROCESSES
    rounds = sum(costs) // (engine.cores * _BYTES_IN_TASK) + 1
    shares = share_out(pieces, engine.cores * rounds if heavy else 1)
    tasks = engine.spark.range(0, len(shares), 1, len(shares))
    found = engine.map_batches(tasks, partial(_decode, shares, forgotten), _UNION, heavy=heavy)
    staged = engine.keep(found, partition_by=["table"])

    texts = staged.where(staged["table"] == "reports").select("report").collect()
    reports = [msgspec.json.decode(text, type=Report) for (text,) in texts]
    if failures := [report.failure for report in reports if report.failure]:
        raise OperationError(min(failures))
    if problems := [report.bad_input for report in reports if report.bad_input]:
        raise InputError(min(problems))
    tallies: dict[str, Tally] = {}
    for report in reports:
        for path, tally in report.tallies.items():
            tallies.setdefault(path, Tally()).add(tally)
    rows = {
        table: staged.where(staged["table"] == table.name).select(table.schema.names)
        for table in RAW_TABLES
        if any(table.name in report.tables for report in reports)
    }
    return Decoded(rows, tallies)


def pieces_of(reading: Reading) -> list[Piece]:
    """A large, uncompressed dump of lines in spans; any other file whole."""
    file = reading.file
    whole = Piece(*reading.key, reading.options, file.size)
    if file.size < 2 * SPAN_BYTES or reading.why_no_dump():
        return [whole]
    from spillover_jobs.readers.spans import spans_of  # The table readers are slow to import.

    spans = spans_of(file.path, file.size, SPAN_BYTES, settings_of(reading.options))
    return [whole._replace(size=span.end - span.start, span=span) for span in spans] or [whole]


def share_out(pieces: list[Piece], most: int) -> list[list[Piece]]:
    """Tasks of even size: largest piece first, to the emptiest."""
    tasks: list[list[Piece]] = [[] for _ in pieces[:most]]
    loads = [(0, task) for task in range(len(tasks))]
    for piece in sorted(pieces, key=_cost, reverse=True):
        load, task = loads[0]
        tasks[task].append(piece)
        heapq.heapreplace(loads, (load + _cost(piece), task))
    return tasks


def _cost(piece: Piece) -> int:
    return piece.size + _BYTES_PER_FILE


def _decode(
    shares: list[list[Piece]], forgotten: Forgotten, tasks: pa.RecordBatch
) -> Iterator[pa.RecordBatch]:
    report = Report()
    pieces = (piece for task in tasks["id"].to_pylist() for piece in shares[task])
    try:
        pairs = ((piece, settings_of(piece.options)) for piece in pieces)
        for table, batch in read_pieces(pairs, report.tallies):
            report.tables.add(table.name)
            yield _in_union(table.name, forgotten.scrub(batch))
    except InputError as problem:
        report.bad_input = str(problem)
    except OperationError as failure:
        report.failure = str(failure)
    yield _in_union("reports", pa.record_batch({"report": [msgspec.json.encode(report).decode()]}))


def _in_union(table: str, rows: pa.RecordBatch) -> pa.RecordBatch:
    given = dict(zip(rows.schema.names, rows.columns, strict=True))
    given["table"] = pa.repeat(table, len(rows))
    columns = [given.get(field.name, pa.nulls(len(rows), field.type)) for field in _UNION]
    return pa.record_batch(columns, schema=_UNION)
