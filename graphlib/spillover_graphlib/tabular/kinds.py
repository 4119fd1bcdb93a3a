"""What each column holds, decided from its values. Nothing unreadable passes in silence."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import DecimalMark, ReadSettings
from spillover_graphlib.tabular import cells, numbers
from spillover_graphlib.tabular.cells import CellError, Column
from spillover_graphlib.tabular.flags import parse_flags
from spillover_graphlib.tabular.ids import exact_ids
from spillover_graphlib.tabular.times import as_utc, parse_times

_SAMPLE = 2_000
_CODE = r"-?\d+(\.\d+)?"
"""A number that stands for a missing value, such as -99."""


@dataclass(frozen=True)
class Interpreter:
    """Gives the columns of one table their types."""

    settings: ReadSettings
    separator: str | None
    """None if the table did not come from text."""
    measures: Sequence[Column]
    """Its columns other than ids and times, which may show how it writes decimals."""

    def text(self, column: Column) -> Column:
        return exact_ids(self._plain(column))

    def times(self, column: Column) -> Column:
        column = self._plain(column)
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return as_utc(column, self.settings)
        if not _is_text(column):
            return self.values(column)
        if _mostly(numbers.looks_numeric, column):
            return self._numbers(column)
        times = parse_times(column, self.settings)
        if times.null_count > column.null_count:
            fix = "Write it as in 2024-01-31 18:30:00; if it names a time zone, set read.timezone."
            _refuse_unread(column, times, f"is not a date. {fix}")
        return times

    def values(self, column: Column) -> Column:
        """Numbers (durations as seconds), booleans (0 and 1 if some are missing) or else text."""
        column = self._plain(column)
        if _is_text(column):
            column = self._from_text(column)
        elif pa.types.is_duration(column.type):
            column = pc.divide(column, pa.scalar(1, pa.duration("s")))
        kind = column.type
        codes = [float(code) for code in self.settings.missing if re.fullmatch(_CODE, code)]
        if codes and (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            is_code = pc.is_in(column.cast(pa.float64(), safe=False), pa.array(codes))
            column = cells.blank_out(column, is_code)
        if pa.types.is_integer(kind) and not column.null_count:
            whole = cells.try_cast(column, pa.int64())
            return column if whole is None else whole
        if pa.types.is_boolean(kind) and not column.null_count:
            return column
        checks = pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        if any(check(kind) for check in checks) or (len(column) and not cells.filled(column)):
            return column.cast(pa.float64(), safe=False)
        return column.cast(pa.large_string())

    def _plain(self, column: Column) -> Column:
        """One Arrow type for all text, and null for all that is missing."""
        if pa.types.is_dictionary(column.type):
            values = column.type.value_type
            values = pa.large_string() if pa.types.is_string_view(values) else values
            column = column.cast(pa.dictionary(pa.int64(), values)).cast(values)
        if pa.types.is_nested(column.type):
            raise InputError("It holds lists or records. Flatten it, or set read.ignore_columns.")
        if pa.types.is_floating(column.type):
            return cells.blank_out(column, pc.is_nan(column))
        if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
            return column
        # Typed formats have a null of their own, so there "NA" is text unless the user says not.
        stated = self.separator or "missing" in self.settings.model_fields_set
        missing = self.settings.missing if stated else ()
        return cells.tidy(column.cast(pa.large_string()), missing)

    def _from_text(self, column: Column) -> Column:
        if _mostly(numbers.looks_numeric, column):
            return self._numbers(column)
        if _mostly(lambda sample: pc.is_valid(parse_flags(sample)), column):
            flags = parse_flags(column)
            if flags.null_count == cells.without_fillers(column).null_count:
                return flags
        return pc.utf8_normalize(column, "NFC")  # Or an accent stored in two ways splits a group.

    def _numbers(self, column: Column) -> Column:
        plain = numbers.plain_numbers(column)
        if plain is not None and pa.types.is_integer(plain.type):
            return plain
        mark = self.settings.decimal or numbers.decimal_mark(_sample(column))
        mark = mark or numbers.decimal_mark(column) or self._table_mark
        if plain is not None and (mark == "point" or (not mark and self.separator in (",", None))):
            return plain
        parsed = numbers.parse_numbers(column, mark)
        _refuse_unread(
            column,
            parsed,
            "is not a number like the rest of the column. Correct it, add it to read.missing, "
            "or name the column in read.text_columns.",
        )
        return parsed

    @cached_property
    def _table_mark(self) -> DecimalMark | None:
        samples = [_sample(column) for column in self.measures if _is_text(column)]
        numeric = [sample for sample in samples if _mostly(numbers.looks_numeric, sample)]
        marks = set(map(numbers.decimal_mark, numeric)) - {None}
        return marks.pop() if len(marks) == 1 else None


def _is_text(column: Column) -> bool:
    return pa.types.is_large_string(column.type)


def _sample(column: Column) -> Column:
    """Values from all along a column."""
    present = column.drop_null()
    return present[:: max(1, len(present) // _SAMPLE)]


def _mostly(test: Callable[[Column], Column], column: Column) -> bool:
    """Whether at least half of the values pass, leaving aside those that stand for none."""
    sample = cells.without_fillers(_sample(column)).drop_null()
    return 2 * cells.count(test(sample)) >= len(sample) > 0


def _refuse_unread(column: Column, parsed: Column, problem: str) -> None:
    if parsed.null_count > column.null_count:
        stray = cells.unread(cells.without_fillers(column), parsed)
        if cells.count(stray):
            raise CellError(column, stray, problem)
