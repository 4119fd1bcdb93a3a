"""Reads a study from a user's own tables."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import OwnTable, Role, Taken
from spillover_graphlib.tabular.names import find_column, no_such_column
from spillover_training.data.units import Units, read_edges, read_units
from spillover_training.effects.designs.clusters import Clusters, find_clusters
from spillover_training.effects.inputs import Input, as_groups, find_placebo
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.request import Request
from spillover_training.effects.study import check_answerable

RowsWhere: TypeAlias = Callable[[pd.DataFrame, str], tuple[np.ndarray, frozenset[str]]]
"""Gives the rows that meet a condition in SQL, and the columns that it reads."""


def open_units(settings: Settings, request: Request) -> OwnTable:
    assert request.units is not None
    named = settings.read.key or "id", request.treatment, request.outcome
    return OwnTable(request.units, settings.read, [*map(str, named), *(request.covariates or ())])


def from_tables(
    settings: Settings,
    request: Request,
    rows_where: RowsWhere | None = None,
    units: OwnTable | None = None,
) -> Input:
    """Rows without a treatment or an outcome, or outside `--where`, are no units.

    They stay in the graph. `units` is the request's table, if that is open already.
    """
    units = units or open_units(settings, request)
    treatment, outcome, edges = str(request.treatment), str(request.outcome), request.edges
    named = treatment, outcome, request.covariates
    others = {
        request.weights: Role.WEIGHT,
        request.probability: Role.PROBABILITY,
        request.peer_treatment: Role.PEER_TREATMENT,
    }
    given = read_units(
        units,
        settings.read,
        *named,
        linked=edges is not None,
        cluster=request.cluster,
        others={name: role for name, role in others.items() if name},
    )
    chosen, groups, read = choose_rows(given.table, request, rows_where)
    arms, results = given.treated, given.measured
    assigned = ~np.isnan(arms)
    weights = _numbers(given.table, request.weights, "weights", chosen & assigned, np.inf)
    chances = _numbers(given.table, request.probability, "probability", assigned, 1)
    if weights is not None:
        chosen &= weights > 0
    if chances is not None:
        chosen &= _could_go_either_way(arms, chances, str(request.probability))
    node = np.flatnonzero(chosen & ~np.isnan(arms) & ~np.isnan(results))
    treated = arms[node] == 1
    check_answerable(node, treated, results[node], "units with an outcome")
    graph, exposure, expected = None, np.full(len(arms), np.nan), None
    if edges is not None:
        sources, targets, _ = read_edges(edges, settings.read, given)
        graph = Graph.from_edges(sources, targets, len(arms), directed=request.directed)
        if not len(graph.indices):
            raise InputError("The edges table joins no two units. Fill it in, or drop --edges.")
        passed_on = given.table.frame[request.peer_treatment or treatment].to_numpy(np.float64)
        exposure = _neighbour_means(graph, passed_on)
        if chances is not None and not request.peer_treatment:
            expected = _neighbour_means(graph, np.where(assigned, chances, np.nan))[node]
    clusters, traits = _clusters(given, request.cluster)
    nodes = given.covariates(exempt=traits)
    seen = Observations(
        nodes=nodes,
        graph=graph,
        node=node,
        treated=treated,
        outcome=results[node],
        exposure=exposure[node],
        units=pd.DataFrame(index=range(len(node))),
        clusters=clusters,
        arms=np.where(chosen, arms, np.nan),
    )
    design = {
        "weights": None if weights is None else weights[node],
        "probability": None if chances is None else chances[node],
        "expected_exposure": expected,
    }
    facts = given.facts() | {
        "source": "table",
        "treatment": treatment,
        "outcome": outcome,
        "weights": request.weights,
        "probability": request.probability,
        "incomplete_rows": int(chosen.sum()) - len(node),
        "selects_on_outcome": [outcome] * (outcome in read),
        "incomplete_covariates": [name for name in nodes if nodes[name].isna().any()],
    }
    return Input(
        seen=seen,
        ids=pa.table({"unit_id": given.ids.take(node).cast(pa.string())}),
        limits=(seen.outcome.min(), seen.outcome.max()),
        placebo=settings.effects.placebo and find_placebo(settings.effects.placebo, nodes),
        groups=None if groups is None else as_groups(groups.iloc[node], str(request.by)),
        design=design,
        facts=facts,
    )


def _numbers(
    table: Taken, name: str | None, option: str, needed: np.ndarray, most: float
) -> np.ndarray | None:
    """A column whose values must lie from 0 to `most` in the `needed` rows."""
    if name is None:
        return None
    values = table.frame[name].to_numpy(np.float64)
    if wrong := np.count_nonzero(
        needed & ~((values >= 0) & (values <= most) & np.isfinite(values))
    ):
        limits = "from 0 to 1" if most == 1 else "of 0 or more"
        raise InputError(
            f"--{option} needs a number {limits} for every unit, and {wrong:,} have none in "
            f"{name}. Correct them, or remove those rows."
        )
    return values


def _could_go_either_way(arms: np.ndarray, chances: np.ndarray, name: str) -> np.ndarray:
    if wrong := np.count_nonzero(chances == 1 - arms):
        raise InputError(
            f"{wrong:,} units are in an arm that {name} gives no chance. --probability is the "
            "chance of being treated, whichever arm the unit is in."
        )
    return (chances > 0) & (chances < 1)


def _neighbour_means(graph: Graph, values: np.ndarray) -> np.ndarray:
    """Over the neighbours whose value is known; NaN without any."""
    sums, known = graph.neighbour_sums(
        np.column_stack([np.nan_to_num(values), ~np.isnan(values)])
    ).T
    return sums / np.where(known > 0, known, np.nan).astype(np.float64)


def choose_rows(
    table: Taken, request: Request, rows_where: RowsWhere | None
) -> tuple[np.ndarray, "pd.Series | None", frozenset[str]]:
    """The rows that meet `--where`, the column of `--by`, and the names of all that they read."""
    frame, chosen, read = table.frame, np.ones(len(table.frame), bool), frozenset[str]()
    if request.where is not None:
        assert rows_where is not None
        chosen, read = rows_where(frame, request.where)
    if request.by is None:
        return chosen, None, read
    if (by := find_column(request.by, list(frame), table.origin)) is None:
        raise no_such_column(request.by, list(frame), table.origin)
    return chosen, frame[by], read | {by}


def _clusters(given: Units, named: str | None) -> tuple[Clusters | None, list[str]]:
    """The clusters, whose labels stop being covariates, and the covariates that describe them."""
    table = given.table
    names = table.having(Role.COVARIATE, Role.CLUSTER, Role.UNUSED)
    columns = table.frame[[name for name in names if not table.readings[name].part_of]]
    if named and (named := find_column(named, list(columns), table.origin)) is None:
        raise InputError("--cluster must name a column other than the treatment and the outcome.")
    clusters = find_clusters(columns, given.treated, named)
    if clusters is None:
        return None, []
    if named and not given.chosen:
        table.recast(named, Role.COVARIATE)
    for name in clusters.labels:
        table.recast(name, Role.CLUSTER)
    if not clusters.assigned:
        return clusters, []
    values = table.frame[table.having(Role.COVARIATE)].groupby(clusters.codes).nunique()
    return clusters, [name for name in values if values[name].max() <= 1]
