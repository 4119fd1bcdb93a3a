"""Whether outcomes are missing alike in both arms, and Lee's bounds if they are not.

Lee, "Training, Wages, and Sample Selection: Estimating Sharp Bounds on Treatment Effects".
"""

from typing import Any

import numpy as np

_CHANCE_Z = 2.58
_LEAST_GAP = 0.01


def check_missing(
    treated: np.ndarray, propensity: np.ndarray, outcome: np.ndarray
) -> dict[str, Any]:
    """Each arm's share without an outcome, once it is weighted to stand for all units.

    If the two differ, `bounds` holds the effect of a unit's own treatment among those who would
    have an outcome in either arm. Shapes: all [units], with NaN for a missing outcome.
    """
    weights = 1 / np.where(treated, propensity, 1 - propensity).clip(0.01)
    is_measured, arms = ~np.isnan(outcome), (treated == 1, treated == 0)
    rates = [np.average(is_measured[arm], weights=weights[arm]) for arm in arms]
    variance = sum(
        np.sum((weights[arm] * (is_measured[arm] - rate)) ** 2) / weights[arm].sum() ** 2
        for arm, rate in zip(arms, rates, strict=True)
    )
    passed = abs(rates[0] - rates[1]) <= max(_CHANCE_Z * np.sqrt(variance), _LEAST_GAP)
    check = {"treated": 1 - rates[0], "controls": 1 - rates[1], "passed": bool(passed)}
    if passed:
        return check
    (low, high), (lower, higher) = (
        _trimmed_means(outcome[arm & is_measured], weights[arm & is_measured], min(rates) / rate)
        for arm, rate in zip(arms, rates, strict=True)
    )
    return check | {"bounds": [low - higher, high - lower]}


def _trimmed_means(values: np.ndarray, weights: np.ndarray, share: float) -> list[float]:
    """The means of the lowest share of the weight, and of the highest."""
    means = []
    for order in (np.argsort(values), np.argsort(-values)):
        kept = np.diff(np.minimum(weights[order].cumsum(), share * weights.sum()), prepend=0)
        means.append(float(np.average(values[order], weights=kept)))
    return means
