"""The retweet graph as it stood at the cutoff: degrees, PageRank and components."""

from datetime import datetime
from functools import partial

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from spillover_graphlib.settings.build import BuildSettings
from spillover_jobs.build.timeline import before
from spillover_jobs.build.writer import Keep
from spillover_jobs.scans import Scan

_RESET = 0.15


def past_edges(retweets: Scan, cutoff: datetime, keep: Keep) -> Scan:
    """`src` retweeted `dst` so many times (`retweets`) before the cutoff."""

    def count(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.group_by(src="user", dst="author").agg(retweets=pl.len().cast(pl.Int64))

    past = retweets.select("user", "author", "at").then(partial(before, cutoff))
    return keep.grouped(count, (past, "user"))


def neighbours(edges: Scan, keep: Keep) -> Scan:
    """Each linked pair once in each direction, whoever retweeted whom."""
    both = edges.then(
        lambda rows: pl.concat([rows.select("src", "dst"), rows.select(src="dst", dst="src")])
    )
    return keep.grouped(pl.DataFrame.unique, (both, "src"))


def graph_measures(
    edges: Scan, links: Scan, users: Scan, settings: BuildSettings, keep: Keep
) -> Scan:
    """One row for each `user_id` on the graph. `links` are the edges' `neighbours`."""
    if edges.rows < max(settings.small_graph_edges, 1):
        measures = keep.rows(_on_driver(edges.whole(), settings.pagerank_rounds))
    else:
        from spillover_jobs.build.graph.large_graph import on_graphframes  # It imports Spark.

        measures = on_graphframes(edges, links, _RESET, settings.pagerank_rounds, keep)
    named = keep.grouped(
        _named, (measures, "node"), (edges, "src"), (edges, "dst"), (users, "node")
    )

    def sum_up(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.group_by("label").agg(pl.min("component"), pl.sum("component_size"))

    members = named.select("label", "user_id").then(
        lambda rows: sum_up(
            rows.select("label", component="user_id", component_size=pl.lit(1, pl.Int64))
        )
    )
    components = keep.grouped(sum_up, (members, "label"))

    def with_component(rows: pl.DataFrame) -> pl.DataFrame:
        """Looked up, since grouping by it would send most of the graph to one task."""
        found = components.where(rows["label"].unique(), "label").whole()
        return rows.join(found, "label").drop("label")

    return named.then(with_component)


def _named(
    measures: pl.DataFrame, made: pl.DataFrame, got: pl.DataFrame, users: pl.DataFrame
) -> pl.DataFrame:
    outwards = made.group_by(node="src").agg(out_degree=pl.len())
    inwards = got.group_by(node="dst").agg(in_degree=pl.len(), times_retweeted=pl.sum("retweets"))
    # The last digits of a sum depend on the order in which its terms arrive.
    rounded = measures.with_columns(pagerank=measures["pagerank"].to_numpy().round(6))
    joined = rounded.join(outwards, "node", "left").join(inwards, "node", "left").fill_null(0)
    return joined.join(users.rename({"key": "user_id"}), "node").drop("node")


def _on_driver(edges: pl.DataFrame, rounds: int) -> pl.DataFrame:
    """The same as `on_graphframes`, for a graph too small to repay its many rounds of tasks."""
    nodes, ends = np.unique(edges.select("src", "dst").to_numpy().T, return_inverse=True)
    src, dst = ends.reshape(2, -1)
    flow = csr_array((1 / np.bincount(src)[src], (dst, src)), shape=(len(nodes), len(nodes)))
    rank = np.ones(len(nodes))
    for _ in range(rounds):
        rank = _RESET + (1 - _RESET) * (flow @ rank)
    measures = {
        "node": nodes,
        "pagerank": rank * len(nodes) / rank.sum(),
        "label": connected_components(flow, directed=False)[1],
    }
    return pl.DataFrame(measures)
