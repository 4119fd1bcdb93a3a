"""The columns that each tool's CSV has, by the names of `settings.ingest.columns`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from spillover_graphlib.settings.ingest import DumpColumns
from spillover_graphlib.tabular.cells import shown
from spillover_graphlib.tabular.names import normalise
from spillover_jobs.readers.records import NotADump


class Dialect(NamedTuple):
    name: str
    needs: str
    """The fields whose headings, all present, identify it."""
    headings: dict[str, str]
    """For each field, its headings in order of preference."""


_DIALECTS = (
    Dialect(
        "twarc-csv",
        "tweet_id user_id created_at text",
        {
            "tweet_id": "id",
            "user_id": "author_id author.id",
            "screen_name": "author.username",
            "created_at": "created_at",
            "text": "text",
            "lang": "lang",
            "source": "source",
            "retweeted_tweet_id": "referenced_tweets.retweeted.id",
            "retweeted_user_id": "retweeted_user_id",
            "retweeted_screen_name": "retweeted_username",
            "quoted_tweet_id": "referenced_tweets.quoted.id",
            "replied_to": "in_reply_to_user_id referenced_tweets.replied_to.id",
            "edit_ids": "edit_history_tweet_ids",
            "location": "author.location",
            "followers": "author.public_metrics.followers_count",
            "friends": "author.public_metrics.following_count",
            "listed": "author.public_metrics.listed_count",
            "statuses": "author.public_metrics.tweet_count",
            "verified": "author.verified",
            "account_created_at": "author.created_at",
            "profile_at": "__twarc.retrieved_at",
        },
    ),
    Dialect(
        "rtweet",
        "tweet_id user_id created_at text",
        {
            "tweet_id": "status_id",
            "user_id": "user_id",
            "screen_name": "screen_name",
            "created_at": "created_at",
            "text": "text",
            "lang": "lang",
            "source": "source",
            "is_retweet": "is_retweet",
            "retweeted_tweet_id": "retweet_status_id",
            "retweeted_user_id": "retweet_user_id",
            "retweeted_screen_name": "retweet_screen_name",
            "retweeted_text": "retweet_text",
            "retweeted_created_at": "retweet_created_at",
            "quoted_tweet_id": "quoted_status_id",
            "replied_to": "reply_to_status_id",
            "location": "location",
            "followers": "followers_count",
            "friends": "friends_count",
            "listed": "listed_count",
            "statuses": "statuses_count",
            "verified": "verified",
            "account_created_at": "account_created_at",
        },
    ),
    Dialect(
        "twitteR",
        "screen_name created_at text",
        {
            "tweet_id": "id",
            "screen_name": "screenName",
            "created_at": "created",
            "text": "text",
            "source": "statusSource",
            "is_retweet": "isRetweet",
            "replied_to": "replyToSID",
        },
    ),
    Dialect(
        "dmi-tcat",
        "tweet_id screen_name created_at text",
        {
            "tweet_id": "id",
            "user_id": "from_user_id",
            "screen_name": "from_user_name",
            "created_at": "time created_at",
            "text": "text",
            "lang": "lang",
            "source": "source",
            "quoted_tweet_id": "quoted_status_id",
            "replied_to": "in_reply_to_status_id",
            "location": "location",
            "followers": "from_user_followercount",
            "friends": "from_user_friendcount",
            "listed": "from_user_listed",
            "statuses": "from_user_tweetcount",
            "verified": "from_user_verified",
            "account_created_at": "from_user_created_at",
            "profile_at": "time created_at",
        },
    ),
    Dialect(
        "election-integrity",
        "tweet_id user_id created_at text",
        {
            "tweet_id": "tweetid",
            "user_id": "userid",
            "screen_name": "user_screen_name",
            "created_at": "tweet_time",
            "text": "tweet_text",
            "lang": "tweet_language",
            "source": "tweet_client_name",
            "hashtags": "hashtags",
            "is_retweet": "is_retweet",
            "retweeted_tweet_id": "retweet_tweetid",
            "retweeted_user_id": "retweet_userid",
            "quoted_tweet_id": "quoted_tweet_tweetid",
            "replied_to": "in_reply_to_tweetid",
            "location": "user_reported_location",
            "followers": "follower_count",
            "friends": "following_count",
            "account_created_at": "account_creation_date",
        },
    ),
    Dialect(
        "kaggle",
        "display_name account_created_at created_at text",
        {
            "tweet_id": "id",
            "display_name": "user_name",
            "created_at": "date",
            "text": "text",
            "source": "source",
            "hashtags": "hashtags",
            "is_retweet": "is_retweet",
            "location": "user_location",
            "followers": "user_followers",
            "friends": "user_friends",
            "verified": "user_verified",
            "account_created_at": "user_created",
        },
    ),
)

TABLE_FORMATS = frozenset(("mapped", *(dialect.name for dialect in _DIALECTS)))
NO_TABLE = "neither JSON nor a table of tweets"

_HINTS = {
    "text": ("text", "content", "body", "message", "tweet"),
    "created_at": ("created", "date", "time", "posted", "when"),
    "tweet_id": ("tweetid", "statusid", "postid", "id"),
    "user_id": ("userid", "authorid", "accountid"),
    "screen_name": ("screenname", "username", "handle", "author", "user", "name"),
}


def expected_headings(mapping: DumpColumns) -> set[str]:
    """Headings that tell a header row from a title above it."""
    known = {
        name for each in _DIALECTS for names in each.headings.values() for name in names.split()
    }
    return known | set(mapping.model_dump(exclude_none=True).values())


def match_header(header: Sequence[str], mapping: DumpColumns) -> tuple[str, dict[str, int]]:
    """The format's name and each field's column. The user's own mapping adds to a known format,
    so one written for another file in the folder does not cost this one its retweets."""
    places = {normalise(heading): at for at, heading in reversed(list(enumerate(header)))}
    own = mapping.model_dump(exclude_none=True)
    absent = [heading for heading in own.values() if normalise(heading) not in places]
    mapped = {} if absent else {field: places[normalise(heading)] for field, heading in own.items()}
    for dialect in _DIALECTS:
        found = {
            field: places[name]
            for field, names in dialect.headings.items()
            for name in map(normalise, reversed(names.split()))
            if name in places
        }
        if found.keys() >= set(dialect.needs.split()):
            return dialect.name, found | mapped
    if mapped.keys() >= {"text", "created_at"} and mapped.keys() & {"user_id", "screen_name"}:
        return "mapped", mapped
    raise NotADump(_advice(header, absent))


def _advice(header: Sequence[str], absent: list[str]) -> str:
    free, guesses = list(header), {}
    for field, hints in _HINTS.items():
        exact = (name for hint in hints for name in free if hint == normalise(name))
        near = (name for hint in hints if hint != "id" for name in free if hint in normalise(name))
        if (guess := next(exact, None) or next(near, None)) is not None:
            free.remove(guess)
            guesses[field] = guess
    if len(header) < 3 or re.search(r"[\0-\x08\x0e-\x1f]", "".join(header)):
        return NO_TABLE
    wanted = {"text": "COLUMN", "created_at": "COLUMN"} | guesses
    if "screen_name" not in wanted:
        wanted.setdefault("user_id", "COLUMN")
    pairs = ", ".join(f"{field}: {shown(heading)}" for field, heading in wanted.items())
    lacking = f", without the {shown(absent[0])} of ingest.columns" if absent else ""
    return (
        f"a table with an unknown header ({', '.join(map(shown, header[:20]))}){lacking}. If it "
        f"holds tweets, name its columns in the settings file, as in "
        f"`ingest: {{columns: {{{pairs}}}}}`"
    )
