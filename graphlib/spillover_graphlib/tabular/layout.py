"""The encoding, separator and header row of a delimited file, from its first bytes."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import median_low

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.cells import PADDING
from spillover_graphlib.tabular.names import normalise

HEAD_BYTES = 1 << 18
"""How much of a file `sniff` needs."""

_SAMPLE_ROWS = 100
_SURE_HEADINGS = 4
"""So many expected names in the first line save a search, which is slow for many small files."""
_SEPARATORS = "\t;|, "
"""On a tie the earlier wins: a file with semicolons often holds commas, and seldom the reverse."""

Record = tuple[int, list[str]]
"""The line on which a row ends, counted from 1, and its cells."""


@dataclass(frozen=True)
class Layout:
    encoding: str
    """A Python codec."""
    separator: str
    header: tuple[str, ...]
    """The headings without padding; blank for an unnamed column, such as R's row names."""
    skip_lines: int
    """Lines before the first row of data, with the header and any byte-order mark among them."""


def sniff(head: bytes, settings: ReadSettings, expected: Iterable[str] = ()) -> Layout:
    """The layout of a file that begins with `head`, which may stop in the middle of a row.

    `expected` are names that the header may hold; they tell it from a title. Raises InputError
    if the bytes are empty or not text.
    """
    if (end := head.rfind(b"\n")) > 0:
        head = head[: end + end % 2]  # A whole number of characters, in UTF-16 too.
    return _find_layout(*decode(head, settings), settings, expected)


def decode(content: bytes, settings: ReadSettings) -> tuple[str, str]:
    """The text of a file, and its encoding."""
    from bs4.dammit import UnicodeDammit  # Slow to import, and only text files need it.

    if not content.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16):
        return "", "utf-8"
    if settings.encoding is None:
        found = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
        if found.contains_replacement_characters:
            raise InputError("It is not text in a usual encoding. Save it as UTF-8 CSV or Parquet.")
        return found.unicode_markup or "", found.original_encoding or "utf-8"
    try:
        return content.decode(settings.encoding).removeprefix("\ufeff"), settings.encoding
    except UnicodeError as error:
        raise InputError(
            f"It is not {settings.encoding} ({error}). Change read.encoding."
        ) from None


def _find_layout(
    text: str, encoding: str, settings: ReadSettings, expected: Iterable[str] = ()
) -> Layout:
    """As `sniff`, for text that is already decoded."""
    text = text[:HEAD_BYTES]
    if text.count("\0", 0, 1024) > 2:
        raise InputError(
            "It is not a table of text. Save it as CSV or Parquet; if it is UTF-16 without a "
            "byte-order mark, set read.encoding=utf-16-le."
        )
    hint = re.match(r'(?i)"?sep=([!#-~\t])', text)
    separators = settings.separator or (hint[1] if hint else _SEPARATORS)
    names = {normalise(name) for name in expected}
    top = re.split(r"[\r\n]", text, maxsplit=1)[0].replace('"', "")
    marks = separators.replace(" ", "")
    plain = [mark for mark in marks if _known(top.split(mark), names) >= _SURE_HEADINGS]
    readings = []
    for separator in plain or separators:
        if rows := _sample(text, separator, skip=int(hint is not None)):
            at = 0 if plain else _header_row(rows, names)
            known, width = _known(rows[at][1], names), _usual_width(rows[at:])
            splits = width > 1 and (separator != " " or known > 1)
            even = sum(len(cells) == width for _, cells in rows) / len(rows)
            fit = (known * (splits or width == 1), splits, width == 1 or splits, even)
            readings.append((fit, separator, rows[at:]))
    if not readings:
        raise InputError("It is empty. A table needs a header row, then its rows.")
    _, separator, rows = max(readings, key=lambda reading: reading[0])
    header = [heading.strip(PADDING) for heading in rows[0][1]]
    if _has_row_names(rows, text, separator):
        header.insert(0, "")
    # Qualtrics puts each question's text and its import id under the header.
    last = next((line for line, cells in rows[1:3] if cells[0].startswith('{"ImportId"')), None)
    return Layout(encoding, separator, tuple(header), last or rows[0][0])


def _records(text: str, separator: str, skip: int) -> Iterator[Record]:
    """Every row after `skip` lines."""
    lines = islice(io.StringIO(text, newline=""), skip, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((skip + reader.line_num, cells) for cells in reader)


def _sample(text: str, separator: str, skip: int) -> list[Record]:
    rows: list[Record] = []
    with suppress(csv.Error):  # Under the wrong separator, a quote may run on for too long.
        found = (row for row in _records(text, separator, skip) if _filled(row[1]))
        rows.extend(islice(found, _SAMPLE_ROWS))
    return rows


def _header_row(rows: list[Record], names: set[str]) -> int:
    """The row with the most expected names; failing that, the first as full as the data."""
    usual = median_low(_filled(cells) for _, cells in rows[len(rows) // 2 :])
    is_full = [
        _filled(cells) >= usual or (_filled(cells) == usual - 1 > 1 and not _has_number(cells))
        for _, cells in rows
    ]
    first_full = is_full.index(True)

    def fit(at: int) -> tuple[int, bool]:
        cells = rows[at][1]
        known = _known(cells, names)
        is_data = at > first_full and known < 2 and _has_number(cells)
        return (0 if is_data else known), is_full[at]

    return max(range(len(rows)), key=fit)


def _has_row_names(rows: list[Record], text: str, separator: str) -> bool:
    """R's `write.table` gives every row a quoted number, in a first column that has no heading."""
    header, *body = (cells for _, cells in rows)
    return (
        all(len(cells) == len(header) + 1 and cells[0].isdigit() for cells in body[:-1] or body)
        and any(cells[-1].strip() for cells in body)
        and f'\n"{body[0][0]}"{separator}' in text
    )


def _known(cells: list[str], names: set[str]) -> int:
    return len(names.intersection(map(normalise, cells))) if names else 0


def _usual_width(rows: list[Record]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip(PADDING)) for cell in cells)


def _has_number(cells: list[str]) -> bool:
    return any(re.fullmatch(r"[-+ ]*\d[\d.,:/ -]*", cell) for cell in cells)
