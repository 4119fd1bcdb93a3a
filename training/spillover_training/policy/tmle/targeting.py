"""The targeting step of TMLE, and the estimate that it leads to."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtri

from spillover_training.stats.intervals import Dependence

_LEAST_WEIGHT = 0.01
"""Where a policy has next to no support, this floor leaves the outcome model to speak alone."""
_USUAL_STEP, _LARGEST_STEP = 0.25, 10


@dataclass(frozen=True)
class Estimate:
    """A policy's value on the scale from 0 to 1."""

    value: float
    se: float
    se_direct: float | None = None

    def interval(self, error: float = 0.05) -> tuple[float, float]:
        """A normal interval on the logit scale, so that it stays within the outcome's bounds."""
        value = np.clip(self.value, 1e-9, 1 - 1e-9)
        reach = ndtri(1 - error / 2) * self.se / (value * (1 - value))
        low, high = expit(logit(value) + np.array([-reach, reach]))
        return min(float(low), self.value), max(float(high), self.value)


@dataclass(frozen=True, eq=False)
class Targeting:
    """One weighted intercept on top of an outcome model's logits [units]."""

    outcome: np.ndarray
    logits: np.ndarray
    weights: np.ndarray
    epsilon: float

    @classmethod
    def fit(cls, outcome: np.ndarray, logits: np.ndarray, weights: np.ndarray) -> "Targeting":
        """A unit whose outcome is NaN has neither a weight nor a residual."""
        is_measured = ~np.isnan(outcome)
        weights = np.maximum(weights, _LEAST_WEIGHT) * is_measured
        if not is_measured.all():
            outcome = np.where(is_measured, outcome, expit(logits))

        @cache
        def score(epsilon: float) -> float:
            return weights @ (outcome - expit(logits + epsilon))

        for reach in (_USUAL_STEP, _LARGEST_STEP):
            if score(-reach) > 0 > score(reach):
                return cls(outcome, logits, weights, brentq(score, -reach, reach, xtol=1e-8))
        return cls(outcome, logits, weights, 0.0)

    @cached_property
    def slopes(self) -> np.ndarray:
        """How much each targeted prediction moves with its logit."""
        targeted = expit(self.logits + self.epsilon)
        return targeted * (1 - targeted)

    def pull(self, policy_slope: float) -> np.ndarray:
        """How much the estimate moves with each outcome, through the intercept."""
        return self.weights * policy_slope / max(self.weights @ self.slopes, 1e-12)

    def estimate(
        self, means: np.ndarray, pull: np.ndarray, dependence: Dependence, unseen: float = 0
    ) -> Estimate:
        """From the targeted mean of each copy under the policy, or the one exact mean.

        The latent variance is that of `pull` × residual plus what residuals leave `unseen`, and
        never below the direct one.
        """
        residuals = self.outcome - expit(self.logits)
        direct = np.mean((self.weights * residuals) ** 2) / len(residuals)
        influence = pull * residuals
        shared = dependence.latent_variance(influence)
        latent = max(direct, unseen + max(influence @ influence, shared))
        latent += means.var(ddof=1) / len(means) if len(means) > 1 else 0
        return Estimate(float(means.mean()), float(np.sqrt(latent)), float(np.sqrt(direct)))
