"""What an estimator sees: one observed network, at one time point or several."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.graph.csr import Graph
from spillover_training.data.design import numeric_columns

FEWEST_IN_GROUP = 20
"""The fewest treated units with an outcome, and untreated ones, that a study needs."""
_FEWEST_CASES = 10


@dataclass(frozen=True, eq=False)
class Course:
    """What happened, or would happen, to N units over T steps.

    Within a step the treatment is set first, then units meet along the edges that are present, and
    the outcome is measured last.
    """

    treatment: np.ndarray
    """float32 [T, N]: 0 or 1."""
    outcome: np.ndarray
    """float32 [T, N]: scaled to [0, 1], and NaN where it was not measured."""
    present: np.ndarray
    """bool [T, E]: which entries of the study's graph exist in each step."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    graph: Graph
    """Every edge that exists at any time."""
    covariates: dict[str, np.ndarray]
    """float32 [T, N, columns] for each covariate, or [1, N, columns] if it never changes."""
    observed: Course
    treatment: str
    """The treatment's name, as model terms spell it."""
    outcome: str
    bounds: tuple[float, float] = (0, 1)
    """What outcomes of 0 and 1 stand for."""
    directed: bool = False
    cuts: str = "none"
    """How treatment removes edges; one of `cuts.RULES`."""
    redraws: tuple[int, ...] = (0,)
    """The steps in which treatment is assigned afresh."""
    personal: tuple[str, ...] = ()
    """Covariates that mean nothing for a unit's neighbours."""
    treated_neighbours: np.ndarray | None = None
    """[N]: the count, where each unit has its own time and so its own view of its neighbours. Only
    units with an outcome then need a treatment."""
    population: np.ndarray | None = None
    """The nodes that policy values are about, if those are more than have a final outcome."""
    facts: dict[str, Any] = field(default_factory=dict)
    """How a user's tables were read."""

    @property
    def steps(self) -> int:
        return len(self.observed.treatment)

    @cached_property
    def units(self) -> np.ndarray:
        """The nodes over whom policy values are averaged."""
        if self.population is not None:
            return self.population
        return np.flatnonzero(~np.isnan(self.observed.outcome[-1]))

    @cached_property
    def final_outcome(self) -> np.ndarray:
        """[units], and NaN where it is missing."""
        return self.observed.outcome[-1, self.units].astype(np.float64)

    @cached_property
    def is_measured(self) -> np.ndarray:
        return ~np.isnan(self.final_outcome)

    @cached_property
    def is_followed(self) -> bool:
        """Whether this is a panel with every unit's outcome at every step."""
        return self.steps > 1 and not np.isnan(self.observed.outcome).any()

    @cached_property
    def is_binary(self) -> bool:
        outcome = self.observed.outcome
        return not ((outcome > 0) & (outcome < 1)).any()

    @cached_property
    def is_treated_before_policies(self) -> bool:
        return bool(self.observed.treatment[: self.redraws[0]].any())

    @cached_property
    def redraws_a_lasting_treatment(self) -> bool:
        """Whether policies would withdraw a treatment that, like a vaccine, never ended."""
        is_redrawn = len(self.redraws) > 1 or self.is_treated_before_policies
        return is_redrawn and bool((np.diff(self.observed.treatment, axis=0) >= 0).all())

    def unscale(self, value: float) -> float:
        low, high = self.bounds
        return float(low + value * (high - low))

    def check(self) -> None:
        """Raise Unanswerable unless there is something to learn from."""
        if not len(self.units):
            raise Unanswerable(f"No unit has a value of {self.outcome} at the last time point.")
        treated = self.observed.treatment[min(self.redraws) :, self.units[self.is_measured]]
        ever, not_always = int(treated.any(axis=0).sum()), int((treated == 0).any(axis=0).sum())
        if min(ever, not_always) < FEWEST_IN_GROUP:
            raise Unanswerable(
                f"A policy study needs {FEWEST_IN_GROUP} treated and {FEWEST_IN_GROUP} untreated "
                f"units with an outcome; {self.treatment} gives {ever:,} and {not_always:,}."
            )
        final = self.final_outcome[self.is_measured]
        outcomes = self.observed.outcome[1:] if self.is_followed else final
        if outcomes.min() == outcomes.max():
            raise Unanswerable(f"Every unit has the same {self.outcome}, so nothing explains it.")
        rarer = int(min(outcomes.sum(), (1 - outcomes).sum()))
        if self.is_binary and rarer < _FEWEST_CASES:
            raise Unanswerable(
                f"A policy study needs {_FEWEST_CASES} rows with each of the two values of "
                f"{self.outcome}; the rarer one has {rarer}."
            )

    def contacts(self, course: Course, step: int) -> Graph:
        """The graph of one step."""
        present = course.present[step]
        if present.all():
            return self.graph
        before = np.concatenate([[0], np.cumsum(present)])
        return Graph(before[self.graph.indptr], self.graph.indices[present])

    def covariates_at(self, step: int) -> dict[str, np.ndarray]:
        return {name: at[min(step, len(at) - 1)] for name, at in self.covariates.items()}


def covariate_tables(
    frame: pd.DataFrame, steps: int = 1, codes: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """`Study.covariates` from a frame whose rows are ordered by step and then node.

    The whole numbers named in `codes` come both as quantities and as categories.
    """
    tables = {}
    for name, columns in groupby(numeric_columns(frame, codes=codes), key=itemgetter(0)):
        values = np.stack([column.astype(np.float32) for _, _, column in columns], axis=1)
        values = values.reshape(steps, -1, values.shape[1])
        tables[name] = values[:1].copy() if steps > 1 and (values == values[0]).all() else values
    return tables
