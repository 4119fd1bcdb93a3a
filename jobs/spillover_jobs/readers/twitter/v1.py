"""API v1.1: tweets, search pages and profiles."""

from contextlib import suppress
from typing import Any

from msgspec.json import Decoder

from spillover_jobs.readers.records import STREAMED, Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import bare_retweet, new_tweet, note_versions
from spillover_jobs.readers.values import (
    Count,
    Empty,
    Id,
    Ids,
    Shape,
    account_id,
    moment,
    optional_id,
    optional_moment,
    required_id,
)


class Hashtag(Shape):
    text: str


class Mention(Shape):
    screen_name: str
    id_str: Id = None
    id: Id | float = None


class Entities(Shape):
    hashtags: list[Hashtag] | Empty | None = None
    user_mentions: list[Mention] | Empty | None = None


class Extended(Shape):
    full_text: str | None = None
    entities: Entities | None = None


class EditHistory(Shape):
    edit_tweet_ids: Ids = None


class User(Shape):
    id_str: Id = None
    id: Id | float = None
    screen_name: str | None = None
    location: str | None = None
    followers_count: Count = None
    friends_count: Count = None
    listed_count: Count = None
    statuses_count: Count = None
    verified: bool | None = None
    created_at: str | int | None = None


class Account(User, kw_only=True):
    """A profile that is a record of its own."""

    screen_name: str
    followers_count: Count


class Post(Shape, kw_only=True):
    """A tweet without its author, as a personal archive has it."""

    created_at: str | int = ""
    id_str: Id = None
    id: Id | float = None
    text: str | None = None
    full_text: str | None = None
    truncated: bool | None = None
    extended_tweet: Extended | None = None
    entities: Entities | None = None
    lang: str | None = None
    source: str | None = None
    in_reply_to_status_id: Id | float = None
    in_reply_to_status_id_str: Id = None
    is_quote_status: bool | None = None
    edit_history: EditHistory | None = None


class Status(Post, kw_only=True):
    user: User | None = None
    timestamp_ms: Id | float = None
    retweeted_status: "Status | None" = None
    quoted_status: "Status | None" = None


class Page(Shape):
    statuses: list[Status]


def exact_id(holder: Post | User | Mention) -> str | None:
    """`id_str` first: tools that hold numbers as floats have rounded `id`."""
    if type(holder.id_str) is str and holder.id_str:
        return holder.id_str
    number = holder.id
    if isinstance(number, float):
        number = int(number) if abs(number) < 2**53 else None
    return optional_id(holder.id_str or number)


def _mentioned_id(mention: Mention) -> str | None:
    """A personal archive gives every account that has gone the id -1."""
    return None if (found := exact_id(mention)) == "-1" else found


def tags_and_mentions(
    entities: Entities | None,
) -> tuple[list[str] | None, dict[str, str | None] | None]:
    if entities is None:
        return None, None
    tags, mentions = entities.hashtags, entities.user_mentions
    return (
        [tag.text for tag in tags] if isinstance(tags, list) else None,
        {mention.screen_name.lower(): _mentioned_id(mention) for mention in mentions}
        if isinstance(mentions, list)
        else None,
    )


def post_tweet(post: Post, user_id: str, quotes: object = None) -> Tweet:
    text, entities, truncated = post.full_text or post.text, post.entities, bool(post.truncated)
    if (extended := post.extended_tweet) and extended.full_text:
        text, entities, truncated = extended.full_text, extended.entities, False
    if text is None:
        raise ValueError("it has no text")
    tweet = new_tweet(
        required_id(exact_id(post), "exact id"),
        user_id,
        moment(post.created_at),
        text,
        post.lang,
        post.source,
        *tags_and_mentions(entities),
        quotes=quotes or post.is_quote_status,
        replies=post.in_reply_to_status_id or post.in_reply_to_status_id_str,
        truncated=truncated,
    )
    if post.edit_history is not None:
        note_versions(tweet, post.edit_history.edit_tweet_ids)
    return tweet


def _profile(user: User, user_id: str, at: int | None) -> Profile:
    return Profile(
        user_id,
        user.screen_name,
        user.location or None,
        user.followers_count,
        user.friends_count,
        user.listed_count,
        user.statuses_count,
        user.verified,
        optional_moment(user.created_at),
        None if user.followers_count is None else at,
    )


def _read_status(status: Status, items: Items, seen_at: int | None = None) -> Tweet:
    """An embedded author's profile is as of the outer tweet, not of the embedded one."""
    if (user := status.user) is None:
        raise ValueError("it has no user")
    user_id = exact_id(user) or account_id(None, user.screen_name)
    if status.retweeted_status is None:
        tweet = post_tweet(status, user_id, status.quoted_status)
    else:
        created_at = moment(status.created_at)
        original = _read_status(status.retweeted_status, items, seen_at or created_at)
        tweet_id = required_id(exact_id(status), "exact id")
        tweet = bare_retweet(tweet_id, user_id, created_at, status.source, original)
    tweet.embedded = seen_at is not None
    if status.timestamp_ms and not tweet.embedded:
        items.append(STREAMED)
    seen_at = seen_at or tweet.created_at
    if status.quoted_status is not None:
        with suppress(ValueError):  # A stub of a withheld tweet must not cost the one quoting it.
            _read_status(status.quoted_status, items, seen_at)
    items += tweet, _profile(user, user_id, seen_at)
    return tweet


def _read_page(page: Page, items: Items) -> None:
    for status in page.statuses:
        _read_status(status, items)


def _read_account(user: Account, items: Items) -> None:
    items.append(_profile(user, account_id(exact_id(user), user.screen_name), None))


def _is_status(record: dict[str, Any]) -> bool:
    has_text = "text" in record or "full_text" in record
    return has_text and "created_at" in record and isinstance(record.get("user"), dict)


FORMATS = (
    JsonFormat("v1.1", _is_status, Decoder(Status, strict=False), _read_status),
    JsonFormat(
        "v1.1",
        lambda record: "statuses" in record and "search_metadata" in record,
        Decoder(Page, strict=False),
        _read_page,
        "statuses",
    ),
    JsonFormat(
        "v1.1-profiles",
        lambda record: (
            "screen_name" in record and "followers_count" in record and "text" not in record
        ),
        Decoder(Account, strict=False),
        _read_account,
    ),
)
