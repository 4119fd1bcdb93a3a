"""Numbers as they are written round the world: 1234.5, 1,234.5, 1.234,5, 1 234,5 and 12%."""

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.settings.read import DecimalMark
from spillover_graphlib.tabular.cells import (
    CellError,
    Column,
    blank_out,
    count,
    filled,
    matches,
    try_cast,
)

_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_AMOUNT = r"(?P<amount>[-+−]?\d(?:[\d.,]*\d)?)"
_CURRENCY = r"[A-Z]{3} |(?:Rs|Rp|[Kk]r)\.? ?|[A-Z]{1,3}\p{Sc}\pZ?"
_GAPS = " '’\xa0\u202f\u2009"
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark, and the thousands separator that goes with it."""


def plain_numbers(column: Column) -> "Column | None":
    """The column as int64 or float64, if every value is a number as programs write them."""
    if _are_digits(column) and (whole := try_cast(column, pa.int64())) is not None:
        return whole
    numbers = try_cast(column, pa.float64())
    if numbers is None or not pc.all(pc.is_finite(numbers), min_count=0).as_py():
        return None
    whole = try_cast(column, pa.int64())
    return numbers if whole is None else whole


def are_padded(column: Column) -> bool:
    """Whether all values are digits and some have a leading zero, as codes such as `01` do."""
    if not _are_digits(column):
        return False
    return count(pc.and_(pc.starts_with(column, "0"), pc.greater(pc.binary_length(column), 1))) > 0


def are_whole(numbers: Column) -> bool:
    return try_cast(numbers, pa.int64()) is not None


def without_unit(column: Column) -> Column:
    """`34 years` and `USD 1,200` as bare numbers, if the column has just that one unit."""
    return _without(column, rf"^(?P<word>{_CURRENCY})?{_AMOUNT} ?(?P<unit>[\pL°/²]+\.?)?$")


def without_label(column: Column) -> Column:
    """`wave 2` and `T2` as bare numbers, if the column has just that one word."""
    return _without(column, r"^(?P<word>\pL+[ _]?)(?P<amount>\d+)(?P<unit>)$")


def _without(column: Column, pattern: str) -> Column:
    parts = pc.extract_regex(column, pattern)
    word, amount, unit = (pc.struct_field(parts, part) for part in ("word", "amount", "unit"))
    words = pc.utf8_lower(pc.binary_join_element_wise(word, unit, pa.scalar("", word.type)))
    units = set(pc.unique(pc.utf8_rtrim(words, "s. ")).drop_null().to_pylist())
    # Beside a bare 900, the K of 1.2K is no unit.
    return pc.coalesce(amount, column) if len(units) == 1 and units != {""} else column


def _are_digits(column: Column) -> bool:
    return all(count(pc.ascii_is_decimal(part)) == filled(part) for part in (column[:64], column))


def looks_numeric(column: Column) -> Column:
    """Whether each value is a number under either decimal mark."""
    return matches(_bare(column), f"{_pattern('point')}|{_pattern('comma')}")


def decimal_mark(column: Column) -> DecimalMark | None:
    """The mark that most of the telling values use; None if there are none, as with `1.234`."""
    bare = _bare(column)
    point, comma = (count(matches(bare, _pattern(mark))) for mark in _MARKS)
    if point == comma:
        return None
    return "point" if point > comma else "comma"


def parse_numbers(column: Column, mark: DecimalMark | None = None) -> Column:
    """Tidy text as int64 or float64, and null where it is no number. `12%` is 0.12.

    Without a `mark`, the values must settle it: if they leave `1.234` open, raises CellError.
    """
    bare = _bare(column)
    mark = mark or decimal_mark(column)
    if mark is None and count(is_open := matches(bare, _EITHER_WAY)):
        problem = "could have a decimal mark or a thousands separator."
        raise CellError(column, is_open, f"{problem} Set read.decimal to point or comma.")
    decimal, thousands = _MARKS[mark or "point"]
    digits = blank_out(bare, pc.invert(matches(bare, _pattern(mark or "point"))))
    digits = pc.replace_substring_regex(digits, f"^\\+|[{thousands}{_GAPS}]", "")
    digits = pc.replace_substring(digits, decimal, ".")
    numbers = plain_numbers(digits)
    if numbers is None:  # Some exponent is too large.
        numbers = digits.cast(pa.float64())
        numbers = blank_out(numbers, pc.is_inf(numbers))
    is_percent = pc.ends_with(column, "%")
    if not count(is_percent):
        return numbers
    numbers = numbers.cast(pa.float64(), safe=False)
    if count(is_percent) < filled(numbers):  # Beside 12%, a bare 15 could be 15% or 1500%.
        numbers = blank_out(numbers, pc.and_not(pc.not_equal(numbers, 0), is_percent))
    return pc.divide(numbers, 100)


def _bare(column: Column) -> Column:
    """Without currency and percent signs, and with every kind of minus as a leading hyphen."""
    if not count(pc.match_substring_regex(column, r"[^0-9.,eE+-]|-$")):
        return column
    column = pc.replace_substring_regex(column, r"\pZ?\p{Sc}\pZ?|\pZ?%$|^'", "")
    return pc.replace_substring_regex(column, r"^\((.+)\)$|^[−–](.+)$|^(.+)-$", r"-\1\2\3")


def _pattern(mark: DecimalMark) -> str:
    decimal, thousands = _MARKS[mark]
    gap = f"[{thousands}{_GAPS}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:{gap}\d\d)+{gap}\d{{3}}"  # Or lakhs.
    return rf"[-+]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
