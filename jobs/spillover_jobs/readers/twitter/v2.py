"""API v2: pages, streamed and flattened tweets, and academictwitteR's paired files.

The API has renamed "tweet" to "post" in its fields, and both spellings are read.
"""

from typing import Any

import msgspec
from msgspec.json import Decoder

from spillover_jobs.readers.records import Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import bare_retweet, mark_retweet, new_tweet, note_versions
from spillover_jobs.readers.twitter.v1 import Link, links_of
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
    whole_id,
)


class Metrics(Shape):
    followers_count: Count = None
    following_count: Count = None
    listed_count: Count = None
    tweet_count: Count = None
    post_count: Count = None
    retweet_count: Count = None
    repost_count: Count = None
    like_count: Count = None
    reply_count: Count = None
    quote_count: Count = None


class Twarc(Shape):
    retrieved_at: str | None = None


class User(Shape):
    id: Id = None
    username: str | None = None
    location: str | None = None
    public_metrics: Metrics | None = None
    verified: bool | None = None
    created_at: str | None = None


class Hashtag(Shape):
    tag: str


class Mention(Shape):
    username: str
    id: Id = None


class Entities(Shape):
    hashtags: list[Hashtag] | Empty | None = None
    mentions: list[Mention] | Empty | None = None
    urls: list[Link] | Empty | None = None


class Note(Shape):
    text: str | None = None
    entities: Entities | None = None


class Post(User):
    """A tweet; a reference to one, which flattening fills in; or, in a page of users, a user."""

    type: str | None = None
    text: str | None = None
    author_id: Id = None
    author: User | None = None
    lang: str | None = None
    source: str | None = None
    entities: Entities | None = None
    note_tweet: Note | None = None
    note_post: Note | None = None
    referenced_tweets: "list[Post] | Empty | None" = None
    referenced_posts: "list[Post] | Empty | None" = None
    edit_history_tweet_ids: Ids = None
    edit_history_post_ids: Ids = None
    in_reply_to_user_id: Id | float = None
    conversation_id: Id | float = None
    twarc: Twarc | None = msgspec.field(default=None, name="__twarc")


class Flat(Post, kw_only=True):
    id: Id


class Includes(Shape):
    users: list[User] | Empty | None = None
    tweets: list[Post] | Empty | None = None
    posts: list[Post] | Empty | None = None


class Page(Shape):
    data: list[Post] | Post | None = None
    includes: Includes | None = None
    meta: dict[str, Any] | None = None
    errors: list[Shape] | None = None
    twarc: Twarc | None = msgspec.field(default=None, name="__twarc")


def _listed(values: Any) -> list[Any]:
    return values if isinstance(values, list) else []


def _profile(user: User, at: int | None) -> Profile:
    metrics = user.public_metrics or Metrics()
    return Profile(
        account_id(user.id, user.username),
        user.username,
        user.location or None,
        metrics.followers_count,
        metrics.following_count,
        metrics.listed_count,
        metrics.post_count if metrics.tweet_count is None else metrics.tweet_count,
        user.verified,
        optional_moment(user.created_at),
        at,
    )


def _read_post(post: Post, items: Items, at: int | None, included: dict[Any, Tweet]) -> Tweet:
    author_id = post.author_id or (post.author and post.author.id)
    if not author_id or post.created_at is None or post.text is None:
        raise ValueError("it lacks author_id, created_at or text; collect those tweet fields")
    tweet_id, user_id = required_id(post.id, "id"), required_id(author_id, "author")
    referenced = _listed(post.referenced_tweets or post.referenced_posts)
    references = {reference.type: reference for reference in referenced}
    if references:
        included = _read_embedded(list(references.values()), items, at) or included
    retweeted = references.get("retweeted") or references.get("reposted")
    original_id = optional_id(retweeted.id) if retweeted else None
    if original := included.get(original_id):
        tweet = bare_retweet(tweet_id, user_id, moment(post.created_at), post.source, original)
    else:
        note = post.note_tweet or post.note_post
        text, entities = (
            (note.text, note.entities) if note and note.text else (post.text, post.entities)
        )
        tweet = new_tweet(
            tweet_id,
            user_id,
            moment(post.created_at),
            text,
            post.lang,
            post.source,
            entities and [hashtag.tag for hashtag in _listed(entities.hashtags)],  # type: ignore[arg-type]
            entities
            and {m.username.lower(): optional_id(m.id) for m in _listed(entities.mentions)},  # type: ignore[arg-type]
            entities and links_of(entities.urls),  # type: ignore[arg-type]
            quotes="quoted" in references,
            replies="replied_to" in references or post.in_reply_to_user_id,
        )
        tweet.conversation_id = whole_id(post.conversation_id)
        tweet.replied_user_id = whole_id(post.in_reply_to_user_id)
        if parent := references.get("replied_to"):
            tweet.replied_tweet_id = optional_id(parent.id)
        if quoted := references.get("quoted"):
            tweet.quoted_tweet_id = optional_id(quoted.id)
        if counts := post.public_metrics:
            shares = counts.retweet_count
            tweet.retweets = counts.repost_count if shares is None else shares
            tweet.likes, tweet.replies = counts.like_count, counts.reply_count
            tweet.quotes, tweet.counts_at = counts.quote_count, at
        if retweeted:
            mark_retweet(tweet, original_id, None)
        note_versions(tweet, post.edit_history_tweet_ids or post.edit_history_post_ids)
    known = post.author is not None and post.author.username
    items += tweet, _profile(post.author, at) if post.author and known else Profile(user_id)
    return tweet


def _read_embedded(posts: list[Post], items: Items, at: int | None) -> dict[Any, Tweet]:
    """By id, those posts that are whole tweets and not bare references."""
    whole = (post for post in posts if post.author_id and post.created_at and post.text is not None)
    tweets = [_read_post(post, items, at, {}) for post in whole]
    for tweet in tweets:
        tweet.embedded = True
    return {tweet.tweet_id: tweet for tweet in tweets}


def _read_includes(includes: Includes, items: Items, at: int | None = None) -> dict[Any, Tweet]:
    items += [_profile(user, at) for user in _listed(includes.users)]
    return _read_embedded(_listed(includes.tweets or includes.posts), items, at)


def _read_own(post: Post, items: Items, at: int | None, included: dict[Any, Tweet]) -> None:
    if post.text is None and post.username:
        items.append(_profile(post, at))
    else:
        _read_post(post, items, at, included)


def _retrieved(twarc: Twarc | None) -> int | None:
    return optional_moment(twarc.retrieved_at) if twarc else None


def _read_flat(post: Flat, items: Items) -> None:
    _read_own(post, items, _retrieved(post.twarc), {})


def _read_page(page: Page, items: Items) -> None:
    if page.data is None and page.meta is None and page.errors is None:
        raise ValueError("it is no page")
    at = _retrieved(page.twarc)
    included = _read_includes(page.includes, items, at) if page.includes else {}
    for post in [page.data] if isinstance(page.data, Post) else page.data or ():
        _read_own(post, items, at, included)


def _read_paired(includes: Includes, items: Items) -> None:
    if includes.users is None:
        raise ValueError("it has no users")
    _read_includes(includes, items)


def _first(values: Any) -> dict[str, Any]:
    value = values[0] if isinstance(values, list) and values else values
    return value if isinstance(value, dict) else {}


def _is_flat(record: dict[str, Any]) -> bool:
    is_tweet = "text" in record and not record.keys().isdisjoint(
        (
            "author_id",
            "edit_history_tweet_ids",
            "edit_history_post_ids",
            "conversation_id",
            "__twarc",
        )
    )
    return "id" in record and (is_tweet or record.keys() >= {"username", "public_metrics"})


def _is_page(record: dict[str, Any]) -> bool:
    if "data" in record:
        return _is_flat(_first(record["data"])) or "result_count" in _first(record.get("meta"))
    problem = str(_first(record.get("errors")).get("type"))
    return "result_count" in _first(record.get("meta")) or "/problems/" in problem


FORMATS = (
    JsonFormat("v2", _is_page, Decoder(Page, strict=False), _read_page, "data"),
    JsonFormat("v2", _is_flat, Decoder(Flat, strict=False), _read_flat),
    JsonFormat(
        "v2",
        lambda record: _first(record.get("users")).keys() >= {"id", "username", "name"},
        Decoder(Includes, strict=False),
        _read_paired,
    ),
)
