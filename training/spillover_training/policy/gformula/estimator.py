"""The sequential g-formula (Robins, "A New Approach to Causal Inference in Mortality Studies")."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy.special import logit, ndtri, stdtrit

from spillover_graphlib import progress
from spillover_training.policy.gformula.contagion import Contagion
from spillover_training.policy.gformula.forward import Dynamics
from spillover_training.policy.gformula.panel import Panel
from spillover_training.policy.gformula.transition import Transition
from spillover_training.policy.policies import Policy
from spillover_training.policy.tmle.targeting import Estimate

_RUNS_PER_DRAW = 3
_STEADY_UNITS = 5000
"""From this many units on, runs vary so little that one for each draw is enough."""


def learn_dynamics(panel: Panel) -> Contagion | Transition:
    """A contagion if the outcome is yes or no and never goes away; else a transition model."""
    study = panel.study
    is_lasting = study.is_binary and (np.diff(study.observed.outcome, axis=0) >= 0).all()
    return Contagion(panel) if is_lasting else Transition(panel)


def g_formula(
    panel: Panel, model: Contagion | Transition, policies: Sequence[Policy], draws: int, seed: int
) -> list[Estimate]:
    """Simulate each policy with the fitted dynamics, and with `draws` other draws of them.

    A draw is compared with fitted runs that had the same luck, so that the spread is the
    coefficients' and not the simulation's. The estimate's own simulation noise is added to it.
    """
    rng = np.random.default_rng(seed)
    repeats = _RUNS_PER_DRAW if len(panel.study.units) < _STEADY_UNITS else 1
    seeds = rng.integers(2**62, size=(draws, repeats)).tolist()

    def simulate(dynamics: Dynamics, runs: list[int]) -> list[float]:
        """Each policy's mean final outcome."""
        return [
            fmean(panel.copy(policy, dynamics, run).outcome[-1].mean() for run in runs)
            for policy in policies
        ]

    best = model.dynamics(model.coefficients)
    fitted, drawn = np.empty((2, draws, len(policies)))
    for draw, (runs, coefficients) in enumerate(zip(seeds, model.draws(rng), strict=False)):
        fitted[draw] = simulate(best, runs)
        drawn[draw] = simulate(model.dynamics(coefficients), runs)
        progress.advance(draw + 1, draws, "draws")
    edge = 0.5 / len(panel.study.units)
    values = fitted.mean(axis=0).clip(edge, 1 - edge)
    # The spread is taken about the fit and not about the draws' mean, so skew widens the interval.
    gaps = logit(drawn.clip(edge, 1 - edge)) - logit(fitted.clip(edge, 1 - edge))
    variance = (gaps**2).mean(axis=0) * (values * (1 - values)) ** 2
    variance += fitted.var(axis=0, ddof=1) / draws
    errors = np.sqrt(variance) * stdtrit(draws, 0.975) / ndtri(0.975)
    return [Estimate(float(value), float(se)) for value, se in zip(values, errors, strict=True)]
