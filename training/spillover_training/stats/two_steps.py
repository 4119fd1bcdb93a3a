"""The variance of a sum whose terms depend on each other across a graph."""

import numpy as np
from numba import njit

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.kernels import frozen


def two_step_variance(links: Graph, values: np.ndarray, hub_degree: int) -> float:
    """The sum of the products of all dependent pairs of values [nodes], each with itself too.

    Nodes depend on each other within two steps through ordinary nodes, or by sharing a hub. This
    is the latent dependence of Ogburn et al., "Causal Inference for Social Network Data". A hub's
    neighbours make one cluster with it, so that their pairs are never listed; a node beside several
    hubs joins the largest. The work is at most `hub_degree` times the number of undirected `links`.
    """
    rows = links.indptr, links.indices
    clusters = frozen(_clusters(*rows, hub_degree), np.int32)
    totals = np.bincount(clusters, values)
    return float(totals @ totals + _across_clusters(*rows, clusters, values, hub_degree))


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
