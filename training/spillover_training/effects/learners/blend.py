"""Lets held-out error weigh the learners (van der Laan, Polley and Hubbard, "Super Learner")."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit, logit

from spillover_training.effects.learners.cross_fitting import (
    Learned,
    Prediction,
    main_network,
    stand_in,
)
from spillover_training.effects.learners.models import LIGHT
from spillover_training.effects.study import Study
from spillover_training.stats.linear import log_loss


@dataclass(frozen=True)
class Blend:
    outcome: Prediction
    adjustment: Prediction
    """`outcome` with each learner in its lightly penalised form: for average effects."""
    treatment: Prediction
    outcome_weights: dict[str, float]
    treatment_weights: dict[str, float]

    @property
    def propensity(self) -> np.ndarray:
        return expit(self.treatment.held_out)

    @classmethod
    def of(cls, study: Study, learned: Learned) -> "Blend":
        candidates = "ridge", "splines", "boosting", main_network(study), "pooled"
        outcomes = {name: learned.outcome[name] for name in candidates if name in learned.outcome}
        shares = _outcome_weights(study, outcomes)
        intercept, weights = _treatment_weights(study.treated, learned.treatment)
        light = {name: learned.outcome[stand_in(LIGHT + name, learned.outcome)] for name in shares}
        treatment = _mix(learned.treatment, weights, intercept)
        if study.probability is not None:
            treatment = Prediction(logit(study.probability), logit(study.probability))
            weights = dict.fromkeys(weights, 0.0)
        return cls(
            outcome=_mix(outcomes, shares),
            adjustment=_mix(light, shares),
            treatment=treatment,
            outcome_weights=shares,
            treatment_weights=weights,
        )


def factual(predictions: np.ndarray, treated: np.ndarray) -> np.ndarray:
    """[n] of an outcome learner's predictions, those for the arm that each unit was in."""
    return np.where(treated, predictions[:, 1], predictions[:, 0])


def _mix(
    learners: Mapping[str, Prediction], weights: Mapping[str, float], intercept: float = 0
) -> Prediction:
    parts = [(weights[name], learner) for name, learner in learners.items()]
    parts = [part for part in parts if part[0]] or parts
    return Prediction(
        np.add(intercept, sum(weight * part.held_out for weight, part in parts)),
        np.add(intercept, sum(weight * part.in_sample for weight, part in parts)),
    )


def _outcome_weights(study: Study, learners: Mapping[str, Prediction]) -> dict[str, float]:
    """Shares that sum to one and minimise the held-out squared error, both arms counting alike."""
    share = study.treated.mean()
    scale = (np.where(study.treated, share, 1 - share) * len(study) * study.outcome.var()) ** -0.5
    errors = [
        scale * (study.outcome - factual(p.held_out, study.treated)) for p in learners.values()
    ]
    # With the errors' weights summing to about one, only their proportions matter.
    system = np.vstack([np.column_stack(errors), np.ones(len(errors))])
    weights = nnls(system, np.append(np.zeros(len(study)), 1))[0]
    return dict(zip(learners, (weights / weights.sum()).tolist(), strict=True))


def _treatment_weights(
    treated: np.ndarray, learners: Mapping[str, Prediction]
) -> tuple[float, dict[str, float]]:
    """A logistic regression on the held-out log-odds, which calibrates them too."""
    columns = np.array([np.ones(len(treated)), *(p.held_out for p in learners.values())])
    centres = np.r_[0, columns[1:].mean(axis=1)]
    columns -= centres[:, None]
    variance = treated.var()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = weights @ columns
        gradient = columns @ (expit(logits) - treated) / len(treated)
        return log_loss(logits, treated) / variance, gradient / variance

    start = np.r_[centres[1:].mean(), np.full(len(learners), 1 / len(learners))]
    bounds = [(None, None), *[(0, 2)] * len(learners)]
    weights = minimize(loss, start, jac=True, bounds=bounds).x
    return weights[0] - weights @ centres, dict(zip(learners, weights[1:].tolist(), strict=True))
