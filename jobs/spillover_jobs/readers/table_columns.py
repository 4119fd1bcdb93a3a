"""A table dump's columns as plain ids, times, counts and flags."""

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.cells import CellError, Column, blank_out, count, matches, tidy
from spillover_graphlib.tabular.flags import parse_flags
from spillover_graphlib.tabular.ids import exact_ids, is_rounded
from spillover_graphlib.tabular.numbers import parse_numbers, plain_numbers
from spillover_graphlib.tabular.times import as_utc, parse_times

TIMES = ("created_at", "retweeted_created_at", "account_created_at", "profile_at")

_IDS = ("tweet_id", "user_id", "retweeted_tweet_id", "retweeted_user_id")
_COUNTS = ("followers", "friends", "listed", "statuses")
_FLAGS = ("is_retweet", "verified")
_NO_ID = r"(?i)0|-1|none|nan|false"
_SPREADSHEET_DAYS_TO_1970 = 25_569


def typed(field: str, column: Column, settings: ReadSettings) -> Column:
    """A field's values, null where missing or unreadable. Times are microseconds since 1970."""
    if field in TIMES and pa.types.is_temporal(column.type):
        return as_utc(column, settings).cast(pa.int64())
    if field in _IDS and pa.types.is_floating(column.type):
        return exact_ids(blank_out(column, pc.invert(pc.less(pc.abs(column), 2.0**53))))
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    column = column.cast(pa.large_string())
    if field in ("text", "retweeted_text"):
        return column
    column = tidy(column, settings.missing)
    if field in _IDS:
        return _ids(column, is_reference=field.startswith("retweeted"))
    if field in TIMES:
        return _times(column, settings)
    if field in _COUNTS:
        return _counts(column)
    if field in _FLAGS:
        return pc.coalesce(parse_flags(column), matches(column, r"(?i)1(\.0)?|t|y"))
    if field in ("quoted_tweet_id", "replied_to"):
        return blank_out(column, matches(column, _NO_ID))
    return column


def _ids(column: Column, is_reference: bool) -> Column:
    if is_reference:
        column = blank_out(column, matches(column, _NO_ID))
    if count(pc.starts_with(column, "x")):  # rtweet's guard against spreadsheets.
        column = pc.replace_substring_regex(column, r"^x(\d+)$", r"\1")
    column = blank_out(column, is_rounded(column))
    try:
        return exact_ids(column)
    except CellError:  # A spreadsheet kept 15 digits and wrote zeros for the rest.
        return exact_ids(blank_out(column, matches(column, r"\d{15}0+")))


def _times(column: Column, settings: ReadSettings) -> Column:
    numbers = plain_numbers(column)
    top = None if numbers is None else pc.max(numbers).as_py()
    if numbers is None or top is None or 1e5 < top < 1e8:  # The last are days, as in 20190412.
        return parse_times(column, settings).cast(pa.int64())
    seconds = numbers.cast(pa.float64(), safe=False)
    if top <= 1e5:
        seconds = pc.round(pc.multiply(pc.subtract(seconds, _SPREADSHEET_DAYS_TO_1970), 86_400))
    elif top > 1e11:
        seconds = pc.divide(seconds, 1_000)
    seconds = blank_out(seconds, pc.or_(pc.less(seconds, 1e8), pc.greater(seconds, 1e10)))
    micros = pc.round(pc.multiply(seconds, 1e6)).cast(pa.int64())
    return (
        as_utc(micros.cast(pa.timestamp("us")), settings).cast(pa.int64()) if top <= 1e5 else micros
    )


def _counts(column: Column) -> Column:
    if count(pc.ascii_is_decimal(column)) < len(column) - column.null_count:
        # Counts are whole, so three digits after a mark are thousands.
        column = parse_numbers(pc.replace_substring_regex(column, r"[.,](\d{3})", r"\1"))
    numbers = column.cast(pa.float64(), safe=False)
    return blank_out(numbers, pc.greater(pc.abs(numbers), 2.0**53)).cast(pa.int64(), safe=False)
