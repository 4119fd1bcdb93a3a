"""The timed edges between nodes, a frame for each relation."""

from collections.abc import Sequence
from datetime import datetime

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.schemas.build import INTERACTIONS
from spillover_jobs.spark.transforms import instant


def relations(
    activity: DataFrame, originals: DataFrame, hashtags: DataFrame
) -> dict[str, DataFrame]:
    """The relations between users, tweets and hashtags."""

    def by_hashtag(rows: DataFrame) -> DataFrame:
        uses = rows.withColumn("key", F.explode("hashtags"))
        return uses.join(hashtags.toDF("key", "hashtag"), "key", "inner")

    retweets = activity.where("is_retweet")
    of_others = retweets.where(F.col("user") != F.col("author"))
    return {
        "posted": _edges(originals, ("author", "tweet"), ("author_id", "tweet_id")),
        "retweeted": _edges(retweets, ("user", "tweet"), ("user_id", "original_id")),
        "retweeted_account": _edges(of_others, ("user", "author"), ("user_id", "author_id")),
        "used": _edges(by_hashtag(activity), ("user", "hashtag"), ("user_id", "key")),
        "tagged": _edges(by_hashtag(originals), ("tweet", "hashtag"), ("tweet_id", "key")),
    }


def of_interactions(links: DataFrame, kinds: Sequence[str]) -> dict[str, DataFrame]:
    found = {}
    for kind in kinds:
        names, rows = INTERACTIONS[kind], links.where(F.col("kind") == kind)
        found[names.to_account] = _edges(rows, ("user", "author"), ("user_id", "author_id"))
        if names.to_tweet:
            found[names.to_tweet] = _edges(rows, ("user", "tweet"), ("user_id", "original_id"))
    return found


def about(tweet_topics: DataFrame, cutoff: datetime) -> DataFrame:
    """Topics are fitted on all that precedes the cutoff, so none is known earlier."""
    dated = tweet_topics.withColumn("at", F.greatest("at", instant(cutoff)))
    return _edges(dated, ("tweet", "topic"), ("tweet_id", "topic"))


def labelled(labels: DataFrame, activity: DataFrame, originals: DataFrame) -> DataFrame:
    """Labels (`tweet_id`, `key`, `label`) on tweet nodes. A retweet's goes to its original."""
    columns = "tweet_id", "original_id", "tweet", "at"
    own = originals.withColumn("original_id", F.col("tweet_id")).select(*columns)
    found = own.union(activity.where("is_retweet").select(*columns)).join(labels, "tweet_id")
    first = found.groupBy("original_id", "tweet", "key", "label").agg(F.min("at").alias("at"))
    return _edges(first, ("tweet", "label"), ("original_id", "key"))


def _edges(rows: DataFrame, nodes: tuple[str, str], keys: tuple[str, str]) -> DataFrame:
    """`src`, `dst`, `at` and a `fingerprint` that is the same however the nodes are numbered."""
    edges = rows.dropna(subset=list(nodes)).select(*nodes, "at", F.xxhash64(*keys))
    return edges.toDF("src", "dst", "at", "fingerprint")
