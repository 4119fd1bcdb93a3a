"""Replies, quotes and mentions: the ways beside a retweet in which one account turns to another."""

from collections.abc import Sequence
from datetime import datetime

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import INTERACTIONS
from spillover_graphlib.schemas.ingest import PROFILES, SIGHTINGS
from spillover_jobs.build.timeline import before
from spillover_jobs.ingest.handle_ids import bearers, with_ids
from spillover_jobs.spark.engine import Engine
from spillover_jobs.spark.transforms import first_rows, stack

_ACT = ("user_id", "created_at", "at")


def find_acts(posts: DataFrame, ingested: Snapshot, engine: Engine) -> DataFrame:
    """A row for each `kind` of act that a post makes towards another account, its `target_id`."""
    sightings, profiles = (engine.read(table, ingested) for table in (SIGHTINGS, PROFILES))
    mentions = _mentions(posts, sightings, profiles, engine)
    return engine.keep(_answers(posts).unionByName(mentions, allowMissingColumns=True))


def _answers(posts: DataFrame) -> DataFrame:
    """Each reply to another account's post, and each quote of one, which is the `parent_id`."""
    own = posts.where("NOT is_retweet")
    acts = {
        kind: own.selectExpr(*_ACT, f"{verb}_tweet_id AS parent_id", f"{verb}_user_id AS target_id")
        for kind, verb in (("reply", "replied"), ("quote", "quoted"))
    }
    return stack(acts, "kind").where("user_id != target_id")


def _mentions(
    posts: DataFrame, sightings: DataFrame, profiles: DataFrame, engine: Engine
) -> DataFrame:
    """Each mention of another account. Those in a retweet belong to its original.

    A handle may pass to another account, so the id that the tweet itself gave for it comes first.
    """
    pairs = sightings.where(F.array_size("mention_ids") > 0).select(
        "tweet_id", "mention_ids", F.posexplode("mentions").alias("place", "name")
    )
    given = pairs.groupBy("tweet_id", "name").agg(
        F.max(F.try_element_at("mention_ids", F.col("place") + 1)).alias("given")
    )
    named = posts.where("NOT is_retweet").select(
        "tweet_id", *_ACT, F.explode("mentions").alias("name")
    )
    target = F.coalesce("given", F.concat(F.lit("@"), "name")).alias("target_id")
    acts = engine.keep(named.join(given, ["tweet_id", "name"], "left").select(*_ACT, target))
    handles = acts.selectExpr("target_id AS handle").where(F.col("handle").startswith("@"))
    if not handles.isEmpty():
        borne = bearers(profiles, sightings).join(handles, "handle", "semi")
        last = first_rows(borne, "handle", F.desc("seen"), F.desc("account")).drop("seen")
        acts = with_ids(acts, last, "target_id")
    return acts.where("user_id != target_id").withColumn("kind", F.lit("mention"))


def interaction_edges(acts: DataFrame) -> DataFrame:
    return acts.groupBy("kind", F.col("user_id").alias("source_id"), "target_id").agg(
        F.count("*").alias("count"),
        F.min("created_at").alias("first_at"),
        F.max("created_at").alias("last_at"),
    )


def links(acts: DataFrame, posts: DataFrame, users: DataFrame, originals: DataFrame) -> DataFrame:
    """The acts of top-level posts, from a `user` node to an `author` node and a `tweet` node.

    `hashtags` are those of the post that was answered. If the dumps show that post only later, it
    was no node at the time, and `tweet` is null.
    """
    parents = posts.selectExpr("tweet_id AS parent_id", "original_id", "hashtags")
    dated = originals.selectExpr("tweet_id AS original_id", "tweet", "at AS known_at")
    return (
        acts.dropna(subset="at")
        .withColumnRenamed("target_id", "author_id")
        .join(parents, "parent_id", "left")
        .join(dated, "original_id", "left")
        .join(users.toDF("user_id", "user"), "user_id", "inner")
        .join(users.toDF("author_id", "author"), "author_id", "inner")
        .withColumn("tweet", F.when(F.col("known_at") <= F.col("at"), F.col("tweet")))
    )


def past_counts(links: DataFrame, kinds: Sequence[str], cutoff: datetime) -> DataFrame:
    """How many acts of each kind each `node` made and received before the cutoff."""
    past = links.where(before(cutoff))
    ends = past.selectExpr("user AS node", "kind", "true AS made").union(
        past.selectExpr("author", "kind", "false")
    )
    counts = (
        F.count_if((F.col("kind") == kind) & (F.col("made") == made)).alias(name)
        for kind in kinds
        for made, name in ((True, INTERACTIONS[kind].made), (False, INTERACTIONS[kind].received))
    )
    return ends.groupBy("node").agg(*counts)
