"""Who did what, and when the dumps first show it.

An embedded tweet is in a dump only because somebody later retweeted or quoted it, so its own date
must not count: an original is known from its first top-level copy, be that a retweet.
"""

from datetime import datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def before(cutoff: datetime) -> Column:
    return F.col("at") < F.lit(cutoff)


def is_pasted() -> Column:
    """Whether `text` carries another's words as a hand-made `RT @name`."""
    text = F.coalesce("text", F.lit(""))
    return text.contains("@") & text.rlike(r"(?i)\brt:? ?@\w")


def posts(tweets: DataFrame) -> DataFrame:
    """Each tweet with the original that it carries, which is itself unless it is a retweet.

    A retweet whose dump does not name the original stands in for it. `at` is null if embedded.
    """
    is_retweet = F.col("kind").eqNullSafe("retweet")
    original = F.when(is_retweet, F.col("retweeted_tweet_id"))
    return tweets.select(
        "tweet_id",
        "user_id",
        F.coalesce(original, "tweet_id").alias("original_id"),
        F.when(is_retweet, F.col("retweeted_user_id"))
        .otherwise(F.col("user_id"))
        .alias("author_id"),
        is_retweet.alias("is_retweet"),
        F.when(~F.col("embedded").eqNullSafe(True), F.col("created_at")).alias("at"),
        "created_at",
        "text",
        F.coalesce("hashtags", F.array()).alias("hashtags"),
        "lang",
        "source",
        "sentiment",
    )


def retweet_edges(posts: DataFrame) -> DataFrame:
    retweets = posts.where(F.col("is_retweet") & (F.col("user_id") != F.col("author_id")))
    return retweets.groupBy(F.col("user_id").alias("retweeter_id"), "author_id").agg(
        F.count("*").alias("retweets"),
        F.min("created_at").alias("first_at"),
        F.max("created_at").alias("last_at"),
    )


def activity(posts: DataFrame, users: DataFrame, tweets: DataFrame) -> DataFrame:
    """Top-level posts without their text, and with `user`, `author` and `tweet` as nodes."""
    own_words = ~F.col("is_retweet") & ~is_pasted()
    seen = posts.where(F.col("at").isNotNull()).withColumn("own_words", own_words)
    return (
        seen.drop("text", "created_at")
        .join(users.toDF("user_id", "user"), "user_id", "inner")
        .join(users.toDF("author_id", "author"), "author_id", "left")
        .join(tweets.toDF("original_id", "tweet"), "original_id", "inner")
    )


def originals(posts: DataFrame, users: DataFrame, tweets: DataFrame) -> DataFrame:
    """Each tweet node as its first top-level copy shows it; `written_at` may precede `at`."""
    content = ("text", "author_id", "hashtags")
    # Equal copies collapse before the shuffle, so a viral tweet travels once from each task.
    copies = posts.groupBy("original_id", *content).agg(
        F.min("at").alias("at"),
        F.min(F.when(~F.col("is_retweet"), F.col("created_at"))).alias("written_at"),
    )
    first = copies.groupBy("original_id").agg(
        F.min(F.when(F.col("at").isNotNull(), F.struct("at", *content))).alias("first"),
        F.min("written_at").alias("written_at"),
    )
    return (
        first.select("original_id", "first.*", "written_at")
        .withColumn("written_at", F.coalesce("written_at", "at"))
        .join(tweets.toDF("original_id", "tweet"), "original_id", "inner")
        .join(users.toDF("author_id", "author"), "author_id", "left")
        .withColumnRenamed("original_id", "tweet_id")
    )
