"""What the parsers of text columns share: blanks, patterns and errors that point at a cell."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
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
        super().__init__(f"{shown(as_text(column[self.row :][:1])[0].as_py())} {problem}")


@dataclass(frozen=True)
class Distinct:
    """A column as its distinct values, so that each is interpreted once."""

    values: pa.Array
    places: pa.Array
    """Each row's place among them."""

    @classmethod
    def of(cls, column: Column) -> "Distinct":
        encoded = pc.dictionary_encode(column)
        encoded = encoded if isinstance(encoded, pa.Array) else encoded.combine_chunks()
        return cls(encoded.dictionary, encoded.indices)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.places.drop_null().to_numpy(), minlength=len(self.values))

    def spread(self, values: Column) -> Column:
        """For each row, what was made of its value."""
        return values.take(self.places)

    def categories(self, names: pa.Array, *, ignore_case: bool = False) -> pa.DictionaryArray:
        """The rows as sorted categories, given a name or null for each distinct value.

        With `ignore_case`, words that differ only in case take their commonest spelling.
        """
        names = pc.utf8_normalize(names, "NFC")  # Or an accent stored in two ways splits a group.
        if ignore_case:
            keys = pc.if_else(matches(names, r"\D{3,}"), pc.utf8_lower(names), names)
            ranked = pa.table({"rows": -self.counts, "name": names, "key": keys})
            ranked = ranked.sort_by([("rows", "ascending"), ("name", "ascending")])
            names = ranked["name"].take(pc.index_in(keys, ranked["key"])).combine_chunks()
        kept = pc.unique(names).drop_null().sort()
        return pa.DictionaryArray.from_arrays(self.spread(pc.index_in(names, kept)), kept)

    @contextmanager
    def pointing_at_rows(self) -> Iterator[None]:
        """Make an error about a distinct value point at the first row that has it."""
        try:
            yield
        except CellError as error:
            error.row = pc.index(self.places, error.row).as_py()
            raise


def is_text(column: Column) -> bool:
    return pa.types.is_large_string(column.type)


def as_text(column: Column) -> Column:
    """Any values as text, with whole numbers in plain digits: 3.0 is `3`."""
    whole = try_cast(column, pa.int64()) if pa.types.is_floating(column.type) else None
    return (column if whole is None else whole).cast(pa.large_string())


def levels(categories: pa.DictionaryArray) -> int:
    return len(categories.dictionary)


def sample(column: Column, size: int) -> Column:
    """About so many values from all along a column, none of them null."""
    present = column.drop_null() if 10 * column.null_count > len(column) else column
    if (step := len(present) // size) <= 1:
        return present.drop_null()
    if isinstance(present, pa.Array):
        return present[::step].drop_null()
    # Arrow joins all chunks before it takes from them.
    return pa.chunked_array([chunk[::step] for chunk in present.chunks], present.type).drop_null()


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
