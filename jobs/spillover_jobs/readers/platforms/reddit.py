"""Reddit's submissions and comments, as Pushshift, Arctic Shift and the API itself give them.

An account goes by its name, which cannot be changed, because older dumps do not have its id.
"""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import field
from msgspec.json import Decoder

from spillover_jobs.readers.records import Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import bare_retweet, hashtags_in, new_post, unescaped
from spillover_jobs.readers.values import Count, Shape, moment, optional_moment, required_id

_GONE = ("[deleted]", "[removed]", "[ Removed by Reddit ]", "[deleted by user]")
_MENTION = re.compile(r"u/(?<![\w.-]u/)([\w-]{3,20})", re.ASCII)


class Meta(Shape):
    retrieved_2nd_on: int | float | None = None


class Post(Shape):
    """A submission, which has a title, or a comment, which has a body."""

    id: str
    created_utc: int | float | str
    subreddit: str | None = None
    author: str | None = None
    author_created_utc: int | float | None = None
    title: str | None = None
    selftext: str | None = None
    body: str | None = None
    url: str | None = None
    link_id: str | None = None
    parent_id: str | int | None = None
    crosspost_parent: str | None = None
    crosspost_parent_list: "list[Post] | None" = None
    score: Count = None
    num_comments: Count = None
    num_crossposts: Count = None
    retrieved_on: int | float | None = None
    retrieved_utc: int | float | None = None
    meta: Meta | None = field(default=None, name="_meta")


def _words(post: Post) -> str | None:
    if post.title is None:
        return None if post.body in _GONE else post.body
    parts = [part for part in (post.title, post.selftext) if part and part not in _GONE]
    return "\n\n".join(parts) or None


def _parent(post: Post) -> str | None:
    """Pushshift's last API gave a parent comment in decimal, and a parent submission not at all."""
    if isinstance(post.parent_id, int):
        return f"reddit:t1_{np.base_repr(post.parent_id, 36).lower()}"
    return f"reddit:{parent}" if (parent := post.parent_id or post.link_id) else None


def _post(post: Post, tweet_id: str, user_id: str, created_at: int) -> Tweet:
    words = _words(post)
    text = unescaped(words) if words and "&" in words else words or ""
    tags, mentions = hashtags_in(text), {}
    if post.subreddit:
        tags.insert(0, post.subreddit)
    if "u/" in text:
        mentions = {f"u/{name}": f"reddit:{name}" for name in _MENTION.findall(text.lower())}
    kind = "reply" if post.title is None else "original"
    tweet = new_post(
        "reddit", tweet_id, user_id, created_at, kind, text, None, tags, mentions, None
    )  # type: ignore[arg-type]
    if words is None:
        tweet.text, tweet.truncated = None, True
    if post.title is None:
        tweet.replied_tweet_id = _parent(post)
        tweet.conversation_id = post.link_id and f"reddit:{post.link_id}"
    else:
        tweet.conversation_id = tweet_id
        if (url := post.url) and "://" in url and f"/comments/{post.id}/" not in url:
            tweet.urls = list(dict.fromkeys([unescaped(url), *(tweet.urls or ())]))
    return tweet


def _read(post: Post, items: Items) -> Tweet:
    if post.title is None and post.body is None:
        raise ValueError("it has neither a title nor a body")
    own = required_id(post.id.rpartition("_")[2], "id")
    tweet_id = f"reddit:t1_{own}" if post.title is None else f"reddit:t3_{own}"
    name, created_at = required_id(post.author, "author"), moment(post.created_utc)
    if name in _GONE:  # These are many people, who must not become one very active account.
        profile = Profile(f"reddit:[deleted]/{tweet_id[7:]}")
    else:
        born = optional_moment(made) if (made := post.author_created_utc) else None
        profile = Profile(f"reddit:{name.lower()}", f"u/{name}", account_created_at=born)
    tweet = _post(post, tweet_id, profile.user_id, created_at)
    if post.crosspost_parent or post.crosspost_parent_list:
        tweet.kind = "retweet"
        tweet.retweeted_tweet_id = post.crosspost_parent and f"reddit:{post.crosspost_parent}"
        with suppress(ValueError, IndexError):
            original = _read((post.crosspost_parent_list or [])[0], items)
            original.embedded = True
            tweet = bare_retweet(tweet_id, profile.user_id, created_at, None, original)
        tweet.conversation_id = tweet_id
    tweet.likes, tweet.replies, tweet.retweets = post.score, post.num_comments, post.num_crossposts
    again = post.meta.retrieved_2nd_on if post.meta else None
    tweet.counts_at = optional_moment(again or post.retrieved_on or post.retrieved_utc)
    items += tweet, profile
    return tweet


def _is_post(record: dict[str, Any]) -> bool:
    has_words = "title" in record or "body" in record
    is_from_reddit = not record.keys().isdisjoint(("subreddit", "link_id", "selftext"))
    return has_words and is_from_reddit and "created_utc" in record


FORMATS = (JsonFormat("reddit", _is_post, Decoder(Post, strict=False), _read),)
