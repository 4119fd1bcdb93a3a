"""The personal archive: `tweets.js`, whose author is named in the `account.js` beside it, and whose
long posts are cut short, with their whole text in `note-tweet.js`."""

import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec.json import Decoder

from spillover_graphlib.errors import InputError
from spillover_jobs.readers.records import Items, JsonFormat, Profile, Tweet
from spillover_jobs.readers.tweets import (
    is_cut_short,
    mark_retweet,
    new_tweet,
    note_versions,
    reads_as_retweet,
)
from spillover_jobs.readers.twitter import v1
from spillover_jobs.readers.values import Id, Ids, Shape, moment, optional_moment, required_id

COMPANION = re.compile(r"(account|note[-_]tweet(-part\d+)?)\.js(\.(gz|bz2|xz|zst))?$")
"""The names of the files that `tweet_formats` needs."""

_NOTE_SECONDS = (0, -1, 1, -2, 2)
"""A note is stored just before its tweet, so their times may differ by these seconds."""
_LEADING_MENTIONS = re.compile(r"(?:@\w+\s+)*")
_LINK = re.compile(r"https?://\S*")


class Account(Shape, rename="camel"):
    account_id: str
    username: str | None = None
    created_at: str | None = None


class AccountEntry(Shape):
    account: Account


class Versions(Shape, rename="camel"):
    edit_tweet_ids: Ids = None


class Edit(Shape, rename="camel"):
    initial_tweet_id: Id = None
    edit_control_initial: Versions | None = None


class EditInfo(Shape):
    """A tweet's first version has `initial`, and each later one has `edit`."""

    initial: Versions | None = None
    edit: Edit | None = None


class Post(v1.Post):
    edit_info: EditInfo | None = None


class TweetEntry(Shape):
    tweet: Post


class NoteCore(Shape):
    text: str


class Note(Shape, rename="camel"):
    created_at: str
    core: NoteCore


class NoteEntry(Shape, rename="camel"):
    note_tweet: Note


def _profile(entry: AccountEntry) -> Profile:
    account = entry.account
    made = optional_moment(account.created_at)
    return Profile(required_id(account.account_id, "id"), account.username, account_created_at=made)


FORMATS = (
    JsonFormat(
        "archive",
        lambda record: isinstance(record.get("account"), dict) and "accountId" in record["account"],
        Decoder(AccountEntry),
        lambda entry, items: items.append(_profile(entry)),
    ),
    JsonFormat(
        "archive", lambda record: "noteTweet" in record, Decoder(NoteEntry), lambda *_: None
    ),
)


def tweet_formats(records: Iterable[bytes]) -> tuple[JsonFormat, ...]:
    """The formats of a `tweets.js`: each tweet under a `tweet` key or, before 2020, bare.

    `records` are those of its companions. A bad one is rejected where its own file is read.
    """
    owner = None
    notes: dict[int, list[str]] = {}
    for record in records:
        with suppress(ValueError, RecursionError):
            if b'"noteTweet"' in record:
                note = msgspec.json.decode(record, type=NoteEntry).note_tweet
                notes.setdefault(moment(note.created_at) // 10**6, []).append(note.core.text)
            else:
                owner = _profile(msgspec.json.decode(record, type=AccountEntry))
    if owner is None:
        raise InputError(
            "A personal archive's tweets do not name their author. Keep its account.js beside them."
        )

    def read(post: Post, items: Items) -> None:
        tweet = v1.post_tweet(post, required_id(v1.exact_id(post), "exact id"), owner.user_id)
        if tweet.text is not None and is_cut_short(tweet.text):
            tweet.truncated = True
            _complete(tweet, notes)
        if reads_as_retweet(tweet):
            mark_retweet(tweet, None, None)
        if info := post.edit_info:
            edit = info.edit or Edit()
            versions = (
                info.initial or edit.edit_control_initial or Versions([edit.initial_tweet_id])
            )
            note_versions(tweet, versions.edit_tweet_ids)
        items += tweet, owner

    return (
        JsonFormat(
            "archive",
            lambda record: "tweet" in record,
            Decoder(TweetEntry, strict=False),
            lambda entry, items: read(entry.tweet, items),
        ),
        JsonFormat(
            "archive", lambda record: "full_text" in record, Decoder(Post, strict=False), read
        ),
    )


def _complete(tweet: Tweet, notes: dict[int, list[str]]) -> None:
    """Give a tweet the text of its note, which shares no id with it: only its time and opening.

    The note of a reply lacks the handles that the reply starts with.
    """
    start = (tweet.text or "").rpartition("…")[0]
    opening, second = _comparable(start), tweet.created_at // 10**6
    for text in (text for step in _NOTE_SECONDS for text in notes.get(second + step, ())):
        if opening and _comparable(text).startswith(opening):
            handles = _LEADING_MENTIONS.findall(start)[0].removesuffix(
                _LEADING_MENTIONS.findall(text)[0]
            )
            whole = new_tweet(
                "", "", 0, handles + text, None, None, None, None, quotes=0, replies=0
            )
            ids = dict(zip(tweet.mentions or (), tweet.mention_ids or (), strict=True))
            tweet.text, tweet.hashtags, tweet.truncated = whole.text, whole.hashtags, False
            tweet.mentions, tweet.urls = whole.mentions, whole.urls
            tweet.mention_ids = [ids.get(name) for name in whole.mentions or ()]
            return


def _comparable(text: str) -> str:
    """The letters and digits of a text, without what a tweet and its note may spell differently."""
    text = _LINK.sub("", _LEADING_MENTIONS.sub("", text, count=1))
    return re.sub(r"&(?:amp|lt|gt);|\W", "", text)
