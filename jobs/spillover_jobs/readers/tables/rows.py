"""One row of a table dump as a tweet and its author's profile."""

import re

import msgspec
import regex
import xxhash

from spillover_jobs.readers.records import Items, Profile
from spillover_jobs.readers.tweets import (
    TAG_LETTERS,
    bare_retweet,
    is_withheld,
    mark_retweet,
    new_tweet,
    note_versions,
    reads_as_retweet,
)
from spillover_jobs.readers.values import account_id, own_sentiment

_TAG = regex.compile(rf"[{TAG_LETTERS}]+")
_R_ESCAPE = re.compile(r"<U\+((?:000[0-9A-F])?[0-9A-F]{4})>")
_R_SURROGATE = re.compile(r"<ed><U\+00([AB][0-9A-F])><U\+00([89AB][0-9A-F])>")
"""Half of an emoji, as R on Windows writes it."""


class Row(msgspec.Struct, gc=False):
    """Every field that a table may have; None where it has not."""

    tweet_id: str | None
    user_id: str | None
    screen_name: str | None
    display_name: str | None
    created_at: int | None
    text: str | None
    lang: str | None
    source: str | None
    hashtags: str | None
    is_retweet: bool | None
    retweeted_tweet_id: str | None
    retweeted_user_id: str | None
    retweeted_screen_name: str | None
    retweeted_text: str | None
    retweeted_created_at: int | None
    quoted_tweet_id: str | None
    replied_to: str | None
    edit_ids: str | None
    location: str | None
    followers: int | None
    friends: int | None
    listed: int | None
    statuses: int | None
    verified: bool | None
    account_created_at: int | None
    profile_at: int | None
    sentiment: str | None


class RowReader:
    """Reads the rows of one file, in order."""

    def __init__(self, dialect: str, fields: set[str]) -> None:
        self._dialect = dialect
        self._has_retweet_field = any("retweet" in field for field in fields)
        self._seen: dict[int, int] = {}

    def items(self, row: Row, has_retweet_id: bool) -> Items:
        """`has_retweet_id` says that the cell was filled, though perhaps with a rounded id."""
        if row.created_at is None:
            raise ValueError("its time is missing or unreadable")
        if not row.text:
            raise ValueError("it has no text")
        handle = row.screen_name and row.screen_name.lstrip("@")
        # Many accounts share a display name, but hardly the second at which they were made too.
        stand_in = (
            row.display_name and f"{row.display_name}/{(row.account_created_at or 0) // 10**6}"
        )
        user_id = row.user_id or account_id(None, handle or stand_in)
        text = self._unescaped(row.text)
        tweet = new_tweet(
            row.tweet_id or self._derived_id(f"{user_id} {row.created_at} {text}"),
            user_id,
            row.created_at,
            text,
            row.lang,
            row.source,
            _TAG.findall(row.hashtags) if row.hashtags else None,
            None,
            quotes=row.quoted_tweet_id,
            replies=row.replied_to,
        )
        items: Items = []
        author = row.retweeted_screen_name and row.retweeted_screen_name.lstrip("@")
        author_id = (
            account_id(row.retweeted_user_id, author) if row.retweeted_user_id or author else None
        )
        if author_id:
            items.append(Profile(author_id, author))
        if author_id and row.retweeted_tweet_id and row.retweeted_created_at and row.retweeted_text:
            words = self._unescaped(row.retweeted_text)
            original = new_tweet(
                row.retweeted_tweet_id, author_id, row.retweeted_created_at, words, row.lang,
                None, None, None, quotes=None, replies=None,
            )  # fmt: skip
            original.embedded = True
            items.append(original)
            tweet = bare_retweet(tweet.tweet_id, user_id, row.created_at, row.source, original)
        elif (
            row.is_retweet or has_retweet_id or author_id
            if self._has_retweet_field
            else reads_as_retweet(tweet)
        ):
            mark_retweet(tweet, row.retweeted_tweet_id, author_id)
        if row.edit_ids:
            note_versions(tweet, re.findall(r"[\w.+]+", row.edit_ids))
        if row.sentiment and not is_withheld(tweet):
            tweet.sentiment = own_sentiment(row.sentiment)
        profile = Profile(
            user_id,
            handle,
            row.location,
            row.followers,
            row.friends,
            row.listed,
            row.statuses,
            row.verified,
            row.account_created_at,
            row.profile_at,
        )
        items += tweet, profile
        return items

    def _derived_id(self, content: str) -> str:
        """The same wherever the file is read. Rows that are alike are numbered, so all are kept."""
        digest = xxhash.xxh3_64_intdigest(content.encode())
        self._seen[digest] = number = self._seen.get(digest, 0) + 1
        return f"~{digest:016x}-{number}"

    def _unescaped(self, text: str) -> str:
        if self._dialect == "twarc-csv":
            text = text.replace("\\n", "\n")
        elif "<U+" in text and self._dialect in ("rtweet", "twitteR"):
            text = _R_SURROGATE.sub(_surrogate, text)
            text = _R_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text.replace("\r\n", "\n")


def _surrogate(escape: re.Match[str]) -> str:
    return bytes.fromhex(f"ED{escape[1]}{escape[2]}").decode(errors="surrogatepass")
