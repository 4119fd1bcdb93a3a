"""Bluesky: the AppView's posts, feeds and threads, and a repository's records.

A post's id is its `at://` address, and an account's is its DID.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import xxhash
from msgspec import convert
from msgspec.json import Decoder

from spillover_jobs.readers.records import Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import bare_retweet, language, new_post
from spillover_jobs.readers.values import Count, Shape, moment, optional_moment, required_id

POST, REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"
_DAY = 86_400 * 10**6
_YEAR_2000 = 946_684_800 * 10**6


class Reference(Shape):
    uri: str | None = None
    record: "Reference | None" = None
    """A quote with media holds its reference one level down."""


class Thread(Shape):
    parent: Reference
    root: Reference | None = None


class Embed(Shape):
    record: Reference | None = None
    external: Reference | None = None
    media: "Embed | None" = None


class Feature(Shape):
    tag: str | None = None
    did: str | None = None
    uri: str | None = None


class Bytes(Shape, rename="camel"):
    byte_start: int = 0
    byte_end: int = 0


class Facet(Shape):
    features: tuple[Feature, ...] = ()
    index: Bytes | None = None


class Record(Shape, rename="camel"):
    """A post or a repost."""

    created_at: str | None = None
    text: str | None = None
    langs: list[str] | None = None
    facets: list[Facet] | None = None
    tags: list[str] | None = None
    reply: Thread | None = None
    embed: Embed | None = None
    subject: Reference | str | None = None


class Author(Shape, rename="camel"):
    did: str
    handle: str | None = None
    created_at: str | None = None
    followers_count: Count = None
    follows_count: Count = None
    posts_count: Count = None


class Account(Author, kw_only=True, rename="camel"):
    """A profile that is a record of its own."""

    handle: str
    followers_count: Count


class Quoted(Shape, rename="camel"):
    """A quoted post, a wrapper around one, or some other embedded thing."""

    uri: str | None = None
    author: Author | None = None
    value: Record | None = None
    record: "Quoted | None" = None
    indexed_at: str | None = None
    repost_count: Count = None
    like_count: Count = None
    reply_count: Count = None
    quote_count: Count = None


class EmbedView(Shape):
    record: Quoted | None = None


class View(Quoted, kw_only=True):
    """A post, or a stub for one that is blocked or gone."""

    uri: str
    record: Record | None = None  # type: ignore[assignment]
    embed: EmbedView | None = None


class Reason(Shape, rename="camel"):
    """Why a post is in a feed: a repost has `by`, and a pinned post has not."""

    by: Author | None = None
    uri: str | None = None
    indexed_at: str = ""


class Context(Shape):
    parent: View | None = None
    root: View | None = None


class Entry(Shape):
    """An item of a feed, or a node of a thread."""

    post: View | None = None
    reason: Reason | None = None
    reply: Context | None = None
    parent: "Entry | None" = None
    replies: "list[Entry] | None" = None


class Feed(Shape):
    feed: list[Entry]


class Posts(Shape):
    posts: list[View]


def _owner(uri: str) -> str:
    if not uri.startswith("at://"):
        raise ValueError(f"{uri[:60]!r} is not the address of a post")
    return uri[5:].partition("/")[0]


def valid_handle(name: str | None) -> str | None:
    return None if name == "handle.invalid" else name


def _time(claimed: str | None, received: int | None) -> int:
    """The author's client sets the time, so one that cannot be true gives way to the server's."""
    if claimed is None:
        raise ValueError("it has no createdAt")
    at = moment(claimed)
    return received if received and not _YEAR_2000 < at < received + _DAY else at


def post(uri: str, did: str, record: Record, received: int | None) -> Tweet:
    if record.text is None and record.embed is None:
        raise ValueError("it has no text")
    text = record.text or ""
    tags, urls, quoted = record.tags or [], [], None
    mentions: dict[str, str | None] = {}
    for facet in record.facets or ():
        for feature in facet.features:
            if feature.tag:
                tags.append(feature.tag)
            elif feature.uri:
                urls.append(feature.uri)
            elif feature.did and (at := facet.index):
                name = text.encode()[at.byte_start : at.byte_end].decode(errors="ignore")
                mentions[name.strip().lstrip("@").lower() or feature.did] = feature.did
    if embed := record.embed:
        if (card := (embed.media or embed).external) and card.uri:
            urls.append(card.uri)
        if embed.record and POST in (address := (embed.record.record or embed.record).uri or ""):
            quoted = address
    tweet = new_post(
        "bluesky",
        uri,
        did,
        _time(record.created_at, received),
        "quote" if quoted else "reply" if record.reply else "original",
        text,
        language(record.langs[0]) if record.langs else None,
        tags or None,  # Bots often post hashtags without facets.
        mentions,
        urls,
    )
    if quoted:
        tweet.quoted_tweet_id, tweet.quoted_user_id = quoted, _owner(quoted)
    if (thread := record.reply) is None:
        tweet.conversation_id = uri
    elif parent := thread.parent.uri:
        tweet.replied_tweet_id, tweet.replied_user_id = parent, _owner(parent)
        tweet.conversation_id = thread.root.uri if thread.root else None
    return tweet


def repost(uri: str, did: str, record: Record, received: int | None) -> Tweet:
    if not isinstance(record.subject, Reference) or not (original := record.subject.uri):
        raise ValueError("it is a repost without a subject")
    at, author = _time(record.created_at, received), _owner(original)
    return Tweet(
        uri, did, at, "retweet", None, None, None, None, None, original, author, platform="bluesky"
    )


def _profile(author: Author) -> Profile:
    return Profile(
        required_id(author.did, "author"),
        valid_handle(author.handle),
        followers=author.followers_count,
        friends=author.follows_count,
        statuses=author.posts_count,
        account_created_at=optional_moment(author.created_at),
    )


def _read_view(view: Quoted, items: Items) -> Tweet:
    record, uri = view.value or view.record, view.uri
    if not isinstance(record, Record) or uri is None:
        raise ValueError("it has no record")
    author = _profile(view.author or Author(_owner(uri)))
    read = repost if REPOST in uri else post
    tweet = read(uri, author.user_id, record, optional_moment(view.indexed_at))
    tweet.retweets, tweet.likes = view.repost_count, view.like_count
    tweet.replies, tweet.quotes = view.reply_count, view.quote_count
    if isinstance(view, View) and view.embed and (quoted := view.embed.record):
        _read_embedded(quoted.record or quoted, items)
    items += tweet, author
    return tweet


def _read_embedded(view: Quoted | None, items: Items) -> None:
    if view is not None:
        with suppress(ValueError):
            _read_view(view, items).embedded = True


def _read_entry(entry: Entry, items: Items) -> None:
    if entry.post is None:
        raise ValueError("it has no post")
    shown = _read_view(entry.post, items)
    if (reason := entry.reason) and reason.by:
        shown.embedded, reposter = True, _profile(reason.by)
        # Older feeds do not name the repost, but an account can repost a post only once.
        stand_in = f"~{xxhash.xxh3_64_hexdigest(shown.tweet_id.encode())}"
        uri = reason.uri or f"at://{reposter.user_id}/{REPOST}/{stand_in}"
        at = moment(reason.indexed_at)
        items += bare_retweet(uri, reposter.user_id, at, None, shown), reposter
    if entry.reply:
        _read_embedded(entry.reply.parent, items)
        _read_embedded(entry.reply.root, items)
    for other in (entry.parent, *(entry.replies or ())):
        if other and other.post:
            _read_entry(other, items)


def _read_feed(page: Feed, items: Items) -> None:
    for entry in page.feed:
        _read_entry(entry, items)


def _read_posts(page: Posts, items: Items) -> None:
    for view in page.posts:
        _read_view(view, items)


def _is_view(record: Any) -> bool:
    uri = record.get("uri") if isinstance(record, dict) else None
    is_post = isinstance(uri, str) and (f"/{POST}/" in uri or f"/{REPOST}/" in uri)
    return is_post and isinstance(record.get("record") or record.get("value"), dict)


def _is_entry(record: Any) -> bool:
    return isinstance(record, dict) and _is_view(record.get("post"))


def _lists(record: dict[str, Any], key: str, fits: Callable[[Any], bool]) -> bool:
    listed = record.get(key)
    return isinstance(listed, list) and (
        any(map(fits, listed)) or (not listed and record.keys() <= {key, "cursor"})
    )


def _camel(value: Any) -> Any:
    if isinstance(value, dict):
        return {_camel_name(key): _camel(each) for key, each in value.items()}
    return list(map(_camel, value)) if isinstance(value, list) else value


@lru_cache(maxsize=1_024)
def _camel_name(name: str) -> str:
    return re.sub(r"_([a-z])", lambda letter: letter[1].upper(), name)


def _is_from_python(record: dict[str, Any]) -> bool:
    """The Python client's `model_dump` spells every field with underscores."""
    return "py_type" in record or ("py_type" in str(record.get("feed") or record.get("posts")))


def _read_from_python(record: dict[str, Any], items: Items) -> None:
    fitting = (known for known in _VIEWS if _is_from_python(record) and known.matches(record))
    if (known := next(fitting, None)) is None:
        raise ValueError("it is no post")
    known.read(convert(_camel(record), known.decoder.type, strict=False), items)


def _format(
    matches: Callable[[Any], bool], shape: type, read: Callable[..., object], key: str | None = None
) -> JsonFormat:
    return JsonFormat("bluesky", matches, Decoder(shape, strict=False), read, key)


_VIEWS = (
    _format(_is_view, View, _read_view),
    _format(_is_entry, Entry, _read_entry),
    _format(lambda record: _lists(record, "feed", _is_entry), Feed, _read_feed, "feed"),
    _format(lambda record: _lists(record, "posts", _is_view), Posts, _read_posts, "posts"),
)

FORMATS = (
    _format(
        lambda record: _is_from_python(record) and any(each.matches(record) for each in _VIEWS),
        dict,
        _read_from_python,
    ),
    *_VIEWS,
    _format(
        lambda record: record.keys() >= {"did", "handle", "followersCount"},
        Account,
        lambda account, items: items.append(_profile(account)),
    ),
)
