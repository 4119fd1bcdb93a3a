"""How an outcome that can rise and fall follows from the step before."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from spillover_graphlib.graph.csr import aggregate
from spillover_training.policy.gformula import forward
from spillover_training.policy.gformula.forward import STANDING, Dynamics
from spillover_training.policy.gformula.panel import Panel
from spillover_training.stats.glm import regress


class Transition:
    """A logistic regression pooled over the steps, on standing, first outcome and covariates.

    Each step has its own intercept, so a shock that hits all units at once is not mistaken for the
    work of the treatment or of neighbours. The first outcome stands in for a unit's lasting traits,
    so any treatment that came before it is a term too.
    """

    def __init__(self, panel: Panel) -> None:
        self.study = study = panel.study
        outcome, later = study.observed.outcome, study.steps - 1
        start, treated = [outcome[0, :, None]], study.observed.treatment[0, :, None]
        if study.redraws[0] and treated.any():
            contacts = study.contacts(study.observed, 0)
            start += [treated, aggregate(treated, contacts.indptr, contacts.indices, mean=True)]
        blocks = [
            np.hstack([panel.standing(step), *start, panel.covariates[step]])
            for step in range(1, study.steps)
        ]
        which = np.repeat(np.eye(later, dtype=np.float32), study.graph.nodes, axis=0)
        self._terms = terms = np.hstack([np.concatenate(blocks), which[:, 1:]])
        spared = np.ones(terms.shape[1], bool)
        spared[STANDING + len(start) :][: panel.covariates.shape[2]] = False
        fitted = regress(terms, outcome[1:].ravel(), model="auto", spared=spared)
        self.coefficients = fitted.coefficients
        residuals = outcome[1:].ravel() - expit(fitted.predict(terms))
        self._residuals = residuals.astype(np.float32)
        scores = np.column_stack([residuals, terms * residuals[:, None]])
        by_unit = scores.reshape(later, study.graph.nodes, -1).sum(axis=0) @ fitted.covariance
        self._covariance = by_unit.T @ by_unit

    def draws(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Coefficients from their sampling distribution, with each unit's steps as a cluster."""
        while True:
            yield rng.multivariate_normal(self.coefficients, self._covariance, check_valid="ignore")

    def dynamics(self, beta: np.ndarray) -> Dynamics:
        fixed = np.zeros((1, *self.study.observed.outcome.shape), np.float32)
        logits = beta[0] + self._terms[:, STANDING:] @ beta[1 + STANDING :]
        fixed[0, 1:] = logits.reshape(self.study.steps - 1, -1)
        slopes = beta[None, 1 : 1 + STANDING].astype(np.float32)
        kind = forward.BINARY if self.study.is_binary else forward.CONTINUOUS
        return Dynamics(kind, fixed, slopes, self._residuals)
