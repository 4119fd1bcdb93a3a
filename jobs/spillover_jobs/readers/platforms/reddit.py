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
from spillover_jobs.readers.values import Count, Shape, moment, optional_moment

_GONE = {"[deleted]", "[removed]", "[ Removed by Reddit ]", "[deleted by user]"}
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


def _tweet(post: Post, tweet_id: str, user_id: str, kind: str, text: str) -> Tweet:
    """A text that was removed is given as empty."""
    if "&" in text:
        text = unescaped(text)
    tags = [post.subreddit or "", *hashtags_in(text)]
    mentions: dict[str, str | None] = {}
    if "u/" in text:
        mentions = {f"u/{name}": f"reddit:{name}" for name in _MENTION.findall(text.lower())}
    at = moment(post.created_utc)
    tweet = new_post("reddit", tweet_id, user_id, at, kind, text, None, tags, mentions, None)
    if not text:
        tweet.text, tweet.truncated = None, True
    return tweet


def _comment(post: Post, tweet_id: str, user_id: str, body: str) -> Tweet:
    """Pushshift's last API gave a parent comment in decimal, and a parent submission not at all."""
    tweet = _tweet(post, tweet_id, user_id, "reply", "" if body in _GONE else body)
    if parent := post.parent_id or post.link_id:
        if type(parent) is int:
            parent = f"t1_{np.base_repr(parent, 36).lower()}"
        tweet.replied_tweet_id = f"reddit:{parent}"
    tweet.conversation_id = post.link_id and f"reddit:{post.link_id}"
    return tweet


def _submission(post: Post, tweet_id: str, user_id: str, title: str) -> Tweet:
    text = "" if title in _GONE else title
    if (body := post.selftext) and body not in _GONE:
        text = f"{text}\n\n{body}" if text else body
    tweet = _tweet(post, tweet_id, user_id, "original", text)
    tweet.conversation_id = tweet_id
    if (url := post.url) and "://" in url and f"/comments/{post.id}/" not in url:
        url = unescaped(url)
        tweet.urls = list(dict.fromkeys([url, *tweet.urls])) if tweet.urls else [url]
    return tweet


def _read(post: Post, items: Items) -> Tweet:
    own, name, is_comment = post.id.rpartition("_")[2], post.author, post.title is None
    if (words := post.body if is_comment else post.title) is None:
        raise ValueError("it has neither a title nor a body")
    if not own or not name:
        raise ValueError("it has no id or no author")
    tweet_id = f"reddit:t1_{own}" if is_comment else f"reddit:t3_{own}"
    if name in _GONE:  # These are many people, who must not become one very active account.
        profile = Profile(f"reddit:[deleted]/{tweet_id[7:]}")
    else:
        born = optional_moment(made) if (made := post.author_created_utc) else None
        profile = Profile(f"reddit:{name.lower()}", f"u/{name}", account_created_at=born)
    tweet = (_comment if is_comment else _submission)(post, tweet_id, profile.user_id, words)
    if post.crosspost_parent or post.crosspost_parent_list:
        tweet.kind = "retweet"
        tweet.retweeted_tweet_id = post.crosspost_parent and f"reddit:{post.crosspost_parent}"
        with suppress(ValueError, IndexError):
            original = _read((post.crosspost_parent_list or [])[0], items)
            original.embedded = True
            tweet = bare_retweet(tweet_id, profile.user_id, tweet.created_at, None, original)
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
