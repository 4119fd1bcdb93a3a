"""A study from a user's own tables of units and edges."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit

from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.policy import PolicySettings
from spillover_graphlib.tabular import Source
from spillover_training.data.design import coded_columns, is_quantity, numeric_columns
from spillover_training.data.units import Units, read_edges, read_units
from spillover_training.policy.quarantine import edges_under, matching_rule
from spillover_training.policy.study import FEWEST_IN_GROUP, Course, Study, covariate_tables
from spillover_training.stats.glm import regress

MOST_STEPS = 200
_LUMPED = 0.02
_OUTSIDE = 0.05
"""Units with this share of the usual chance of an outcome were never meant to have one."""


def read_study(
    units: Source,
    edges: Source,
    settings: Settings,
    *,
    treatment: str,
    outcome: str,
    covariates: Sequence[str] | None = None,
    directed: bool = False,
) -> Study:
    """With a `time` column of several values in `units`, the study is a panel."""
    given = read_units(
        units, settings.read, treatment, outcome, covariates, linked=True, panel=True
    )
    if len(given.times) > MOST_STEPS:
        raise InputError(
            f"The panel has {len(given.times):,} time points, and at most {MOST_STEPS} are "
            "supported. Group them into longer steps."
        )
    shape = len(given.times), len(given.ids)
    treated = given.treated.astype(np.float32).reshape(shape)
    if blanks := int(np.isnan(treated).sum()):
        raise InputError(
            f"{blanks:,} rows have no {treatment}. Neighbours' treatments matter too, so every "
            "unit needs one, even without an outcome."
        )
    measured, bounds = _scaled(given.measured, outcome)
    measured = measured.reshape(shape)
    graph, present = _graph(edges, settings, given, directed)
    first = _first_step(treated, measured, treatment, outcome)
    cuts, redraws, present = _regime(settings.policy, graph, treated, present, first)
    frame = given.covariates()
    codes = _codes(frame, settings.policy, treated[-1], measured[-1])
    tables = covariate_tables(frame, len(given.times), codes)
    return Study(
        graph=graph,
        covariates=tables,
        observed=Course(treated, measured, present),
        treatment=treatment,
        outcome=outcome,
        bounds=bounds,
        directed=directed,
        cuts=cuts,
        redraws=redraws,
        population=_population(tables, ~np.isnan(measured[-1])),
        facts=given.facts() | {"partly_adjusted": _lumped(frame, codes)},
    )


def _codes(
    frame: pd.DataFrame, settings: PolicySettings, treated: np.ndarray, outcome: np.ndarray
) -> list[str]:
    """The covariates whose whole numbers act as codes. A model's declared terms stay as written."""
    if settings.outcome_model or settings.treatment_model or settings.count_model:
        return []
    known = np.flatnonzero(~np.isnan(outcome))
    return coded_columns(frame, len(frame) - len(outcome) + known, outcome[known], treated[known])


def _lumped(frame: pd.DataFrame, codes: list[str]) -> list[str]:
    """The categories in which many rows share one indicator, as their values are too rare."""
    levelled = frame[[name for name in frame if name in codes or not is_quantity(frame[name])]]
    return [
        origin
        for origin, name, values in numeric_columns(levelled, codes=codes)
        if name == f"{origin}=(other)" and values.mean() > _LUMPED
    ]


def _population(covariates: dict[str, np.ndarray], is_measured: np.ndarray) -> np.ndarray | None:
    """All units but those whose covariates rule an outcome out, as when only adults were asked."""
    if is_measured.all() or not is_measured.any():
        return None
    terms = np.hstack([np.empty((len(is_measured), 0)), *(at[-1] for at in covariates.values())])
    chances = expit(regress(terms, is_measured.astype(float), model="auto").predict(terms))
    return np.flatnonzero(is_measured | (chances > _OUTSIDE * is_measured.mean()))


def _scaled(values: np.ndarray, outcome: str) -> tuple[np.ndarray, tuple[float, float]]:
    """The outcome from 0 to 1, and what those stand for: its least and greatest values."""
    if np.isnan(values).all():
        raise InputError(f"The outcome {outcome} is blank in every row.")
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return ((values - low) / (high - low or 1)).astype(np.float32), (low, high)


def _graph(
    edges: Source, settings: Settings, units: Units, directed: bool
) -> tuple[Graph, np.ndarray | None]:
    """Every edge of any time, and if the table gives times, when each exists: bool [T, E]."""
    ids, times = units.ids, units.times
    sources, targets, when = read_edges(edges, settings.read, units)
    graph = Graph.from_edges(sources, targets, len(ids), directed=directed)
    if when is None:
        return graph, None
    steps = times.get_indexer(when)
    if (steps < 0).any():
        raise InputError(
            f"{(steps < 0).sum():,} edges have a time that the units table lacks, such as "
            f"{when[steps < 0].iloc[0]}. List each edge at each of the units' times at "
            "which it exists, or leave the column out."
        )
    keys = np.array([1, len(ids)]) @ graph.edge_index()
    present, is_edge = np.zeros((len(times), len(keys)), bool), sources != targets
    for start, end in [(sources, targets), (targets, sources)][: 2 - directed]:
        present[steps[is_edge], np.searchsorted(keys, (end * len(ids) + start)[is_edge])] = True
    return graph, present


def _first_step(treated: np.ndarray, measured: np.ndarray, treatment: str, outcome: str) -> int:
    """The earliest step in which a policy can assign treatment.

    The g-formula starts from the first outcomes. If treatment may have moved them, then that
    treatment is history too, and only later changes show what treatment does.
    """
    is_followed = len(treated) > 1 and not np.isnan(measured).any()
    if not (is_followed and treated[0].any() and np.ptp(measured[0])):
        return 0
    if (treated != treated[0]).any(axis=0).sum() < FEWEST_IN_GROUP:
        raise Unanswerable(
            f"Under {FEWEST_IN_GROUP} units' {treatment} changes after the first time point, so "
            f"the first {outcome} may already hold its effect. If it was measured before "
            f"treatment, set {treatment} to 0 at the first time; if not, add an earlier time."
        )
    return 1


def _regime(
    settings: PolicySettings,
    graph: Graph,
    treated: np.ndarray,
    present: np.ndarray | None,
    first: int,
) -> tuple[str, tuple[int, ...], np.ndarray]:
    """How treatment cuts edges, when a policy assigns it, and the edges of each step."""
    changes = tuple(np.flatnonzero(np.diff(treated, axis=0, prepend=0).any(axis=1)).tolist())
    usual = tuple(step for step in changes if step >= first) or (0,)
    redraws = tuple(sorted({time - 1 for time in settings.redraw_times})) or usual
    if redraws[0] < first:
        raise InputError(
            "Setting policy.redraw_times must start at 2 or later here: the first time point's "
            "treatment and outcome are where every policy starts from."
        )
    if redraws[-1] >= len(treated):
        raise InputError(
            f"Setting policy.redraw_times counts time points from 1 to {len(treated)}; "
            f"got {redraws[-1] + 1}."
        )
    if present is not None:
        return matching_rule(settings.cuts, graph, treated, changes, present), redraws, present
    cuts = "none" if settings.cuts == "auto" else settings.cuts
    if cuts != "none" and len(treated) == 1:
        raise InputError("Setting policy.cuts needs a panel: a time column in the units table.")
    return cuts, redraws, edges_under(cuts, graph, treated, changes)
