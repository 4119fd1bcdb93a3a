"""Model terms such as `A + A_sum + W_mean + degree`, and their values for a set of units.

The terms are parsed here because loading formulaic makes `policy` on a small table over a tenth
slower (benchmarks/libraries.py).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.csr import Graph, aggregate
from spillover_graphlib.graph.sampler import ALL, sample_rows
from spillover_graphlib.settings.policy import PolicySettings
from spillover_graphlib.tabular.names import normalise
from spillover_training.policy.study import Course, Study


@dataclass(frozen=True)
class Factor:
    variable: str | None
    """A column, or None for the unit's number of neighbours."""
    summary: str = "own"
    """`own`; or over the neighbours `sum`, `mean` or `log`, the log of one plus the sum."""
    above: float | None = None
    """If set, the factor is 1 where its value exceeds this, and 0 elsewhere."""


Term = tuple[Factor, ...]
"""A product of factors."""


@dataclass(frozen=True, eq=False)
class View:
    """Some units in one step, with what they see of their neighbours."""

    graph: Graph
    variables: dict[str, np.ndarray]
    """[N, columns] each."""
    units: np.ndarray
    sums: dict[str, np.ndarray] = field(default_factory=dict)
    """The neighbour sums that are known so far: [units, columns] each."""

    @classmethod
    def of(
        cls,
        study: Study,
        course: Course,
        step: int,
        *,
        before: bool = False,
        units: np.ndarray | None = None,
    ) -> "View":
        """With `before`, the neighbours are those from before this step's treatment cut any edge.

        The outcome's name stands for its value in the step before.
        """
        variables = study.covariates_at(step) | {study.treatment: course.treatment[step, :, None]}
        if study.is_followed:
            variables[study.outcome] = course.outcome[max(step - 1, 0), :, None] * (step > 0)
        graph = study.graph
        if step > 0 or not before:
            graph = study.contacts(course, step - 1 if before else step)
        view = cls(graph, variables, study.units if units is None else units)
        if study.treated_neighbours is not None and course is study.observed:
            view.sums[study.treatment] = study.treated_neighbours[view.units, None]
        return view

    @cached_property
    def neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The units' rows of the graph: offsets [units + 1] and nodes."""
        if len(self.units) == self.graph.nodes:
            return self.graph.indptr, self.graph.indices
        offsets, positions = sample_rows(self.graph.indptr, self.units, ALL, 0)
        return offsets, self.graph.indices[positions]

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.neighbours[0])

    def own(self, variable: str) -> np.ndarray:
        return self.variables[variable][self.units]

    def total(self, variable: str) -> np.ndarray:
        if variable not in self.sums:
            self.sums[variable] = aggregate(self.variables[variable], *self.neighbours)
        return self.sums[variable]


@dataclass(frozen=True, eq=False)
class Supposed:
    """Rows of a view, repeated at will, with the treatments supposed to be other than they were."""

    view: View
    rows: np.ndarray
    treatment: str
    treated: np.ndarray
    treated_neighbours: np.ndarray

    @cached_property
    def degrees(self) -> np.ndarray:
        return self.view.degrees[self.rows]

    def own(self, variable: str) -> np.ndarray:
        is_supposed = variable == self.treatment
        return self.treated[:, None] if is_supposed else self.view.own(variable)[self.rows]

    def total(self, variable: str) -> np.ndarray:
        if variable == self.treatment:
            return self.treated_neighbours[:, None]
        return self.view.total(variable)[self.rows]


def evaluate(terms: Sequence[Term], rows: View | Supposed) -> np.ndarray:
    """float32 [rows, columns]. A covariate with categories makes a column for each."""
    blocks = [np.empty((len(rows.degrees), 0), np.float32)]
    for term in terms:
        block = _values(term[0], rows)
        for factor in term[1:]:
            block = (block[:, :, None] * _values(factor, rows)[:, None]).reshape(len(block), -1)
        blocks.append(block)
    return np.concatenate(blocks, axis=1, dtype=np.float32)


def _values(factor: Factor, rows: View | Supposed) -> np.ndarray:
    degrees: np.ndarray = rows.degrees[:, None].astype(np.float32)
    if factor.variable is None:
        values = degrees
    else:
        values = (rows.own if factor.summary == "own" else rows.total)(factor.variable)
    if factor.summary == "mean":
        values = values / np.maximum(degrees, 1)
    elif factor.summary == "log":
        values = np.sign(values) * np.log1p(np.abs(values))
    return values if factor.above is None else (values > factor.above).astype(np.float32)


def split_by(variable: str | None, terms: Sequence[Term]) -> tuple[list[Term], list[Term]]:
    """The terms that hold a variable, and the others."""
    holding = [term for term in terms if any(factor.variable == variable for factor in term)]
    return holding, [term for term in terms if term not in holding]


def model_terms(study: Study, settings: PolicySettings, model: str) -> list[Term]:
    """The terms of `outcome_model`, `treatment_model` or `count_model`, declared or by default."""
    declared = getattr(settings, model)
    if declared is None:
        return _default_terms(study, settings.hub_degree, model)
    terms = [
        tuple(_parse_factor(word, study, model) for word in term.split(":"))
        for term in re.split(r"[+,]", declared)
        if term.strip() not in ("", "1")
    ]
    summaries = {f.summary for term in terms for f in term if f.variable == study.treatment}
    if summaries - {"treatment_model": set(), "count_model": {"own"}}.get(model, summaries):
        raise InputError(
            f"Setting policy.{model} holds the summary of {study.treatment} that it is meant to "
            "predict, or one that is assigned along with it. Remove that term."
        )
    if model == "outcome_model" and not summaries:
        raise InputError(f"Setting policy.outcome_model needs a term with {study.treatment}.")
    return list(dict.fromkeys(terms))


def _default_terms(study: Study, hub_degree: int, model: str) -> list[Term]:
    """Sums over a hub's neighbours would outweigh all other units, so hubs rule sums out."""
    has_hubs = study.graph.degrees().max() > hub_degree
    summaries = ["mean"] if has_hubs else ["sum", "mean"]
    factors = [Factor(None, "log" if has_hubs else "own"), Factor(None, above=0)]
    for name in study.covariates:
        around = [] if name in study.personal else summaries
        factors += [Factor(name, summary) for summary in ("own", *around)]
    if study.is_followed:
        factors.append(Factor(study.outcome, "mean"))
    if model != "treatment_model":
        factors.append(Factor(study.treatment))
    if model == "outcome_model":
        factors += [Factor(study.treatment, s) for s in ("log" if has_hubs else "sum", "mean")]
    return [(factor,) for factor in factors]


def _parse_factor(text: str, study: Study, model: str) -> Factor:
    names = [*study.covariates, study.treatment, *[study.outcome] * study.is_followed]
    known: dict[str, tuple[str | None, str]] = {
        "degree": (None, "own"),
        "degree_log": (None, "log"),
    }
    known |= {f"{n}_{summary}": (n, summary) for n in names for summary in ("sum", "mean", "log")}
    known |= {name: (name, "own") for name in names}
    known = {normalise(word): meaning for word, meaning in known.items()} | known
    word, is_threshold, above = (part.strip() for part in text.partition(">"))
    try:
        meaning = known.get(word) or known[normalise(word)]
        return Factor(*meaning, float(above) if is_threshold else None)
    except (KeyError, ValueError):
        raise InputError(
            f"Setting policy.{model}: cannot read the term '{text.strip()}'. Use degree or one of "
            f"{', '.join(names)}, with _sum, _mean or _log for neighbours, as in "
            f"{study.treatment}_sum or {study.treatment}_sum>2."
        ) from None
