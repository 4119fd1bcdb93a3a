"""What the bounds on effects and the bounds between items share."""

from collections.abc import Callable
from math import exp, log
from typing import Any

from scipy.optimize import brentq


def manski_mean(seen: Any, outcome: Any, unseen_outcome: float) -> Any:
    """The mean outcome if a share `seen` had `outcome`, and all others one end of the scale.

    Manski, "Nonparametric Bounds on Treatment Effects". With arrays, it is each unit's part.
    """
    return seen * outcome + (1 - seen) * unseen_outcome


def tipping_point(
    margin: Callable[[float], float], strongest: float, precision: float
) -> float | None:
    """The Γ from 1 at which a falling `margin` reaches zero; None if it lies past `strongest`."""
    if margin(1) <= 0:
        return 1.0
    if margin(strongest) >= 0:
        return None
    return exp(brentq(lambda at: margin(exp(at)), 0, log(strongest), xtol=precision, maxiter=500))
