"""A graph in compressed sparse rows, in memory or mapped from disk."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numba import njit

from spillover_graphlib.graph.kernels import frozen, prefetch

if TYPE_CHECKING:
    from scipy.sparse import csr_array

EdgeBatches = Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]]
"""Yields (sources, targets), and the same edges each time that it is called."""


@dataclass(frozen=True, eq=False)
class Graph:
    """Row v lists, sorted and once each, the nodes whose messages reach v: its neighbours.

    Shapes: indptr int64 [N + 1], indices int32 [E]. There are no self-loops.
    """

    indptr: np.ndarray
    indices: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "indptr", frozen(self.indptr, np.int64))
        object.__setattr__(self, "indices", frozen(self.indices, np.int32))

    @classmethod
    def from_edges(
        cls, sources: np.ndarray, targets: np.ndarray, nodes: int, *, directed: bool = False
    ) -> "Graph":
        """Messages run from source to target, and back too unless the graph is directed."""
        return cls.from_batches(lambda: [(sources, targets)], nodes, directed=directed)

    @classmethod
    def from_batches(cls, batches: EdgeBatches, nodes: int, *, directed: bool = False) -> "Graph":
        """Build in two passes, holding one batch of edges at a time beside the result."""

        def arcs() -> Iterable[tuple[np.ndarray, np.ndarray]]:
            for batch in batches():
                if any(
                    len(ends) and not 0 <= np.min(ends) <= np.max(ends) < nodes for ends in batch
                ):
                    raise ValueError(f"Edges must join nodes 0 to {nodes - 1}.")
                sources, targets = (frozen(ends, np.int32) for ends in batch)
                if len(sources) != len(targets):
                    raise ValueError("Every edge needs a source and a target.")
                yield sources, targets
                if not directed:
                    yield targets, sources

        indptr = np.zeros(nodes + 1, np.int64)
        for _, targets in arcs():
            np.add.at(indptr[1:], targets, 1)
        np.cumsum(indptr, out=indptr)
        indices, cursor = np.empty(indptr[-1], np.int32), indptr[:-1].copy()
        for sources, targets in arcs():
            _scatter(sources, targets, cursor, indices)
        return cls(indptr, indices[: _tidy_rows(indptr, indices)])

    @classmethod
    def load(cls, folder: Path) -> "Graph":
        """Map a saved graph: processes on one machine then share one copy."""
        return cls(*(np.load(folder / f"{name}.npy", mmap_mode="r") for name in _ARRAYS))

    def save(self, folder: Path) -> None:
        for name in _ARRAYS:
            np.save(folder / f"{name}.npy", getattr(self, name))

    @property
    def nodes(self) -> int:
        return len(self.indptr) - 1

    def degrees(self, nodes: np.ndarray | None = None) -> np.ndarray:
        """How many neighbours the given nodes have; by default all nodes."""
        if nodes is None:
            return np.diff(self.indptr)
        return self.indptr[nodes + 1] - self.indptr[nodes]

    def edge_index(self) -> np.ndarray:
        """The edges as PyG has them: int64 [2, E], sources first, in the order of `indices`."""
        return np.stack([self.indices, np.repeat(np.arange(self.nodes), self.degrees())])

    def undirected(self) -> "Graph":
        """A copy with each edge in both directions."""
        sources, targets = self.edge_index()
        return Graph.from_edges(sources, targets, self.nodes)

    def matrix(self) -> "csr_array":
        """The adjacency matrix, so that `matrix() @ x` sums x over each node's neighbours."""
        from scipy.sparse import csr_array

        ones = np.ones(len(self.indices))
        return csr_array((ones, self.indices, self.indptr), (self.nodes, self.nodes), copy=True)

    def neighbour_sums(self, features: np.ndarray) -> np.ndarray:
        """Exact sums of float32 features [N, F] over each node's neighbours: [N, F]."""
        return aggregate(features, self.indptr, self.indices)


_ARRAYS = ("indptr", "indices")


def aggregate(
    features: np.ndarray,
    indptr: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    mean: bool = False,
) -> np.ndarray:
    """For each row, the sum or mean of its sources' features, read straight from the table.

    Shapes: features [N, F], indptr [R + 1] from 0, sources and weights [E]; returns float32 [R, F].
    """
    scale = frozen([] if weights is None else weights, np.float32)
    rows = frozen(indptr, np.int64), frozen(sources, np.int32)
    return _aggregate(frozen(features, np.float32), *rows, scale, mean)


_EDGES_AHEAD = 16
_CACHE_LINE = 64


@njit(cache=True, nogil=True, fastmath={"contract"})
def _aggregate(
    features: np.ndarray, indptr: np.ndarray, sources: np.ndarray, weights: np.ndarray, mean: bool
) -> np.ndarray:
    width, edges = features.shape[1], indptr[-1]
    table = np.int64(features.ctypes.data)
    out = np.zeros((len(indptr) - 1, width), np.float32)
    for row in range(len(out)):
        start, stop = indptr[row], indptr[row + 1]
        scale = np.float32(1 / (stop - start) if mean and stop > start else 1)
        for edge in range(start, stop):
            # Sources lie anywhere in a large table, so waiting for memory is the whole cost.
            if edge + _EDGES_AHEAD < edges:
                ahead = table + np.int64(sources[edge + _EDGES_AHEAD]) * width * 4
                for offset in range(0, width * 4, _CACHE_LINE):
                    prefetch(ahead + offset)
            source = np.uint32(sources[edge])
            weight = scale * weights[edge] if len(weights) else scale
            for column in range(width):
                out[row, column] += weight * features[source, column]
    return out


@njit(cache=True)
def _scatter(
    sources: np.ndarray, targets: np.ndarray, cursor: np.ndarray, indices: np.ndarray
) -> None:
    for edge in range(len(sources)):
        indices[cursor[targets[edge]]] = sources[edge]
        cursor[targets[edge]] += 1


@njit(cache=True)
def _tidy_rows(indptr: np.ndarray, indices: np.ndarray) -> int:
    """Sort each row and drop repeats and self-loops, in place. Returns how many edges remain."""
    kept, start = 0, 0
    for row in range(len(indptr) - 1):
        stop = indptr[row + 1]
        if stop - start > 1:
            indices[start:stop].sort()
        previous = -1
        for edge in range(start, stop):
            source = indices[edge]
            if source != previous and source != row:
                indices[kept] = source
                kept += 1
            previous = source
        indptr[row + 1], start = kept, stop
    return kept
