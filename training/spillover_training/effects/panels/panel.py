"""A panel as arrays, and intervals for what is estimated from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from spillover_training.stats.intervals import Estimate

FEWEST = 5
"""A comparison needs this many independent units or clusters on either side."""


class Average(NamedTuple):
    """An average effect on some treated rows."""

    value: float
    influence: np.ndarray
    """[N] each unit's share of the error."""
    rows: np.ndarray
    """[N] how many of each unit's rows it is an average of."""
    controls: float
    """The effective number of independent units that those rows are compared with."""


@dataclass(frozen=True, kw_only=True)
class Panel:
    """N units in T periods. A unit's rows from its `start` onwards are treated."""

    times: np.ndarray
    """[T] the periods' names."""
    outcome: np.ndarray
    """[T, N] 0 where it is not `seen`."""
    seen: np.ndarray
    """bool [T, N] the rows that can be used."""
    blank: np.ndarray
    """bool [T, N] the rows that lack only their outcome."""
    start: np.ndarray
    """[N] each unit's first treated period, or T."""
    dated: np.ndarray
    """bool [N] false where missing rows hide when the treatment began, or whether it did."""
    fixed: np.ndarray
    """[N, K] the covariates that never change within a unit, standardised."""
    varying: np.ndarray
    """[V, T, N] the other covariates, standardised."""
    cluster: np.ndarray | None = None
    """[N] numbered from 0."""

    @cached_property
    def treated(self) -> np.ndarray:
        return np.arange(len(self.times))[:, None] >= self.start

    @cached_property
    def traits(self) -> np.ndarray:
        """[N, K] a constant, and uncorrelated columns that span the fixed covariates."""
        centred = self.fixed - self.fixed.mean(axis=0)
        sizes, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        kept = sizes > 1e-9
        scores = centred @ (axes[:, kept] / np.sqrt(sizes[kept]))
        return np.column_stack([np.ones(len(scores)), scores])

    @property
    def has_covariates(self) -> bool:
        return bool(self.fixed.size or self.varying.size)

    @cached_property
    def spent(self) -> float:
        """The clusters' worth of freedom that slopes on the fixed covariates use up.

        A covariate counts by the share of its variance that lies between clusters.
        """
        sizes = self.by_cluster(self.traits[:, 0]).clip(1)
        between = sum(np.square(self.by_cluster(x)) @ (1 / sizes) for x in self.traits.T[1:])
        return float(between / len(self.traits))

    def subset(self, rows: np.ndarray) -> "Panel":
        """The panel of these rows [T, N], without the units and periods that then have none."""
        seen = self.seen & rows
        periods, units = seen.any(axis=1), seen.any(axis=0)

        def cut(grid: np.ndarray) -> np.ndarray:
            grid = grid if periods.all() else grid.compress(periods, axis=-2)
            return grid if units.all() else grid.compress(units, axis=-1)

        return Panel(
            times=self.times[periods],
            outcome=cut(self.outcome),
            seen=cut(seen),
            blank=cut(self.blank & rows),
            start=np.searchsorted(np.flatnonzero(periods), self.start[units]),
            dated=(self.dated & np.r_[periods, True][self.start])[units],
            fixed=self.fixed[units],
            varying=cut(self.varying),
            cluster=None if self.cluster is None else self.cluster[units],
        )

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        return values if self.cluster is None else self._members @ values.astype(float, copy=False)

    @cached_property
    def _members(self) -> csr_array:
        units = np.arange(len(self.start), dtype=np.int32)
        return csr_array((np.ones(len(units)), (np.asarray(self.cluster, np.int32), units)))

    def count(self, units: np.ndarray) -> int:
        """How many clusters the units that are true or nonzero in this array [N] belong to."""
        return int(np.count_nonzero(self.by_cluster(units)))

    def effective(self, weights: np.ndarray) -> float:
        """How many equally weighted clusters these weights [N] are worth."""
        sums = self.by_cluster(weights).astype(np.float64, copy=False)
        return float(sums.sum() ** 2 / (sums @ sums))

    def interval(self, average: Average) -> Estimate:
        """The usual clustered standard error, and an interval that allows for few clusters.

        That is Student's interval for the mean of the smaller side.
        """
        value, errors = float(average.value), self.by_cluster(average.influence)
        freedom = min(self.effective(average.rows), average.controls) - 1
        error, usable = float(np.sqrt(errors @ errors)), max(freedom, 1)
        reach = float(stdtrit(usable, 0.975) * np.sqrt(1 + 1 / usable) * error)
        return Estimate(value, value - reach, value + reach, error, freedom)
