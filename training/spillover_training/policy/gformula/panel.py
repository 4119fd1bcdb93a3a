"""A panel's observed history as the learned dynamics see it, and its copies under a policy."""

import numpy as np

from spillover_graphlib.graph.csr import aggregate
from spillover_training.policy.gformula import forward
from spillover_training.policy.gformula.forward import STANDING, Dynamics, Setting
from spillover_training.policy.policies import Policy
from spillover_training.policy.quarantine import RULES
from spillover_training.policy.study import Course, Study
from spillover_training.stats.glm import regress

_NOTHING = np.zeros((0, 0, 0), np.float32), np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
AS_OBSERVED = Dynamics(forward.KEPT, *_NOTHING)
"""Leaves the outcomes of a copy as they were observed."""


class Panel:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.covariates = _covariates(study)
        """float32 [T, N, F]: own values and neighbour means, standardised."""
        seen, graph = study.observed, study.graph
        outcome = seen.outcome if study.is_followed else np.zeros_like(seen.outcome)
        history = np.array(seen.treatment), np.array(outcome), np.array(seen.present)
        is_redraw = np.isin(np.arange(study.steps), study.redraws)
        unfitted = np.zeros(outcome.shape, np.float32), np.zeros(STANDING, np.float32)
        self.setting = Setting(
            graph.indptr, graph.indices, *history, is_redraw, RULES.index(study.cuts), *unfitted
        )
        self._has_treatment_model = False

    def standing(self, step: int) -> np.ndarray:
        """[N, STANDING] as observed, for any step but the first."""
        seen = self.setting
        out = np.empty((STANDING, self.study.graph.nodes), np.float32)
        now = seen.present[step], seen.treatment[step], seen.treatment[step - 1]
        forward.measure_standing(seen.indptr, seen.indices, *now, seen.outcome[step - 1], out)
        return out.T

    def copy(self, policy: Policy, dynamics: Dynamics, seed: int) -> Course:
        if policy.kind == "shift" and not self._has_treatment_model:
            self._fit_treatment()
        kind = forward.KINDS.index(policy.kind)
        p, budget = float(policy.p), float(policy.budget)
        return Course(*forward.run_forward(self.setting, dynamics, kind, p, budget, seed))

    def _fit_treatment(self) -> None:
        """A logistic model pooled over the rounds, each with its own intercept."""
        seen, rounds = self.setting, list(self.study.redraws)
        history = seen.treatment, seen.outcome, seen.present
        standing = np.concatenate([forward.standing_before(seen, *history, s).T for s in rounds])
        which = np.repeat(np.eye(len(rounds), dtype=np.float32), self.study.graph.nodes, axis=0)
        terms = np.hstack([standing, which, np.concatenate(self.covariates[rounds])])
        fitted = regress(terms, seen.treatment[rounds].ravel(), model="auto")
        seen.treatment_slopes[:] = fitted.coefficients[1 : 1 + STANDING]
        rest = fitted.predict(terms) - standing @ seen.treatment_slopes
        seen.treatment_logits[rounds] = rest.reshape(len(rounds), -1)
        self._has_treatment_model = True


def _covariates(study: Study) -> np.ndarray:
    graph = study.graph
    steps = max(map(len, study.covariates.values()), default=1)
    tables = []
    for step in range(steps):
        own = np.hstack([np.empty((graph.nodes, 0)), *study.covariates_at(step).values()])
        tables.append(np.hstack([own, aggregate(own, graph.indptr, graph.indices, mean=True)]))
    values = np.stack(tables)
    values -= values.mean(axis=(0, 1))
    values /= np.maximum(values.std(axis=(0, 1)), 1e-9)
    return np.broadcast_to(values.astype(np.float32), (study.steps, *values.shape[1:]))
