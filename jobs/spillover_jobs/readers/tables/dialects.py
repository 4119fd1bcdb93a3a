"""The columns that each tool's CSV has, by the names of `settings.ingest.columns`."""

from collections.abc import Sequence
from typing import NamedTuple

from spillover_graphlib.settings.ingest import DumpColumns
from spillover_graphlib.settings.read import DateOrder
from spillover_graphlib.tabular.names import normalise
from spillover_jobs.readers.tables.headings import HEADINGS


class Dialect(NamedTuple):
    name: str
    needs: str
    """The fields whose headings, all present, identify it."""
    headings: dict[str, str]
    """For each field, its headings in order of preference."""
    date_order: DateOrder | None = None
    """How the tool writes dates, for a file in which none tells."""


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
            "quoted_user_id": "quoted_user_id",
            "replied_tweet_id": "referenced_tweets.replied_to.id",
            "replied_user_id": "in_reply_to_user_id",
            "replied_screen_name": "in_reply_to_username",
            "conversation_id": "conversation_id",
            "entities": "entities.urls",
            "retweets": "public_metrics.retweet_count",
            "likes": "public_metrics.like_count",
            "replies": "public_metrics.reply_count",
            "quotes": "public_metrics.quote_count",
            "counts_at": "__twarc.retrieved_at",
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
            "quoted_user_id": "quoted_user_id",
            "quoted_screen_name": "quoted_screen_name",
            "replied_tweet_id": "reply_to_status_id",
            "replied_user_id": "reply_to_user_id",
            "replied_screen_name": "reply_to_screen_name",
            "urls": "urls_expanded_url",
            "retweets": "retweet_count",
            "likes": "favorite_count",
            "replies": "reply_count",
            "quotes": "quote_count",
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
            "replied_tweet_id": "replyToSID",
            "replied_user_id": "replyToUID",
            "replied_screen_name": "replyToSN",
            "retweets": "retweetCount",
            "likes": "favoriteCount",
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
            "replied_tweet_id": "in_reply_to_status_id",
            "replied_screen_name": "to_user_name",
            "urls": "urls_expanded",
            "retweets": "retweet_count",
            "likes": "favorite_count",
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
            "replied_tweet_id": "in_reply_to_tweetid",
            "replied_user_id": "in_reply_to_userid",
            "urls": "urls",
            "retweets": "retweet_count",
            "likes": "like_count",
            "replies": "reply_count",
            "quotes": "quote_count",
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
            "retweets": "retweets",
            "likes": "favorites",
        },
    ),
    Dialect(
        "twint",
        "tweet_id screen_name created_at clock zone text",
        {
            "tweet_id": "id",
            "url": "link",
            "user_id": "user_id",
            "screen_name": "username",
            "created_at": "date",
            "clock": "time",
            "zone": "timezone",
            "text": "tweet",
            "lang": "language",
            "is_retweet": "retweet",
            "retweeted_tweet_id": "retweet_id",
            "retweeted_user_id": "user_rt_id",
            "retweeted_text": "user_rt",
            "quoted_tweet_id": "quote_url",
            "addressees": "reply_to",
            "conversation_id": "conversation_id",
            "urls": "urls",
            "retweets": "retweets_count",
            "likes": "likes_count",
            "replies": "replies_count",
        },
    ),
    Dialect(
        "4cat",
        "tweet_id conversation_id screen_name created_at text is_retweet",
        {
            "tweet_id": "id",
            "url": "link",
            "user_id": "author_id",
            "screen_name": "author",
            "created_at": "unix_timestamp timestamp",
            "text": "body",
            "lang": "language_guess",
            "source": "source",
            "is_retweet": "is_retweet",
            "retweeted_screen_name": "retweeted_user",
            "is_quote": "is_quote_tweet",
            "quoted_tweet_id": "quote_tweet_id",
            "quoted_screen_name": "quoted_user quote_author",
            "is_reply": "is_reply",
            "replied_screen_name": "replied_user replied_author",
            "conversation_id": "thread_id",
            "urls": "urls",
            "retweets": "retweet_count",
            "likes": "like_count",
            "replies": "reply_count",
            "quotes": "quote_count",
            "followers": "author_followers",
            "friends": "author_following",
            "location": "author_location",
        },
    ),
    Dialect(
        "hydrator",
        "tweet_id screen_name created_at text retweeted_tweet_id retweeted_screen_name",
        {
            "tweet_id": "id",
            "url": "tweet_url",
            "user_id": "user_id",
            "screen_name": "user_screen_name",
            "created_at": "created_at",
            "text": "text",
            "lang": "lang",
            "source": "source",
            "retweeted_tweet_id": "retweet_id reweet_id",
            "retweeted_screen_name": "retweet_screen_name",
            "quoted_tweet_id": "quote_id",
            "replied_tweet_id": "in_reply_to_status_id",
            "replied_user_id": "in_reply_to_user_id",
            "replied_screen_name": "in_reply_to_screen_name",
            "urls": "urls",
            "retweets": "retweet_count",
            "likes": "favorite_count",
            "location": "user_location",
            "followers": "user_followers_count",
            "friends": "user_friends_count",
            "listed": "user_listed_count",
            "statuses": "user_statuses_count",
            "verified": "user_verified",
            "account_created_at": "user_created_at",
        },
    ),
    Dialect(
        "twitwi",
        "tweet_id user_id created_at text",
        {
            "tweet_id": "uri id",
            "url": "uri url",
            "user_id": "user_id user_did",
            "screen_name": "user_screen_name user_handle",
            "created_at": "timestamp_utc",
            "local_time": "local_time",
            "text": "original_text text",
            "lang": "lang user_langs",
            "source": "source_name",
            "retweeted_tweet_id": "retweeted_id",
            "retweeted_user_id": "retweeted_user_id",
            "retweeted_screen_name": "retweeted_user",
            "repost_user_id": "repost_by_user_did",
            "repost_screen_name": "repost_by_user_handle",
            "repost_at": "repost_timestamp_utc",
            "quoted_tweet_id": "quoted_id quoted_uri",
            "quoted_user_id": "quoted_user_id quoted_user_did",
            "quoted_screen_name": "quoted_user",
            "replied_tweet_id": "to_tweetid to_post_uri",
            "replied_user_id": "to_userid to_user_did",
            "replied_screen_name": "to_username",
            "conversation_id": "to_root_post_uri",
            "urls": "links",
            "retweets": "retweet_count repost_count",
            "likes": "like_count",
            "replies": "reply_count",
            "quotes": "quote_count",
            "counts_at": "collection_time",
            "location": "user_location",
            "followers": "user_followers",
            "friends": "user_friends",
            "listed": "user_lists",
            "statuses": "user_tweets",
            "verified": "user_verified",
            "account_created_at": "user_timestamp_utc",
            "profile_at": "collection_time",
        },
    ),
    Dialect(
        "ira-538",
        "screen_name created_at text kind",
        {
            "tweet_id": "tweet_id",
            "url": "article_url",
            "user_id": "alt_external_id",  # `external_author_id` was published rounded.
            "screen_name": "author",
            "created_at": "publish_date",
            "text": "content",
            "lang": "language",
            "kind": "post_type",
            "urls": "tco1_step1",
            "followers": "followers",
            "friends": "following",
            "statuses": "updates",
            "profile_at": "harvested_date",
        },
        "mdy",
    ),
)

_COMMONEST = ("text", "created_at", "url", "tweet_id", "user_id", "screen_name")
TABLE_FORMATS = frozenset(
    ("mapped", "recognised", "pandas", "telegram", *(each.name for each in _DIALECTS))
)
"""The formats on which the `read` settings or `ingest.columns` bear."""


class Match(NamedTuple):
    """How a table is read."""

    name: str
    places: dict[str, int]
    """Each field's column."""
    date_order: DateOrder | None = None
    is_loose: bool = False
    """Whether the table has few of its dialect's columns, so that it may be another tool's."""


def expected_headings(mapping: DumpColumns) -> set[str]:
    """Headings that tell a header row from a title above it."""
    known = {
        name for each in _DIALECTS for names in each.headings.values() for name in names.split()
    }
    known |= {name for field in _COMMONEST for rank in HEADINGS[field] for name in rank}
    return known | set(mapping.model_dump(exclude_none=True).values())


def mapped_places(header: Sequence[str], mapping: DumpColumns) -> dict[str, int]:
    """The columns of the user's own mapping, if the header has them all."""
    places, own = _places(header), mapping.model_dump(exclude_none=True)
    found = {field: places.get(normalise(heading), -1) for field, heading in own.items()}
    return {} if -1 in found.values() else found


def match_header(header: Sequence[str], mapping: DumpColumns) -> Match | None:
    """The user's own mapping adds to a known format, so one written for another file in the
    folder does not cost this one its retweets."""
    places, mapped = _places(header), mapped_places(header, mapping)
    for dialect in _DIALECTS:
        found = {
            field: places[name]
            for field, names in dialect.headings.items()
            for name in map(normalise, reversed(names.split()))
            if name in places
        }
        if found.keys() >= set(dialect.needs.split()):
            is_loose = 2 * len(found) < len(dialect.headings) and len(found) < len(header)
            return Match(dialect.name, found | mapped, dialect.date_order, is_loose)
    return Match("mapped", mapped) if is_enough(mapped) else None


def is_enough(places: dict[str, int]) -> bool:
    has_author = not places.keys().isdisjoint(("user_id", "screen_name", "url"))
    return has_author and places.keys() >= {"text", "created_at"}


def _places(header: Sequence[str]) -> dict[str, int]:
    return {normalise(heading): at for at, heading in reversed(list(enumerate(header)))}
