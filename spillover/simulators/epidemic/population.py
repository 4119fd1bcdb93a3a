"""Who meets whom, who has asthma, who washes their hands and who falls ill first."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit

from spillover_graphlib.graph.csr import Graph

_NEW_EDGES, _TRIANGLE_CHANCE = 3, 0.75
_BRIDGE_CHANCE, _MOST_BRIDGES_EACH = 0.0007, 1.4


@dataclass(frozen=True, eq=False)
class Population:
    graph: Graph
    asthma: np.ndarray
    """float64 [N]: 0 or 1, like `hygiene`."""
    hygiene: np.ndarray
    index_cases: np.ndarray


def draw_population(users: int, graph: str, rng: np.random.Generator) -> Population:
    sources, targets = GRAPHS[graph](users, rng)
    asthma = (rng.random(users) < 0.15).astype(np.float64)
    hygiene = (rng.random(users) < expit(-0.15 + 0.1 * asthma)).astype(np.float64)
    index_cases = rng.choice(users, users // 100, replace=False)
    return Population(Graph.from_edges(sources, targets, users), asthma, hygiene, index_cases)


def _uniform(users: int, rng: np.random.Generator) -> np.ndarray:
    """The configuration model, with degrees from 1 to 6."""
    stubs = rng.permutation(np.repeat(np.arange(users), rng.integers(1, 7, users)))
    return stubs[: len(stubs) // 2 * 2].reshape(2, -1)


def _power_law(users: int, rng: np.random.Generator) -> np.ndarray:
    """Clustered communities of about 30 to 120, joined by a few random bridges."""
    ends = np.cumsum(10 * rng.integers(3, 13, users // 30))
    bounds = np.r_[0, ends[ends <= users - 30], users]
    inside = [start + _community(stop - start, rng) for start, stop in pairwise(bounds)]
    chance = min(_BRIDGE_CHANCE, _MOST_BRIDGES_EACH / users)
    bridges = rng.integers(0, users, (2, rng.binomial(users * (users - 1) // 2, chance)))
    first, second = np.searchsorted(bounds, bridges, side="right")
    return np.hstack([*inside, bridges[:, first != second]])


def _community(size: int, rng: np.random.Generator) -> np.ndarray:
    """Holme and Kim, "Growing Scale-Free Networks with Tunable Clustering"."""
    friends: list[list[int]] = [[] for _ in range(size)]
    by_degree, edges = list(range(_NEW_EDGES)), []
    for node in range(_NEW_EDGES, size):
        chosen: list[int] = []
        while len(chosen) < _NEW_EDGES:
            closing = (
                [other for other in friends[chosen[-1]] if other not in chosen] if chosen else []
            )
            pool = closing if closing and rng.random() < _TRIANGLE_CHANCE else by_degree
            if (other := pool[int(rng.random() * len(pool))]) not in chosen:
                chosen.append(other)
        for other in chosen:
            friends[other].append(node)
            edges.append((node, other))
        friends[node] = chosen
        by_degree += [*chosen, *[node] * _NEW_EDGES]
    return np.array(edges).T


GRAPHS = {"uniform": _uniform, "power-law": _power_law}
