"""The personal archive: `tweets.js`, whose author is named in the `account.js` beside it."""

from collections.abc import Callable

import msgspec
from msgspec.json import Decoder

from spillover_graphlib.errors import InputError
from spillover_jobs.readers.records import Items, JsonFormat, Profile
from spillover_jobs.readers.tweets import mark_retweet, reads_as_retweet
from spillover_jobs.readers.twitter import v1
from spillover_jobs.readers.values import Shape, optional_moment, required_id


class Account(Shape, rename="camel"):
    account_id: str
    username: str | None = None
    created_at: str | None = None


class AccountEntry(Shape):
    account: Account


class TweetEntry(Shape):
    tweet: v1.Post


def _profile(entry: AccountEntry) -> Profile:
    account = entry.account
    made = optional_moment(account.created_at)
    return Profile(required_id(account.account_id, "id"), account.username, account_created_at=made)


ACCOUNT = JsonFormat(
    "archive",
    lambda record: isinstance(record.get("account"), dict) and "accountId" in record["account"],
    Decoder(AccountEntry),
    lambda entry, items: items.append(_profile(entry)),
)


def tweet_formats(sibling: Callable[[str], bytes | None]) -> tuple[JsonFormat, ...]:
    """The formats of a `tweets.js`: each tweet under a `tweet` key or, before 2020, bare."""
    try:
        content = (sibling("account.js") or b"").partition(b"=")[2]
        owner = _profile(msgspec.json.decode(content, type=tuple[AccountEntry])[0])
    except (ValueError, RecursionError):
        raise InputError(
            "A personal archive's tweets do not name their author. Keep its account.js beside them."
        ) from None

    def read(post: v1.Post, items: Items) -> None:
        tweet = v1.post_tweet(post, owner.user_id)
        if reads_as_retweet(tweet):
            mark_retweet(tweet, None, None)
        items += tweet, owner

    return (
        JsonFormat(
            "archive",
            lambda record: "tweet" in record,
            Decoder(TweetEntry, strict=False),
            lambda entry, items: read(entry.tweet, items),
        ),
        JsonFormat(
            "archive", lambda record: "full_text" in record, Decoder(v1.Post, strict=False), read
        ),
    )
