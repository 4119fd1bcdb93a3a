"""`tweets` and `users` from sightings and profiles, by an order with no ties.

Nothing here depends on which file a row came from or when, so neither does the result.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.schemas.ingest import TWEETS, USERS
from spillover_jobs.spark.transforms import first_rows

_COLUMNS = [name for name in TWEETS.schema.names if name != "day"]
_WORDS = ("text", "lang", "hashtags", "mentions")
"""What a retweet takes from its original, beside the score."""
_BEST_COPY_FIRST = (
    "text IS NULL AND kind != 'retweet'",  # The placeholder of a withheld tweet.
    "-version",
    "truncated",
    "embedded",
    "startswith(user_id, '@')",
    "retweeted_tweet_id IS NULL",
    "coalesce(startswith(retweeted_user_id, '@'), true)",
    "-coalesce(length(text), 0)",
    "lang IS NULL",
    *(name for name in _COLUMNS if name not in ("tweet_id", "sentiment", "embedded")),
)
_LAST_PROFILE_LAST = (
    "followers IS NOT NULL",
    "screen_name IS NOT NULL",
    "profile_at",
    "statuses",
    *(name for name in USERS.schema.names if name not in ("user_id", "profile_at", "statuses")),
)


def edit_versions(sightings: DataFrame) -> DataFrame:
    """For the `id` of each version of an edited tweet, its `version` from 0 and the `first` id."""
    listed = sightings.where("edit_ids IS NOT NULL").select(
        F.posexplode("edit_ids").alias("version", "id"), F.get("edit_ids", 0).alias("first")
    )
    return listed.groupBy("id").agg(
        F.max("version").alias("version"), F.max("first").alias("first")
    )


def as_first_versions(sightings: DataFrame, versions: DataFrame) -> DataFrame:
    """An edited tweet goes by its first id, and each of its copies has a `version`."""
    for column in ("retweeted_tweet_id", "tweet_id"):
        named = versions.withColumnRenamed("id", column)
        joined = sightings.drop("version").join(named, column, "left").fillna({"version": 0})
        sightings = joined.withColumn(column, F.coalesce("first", column)).drop("first")
    return sightings


def best_copies(copies: DataFrame) -> DataFrame:
    """The latest version of each tweet, in its whole, top-level and fullest copy."""
    over_copies = copies.groupBy("tweet_id").agg(
        F.count("*").alias("copies"),
        F.min("created_at").alias("first_posted"),
        F.max("sentiment").alias("any_score"),
        F.min("embedded").alias("always_embedded"),
    )
    # Most tweets come once, and need no sorting.
    repeated = over_copies.where("copies > 1")
    best = first_rows(copies.join(repeated, "tweet_id"), "tweet_id", *map(F.expr, _BEST_COPY_FIRST))
    merged = best.withColumns(
        {
            "created_at": F.expr("if(version > 0, first_posted, created_at)"),
            "sentiment": F.expr("coalesce(if(version > 0, sentiment, NULL), any_score)"),
            "embedded": F.col("always_embedded"),
        }
    )
    return copies.join(repeated, "tweet_id", "anti").select(_COLUMNS).union(merged.select(_COLUMNS))


def with_originals(tweets: DataFrame, own_scores: bool) -> DataFrame:
    """Give retweets their original's words, score and author, wherever the original was seen."""
    is_root = F.col("tweet_id") == F.coalesce("retweeted_tweet_id", "tweet_id")
    originals = tweets.where(is_root & F.col("text").isNotNull()).select(
        F.col("tweet_id").alias("retweeted_tweet_id"),
        *(F.col(name).alias(f"its_{name}") for name in ("user_id", "sentiment", *_WORDS)),
    )
    author = F.col("its_user_id")
    taken = {name: F.coalesce(f"its_{name}", name) for name in (*_WORDS, "sentiment")}
    if not own_scores:  # The scorer saw other words than the retweet will have.
        taken["sentiment"] = F.expr("if(its_text IS NULL, sentiment, its_sentiment)")
    taken["retweeted_user_id"] = F.coalesce(
        F.when(~author.startswith("@"), author), "retweeted_user_id", author
    )
    retweets = tweets.where(~is_root).join(originals, "retweeted_tweet_id", "left")
    whole = tweets.where(is_root).unionByName(retweets.withColumns(taken).select(_COLUMNS))
    # `to_date` would go by the session's time zone.
    days = F.floor(F.unix_micros("created_at") / 86_400_000_000).cast("int")
    return whole.select(*_COLUMNS, F.date_from_unix_date(days).alias("day"))


def last_profiles(profiles: DataFrame) -> DataFrame:
    """One row for each account. Its earlier result may stand in for the profiles that gave it."""
    order = (F.expr(key).desc_nulls_last() for key in _LAST_PROFILE_LAST)
    return first_rows(profiles.select(USERS.schema.names), "user_id", *order)
