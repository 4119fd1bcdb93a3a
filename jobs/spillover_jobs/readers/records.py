"""What every reader produces. Fields have the names of their tables' columns."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import msgspec


class Tweet(msgspec.Struct, gc=False):
    tweet_id: str
    user_id: str
    created_at: int
    """Microseconds since 1970, as are all times here."""
    kind: str
    text: str | None
    lang: str | None
    source: str | None
    hashtags: list[str] | None
    mentions: list[str] | None
    retweeted_tweet_id: str | None = None
    retweeted_user_id: str | None = None
    sentiment: float | None = None
    embedded: bool = False
    mention_ids: list[str | None] | None = None
    truncated: bool = False
    edit_ids: list[str] | None = None
    platform: str = "twitter"
    urls: list[str] | None = None
    replied_tweet_id: str | None = None
    replied_user_id: str | None = None
    quoted_tweet_id: str | None = None
    quoted_user_id: str | None = None
    conversation_id: str | None = None
    retweets: int | None = None
    likes: int | None = None
    replies: int | None = None
    quotes: int | None = None
    counts_at: int | None = None


class Profile(msgspec.Struct, gc=False, frozen=True):
    user_id: str
    screen_name: str | None = None
    location: str | None = None
    followers: int | None = None
    friends: int | None = None
    listed: int | None = None
    statuses: int | None = None
    verified: bool | None = None
    account_created_at: int | None = None
    profile_at: int | None = None


class Deletion(msgspec.Struct, gc=False):
    tweet_id: str
    account: None = None


class Reject(msgspec.Struct, gc=False):
    member: str | None
    record: int
    reason: str
    raw: str


class Streamed:
    """Says of a record that a stream stamped it on delivery, so its profiles are of that moment."""


STREAMED = Streamed()

Items: TypeAlias = list[Tweet | Profile | Deletion | Streamed]
"""What one record holds. Without tweets and profiles, the record is a notice."""


Records: TypeAlias = Iterator[tuple[int, bytes]]
"""JSON values, each with the line on which it starts."""


class JsonFormat(NamedTuple):
    """One shape of JSON record. Its decoder must refuse the shapes of other formats."""

    name: str
    matches: Callable[[dict[str, Any]], bool]
    decoder: msgspec.json.Decoder
    read: Callable[[Any, Items], object]
    """Adds a decoded record's items to the list, or raises ValueError."""
    listing: str | None = None
    """For a page, the key of its list of tweets."""


class NotADump(Exception):
    """The file holds no tweets in a known format. The message says what it is instead."""
