"""The graph of accounts in the data part: its degrees, its hubs and a picture of its core."""

from collections.abc import Iterator
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from spillover.graphs import RetweetEdges, profiles
from spillover.reporting.blocks import Chart, Grid, new_figure
from spillover.reporting.figures import PALETTE
from spillover.reporting.text import counted
from spillover_graphlib.lake.snapshot import Snapshot

_TOP = 12
_CORE = 250
_MOST_LINES = 2500
_LABELS = 8


class _Words(NamedTuple):
    acts: str
    actors: str
    hubs: str
    incoming: str
    outgoing: str


_RETWEETS = _Words("Retweets", "Retweeters", "Most retweeted accounts", "Retweeted by", "Retweet")
_LINKS = _Words("Links", "Linking accounts", "Most linked accounts", "Linked to by", "Link to")


def blocks(snapshot: Snapshot, seed: int, only_retweets: bool) -> Iterator[str | Chart | Grid]:
    words = _RETWEETS if only_retweets else _LINKS
    edges = RetweetEdges.read(snapshot)
    if not len(edges.retweets):
        yield "No account retweets another, so there is no network to show."
        return
    in_degree, out_degree = np.bincount(edges.author), np.bincount(edges.retweeter)
    received = np.bincount(edges.author, edges.retweets).astype(np.int64)
    hubs = np.lexsort((-in_degree, -received))[: min(_TOP, np.count_nonzero(received))]
    core = edges.core(_CORE)
    shown = np.union1d(hubs, np.flatnonzero(core.degree()))
    accounts = profiles(snapshot, shown).to_pandas().set_index("node").reindex(shown)
    names = accounts["screen_name"].fillna(accounts["user_id"]).fillna("")

    yield _degrees(in_degree, out_degree, words)
    rows = {
        "Account": names[hubs].to_numpy(),
        words.acts: received[hubs],
        words.actors: in_degree[hubs],
        "Followers": accounts["followers"][hubs].astype("Int64").array,
    }
    caption = f"{words.acts} by other accounts within the dumps; profiles as last seen."
    yield Grid(words.hubs, caption, pd.DataFrame(rows))
    if len(core.retweets):
        yield _core(core, edges.degree(), names, seed)


def _degrees(in_degree: np.ndarray, out_degree: np.ndarray, words: _Words) -> Chart:
    figure = new_figure(2.8)
    axes = figure.subplots()
    for degree, verb in ((in_degree, words.incoming), (out_degree, words.outgoing)):
        label = f"{verb} k or more"
        k, accounts = np.unique(degree[degree > 0], return_counts=True)
        axes.step(
            k, accounts[::-1].cumsum()[::-1], marker="o", markevery=[0, -1], ms=3, label=label
        )
    axes.set(xscale="log", yscale="log", xlabel="k, other accounts", ylabel="Accounts")
    axes.grid()
    axes.legend()
    caption = (
        f"The graph has {counted(int(in_degree.sum()), 'edge')} over all time, one for each "
        "ordered pair of accounts. Both axes are logarithmic."
    )
    return Chart("Degree distribution", caption, figure)


def _core(core: RetweetEdges, degree: np.ndarray, names: pd.Series, seed: int) -> Chart:
    whole = nx.Graph(zip(core.retweeter.tolist(), core.author.tolist(), strict=True))
    piece = max(nx.connected_components(whole), key=len)
    graph = nx.Graph(edge for edge in whole.edges if edge[0] in piece)
    places = nx.forceatlas2_layout(graph, max_iter=150, seed=seed)
    nodes = np.array(list(graph))
    xy = np.array([places[node] for node in nodes])

    figure = new_figure(4.8)
    axes = figure.subplots()
    axes.set_axis_off()
    links = list(graph.edges)
    links = links[:: -(-len(links) // _MOST_LINES)]
    lines = np.array([[places[a], places[b], [np.nan] * 2] for a, b in links]).reshape(-1, 2)
    axes.plot(*lines.T, color="#c9d0d7", linewidth=0.4)

    communities = sorted(nx.community.louvain_communities(graph, seed=seed), key=len, reverse=True)
    sizes = np.round(4 + 14 * np.sqrt(degree[nodes] / degree[nodes].max()))
    colours = [colour for colour in PALETTE if colour != "#8a96a3"]
    for rank, community in enumerate(communities):
        inside = np.isin(nodes, list(community))
        colour = colours[rank] if rank < len(colours) else "#aab3bd"
        # Markers of one size share a shape in the SVG, which keeps it small.
        for size in np.unique(sizes[inside]):
            chosen = xy[inside & (sizes == size)]
            axes.plot(*chosen.T, "o", color=colour, ms=size, mec="white", mew=0.5)
    order = np.argsort(-degree[nodes], kind="stable")
    _label(axes, xy[order], names[nodes[order]].tolist())
    caption = (
        f"The {len(nodes):,} accounts in the largest piece left when the least connected are "
        "peeled away. Size follows degree in the whole graph; colours mark the larger communities "
        "within the picture."
        + (" Only some of the edges are drawn." if len(links) < len(graph.edges) else "")
    )
    return Chart("The graph's core", caption, figure)


def _label(axes: Axes, xy: np.ndarray, names: list[str]) -> None:
    """Name the first few accounts whose labels would not collide."""
    room = np.ptp(xy, axis=0) * [0.16, 0.06]
    placed: list[np.ndarray] = []
    for point, name in zip(xy[: 3 * _LABELS], names, strict=False):
        if len(placed) < _LABELS and all((abs(point - other) > room).any() for other in placed):
            placed.append(point)
            axes.annotate(
                name[:20],
                point,
                (0, 12),
                textcoords="offset points",
                ha="center",
                fontsize=8.5,
                bbox={"boxstyle": "round,pad=0.15", "fc": "white", "ec": "none", "alpha": 0.8},
            )
