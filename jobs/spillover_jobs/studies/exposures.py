"""The study's units, each with its own exposure and its neighbours'."""

from collections.abc import Sequence
from datetime import datetime

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spillover_jobs.build.graph.network import neighbours
from spillover_jobs.build.timeline import before
from spillover_jobs.spark.engine import Engine
from spillover_jobs.spark.transforms import instant

_USE = ["node", "hashtag"]


def exposures(
    activity: DataFrame,
    originals: DataFrame,
    edges: DataFrame,
    answers: DataFrame | None,
    *,
    cutoff: datetime,
    definition: str,
    hashtags: Sequence[str],
    engine: Engine,
) -> tuple[DataFrame, DataFrame]:
    """The rows of `exposures` and `earlier_posts`. `edges` are links from before the cutoff.

    Each of the `answers` exposes its `user` to its `hashtags`, as a retweet does.
    """

    def by_hashtag(posts: DataFrame, user: str, *columns: str) -> DataFrame:
        hashtag = F.explode("hashtags").alias("hashtag")
        uses = posts.select(F.col(user).alias("node"), hashtag, "at", *columns).dropna()
        return uses.where(F.col("hashtag").isin(*hashtags)) if hashtags else uses

    def first_uses(uses: DataFrame) -> DataFrame:
        return uses.groupBy(_USE).agg(F.min("at").alias("at"))

    own = activity.where("own_words").withColumnRenamed("sentiment", "outcome")
    scored = by_hashtag(own, "user", "tweet_id", "user_id", "outcome")
    met = by_hashtag(activity.where("is_retweet"), "user")
    if answers is not None:
        met = met.union(by_hashtag(answers, "user"))
    treating = retweeted = engine.keep(first_uses(met.where(~before(cutoff))))
    if definition == "source_post":
        posts = originals.where(F.col("written_at") >= instant(cutoff))
        posted = engine.keep(first_uses(by_hashtag(posts, "author")))
        treating = first_uses(_among_linked(edges, scored, posted, engine))
    exposed = engine.keep(scored.join(treating.toDF(*_USE, "exposed_at"), _USE, "left"))

    units, links = exposed.where(~before(cutoff)), engine.keep(neighbours(edges))
    counted = _count_earlier(units, _among_linked(links, units, retweeted, engine))
    degrees = links.groupBy("src").count().toDF("node", "degree")
    measured = counted.join(degrees, "node", "left").select(
        *units.columns,
        F.concat_ws("#", "tweet_id", "hashtag").alias("unit_id"),
        F.coalesce(F.col("exposed_at") < F.col("at"), F.lit(False)).alias("treated"),
        (F.col("earlier") / F.col("degree")).alias("neighbour_exposure"),
    )
    return measured, exposed.where(before(cutoff))


def _count_earlier(units: DataFrame, uses: DataFrame) -> DataFrame:
    """The units, each with how many uses of its `node` and `hashtag` came strictly `earlier`."""
    timeline = units.withColumn("use", F.lit(0)).unionByName(
        uses.withColumn("use", F.lit(1)), allowMissingColumns=True
    )
    so_far = Window.partitionBy(_USE).orderBy("at", "use").rowsBetween(Window.unboundedPreceding, 0)
    return timeline.withColumn("earlier", F.sum("use").over(so_far)).where("use = 0")


def _among_linked(links: DataFrame, posts: DataFrame, uses: DataFrame, engine: Engine) -> DataFrame:
    """For the posts' every `node` and `hashtag`, the time `at` which each linked account used it.

    A link is expanded by the hashtags of whichever end has fewer, and the other end is looked up.
    Expanding always by one end would multiply a hub's links by all of its hashtags.
    """
    asked = engine.keep(posts.select(_USE).distinct()).toDF("src", "hashtag")
    used = uses.toDF("dst", "hashtag", "at")
    sized = links.join(asked.groupBy("src").count().toDF("src", "asked"), "src").join(
        used.groupBy("dst").count().toDF("dst", "used"), "dst"
    )
    outwards = sized.where("asked <= used").join(asked, "src").join(used, ["dst", "hashtag"])
    inwards = sized.where("asked > used").join(used, "dst").join(asked, ["src", "hashtag"])
    return outwards.unionByName(inwards).select(F.col("src").alias("node"), "hashtag", "at")
