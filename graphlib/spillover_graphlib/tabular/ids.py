"""Ids as exact text, whatever a spreadsheet, R or a float column did to them on the way."""

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.tabular.cells import (
    CellError,
    Column,
    blank_out,
    count,
    filled,
    matches,
    without_fillers,
)

_ROUNDED = (
    "is an id that was rounded, as spreadsheets and floating-point columns do to long numbers. "
    "Export the table again from its origin, with this column as text."
)
_GAP = "[,\xa0\u202f]"
_R_WHOLE = r"[1-9](?:\.\d+)?e\+(?:0[5-9]|1[0-4])"
"""R writes 100000 as 1e+05, and loses nothing up to 15 digits."""


def is_rounded(column: Column) -> Column:
    """Whether each value is a long number that lost digits, such as 1.23E+17."""
    rounded = matches(column, r"\d(?:[.,]\d+)?[eE]\+\d+|\d[.,]\d+[eE]\d\d|[1-9]\d{16,}[.,]0+")
    return pc.and_not(rounded, matches(column, _R_WHOLE))


def exact_ids(column: Column) -> Column:
    """Tidy text or numbers as ids: `007` stays, `12.0` is `12`. Raises CellError if rounded."""
    if pa.types.is_floating(column.type):
        return _from_floats(column)
    if not pa.types.is_large_string(column.type) and not pa.types.is_string(column.type):
        return column.cast(pa.large_string())
    if count(pc.ascii_is_decimal(column)) < filled(column):
        column = _restored(column)
    _refuse_zeroed(column)
    return column


def readable_ids(column: Column) -> Column:
    """As `exact_ids`, for a dump, where a rounded id costs only its own row: it is null."""
    if pa.types.is_floating(column.type):
        return exact_ids(blank_out(column, pc.invert(pc.less(pc.abs(column), 2.0**53))))
    column = unguarded(column)
    if count(pc.ascii_is_decimal(column)) < filled(column):
        column = blank_out(ungrouped(column), is_rounded(column))
    try:
        return exact_ids(column)
    except CellError:  # A spreadsheet kept 15 digits and wrote zeros for the rest.
        return exact_ids(blank_out(column, matches(column, r"\d{15}0+")))


def unguarded(column: Column) -> Column:
    """Without the `x` that rtweet puts before an id to guard it from spreadsheets."""
    if not count(pc.starts_with(column, "x")):
        return column
    return pc.replace_substring_regex(column, r"^x(\d+)$", r"\1")


def ungrouped(column: Column) -> Column:
    """Ids and counts are whole, so three digits after a mark are thousands."""
    is_grouped = matches(column, r"\d{1,3}([.,]\d{3})+")
    if not count(is_grouped):
        return column
    return pc.if_else(is_grouped, pc.replace_substring_regex(column, "[.,]", ""), column)


def respelled(ids: Column, others: Column) -> tuple[str, str] | None:
    """An id that only `ids` hold and one that only `others` do, alike but for zeros or case."""
    own, other = (a.filter(pc.invert(pc.is_in(a, b))) for a, b in ((ids, others), (others, ids)))
    bare = [
        pc.replace_substring_regex(pc.utf8_lower(side), r"^[@#]?0*(.)", r"\1")
        for side in (own, other)
    ]
    places = pc.index_in(*bare)
    if (at := pc.index(pc.is_valid(places), True).as_py()) < 0:
        return None
    return own[at].as_py(), other[places[at].as_py()].as_py()


def _from_floats(column: Column) -> Column:
    exact_below = 2.0 ** {16: 11, 32: 24, 64: 53}[column.type.bit_width]
    numbers = column.cast(pa.float64())
    if count(rounded := pc.greater_equal(pc.abs(numbers), exact_below)):
        raise CellError(column, rounded, _ROUNDED)
    whole = numbers.cast(pa.int64(), safe=False).cast(pa.large_string())
    return pc.if_else(pc.equal(pc.floor(numbers), numbers), whole, column.cast(pa.large_string()))


def _restored(column: Column) -> Column:
    if not count(matches(column, r"['=].*|-?\d[\d.,eE+\x{a0}\x{202f}]*")):
        return column
    if count(rounded := is_rounded(column)):
        raise CellError(column, rounded, _ROUNDED)
    column = pc.replace_substring_regex(column, r"""^="(.*)"$|^'(\d+)$""", r"\1\2")
    numbers = without_fillers(column)
    if _all(numbers, rf"\d{{1,3}}(?:{_GAP}\d{{3}})*"):
        return pc.replace_substring_regex(numbers, _GAP, "")
    if _all(numbers, r"\d{1,3}(?:\.\d{3})*") and count(matches(numbers, r"\d+")):
        problem = "looks like an id with a thousands separator. Save this column as plain digits."
        raise CellError(column, pc.match_substring(column, "."), problem)
    if not _all(numbers, rf"-?\d+(?:[.,]00?)?|{_R_WHOLE}"):
        return column
    numbers = pc.replace_substring_regex(numbers, r"[.,]00?$", "")
    if count(from_r := matches(numbers, _R_WHOLE)):
        spelled = _from_floats(pc.if_else(from_r, numbers, None).cast(pa.float64()))
        numbers = pc.coalesce(spelled.cast(numbers.type), numbers)
    return numbers


def _refuse_zeroed(column: Column) -> None:
    """A spreadsheet keeps 15 digits of a number, and can write zeros for the rest."""
    long = pc.filter(column, pc.greater(pc.binary_length(column), 16))
    if len(long) == 0 or not _all(long[:9], r"\d{15}0+") or not _all(long, r"\d{15}0+"):
        return
    if count(matches(pc.unique(long), r"\d{12}\d?\d?[1-9]0+")) >= 3:  # Not just round numbers.
        raise CellError(column, matches(column, r"\d{15}00+"), _ROUNDED)


def _all(column: Column, pattern: str) -> bool:
    return count(matches(column, pattern)) == filled(column)
