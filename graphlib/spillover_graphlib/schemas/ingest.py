"""The tables that `ingest` writes."""

import pyarrow as pa

from spillover_graphlib.schemas.table import BOOL, DOUBLE, LONG, STRING, TIME, Table, column

_TWEET = (
    column("tweet_id", STRING, "The tweet's id."),
    column("user_id", STRING, "Who posted it; `@handle` where no record gives the account's id."),
    column("created_at", TIME, "When it was posted."),
    column("kind", STRING, "`original`, `retweet`, `quote` or `reply`."),
    column("text", STRING, "Its full text; for a retweet, the original's."),
    column("lang", STRING, "Its language code."),
    column("source", STRING, "The client that posted it."),
    column("hashtags", pa.list_(STRING), "Distinct hashtags: NFC, case-folded, without `#`."),
    column("mentions", pa.list_(STRING), "Distinct handles mentioned: lower case, without `@`."),
    column("retweeted_tweet_id", STRING, "For a retweet, the original, if the dump names it."),
    column("retweeted_user_id", STRING, "For a retweet, the original's author."),
    column("sentiment", DOUBLE, "From -1 to 1; null for a language the scorer does not know."),
    column("embedded", BOOL, "True if it was seen only inside another record."),
)

_PROFILE = (
    column("user_id", STRING, "The account's id."),
    column("screen_name", STRING, "Its handle."),
    column("location", STRING, "The location typed into the profile."),
    column("followers", LONG, "How many follow it."),
    column("friends", LONG, "How many it follows."),
    column("listed", LONG, "How many lists hold it."),
    column("statuses", LONG, "How many tweets it has posted."),
    column("verified", BOOL, "Whether it is verified."),
    column("account_created_at", TIME, "When the account was made."),
    column("profile_at", TIME, "When the profile looked like this; null if unknown."),
)

TWEETS = Table("tweets", "ingest", "tweet", _TWEET)
USERS = Table("users", "ingest", "account, as last seen", _PROFILE)
PROFILES = Table("profiles", "ingest", "account, time and file", _PROFILE)
ACCOUNTS = Table(
    "accounts",
    "ingest",
    "account and attribute given with `--accounts`",
    (
        column("user_id", STRING, "The account's id."),
        column("attribute", STRING, "The column's name in lower case, such as `type` or `party`."),
        column("value", STRING, "The account's value."),
    ),
)

TABLES = (PROFILES, TWEETS, USERS, ACCOUNTS)
