"""The tables that `ingest` writes."""

import pyarrow as pa

from spillover_graphlib.schemas.table import BOOL, DOUBLE, LONG, STRING, TIME, Table, column

_TWEET = (
    column("tweet_id", STRING, "The tweet's id; one derived from its content starts with `~`."),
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

_CONVERSATION = (
    column("platform", STRING, "`twitter`, `bluesky`, `mastodon`, `reddit`, `telegram` or a host."),
    column("urls", pa.list_(STRING), "Distinct links, expanded where the dump does so."),
    column("replied_tweet_id", STRING, "The tweet that it replies to."),
    column("replied_user_id", STRING, "That tweet's author."),
    column("quoted_tweet_id", STRING, "The tweet that it quotes."),
    column("quoted_user_id", STRING, "That tweet's author."),
    column("conversation_id", STRING, "The tweet that began its thread, if the dump names it."),
    column("retweets", LONG, "How often it had been retweeted when last seen."),
    column("likes", LONG, "How many had liked it by then; on Reddit, its score."),
    column("replies", LONG, "How many replies it had by then."),
    column("quotes", LONG, "How often it had been quoted by then."),
    column("counts_at", TIME, "When those counts were seen; null if the dump does not tell."),
)
SINCE_FORMAT_2 = tuple(field.name for field in _CONVERSATION)
"""The columns that are null in the sightings of a file that format 1 read."""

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

_FILE = (
    column("path", STRING, "The file that it came from."),
    column("checksum", STRING, "That file's checksum."),
)

DUMP_FILES = Table(
    "dump_files",
    "ingest",
    "input file: a path and its content",
    (
        column("path", STRING, "Where the file was when it was read."),
        column("checksum", STRING, "XXH3-128 of its bytes."),
        column("size", LONG, "Its size in bytes."),
        column("modified_ns", LONG, "When it was last changed, in nanoseconds since 1970."),
        column("format", STRING, "Its formats, joined by `+`; null if it is no dump."),
        column("records", LONG, "JSON values or rows: `read` + `notices` + `rejected`."),
        column("read", LONG, "Records that gave tweets or profiles. A page is one record."),
        column("notices", LONG, "Delete, limit and other notices."),
        column("rejected", LONG, "Records in `rejects`."),
        column("blank_lines", LONG, "Keep-alives and empty rows, which are not records."),
        column("tweets", LONG, "Top-level tweets, counting duplicates."),
        column("derived_ids", LONG, "Tweets whose id was rounded or absent, and so is derived."),
        column("by_handle", LONG, "Tweets that name an author by handle alone."),
        column("streamed", LONG, "Tweets that a stream stamped, whose profiles are of the moment."),
        column("cut", BOOL, "Whether it ends early or is damaged."),
        column("skipped", STRING, "Why it, or some of an archive's members, went unread."),
        column("columns", STRING, "For an unknown layout, the column that gave each field."),
        column("options", STRING, "The settings that it was read with, as JSON, less defaults."),
        column("overwritten", BOOL, "Whether its path has held other content since."),
    ),
)
REJECTS = Table(
    "rejects",
    "ingest",
    "unreadable record",
    (
        column("member", STRING, "Its file within a zip or tar archive."),
        column("record", LONG, "The line on which it starts; in Parquet, its row."),
        column("reason", STRING, "What is wrong with it."),
        column("raw", STRING, "Its first 64 KB; null once any account has been forgotten."),
        *_FILE,
    ),
)
SIGHTINGS = Table(
    "sightings",
    "ingest",
    "tweet and file: each copy as the file gave it. A retweet that embeds its original has no "
    "text, and a deleted tweet has nothing but its id",
    (
        *_TWEET,
        column("mention_ids", pa.list_(STRING), "The id of each of `mentions`, where given."),
        column("truncated", BOOL, "Whether the text is cut short."),
        column("edit_ids", pa.list_(STRING), "The ids of its versions, oldest first, if edited."),
        *_CONVERSATION,
        *_FILE,
    ),
)
TOMBSTONES = Table(
    "tombstones",
    "ingest",
    "deleted tweet or forgotten account",
    (
        column("tweet_id", STRING, "A tweet that a notice says was deleted."),
        column("account", STRING, "SHA-256 of a forgotten id, lower-case `@handle` or `tweet:ID`."),
        *_FILE,
    ),
)
TWEETS = Table(
    "tweets",
    "ingest",
    "tweet",
    (
        *_TWEET,
        *_CONVERSATION,
        column("day", pa.date32(), "The day of `created_at` in UTC, which has its own files."),
    ),
    partition_by=("day",),
)
USERS = Table("users", "ingest", "account, as last seen", _PROFILE)
PROFILES = Table("profiles", "ingest", "account, time and file", _PROFILE + _FILE)
ACCOUNTS = Table(
    "accounts",
    "ingest",
    "account and attribute given with `--accounts`",
    (
        column("user_id", STRING, "The account's id."),
        column("attribute", STRING, "The column's name in lower case, such as `type` or `party`."),
        column("value", STRING, "The account's value."),
        column("kind", STRING, "The column's kind: quantity, yes or no, category, date or text."),
    ),
)

BUILD_INPUTS = (TWEETS, USERS, PROFILES, ACCOUNTS)
"""A build is up to date as long as these stay the same."""

TABLES = (DUMP_FILES, REJECTS, SIGHTINGS, PROFILES, TOMBSTONES, TWEETS, USERS, ACCOUNTS)
