"""Statuses of Mastodon, and of the servers that copy its API.

Each server numbers statuses and accounts in its own way, so a status goes by its URI and an account
by its name and host. A reply names its parent only by number, so that is kept as a second id.
"""

import html
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec.json import Decoder

from spillover_jobs.readers.records import STREAMED, Deletion, Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import bare_retweet, language, new_post, note_quoted
from spillover_jobs.readers.values import (
    Count,
    Id,
    Shape,
    moment,
    optional_moment,
    required_id,
    whole_id,
)

_QUOTE_LINE = re.compile(r'<(p|span) class="quote-inline">.{0,2000}?</\1>(?=</p>|<p>|$)')
_BREAK = re.compile(r"<br ?/?>|</li>")
_TAG = re.compile(r"<[^<>]*>")
_LINK = re.compile(
    r'<a(?![^<>]*(?:class="[^"<>]*(?:mention|hashtag)|rel="tag))[^<>]* href="([^"]*)"'
)


class Named(Shape):
    name: str | None = None


class Mention(Shape):
    acct: str
    id: Id | float = None
    url: str | None = None


class Account(Mention):
    created_at: str | int | None = None
    followers_count: Count = None
    following_count: Count = None
    statuses_count: Count = None


class Status(Shape):
    """A status or, under `quote`, a wrapper around one."""

    id: Id | float = None
    uri: str | None = None
    created_at: str | int = ""
    edited_at: str | int | None = None
    account: Account | None = None
    content: str | None = None
    spoiler_text: str | None = None
    language: str | None = None
    application: Named | None = None
    tags: list[Named] | None = None
    mentions: list[Mention] | None = None
    in_reply_to_id: Id | float = None
    in_reply_to_account_id: Id | float = None
    reblog: "Status | None" = None
    quote: "Status | None" = None
    quoted_status: "Status | None" = None
    reblogs_count: Count = None
    favourites_count: Count = None
    replies_count: Count = None
    quotes_count: Count = None


class Event(Shape):
    """A message of the streaming API."""

    event: str
    payload: str


_STATUS = Decoder(Status, strict=False)


@lru_cache(maxsize=65_536)
def _address(acct: str, url: str | None) -> str:
    """`name@host`. The host is that of the profile, as `acct` has none on the account's server."""
    name, _, host = required_id(acct, "author").partition("@")
    if url and "://" in url:
        host = url.split("/")[2]
    return f"{name}@{host}".lower()


def _numbered(number: Id | float) -> str | None:
    return f"mastodon:{found}" if (found := whole_id(number)) else None


def _shown(count: int | None) -> int | None:
    """Some servers give -1 for a count that the account hides."""
    return None if count == -1 else count


def _plain(content: str) -> str:
    text = _BREAK.sub("\n", content).replace("</p>", "\n\n")
    return html.unescape(_TAG.sub("", text)).strip()


def _post(status: Status, uri: str, user_id: str, author: Account) -> Tweet:
    content = status.content or ""
    if status.quote:
        content = _QUOTE_LINE.sub("", content)
    text, mentioned = _plain(content), status.mentions or ()
    names = [_address(each.acct, each.url) for each in mentioned]
    tweet = new_post(
        "mastodon",
        uri,
        user_id,
        moment(status.created_at),
        "quote" if status.quote else "reply" if status.in_reply_to_id else "original",
        f"{status.spoiler_text}\n\n{text}".rstrip() if status.spoiler_text else text,
        language(status.language),
        None if status.tags is None else [tag.name for tag in status.tags if tag.name],
        {name: f"mastodon:{name}" for name in names},
        list(map(html.unescape, _LINK.findall(content))) if "<a" in content else [],
    )
    tweet.source = status.application.name if status.application else None
    if not status.in_reply_to_id:
        tweet.conversation_id = uri
    else:
        tweet.replied_tweet_id = _numbered(status.in_reply_to_id)
        if parent := whole_id(status.in_reply_to_account_id):
            for each in (author, *mentioned):
                if whole_id(each.id) == parent:
                    tweet.replied_user_id = f"mastodon:{_address(each.acct, each.url)}"
    tweet.retweets, tweet.likes = status.reblogs_count, status.favourites_count
    tweet.replies, tweet.quotes = status.replies_count, status.quotes_count
    return tweet


def _read(status: Status, items: Items, at: int | None = None, embedded: bool = False) -> Tweet:
    """`at` is when the status was seen, which only a stream tells."""
    if (author := status.account) is None:
        raise ValueError("it has no account")
    name, number = _address(author.acct, author.url), _numbered(status.id)
    uri, user_id = required_id(status.uri or number, "id"), f"mastodon:{name}"
    if status.reblog is not None:
        original = _read(status.reblog, items, at, True)
        tweet = bare_retweet(uri, user_id, moment(status.created_at), None, original)
    else:
        tweet = _post(status, uri, user_id, author)
        tweet.counts_at = at
        if quote := status.quote:
            with suppress(ValueError):  # A quote may be pending, or of a deleted status.
                note_quoted(tweet, _read(quote.quoted_status or quote, items, at, True))
    if number and number != uri:
        tweet.edit_ids = [uri, number]
    tweet.embedded = embedded
    profile = Profile(
        user_id,
        name,
        followers=_shown(author.followers_count),
        friends=_shown(author.following_count),
        statuses=author.statuses_count,
        account_created_at=optional_moment(author.created_at),
        profile_at=at,
    )
    items += tweet, profile
    return tweet


def _read_event(event: Event, items: Items) -> None:
    if event.event == "delete":
        items.append(Deletion(required_id(_numbered(event.payload), "id")))
    elif event.event in ("update", "status.update"):
        status = _STATUS.decode(event.payload)
        at = status.created_at if event.event == "update" else status.edited_at
        _read(status, items, optional_moment(at))
        items.append(STREAMED)


def _is_status(record: dict[str, Any]) -> bool:
    account = record.get("account")
    return isinstance(account, dict) and "acct" in account and "uri" in record


FORMATS = (
    JsonFormat("mastodon", _is_status, _STATUS, _read),
    JsonFormat(
        "mastodon",
        lambda record: record.keys() >= {"stream", "event", "payload"},
        Decoder(Event),
        _read_event,
    ),
)
