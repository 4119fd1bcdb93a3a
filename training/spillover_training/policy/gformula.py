"""The sequential g-formula (Robins, "A New Approach to Causal Inference in Mortality Studies")."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit, ndtri, stdtrit

from spillover_graphlib import progress
from spillover_training.policy.contagion import Contagion
from spillover_training.policy.forward import Dynamics
from spillover_training.policy.panel import Panel
from spillover_training.policy.policies import Policy
from spillover_training.policy.targeting import Estimate
from spillover_training.policy.transition import Transition

_RUNS_PER_DRAW = 4


def learn_dynamics(panel: Panel) -> Contagion | Transition:
    """A contagion if the outcome is yes or no and never goes away; else a transition model."""
    study = panel.study
    is_lasting = study.is_binary and (np.diff(study.observed.outcome, axis=0) >= 0).all()
    return Contagion(panel) if is_lasting else Transition(panel)


def g_formula(
    panel: Panel, model: Contagion | Transition, policies: Sequence[Policy], draws: int, seed: int
) -> list[Estimate]:
    """Simulate each policy with the fitted dynamics, and with `draws` bootstrap draws of them.

    The error includes the simulation's own noise, of which a draw's few runs leave a little extra.
    """
    rng = np.random.default_rng(seed)

    def simulate(dynamics: Dynamics, runs: int) -> np.ndarray:
        """The final means [policies, runs]."""
        seeds = rng.integers(2**62, size=runs).tolist()
        return np.array(
            [
                [panel.copy(policy, dynamics, run).outcome[-1].mean() for run in seeds]
                for policy in policies
            ],
            np.float64,
        )

    fitted = simulate(model.dynamics(), 2 * draws)
    drawn = np.empty((draws, len(policies)))
    for draw in range(draws):
        drawn[draw] = simulate(model.dynamics(rng), _RUNS_PER_DRAW).mean(axis=1)
        progress.advance(draw + 1, draws, "bootstrap")
    edge = 0.5 / len(panel.study.units)
    values = fitted.mean(axis=1).clip(edge, 1 - edge)
    # The spread is taken about the estimate, so a skewed bootstrap widens the interval.
    gaps = logit(drawn.clip(edge, 1 - edge)) - logit(values)
    variance = (gaps**2).mean(axis=0) * (values * (1 - values)) ** 2
    variance += fitted.var(axis=1, ddof=1) / fitted.shape[1]
    errors = np.sqrt(variance) * stdtrit(draws, 0.975) / ndtri(0.975)
    return [Estimate(float(value), float(se)) for value, se in zip(values, errors, strict=True)]
