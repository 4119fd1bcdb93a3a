"""A dump that is read as a table, in batches: delimited text, Parquet, or JSON of unknown shape."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import IO, Any, cast

import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.packing.delimited import Batch, DelimitedText, as_utf8
from spillover_graphlib.packing.streams import (
    LARGEST_RECORD,
    Chunks,
    Damaged,
    Salvage,
    Unsound,
    exhaust,
)
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import layout
from spillover_graphlib.tabular.cells import CellError, count, matches
from spillover_graphlib.tabular.names import find_column
from spillover_graphlib.tabular.times import date_order
from spillover_jobs.readers.findings import Findings
from spillover_jobs.readers.json.dump import NO_FORMAT, JsonDump, reason_of
from spillover_jobs.readers.json.mending import mended, parsed
from spillover_jobs.readers.records import NotADump, Records
from spillover_jobs.readers.tables.columns import TIMES, typed_fields
from spillover_jobs.readers.tables.dialects import Match, expected_headings, match_header
from spillover_jobs.readers.tables.nested import as_records, as_rows, holds_objects
from spillover_jobs.readers.tables.recognition import NO_TABLE, describe, recognise
from spillover_jobs.readers.tables.rows import RowReader

_BATCH_ROWS = 8_192
_SAMPLE_BYTES = 1 << 19
_SAMPLE_ROWS = 1_000
_SAMPLE_RECORDS = 20
_RECORDS = "pandas"
"""The format of a table whose rows are the JSON records of another."""
_LETTERS = re.compile(r"[^\W\d_]{2}")
_TEXT_HINT = re.compile(r"(?i)text|content|body|message|tweet|post|caption|sentence|snippet")


def read_parquet(
    file: IO[bytes], settings: Settings, findings: Findings, salvage: Salvage | None
) -> None:
    """A field of a struct is a column of its own, such as `user.id_str`. A `salvage` leaves out
    each row group that is damaged; without one, damage raises Unsound."""
    import pyarrow.parquet as pq

    def tables(group: int, places: dict[str, int]) -> Iterator[pa.Table]:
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
                    exhaust(tables(group, match.places))
                for flat in tables(group, match.places):
                    columns = {field: flat[header[at]] for field, at in match.places.items()}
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

    def sample() -> list[list[Any]]:
        for group in range(parquet.num_row_groups):
            with suppress(Damaged):
                for flat in tables(group, _every(header)):
                    return [flat[name][:_SAMPLE_ROWS].to_pylist() for name in header]
        return [[] for _ in header]

    size = file.seek(0, os.SEEK_END)
    try:
        with _as_damage(salvage):
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            header = _flattened(parquet.schema_arrow.empty_table()).column_names
    except Damaged:
        cast(Salvage, salvage).lost_bytes += size
        raise
    match = _match(header, sample, settings, findings)
    try:
        _read(batches(), match, header, settings, findings)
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

    def sample() -> list[list[Any]]:
        start = head[: head.rfind(b"\n", 0, _SAMPLE_BYTES) + 1] if head[_SAMPLE_BYTES:] else head
        whole = DelimitedText(found, _every(found.header), lambda *_: None)
        first = next(whole.batches(iter([start]), settings.read.encoding), None)
        return _first_values(first, found.header)

    found = table_layout(head, settings)
    match = _match(found.header, sample, settings, findings)
    text = DelimitedText(found, match.places, findings.reject)
    batches = text.batches(chunks, settings.read.encoding, first_line)
    _read(batches, match, found.header, settings, findings)
    findings.tally.blank_lines += text.blank_lines
    findings.tally.cut += text.is_cut


def read_objects(
    opening: list[tuple[int, bytes]], rest: Records, settings: Settings, findings: Findings
) -> None:
    """JSON records of no known format, as rows. Raises NotADump before it touches `rest`."""
    own = settings.ingest.columns.model_dump(exclude_none=True)
    split = partial(as_rows, text=own.get("text"), is_whole_file=len(opening) == 1)
    rows = [row for _, _, row in _object_rows(iter(opening), split, Findings())]
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    # A record may leave out a field that it has no value for.
    if own.get("text") in header:
        header += [
            name for name in dict.fromkeys(own.values()) if not find_column(name, header, "")
        ]
    hinted = list(filter(_TEXT_HINT.search, header))
    texts = (row.get(name, "") for row in rows for name in hinted)
    if own.get("text") not in header and not any(map(_LETTERS.search, texts)):
        raise NotADump(NO_FORMAT)

    def batches() -> Iterator[Batch]:
        remaining = _object_rows(chain(opening, rest), split, findings)
        while part := list(islice(remaining, _BATCH_ROWS)):
            columns = {
                field: pa.array([row.get(header[at], "") for *_, row in part], pa.large_string())
                for field, at in match.places.items()
            }
            yield Batch(columns, partial(_origin, part))

    def sample() -> list[list[Any]]:
        return [[row.get(name, "") for row in rows[:_SAMPLE_ROWS]] for name in header]

    try:
        match = _match(header, sample, settings, findings, f"{NO_FORMAT}, with the fields")
    except NotADump as what:
        is_other_json = str(what) == NO_TABLE or (len(rows) == 1 and not own)
        raise NotADump(NO_FORMAT if is_other_json else what) from None
    _read(batches(), match, header, settings, findings)


def _origin(rows: list[tuple[int, bytes, Any]], at: int) -> tuple[int, str]:
    return rows[at][0], rows[at][1].decode(errors="replace")


def _object_rows(
    records: Records, split: Callable[[Any], Iterator[dict[str, str]]], findings: Findings
) -> Iterator[tuple[int, bytes, dict[str, str]]]:
    line = 0
    try:
        for line, raw in records:
            if not raw.strip():
                findings.tally.blank_lines += 1
                continue
            try:
                if len(raw) > LARGEST_RECORD:
                    raise ValueError(f"it is larger than {LARGEST_RECORD >> 20} MB")
                rows = list(split(parsed(mended(raw) if b'"$' in raw else raw)[0]))
            except (ValueError, RecursionError) as error:
                findings.reject(line, reason_of(error), raw)
            else:
                yield from ((line, raw, row) for row in rows)
    except Damaged as damage:
        findings.tally.cut += 1
        findings.reject(line + 1, damage.args[0], b"".join(damage.args[1:]))


def _every(header: Sequence[str]) -> dict[str, int]:
    return {str(at): at for at in range(len(header))}


def _first_values(batch: Batch | None, header: Sequence[str]) -> list[list[Any]]:
    if batch is None:
        return [[] for _ in header]
    return [column[:_SAMPLE_ROWS].to_pylist() for column in batch.columns.values()]


def _match(
    header: Sequence[str],
    sample: Callable[[], list[list[Any]]],
    settings: Settings,
    findings: Findings,
    what: str = "a table with an unknown header",
) -> Match:
    """By the header if that is known, and else by the first rows, which `sample` gives."""
    match = match_header(header, settings.ingest.columns)
    if match is None or match.is_loose:
        values = sample()
        if match is None or holds_objects(header):
            records = islice(as_records(header, values), _SAMPLE_RECORDS)
            if any(map(JsonDump(Findings(), settings).holds_tweets, records)):
                return Match(_RECORDS, _every(header))
        texts = [["" if value is None else str(value) for value in each] for each in values]
        try:
            found = recognise(header, texts, settings.ingest.columns, settings.read, what)
        except NotADump:
            if match is None:
                raise
        else:
            known = match.places if match else {}
            more = {field: at for field, at in found.places.items() if at not in known.values()}
            if match is None or more.keys() - known.keys():
                match = Match(found.name, (more if match else found.places) | known)
                findings.tally.layouts.add(describe(header, match.places))
    own = settings.ingest.sentiment_column
    if own and (heading := find_column(own, header, "Its header")) is not None:
        match.places["sentiment"] = header.index(heading)
    findings.tally.formats.add(match.name)
    return match


def _read(
    batches: Iterator[Batch],
    match: Match,
    header: Sequence[str],
    settings: Settings,
    findings: Findings,
) -> None:
    filled = (batch for batch in batches if len(next(iter(batch.columns.values()))))
    if match.name != _RECORDS:
        _read_batches(filled, match, settings.read, findings)
        return
    findings.tally.formats.add(_RECORDS)
    JsonDump(findings, settings).read_records(
        (batch.origin(row)[0], record)
        for batch in filled
        for row, record in enumerate(
            as_records(header, [column.to_pylist() for column in batch.columns.values()])
        )
    )


def _read_batches(
    batches: Iterator[Batch], match: Match, settings: ReadSettings, findings: Findings
) -> None:
    """Batches whose dates could be day-first or month-first wait for one that settles it."""
    reader, doubt = RowReader(match.name, findings), None
    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        settings = _with_date_order(batch, settings, match)
        if doubt is None or settings.date_order:
            try:
                while waiting:
                    fields = typed_fields(waiting[0].columns, settings)
                    reader.read(fields, partial(_reject, waiting.pop(0), findings))
            except CellError as error:
                doubt = InputError(f"Line {(waiting or [batch])[0].origin(error.row)[0]}: {error}")
                if settings.date_order:
                    break
    if waiting and doubt:
        raise doubt


def _with_date_order(batch: Batch, settings: ReadSettings, match: Match) -> ReadSettings:
    for field in TIMES:
        column = batch.columns.get(field)
        if settings.date_order or column is None or not str(column.type).endswith("string"):
            continue
        may_tell = count(matches(column[:: max(len(column) // 256, 1)], r"\s*\d\d?[-/. ].*"))
        if may_tell and (order := date_order(column)):
            return settings.model_copy(update={"date_order": order})
    return settings.model_copy(update={"date_order": settings.date_order or match.date_order})


def _reject(batch: Batch, findings: Findings, row: int, reason: str) -> None:
    line, raw = batch.origin(row)
    cells = {field: column[row].as_py() for field, column in batch.columns.items()}
    findings.reject(line, reason, (raw or repr(cells)).encode())
