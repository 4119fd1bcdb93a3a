"""Dense numbers for users, tweets and hashtags, the same however the data is partitioned."""

from collections import Counter
from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spillover_jobs.build.writer import Keep

_TYPES = ("user", "tweet", "hashtag")
_BUCKETS = 256


@dataclass(frozen=True)
class Nodes:
    """For each node type, a frame of `key` and `node`, and its length."""

    frames: dict[str, DataFrame]
    counts: dict[str, int]


def number_nodes(posts: DataFrame, users: DataFrame, keep: Keep) -> Nodes:
    """Sort the keys within hash buckets, then shift each bucket past those before it."""
    keys = _keys(posts, users)
    bucket = F.col("type") * _BUCKETS + F.pmod(F.xxhash64("key"), F.lit(_BUCKETS)).cast("int")
    distinct = keys.select(bucket.alias("bucket"), "key").repartition("bucket").distinct()
    place = F.row_number().over(Window.partitionBy("bucket").orderBy("key")) - 1
    placed = keep(distinct.withColumn("place", place))
    sizes = dict(map(tuple, placed.groupBy("bucket").count().collect()))

    starts, counts = [], Counter[str]()
    for number in range(len(_TYPES) * _BUCKETS):
        kind = _TYPES[number // _BUCKETS]
        starts.append(counts[kind])
        counts[kind] += sizes.get(number, 0)
    node = F.expr(f"array({', '.join(map(str, starts))})[bucket] + place").alias("node")
    frames = {
        kind: placed.where(
            F.col("bucket").between(index * _BUCKETS, (index + 1) * _BUCKETS - 1)
        ).select("key", node)
        for index, kind in enumerate(_TYPES)
    }
    return Nodes(frames, dict(counts))


def _keys(posts: DataFrame, users: DataFrame) -> DataFrame:
    """Every account, and the tweets and hashtags of top-level posts."""
    seen = posts.where(F.col("at").isNotNull())
    parts = {
        "user": users.select("user_id").union(
            posts.select(F.explode(F.array_distinct(F.array("user_id", "author_id"))))
        ),
        "tweet": seen.select("original_id"),
        "hashtag": seen.select(F.explode("hashtags")),
    }
    user, tweet, hashtag = (
        parts[kind].toDF("key").dropna().withColumn("type", F.lit(index))
        for index, kind in enumerate(_TYPES)
    )
    return user.union(tweet).union(hashtag)
