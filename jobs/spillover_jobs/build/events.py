"""The timed edges between nodes, a frame for each relation."""

from datetime import datetime
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def edges(frame: DataFrame, nodes: tuple[str, str], keys: tuple[str, str]) -> DataFrame:
    """`src`, `dst`, `at` and a `fingerprint` that is the same however the nodes are numbered."""
    named = frame.select(*nodes, "at", F.xxhash64(*keys))
    return named.toDF("src", "dst", "at", "fingerprint").dropna()


def relations(
    activity: DataFrame, originals: DataFrame, hashtags: DataFrame
) -> dict[str, DataFrame]:
    """The relations between users, tweets and hashtags."""

    def by_hashtag(frame: DataFrame) -> DataFrame:
        uses = frame.withColumn("key", F.explode("hashtags"))
        return uses.join(hashtags.toDF("key", "hashtag"), "key", "inner")

    retweets = activity.where("is_retweet")
    of_others = retweets.where(F.col("user") != F.col("author"))
    return {
        "posted": edges(originals, ("author", "tweet"), ("author_id", "tweet_id")),
        "retweeted": edges(retweets, ("user", "tweet"), ("user_id", "original_id")),
        "retweeted_account": edges(of_others, ("user", "author"), ("user_id", "author_id")),
        "used": edges(by_hashtag(activity), ("user", "hashtag"), ("user_id", "key")),
        "tagged": edges(by_hashtag(originals), ("tweet", "hashtag"), ("tweet_id", "key")),
    }


def about(tweet_topics: DataFrame, cutoff: datetime) -> DataFrame:
    """Topics are fitted on all that precedes the cutoff, so none is known earlier."""
    dated = tweet_topics.withColumn("at", F.greatest("at", F.lit(cutoff)))
    return edges(dated, ("tweet", "topic"), ("tweet_id", "topic"))


def labelled(labels: DataFrame, activity: DataFrame, originals: DataFrame) -> DataFrame:
    """Labels (`tweet_id`, `key`, `label`) on tweet nodes. A retweet's goes to its original."""
    targets = originals.select("tweet_id", F.col("tweet_id").alias("original_id"), "tweet", "at")
    retweets = activity.where("is_retweet").select(*targets.columns)
    found = targets.union(retweets).join(labels, "tweet_id", "inner")
    first = found.groupBy("original_id", "tweet", "key", "label").agg(F.min("at").alias("at"))
    return edges(first, ("tweet", "label"), ("original_id", "key"))


def stack(frames: dict[str, DataFrame], column: str) -> DataFrame:
    """One frame of them all, with each one's name in a further column."""
    named = (frame.withColumn(column, F.lit(name)) for name, frame in frames.items())
    return reduce(lambda one, other: one.unionByName(other), named)
