"""Every estimator's value of every policy, for one study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from spillover_graphlib import progress
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.settings.policy import PolicySettings
from spillover_training.policy.gformula.contagion import Contagion
from spillover_training.policy.gformula.estimator import g_formula, learn_dynamics
from spillover_training.policy.gformula.forward import Dynamics
from spillover_training.policy.gformula.panel import AS_OBSERVED, Panel
from spillover_training.policy.gformula.transition import Transition
from spillover_training.policy.policies import Policy
from spillover_training.policy.study import Course, Study
from spillover_training.policy.tmle.estimator import NetworkTmle
from spillover_training.policy.tmle.targeting import Estimate
from spillover_training.policy.tmle.terms import Supposed, View
from spillover_training.policy.tmle.weights import Assignment, Weights
from spillover_training.stats.intervals import Dependence

_ROWS_OF_COPIES = 1_000_000


def choose_estimators(study: Study, settings: PolicySettings) -> list[str]:
    """The estimators to run, the one that suits the data best coming first."""
    if "g_formula" in settings.estimators and not study.is_followed:
        raise InputError(
            "The g_formula estimator needs a panel with every unit's outcome at every time. "
            "Leave it out of policy.estimators."
        )
    if study.steps == 1:
        ranked, usual = ["tmle", "deep"], ["tmle"]
    elif study.is_followed or settings.estimators:
        ranked, usual = ["g_formula", "deep", "tmle"], ["g_formula", "tmle"]
    else:
        blanks = np.isnan(study.observed.outcome)
        raise Unanswerable(
            f"A panel needs every unit's {study.outcome} at every time, and {blanks.sum():,} of "
            f"{blanks.size:,} rows lack it. From the final outcome alone, estimates can be far off "
            "where the outcome spreads. Fill in the blanks, or set policy.estimators=deep to see "
            "DeepNetTMLE's values, all marked as unsupported."
        )
    return [name for name in ranked if name in (settings.estimators or usual)]


@dataclass(eq=False)
class Analysis:
    """What the estimators of one study share, each part made when it is first needed."""

    study: Study
    settings: PolicySettings
    policies: Sequence[Policy]
    seed: int
    weights: list[Weights] = field(default_factory=list)
    """For each policy, once `tmle` has run."""

    @cached_property
    def dependence(self) -> Dependence:
        study = self.study
        linked = Dependence.of(study.units, study.graph, directed=study.directed)
        return replace(linked, hub_degree=self.settings.hub_degree)

    @cached_property
    def assignment(self) -> Assignment:
        return Assignment(self.study, self.settings)

    @cached_property
    def panel(self) -> Panel:
        return Panel(self.study)

    @cached_property
    def learned(self) -> Contagion | Transition:
        return learn_dynamics(self.panel)

    @cached_property
    def dynamics(self) -> Dynamics:
        if not self.study.is_followed:
            return AS_OBSERVED
        return self.learned.dynamics(self.learned.coefficients)

    def last_steps(self, course: Course, count: int) -> list[View | Supposed]:
        steps = range(self.study.steps)[-count:]
        return [View.of(self.study, course, step) for step in steps]

    def copies(self, policy: Policy, steps: int) -> Iterator[Sequence[View | Supposed]]:
        """The last few steps of each copy of the study under a policy."""
        rng = np.random.default_rng([self.seed, 1])
        affordable = max(_ROWS_OF_COPIES // self.study.observed.outcome.size, 2)
        count = min(self.settings.copies, affordable)
        if self.study.steps == 1:
            chances = self.assignment.chances(policy)
            yield from ([self.assignment.draw(chances, rng)] for _ in range(count))
        else:
            for seed in rng.integers(2**62, size=count).tolist():
                yield self.last_steps(self.panel.copy(policy, self.dynamics, seed), steps)

    def tmle(self) -> list[Estimate]:
        """Also fills in `weights`."""
        assignment = self.assignment
        tmle = NetworkTmle(self.study, self.settings, self.dependence)
        self.weights, estimates = [], []
        for policy in self.policies:
            chances = assignment.chances(policy)
            weights = assignment.weights(policy, chances)
            if self.study.steps == 1:
                estimates.append(tmle.over_cells(assignment, chances, weights.values))
            else:
                last = [copy[0] for copy in self.copies(policy, 1)]
                estimates.append(tmle.over_copies(last, weights.values))
            self.weights.append(weights)
            progress.advance(len(estimates), len(self.policies), "policies")
        return estimates

    def g_formula(self) -> list[Estimate]:
        return g_formula(self.panel, self.learned, self.policies, self.settings.draws, self.seed)

    def replayed_mean(self) -> Estimate:
        """The g-formula under the observed regime, which should come close to the observed mean."""
        usual = [Policy("shift", 0)]
        return g_formula(self.panel, self.learned, usual, self.settings.draws, self.seed)[0]
