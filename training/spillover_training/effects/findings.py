"""One study's rows of the result tables, and its figures for the summary."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spillover_training.effects.diagnostics.balance import effective_size
from spillover_training.stats.intervals import Estimate, Linearised

Row = dict[str, Any]
HEADLINE = "cross_fitted_aipw"
"""The estimator that leads where people are compared."""
WITHIN = "imputation"
"""The estimator that leads where authors are compared with themselves."""


@dataclass
class Findings:
    treated: np.ndarray
    effects: list[Row] = field(default_factory=list)
    event_study: list[Row] = field(default_factory=list)
    group_time_effects: list[Row] = field(default_factory=list)
    checks: list[Row] = field(default_factory=list)
    balance: list[Row] = field(default_factory=list)
    overlap: list[Row] = field(default_factory=list)
    sensitivity: list[Row] = field(default_factory=list)
    estimates: dict[tuple[str, str], Estimate] = field(default_factory=dict)
    """By estimator and estimand."""
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    """The weights [n] of the estimators whose balance is reported."""
    facts: Row = field(default_factory=dict)

    def add(self, estimator: str, estimand: str, basis: Linearised, estimate: Estimate) -> None:
        used = basis.leverage > 0
        self.estimates[estimator, estimand] = estimate
        self.effects.append(
            {
                "estimator": estimator,
                "estimand": estimand,
                "estimate": estimate.value,
                "ci_low": estimate.low,
                "ci_high": estimate.high,
                "standard_error": estimate.standard_error,
                "units": int(used.sum()),
                "treated_units": int((used & self.treated).sum()),
                "effective_treated": effective_size(basis.leverage[self.treated]),
                "effective_controls": effective_size(basis.leverage[~self.treated]),
                "headline": False,
            }
        )

    def check(self, name: str, passed: bool | None, detail: str) -> None:
        """Record a diagnostic, in a whole sentence. None means that the data allow no verdict."""
        verdict = None if passed is None else bool(passed)
        self.checks.append({"check": name, "passed": verdict, "detail": detail})

    def merge(self, other: "Findings") -> None:
        """Take in what another design or a control found about the same study."""
        self.effects += other.effects
        self.event_study += other.event_study
        self.group_time_effects += other.group_time_effects
        self.checks += other.checks
        self.estimates |= other.estimates
        self.facts |= other.facts

    def find(self, estimator: str, estimand: str = "ate") -> Row | None:
        wanted = estimator, estimand
        return next((r for r in self.effects if (r["estimator"], r["estimand"]) == wanted), None)


def figure(estimate: Estimate) -> str:
    """An estimate and its interval, to the decimals that the interval's width warrants."""
    width = max(estimate.high - estimate.low, 1e-6 * abs(estimate.value)) or 1
    decimals = max(0, 1 - math.floor(math.log10(width / 2)))
    value, low, high = (
        f"{x:+,.{decimals}f}" for x in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value} (95% interval {low} to {high})"
