"""A delimited file as columns of text, each row traceable to its line."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.cells import PADDING, count, shown, tidy
from spillover_graphlib.tabular.layout import Layout, Record, decode, find_layout, records

_BATCH_ROWS = 65_536


def read_delimited(
    content: bytes, settings: ReadSettings, expected: Iterable[str]
) -> tuple[pa.Table, Layout, Callable[[int], str]]:
    """The tidy text of every row that holds data, the layout, and a row's place in the file."""
    text, encoding = decode(content, settings)
    layout = find_layout(text, encoding, settings, expected)
    columns = _read_regular(text, layout) or _read_irregular(text, layout)
    table = _data_rows([tidy(column) for column in columns], layout)

    def place(row: int) -> str:
        return f"line {next(islice(_rows(text, layout), row, None))[0]}"

    last = [cell for column in table[-1:].columns for cell in column.to_pylist() if cell]
    if last and len(last) < table.num_columns and re.fullmatch(r"(?i)(grand )?totals?:?", last[0]):
        raise InputError(f"Its last row, {place(len(table) - 1)}, holds totals. Remove that row.")
    return table, layout, place


def _read_regular(text: str, layout: Layout) -> list[pa.ChunkedArray] | None:
    """Arrow's fast reading, unless rows differ in length or their quoting needs a closer look."""
    quoted = '"' in text
    if layout.separator == " " or (quoted and f'{layout.separator} "' in text):
        return None
    names = [str(at) for at in range(len(layout.header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=layout.skip_lines),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow lets a quote that is never closed swallow the rows after it.
    if quoted and any(count(pc.match_substring_regex(c, "[\r\n]")) for c in table.columns):
        return None
    return table.columns


def _read_irregular(text: str, layout: Layout) -> list[pa.ChunkedArray]:
    width = len(layout.header)
    rows = (_fitted(record, width) for record in _rows(text, layout, strict=True))
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.large_string()))
    return [pa.chunked_array(column, pa.large_string()) for column in chunks]


def _rows(text: str, layout: Layout, *, strict: bool = False) -> Iterator[Record]:
    """The rows that hold data, each with the line on which it starts."""
    skipped = re.match(rf"(?:[^\r\n]*(?:\r\n?|\n|$)){{{layout.skip_lines}}}", text)
    body = text[skipped.end() if skipped else 0 :]
    header, start = list(layout.header), layout.skip_lines + 1
    try:
        for end, cells in records(body, layout.separator, strict=strict):
            cells = [cell.strip(PADDING) for cell in cells]
            if any(cells) and cells != header:
                yield start, cells
            start = layout.skip_lines + end + 1
    except csv.Error as error:
        raise InputError(
            f"The row on line {start} has a stray quote or an overlong cell ({error}). "
            'Close the quote, and write a quote within a cell as "".'
        ) from None


def _fitted(record: Record, width: int) -> list[str]:
    """A row as wide as the header. Spreadsheets add and drop blank cells at the end of a row."""
    line, cells = record
    if any(cells[width:]):
        raise InputError(
            f"The row on line {line} has {len(cells)} cells, but the header has {width}. Put "
            "quotes round any cell that holds the separator, or set read.separator."
        )
    if len(cells) == 1 < width:
        raise InputError(
            f"The row on line {line} has only {shown(cells[0])}, but the header has {width} "
            "cells. Complete the row, or remove it if it is a note."
        )
    return cells[:width] + [""] * (width - len(cells))


def _data_rows(columns: list[pa.ChunkedArray], layout: Layout) -> pa.Table:
    """Without empty rows, and without the headers that joining files leaves in the middle."""
    is_header = (
        pc.fill_null(pc.equal(column, heading), not heading)
        for column, heading in zip(columns, layout.header, strict=True)
    )
    unwanted = pc.or_(reduce(pc.and_, map(pc.is_null, columns)), reduce(pc.and_, is_header))
    table = pa.table(columns, names=layout.header)
    return table.filter(pc.invert(unwanted)) if count(unwanted) else table
