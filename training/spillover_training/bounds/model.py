"""Bounds on E[C(i)], the mean outcome had every choice been item i, and on E[C(i) − C(j)].

A share p of choices was i, and there C(i) was seen. Manski ("Nonparametric Bounds on Treatment
Effects") lets it be anything on the rest. The marginal sensitivity model (Tan, "A Distributional
Approach for Causal Inference Using Propensity Scores") lets hidden causes change the odds of i
against all other items by a factor Γ, which keeps the unseen outcomes' density within a factor Γ of
the seen ones'. The largest mean then weighs the top 1 / (Γ + 1) of outcomes by Γ and the others by
1 / Γ (Dorn and Guo, "Sharp Sensitivity Analysis for Inverse Propensity Weighting via Quantile
Balancing"). The smallest is the largest of −C, negated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from spillover_training.stats.confounding import manski_mean, tipping_point

Scale = tuple[float, float]
"""The lowest and highest possible outcome."""

_LARGEST_GAMMA = 1e9
_EXACT_LIMITS = 512


class Interval(NamedTuple):
    low: float
    high: float

    def minus(self, other: "Interval") -> "Interval":
        return Interval(self.low - other.high, self.high - other.low)


@dataclass(frozen=True)
class Evidence:
    """What some users' interactions show of one item."""

    outcomes: np.ndarray
    """[K] The distinct outcomes seen with it, ascending; none if it was never chosen."""
    weights: np.ndarray
    """[K] How often each was seen."""
    share: float
    """p, the share of all choices that were this item and have a known outcome."""
    draws: float
    """How many independent observations the outcomes are worth."""
    choices: float
    """How many independent observations the share is worth."""

    @property
    def mean(self) -> float | None:
        return float(np.average(self.outcomes, weights=self.weights)) if self.share else None


class _Ceiling:
    """The upper bound on E[C(i)], at any Γ in O(log K).

    The scale is cut into K + 1 steps, whose `widths` go from the bottom up; `tails` holds the
    chance that a seen outcome lies above each step.
    """

    def __init__(self, scale: Scale, widths: np.ndarray, tails: np.ndarray, share: float) -> None:
        self._scale, self._unseen = scale, 1 - share
        self._excess = float(widths @ tails)
        # Σ widths · min(tails, t) is linear in t between the tails, so its knots describe it.
        widths, tails = widths[::-1], tails[::-1]
        capped = np.cumsum(widths * tails) + (widths.sum() - np.cumsum(widths)) * tails
        self._knots = np.append(0, tails), np.append(0, capped)

    def at(self, gamma: float) -> float:
        top = float(np.interp(1 / (gamma + 1), *self._knots))
        shift = (gamma - 1 / gamma) * top - (1 - 1 / gamma) * self._excess
        return min(self._scale[0] + self._excess + self._unseen * shift, self._scale[1])

    def manski(self) -> float:
        return manski_mean(1 - self._unseen, self._scale[0] + self._excess, self._scale[1])


class MeanBounds:
    """Bounds on E[C(i)]; with a `confidence`, widened to cover sampling error too."""

    def __init__(self, evidence: Evidence, scale: Scale, confidence: float | None = None) -> None:
        outcomes, weights, (lowest, highest) = evidence.outcomes, evidence.weights, scale
        self._above = _ceiling(evidence, outcomes, weights, scale, confidence)
        self._below = _ceiling(
            evidence, -outcomes[::-1], weights[::-1], (-highest, -lowest), confidence
        )

    def at(self, gamma: float) -> Interval:
        return Interval(0 - self._below.at(gamma), self._above.at(gamma))

    def manski(self) -> Interval:
        return Interval(0 - self._below.manski(), self._above.manski())


def breakeven(bounds: Callable[[float], Interval], value: float = 0) -> float | None:
    """The smallest Γ whose bounds hold a value; None if no Γ's do."""

    def margin(gamma: float) -> float:
        low, high = bounds(gamma)
        return max(low - value, value - high) - 1e-12

    return tipping_point(margin, _LARGEST_GAMMA, 1e-8)


def _ceiling(
    evidence: Evidence,
    outcomes: np.ndarray,
    weights: np.ndarray,
    scale: Scale,
    confidence: float | None,
) -> _Ceiling:
    widths = np.diff(outcomes, prepend=scale[0], append=scale[1])
    if not evidence.share:  # With nothing seen, Γ has no distribution to stay close to.
        return _Ceiling(scale, widths, np.ones_like(widths), share=0)
    at_least = np.cumsum(weights[::-1])[::-1]
    tails, share = np.append(at_least / at_least[0], 0), evidence.share
    if confidence is not None:
        # The bound rises with every tail and falls with the share. Moving all to their limits at
        # once adds their errors, which is enough however they are correlated.
        level = (1 + confidence) / 2
        nodes = np.union1d(tails[:: len(tails) // _EXACT_LIMITS + 1], tails[-2:])
        tails = np.interp(tails, nodes, _upper_limit(nodes, evidence.draws, level))
        share = 1 - float(_upper_limit(np.array(1 - share), evidence.choices, level))
    return _Ceiling(scale, widths, tails, share)


def _upper_limit(rate: np.ndarray, draws: float, level: float) -> np.ndarray:
    """Clopper and Pearson's limit for a proportion, which holds however few the draws."""
    return np.where(rate < 1, betaincinv(rate * draws + 1, (1 - rate) * draws, level), 1)
