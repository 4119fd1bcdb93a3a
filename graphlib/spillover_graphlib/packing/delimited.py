"""Delimited text as batches of columns: by Arrow where it is regular, and row by row where not."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate, chain, islice
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from spillover_graphlib.packing.streams import (
    CHUNK_BYTES,
    LARGEST_RECORD,
    Chunks,
    Damaged,
    peek,
    whole_lines,
)

if TYPE_CHECKING:  # `tabular` imports this module.
    from spillover_graphlib.tabular.cells import Column
    from spillover_graphlib.tabular.layout import Layout

_BLOCK_BYTES = 2 * CHUNK_BYTES
_LONGEST_ROW_LINES = 1_000
_LINE_END = re.compile(rb"\r\n?|\n")
_LONE_RETURN = re.compile(r"\r(?![\r\n]|\Z)")
_HIDDEN_RETURN = "\ufdd0"
"""A noncharacter, which stands for a carriage return that ends no line."""

csv.field_size_limit(max(csv.field_size_limit(), LARGEST_RECORD))  # As Arrow has no such limit.
codecs.register_error(
    "windows-1252",
    lambda error: (error.object[error.start : error.end].decode("cp1252", "replace"), error.end),  # type: ignore[union-attr]
)


class Batch(NamedTuple):
    columns: dict[str, "Column"]
    origin: Callable[[int], tuple[int, str | None]]
    """The line on which a row starts, and its text if it has one."""


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Without an encoding, only bytes that are not UTF-8 are taken for Windows-1252: one damaged
    character must not garble the rest, and joined files may differ."""
    if encoding is None:
        with suppress(pa.ArrowInvalid):
            pa.scalar(content).cast(pa.string())
            return content
        if not content.decode(errors="ignore").isascii():
            return content.decode(errors="windows-1252").encode()
    return content.decode(encoding or "cp1252", "replace").encode()


class DelimitedText:
    """Reads one file. `places` has the column of each field that is wanted, and `reject` is given
    the line, the fault and the bytes of each unreadable row."""

    def __init__(
        self,
        layout: "Layout",
        places: dict[str, int],
        reject: Callable[[int, str, bytes], None],
        pad_short_rows: bool = False,
    ) -> None:
        self.blank_lines = 0
        """Empty rows, and the headers that joining files leaves in the middle."""
        self.is_cut = False
        self._layout, self._places, self._reject = layout, places, reject
        self._header = list(layout.header)
        named = (at for at, heading in enumerate(layout.header) if heading)
        self._least = 1 if pad_short_rows else max(named, default=0) + 1
        self._line, self._ends_in_feed = layout.skip_lines + 1, True
        mark = rf"\x{ord(layout.separator):02x}"
        cell = rf'(?:(?:"[^"]*")+| *(?:[^" \r\n{mark}][^\r\n{mark}]*)?)'
        self._row = rf"{cell}(?:{mark}{cell})*\r?\n"

    def batches(self, chunks: Chunks, encoding: str | None, first_line: int = 1) -> Iterator[Batch]:
        rest, self._line = b"", max(self._line, first_line)
        try:
            for block in self._after_header(chunks) if first_line == 1 else whole_lines(chunks):
                rest += as_utf8(block, encoding)
                if len(rest) >= _BLOCK_BYTES:
                    batch, rest = self._read_regular(rest) or self._read_irregular(rest, True)
                    yield batch
        except Damaged as damage:
            batch, rest = self._read_irregular(rest, True)
            yield batch
            self.is_cut = True
            self._reject(self._line, damage.args[0], b"".join((rest, *damage.args[1:])))
            return
        while rest:
            batch, rest = self._read_regular(rest) or self._read_irregular(rest, False)
            yield batch

    def _after_header(self, chunks: Chunks) -> Chunks:
        """Blocks of whole lines, which end as the header does."""
        head, chunks = peek(chunks, CHUNK_BYTES)
        above = islice(_LINE_END.finditer(head), self._layout.skip_lines)
        ends = [(found.end(), found[0]) for found in above]
        start, mark = ends[-1] if len(ends) == self._layout.skip_lines else (len(head), b"\n")
        if head[start - 1 : start + 2] == b"\r\r\n":  # Python's csv module, carelessly on Windows.
            start, mark = start + 2, b"\n"
        self._ends_in_feed = mark != b"\r"
        return whole_lines(chain([next(chunks)[start:]], chunks), mark[-1:])

    def _read_regular(self, block: bytes) -> tuple[Batch, bytes] | None:
        """The rows and what follows them, if all are sound. Arrow itself overlooks stray quotes."""
        end, quotes = block.rfind(b"\n") + 1, block.count(b'"')
        quotes -= block.count(b'"', end)
        for _ in range(_LONGEST_ROW_LINES):
            if not quotes % 2 or not end:
                break
            start = block.rfind(b"\n", 0, end - 1) + 1
            end, quotes = start, quotes - block.count(b'"', start, end)
        rows, separator, first = block[:end], self._layout.separator, self._line
        if separator == " " or len(block) > LARGEST_RECORD or rows.startswith(codecs.BOM_UTF8):
            return None
        if not pc.match_substring_regex(pa.scalar(rows), rf"\A(?:{self._row})+\z").as_py():
            return None
        names = [str(at) for at in range(len(self._header))]
        wanted = dict.fromkeys((names[at] for at in self._places.values()), pa.large_string())
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(rows),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=end + 1, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=wanted, include_columns=list(wanted)
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {field: table[names[at]].combine_chunks() for field, at in self._places.items()}
        if self._may_lack_data(columns):
            return None
        if separator == "\t" and len(table) < rows.count(b"\n"):
            return None  # The quotes may be the tweets' own.

        @cache
        def origins() -> list[tuple[int, str]]:
            texts = re.findall(self._row, rows.decode())
            lines = accumulate((text.count("\n") for text in texts), initial=first)
            return list(zip(lines, texts, strict=False))

        self._line += rows.count(b"\n")
        return Batch(columns, lambda row: origins()[row]), block[end:]

    def _may_lack_data(self, columns: dict[str, "Column"]) -> bool:
        """Whether some row has nothing but blanks and headings in the wanted columns."""
        found = None
        for field, column in columns.items():
            heading = self._header[self._places[field]]
            empty = ["", heading, f"\ufeff{heading}", f'\ufeff"{heading}"']
            fits = pc.is_in(pc.ascii_trim_whitespace(column), pa.array(empty, pa.large_string()))
            found = fits if found is None else pc.and_(found, fits)
            if not pc.any(found).as_py():
                return False
        return True

    def _is_header(self, cells: list[str]) -> bool:
        first, *rest = (cell.strip() for cell in cells)
        return [first.lstrip("\ufeff").strip('"'), *rest] == self._header

    def _read_irregular(self, block: bytes, may_go_on: bool) -> tuple[Batch, bytes]:
        """A bad row costs only its first line: reading starts anew at the next."""
        text = block.decode()
        if self._ends_in_feed:
            text = _LONE_RETURN.sub(_HIDDEN_RETURN, text)
        lines = io.StringIO(text, newline="\n" if self._ends_in_feed else "").readlines()
        rows, origins, at = [], [], 0
        while at < len(lines):
            cells, used = self._cells(lines, at)
            if isinstance(cells, str):
                is_open = at + used == len(lines) and used < _LONGEST_ROW_LINES
                if may_go_on and is_open and sum(map(len, lines[at:])) <= LARGEST_RECORD:
                    break
                self._reject(self._line + at, cells, lines[at].encode())
                used = 1
            elif not "".join(cells).strip() or self._is_header(cells):
                self.blank_lines += 1
            else:
                raw = "".join(lines[at : at + used]).replace(_HIDDEN_RETURN, "\r")
                if self._fits(cells):
                    rows.append(cells + [""] * (len(self._header) - len(cells)))
                    origins.append((self._line + at, raw))
                else:
                    reason = f"it has {len(cells)} cells, and the header {len(self._header)}"
                    self._reject(self._line + at, reason, raw.encode())
            at += used
        self._line += at
        columns = {
            field: pc.replace_substring(
                pa.array([cells[place] for cells in rows], pa.large_string()), _HIDDEN_RETURN, "\r"
            )
            for field, place in self._places.items()
        }
        rest = "".join(lines[at:]).replace(_HIDDEN_RETURN, "\r").encode()
        return Batch(columns, origins.__getitem__), rest

    def _cells(self, lines: list[str], at: int) -> tuple[list[str] | str, int]:
        """The row that starts on a line, or what is wrong with it; and how many lines were read."""
        if len(lines[at]) > LARGEST_RECORD:
            return f"it is larger than {LARGEST_RECORD >> 20} MB", 1
        window = range(at, min(at + _LONGEST_ROW_LINES, len(lines)))
        cells, used = self._first_row(map(lines.__getitem__, window))
        if self._fits(cells) and used == 1:
            return cells, used
        if not self._fits(cells) and any('\\"' in line for line in lines[at : at + used]):
            # R's write.table and Spark escape a quote with a backslash.
            other, taken = self._first_row(lines[each].replace('\\"', '""') for each in window)
            if self._fits(other) or (isinstance(other, str) and at + taken == len(lines)):
                cells, used = other, taken
        if self._layout.separator == "\t":  # Often written with no quoting at all.
            span = islice(window, used if self._fits(cells) else 1)
            plain = [lines[each].rstrip("\r\n").split("\t") for each in span]
            if all(len(row) == len(self._header) for row in plain):
                return plain[0], 1
        return cells, used

    def _first_row(self, lines: Iterable[str]) -> tuple[list[str] | str, int]:
        separator = self._layout.separator
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            return next(reader), reader.line_num
        return "it is cut short, or has a stray quote or an overlong cell", reader.line_num

    def _fits(self, cells: list[str] | str) -> bool:
        is_row = isinstance(cells, list) and len(cells) >= self._least
        return is_row and not any(cells[len(self._header) :])
