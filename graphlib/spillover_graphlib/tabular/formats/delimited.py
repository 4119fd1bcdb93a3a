"""A delimited file as columns, each row traceable to its line."""

import io
import mmap
import re
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spillover_graphlib.cores import in_threads
from spillover_graphlib.errors import InputError
from spillover_graphlib.packing.delimited import Batch, DelimitedText
from spillover_graphlib.packing.streams import file_chunks
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import numbers
from spillover_graphlib.tabular.cells import PADDING, Column, count, is_text, tidy
from spillover_graphlib.tabular.formats.raw import RawTable
from spillover_graphlib.tabular.layout import HEAD_BYTES, decode, sniff
from spillover_graphlib.tabular.missing import is_number
from spillover_graphlib.tabular.names import names_a_code, normalise

_BLOCK_BYTES = 1 << 22
_ROW_FIXES = (
    'Put quotes round any cell that holds the separator, and write a quote within a cell as "". '
    "If only blank cells at its end are cut off, set read.pad_short_rows=true."
)
_TOTALS = r"(?i)(grand )?totals?:?\t[^a-z]+"


def read_delimited(
    content: bytes | mmap.mmap, settings: ReadSettings, expected: Sequence[str]
) -> RawTable:
    """Every row that holds data. `expected` are names that the header may hold."""
    file = _DelimitedFile(content, settings, expected)
    table = file.read()
    last = [str(cell) for column in table[-1:].columns for cell in column.to_pylist() if cell]
    if re.fullmatch(_TOTALS, "\t".join(last)):
        raise InputError(f"Its last row, {file.place(len(table) - 1)}, holds totals. Remove it.")
    return RawTable(table, file.layout.separator, file.place)


class _DelimitedFile:
    def __init__(
        self, content: bytes | mmap.mmap, settings: ReadSettings, expected: Sequence[str]
    ) -> None:
        self._content, self._settings, self._expected = content, settings, expected
        self.layout = sniff(content[:HEAD_BYTES], settings, expected)
        self._blanks = ["", *(word for word in settings.missing if not is_number(word))]
        self._nothing = frozenset(("-", "–", "—", *self._blanks))

    def read(self) -> pa.Table:
        columns = None
        if self.layout.encoding in ("utf-8", "ascii"):
            if decimals := self._decimal_columns():
                columns = self._read_regular(self._content, decimals)
            columns = columns or self._read_regular(self._content, set())
        table = pa.table(columns or self._read_irregular(), names=self.layout.header)
        is_data = self._is_data(table.columns)
        return table if count(is_data) == len(table) else table.filter(is_data)

    def place(self, row: int) -> str:
        """Where a row of `read` is in the file."""
        for batch in self._batches():
            rows = pc.indices_nonzero(self._is_data(list(batch.columns.values())))
            if row < len(rows):
                return f"line {batch.origin(rows[row].as_py())[0]}"
            row -= len(rows)
        return "the last line"

    def _decimal_columns(self) -> set[str]:
        """Columns of a large file that begin with plain decimal fractions, and need no text."""
        head = self._content[:HEAD_BYTES]
        if len(head) < HEAD_BYTES or self._settings.decimal == "comma":
            return set()
        kept = set(map(normalise, (*self._expected, *self._settings.text_columns)))
        first = self._read_regular(head[: head.rfind(b"\n")], set()) or []
        return {
            str(at)
            for at, column in enumerate(tidy(column, self._blanks) for column in first)
            if normalise(self.layout.header[at]) not in kept
            and not names_a_code(self.layout.header[at])
            and numbers.decimal_mark(column) == "point"
            and numbers.plain_numbers(column) is not None
        }

    def _read_regular(self, content: bytes | mmap.mmap, decimals: set[str]) -> list[Column] | None:
        """Arrow's fast reading, unless rows differ in length or quotes need a closer look."""
        separator, quoted = self.layout.separator, content.find(b'"', 0) >= 0
        names = [str(at) for at in range(len(self.layout.header))]
        types = {name: pa.float64() if name in decimals else pa.large_string() for name in names}
        with suppress(pa.ArrowInvalid):
            columns = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(
                    column_names=names, skip_rows=self.layout.skip_lines, block_size=_BLOCK_BYTES
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(
                    column_types=types, null_values=self._blanks, strings_can_be_null=True
                ),
            ).columns
            if separator != " " and not (quoted and any(in_threads(_has_doubtful_quotes, columns))):
                return columns
        return None

    def _read_irregular(self) -> list[Column]:
        batches = [batch.columns for batch in self._batches()]
        return [
            pa.chunked_array([batch[str(at)] for batch in batches], pa.large_string())
            for at in range(len(self.layout.header))
        ]

    def _batches(self) -> Iterator[Batch]:
        """The rows as the reader of dumps finds them, but a bad one stops the reading."""

        def refuse(line: int, fault: str, raw: bytes) -> None:
            cells = set(raw.decode().strip().split(self.layout.separator))
            if not self._nothing.issuperset(cells):
                raise InputError(f"The row on line {line} cannot be read: {fault}. {_ROW_FIXES}")

        places = {str(at): at for at in range(len(self.layout.header))}
        text = DelimitedText(self.layout, places, refuse, self._settings.pad_short_rows)
        content = decode(self._content[:], self._settings)[0].encode()
        return text.batches(file_chunks(io.BytesIO(content)), "utf-8")

    def _is_data(self, columns: list[Column]) -> Column:
        """False for empty rows, and for the headers that joining files leaves in the middle."""
        empty = _rows_among(columns, [self._nothing] * len(columns))
        repeated = _rows_among(columns, [{heading} for heading in self.layout.header])
        return pc.invert(pc.or_(empty, repeated))


def _has_doubtful_quotes(column: pa.ChunkedArray) -> bool:
    """Arrow overlooks a quote after a space, and lets one that is never closed swallow rows."""
    if not is_text(column):
        return False
    texts = (np.frombuffer(chunk.buffers()[2], np.uint8) for chunk in column.chunks)
    has_controls = any(text.min(initial=255) <= ord("\r") for text in texts)
    return count(pc.starts_with(column, ' "')) > 0 or (
        has_controls and count(pc.match_substring_regex(column, "[\r\n]")) > 0
    )


def _rows_among(columns: list[Column], values: Sequence[Set[str]]) -> Column:
    """Whether every cell of a row is among the values given for its column."""
    found = None
    for column, allowed in sorted(zip(columns, values, strict=True), key=lambda x: is_text(x[0])):
        if is_text(column):
            text = pc.fill_null(pc.utf8_trim(column, PADDING), "")
            fits = pc.is_in(text, pa.array(allowed, column.type))
        else:
            fits = pc.and_(pc.is_null(column), "" in allowed)
        found = fits if found is None else pc.and_(found, fits)
        if not count(found):
            break
    return found
