"""A dump that is a table: delimited text or Parquet, read in batches."""

import csv
import io
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from operator import itemgetter
from typing import IO, NamedTuple

import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import layout
from spillover_graphlib.tabular.cells import CellError, Column
from spillover_graphlib.tabular.names import find_column
from spillover_graphlib.tabular.times import date_order
from spillover_jobs.readers.dialects import expected_headings, match_header
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.records import LARGEST_RECORD, Damaged, NotADump
from spillover_jobs.readers.streams import Chunks, whole_lines
from spillover_jobs.readers.table_columns import TIMES, typed
from spillover_jobs.readers.table_rows import Row, RowReader

_BATCH_ROWS = 8_192
_LONGEST_ROW_LINES = 1_000


class _Batch(NamedTuple):
    lines: Sequence[int]
    columns: dict[str, Column]
    raw: Sequence[str] | None = None


def read_parquet(file: IO[bytes], settings: Settings, findings: Findings) -> None:
    import pyarrow.parquet as pq

    def batches() -> Iterator[_Batch]:
        row = 1
        for batch in parquet.iter_batches(
            _BATCH_ROWS, columns=[header[at] for at in {*places.values()}]
        ):
            columns = {field: batch[header[at]] for field, at in places.items()}
            yield _Batch(range(row, row + len(batch)), columns)
            row += len(batch)

    try:
        parquet = pq.ParquetFile(file)
        header = parquet.schema_arrow.names
        name, places = _places(header, settings, findings)
        _read_batches(batches(), RowReader(name, set(places)), settings.read, findings)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise Damaged(f"the Parquet file cannot be read ({error})") from None


def read_delimited(head: bytes, chunks: Chunks, settings: Settings, findings: Findings) -> None:
    try:
        found = layout.sniff(head, settings.read, expected_headings(settings.ingest.columns))
    except InputError:
        raise NotADump("neither JSON nor a table of tweets") from None
    name, places = _places(found.header, settings, findings)
    lines = islice(_text_lines(chunks, settings.read), found.skip_lines, None)
    rows, pick = _rows(lines, found, findings), itemgetter(*places.values())

    def batches() -> Iterator[_Batch]:
        while batch := [(at, pick(cells), raw) for at, cells, raw in islice(rows, _BATCH_ROWS)]:
            numbers, cells, raw = zip(*batch, strict=True)
            columns = (pa.array(column, pa.large_string()) for column in zip(*cells, strict=True))
            yield _Batch(numbers, dict(zip(places, columns, strict=True)), raw)

    _read_batches(batches(), RowReader(name, set(places)), settings.read, findings)


def _places(
    header: Sequence[str], settings: Settings, findings: Findings
) -> tuple[str, dict[str, int]]:
    name, places = match_header(header, settings.ingest.columns)
    own = settings.ingest.sentiment_column
    if own and (heading := find_column(own, header, "Its header")) is not None:
        places["sentiment"] = header.index(heading)
    findings.tally.formats.add(name)
    return name, places


def _text_lines(chunks: Chunks, settings: ReadSettings) -> Iterator[str]:
    """Lines of text. The first bytes that are not ASCII decide the encoding."""
    encoding = settings.encoding
    for block in whole_lines(chunks, (b"\n", b"\r")):
        if encoding is None and not block.isascii():
            encoding = layout.decode(block, settings)[1]
        yield from io.StringIO(block.decode(encoding or "ascii", "replace"), newline="")


def _rows(
    lines: Iterator[str], found: layout.Layout, findings: Findings
) -> Iterator[tuple[int, list[str], str]]:
    """Sound rows, with their line and text. After an open quote, the next line is read anew."""
    taken: list[str] = []
    again: deque[str] = deque()

    def feed() -> Iterator[str]:
        size = 0
        while (text := again.popleft() if again else next(lines, None)) is not None:
            size = len(text) + (size if taken else 0)
            taken.append(text)
            if size > LARGEST_RECORD or len(taken) > _LONGEST_ROW_LINES:
                raise csv.Error("the row is too long")
            yield text

    header, line = list(found.header), found.skip_lines + 1
    width, least = len(header), max(at for at, heading in enumerate(header) if heading) + 1
    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=found.separator, skipinitialspace=True, strict=True
            ):
                raw = "".join(taken)
                if not any(map(str.strip, cells)) or (
                    cells[-1] == header[-1] and cells[1:] == header[1:]
                ):
                    findings.tally.blank_lines += 1
                elif len(cells) == width or (len(cells) >= least and not any(cells[width:])):
                    yield line, cells, raw
                else:
                    reason = f"it has {len(cells)} cells, and the header {width}"
                    findings.reject(line, reason, raw.encode())
                line += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            findings.reject(
                line, f"it is cut short or has a stray quote ({error})", taken[0].encode()
            )
            again.extendleft(reversed(taken[1:]))
            line += 1
            taken.clear()
        except Damaged as damage:
            findings.tally.cut += 1
            findings.reject(
                line, damage.args[0], "".join(taken).encode() + b"".join(damage.args[1:])
            )
            return


def _read_batches(
    batches: Iterator[_Batch], reader: RowReader, settings: ReadSettings, findings: Findings
) -> None:
    """Batches whose dates could be day-first or month-first wait for one that settles it."""
    waiting: list[_Batch] = []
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
                doubt = InputError(f"Line {waiting[0].lines[error.row]}: {error}")
                if settings.date_order:
                    break
    if waiting and doubt:
        raise doubt


def _with_date_order(batch: _Batch, settings: ReadSettings) -> ReadSettings:
    for field in TIMES:
        column = batch.columns.get(field)
        if settings.date_order or column is None or not str(column.type).endswith("string"):
            continue
        if not str(column[0])[:4].isdigit() and (order := date_order(column)):
            return settings.model_copy(update={"date_order": order})
    return settings


def _read_batch(
    batch: _Batch, reader: RowReader, settings: ReadSettings, findings: Findings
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
            raw = batch.raw[at] if batch.raw else repr(row)
            findings.reject(batch.lines[at], str(error), raw.encode())
        else:
            findings.tally.derived_ids += row.tweet_id is None
            findings.add(items)
