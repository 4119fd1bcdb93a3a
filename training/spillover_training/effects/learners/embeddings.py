"""Where a node sits in the graph, learned without any treatment or outcome."""

import numpy as np
from scipy.sparse.linalg import eigsh

from spillover_graphlib.graph.csr import Graph, aggregate
from spillover_graphlib.graph.walks import random_walks, skip_gram

_POSITIONS = 16
_WALKS = 150_000


def spectral_positions(graph: Graph, seed: int) -> np.ndarray:
    """The leading eigenvectors of the regularised adjacency matrix: float32 [N, at most 16].

    They show communities that no covariate names. Follows Qin and Rohe, "Regularized Spectral
    Clustering under the Degree-Corrected Stochastic Blockmodel".
    """
    links = graph.undirected()
    connected = np.flatnonzero(links.degrees())
    links = links_among(links, connected)
    degrees = links.degrees()
    scale = (degrees + degrees.mean()).astype(np.float32)[:, None] ** -0.5
    regularised = (links.matrix().astype(np.float32) * scale * scale.T).tocsr()
    size = min(_POSITIONS, len(connected) // 2)
    # The largest eigenvalues are communities, and the most negative ones are not.
    _, vectors = eigsh(regularised, size, which="LA", tol=0.01, rng=np.random.default_rng(seed))
    positions = np.zeros((graph.nodes, size), np.float32)
    means = aggregate(scale * vectors, links.indptr, links.indices, mean=True)
    positions[connected] = means * np.sqrt(len(connected))
    return positions


def links_among(graph: Graph, nodes: np.ndarray) -> Graph:
    """The graph renumbered to sorted `nodes`, which must include both ends of every edge."""
    number = np.zeros(graph.nodes, np.int32)
    number[nodes] = np.arange(len(nodes))
    return Graph(np.append(graph.indptr[nodes], graph.indptr[-1]), number[graph.indices])


def node2vec(graph: Graph, size: int, seed: int) -> np.ndarray:
    """float32 [N, size], with p = q = 1: ten walks from each node, or as few as one if many."""
    links = graph.undirected()
    connected = np.flatnonzero(links.degrees())
    starts = np.random.default_rng(seed).permutation(connected)
    starts = np.resize(starts, np.clip(_WALKS, len(connected), 10 * len(connected)))
    return skip_gram(random_walks([links], starts, 12, seed), links.nodes, size, seed)[0]
