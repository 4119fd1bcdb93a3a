"""The imputation estimator on a panel's grid, with covariates.

Borusyak, Jaravel and Spiess, "Revisiting Event Study Designs". Tweets have too many periods for a
grid, so `within.imputation` solves their sparse problem by iteration. Here the periods are few,
and one direct solution serves every point of an event study.
"""

import numpy as np
from scipy.linalg import block_diag

from spillover_graphlib.errors import Unanswerable
from spillover_training.effects.panels.panel import FEWEST, Average, Panel

_MOST_TERMS = 6_000
_CHUNK_CELLS = 1 << 21


class TwoWayFit:
    """Least squares on the `baseline` rows [T, N].

    Each unit has an intercept. Each period has one too, and a slope on each fixed covariate. Each
    varying covariate has one slope. The units' intercepts are removed by subtracting their means.
    """

    def __init__(self, panel: Panel, baseline: np.ndarray) -> None:
        self._panel, self._traits = panel, panel.traits
        periods, width = len(baseline), self._traits.shape[1]
        if periods * width + len(panel.varying) > _MOST_TERMS:
            raise Unanswerable(
                f"{periods:,} periods with {width - 1:,} columns of fixed covariates need over "
                f"{_MOST_TERMS:,} coefficients. Use longer periods, or fewer --covariates."
            )
        self._weights = baseline.astype(np.float64)
        self._per_unit = self._weights.sum(axis=0).clip(1)
        self._varying = self._within(panel.varying)

        sizes, axes = np.linalg.eigh(self._gram())
        known = sizes > 1e-10 * len(self._traits)
        self._inverse = (axes[:, known] / sizes[known]) @ axes[:, known].T
        # A prediction is determined if it is unmoved by coefficients that the baseline cannot see.
        unseen = axes[:, ~known] @ np.random.default_rng(0).normal(size=(~known).sum())
        is_determined = np.abs(self._predict(unseen)) < 1e-5

        self._clusters = np.array([row.any() and panel.effective(row) for row in baseline], float)
        enough = np.array([panel.count(row) for row in baseline]) >= FEWEST + round(panel.spent)
        self.can_impute = is_determined & ~baseline & baseline.any(axis=0) & enough[:, None]
        """[T, N] the other rows whose untreated outcome the baseline determines."""

        self._errors = self._within(panel.outcome)
        self._errors -= self._predict(self._inverse @ self._sums(self._errors))
        self._residuals = self._errors * self._weights
        self._scores = np.einsum("vtn,tn->nv", self._varying, self._residuals)

    def gap(self, period: np.ndarray, unit: np.ndarray) -> Average:
        """The mean of outcome less prediction over some rows of `can_impute`, given as indices."""
        traits, size = self._traits, len(unit)
        errors, rows = self._errors[period, unit], np.bincount(unit, minlength=len(traits))
        value = errors.mean()
        # The prediction is linear in the coefficients, with these factors.
        factors = np.column_stack(
            [np.bincount(period, trait[unit], len(self._weights)) for trait in traits.T]
        ) - self._weights @ (traits * (rows / self._per_unit)[:, None])
        slopes, shared = self._split(
            self._inverse @ np.r_[factors.ravel(), self._varying[:, period, unit].sum(axis=1)]
        )
        drawn_on = np.einsum("kn,nk->n", slopes.T @ self._residuals, traits) + self._scores @ shared

        shares = np.bincount(period) / size
        used = np.flatnonzero(shares)
        controls = 1 / (shares[used] @ (1 / self._clusters[used]))
        # Each coefficient that a period's controls are fitted with hides some of their noise.
        left = max(controls - self._panel.spent, min(controls, 2))
        influence = np.bincount(unit, errors - value, len(traits)) - drawn_on * (controls / left)
        return Average(value, influence / size, rows, left)

    def _within(self, grids: np.ndarray) -> np.ndarray:
        """Grids [..., T, N] less each unit's mean over its baseline."""
        means = np.einsum("...tn,tn->...n", grids, self._weights) / self._per_unit
        return grids - means[..., None, :]

    def _split(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the periods [T, K], and those of the varying covariates [V]."""
        slopes, shared = np.split(coefficients, [len(coefficients) - len(self._varying)])
        return slopes.reshape(len(self._weights), -1), shared

    def _predict(self, coefficients: np.ndarray) -> np.ndarray:
        slopes, shared = self._split(coefficients)
        fitted = self._within(slopes @ self._traits.T)
        return fitted + np.tensordot(shared, self._varying, 1) if len(shared) else fitted

    def _sums(self, centred: np.ndarray) -> np.ndarray:
        """The baseline's products of each term with a grid that `_within` gave."""
        values = centred * self._weights
        return np.r_[(values @ self._traits).ravel(), np.tensordot(self._varying, values, 2)]

    def _gram(self) -> np.ndarray:
        weights, traits = self._weights, self._traits
        gram = block_diag(*((traits.T * row) @ traits for row in weights))
        scaled, step = traits.T / np.sqrt(self._per_unit), _CHUNK_CELLS // len(gram)
        for first in range(0, len(traits), step):
            units = slice(first, first + step)
            sums = (weights[:, None, units] * scaled[:, units]).reshape(len(gram), -1)
            gram -= sums @ sums.T
        gram = np.pad(gram, (0, len(self._varying)))
        for place, covariate in enumerate(self._varying, len(gram) - len(self._varying)):
            gram[place] = gram[:, place] = self._sums(covariate)
        return gram
