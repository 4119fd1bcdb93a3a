"""A dump that is a table: delimited text or Parquet, read in batches."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import IO, cast

import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.packing.delimited import Batch, DelimitedText, as_utf8
from spillover_graphlib.packing.streams import Chunks, Damaged, Salvage, Unsound, exhaust
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import layout
from spillover_graphlib.tabular.cells import CellError
from spillover_graphlib.tabular.names import find_column
from spillover_graphlib.tabular.times import date_order
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.records import NotADump
from spillover_jobs.readers.tables.columns import TIMES, typed
from spillover_jobs.readers.tables.dialects import NO_TABLE, expected_headings, match_header
from spillover_jobs.readers.tables.rows import Row, RowReader

_BATCH_ROWS = 8_192


def read_parquet(
    file: IO[bytes], settings: Settings, findings: Findings, salvage: Salvage | None
) -> None:
    """A field of a struct is a column of its own, such as `user.id_str`. A `salvage` leaves out
    each row group that is damaged; without one, damage raises Unsound."""
    import pyarrow.parquet as pq

    def tables(group: int) -> Iterator[pa.Table]:
        wanted = [header[at] for at in {*places.values()}]
        with _as_damage(salvage):
            for batch in parquet.iter_batches(_BATCH_ROWS, [group], wanted):
                batch.validate(full=True)
                yield _flattened(pa.table(batch))

    def batches() -> Iterator[Batch]:
        first = 1
        for group in range(parquet.num_row_groups):
            try:
                if salvage is not None:
                    exhaust(tables(group))
                for flat in tables(group):
                    columns = {field: flat[header[at]] for field, at in places.items()}
                    yield Batch(columns, lambda row, first=first: (first + row, None))  # type: ignore[misc]
                    first += len(flat)
            except Damaged as damage:
                rows = parquet.metadata.row_group(group).num_rows
                findings.tally.cut += 1
                findings.reject(first, f"{damage}, in the {rows:,} rows from here", b"")
                cast(Salvage, salvage).lost_bytes += (
                    size * rows // max(parquet.metadata.num_rows, 1)
                )
                first += rows

    size = file.seek(0, os.SEEK_END)
    try:
        with _as_damage(salvage):
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            header = _flattened(parquet.schema_arrow.empty_table()).column_names
    except Damaged:
        cast(Salvage, salvage).lost_bytes += size
        raise
    name, places = _places(header, settings, findings)
    try:
        _read_batches(batches(), RowReader(name, set(places)), settings.read, findings)
    except pa.ArrowException as error:
        raise InputError(f"A column has a type that cannot be read ({error}).") from None


@contextmanager
def _as_damage(salvage: Salvage | None) -> Iterator[None]:
    """Arrow raises OSError for bad bytes. The file itself raises none when it cannot be fetched."""
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        kind = Unsound if salvage is None else Damaged
        raise kind(f"the Parquet file cannot be read ({error})") from None


def _flattened(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def table_layout(head: bytes, settings: Settings) -> layout.Layout:
    try:
        return layout.sniff(
            as_utf8(head[: layout.HEAD_BYTES], settings.read.encoding),
            settings.read.model_copy(update={"encoding": "utf-8"}),
            expected_headings(settings.ingest.columns),
        )
    except InputError:
        raise NotADump(NO_TABLE) from None


def read_delimited(
    head: bytes, chunks: Chunks, settings: Settings, findings: Findings, first_line: int = 1
) -> None:
    """`head` is the start of the file, and `chunks` are its bytes from `first_line` on."""
    found = table_layout(head, settings)
    name, places = _places(found.header, settings, findings)
    text = DelimitedText(found, places, findings.reject)
    batches = text.batches(chunks, settings.read.encoding, first_line)
    filled = (batch for batch in batches if len(batch.columns["text"]))
    _read_batches(filled, RowReader(name, set(places)), settings.read, findings)
    findings.tally.blank_lines += text.blank_lines
    findings.tally.cut += text.is_cut


def _places(
    header: Sequence[str], settings: Settings, findings: Findings
) -> tuple[str, dict[str, int]]:
    name, places = match_header(header, settings.ingest.columns)
    own = settings.ingest.sentiment_column
    if own and (heading := find_column(own, header, "Its header")) is not None:
        places["sentiment"] = header.index(heading)
    findings.tally.formats.add(name)
    return name, places


def _read_batches(
    batches: Iterator[Batch], reader: RowReader, settings: ReadSettings, findings: Findings
) -> None:
    """Batches whose dates could be day-first or month-first wait for one that settles it."""
    waiting: list[Batch] = []
    doubt = None
    for batch in batches:
        waiting.append(batch)
        settings = _with_date_order(batch, settings)
        if doubt is None or settings.date_order:
            try:
                while waiting:
                    _read_batch(waiting[0], reader, settings, findings)
                    del waiting[0]
            except CellError as error:
                doubt = InputError(f"Line {waiting[0].origin(error.row)[0]}: {error}")
                if settings.date_order:
                    break
    if waiting and doubt:
        raise doubt


def _with_date_order(batch: Batch, settings: ReadSettings) -> ReadSettings:
    for field in TIMES:
        column = batch.columns.get(field)
        if settings.date_order or column is None or not str(column.type).endswith("string"):
            continue
        if not str(column[0])[:4].isdigit() and (order := date_order(column)):
            return settings.model_copy(update={"date_order": order})
    return settings


def _read_batch(
    batch: Batch, reader: RowReader, settings: ReadSettings, findings: Findings
) -> None:
    columns = {field: typed(field, column, settings) for field, column in batch.columns.items()}
    values = [
        columns[field].to_pylist() if field in columns else repeat(None)
        for field in Row.__struct_fields__
    ]
    given = batch.columns.get("retweeted_tweet_id")
    marked = repeat(None) if given is None else typed("replied_to", given, settings).to_pylist()
    for at, (row, mark) in enumerate(zip(map(Row, *values), marked, strict=False)):
        try:
            items = reader.items(row, mark is not None)
        except ValueError as error:
            line, raw = batch.origin(at)
            findings.reject(line, str(error), (raw or repr(row)).encode())
        else:
            if row.tweet_id is None:
                findings.tally.derived_ids += 1
            findings.add(items)
