"""API v1.1: tweets, search pages and profiles."""

from contextlib import suppress
from typing import Any

from msgspec.json import Decoder

from spillover_jobs.readers.records import STREAMED, Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import (
    bare_retweet,
    new_tweet,
    note_quoted,
    note_versions,
    unlinked_retweet,
)
from spillover_jobs.readers.values import (
    Count,
    Empty,
    Id,
    Ids,
    Shape,
    account_id,
    moment,
    optional_account,
    optional_moment,
    whole_id,
)


class Hashtag(Shape):
    text: str


class Link(Shape):
    url: str | None = None
    expanded_url: str | None = None


class Mention(Shape):
    screen_name: str
    id_str: Id | float = None
    id: Id | float = None


class Entities(Shape):
    hashtags: list[Hashtag] | Empty | None = None
    user_mentions: list[Mention] | Empty | None = None
    urls: list[Link] | Empty | None = None


class Extended(Shape):
    full_text: str | None = None
    entities: Entities | None = None


class EditHistory(Shape):
    edit_tweet_ids: Ids = None


class User(Shape):
    id_str: Id | float = None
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
    id_str: Id | float = None
    id: Id | float = None
    text: str | None = None
    full_text: str | None = None
    truncated: bool | None = None
    extended_tweet: Extended | None = None
    entities: Entities | None = None
    lang: str | None = None
    source: str | None = None
    in_reply_to_status_id: Id | float = None
    in_reply_to_status_id_str: Id | float = None
    in_reply_to_user_id: Id | float = None
    in_reply_to_user_id_str: Id | float = None
    in_reply_to_screen_name: str | None = None
    quoted_status_id: Id | float = None
    quoted_status_id_str: Id | float = None
    conversation_id_str: Id | float = None
    retweet_count: Count | str = None
    """Before 2012, it stopped at `100+`."""
    favorite_count: Count | str = None
    reply_count: Count = None
    quote_count: Count = None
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
    return whole_id(holder.id_str, holder.id)


def _other_account(text: Id | float, number: Id | float) -> str | None:
    """A personal archive gives every account that has gone the id -1."""
    return None if (found := whole_id(text, number)) == "-1" else found


def _count(value: int | str | None) -> int | None:
    if isinstance(value, str):
        return int(value) if value.isdecimal() and len(value) < 18 else None
    return value


def links_of(links: list[Link] | Empty | None) -> list[str] | None:
    if not isinstance(links, list):
        return None
    return [url for link in links if (url := link.expanded_url or link.url)] if links else []


def tags_mentions_links(
    entities: Entities | None,
) -> tuple[list[str] | None, dict[str, str | None] | None, list[str] | None]:
    if entities is None:
        return None, None, None
    tags, mentions = entities.hashtags, entities.user_mentions
    return (
        [tag.text for tag in tags] if isinstance(tags, list) else None,
        {each.screen_name.lower(): _other_account(each.id_str, each.id) for each in mentions}
        if isinstance(mentions, list)
        else None,
        links_of(entities.urls),
    )


def post_tweet(post: Post, tweet_id: str, user_id: str, quotes: object = None) -> Tweet:
    text, entities, truncated = post.full_text or post.text, post.entities, bool(post.truncated)
    if (extended := post.extended_tweet) and extended.full_text:
        text, entities, truncated = extended.full_text, extended.entities, False
    if text is None:
        raise ValueError("it has no text")
    tweet = new_tweet(
        tweet_id,
        user_id,
        moment(post.created_at),
        text,
        post.lang,
        post.source,
        *tags_mentions_links(entities),
        quotes=quotes or post.is_quote_status,
        replies=post.in_reply_to_status_id or post.in_reply_to_status_id_str,
        truncated=truncated,
    )
    if post.in_reply_to_status_id or post.in_reply_to_status_id_str:
        tweet.replied_tweet_id = whole_id(
            post.in_reply_to_status_id_str, post.in_reply_to_status_id
        )
        tweet.replied_user_id = optional_account(
            _other_account(post.in_reply_to_user_id_str, post.in_reply_to_user_id),
            post.in_reply_to_screen_name,
        )
    if post.quoted_status_id or post.quoted_status_id_str:
        tweet.quoted_tweet_id = whole_id(post.quoted_status_id_str, post.quoted_status_id)
    if post.conversation_id_str:
        tweet.conversation_id = whole_id(post.conversation_id_str)
    tweet.retweets, tweet.likes = _count(post.retweet_count), _count(post.favorite_count)
    tweet.replies, tweet.quotes = post.reply_count, post.quote_count
    if post.edit_history is not None:
        note_versions(tweet, post.edit_history.edit_tweet_ids)
    return tweet


def profile_of(user: User, user_id: str, at: int | None) -> Profile:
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


def _read_status(status: Status, items: Items, outer: Status | None = None) -> Tweet:
    """An embedded tweet's counts and its author's profile are as of the `outer` tweet.

    One whose id was rounded gives its words to a retweet, but is no row of its own.
    """
    if (user := status.user) is None:
        raise ValueError("it has no user")
    user_id = exact_id(user) or account_id(None, user.screen_name)
    tweet_id, top = exact_id(status) or "", outer or status
    if not tweet_id and outer is None:
        raise ValueError("it has no exact id")
    if status.retweeted_status is None:
        tweet = post_tweet(status, tweet_id, user_id, status.quoted_status)
    else:
        original = _read_status(status.retweeted_status, items, top)
        retweet = bare_retweet if original.tweet_id else unlinked_retweet
        tweet = retweet(tweet_id, user_id, moment(status.created_at), status.source, original)
    tweet.embedded = outer is not None
    seen_at = tweet.created_at if outer is None else moment(outer.created_at)
    if top.timestamp_ms:
        if outer is None:
            items.append(STREAMED)
        if tweet.kind != "retweet":
            tweet.counts_at = seen_at
    if status.quoted_status is not None:
        with suppress(ValueError):  # A stub of a withheld tweet must not cost the one quoting it.
            note_quoted(tweet, _read_status(status.quoted_status, items, top))
    if tweet_id:
        items.append(tweet)
    items.append(profile_of(user, user_id, seen_at))
    return tweet


def _read_page(page: Page, items: Items) -> None:
    for status in page.statuses:
        _read_status(status, items)


def _read_account(user: Account, items: Items) -> None:
    items.append(profile_of(user, account_id(exact_id(user), user.screen_name), None))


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
