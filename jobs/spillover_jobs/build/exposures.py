"""The study's units, each with its own exposure and its neighbours'."""

from collections.abc import Sequence
from datetime import datetime

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from spillover_jobs.build.events import stack
from spillover_jobs.build.network import neighbours
from spillover_jobs.build.timeline import before
from spillover_jobs.build.writer import Keep


def exposures(
    activity: DataFrame,
    originals: DataFrame,
    edges: DataFrame,
    *,
    cutoff: datetime,
    definition: str,
    hashtags: Sequence[str],
    keep: Keep,
) -> DataFrame:
    """Put units and exposures on one timeline for each author and hashtag, and count along it."""

    def by_hashtag(frame: DataFrame, user: str, *columns: str) -> DataFrame:
        uses = frame.select(
            F.col(user).alias("node"), F.explode("hashtags").alias("hashtag"), "at", *columns
        )
        return uses.where(F.col("hashtag").isin(*hashtags)) if hashtags else uses

    def first_uses(frame: DataFrame, user: str) -> DataFrame:
        return by_hashtag(frame, user).groupBy("node", "hashtag").agg(F.min("at").alias("at"))

    later = activity.where(~before(cutoff))
    scored = later.where(F.col("own_words") & F.col("sentiment").isNotNull())
    units = by_hashtag(scored, "user", "tweet_id", "user_id", "sentiment")
    studied = units.select("node", "hashtag").distinct()
    retweeted = keep(first_uses(later.where("is_retweet"), "user"))
    links = keep(neighbours(edges))

    treating = retweeted
    if definition == "source_post":
        posted = first_uses(originals.where(F.col("written_at") >= F.lit(cutoff)), "author")
        treating = _among_linked(edges.select("src", "dst"), studied, posted, keep)
    nearby = _among_linked(links, studied, retweeted, keep)
    marks = stack({"treating": treating, "nearby": nearby}, "mark")
    timeline = units.unionByName(marks, allowMissingColumns=True)

    # A unit has no mark and so sorts first among equal times: an exposure must be strictly earlier.
    so_far = (
        Window.partitionBy("node", "hashtag")
        .orderBy("at", F.col("mark").asc_nulls_first())
        .rowsBetween(Window.unboundedPreceding, Window.currentRow)
    )
    counts = {
        mark: F.count(F.when(F.col("mark") == mark, 1)).over(so_far)
        for mark in ("treating", "nearby")
    }
    counted = timeline.withColumns(counts).where(F.col("mark").isNull())
    degrees = links.groupBy("src").count().toDF("node", "degree")
    return counted.join(degrees, "node", "left").select(
        F.concat_ws("#", "tweet_id", "hashtag").alias("unit_id"),
        "tweet_id",
        "user_id",
        "node",
        "hashtag",
        "at",
        (F.col("treating") > 0).alias("treated"),
        (F.col("nearby") / F.col("degree")).alias("neighbour_exposure"),
        F.col("sentiment").alias("outcome"),
    )


def _among_linked(links: DataFrame, studied: DataFrame, uses: DataFrame, keep: Keep) -> DataFrame:
    """For each studied `node` and `hashtag`, the time `at` which each linked account used it.

    A link is expanded by the hashtags of whichever end has fewer, and the other end is looked up.
    Expanding always by one end would multiply a hub's links by all of its hashtags.
    """
    ends = keep(
        stack({"src": studied.withColumn("at", F.lit(None)), "dst": uses}, "end").join(
            links.selectExpr("explode(array(src, dst)) AS node"), "node", "left_semi"
        )
    )

    def sizes(end: str) -> DataFrame:
        return ends.where(F.col("end") == end).groupBy("node").count().toDF(end, f"{end}_size")

    sized = links.join(sizes("src"), "src", "inner").join(sizes("dst"), "dst", "inner")
    turned = sized.selectExpr(
        "src",
        "IF(src_size <= dst_size, named_struct('near', src, 'near_end', 'src', 'far', dst), "
        "named_struct('near', dst, 'near_end', 'dst', 'far', src)) AS link",
    ).selectExpr("src", "link.*", "IF(link.near_end = 'src', 'dst', 'src') AS far_end")
    near = ends.select("node", "end", "hashtag", "at").toDF(
        "near", "near_end", "hashtag", "near_at"
    )
    far = near.toDF("far", "far_end", "hashtag", "far_at")
    shared = turned.join(near, ["near", "near_end"], "inner").join(
        far, ["far", "far_end", "hashtag"], "inner"
    )
    return shared.selectExpr("src AS node", "hashtag", "coalesce(near_at, far_at) AS at")
