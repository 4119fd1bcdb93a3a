"""A table dump's columns as plain ids, times, counts and flags."""

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.cells import (
    Column,
    blank_out,
    count,
    filled,
    matches,
    tidy,
)
from spillover_graphlib.tabular.flags import parse_flags
from spillover_graphlib.tabular.ids import readable_ids, ungrouped
from spillover_graphlib.tabular.numbers import parse_numbers, plain_numbers
from spillover_graphlib.tabular.times import as_utc, parse_times

TIMES = ("created_at", "retweeted_created_at", "account_created_at", "profile_at")

_IDS = ("tweet_id", "user_id", "retweeted_tweet_id", "retweeted_user_id")
_COUNTS = ("followers", "friends", "listed", "statuses")
_FLAGS = ("is_retweet", "verified")
_NO_ID = r"(?i)0|-1|none|nan|false"
_ALSO_TRUE = r"(?i)1(\.0)?|t|y|rt|retweet(ed)?"
_SPREADSHEET_DAYS_TO_1970 = 25_569
_COUNTED_TIME = r"(\d{5}|\d{10,19})([.,]\d+)?|\d[.,]\d{7,}[eE]\+?\d\d"
"""Not 20190412, which is a day, nor 1.55E+12, which a spreadsheet rounded to within months."""


def typed(field: str, column: Column, settings: ReadSettings) -> Column:
    """A field's values, null where missing or unreadable. Times are microseconds since 1970."""
    if field in TIMES and pa.types.is_temporal(column.type):
        return as_utc(column, settings).cast(pa.int64())
    if field in TIMES and pa.types.is_floating(column.type):
        return _counted_times(column.cast(pa.float64()), settings)
    if field in _IDS and pa.types.is_floating(column.type):
        return readable_ids(column)
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    column = column.cast(pa.large_string())
    if field in ("text", "retweeted_text"):
        return pc.ascii_ltrim(column, " ")
    column = tidy(column, settings.missing)
    if field in _IDS:
        is_reference = field.startswith("retweeted")
        return readable_ids(blank_out(column, matches(column, _NO_ID)) if is_reference else column)
    if field in TIMES:
        return _times(column, settings)
    if field in _COUNTS:
        return _counts(column)
    if field in _FLAGS:
        return pc.coalesce(parse_flags(column), matches(column, _ALSO_TRUE))
    if field in ("quoted_tweet_id", "replied_to"):
        return blank_out(column, matches(column, _NO_ID))
    return column


def _times(column: Column, settings: ReadSettings) -> Column:
    is_counted = matches(column, _COUNTED_TIME)
    times = parse_times(blank_out(column, is_counted), settings).cast(pa.int64())
    if not count(is_counted):
        return times
    numbers = pc.replace_substring(pc.if_else(is_counted, column, None), ",", ".")
    return pc.coalesce(times, _counted_times(numbers.cast(pa.float64()), settings))


def _counted_times(numbers: Column, settings: ReadSettings) -> Column:
    """A spreadsheet's days, or seconds to nanoseconds since 1970: each value in the one unit that
    puts it between 2001 and 2096."""

    def micros(seconds: Column) -> Column:
        is_recent = pc.and_(pc.greater(seconds, 1e9), pc.less(seconds, 4e9))
        return pc.round(pc.multiply(pc.if_else(is_recent, seconds, None), 1e6)).cast(pa.int64())

    local = micros(pc.round(pc.multiply(pc.subtract(numbers, _SPREADSHEET_DAYS_TO_1970), 86_400)))
    return pc.coalesce(
        as_utc(local.cast(pa.timestamp("us")), settings).cast(pa.int64()),
        *(micros(pc.divide(numbers, unit)) for unit in (1, 1e3, 1e6, 1e9)),
    )


def _counts(column: Column) -> Column:
    if count(pc.ascii_is_decimal(column)) < filled(column):
        column = ungrouped(column)
        plain = plain_numbers(column)
        column = parse_numbers(column) if plain is None else plain
    numbers = pc.round(column.cast(pa.float64(), safe=False))
    return blank_out(numbers, pc.greater(pc.abs(numbers), 2.0**53)).cast(pa.int64(), safe=False)
