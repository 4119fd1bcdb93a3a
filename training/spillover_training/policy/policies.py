"""The policies that can be evaluated."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from spillover_graphlib.settings.policy import PolicySettings


@dataclass(frozen=True)
class Policy:
    kind: str
    """`all`, `top`, `bottom` or `shift`."""
    p: float
    """The chance that an eligible unit is treated; for `shift`, what is added to the log-odds."""
    budget: float = 1.0
    """The share of units that is eligible."""


def policy_grid(settings: PolicySettings) -> list[Policy]:
    """With a budget, the default grid gains the three policies that spend all of it."""
    budget, chances = settings.budget, {"all": {*settings.p}}
    if budget is not None:
        chances |= {"top": {*settings.p}, "bottom": {*settings.p}}
        if settings.p == PolicySettings().p:
            for kind, ps in chances.items():
                ps.add(budget if kind == "all" else 1.0)
    grid = [
        Policy(kind, p, 1.0 if kind == "all" else budget or 1.0)
        for kind, ps in chances.items()
        for p in sorted(ps)
    ]
    return grid + [Policy("shift", float(shift)) for shift in sorted({*settings.shifts})]


@njit(cache=True)
def eligibility(degrees: np.ndarray, budget: float, most_connected: bool) -> np.ndarray:
    """Each unit's chance of being eligible. Units that tie for the last places share them."""
    counts = np.bincount(degrees)
    chances = np.zeros(len(counts))
    places = np.ceil(budget * len(degrees) - 1e-9)
    for rank in range(len(counts)):
        degree = len(counts) - 1 - rank if most_connected else rank
        if counts[degree] and places > 0:
            chances[degree] = min(1.0, places / counts[degree])
            places -= counts[degree]
    return chances[degrees]
