"""Dense numbers for users, tweets and hashtags, the same however the data is partitioned."""

import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_jobs.spark.engine import Engine
from spillover_jobs.spark.transforms import ranked

_BUCKETS = 256


def number_nodes(posts: DataFrame, accounts: DataFrame, engine: Engine) -> dict[str, DataFrame]:
    """`key` and `node` of the tweets and hashtags of top-level posts, and of every account.

    Those are the posts' authors, and the ids in `accounts`.
    """
    seen = posts.where(F.col("at").isNotNull())
    retweeted = posts.where("is_retweet").select("author_id")
    keys = {
        "user": accounts.union(posts.select("user_id")).union(retweeted),
        "tweet": seen.select("original_id"),
        "hashtag": seen.select(F.explode("hashtags")),
    }
    return {kind: _number(found.toDF("key"), engine) for kind, found in keys.items()}


def _number(keys: DataFrame, engine: Engine) -> DataFrame:
    """Rank the keys within hash buckets, then shift each bucket past those before it.

    Ranking all keys at once would send them to one task.
    """
    bucket = F.pmod(F.xxhash64("key"), F.lit(_BUCKETS))
    bucketed = keys.dropna().distinct().withColumn("bucket", bucket)
    placed = engine.keep(ranked(bucketed, ["bucket"], "key"))
    sizes = placed.groupBy("bucket").count().toArrow().sort_by("bucket")
    starts = engine.frame(sizes.append_column("reach", pc.cumulative_sum(sizes["count"])))
    node = F.expr("int(reach - count + rank - 1)")
    return engine.keep(placed.join(starts, "bucket").select("key", node.alias("node")))
