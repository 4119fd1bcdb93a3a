"""Network TMLE (van der Laan, "Causal Inference for a Population of Causally Connected Units")."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from spillover_graphlib.settings.policy import PolicySettings
from spillover_training.policy.study import Study
from spillover_training.policy.tmle.targeting import Estimate, Targeting
from spillover_training.policy.tmle.terms import (
    Supposed,
    Term,
    View,
    evaluate,
    model_terms,
    split_by,
)
from spillover_training.policy.tmle.weights import FEWEST_EFFECTIVE_UNITS, Assignment
from spillover_training.stats.glm import regress
from spillover_training.stats.intervals import Dependence

_UNITS_AT_ONCE = 16_384
"""Few enough for their cells to stay in the cache."""
_SPILLOVER_PRIOR = 2.5**-2
"""Keeps a handful of units from deciding what treated neighbours do to everyone."""


def spillover_witnesses(study: Study) -> int:
    """How many units have a treated neighbour in the last step, or an untreated one if fewer."""
    view = View.of(study, study.observed, study.steps - 1)
    counts = view.total(study.treatment)[:, 0]
    return int(min((counts > 0).sum(), (counts < view.degrees).sum()))


def _is_spillover(terms: Sequence[Term], view: View) -> np.ndarray:
    """For each column of the treatment's terms, whether it is a lone summary over neighbours."""
    is_summary = [len(term) == 1 and term[0].summary != "own" for term in terms]
    return np.repeat(is_summary, [evaluate([term], view).shape[1] for term in terms])


class NetworkTmle:
    """A regression of the final outcome on the last step, targeted for one policy at a time."""

    def __init__(self, study: Study, settings: PolicySettings, dependence: Dependence) -> None:
        self.study, self.dependence = study, dependence
        terms = model_terms(study, settings, "outcome_model")
        self._moving, self._fixed = split_by(study.treatment, terms)
        view = View.of(study, study.observed, study.steps - 1)
        moving = evaluate(self._moving, view)
        self._width = moving.shape[1]
        self._terms = np.hstack([moving, evaluate(self._fixed, view)], dtype=np.float64)
        spared = np.arange(self._terms.shape[1]) < self._width
        prior = np.zeros(len(spared))
        if spillover_witnesses(study) < FEWEST_EFFECTIVE_UNITS:
            prior[spared] = _SPILLOVER_PRIOR * _is_spillover(self._moving, view)
        known = slice(None) if study.is_measured.all() else study.is_measured
        self.model = regress(
            self._terms[known],
            study.final_outcome[known],
            model=settings.model,
            spared=spared,
            prior=prior,
        )
        self._logits = self.model.predict(self._terms)
        slopes = expit(self._logits) * expit(-self._logits)
        leverage = np.minimum(slopes * self.model.spread(self._terms), 1)
        self._absorbed = self.model.noise * slopes * leverage * study.is_measured
        self._cells: list[tuple[np.ndarray, np.ndarray]] = []

    def over_cells(
        self, assignment: Assignment, chances: np.ndarray, weights: np.ndarray
    ) -> Estimate:
        """At one time point: the exact mean over every treatment that a unit could meet."""
        self._cells = self._cells or self._predict_cells(assignment)
        targeting = Targeting.fit(self.study.final_outcome, self._logits, weights)
        value, gradient = 0.0, np.zeros(1 + self._terms.shape[1])
        edges = np.r_[assignment.first_cells, chances.shape[1]]
        for start in range(0, len(weights), _UNITS_AT_ONCE):
            units = slice(start, min(start + _UNITS_AT_ONCE, len(weights)))
            cells = slice(edges[units.start], edges[units.stop])
            for (moving, logits), arm in zip(self._cells, chances[:, cells], strict=True):
                predicted = expit(logits[cells] + targeting.epsilon)
                value += arm @ predicted
                slopes = arm * predicted * (1 - predicted)
                by_unit = np.add.reduceat(slopes, edges[units] - cells.start)
                by_moving = slopes.astype(np.float32) @ moving[cells]
                by_fixed = by_unit @ self._terms[units, self._width :]
                gradient += np.r_[by_unit.sum(), by_moving, by_fixed]
        return self._finish(targeting, np.array([value / len(weights)]), gradient / len(weights))

    def over_copies(self, copies: Sequence[View | Supposed], weights: np.ndarray) -> Estimate:
        """In a panel: the mean over the last steps of its copies under the policy."""
        terms = np.concatenate([evaluate(self._moving + self._fixed, copy) for copy in copies])
        targeting = Targeting.fit(self.study.final_outcome, self._logits, weights)
        predicted = expit(self.model.predict(terms) + targeting.epsilon)
        slopes = predicted * (1 - predicted)
        gradient = np.r_[slopes.sum(), slopes @ terms] / len(terms)
        return self._finish(targeting, predicted.reshape(len(copies), -1).mean(axis=1), gradient)

    def _predict_cells(self, assignment: Assignment) -> list[tuple[np.ndarray, np.ndarray]]:
        """For either own treatment, each cell's treatment terms and its logit."""
        rows, counts = assignment.cells()
        effects = self.model.coefficients[1 : 1 + self._width]
        rest = (self._logits - self._terms[:, : self._width] @ effects)[rows]
        arms = []
        for arm in (0, 1):
            treated = np.full(len(rows), arm, np.float32)
            cells = Supposed(assignment.view, rows, self.study.treatment, treated, counts)
            moving = evaluate(self._moving, cells)
            arms.append((moving, rest + moving @ effects))
        return arms

    def _finish(self, targeting: Targeting, means: np.ndarray, gradient: np.ndarray) -> Estimate:
        """Add to each outcome's pull what it does through the regression's coefficients.

        That part vanishes in large samples if the weights are right. It keeps the interval wide
        where they are not, as when the model extrapolates to a policy without support. A few units
        may then decide a coefficient and be fitted exactly, or the prior may decide it; residuals
        show neither, so both add variance of their own.
        """
        pull = targeting.pull(gradient[0])
        undone = pull * targeting.slopes
        left = gradient - np.r_[undone.sum(), undone @ self._terms]
        direction = self.model.covariance @ left
        pull += direction[0] + self._terms @ direction[1:]
        unseen = pull**2 @ self._absorbed + self.model.noise * (left @ self.model.from_prior @ left)
        return targeting.estimate(means, pull, self.dependence, max(unseen, 0))
