"""Random walks and their skip-gram embeddings: DeepWalk, node2vec, metapath2vec and their kin."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.kernels import below, frozen, keyed, prefetch, uniform


def random_walks(
    steps: Sequence[Graph],
    starts: np.ndarray,
    length: int,
    seed: int,
    *,
    weights: Sequence[np.ndarray] | None = None,
    p: float = 1,
    q: float = 1,
) -> np.ndarray:
    """Walks of `length` nodes, as int32 [starts, length], with -1 after a dead end.

    Step k moves to a neighbour in `steps[k % len(steps)]`: one graph gives DeepWalk, and a cycle of
    graphs over the same nodes follows a meta-path. `weights` holds each graph's positive edge
    weights, in the order of its `indices`. Going back is weighted 1/p and going away 1/q (Grover
    and Leskovec, "node2vec: Scalable Feature Learning for Networks").
    """
    totals = [np.r_[0.0, np.cumsum(w)] for w in weights] if weights else [np.empty(0)] * len(steps)
    walks = np.full((len(starts), length), -1, np.int32)
    walks[:, 0] = starts
    for k in range(1, length):
        turn = (k - 1) % len(steps)
        graph, bias = steps[turn], (1 / p, 1 / q)
        _step(graph.indptr, graph.indices, totals[turn], walks, k, *bias, np.uint64(seed))
    return walks


def skip_gram(
    walks: np.ndarray,
    nodes: int,
    dimensions: int,
    seed: int,
    *,
    window: int = 5,
    negatives: int = 5,
    epochs: int = 1,
    learning_rate: float = 0.025,
) -> tuple[np.ndarray, np.ndarray]:
    """Node and context vectors, float32 [nodes, dimensions], by negative sampling.

    Follows Mikolov et al., "Distributed Representations of Words and Phrases and their
    Compositionality". Nodes that no walk joins to another get zeros. It is our own because
    `effects` is over a tenth slower with gensim's (benchmarks/libraries.py).
    """
    rng = np.random.default_rng(seed)
    walks = walks[rng.permutation(np.flatnonzero(walks[:, 1] >= 0))]
    visits = np.bincount(walks[walks >= 0], minlength=nodes)
    vectors = (rng.random((nodes, dimensions), np.float32) - 0.5) / np.float32(dimensions)
    vectors[visits == 0] = 0
    contexts = np.zeros_like(vectors)
    noise = np.repeat(np.arange(nodes, dtype=np.int32), np.ceil(visits**0.75).astype(np.int64))
    settings = window, negatives, epochs, learning_rate, np.uint64(seed)
    _train((0,) * dimensions, frozen(walks, np.int32), vectors, contexts, noise, *settings)
    return vectors, contexts


@njit(cache=True, nogil=True)
def _step(
    indptr: np.ndarray,
    indices: np.ndarray,
    totals: np.ndarray,
    walks: np.ndarray,
    k: int,
    back: float,
    away: float,
    seed: int,
) -> None:
    ceiling = max(1.0, back, away)
    for walk in range(len(walks)):
        node = walks[walk, k - 1]
        if node < 0 or indptr[node] == indptr[node + 1]:
            continue
        start, stop = indptr[node], indptr[node + 1]
        bits = keyed(keyed(seed, k), walk)
        while True:
            if len(totals):
                point = totals[start] + uniform(bits) * (totals[stop] - totals[start])
                edge = start + np.searchsorted(totals[start + 1 : stop], point, side="right")
            else:
                edge = start + below(bits, stop - start)
            candidate = walks[walk, k] = indices[edge]
            if k == 1 or stop - start == 1 or (back == 1 and away == 1):
                break
            # Rejection sampling keeps the second-order bias independent of a hub's degree.
            previous = walks[walk, k - 2]
            row = indices[indptr[previous] : indptr[previous + 1]]
            place = np.searchsorted(row, candidate)
            is_near = place < len(row) and row[place] == candidate
            bias = back if candidate == previous else 1.0 if is_near else away
            if uniform(keyed(bits, 0)) * ceiling < bias:
                break
            bits = keyed(bits, 1)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _train(
    lanes: tuple[int, ...],
    walks: np.ndarray,
    vectors: np.ndarray,
    contexts: np.ndarray,
    noise: np.ndarray,
    window: int,
    negatives: int,
    epochs: int,
    learning_rate: float,
    seed: int,
) -> None:
    """The length of `lanes` is the vectors' width, which Numba thus knows when it compiles."""
    width, rounds = len(lanes), epochs * len(walks)
    change = np.empty(width, np.float32)
    most_pairs = 2 * window * walks.shape[1]
    centres, others = (
        np.empty(most_pairs, np.int32),
        np.empty((most_pairs, negatives + 1), np.int64),
    )
    bits = keyed(seed, 0)
    for done in range(rounds):
        walk = walks[done % len(walks)]
        length, pairs = np.sum(walk >= 0), 0
        # A walk's draws come first, so that its waits for memory overlap.
        for i in range(length):
            bits = keyed(bits, 0)
            reach = 1 + below(bits, window)
            for j in range(max(0, i - reach), min(length, i + reach + 1)):
                if j != i:
                    for draw in range(negatives + 1):
                        bits = keyed(bits, 0)
                        others[pairs, draw] = place = below(bits, len(noise))
                        prefetch(np.int64(noise.ctypes.data) + 4 * place)
                    centres[pairs], others[pairs, 0] = walk[i], walk[j]
                    pairs += 1
        for pair in range(pairs):
            for draw in range(1, negatives + 1):
                others[pair, draw] = other = noise[others[pair, draw]]
                prefetch(np.int64(contexts.ctypes.data) + 4 * width * other)
        rate = np.float32(learning_rate * max(1e-3, 1 - done / rounds))
        for pair in range(pairs):
            centre = np.uint64(centres[pair])
            for d in range(width):
                change[d] = 0
            for draw in range(negatives + 1):
                other, score = np.uint64(others[pair, draw]), np.float32(0)
                for d in range(width):
                    score += vectors[centre, d] * contexts[other, d]
                chance = np.float32(1) / (np.float32(1) + np.exp(min(-score, np.float32(20))))
                push = rate * (np.float32(draw == 0) - chance)
                for d in range(width):
                    change[d] += push * contexts[other, d]
                    contexts[other, d] += push * vectors[centre, d]
            for d in range(width):
                vectors[centre, d] += change[d]
