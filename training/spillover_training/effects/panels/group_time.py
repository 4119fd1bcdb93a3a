"""The effect on each cohort in each period, and averages of those effects.

Callaway and Sant'Anna, "Difference-in-Differences with Multiple Time Periods". Covariates enter as
in Sant'Anna and Zhao, "Doubly Robust Difference-in-Differences Estimators".
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import pinvh
from scipy.special import expit

from spillover_training.effects.panels.panel import FEWEST, Average, Panel
from spillover_training.stats.glm import fit_logit

NEVER, NOT_YET, CROSS_SECTIONS = ESTIMATORS = (
    "group_time_never_treated",
    "group_time_not_yet_treated",
    "group_time_cross_sections",
)


class Scope(NamedTuple):
    """What an average is for. None stands for all cohorts, periods or times since the start."""

    cohort: int | None = None
    period: int | None = None
    event_time: int | None = None
    estimand: str = "att"


def group_time_effects(panel: Panel, estimator: str) -> Iterator[tuple[Scope, Average]]:
    """Every cell that can be estimated, and the averages by event time, cohort and period."""
    periods, compare = len(panel.times), _Comparison(panel, estimator)
    cohorts = [int(start) for start in np.unique(panel.start[panel.dated]) if 0 < start < periods]
    by_cohort: dict[int, _Pool] = defaultdict(_Pool)
    by_period: dict[int, _Pool] = defaultdict(_Pool)
    overall, over_events, over_cohorts, over_periods = (_Pool() for _ in range(4))
    for since in range(2 - periods, periods):
        event = _Pool()
        for cohort in cohorts:
            if 0 < (period := cohort + since) < periods and (cell := compare(cohort, period)):
                yield Scope(cohort, period, since), cell
                pools = (by_cohort[cohort], by_period[period]) if since >= 0 else ()
                _add(cell, event, *pools)
        if event.size:
            yield Scope(event_time=since), (mean := event.mean())
            if since >= 0:
                _add(mean, overall)
                over_events.add_equally(mean)
    for cohort, pool in by_cohort.items():
        yield Scope(cohort=cohort), (mean := pool.mean())
        _add(mean._replace(rows=mean.rows > 0), over_cohorts)
    for period, pool in by_period.items():
        yield Scope(period=period), (mean := pool.mean())
        over_periods.add_equally(mean)
    if overall.size:
        yield Scope(), overall.mean()
        yield Scope(estimand="att_by_cohort"), over_cohorts.mean()
        yield Scope(estimand="att_by_event_time"), over_events.mean(estimated_weights=False)
        yield Scope(estimand="att_by_period"), over_periods.mean(estimated_weights=False)


class _Pool:
    """A weighted mean of averages, taken one at a time so that none need be kept."""

    def __init__(self) -> None:
        self.size = self.total = self.scarcity = 0.0
        self.influence: np.ndarray | float = 0.0
        self.rows: np.ndarray | float = 0.0

    def add(self, part: Average, size: float, influence: np.ndarray, rows: np.ndarray) -> None:
        self.size += size
        self.total += size * part.value
        self.scarcity += size / part.controls
        self.influence += influence
        self.rows += rows

    def add_equally(self, part: Average) -> None:
        self.add(part, 1, part.influence, part.rows / part.rows.sum())

    def mean(self, *, estimated_weights: bool = True) -> Average:
        value, rows = self.total / self.size, np.asarray(self.rows)
        influence = self.influence - estimated_weights * value * rows
        return Average(value, influence / self.size, rows, self.size / self.scarcity)


def _add(part: Average, *pools: _Pool) -> None:
    """Weigh by the number of rows. That is a sample's count, so it adds to the error too."""
    rows = part.rows.astype(np.float64, copy=False)
    size = rows.sum()
    influence = size * part.influence + part.value * rows
    for pool in pools:
        pool.add(part, size, influence, rows)


class _Comparison:
    """A cohort's change since its last untreated period, less that of the controls.

    Before the cohort's start, the change is since the previous period.
    """

    def __init__(self, panel: Panel, estimator: str) -> None:
        self._panel, self._estimator = panel, estimator
        self._logits: dict[int, np.ndarray] = {}

    def __call__(self, cohort: int, period: int) -> Average | None:
        panel, base = self._panel, min(cohort, period) - 1
        untreated_until = period if self._estimator == NOT_YET else len(panel.times) - 1
        members = panel.start == cohort
        pool = (panel.start > untreated_until) & ~members
        members &= panel.dated
        if self._estimator == CROSS_SECTIONS:
            now, then = (
                self._plain(panel.outcome[at], members & panel.seen[at], pool & panel.seen[at])
                for at in (period, base)
            )
            if now is None or then is None:
                return None
            influence = now.influence - then.influence
            return Average(now.value - then.value, influence, members, now.controls)
        both = panel.seen[period] & panel.seen[base]
        change = panel.outcome[period] - panel.outcome[base]
        if panel.has_covariates:
            # Both the level of a varying covariate and its change may bear on the outcome's change.
            levels = panel.varying[:, base]
            x = np.vstack([panel.traits.T, levels, panel.varying[:, period] - levels]).T
            return self._doubly_robust(change, x, members & both, pool & both)
        return self._plain(change, members & both, pool & both)

    def _plain(self, y: np.ndarray, treated: np.ndarray, controls: np.ndarray) -> Average | None:
        if not treated.any() or self._panel.count(controls) < FEWEST:
            return None
        rows, weights = treated.astype(np.float64), controls / np.count_nonzero(controls)
        size = np.count_nonzero(treated)
        own, other = rows @ y / size, weights @ y
        influence = y - np.where(treated, own, other)
        influence *= rows / size - weights
        return Average(own - other, influence, rows, self._panel.effective(weights))

    def _doubly_robust(
        self, change: np.ndarray, x: np.ndarray, treated: np.ndarray, controls: np.ndarray
    ) -> Average | None:
        panel, units = self._panel, np.flatnonzero(treated | controls)
        x, y, arm = x[units], change[units], treated[units]
        others, spare = x[~arm], panel.count(controls) - round(panel.spent) - 2 * len(panel.varying)
        if not arm.any() or spare < FEWEST:
            return None
        gram, own = others.T @ others, arm / arm.sum()
        inverse, wanted = pinvh(gram, rtol=1e-10), own @ x
        if not np.allclose(gram @ (inverse @ wanted), wanted, atol=1e-6):
            return None  # The cohort has a category that no control has.
        errors = y - x @ (inverse @ (y[~arm] @ others))
        chance = self._chance(x, arm)
        weights = ~arm * (1 if chance is None else chance / (1 - chance))
        weights = weights / weights.sum()
        first, second = own @ errors, weights @ errors
        balanced = weights * (errors - second)
        part = own * (errors - first) - balanced
        part -= ~arm * errors * (x @ (inverse @ (wanted - weights @ x)))
        if chance is not None:
            curvature = (x.T * (chance * (1 - chance))) @ x
            part -= (arm - chance) * (x @ (pinvh(curvature, rtol=1e-10) @ (balanced @ x)))
        influence, reliance = np.zeros((2, len(change)))
        influence[units], reliance[units] = part, weights
        return Average(first - second, influence, treated, min(panel.effective(reliance), spare))

    def _chance(self, x: np.ndarray, arm: np.ndarray) -> np.ndarray | None:
        """The chance of being in the cohort, or None if it is too small or distinct to model."""
        if arm.sum() < x.shape[1] + FEWEST:
            return None
        # With fixed covariates, a cohort's cells often have the very same units.
        key = hash((x.tobytes(), arm.tobytes()))
        if key not in self._logits:
            self._logits[key] = fit_logit(x, arm, np.arange(len(x)))
        chance = expit(x @ self._logits[key])
        return chance if chance.max() < 0.999 else None
