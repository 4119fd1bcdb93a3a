"""Who did what, and when the dumps first show it.

An embedded tweet is in a dump only because somebody later retweeted or quoted it, so its own date
must not count: an original is known from its first top-level copy, be that a retweet.
"""

from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from spillover_jobs.spark.transforms import first_rows, instant

_RT = r"(?:^|[^\p{L}\p{Nd}\p{Mn}_])\p{Mn}*[Rr][Tt]:? ?@[0-9A-Z_a-z]"


def before(cutoff: datetime) -> Column:
    return F.col("at") < instant(cutoff)


def is_pasted() -> Column:
    """Whether `text` carries another's words as a hand-made `RT @name`."""
    text = F.col("text")
    return F.when(text.contains("@"), text.rlike(_RT)).otherwise(False)


def posts(tweets: DataFrame) -> DataFrame:
    """Each tweet with the original that it carries, which is itself unless it is a retweet.

    A retweet whose dump does not name the original stands in for it. `at` is null if embedded.
    """
    is_retweet = F.col("kind").eqNullSafe("retweet")
    original = F.coalesce(F.when(is_retweet, F.col("retweeted_tweet_id")), "tweet_id")
    author = F.when(is_retweet, F.col("retweeted_user_id")).otherwise(F.col("user_id"))
    return tweets.withColumns(
        {
            "original_id": original,
            "author_id": author,
            "is_retweet": is_retweet,
            "at": F.when(~F.col("embedded").eqNullSafe(True), F.col("created_at")),
        }
    )


def retweet_edges(posts: DataFrame) -> DataFrame:
    retweets = posts.where("user_id != author_id")
    return retweets.groupBy(F.col("user_id").alias("retweeter_id"), "author_id").agg(
        F.count("*").alias("retweets"),
        F.min("created_at").alias("first_at"),
        F.max("created_at").alias("last_at"),
    )


def activity(posts: DataFrame, users: DataFrame, tweets: DataFrame) -> DataFrame:
    """Top-level posts without their text, and with `user`, `author` and `tweet` as nodes."""
    seen = posts.where(F.col("at").isNotNull()).select(
        *("tweet_id", "user_id", "original_id", "author_id", "at", "is_retweet"),
        *("hashtags", "lang", "source", "sentiment"),
        F.when(F.col("is_retweet"), False).otherwise(~is_pasted()).alias("own_words"),
    )
    return (
        seen.join(users.toDF("user_id", "user"), "user_id", "inner")
        .join(users.toDF("author_id", "author"), "author_id", "left")
        .join(tweets.toDF("original_id", "tweet"), "original_id", "inner")
    )


def originals(posts: DataFrame, users: DataFrame, tweets: DataFrame) -> DataFrame:
    """Each `tweet` node as its first top-level copy shows it; `written_at` may precede `at`."""
    dates = posts.groupBy("original_id").agg(
        F.min("at").alias("at"),
        F.min(F.when(~F.col("is_retweet"), F.col("created_at"))).alias("written_at"),
    )
    content = "text", "author_id", "hashtags"
    earliest = posts.select("original_id", "at", *content).join(dates, ["original_id", "at"])
    return (
        first_rows(earliest, "original_id", *content)
        .join(tweets.toDF("original_id", "tweet"), "original_id", "inner")
        .join(users.toDF("author_id", "author"), "author_id", "left")
        .select(
            F.col("original_id").alias("tweet_id"),
            *("tweet", "author", "at", *content),
            F.coalesce("written_at", "at").alias("written_at"),
        )
    )
