"""The graph of accounts as it stood at the cutoff: degrees, PageRank and components."""

from datetime import datetime

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, is_remote
from pyspark.sql import functions as F
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.timeline import before
from spillover_jobs.spark.engine import Engine

_RESET = 0.15


def past_edges(activity: DataFrame, links: DataFrame | None, cutoff: datetime) -> DataFrame:
    """`src` retweeted `dst` before the cutoff, so many times (`retweets`), or else linked to it."""
    acts = activity.selectExpr("user", "author", "at", "1 AS retweets")
    if links is not None:
        acts = acts.union(links.selectExpr("user", "author", "at", "0"))
    past = acts.where(before(cutoff) & (F.col("user") != F.col("author")))
    return past.groupBy("user", "author").sum("retweets").toDF("src", "dst", "retweets")


def neighbours(edges: DataFrame) -> DataFrame:
    """Each linked pair once in each direction, whoever linked to whom."""
    return edges.select("src", "dst").union(edges.select("dst", "src")).distinct()


def graph_measures(
    edges: DataFrame, users: DataFrame, settings: BuildSettings, engine: Engine
) -> DataFrame:
    """One row for each `node` on the graph. `users` gives the keys that name components."""
    pairs = edges.select("src", "dst")
    # Neither Sail nor a Spark Connect server can be counted on to have GraphFrames.
    if is_remote() or edges.count() < max(settings.small_graph_edges, 1):
        measures = engine.frame(_on_driver(pairs.toArrow(), settings.pagerank_rounds))
    else:
        measures = engine.keep(_on_graphframes(pairs, settings.pagerank_rounds, engine))
    ends = edges.selectExpr("src AS node", "1 AS out", "0 AS retweets").union(
        edges.selectExpr("dst", "0", "retweets")
    )
    degrees = ends.groupBy("node").agg(
        F.sum("out").alias("out_degree"),
        F.sum(1 - F.col("out")).alias("in_degree"),
        F.sum("retweets").alias("times_retweeted"),
    )
    named = measures.join(users, "node", "inner")
    components = named.groupBy("label").agg(
        F.min("key").alias("component"), F.count("*").alias("component_size")
    )
    # The last digits of a sum depend on the order in which its terms arrive.
    rounded = measures.withColumn("pagerank", F.rint(F.col("pagerank") * 1e6) / 1e6)
    return rounded.join(components, "label", "inner").join(degrees, "node", "inner").drop("label")


def _on_driver(edges: pa.Table, rounds: int) -> pa.Table:
    """`node`, `pagerank` and a `label` for its component, from SciPy."""
    nodes, ends = np.unique([end.to_numpy() for end in edges.columns], return_inverse=True)
    src, dst = ends.reshape(2, -1)
    flow = csr_array((1 / np.bincount(src)[src], (dst, src)), shape=(len(nodes), len(nodes)))
    rank = np.ones(len(nodes))
    for _ in range(rounds):
        rank = _RESET + (1 - _RESET) * (flow @ rank)
    labels = connected_components(flow, directed=False)[1]
    return pa.table({"node": nodes, "pagerank": rank * len(nodes) / rank.sum(), "label": labels})


def _on_graphframes(edges: DataFrame, rounds: int, engine: Engine) -> DataFrame:
    """The same from GraphFrames, for a graph that is too large for the driver.

    Most accounts have one neighbour. Folding each into that neighbour leaves a small core.
    """
    from graphframes import GraphFrame

    by_account = neighbours(edges).groupBy(F.col("src").alias("id"))
    nodes = engine.keep(by_account.agg(F.count("*").alias("degree"), F.min("dst").alias("least")))
    ranks = GraphFrame(nodes, edges).pageRank(_RESET, maxIter=rounds).vertices

    inner = nodes.where("degree > 1").select("id")
    core = edges.join(inner.toDF("src"), "src", "semi").join(inner.toDF("dst"), "dst", "semi")
    found = GraphFrame(inner, engine.keep(core)).connectedComponents(
        algorithm="two_phase",
        broadcastThreshold=-1,
        use_local_checkpoints=not engine.spark.conf.get("spark.checkpoint.dir", None),
    )
    labels = engine.keep(found.select(F.col("id").alias("anchor"), "component"))
    found.unpersist()

    anchor = F.when(F.col("degree") > 1, F.col("id")).otherwise(F.col("least"))
    folded = ranks.withColumn("anchor", anchor).join(labels, "anchor", "left")
    # Two accounts that have only each other never reach the core.
    label = F.coalesce("component", F.least("id", "least"))
    return folded.select(F.col("id").cast("int").alias("node"), "pagerank", label.alias("label"))
