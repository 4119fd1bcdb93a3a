"""The variance of a sum whose terms depend on each other across a graph."""

import numpy as np
from numba import njit

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.kernels import frozen


class Dependence:
    """Units depend on each other within two steps through ordinary nodes, or by sharing a hub.

    This is the latent dependence of Ogburn et al., "Causal Inference for Social Network Data". A
    hub's neighbours make one cluster with it, so that their pairs are never listed; a unit beside
    several hubs joins the largest. The work is at most `hub_degree` times the number of edges.
    """

    def __init__(self, graph: Graph, units: np.ndarray, hub_degree: int, directed: bool) -> None:
        if directed:
            sources, targets = graph.edge_index()
            graph = Graph.from_edges(sources, targets, graph.nodes)
        self.graph, self.units, self.hub_degree = graph, units, hub_degree
        self.clusters = _clusters(graph.indptr, graph.indices, hub_degree)

    def variance(self, terms: np.ndarray) -> float:
        """The sum of the products of all dependent pairs of terms [units], each with itself too."""
        values = np.zeros(self.graph.nodes)
        values[self.units] = terms
        totals = np.bincount(self.clusters, values)
        rows = self.graph.indptr, self.graph.indices
        across = _across_clusters(*rows, frozen(self.clusters, np.int32), values, self.hub_degree)
        return float(totals @ totals + across)


@njit(cache=True)
def _clusters(indptr: np.ndarray, indices: np.ndarray, hub_degree: int) -> np.ndarray:
    """Each ordinary node's largest neighbouring hub; any other node stands for itself."""
    clusters = np.arange(len(indptr) - 1).astype(np.int32)
    for node in range(len(clusters)):
        largest = hub_degree
        if indptr[node + 1] - indptr[node] <= hub_degree:
            for other in indices[indptr[node] : indptr[node + 1]]:
                if indptr[other + 1] - indptr[other] > largest:
                    clusters[node], largest = other, indptr[other + 1] - indptr[other]
    return clusters


@njit(cache=True)
def _across_clusters(
    indptr: np.ndarray, indices: np.ndarray, clusters: np.ndarray, values: np.ndarray, limit: int
) -> float:
    seen_from = np.full(len(values), -1, np.int32)
    total = 0.0
    for node in range(len(values)):
        if values[node] == 0:
            continue
        near = 0.0
        for edge in range(indptr[node], indptr[node + 1]):
            via = indices[edge]
            start, stop = indptr[via], indptr[via + 1]
            # The place before the row stands for `via` itself, which counts even if it is a hub.
            for place in range(start - 1, stop if stop - start <= limit else start):
                other = via if place < start else indices[place]
                if seen_from[other] != node and clusters[other] != clusters[node]:
                    seen_from[other] = node
                    near += values[other]
        total += values[node] * near
    return total
