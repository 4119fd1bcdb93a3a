"""The build's tables with DataFrames, Delta and GraphFrames at their defaults."""

from functools import reduce

import pandas as pd
import pyarrow as pa
from graphframes import GraphFrame
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from benchmarks.stock.ingest import first
from benchmarks.stock.session import load, save
from benchmarks.stock.text import write_phrases, write_topics
from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.regions import Gazetteer

SETTINGS = BuildSettings()


def build(spark: SparkSession, lake: str) -> None:
    tweets, users = load(spark, lake, "tweets"), load(spark, lake, "users")
    posts = tweets.where("NOT embedded").selectExpr(
        "*",
        "created_at AS at",
        "retweeted_tweet_id IS NOT NULL AS is_retweet",
        "coalesce(retweeted_tweet_id, tweet_id) AS original_id",
        "coalesce(retweeted_user_id, user_id) AS author_id",
    )
    [(cutoff,)] = posts.select(F.percentile_approx("at", SETTINGS.cutoff_quantile)).collect()
    retweets = posts.where("is_retweet AND user_id != author_id")
    edges = retweets.groupBy(F.col("user_id").alias("retweeter_id"), "author_id").agg(
        F.count("*").alias("retweets"), F.min("at").alias("first_at"), F.max("at").alias("last_at")
    )
    save(edges, lake, "retweet_edges")
    originals = first(
        posts.select("original_id", "author_id", "text", "hashtags", "at"), "original_id", "at"
    )
    originals = originals.withColumnRenamed("original_id", "tweet_id").cache()
    topics = write_topics(originals, cutoff, lake, SETTINGS)
    events = _write_graph(posts, originals, topics, users, lake)
    _write_paths(events, lake)
    past_edges = retweets.where(F.col("at") < cutoff).groupBy("user_id", "author_id").count()
    past_edges = past_edges.toDF("src", "dst", "retweets").cache()
    covariates = _write_covariates(posts, past_edges, topics, users, cutoff, lake)
    _write_exposures(posts.where(F.col("at") >= cutoff), past_edges, lake)
    regions = covariates.selectExpr("user_id AS author_id", "region")
    write_phrases(originals.join(regions, "author_id", "left"), lake, SETTINGS)


def _write_graph(posts, originals, topics, users, lake: str) -> DataFrame:
    """`nodes` and `events`."""
    retweets = posts.where("is_retweet")
    about = originals.join(topics, "tweet_id").selectExpr("tweet_id", "string(topic)", "at")
    keyed = {
        "posted user tweet": originals.select("author_id", "tweet_id", "at"),
        "retweeted user tweet": retweets.select("user_id", "original_id", "at"),
        "retweeted_account user user": retweets.where("user_id != author_id").select(
            "user_id", "author_id", "at"
        ),
        "used user hashtag": posts.select("user_id", F.explode("hashtags"), "at"),
        "tagged tweet hashtag": originals.select("tweet_id", F.explode("hashtags"), "at"),
        "about tweet topic": about,
    }
    keys = {
        "user": users.select("user_id"),
        "tweet": originals.select("tweet_id"),
        "hashtag": originals.select(F.explode("hashtags")).distinct(),
        "topic": topics.selectExpr("string(topic)").distinct(),
    }
    typed = _union(frame.toDF("key").withColumn("type", F.lit(k)) for k, frame in keys.items())
    number = "row_number() OVER (PARTITION BY type ORDER BY key) - 1 AS node"
    nodes = save(typed.selectExpr("*", number), lake, "nodes")
    named = _union(
        frame.toDF("src_key", "dst_key", "at").withColumns(
            dict(zip(("relation", "src_type", "dst_type"), map(F.lit, name.split()), strict=True))
        )
        for name, frame in keyed.items()
    )
    for end in ("src", "dst"):
        named = named.join(
            nodes.toDF(f"{end}_key", f"{end}_type", end), [f"{end}_key", f"{end}_type"]
        )
    return save(named.select("relation", "src", "dst", "at"), lake, "events")


def _write_paths(events: DataFrame, lake: str) -> None:
    """Each first edge draws places among the second edges that its middle node had by then."""

    def leg(relations: str, via: str, end: str) -> DataFrame:
        chosen = events.where(F.col("relation").isin(relations.split()))
        return chosen.groupBy(via, end).agg(F.min("at")).toDF("via", "end", "at")

    touched, used = leg("posted retweeted", "dst", "src").cache(), leg("used", "dst", "src").cache()
    legs = {
        "user-tweet-hashtag": (touched, leg("tagged", "src", "dst")),
        "user-tweet-user": (touched, touched),
        "user-hashtag-user": (used, used),
        "user-tweet-topic": (touched, leg("about", "src", "dst")),
    }
    draws = ", ".join(f"int(rand({seed}) * choices)" for seed in range(SETTINGS.paths_per_edge))
    paths = []
    for name, (one, two) in legs.items():
        both = one.withColumn("second", F.lit(0)).union(two.withColumn("second", F.lit(1)))
        so_far = "sum(second) OVER (PARTITION BY via ORDER BY at, second DESC, end) AS choices"
        counted = both.selectExpr("*", so_far)
        starts = counted.where("second = 0").selectExpr("*", f"array({draws}) AS places")
        starts = starts.selectExpr(
            "end AS src", "via", "at", "choices", "explode(array_distinct(places)) AS place"
        )
        ends = counted.where("second = 1").selectExpr("end AS dst", "via", "choices - 1 AS place")
        joined = starts.join(ends, ["via", "place"]).drop("place")
        joined = joined.where("src != dst") if one is two else joined
        paths.append(joined.withColumn("metapath", F.lit(name)))
    save(_union(paths), lake, "metapath_instances")


def _write_covariates(posts, edges, topics, users, cutoff, lake: str) -> DataFrame:
    @F.pandas_udf("string")
    def region(locations: pd.Series) -> pd.Series:
        return Gazetteer(None).regions(pa.array(locations, pa.string())).to_pandas()

    vertices = edges.selectExpr("explode(array(src, dst)) AS id").distinct().cache()
    graph = GraphFrame(vertices, edges)
    components = graph.connectedComponents()
    measures = (
        graph.pageRank(0.15, maxIter=SETTINGS.pagerank_rounds)
        .vertices.join(components, "id")
        .join(components.groupBy("component").agg(F.count("*").alias("size")), "component")
        .join(graph.outDegrees, "id", "left")
        .join(graph.inDegrees, "id", "left")
    )
    mixtures = topics.selectExpr("tweet_id AS original_id", "mixture")
    shares = (F.avg(F.col("mixture")[topic]) for topic in range(len(topics.first().mixture)))
    past = posts.where(F.col("at") < cutoff).join(mixtures, "original_id", "left")
    activity = past.groupBy("user_id").agg(
        F.expr("count_if(NOT is_retweet) AS tweets"),
        F.expr("count_if(is_retweet) AS retweets"),
        F.expr("sum(size(hashtags)) AS hashtags"),
        F.expr("avg(IF(is_retweet, NULL, sentiment)) AS mean_sentiment"),
        F.expr("avg(IF(is_retweet, sentiment, NULL)) AS retweeted_sentiment"),
        F.mode("lang").alias("lang"),
        F.mode("source").alias("source"),
        F.array(*shares).alias("topics"),
    )
    profiles = load(posts.sparkSession, lake, "profiles").where(F.col("profile_at") < cutoff)
    counts = first(profiles, "user_id", "profile_at DESC").drop("location", "created_at")
    age = F.datediff(F.lit(cutoff), "created_at").alias("account_age_days")
    covariates = (
        users.select("user_id", region("location").alias("region"), age)
        .join(counts, "user_id", "left")
        .join(activity, "user_id", "left")
        .join(measures.withColumnRenamed("id", "user_id"), "user_id", "left")
    )
    return save(covariates, lake, "user_covariates")


def _write_exposures(later: DataFrame, edges: DataFrame, lake: str) -> None:
    uses = later.withColumn("hashtag", F.explode("hashtags"))
    units = uses.where("NOT is_retweet AND sentiment IS NOT NULL")
    units = units.select("tweet_id", "user_id", "hashtag", "at", "sentiment")
    exposed = uses.where("is_retweet").groupBy("user_id", "hashtag").agg(F.min("at").alias("since"))
    links = edges.select("src", "dst").union(edges.select("dst", "src")).distinct()
    links = links.toDF("user_id", "neighbour")
    nearby = (
        units.join(links, "user_id")
        .join(exposed.withColumnRenamed("user_id", "neighbour"), ["neighbour", "hashtag"], "left")
        .groupBy("tweet_id", "hashtag")
        .agg(F.expr("count_if(since < at) / count(*) AS neighbour_exposure"))
    )
    joined = units.join(exposed, ["user_id", "hashtag"], "left")
    treated = joined.selectExpr("*", "coalesce(since < at, false) AS treated").drop("since")
    save(treated.join(nearby, ["tweet_id", "hashtag"], "left"), lake, "exposures")


def _union(frames) -> DataFrame:
    return reduce(DataFrame.unionByName, frames)
