"""Ids, counts and times, as the APIs, MongoDB and R spell them in JSON."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Annotated, Any, TypeAlias

import msgspec

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LATEST = 253_402_300_800_000_000
_WORDED_SENTIMENT = {"negative": -1.0, "neutral": 0.0, "positive": 1.0}


class Shape(msgspec.Struct, gc=False):
    """The fields of a JSON object that matter here; the decoder skips the rest."""


class Empty(Shape, forbid_unknown_fields=True):
    """R writes an empty list as `{}`."""

    def __len__(self) -> int:
        return 0


class Long(Shape):
    digits: str = msgspec.field(name="$numberLong")


Id: TypeAlias = str | int | Long | None
Ids: TypeAlias = list[Id] | str | int | Empty | None
"""R writes a list of one as that value."""
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=-(2**62), le=2**62)] | None


def optional_id(value: Id) -> str | None:
    if type(value) is str:
        return value or None
    if isinstance(value, Long):
        return value.digits or None
    return None if value is None else str(value)


def whole_id(text: Id | float, number: Id | float = None) -> str | None:
    """An id from its text or else its number. Tools that hold ids as floats round the long ones."""
    if type(text) is str and text:
        return text
    for value in (text, number):
        if isinstance(value, float):
            value = int(value) if abs(value) < 2**53 else None
        if value is not None and (found := optional_id(value)):
            return found
    return None


def required_id(value: Id, what: str) -> str:
    if (found := optional_id(value)) is None:
        raise ValueError(f"it has no {what}")
    return found


def account_id(value: Id, handle: str | None) -> str:
    """An account's id or, failing that, its `@handle`."""
    return optional_id(value) or required_id(handle and f"@{handle.lower()}", "author")


def optional_account(user_id: str | None, handle: str | None) -> str | None:
    return user_id or (f"@{handle.lower()}" if handle else None)


def moment(value: str | float) -> int:
    """`Wed Oct 10 20:19:24 +0000 2018`, ISO 8601, or seconds or milliseconds since 1970."""
    if not isinstance(value, str):
        micros = value * (1_000 if value > 1e11 else 1_000_000)
        if not 1e14 < micros < _LATEST:
            raise ValueError(f"{value} is not a time")
        return micros if type(micros) is int else round(micros)
    if value.isdecimal() and len(value) > 8:
        return moment(int(value))
    if len(value) == 30 and value[3] == " ":
        return (
            _midnight(value[4:10] + value[19:])
            + _clock(value[11:17], "00")
            + _clock("00:00:", value[17:19])
        )
    parsed = datetime.fromisoformat(value)
    return ((parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def optional_moment(value: str | float | None) -> int | None:
    """A side fact's time: a tweet is not lost over its author's unreadable birthday."""
    try:
        return moment(value) if value else None
    except ValueError:
        return None


@lru_cache(maxsize=16_384)
def _midnight(day: str) -> int:
    month = "JanFebMarAprMayJunJulAugSepOctNovDec".find(day[:3]) / 3 + 1
    try:  # Not by strptime, whose month names follow the locale.
        return moment(f"{day[13:]}-{month:02g}-{day[4:6]}T00:00{day[7:12]}")
    except ValueError:
        raise ValueError(f"'{day}' is not a date") from None


@lru_cache(maxsize=2_048)
def _clock(minute: str, second: str) -> int:
    """Minutes and seconds are looked up apart, so that the cache stays small and always hits."""
    return moment(f"1970-01-01T{minute}{second}")


def own_sentiment(value: Any) -> float | None:
    """A user's own score, as a number or a word."""
    if value is None or value == "":
        return None
    word = str(value).strip().lower()
    try:
        score = (
            _WORDED_SENTIMENT[word] if word in _WORDED_SENTIMENT else float(word.replace(",", "."))
        )
    except ValueError:
        score = float("nan")
    if not -1 <= score <= 1:
        raise ValueError(
            f"its sentiment, {word[:40]!r}, is not from -1 to 1, negative, neutral or positive"
        )
    return score
