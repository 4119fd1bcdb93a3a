"""A delimited file as columns of text, each row traceable to its line."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.cells import PADDING, count, shown, tidy
from spillover_graphlib.tabular.layout import Record, decode, find_layout, records

_BATCH_ROWS = 65_536
_TOTALS = r"(?i)(grand )?totals?:?\t[^a-z]+"


class DelimitedFile:
    """A file's content; `expected` are names that its header may hold."""

    def __init__(self, content: bytes, settings: ReadSettings, expected: Iterable[str]) -> None:
        self._text, encoding = decode(content, settings)
        self.layout = find_layout(self._text, encoding, settings, expected)
        self._pad = settings.pad_short_rows
        self._nothing = frozenset(("", "-", "–", "—", *settings.missing))

    def read(self) -> pa.Table:
        """The tidy text of every row that holds data."""
        columns = self._read_regular() or self._read_irregular()
        table = self._data_rows([tidy(column) for column in columns])
        last = [cell for column in table[-1:].columns for cell in column.to_pylist() if cell]
        if re.fullmatch(_TOTALS, "\t".join(last)):
            raise InputError(
                f"Its last row, {self.place(len(table) - 1)}, holds totals. Remove it."
            )
        return table

    def place(self, row: int) -> str:
        """Where a row of `read` is in the file."""
        return f"line {next(islice(self._rows(), row, None))[0]}"

    def _read_regular(self) -> list[pa.ChunkedArray] | None:
        """Arrow's fast reading, unless rows differ in length or quotes need a closer look."""
        text, separator = self._text, self.layout.separator
        quoted = '"' in text
        if separator == " " or (quoted and f'{separator} "' in text):
            return None
        names = [str(at) for at in range(len(self.layout.header))]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=self.layout.skip_lines),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
        except pa.ArrowInvalid:
            return None
        # Arrow lets a quote that is never closed swallow the rows after it.
        if quoted and any(count(pc.match_substring_regex(c, "[\r\n]")) for c in table.columns):
            return None
        return table.columns

    def _read_irregular(self) -> list[pa.ChunkedArray]:
        rows = map(self._fitted, self._rows(strict=True))
        chunks: list[list[pa.Array]] = [[] for _ in self.layout.header]
        while batch := list(islice(rows, _BATCH_ROWS)):
            for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
                column.append(pa.array(cells, pa.large_string()))
        return [pa.chunked_array(column, pa.large_string()) for column in chunks]

    def _rows(self, *, strict: bool = False) -> Iterator[Record]:
        """The rows that hold data, each with the line on which it starts."""
        header, start = list(self.layout.header), self.layout.skip_lines + 1
        try:
            for end, cells in records(
                self._text, self.layout.separator, self.layout.skip_lines, strict=strict
            ):
                cells = [cell.strip(PADDING) for cell in cells]
                if not self._nothing.issuperset(cells) and cells != header:
                    yield start, cells
                start = end + 1
        except csv.Error as error:
            raise InputError(
                f"The row on line {start} has a stray quote or an overlong "
                f'cell ({error}). Close the quote, and write a quote within a cell as "".'
            ) from None

    def _fitted(self, record: Record) -> list[str]:
        """A row as wide as the header; blank cells and headings at the end do not count."""
        (line, cells), header = record, self.layout.header
        width = len(header)
        if len(cells) == width:
            return cells
        if any(cells[width:]):
            fix = "Put quotes round any cell that holds the separator, or set read.separator."
        elif any(header[len(cells) :]) and not self._pad:
            fix = "Complete or remove it; if only blanks are cut off, set read.pad_short_rows=true."
        else:
            return cells[:width] + [""] * (width - len(cells))
        raise InputError(
            f"The header has {width} cells, but the row on line {line}, which begins "
            f"{shown(cells[0])}, has {len(cells)}. {fix}"
        )

    def _data_rows(self, columns: list[pa.ChunkedArray]) -> pa.Table:
        """Without empty rows, and without the headers that joining files leaves in the middle."""
        header = self.layout.header
        empty = _rows_among(columns, [self._nothing] * len(columns))
        unwanted = pc.or_(empty, _rows_among(columns, [{heading} for heading in header]))
        table = pa.table(columns, names=header)
        return table.filter(pc.invert(unwanted)) if count(unwanted) else table


def _rows_among(columns: list[pa.ChunkedArray], values: Sequence[Set[str]]) -> pa.ChunkedArray:
    """Whether every cell of a row is among the values given for its column."""
    found = None
    for column, allowed in zip(columns, values, strict=True):
        fits = pc.is_in(column, pa.array([value or None for value in allowed], column.type))
        found = fits if found is None else pc.and_(found, fits)
        if not count(found):
            break
    return found
