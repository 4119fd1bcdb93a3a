"""A table dump's columns as plain ids, times, counts and flags."""

import re
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.cells import (
    Column,
    Distinct,
    blank_out,
    count,
    filled,
    is_text,
    matches,
    tidy,
)
from spillover_graphlib.tabular.flags import parse_flags
from spillover_graphlib.tabular.ids import readable_ids, ungrouped
from spillover_graphlib.tabular.numbers import parse_numbers, plain_numbers
from spillover_graphlib.tabular.times import as_utc, parse_times
from spillover_jobs.readers.tables.words import each_distinct

TIMES = (
    *("created_at", "retweeted_created_at", "account_created_at"),
    *("profile_at", "counts_at", "local_time", "repost_at"),
)
COUNTS = ("retweets", "likes", "replies", "quotes")
KINDS = {
    "is_retweet": r"(?i)(?:\w+ )?(?:rt|retweet|repost|share|reshare|boost|reblog|forward)(?:ed)?",
    "is_quote": r"(?i).*(?:quote|with comment).*",
    "is_reply": r"(?i)(?:\w+ )?(?:reply|replied.to|comment)",
}
"""What a column of kinds may call each."""

_WHOLE_NUMBERS = ("followers", "friends", "listed", "statuses", *COUNTS)
_FLAGS = (*KINDS, "verified")
_SIGNS = {
    "is_retweet": ("retweeted_tweet_id", "retweeted_user_id", "retweeted_screen_name"),
    "is_quote": ("quoted_tweet_id",),
    "is_reply": ("replied_to", "replied_tweet_id", "replied_user_id"),
}
"""The columns that show a kind by being filled, even with a rounded id."""
_LANGUAGES = {
    "english": "en", "spanish": "es", "portuguese": "pt", "french": "fr", "german": "de",
    "italian": "it", "dutch": "nl", "russian": "ru", "ukrainian": "uk", "polish": "pl",
    "turkish": "tr", "arabic": "ar", "hindi": "hi", "japanese": "ja", "korean": "ko",
    "chinese": "zh", "indonesian": "in", "unknown": "und", "language undefined": "und",
}  # fmt: skip
_NO_ID = ("0", "0.0", "-1", "none", "nan", "false", "[]")
_ALSO_TRUE = r"(?i)1(\.0)?|t|y|rt|retweet(ed)?"
_TWITTER_TIME = r"\w{3} \w{3} \d\d [\d:]{8} \+0000 \d{4}"
_SPREADSHEET_DAYS_TO_1970 = 25_569
_COUNTED_TIME = r"(\d{5}|\d{10,19})([.,]\d+)?|\d[.,]\d{7,}[eE]\+?\d\d"
"""Not 20190412, which is a day, nor 1.55E+12, which a spreadsheet rounded to within months."""


class Fields(dict[str, pa.Array]):
    """A batch's columns by field. One that the table lacks is all null, or all false."""

    def __init__(self, columns: dict[str, pa.Array], rows: int) -> None:
        super().__init__(columns)
        self.rows = rows

    def __missing__(self, field: str) -> pa.Array:
        if field in KINDS:
            return pa.repeat(False, self.rows)
        if field in TIMES or field in _WHOLE_NUMBERS:
            return pa.nulls(self.rows, pa.int64())
        return pa.nulls(self.rows, pa.bool_() if field in _FLAGS else pa.string())

    def take(self, rows: np.ndarray) -> "Fields":
        return Fields({field: column.take(rows) for field, column in self.items()}, len(rows))


def typed_fields(columns: dict[str, Column], settings: ReadSettings) -> Fields:
    """A table has `is_retweet` in the result only if it has some way to mark a retweet."""
    if "clock" in columns:
        columns = columns | {"created_at": _with_clock(columns)}
    fields = Fields({}, len(columns["text"]))
    for field, column in columns.items():
        values = typed(field, column, settings)
        values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        fields[field] = values.cast(pa.string()) if is_text(values) else values
    for flag, signs in _SIGNS.items():
        marks = [
            _reference(columns[sign], settings).is_valid() for sign in signs if sign in columns
        ]
        marks += [matches(fields["kind"], KINDS[flag])] if "kind" in fields else []
        if marks or flag in fields:
            found = pc.fill_null(reduce(pc.or_kleene, marks, fields[flag]), False)
            fields[flag] = found.combine_chunks() if isinstance(found, pa.ChunkedArray) else found
    if "kind" in fields:  # Vendors name the original of a quote as they do that of a retweet.
        is_quote = pc.fill_null(matches(fields["kind"], KINDS["is_quote"]), False)
        fields["is_retweet"] = pc.and_not(fields["is_retweet"], is_quote)
        if "retweeted_tweet_id" in fields:
            original = fields["retweeted_tweet_id"]
            quoted = pc.if_else(is_quote, original, None)
            fields["quoted_tweet_id"] = pc.coalesce(fields["quoted_tweet_id"], quoted)
    return fields


def typed(field: str, column: Column, settings: ReadSettings) -> Column:
    """A field's values, null where missing or unreadable. Times are microseconds since 1970."""
    if field in TIMES and pa.types.is_temporal(column.type):
        return as_utc(column, settings).cast(pa.int64())
    if field in TIMES and pa.types.is_floating(column.type):
        return _counted_times(column.cast(pa.float64()), settings)
    if field.endswith("_id") and pa.types.is_floating(column.type):
        return readable_ids(column)
    if field in ("text", "retweeted_text"):
        return pc.ascii_ltrim(_as_text(column), " ")
    if field.endswith("_id"):
        is_own = field in ("tweet_id", "user_id")
        ids = tidy(_as_text(column), settings.missing) if is_own else _reference(column, settings)
        return readable_ids(pc.ascii_trim(ids, '"'))
    column = tidy(_as_text(column), settings.missing)
    if field in TIMES:
        return _times(column, settings)
    if field in _WHOLE_NUMBERS:
        return _counts(column)
    if field in _FLAGS:
        distinct = Distinct.of(column)
        flags = pc.coalesce(parse_flags(distinct.values), matches(distinct.values, _ALSO_TRUE))
        return distinct.spread(flags)
    if field.endswith("screen_name"):
        column = pc.ascii_ltrim(column, "@")
        return blank_out(column, pc.equal(column, ""))
    return each_distinct(column, _language, pa.string()) if field == "lang" else column


def _as_text(column: Column) -> Column:
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    return column.cast(pa.large_string())


def _reference(column: Column, settings: ReadSettings) -> Column:
    """Tools have many ways to say that a row refers to nothing."""
    column = tidy(_as_text(column), settings.missing)
    return blank_out(column, pc.is_in(pc.ascii_lower(column), pa.array(_NO_ID, column.type)))


def _language(name: str) -> str:
    name = name.lower()
    return _LANGUAGES.get(name) or next(iter(re.findall(r"[\w-]+", name)), name)


def _with_clock(columns: dict[str, Column]) -> Column:
    """A day, a time of day and perhaps an offset from UTC, each from a column of its own."""
    day, clock = (tidy(_as_text(columns[name])) for name in ("created_at", "clock"))
    if count(is_serial := matches(day, r"\d{5}")):
        days = pc.subtract(
            pc.if_else(is_serial, day, None).cast(pa.int32()), _SPREADSHEET_DAYS_TO_1970
        )
        day = pc.coalesce(days.cast(pa.int32()).cast(pa.date32()).cast(day.type), day)
    parts = [pc.replace_substring_regex(day, r"[T ]0?0:00(:00)?(\.0+)?$", ""), clock]
    if "zone" in columns:  # A spreadsheet makes 300 of +0300.
        zone = pc.replace_substring(tidy(_as_text(columns["zone"])), ":", "")
        zone = pc.if_else(matches(zone, r"[-+]?\d{1,4}"), zone, None)
        sign = pc.if_else(pc.starts_with(zone, "-"), "-", "+").cast(zone.type)
        digits = pc.utf8_lpad(pc.ascii_ltrim(zone, "+-"), 4, "0")
        parts.append(pc.binary_join_element_wise(sign, digits, pa.scalar("", zone.type)))
    spaced = (pc.fill_null(part, "") for part in parts)
    return pc.binary_join_element_wise(*spaced, pa.scalar(" ", day.type))


def _times(column: Column, settings: ReadSettings) -> Column:
    if (
        count(pc.ascii_is_decimal(column))
        == filled(column)
        == count(pc.equal(pc.binary_length(column), 10))
    ):
        return _counted_times(column.cast(pa.float64()), settings)
    if count(matches(column[:64], _TWITTER_TIME)):
        exact = pc.strptime(column, "%a %b %d %H:%M:%S %z %Y", "us", error_is_null=True)
        if exact.null_count == column.null_count:
            return exact.cast(pa.int64())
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
        # Scrapers copy 1.2K from the page. That is no exact count, so it is left out.
        column = ungrouped(blank_out(column, matches(column, r".*\d\s*[KkMm]")))
        plain = plain_numbers(column)
        column = parse_numbers(column) if plain is None else plain
    numbers = pc.round(column.cast(pa.float64(), safe=False))
    return blank_out(numbers, pc.greater(pc.abs(numbers), 2.0**53)).cast(pa.int64(), safe=False)
