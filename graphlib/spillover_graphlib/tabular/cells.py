"""What the parsers of text columns share: blanks, patterns and errors that point at a cell."""

from collections.abc import Sequence
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError

Column: TypeAlias = pa.Array | pa.ChunkedArray

PADDING = " \t\r\n\xa0\u202f\u200b\u200e\u200f\ufeff"
_FILLER = r"(?i)#?n\.?/?a\.?|-?nan|nat|<na>|\(?null\)?|none|nil|missing|\\N|[.?–—]|-+"


class CellError(InputError):
    """A value that cannot be read. `row` counts from 0, for the caller to turn into a line."""

    def __init__(self, column: Column, faulty: Column, problem: str) -> None:
        self.row: int = pc.index(faulty, True).as_py()
        super().__init__(f"{shown(column[self.row].as_py())} {problem}")


def shown(value: object) -> str:
    """A value in quotes, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def tidy(column: Column, missing: Sequence[str] = ()) -> Column:
    """Text without padding, and null where it is blank or one of the `missing` spellings."""
    column = pc.utf8_trim(column, PADDING)
    return blank_out(column, pc.is_in(column, pa.array(["", *missing], column.type)))


def without_fillers(column: Column) -> Column:
    """Null for whatever stands in for a missing number or date, such as `none` or `-`."""
    return blank_out(column, matches(column, _FILLER))


def blank_out(column: Column, where: Column) -> Column:
    return pc.if_else(where, pa.scalar(None, column.type), column) if count(where) else column


def matches(column: Column, pattern: str) -> Column:
    """Whether each whole value fits an RE2 pattern; null where the value is."""
    return pc.match_substring_regex(column, f"^(?:{pattern})$")


def count(mask: Column) -> int:
    return pc.sum(mask).as_py() or 0


def filled(column: Column) -> int:
    return len(column) - column.null_count


def unread(text: Column, parsed: Column) -> Column:
    """Where there was text and a parser made nothing of it."""
    return pc.and_(pc.is_valid(text), pc.is_null(parsed))


def try_cast(column: Column, kind: pa.DataType) -> "Column | None":
    """The column as another type, if every value allows it."""
    try:
        column[:64].cast(kind)  # Arrow is slow to fail on a whole column.
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None
