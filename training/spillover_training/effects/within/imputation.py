"""The imputation estimator of Borusyak, Jaravel and Spiess, "Revisiting Event Study Designs".

Untreated posts give an intercept for each series, such as an author on a hashtag, and one for each
period. The effect is how far other posts lie from the sum of their two intercepts.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from spillover_training.stats.intervals import Linearised


class Imputation:
    """The two-way fit to the `baseline` rows. Groups are numbered from 0.

    Arrays are [n], and `covariates` [n, k] get a slope each.
    """

    def __init__(
        self,
        series: np.ndarray,
        period: np.ndarray,
        outcome: np.ndarray,
        baseline: np.ndarray,
        covariates: np.ndarray | None = None,
    ) -> None:
        self._series, self._period, self._baseline = series, period, baseline
        shape = series.max() + 1, period.max() + 1
        cells = series[baseline], period[baseline]
        self._counts = csr_array((np.ones(len(cells[0])), cells), shape)
        self._per_series = np.bincount(cells[0], minlength=shape[0]).clip(1)
        self._per_period = np.bincount(cells[1], minlength=shape[1]).clip(1)

        ends = cells[0], shape[0] + cells[1]
        links = csr_array((np.ones(len(cells[0]), bool), ends), (sum(shape), sum(shape)))
        _, component = connected_components(links, directed=False)
        self.can_impute = ~baseline & (component[series] == component[shape[0] + period])
        """The other rows whose two intercepts the baseline connects, so that their sum is known."""
        self._errors = self._left_over(outcome)
        self._covariates = None
        self.adjusted = outcome
        """The outcome less what the covariates add to it."""
        if covariates is not None and covariates.shape[1]:
            self._covariates = x = np.column_stack([self._left_over(c) for c in covariates.T])
            # A covariate that the intercepts explain leaves only rounding, which must not count.
            x *= np.square(x[baseline]).mean(axis=0) > 1e-10 * covariates.var(axis=0)
            self._precision = np.linalg.pinv(x[baseline].T @ x[baseline], 1e-10, hermitian=True)
            slopes = self._precision @ (baseline * self._errors @ x)
            self._errors, self.adjusted = self._errors - x @ slopes, outcome - covariates @ slopes

    def gap(self, rows: np.ndarray) -> Linearised:
        """The mean of outcome less prediction over `rows`, a part of `can_impute`.

        That is a weighted sum of all outcomes, so each row's share of the error is its weight
        times its residual.
        """
        shares = rows / rows.sum()
        value = shares @ self._errors
        drawn_on = self._baseline * self._intercepts(shares)
        if (x := self._covariates) is not None:
            drawn_on += self._baseline * (x @ (self._precision @ (shares @ x)))
        noise = shares * (self._errors - value) - drawn_on * self._errors
        reliance = np.abs(drawn_on) * (np.abs(drawn_on) > 1e-6 * shares.max())
        return Linearised(value, noise, np.zeros(len(rows)), shares + reliance / reliance.sum())

    def _left_over(self, values: np.ndarray) -> np.ndarray:
        centred = values - values.mean()
        return centred - self._intercepts(self._baseline * centred)

    def _intercepts(self, values: np.ndarray) -> np.ndarray:
        """Each row's two intercepts, summed, from normal equations with the sums of `values`.

        The series' intercepts are eliminated first, which leaves a small system in the periods.
        """
        counts, per_series, per_period = self._counts, self._per_series, self._per_period
        by_series = np.bincount(self._series, values) / per_series
        target = np.bincount(self._period, values) - by_series @ counts
        system = LinearOperator(
            (len(target), len(target)),
            lambda x: per_period * x - (counts @ x / per_series) @ counts,
        )
        # Rounding leaves a little of the target that no solution fits, so do not chase zero.
        floor = 1e-10 * np.linalg.norm(values)
        periods, _ = cg(system, target, rtol=1e-9, atol=floor, M=diags_array(1 / per_period))
        return (by_series - counts @ periods / per_series)[self._series] + periods[self._period]
