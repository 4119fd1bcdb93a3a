"""Uniform neighbour sampling without replacement, as in Hamilton et al.'s GraphSAGE."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.kernels import below, frozen, keyed

ALL = -1
"""A fan-out that keeps every neighbour."""


@dataclass(frozen=True, eq=False)
class Subgraph:
    """Sampled rows of a graph. As in PyG, a node's neighbours are drawn once, when it is reached.

    Nodes come hop by hop, so the rows that a layer needs are a prefix: `sizes[h]` of them lie
    within h hops of the seeds. The outermost hop is only ever read from the feature table, so its
    nodes are not numbered unless that is asked for.
    """

    nodes: np.ndarray
    """int64 [sizes[-1]]: each numbered node's id in the graph, the seeds first and as given."""
    sizes: tuple[int, ...]
    indptr: np.ndarray
    """int64: where the sampled neighbours of each node with a row start."""
    sources: np.ndarray
    """int32: every sampled neighbour's id in the graph."""
    edges: np.ndarray
    """int64: the same as places in the graph's `indices`."""
    local: np.ndarray
    """int64: the same as places in `nodes`, for the hops that are numbered."""


def sample_neighbours(
    graph: Graph,
    seeds: np.ndarray,
    fanouts: Sequence[int],
    seed: int,
    *,
    number_last_hop: bool = False,
) -> Subgraph:
    """Keep at most `fanouts[h]` neighbours of each node first reached at hop h."""
    nodes = frontier = frozen(seeds, np.int64)
    sizes, indptr = [len(nodes)], [np.zeros(1, np.int64)]
    sources, edges, local = ([np.empty(0, kind)] for kind in (np.int32, np.int64, np.int64))
    for hop, fanout in enumerate(fanouts, 1):
        starts, positions = sample_rows(graph.indptr, frontier, fanout, seed)
        indptr.append(starts[1:] + sum(map(len, edges)))
        sources.append(graph.indices.take(positions))
        edges.append(positions)
        if hop < len(fanouts) or number_last_hop:
            nodes, places = _number(frozen(nodes, np.int64), sources[-1])
            frontier = nodes[sizes[-1] :]
            sizes.append(len(nodes))
            local.append(places)
    joined = (np.concatenate(parts) for parts in (indptr, sources, edges, local))
    return Subgraph(nodes, tuple(sizes), *joined)


def sample_rows(
    indptr: np.ndarray, rows: np.ndarray, fanout: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Draw up to `fanout` entries of each given row of any CSR table, such as a node's paths.

    A row's draw depends on the seed and the row alone, never on who shares the batch, and costs
    the same for a hub as for any other. Returns offsets [R + 1] and positions in the table.
    """
    if fanout < ALL:
        raise ValueError(f"A fan-out is a count, or {ALL} for all; got {fanout}.")
    limit = np.iinfo(np.int64).max if fanout == ALL else fanout
    return _sample_rows(frozen(indptr, np.int64), frozen(rows, np.int64), limit, np.uint64(seed))


_SCAN_LIMIT = 64


@njit(cache=True, nogil=True)
def _sample_rows(
    indptr: np.ndarray, rows: np.ndarray, fanout: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    offsets = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        if not 0 <= row < len(indptr) - 1:
            raise IndexError("A seed is not a node of the graph.")
        offsets[i + 1] = offsets[i] + min(indptr[row + 1] - indptr[row], fanout)
    positions = np.empty(offsets[-1], np.int64)
    for i, row in enumerate(rows):
        start, degree, out = indptr[row], indptr[row + 1] - indptr[row], offsets[i]
        stream = keyed(keyed(seed, 0), row)
        if degree <= fanout:
            for j in range(degree):
                positions[out + j] = start + j
        elif fanout <= _SCAN_LIMIT:
            # Floyd's algorithm: draw from a growing range, and take its end on a repeat.
            for j in range(fanout):
                end = degree - fanout + j
                pick = start + below(keyed(stream, j), end + 1)
                repeat = False
                for earlier in range(j):
                    repeat |= positions[np.uint64(out + earlier)] == pick
                positions[out + j] = start + end if repeat else pick
        else:
            # One draw from each of `fanout` even strata, from a random starting point.
            turn = below(stream, degree)
            for j in range(fanout):
                low, high = j * degree // fanout, (j + 1) * degree // fanout
                pick = low + below(keyed(stream, j), high - low)
                positions[out + j] = start + (pick + turn) % degree
    return offsets, positions


@njit(cache=True, nogil=True)
def _number(known: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Append unseen nodes to the known ones, and give each found node's place among them."""
    size = 16
    while size < 2 * (len(known) + len(found)):
        size *= 2
    slots = np.full(size, -1, np.int32)
    nodes = np.empty(len(known) + len(found), np.int64)
    places = np.empty(len(found), np.int64)
    count = 0
    for i in range(len(nodes)):
        is_known = i < len(known)
        node = known[i] if is_known else np.int64(found[i - len(known)])
        slot = ((node * 0x61C8864680B583EB) >> 32) & (size - 1)
        while slots[slot] >= 0 and nodes[slots[slot]] != node:
            slot = (slot + 1) & (size - 1)
        is_new = slots[slot] < 0
        if is_new:
            slots[slot] = count
        if is_new or is_known:
            nodes[count] = node
            count += 1
        if not is_known:
            places[i - len(known)] = slots[slot]
    return nodes[:count], places
