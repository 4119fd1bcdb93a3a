"""95% intervals that allow for repeated authors and dependent neighbours, in linear time."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from spillover_graphlib.graph.csr import Graph
from spillover_training.stats.two_steps import two_step_variance


@dataclass(frozen=True)
class Linearised:
    """An estimate, and each unit's share of its error. All arrays are [n]."""

    value: float
    noise: np.ndarray
    """From the outcomes' noise, which neighbours may share."""
    spread: np.ndarray
    """From effects that differ with the covariates."""
    leverage: np.ndarray
    """The unit's share of its arm's weight; 0 for a unit that plays no part."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    standard_error: float
    freedom: float
    """The degrees of freedom of its t distribution."""

    @property
    def p_value(self) -> float:
        """Two-sided, for a true value of zero."""
        return float(2 * stdtr(self.freedom, -abs(self.value) / (self.standard_error or 1e-300)))

    def refutes(self, effect: "Estimate", chance: float) -> bool:
        """Whether this gap, which should be zero, is beyond chance and matters beside `effect`."""
        return self.p_value < chance and abs(self.value) > 0.1 * abs(effect.value)


@dataclass(frozen=True)
class Dependence:
    """Which units may share noise.

    They are an author's, a cluster's, neighbours', and those with a common neighbour.
    """

    author: np.ndarray
    """[n] each unit's author, or its cluster if there are clusters, numbered from 0."""
    place: np.ndarray
    """[n] each unit's place in `nodes`."""
    nodes: np.ndarray
    links: csr_array | None
    """The undirected adjacency matrix of all nodes."""
    hub_degree: int = sys.maxsize
    """A node with more neighbours is a hub to `latent_variance`."""

    @classmethod
    def of(
        cls,
        node: np.ndarray,
        graph: Graph | None,
        cluster: np.ndarray | None = None,
        *,
        directed: bool = True,
    ) -> "Dependence":
        """From each unit's node. A graph that is known not to be `directed` is not built again."""
        nodes, place = _renumber(node)
        author = place if cluster is None else _renumber(cluster)[1]
        links = graph and (graph.undirected() if directed else graph).matrix()
        return cls(author, place, nodes, links)

    def subset(self, rows: np.ndarray) -> "Dependence":
        places, place = _renumber(self.place[rows])
        author = place if self.author is self.place else _renumber(self.author[rows])[1]
        return replace(self, author=author, place=place, nodes=self.nodes[places])

    @cached_property
    def _reach(self) -> "_Reach":
        assert self.links is not None
        degrees = np.diff(self.links.indptr)[self.nodes]
        linked = np.flatnonzero(degrees)
        rows = self.links[self.nodes[linked]]
        around = rows.T.tocsr()
        around = around[np.flatnonzero(np.diff(around.indptr))]
        among, within = rows[:, self.nodes[linked]], None
        author = np.empty(len(self.nodes), np.intp)
        author[self.place] = self.author
        author = author[linked]
        if self.author is not self.place:
            # Pairs in one cluster count fully already, so the graph must not count them again.
            first, second = among.nonzero()
            apart = author[first] != author[second]
            among = csr_array((np.ones(apart.sum()), (first[apart], second[apart])), among.shape)
            shared, member = around.nonzero()
            pairs = shared.astype(np.int64) * len(self.author) + author[member]
            cells, cell = np.unique(pairs, return_inverse=True)
            within = csr_array((np.ones(len(cell)), (cell, member)), (len(cells), len(linked)))
        return _Reach(linked, author, degrees[linked], among, around, within)

    def interval(self, estimate: Linearised) -> Estimate:
        """A variance clustered by author, plus the covariances along the graph where positive.

        An author with a large share of an arm hides its own error, so that is scaled up, and the
        t distribution has the effective number of authors as its degrees of freedom, after Bell and
        McCaffrey, "Bias Reduction in Standard Errors for Linear Regression with Multi-Stage
        Samples".
        """
        leverage = self._by_author(estimate.leverage)
        inflation = 1 / np.sqrt(1 - np.minimum(leverage, 0.9))
        errors = self._by_author(estimate.noise + estimate.spread) * inflation
        own = errors @ errors
        error = np.sqrt(own + self._covariances(estimate.noise, inflation))
        shares = np.square(leverage)
        freedom = max(shares.sum() ** 2 / (shares @ shares) - 1, 2)
        reach = stdtrit(freedom, 0.975) * error
        value = float(estimate.value)
        return Estimate(value, float(value - reach), float(value + reach), float(error), freedom)

    def latent_variance(self, terms: np.ndarray) -> float:
        """Network TMLE's variance of a sum of terms [n]: units within two steps count fully."""
        assert self.links is not None
        links = Graph(self.links.indptr, self.links.indices)
        values = np.bincount(self.nodes[self.place], terms, links.nodes)
        return two_step_variance(links, values, self.hub_degree)

    @cached_property
    def _are_own_authors(self) -> bool:
        return np.array_equal(self.author, np.arange(len(self.author)))

    def _by_author(self, values: np.ndarray) -> np.ndarray:
        return values if self._are_own_authors else np.bincount(self.author, values)

    def _covariances(self, noise: np.ndarray, inflation: np.ndarray) -> float:
        """Neighbours count fully, and other pairs by the cosine of their sets of neighbours.

        The latter is summed around each shared neighbour, so a hub's pairs are never listed.
        """
        if self.links is None:
            return 0
        reach = self._reach
        noise = np.bincount(self.place, noise)[reach.linked] * inflation[reach.author]
        neighbours = noise @ (reach.among @ noise)
        shares = noise / np.sqrt(reach.degrees)
        counted = noise if reach.within is None else reach.within @ shares
        siblings = np.square(reach.around @ shares).sum() - np.square(counted).sum()
        return max(neighbours, 0) + max(siblings, 0)


class _Reach(NamedTuple):
    """The L nodes that have units and neighbours."""

    linked: np.ndarray
    """[L] their places in `Dependence.nodes`."""
    author: np.ndarray
    degrees: np.ndarray
    among: csr_array
    """[L, L] the links between them."""
    around: csr_array
    """A row for each node that is a neighbour of some of them, which marks those."""
    within: csr_array | None
    """The same with a row for each such node and cluster."""


def _renumber(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers that occur, in order, and each one's place among them, without sorting."""
    occurs = np.bincount(numbers) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[numbers]
