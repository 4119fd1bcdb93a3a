"""Dates and times in any usual spelling, as UTC.

Arrow takes the clock out of every value at once. Few distinct days remain, and Python reads those.
"""

import re
from contextlib import suppress
from datetime import date, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from spillover_graphlib.settings.read import DateOrder, ReadSettings
from spillover_graphlib.tabular.cells import (
    CellError,
    Column,
    Distinct,
    as_text,
    blank_out,
    count,
    matches,
    try_cast,
)

UTC_TIME = pa.timestamp("us", "UTC")
MOST_WAVES = 12
"""A covariate with up to this many different dates is a category, as a survey's waves should be."""
ADVICE = "Write it as in 2024-01-31 18:30:00; if it names a time zone, set read.timezone."

_LOCAL_TIME = pa.timestamp("us")
_CLOCK = (
    r"(?i)(?:^|T|,? +(?:at |- )?)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)?\pZ*(?:(?P<half>[ap])\.?m\b\.?)?"
    r" *(?P<utc>Z\b|UTC|GMT)? *(?:(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?\b)?"
)
_NUMERIC_DAY = re.compile(r"(\d{1,4})([-/. ]) ?(\d\d?)\2 ?(\d{1,4})\.?", re.ASCII)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_UNMISTAKABLE = re.compile(rf"(?i){_MONTH}|^(19|20)\d{{6}}$")
_WHOLE_MONTH = re.compile(rf"(?i){_MONTH}[a-z]*[-., ]*\d{{4}}")
_PERIOD = re.compile(r"(?i)(\d{4})(?:[- ]?q([1-4])|[-m](\d\d?))")
_WEEK = r"(\d{4})[- ]?w(\d\d?)"
_DATE = (
    r"(?i)(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d\d(?:\d\d)?)\.?(?:[T, ].*)?"
    rf"|\d{{4}}(?:[- ]?q[1-4]|[-m]0?[1-9]|[-m]1[0-2])|{_MONTH}[a-z]*[-., ]*\d{{4}}"
    rf"|(?:0?[1-9]|1[0-2])[-/](?:19|20)\d\d|{_WEEK}|{_MONTH}[a-z]*[- ]'?\d\d"
    rf"|(?:[a-z]+,? |[\d:]+ [ap]m - )?(?:\d+(?:st|nd|rd|th)?[-./ ]*{_MONTH}[a-z]*[-./, ]*\d\d"
    rf"|{_MONTH}[a-z]*[-./ ]+\d\d?(?:st|nd|rd|th)?[-/, ]+\d\d).{{0,30}}"
)
_PACKED = (
    (r"((?:19|20)\d\d)([01]\d)([0-3]\d)", r"\1/\2/\3"),
    (r"([1-3]?\d)([0-3]\d)((?:19|20)\d\d)", r"\1/\2/\3"),
    (r"(1?\d)((?:19|20)\d\d)", r"\2/\1/1"),
)
_PLACEHOLDERS = (
    *("0001-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"),
    *("1970-01-01", "2099-12-31", "2999-12-31", "9999-01-01", "9999-09-09", "9999-12-31"),
)
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")


def parse_times(column: Column, settings: ReadSettings) -> Column:
    """Tidy text as UTC timestamps, and null where it is no date.

    Raises CellError if neither the settings nor the values tell the day from the month.
    """
    if (times := iso_times(column, settings)) is not None:
        return times
    if count(matches(column[:64], r"\d\d\pL{3}\d+:.*")):  # SAS writes 05JAN2016:10:30:00.
        column = pc.replace_substring(column, ":", " ", max_replacements=1)
    if count(matches(column, r".*[年)].*")):
        column = _respelled(column)
    spelled = _day_parts(column)
    distinct = pc.unique(spelled).drop_null()
    order = settings.date_order or _settled_order(column, spelled, distinct.to_pylist())
    zone_names = _zone_names(settings.timezone)
    days = [_day(re.sub(zone_names, " ", text).strip(), order) for text in distinct.to_pylist()]
    if not count(matches(distinct, r".*\d{4}.*")):
        days = _in_one_span(days)
    midnight = pc.take(pa.array(days, pa.date32()), pc.index_in(spelled, distinct))
    clock = pc.extract_regex(column, _CLOCK)
    local = pc.add(midnight.cast(_LOCAL_TIME), _since_midnight(clock))
    stated = pc.subtract(local, _offset(clock)).cast(UTC_TIME)
    return pc.coalesce(stated, as_utc(local, settings))


def iso_times(column: Column, settings: ReadSettings) -> "Column | None":
    """The column as UTC timestamps, if every value is in ISO 8601."""
    for kind in (UTC_TIME, _LOCAL_TIME):
        if (times := try_cast(column, kind)) is not None:
            return as_utc(times, settings)
    return None


def looks_like_date(column: Column) -> Column:
    return matches(_respelled(column), _DATE)


def is_clock(column: Column) -> Column:
    """Whether each value is a time of day or a duration, such as `6:05 PM` or `26:00:10`."""
    return matches(column, r"(?i)\d\d?:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:\pZ?[ap]\.?m\.?)?")


def clock_seconds(column: Column) -> Column:
    clock = pc.extract_regex(blank_out(column, pc.invert(is_clock(column))), _CLOCK)
    seconds = pc.divide(_since_midnight(clock, 99), pa.scalar(1, pa.duration("s")))
    return blank_out(seconds, pc.is_null(clock))


def packed_dates(
    numbers: Column, settings: ReadSettings, *, months: bool = False
) -> "Column | None":
    """Numbers as dates, if every one is a date without separators: 20200301 or 01032020.

    With `months`, 032020 is one too. A number may have lost its leading zero.
    """
    if not (pa.types.is_integer(numbers.type) or pa.types.is_floating(numbers.type)):
        return None
    for part in (numbers[:64], numbers):
        low, high = (end.as_py() for end in pc.min_max(part).values())
        if low is not None and not (11_900 if months else 1_011_900) <= low <= high < 31_122_100:
            return None
    distinct = Distinct.of(numbers)
    digits = as_text(distinct.values)
    for pattern, spelling in _PACKED[: 2 + months]:
        if count(matches(digits, pattern)) == len(digits) > 0:
            spelled = pc.replace_substring_regex(digits, f"^{pattern}$", spelling)
            with distinct.pointing_at_rows():
                days = parse_times(spelled, settings)
            if not days.null_count:
                return distinct.spread(days)
    return None


def date_order(column: Column) -> DateOrder | None:
    """The order of day and month, if these values settle it: for reading a file in batches."""
    orders = _fitting_orders(pc.unique(_day_parts(column)).drop_null().to_pylist())
    return orders[0] if len(orders) == 1 else None


def as_utc(column: Column, settings: ReadSettings) -> Column:
    """Dates or timestamps as UTC; those without a zone are in `settings.timezone`."""
    if getattr(column.type, "tz", None) is None and settings.timezone != "UTC":
        local = column.cast(_LOCAL_TIME, safe=False)
        column = pc.assume_timezone(
            local, settings.timezone, ambiguous="earliest", nonexistent="latest"
        )
    return column.cast(UTC_TIME, safe=False)


def _respelled(column: Column) -> Column:
    """`2016年1月5日` with hyphens, and without the zone name that JavaScript adds."""
    column = pc.replace_substring_regex(column, r"^(\d{4})年(\d\d?)月(\d\d?)日", r"\1-\2-\3")
    return pc.replace_substring_regex(column, r"(GMT[-+]\d{4}) \(.*\)$", r"\1")


def _day_parts(column: Column) -> Column:
    return pc.utf8_trim(pc.replace_substring_regex(column, _CLOCK, " ", max_replacements=1), " ,-")


def _fitting_orders(days: list[str]) -> list[DateOrder]:
    """The orders under which the most days exist."""
    numeric = [text for text in days if _NUMERIC_DAY.match(text)]
    valid = {order: sum(_day(text, order) is not None for text in numeric) for order in _ORDERS}
    if any("-" not in text for text in numeric):  # Two-digit years lead only before hyphens.
        del valid["ymd"]
    return [order for order in valid if valid[order] == max(valid.values())]


def _settled_order(column: Column, spelled: Column, days: list[str]) -> DateOrder:
    heads = {text: found[0] for text in days if (found := _NUMERIC_DAY.match(text))}
    orders = _fitting_orders(list(heads.values()))
    for text, head in heads.items():
        if len({_day(head, order) for order in orders}) > 1:
            problem = f"can be read in several ways. Set read.date_order to {' or '.join(orders)}."
            raise CellError(column, pc.equal(spelled, text), problem)
    return orders[0]


def _day(text: str, order: DateOrder) -> date | None:
    found = _NUMERIC_DAY.fullmatch(text)
    if found is None:
        return _worded_day(text)
    parts = dict(zip("ymd" if len(found[1]) == 4 else order, found.group(1, 3, 4), strict=True))
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 2000 if year < 69 else 1900
    try:
        return date(year, int(parts["m"]), int(parts["d"])) if year >= 1000 else None
    except ValueError:
        return None


def _worded_day(text: str) -> date | None:
    """A day that names its month, or is all digits with the year first; never a guessed part."""
    text = re.sub(r"^(\d\d?)[-/](\d{4})$", r"\2-\1", text)
    if week := re.fullmatch(_WEEK, text, re.IGNORECASE):
        with suppress(ValueError):
            return date.fromisocalendar(int(week[1]), int(week[2]), 1)
    if period := _PERIOD.fullmatch(text):
        year, quarter, month = period.groups()
        return _day(f"{year}-{month or 3 * int(quarter) - 2}-1", "ymd")
    if _WHOLE_MONTH.fullmatch(text):
        text = f"1 {text}"
    elif len(text) > 40 or ":" in text or not _UNMISTAKABLE.search(text):
        return None
    try:
        early, late = (
            parser.parse(text, default=datetime(2000 + at, 1 + 2 * at, 1 + at), ignoretz=True)
            for at in (0, 4)
        )
    except (ValueError, OverflowError):
        return None
    return early.date() if early == late and early.time() == datetime.min.time() else None


def _in_one_span(days: list[date | None]) -> list[date | None]:
    """Years of two digits in the century that keeps them together: beside 70, 68 is 1968."""
    years = sorted({day.year for day in days if day})
    gaps = {later - year: later for year, later in pairwise(years)}
    if not gaps or years[-1] < 2040 or max(gaps) <= years[0] + 100 - years[-1]:
        return days
    first = max(gaps[max(gaps)], 2001)
    return [day.replace(day.year - 100) if day and day.year >= first else day for day in days]


def is_placeholder(times: Column) -> Column:
    """Whether each is a date that programs write for "never" or "unknown", such as 9999-12-31."""
    return pc.is_in(times.cast(_LOCAL_TIME), pa.array(_PLACEHOLDERS).cast(_LOCAL_TIME))


def _zone_names(timezone: str) -> str:
    """A pattern for what the stated zone calls itself. IST alone could be India or Ireland."""
    names = [str(datetime(2020, month, 1, tzinfo=ZoneInfo(timezone)).tzname()) for month in (1, 7)]
    return rf"\s*\b({'|'.join(map(re.escape, names))})\b\s*"


def _number(clock: Column, part: str) -> Column:
    digits = pc.fill_null(pc.struct_field(clock, part), "")
    return pc.utf8_lpad(digits, 1, "0").cast(pa.int64())


def _since_midnight(clock: Column, last_hour: int = 23) -> Column:
    hour, half = _number(clock, "hour"), pc.fill_null(pc.struct_field(clock, "half"), "")
    on_dial = pc.not_equal(half, "")
    hour = blank_out(hour, pc.greater(hour, pc.if_else(on_dial, 12, last_hour)))
    hour = pc.if_else(pc.and_(on_dial, pc.equal(hour, 12)), 0, hour)
    if count(afternoon := matches(half, "[pP]")):
        hour = pc.if_else(afternoon, pc.add(hour, 12), hour)
    minutes = pc.add(pc.multiply(hour, 60), _number(clock, "minute"))
    seconds = pc.add(pc.multiply(minutes, 60), _number(clock, "second"))
    fraction = pc.utf8_rpad(pc.fill_null(pc.struct_field(clock, "fraction"), ""), 6, "0")
    micros = pc.utf8_slice_codeunits(fraction, 0, 6).cast(pa.int64())
    return pc.add(pc.multiply(seconds, 1_000_000), micros).cast(pa.duration("us"))


def _offset(clock: Column) -> Column:
    """How far ahead of UTC each clock says it is; null where it does not say."""
    sign, utc = (pc.fill_null(pc.struct_field(clock, part), "") for part in ("sign", "utc"))
    minutes = pc.add(pc.multiply(_number(clock, "hours"), 60), _number(clock, "minutes"))
    seconds = pc.multiply(minutes, pc.if_else(pc.equal(sign, "-"), -60, 60))
    unstated = pc.and_(pc.equal(sign, ""), pc.equal(utc, ""))
    return blank_out(seconds, unstated).cast(pa.duration("s"))
