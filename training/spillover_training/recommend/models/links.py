"""The history as a graph, for the baselines that walk or convolve one.

Tokens are numbered by their slots, and users after them. Its edges join a user to each item used,
and to the last node of each meta-path instance, so baselines see what Attention Fair sees.
"""

from typing import NamedTuple

import numpy as np

from spillover_graphlib.graph.csr import Graph
from spillover_training.recommend.data.corpus import NONE
from spillover_training.recommend.data.history import History
from spillover_training.recommend.models.neural.examples import Batch


class Edges(NamedTuple):
    """Each array is [E]."""

    user: np.ndarray
    other: np.ndarray
    at: np.ndarray
    path: np.ndarray
    """The meta-path's place among the corpus's; 0 for a use."""
    nodes: int

    def where(self, kept: np.ndarray) -> "Edges":
        return Edges(self.user[kept], self.other[kept], self.at[kept], self.path[kept], self.nodes)

    def graph(self) -> Graph:
        return Graph.from_edges(self.user, self.other, self.nodes)


def edges_of(history: History) -> Edges:
    """The uses come first, in the history's order. Without times there are no others: the only
    meta-path is then user-item-user, which is two steps along uses."""
    corpus, first_user = history.corpus, len(history.vocabulary)
    parts = [(history.user + first_user, history.column, history.at)]
    for trails in list(corpus.trails.values())[1:] if corpus.timed else ():
        other = trails.end + first_user if trails.ends_at_user else history.slots[trails.end]
        kept = (trails.at < history.horizon) & (other != NONE)
        parts.append((trails.owners()[kept] + first_user, other[kept], trails.at[kept]))
    path = np.repeat(np.arange(len(parts)), [len(part[0]) for part in parts])
    user, other, at = map(np.concatenate, zip(*parts, strict=True))
    return Edges(user, other, at, path, first_user + corpus.users)


def visible(history: History, edges: Edges, batch: Batch) -> Edges:
    """The edges without those that the batch's users are to predict, or that came after them."""
    kept = np.ones(len(edges.at), bool)
    if history.corpus.timed:
        cuts = np.full(edges.nodes, np.inf)
        np.minimum.at(cuts, batch.view.users + len(history.vocabulary), batch.view.cuts)
        kept = edges.at < np.minimum(cuts[edges.user], cuts[edges.other])
    kept[batch.use[~batch.is_seen]] = False
    return edges.where(kept)
