"""What each column holds, from its declared type and its values. Nothing is misread in silence."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import DecimalMark, ReadSettings
from spillover_graphlib.tabular import cells, missing, numbers, times
from spillover_graphlib.tabular.cells import CellError, Column, Distinct, is_text
from spillover_graphlib.tabular.flags import parse_flags, parse_two_sides
from spillover_graphlib.tabular.ids import exact_ids

FEW_LEVELS = 50
"""Up to this many categories lose nothing by being categories, whatever they spell."""

_SAMPLE = 2_000
_LEAST_REPEATS = 5
"""A word among numbers is an answer of its own if so many rows give it, and otherwise a slip."""
_OPEN_ENDED = r"(?i)[<>≤≥]=? ?[\d.,]+|[\d.,]+(?: ?\+| (?:or|and) (?:more|older|over|above|less))"
_CODED = r"^\(?(\d\d?)(?:[.):] | [-–=] )(\pL.*)$"
"""A code with its label, as in `1. Yes`, `(2) No` and `5 - Very good`."""


class Kind(StrEnum):
    ID = "id"
    QUANTITY = "quantity"
    FLAG = "yes or no"
    CATEGORY = "category"
    DATE = "date"
    TEXT = "text"
    """Names, comments and the like, which hardly repeat."""


class Typed(NamedTuple):
    kind: Kind
    values: Column
    instead: "Column | None" = None
    """The word or code that each row gave in the place of a number or a date."""


@dataclass(frozen=True)
class Interpreter:
    """Gives the columns of one table their kinds."""

    settings: ReadSettings
    separator: str | None
    """None if the table did not come from text."""
    measures: Sequence[Column]
    """Its columns other than ids and times, which may show how it writes decimals."""
    own_missing: Sequence[str] | None = None
    """What `read.missing_in` says of the column at hand."""

    def ids(self, column: Column) -> Typed:
        return Typed(Kind.ID, exact_ids(self._tidy(_plain(column))))

    def times(self, column: Column) -> Typed:
        """Dates, or numbers such as periods and Unix seconds."""
        column = self._tidy(_plain(column))
        if is_text(column) and (whole := numbers.plain_numbers(column)) is not None:
            column = column if pa.types.is_floating(whole.type) else whole
        if (days := times.packed_dates(column, self.settings, months=True)) is not None:
            return Typed(Kind.DATE, days)
        if not is_text(column):
            return _declared(column, self.settings)
        distinct = Distinct.of(column)
        with distinct.pointing_at_rows():
            text = numbers.without_label(distinct.values)
            if _mostly(numbers.looks_numeric, text):
                kind, parsed, problem = Kind.QUANTITY, self._numbers(text), "is not a number."
            else:
                kind, parsed = Kind.DATE, times.parse_times(text, self.settings)
                problem = f"is not a date. {times.ADVICE}"
            if cells.count(stray := cells.unread(cells.without_fillers(text), parsed)):
                raise CellError(text, stray, problem)
        return Typed(kind, distinct.spread(parsed))

    def category(self, column: Column) -> Typed:
        """Each distinct value as it is written, whatever it looks like."""
        distinct = Distinct.of(_plain(column))
        return Typed(Kind.CATEGORY, distinct.categories(cells.as_text(self._tidy(distinct.values))))

    def measure(self, column: Column, labels: Mapping[Any, str]) -> Typed:
        """A treatment or an outcome: numbers, or yes and no as 1 and 0. A refusal is missing."""
        column = _plain(column)
        if labels:
            column, words = self._unlabelled(column, _without_midpoint(labels))
            sides = parse_two_sides(words)
            column = sides if cells.filled(sides) == cells.filled(column) else column
        if is_text(column):
            column = self._measure_from_text(column)
        kind, values, _ = _declared(column, self.settings)
        if kind == Kind.DATE:
            raise InputError("It must hold numbers, or yes and no, but it holds dates.")
        values = self._without_codes(values.cast(pa.float64(), safe=False))
        if self.own_missing is None and (codes := missing.likely_codes(values)):
            listed = ", ".join(f"{code:.10g}" for code in codes)
            raise CellError(
                values,
                missing.is_among(values, codes),
                "stands apart from the other values, like a code for a missing answer. If it is "
                f"one, add --set 'read.missing_in={{COLUMN: [{listed}]}}'; if it is a real value, "
                "add --set 'read.missing_in={COLUMN: []}'.",
            )
        is_flag = cells.count(missing.is_among(values, (0, 1))) == cells.filled(values)
        return Typed(Kind.FLAG if is_flag else Kind.QUANTITY, values)

    def attribute(self, column: Column, labels: Mapping[Any, str], *, is_code: bool) -> Typed:
        """Any kind of column. `is_code` says that its name is that of a code, as `zip` is."""
        if pa.types.is_dictionary(column.type):
            declared = self.category(column)
            # R and pandas also make categories of any column with a word in it, and of dates.
            if cells.levels(declared.values) > FEW_LEVELS:
                with suppress(InputError):
                    return self.attribute(_plain(column), {}, is_code=True)
            return declared
        column = _plain(column)
        if labels:
            answers, words = self._unlabelled(column, labels)
            if is_text(column) or cells.filled(words) == cells.filled(answers):
                return self.category(pc.coalesce(_labelled(column, labels), cells.as_text(column)))
            instead = cells.blank_out(_labelled(column, labels), pc.is_valid(answers))
            typed = Typed(Kind.QUANTITY, answers, instead if cells.filled(instead) else None)
        elif is_text(column):
            typed = self._from_text(column, is_code)
        else:
            typed = _declared(column, self.settings)
        if typed.kind == Kind.DATE and self.own_missing is None:
            return _without_placeholders(typed)
        return self._quantity(typed, is_code) if typed.kind == Kind.QUANTITY else typed

    def _quantity(self, typed: Typed, is_code: bool) -> Typed:
        """Numbers may still be codes or dates, or have codes for missing values among them.

        A likely code is set apart as an answer of its own, which is right even if it was real.
        """
        values, instead = self._without_codes(typed.values), typed.instead
        if instead is None and (days := times.packed_dates(values, self.settings)) is not None:
            return Typed(Kind.DATE, days)
        codes = missing.likely_codes(values) if self.own_missing is None else []
        if instead is None and (is_code or codes) and numbers.are_whole(values):
            found = self.category(values)
            if is_code or cells.levels(found.values) <= 12:
                return found
        typed = Typed(Kind.QUANTITY, values, instead)
        return _set_apart(typed, missing.is_among(values, codes)) if codes else typed

    def _from_text(self, column: Column, is_code: bool) -> Typed:
        if numbers.are_padded(column):
            return self._padded(column)
        if (plain := self._plain_numbers(column)) is not None:
            return Typed(Kind.QUANTITY, plain)
        if (moments := times.iso_times(column, self.settings)) is not None:
            return Typed(Kind.DATE, moments)
        distinct = Distinct.of(column)
        text = self._tidy(distinct.values)
        if not cells.filled(text):
            return Typed(Kind.QUANTITY, distinct.spread(text.cast(pa.float64())))
        if numbers.are_padded(answers := _answers(text)):
            return self._padded(distinct.spread(answers), distinct.spread(text))
        flags = parse_flags(text)
        if cells.filled(flags) == cells.filled(cells.without_fillers(text)) > 0:
            return Typed(Kind.FLAG, distinct.spread(flags))
        with distinct.pointing_at_rows():
            if found := self._numbers_or_dates(answers, distinct):
                return _with_words(*found, text, distinct)
            rows = distinct.counts @ pc.is_valid(text).to_numpy(zero_copy_only=False)
            share = cells.filled(text) / rows if cells.filled(text) > FEW_LEVELS else 0
            if share > 0.2 and not is_code and _mostly(_looks_measured, text):
                raise CellError(
                    text,
                    _looks_measured(text),
                    "looks like a number or a date, in a spelling that cannot be read. Write the "
                    "column plainly, or name it in read.text_columns or read.ignore_columns.",
                )
        if share > 0.9:
            return Typed(Kind.TEXT, distinct.spread(text))
        return Typed(Kind.CATEGORY, distinct.categories(text, ignore_case=True))

    def _numbers_or_dates(self, text: Column, distinct: Distinct) -> tuple[Kind, Column] | None:
        """Most of the distinct values decide, or else most of the rows."""
        is_varied = cells.filled(text) > FEW_LEVELS
        bare = numbers.without_unit(text) if is_varied else text
        if _mostly(numbers.looks_numeric, bare) or _mostly(
            numbers.looks_numeric, bare.take(cells.sample(distinct.places, _SAMPLE))
        ):
            return Kind.QUANTITY, self._numbers(bare)
        if _mostly(times.is_clock, text):
            return Kind.QUANTITY, times.clock_seconds(text)
        if _mostly(times.looks_like_date, text):
            try:
                days = times.parse_times(text, self.settings)
                if cells.filled(days) or cells.filled(text) > times.MOST_WAVES:
                    return Kind.DATE, days
            except CellError:
                if cells.filled(text) > times.MOST_WAVES:
                    raise
        return None

    def _padded(self, digits: Column, text: "Column | None" = None) -> Typed:
        """Digits with leading zeros are a code, or a date such as 01032020."""
        days = times.packed_dates(digits.cast(pa.float64()), self.settings)
        if days is not None:
            return Typed(Kind.DATE, days)
        return self.category(digits if text is None else text)

    def _measure_from_text(self, column: Column) -> Column:
        if (plain := self._plain_numbers(column)) is not None:
            return plain
        distinct = Distinct.of(column)
        text = _answers(self._tidy(distinct.values))
        parsed = parse_two_sides(text)
        with distinct.pointing_at_rows():
            if cells.filled(parsed) < cells.filled(text):
                parsed = parse_two_sides(pc.replace_substring_regex(text, _CODED, r"\2"))
            if cells.filled(parsed) < cells.filled(text):
                bare = numbers.without_unit(pc.replace_substring_regex(text, _CODED, r"\1"))
                if _mostly(numbers.looks_numeric, bare):
                    parsed = self._numbers(bare)
            if cells.count(stray := cells.unread(text, parsed)):
                raise CellError(
                    text,
                    stray,
                    "is not a number, and the column must hold numbers, or else yes and no. "
                    "Recode it, or add it to read.missing.",
                )
        return distinct.spread(parsed)

    def _unlabelled(self, column: Column, labels: Mapping[Any, str]) -> tuple[Column, Column]:
        """The codes and their labels, both null where the label says that there is no answer."""
        words = _labelled(column, labels)
        named = pa.array(labels.values(), pa.large_string())
        refusals = named.filter(pc.or_(missing.is_no_answer(named), pc.is_null(self._tidy(named))))
        is_refusal = pc.is_in(words, refusals)
        return cells.blank_out(column, is_refusal), cells.blank_out(words, is_refusal)

    def _tidy(self, column: Column) -> Column:
        """Null for the words that mean "no value". A code such as 9 may still be someone's id."""
        if not is_text(column):
            return column
        # Typed formats have a null of their own, so there "NA" is text unless the user says not.
        stated = self.separator or "missing" in self.settings.model_fields_set
        spellings = (*(self.settings.missing if stated else ()), *(self.own_missing or ()))
        return cells.tidy(column, [word for word in spellings if not missing.is_number(word)])

    def _without_codes(self, values: Column) -> Column:
        return missing.without_codes(values, (*self.settings.missing, *(self.own_missing or ())))

    def _plain_numbers(self, column: Column) -> "Column | None":
        """The quick way, for a column that holds only numbers as programs write them."""
        plain = numbers.plain_numbers(column)
        if plain is None or pa.types.is_integer(plain.type) or self._mark(column) == "point":
            return plain
        return None

    def _numbers(self, text: Column) -> Column:
        plain = self._plain_numbers(text)
        return numbers.parse_numbers(text, self._mark(text)) if plain is None else plain

    def _mark(self, text: Column) -> DecimalMark | None:
        mark = self.settings.decimal or numbers.decimal_mark(cells.sample(text, _SAMPLE))
        mark = mark or numbers.decimal_mark(text) or self._table_mark
        if mark or self.separator not in (",", None):
            return mark
        return None if cells.count(cells.matches(text, r"\PL*,\PL*")) else "point"

    @cached_property
    def _table_mark(self) -> DecimalMark | None:
        samples = [cells.sample(column, _SAMPLE) for column in self.measures if is_text(column)]
        numeric = [sample for sample in samples if _mostly(numbers.looks_numeric, sample)]
        marks = set(map(numbers.decimal_mark, numeric)) - {None}
        if self.separator and any(pa.types.is_floating(each.type) for each in self.measures):
            marks.add("point")
        return marks.pop() if len(marks) == 1 else None

    def about(self, own_missing: Sequence[str] | None) -> "Interpreter":
        """The interpreter for a column that has missing values of its own."""
        return self if own_missing is None else replace(self, own_missing=own_missing)


def _plain(column: Column) -> Column:
    """One Arrow type for all text, and null for NaN."""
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
    return column.cast(pa.large_string())


def _declared(column: Column, settings: ReadSettings) -> Typed:
    """A column whose type is not text. Durations and times of day are seconds."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return Typed(Kind.DATE, times.as_utc(column, settings))
    if pa.types.is_boolean(column.type):
        return Typed(Kind.FLAG, column)
    if pa.types.is_time(column.type):
        column = column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    if pa.types.is_duration(column.type):
        column = pc.divide(column, pa.scalar(1, pa.duration("s")))
    whole = cells.try_cast(column, pa.int64()) if pa.types.is_integer(column.type) else None
    return Typed(Kind.QUANTITY, column.cast(pa.float64(), safe=False) if whole is None else whole)


def _without_placeholders(dates: Typed) -> Typed:
    """A placeholder lies a year or more beyond all real dates."""
    is_odd = times.is_placeholder(dates.values)
    if not 0 < cells.count(is_odd) < cells.filled(dates.values):
        return dates
    micros, year = dates.values.cast(pa.int64()), 365 * 86_400 * 10**6
    first, last = (end.as_py() for end in pc.min_max(cells.blank_out(micros, is_odd)).values())
    is_far = pc.or_(pc.less(micros, first - year), pc.greater(micros, last + year))
    return _set_apart(dates, is_far) if cells.count(is_far) else dates


def _set_apart(typed: Typed, is_code: Column) -> Typed:
    """The column with some values missing, and kept as what was given instead."""
    codes = cells.as_text(pc.if_else(is_code, typed.values, None))
    instead = codes if typed.instead is None else pc.coalesce(typed.instead, codes)
    return Typed(typed.kind, cells.blank_out(typed.values, is_code), instead)


def _without_midpoint(labels: Mapping[Any, str]) -> Mapping[Any, str]:
    """In the very middle of a scale, "Not sure" is an answer and no refusal."""
    is_refusal = missing.is_no_answer(pa.array(labels.values(), pa.large_string())).to_pylist()
    refusals = {code for code, refuses in zip(labels, is_refusal, strict=True) if refuses}
    scale = [code for code in labels if code not in refusals and not isinstance(code, str)]
    if len(scale) < 2 or (middle := (min(scale) + max(scale)) / 2) not in refusals:
        return labels
    return {**labels, middle: "neither"}


def _labelled(column: Column, labels: Mapping[Any, str]) -> Column:
    """Each value's label, and null where it has none."""
    codes = pa.array([re.sub(r"\.0$", "", str(code)) for code in labels], pa.large_string())
    distinct = Distinct.of(column)
    places = pc.index_in(cells.as_text(distinct.values), codes)
    return distinct.spread(pa.array(labels.values(), pa.large_string()).take(places))


def _looks_measured(text: Column) -> Column:
    """As `1.2K`, `5 ft 11` and `5 janv. 2016` do."""
    return cells.matches(text, r"[^\pL]{0,2}\d\PL*(?:\pL+\PL*){0,2}")


def _answers(text: Column) -> Column:
    text = cells.without_fillers(text)
    return cells.blank_out(text, missing.is_no_answer(text))


def _with_words(kind: Kind, parsed: Column, text: Column, distinct: Distinct) -> Typed:
    """Numbers or dates, and beside them the words that some rows gave instead."""
    is_word = cells.unread(cells.without_fillers(text), parsed)
    if not cells.count(is_word):
        return Typed(kind, distinct.spread(parsed))
    is_own = cells.unread(_answers(text), parsed)
    # Many different words, or a number spelled unlike the others, are a second way of writing.
    is_sound = (distinct.counts >= _LEAST_REPEATS) & (cells.count(is_own) <= 12)
    is_rare = pc.and_not(pa.array(np.logical_not(is_sound)), cells.matches(text, _OPEN_ENDED))
    is_slip = pc.or_kleene(is_rare, numbers.looks_numeric(text))
    if cells.count(stray := pc.and_kleene(is_own, is_slip)):
        what = f"a date. {times.ADVICE} Otherwise" if kind == Kind.DATE else "a number like the"
        fix = "add it" if kind == Kind.DATE else "rest of the column. Correct it, add it"
        raise CellError(
            text,
            stray,
            f"is not {what} {fix} to read.missing, or name the column in read.text_columns.",
        )
    return Typed(kind, distinct.spread(parsed), distinct.spread(pc.if_else(is_word, text, None)))


def _mostly(test: Callable[[Column], Column], column: Column) -> bool:
    """Whether at least half of the values pass, leaving aside those that stand for none."""
    sample = cells.without_fillers(cells.sample(column, _SAMPLE)).drop_null()
    return 2 * cells.count(test(sample)) >= len(sample) > 0
