"""What hidden confounding could do to an estimate."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from spillover_training.effects.designs.contrasts import contrast, odds_of_other_arm
from spillover_training.stats import confounding
from spillover_training.stats.confounding import manski_mean
from spillover_training.stats.intervals import Linearised

STRONGEST = 100.0


def manski(
    treated: np.ndarray, outcome: np.ndarray, limits: tuple[float, float], counts: np.ndarray
) -> tuple[Linearised, Linearised]:
    """The least and greatest average effect if unseen outcomes may be anywhere within `limits`.

    Each unit stands for `counts` [n] rows.
    """
    shares = counts / counts.sum()

    def bound(if_treated: float, if_not: float) -> Linearised:
        effects = manski_mean(treated, outcome, if_treated) - manski_mean(~treated, outcome, if_not)
        mean = shares @ effects
        return Linearised(mean, shares * (effects - mean), shares * 0, shares)

    return bound(*limits), bound(*limits[::-1])


class MarginalModel:
    """Bounds if a hidden factor multiplies each unit's odds of treatment by 1/Γ to Γ.

    The model is Tan's, "A Distributional Approach for Causal Inference Using Propensity Scores".
    The bounds are those of Zhao, Small and Bhattacharya, "Sensitivity analysis for inverse
    probability weighting estimators via the percentile bootstrap": the worst weights are high
    above some prediction error and low below it, so one sort serves every Γ.
    """

    def __init__(
        self,
        treated: np.ndarray,
        outcome: np.ndarray,
        propensity: np.ndarray,
        predictions: np.ndarray,
    ) -> None:
        self.treated, self.outcome, self.predictions = treated, outcome, predictions
        self.odds = odds_of_other_arm(treated, propensity)
        self.errors = outcome - np.where(treated, predictions[:, 1], predictions[:, 0])
        order = np.argsort(self.errors)
        arms = order[~treated[order]], order[treated[order]]
        self.rising = [(rows, self.errors[rows], self.odds[rows]) for rows in arms]

    def bound(
        self, gamma: float, side: int, estimand: str = "ate", counts: np.ndarray | None = None
    ) -> Linearised:
        """The least (`side` -1) or greatest (+1) effect, if units stand for `counts` [n] rows."""
        counts = np.ones(len(self.odds)) if counts is None else counts
        weights, is_ate = counts.copy(), estimand == "ate"
        for arm in (0, 1) if is_ate else (0,):
            sign = side if arm else -side
            rows, errors, odds = (values[::-sign] for values in self.rising[arm])
            errors, own = sign * errors, counts[rows]
            others = own * odds
            least, extra = is_ate * own + others / gamma, others * (gamma - 1 / gamma)
            means = (least @ errors + np.cumsum(extra * errors)) / (least.sum() + np.cumsum(extra))
            raised = slice(means.argmax() + 1)
            least[raised] += extra[raised]
            weights[rows] = least
        population = counts if is_ate else counts * self.treated
        return contrast(self.treated, self.outcome, weights, self.predictions, population)


def signed_ranks(differences: np.ndarray) -> np.ndarray:
    """Wilcoxon's scores for the differences within pairs; ties share a rank."""
    differences = differences[differences != 0]
    _, places, counts = np.unique(np.abs(differences), return_inverse=True, return_counts=True)
    return np.sign(differences) * (np.cumsum(counts) - (counts - 1) / 2)[places]


def huber_scores(differences: np.ndarray, trim: float = 2.5) -> np.ndarray:
    """The differences, capped at `trim` times their median size."""
    cap = trim * np.median(np.abs(differences))
    return differences.clip(-cap, cap) if cap else np.sign(differences)


def rosenbaum(scores: np.ndarray, gamma: float) -> float:
    """The largest p-value against a positive effect if, in a pair, the odds differ by up to Γ.

    Rosenbaum, "Sensitivity Analysis for m-Estimates, Tests, and Confidence Intervals in Matched
    Observational Studies", by the normal approximation.
    """
    chance = gamma / (1 + gamma)
    expected = (2 * chance - 1) * np.abs(scores).sum()
    variance = 4 * chance * (1 - chance) * np.square(scores).sum()
    return float(ndtr((expected - scores.sum()) / np.sqrt(variance))) if variance else 1.0


def e_value(risk_ratio: float) -> float:
    """The least risk ratio, with treatment and outcome both, by which a confounder explains it.

    VanderWeele and Ding, "Sensitivity Analysis in Observational Research: Introducing the E-Value".
    """
    ratio = max(risk_ratio, 1 / risk_ratio)
    return float(ratio + np.sqrt(ratio) * np.sqrt(ratio - 1))


def tipping_point(margin: Callable[[float], float]) -> float:
    """The Γ at which a falling `margin` reaches zero, from 1 up to `STRONGEST`."""
    return confounding.tipping_point(margin, STRONGEST, 2e-3) or STRONGEST
