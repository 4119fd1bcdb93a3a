"""`tweets` and `users` from sightings, profiles and tombstones, by an order with no ties.

Nothing here depends on which file a row came from or when, so neither does the result.
"""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.schemas.ingest import TWEETS, USERS
from spillover_graphlib.settings.ingest import IngestSettings
from spillover_jobs.ingest.sentiment import score_batches

_WORDS = ("text", "lang", "hashtags", "mentions")
"""What a retweet takes from its original."""
_COPIED = [
    name for name in TWEETS.schema.names if name not in ("tweet_id", "sentiment", "embedded")
]
_BEST_COPY_FIRST = (
    "truncated",
    "embedded",
    "startswith(user_id, '@')",
    "retweeted_tweet_id IS NULL",
    "coalesce(startswith(retweeted_user_id, '@'), true)",
    "-coalesce(length(text), 0)",
    "lang IS NULL",
)
_LAST_PROFILE_FIRST = (
    "followers IS NULL",
    "screen_name IS NULL",
    "profile_at DESC",
    "statuses DESC",
    *(f"{name} DESC" for name in USERS.schema.names[1:-1]),
)


def handle_directory(profiles: DataFrame, sightings: DataFrame) -> DataFrame:
    """Every (`handle`, `account`) that a record gives, and when it was last `seen`."""
    owned = profiles.selectExpr(
        "lower(screen_name) AS name", "user_id AS account", "profile_at AS seen"
    )
    mentioned = sightings.selectExpr(
        "inline(arrays_zip(mentions, mention_ids)) AS (name, account)", "created_at AS seen"
    )
    pairs = owned.union(mentioned).where("name IS NOT NULL AND NOT startswith(account, '@')")
    return pairs.groupBy(F.expr("'@' || name").alias("handle"), "account").agg(
        F.max("seen").alias("seen")
    )


def with_ids(rows: DataFrame, directory: DataFrame, *columns: str) -> DataFrame:
    """Replace each `@handle` by the id of the account that bore it last, where one is known."""
    ids = directory.groupBy("handle").agg(F.expr("max(struct(seen, account)).account AS account"))
    names = rows.columns
    for column in columns:
        rows = rows.join(ids, F.col(column) == F.col("handle"), "left")
        rows = rows.withColumn(column, F.coalesce("account", column)).select(*names)
    return rows


def derive_tweets(
    sightings: DataFrame, deleted: DataFrame | None, settings: IngestSettings
) -> DataFrame:
    """One row a tweet. A deleted tweet's retweets go with it, since they carry its words."""
    tweets = _with_originals(_best_copies(sightings))
    if deleted is not None:
        for column in ("tweet_id", "root"):
            tweets = tweets.join(deleted.toDF(column), column, "left_anti")
    tweets = tweets.select(*TWEETS.schema.names)
    if settings.sentiment_column:
        return tweets
    by_text = tweets.repartition("text").sortWithinPartitions(F.xxhash64("text"))
    return by_text.mapInArrow(partial(score_batches, settings=settings), by_text.schema)


def derive_users(profiles: DataFrame) -> DataFrame:
    order = ", ".join(_LAST_PROFILE_FIRST)
    place = f"row_number() OVER (PARTITION BY user_id ORDER BY {order}) AS place"
    profiles = profiles.select(*USERS.schema.names).repartition("user_id")
    return profiles.selectExpr("*", place).where("place = 1").drop("place")


def _best_copies(sightings: DataFrame) -> DataFrame:
    """The whole, top-level and fullest copy of each tweet."""
    ranks = (f"{rank} AS rank{at}" for at, rank in enumerate(_BEST_COPY_FIRST))
    best = (
        sightings.repartition("tweet_id")
        .groupBy("tweet_id")
        .agg(
            F.expr(f"min(struct({', '.join((*ranks, *_COPIED))})) AS copy"),
            F.max("sentiment").alias("sentiment"),
            F.min("embedded").alias("embedded"),
        )
    )
    return best.selectExpr(
        "tweet_id", *(f"copy.{name}" for name in _COPIED), "sentiment", "embedded"
    )


def _with_originals(tweets: DataFrame) -> DataFrame:
    """Give retweets their original's words and author, wherever the original was seen."""
    rooted = tweets.selectExpr("*", "coalesce(retweeted_tweet_id, tweet_id) AS root")
    fields = ", ".join((*_WORDS, "user_id", "sentiment"))
    family = "PARTITION BY root ORDER BY tweet_id != root ROWS UNBOUNDED PRECEDING"
    original = (
        f"first(IF(tweet_id = root AND text IS NOT NULL, struct({fields}), NULL)) OVER ({family})"
    )
    author = (
        "IF(root = tweet_id OR startswith(original.user_id, '@') "
        "AND retweeted_user_id IS NOT NULL, "
        "retweeted_user_id, coalesce(original.user_id, retweeted_user_id))"
    )
    taken = {name: F.expr(f"coalesce(original.{name}, {name})") for name in (*_WORDS, "sentiment")}
    return rooted.selectExpr("*", f"{original} AS original").withColumns(
        taken | {"retweeted_user_id": F.expr(author)}
    )
