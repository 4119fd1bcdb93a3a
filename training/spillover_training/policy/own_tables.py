"""A study from a user's own tables of units and edges."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.policy import PolicySettings
from spillover_graphlib.tabular import Source, binary, read_table
from spillover_graphlib.tabular.names import normalise
from spillover_training.data.network import check_units, number_edges
from spillover_training.policy.quarantine import edges_under, matching_rule
from spillover_training.policy.study import FEWEST_IN_GROUP, Course, Study, covariate_tables

MOST_STEPS = 200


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
    roles = ["id", "time", treatment, outcome, *(covariates or ())]
    if len({normalise(name) for name in roles}) < len(roles):
        raise InputError(
            "The treatment, the outcome and each covariate must be a different column, and none "
            "of them `id` or `time`."
        )
    frame = read_table(
        units,
        settings.read,
        required=[name for name in roles if name != "time"],
        text=["id"],
        times=["time"],
        rest=covariates is None,
    )
    links = read_table(
        edges,
        settings.read,
        required=["source", "target"],
        text=["source", "target"],
        times=["time"],
        rest=False,
    )
    frame, ids, times = _in_order(frame)
    shape = len(times), len(ids)
    treated = binary(frame[treatment]).astype(np.float32).reshape(shape)
    if blanks := int(np.isnan(treated).sum()):
        raise InputError(
            f"{blanks:,} rows have no {treatment}. Neighbours' treatments matter too, so every "
            "unit needs one, even without an outcome."
        )
    measured, bounds = _scaled(frame[outcome])
    measured = measured.reshape(shape)
    graph, present = _graph(links, ids, times, directed)
    first = _first_step(treated, measured, treatment, outcome)
    cuts, redraws, present = _regime(settings.policy, graph, treated, present, first)
    others = frame.drop(columns=roles[:4], errors="ignore")
    return Study(
        graph=graph,
        covariates=covariate_tables(others, len(times)),
        observed=Course(treated, measured, present),
        treatment=treatment,
        outcome=outcome,
        bounds=bounds,
        directed=directed,
        cuts=cuts,
        redraws=redraws,
    )


def _in_order(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index, pd.Index]:
    """The rows by time and then id, so that the table's own order changes nothing."""
    check_units(frame, ["id", "time"] if "time" in frame else ["id"])
    nodes, ids = pd.factorize(frame["id"].astype("string[pyarrow]"), sort=True)
    steps, times = pd.factorize(frame.get("time", np.zeros(len(frame))), sort=True)
    if len(times) > 1 and len(frame) == len(ids):
        raise InputError(
            "The units table has a time column but only one row for each id. A panel needs a row "
            "for every id at every time; for one time point, rename or remove that column."
        )
    if len(times) > MOST_STEPS:
        raise InputError(
            f"The panel has {len(times):,} time points, and at most {MOST_STEPS} are supported. "
            "Group them into longer steps."
        )
    if gaps := len(ids) * len(times) - len(frame):
        raise InputError(
            f"The panel lacks {gaps:,} rows, for example of id {ids[np.bincount(nodes).argmin()]}. "
            "It needs a row for every id at every time."
        )
    return frame.iloc[np.argsort(steps * len(ids) + nodes)], ids.astype(object), pd.Index(times)


def _scaled(outcome: pd.Series) -> tuple[np.ndarray, tuple[float, float]]:
    """The outcome from 0 to 1, and what those stand for: its least and greatest values."""
    is_number = pd.api.types.is_numeric_dtype(outcome)
    values = outcome.to_numpy(np.float64, na_value=np.nan) if is_number else binary(outcome)
    if np.isinf(values).any():
        raise InputError(
            f"The outcome {outcome.name} holds infinite values. Blank or replace them."
        )
    if np.isnan(values).all():
        raise InputError(f"The outcome {outcome.name} is blank in every row.")
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return ((values - low) / (high - low or 1)).astype(np.float32), (low, high)


def _graph(
    links: pd.DataFrame, ids: pd.Index, times: pd.Index, directed: bool
) -> tuple[Graph, np.ndarray | None]:
    """Every edge of any time, and if the table gives times, when each exists: bool [T, E]."""
    sources, targets = number_edges(links, ids)
    graph = Graph.from_edges(sources, targets, len(ids), directed=directed)
    if "time" not in links or len(times) == 1:
        return graph, None
    steps = times.get_indexer(links["time"])
    if (steps < 0).any():
        raise InputError(
            f"{(steps < 0).sum():,} edges have a time that the units table lacks, such as "
            f"{links['time'][steps < 0].iloc[0]}. List each edge at each of the units' times at "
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
