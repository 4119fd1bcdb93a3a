"""The tweets that X's web client is sent, as Zeeschuimer captures them and 4CAT exports them."""

from contextlib import suppress
from typing import Any

from msgspec import field
from msgspec.json import Decoder

from spillover_jobs.readers.records import Items, JsonFormat, Tweet
from spillover_jobs.readers.tweets import (
    bare_retweet,
    mark_retweet,
    note_quoted,
    note_versions,
    reads_as_retweet,
)
from spillover_jobs.readers.twitter import v1
from spillover_jobs.readers.values import (
    Count,
    Id,
    Shape,
    account_id,
    moment,
    optional_id,
    optional_moment,
    required_id,
)


class Relationships(Shape):
    followers: Count = None
    following: Count = None


class User(Shape):
    """X has been moving an account's fields out of `legacy`, into small objects of their own."""

    rest_id: Id = None
    legacy: v1.User | None = None
    core: v1.User | None = None
    location: v1.User | None = None
    verification: v1.User | None = None
    relationship_counts: Relationships | None = None


class UserResult(Shape):
    result: User | None = None


class Core(Shape):
    user_results: UserResult | None = None


class Note(Shape):
    text: str | None = None
    entity_set: v1.Entities | None = None


class NoteResult(Shape):
    result: Note | None = None


class LongText(Shape):
    note_tweet_results: NoteResult | None = None


class Edits(v1.EditHistory):
    edit_control_initial: v1.EditHistory | None = None


class Legacy(v1.Post):
    user_id_str: Id = None
    retweeted_status_result: "Result | None" = None


class Capture(Shape):
    timestamp_collected: float | None = None


class Post(Shape):
    """A tweet; a wrapper around one with limited visibility; or a stub for one that is gone."""

    rest_id: Id = None
    legacy: Legacy | None = None
    core: Core | None = None
    user: v1.User | None = None
    """In captures of the search page from before 2023."""
    source: str | None = None
    note_tweet: LongText | None = None
    edit_control: Edits | None = None
    quoted_status_result: "Result | None" = None
    tweet: "Post | None" = None
    capture: Capture | None = field(default=None, name="__import_meta")


class Result(Shape):
    result: Post | None = None


class Captured(Capture, kw_only=True):
    source_platform: str
    data: Post


def _author(post: Post) -> v1.User:
    user = post.core and post.core.user_results and post.core.user_results.result
    if not isinstance(user, User):
        return post.user or v1.User()
    found = user.legacy or v1.User()
    found.id_str = user.rest_id
    if user.core and user.core.screen_name:
        found.screen_name, found.created_at = user.core.screen_name, user.core.created_at
    if user.location:
        found.location = user.location.location
    if user.verification:
        found.verified = user.verification.verified
    if counts := user.relationship_counts:
        found.followers_count, found.friends_count = counts.followers, counts.following
    return found


def _embedded(holder: Result | None, items: Items, at: int | None) -> Tweet | None:
    if holder is not None and holder.result is not None:
        with suppress(ValueError):
            tweet = _read(holder.result, items, at)
            tweet.embedded = True
            return tweet
    return None


def _read(post: Post, items: Items, at: int | None) -> Tweet:
    post = post.tweet or post
    if (legacy := post.legacy) is None:
        raise ValueError("it holds no tweet")
    user = _author(post)
    user_id = account_id(v1.exact_id(user) or legacy.user_id_str, user.screen_name)
    tweet_id = required_id(optional_id(post.rest_id) or v1.exact_id(legacy), "id")
    legacy.source = post.source or legacy.source
    if original := _embedded(legacy.retweeted_status_result, items, at):
        tweet = bare_retweet(tweet_id, user_id, moment(legacy.created_at), legacy.source, original)
    else:
        long_text = post.note_tweet and post.note_tweet.note_tweet_results
        if isinstance(long_text, NoteResult) and (note := long_text.result):
            legacy.extended_tweet = v1.Extended(note.text, note.entity_set)
        tweet = v1.post_tweet(legacy, tweet_id, user_id)
        tweet.counts_at = at
        if quoted := _embedded(post.quoted_status_result, items, at):
            note_quoted(tweet, quoted)
        if legacy.retweeted_status_result or (post.user and reads_as_retweet(tweet)):
            mark_retweet(tweet, None, None)
        if edits := post.edit_control:
            note_versions(tweet, (edits.edit_control_initial or edits).edit_tweet_ids)
    items += tweet, v1.profile_of(user, user_id, at)
    return tweet


def _collected(capture: Capture | None) -> int | None:
    return optional_moment(capture.timestamp_collected) if capture else None


def _is_post(record: Any) -> bool:
    if isinstance(record, dict) and isinstance(record.get("tweet"), dict):
        record = record["tweet"]
    legacy = record.get("legacy") if isinstance(record, dict) else None
    return isinstance(legacy, dict) and "full_text" in legacy


FORMATS = (
    JsonFormat(
        "zeeschuimer",
        lambda record: "source_platform" in record and _is_post(record.get("data")),
        Decoder(Captured, strict=False),
        lambda line, items: _read(line.data, items, _collected(line)),
    ),
    JsonFormat(
        "zeeschuimer",
        _is_post,
        Decoder(Post, strict=False),
        lambda post, items: _read(post, items, _collected(post.capture)),
    ),
)
