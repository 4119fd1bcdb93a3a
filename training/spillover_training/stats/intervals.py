"""95% intervals that allow for repeated authors and dependent neighbours, in linear time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from spillover_graphlib.graph.csr import Graph
from spillover_training.effects.learners.embeddings import undirected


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
    """Which units may share noise: an author's, neighbours', and those with a common neighbour."""

    author: np.ndarray
    """[n] each unit's place in `nodes`."""
    nodes: np.ndarray
    links: csr_array | None
    """The undirected adjacency matrix of all nodes."""

    @classmethod
    def of(cls, node: np.ndarray, graph: Graph | None) -> "Dependence":
        nodes, author = np.unique(node, return_inverse=True)
        return cls(author, nodes, graph and undirected(graph).matrix())

    def subset(self, rows: np.ndarray) -> "Dependence":
        places, author = np.unique(self.author[rows], return_inverse=True)
        return Dependence(author, self.nodes[places], self.links)

    @cached_property
    def _reach(self) -> tuple[np.ndarray, np.ndarray, csr_array, csr_array]:
        """Of the authors with neighbours: places, degrees, and links to each other and to all."""
        assert self.links is not None
        degrees = np.diff(self.links.indptr)[self.nodes]
        linked = np.flatnonzero(degrees)
        rows = self.links[self.nodes[linked]]
        around = rows.T.tocsr()
        among = rows[:, self.nodes[linked]]
        return linked, degrees[linked], among, around[np.flatnonzero(np.diff(around.indptr))]

    def interval(self, estimate: Linearised) -> Estimate:
        """A variance clustered by author, plus the covariances along the graph where positive.

        An author with a large share of an arm hides its own error, so that is scaled up, and the
        t distribution has the effective number of authors as its degrees of freedom, after Bell and
        McCaffrey, "Bias Reduction in Standard Errors for Linear Regression with Multi-Stage
        Samples".
        """
        leverage = np.bincount(self.author, estimate.leverage)
        inflation = (1 - np.minimum(leverage, 0.9)) ** -0.5
        noise = np.bincount(self.author, estimate.noise) * inflation
        own = np.square(noise + np.bincount(self.author, estimate.spread) * inflation).sum()
        error = np.sqrt(own + self._covariances(noise))
        shares = np.square(leverage)
        freedom = max(shares.sum() ** 2 / np.square(shares).sum() - 1, 2)
        reach = stdtrit(freedom, 0.975) * error
        value = float(estimate.value)
        return Estimate(value, float(value - reach), float(value + reach), float(error), freedom)

    def _covariances(self, noise: np.ndarray) -> float:
        """Neighbours count fully, and other pairs by the cosine of their sets of neighbours.

        The latter is summed around each shared neighbour, so a hub's pairs are never listed.
        """
        if self.links is None:
            return 0
        linked, degrees, among, around = self._reach
        noise = noise[linked]
        neighbours = noise @ (among @ noise)
        siblings = np.square(around @ (noise / np.sqrt(degrees))).sum() - np.square(noise).sum()
        return max(neighbours, 0) + max(siblings, 0)
