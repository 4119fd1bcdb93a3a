"""Reads a study from a user's own tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import Role, Source
from spillover_graphlib.tabular.names import find_column
from spillover_training.data.units import Units, read_edges, read_units
from spillover_training.effects.designs.clusters import Clusters, find_clusters
from spillover_training.effects.inputs import Input, find_placebo
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.study import check_answerable


def from_tables(
    settings: Settings,
    units: Source,
    edges: "Source | None",
    treatment: str,
    outcome: str,
    covariates: Sequence[str] | None,
    directed: bool,
    cluster: str | None = None,
) -> Input:
    """Rows without a treatment or an outcome are no units, but stay in the graph."""
    linked = edges is not None
    given = read_units(
        units, settings.read, treatment, outcome, covariates, linked=linked, cluster=cluster
    )
    arms, results = given.treated, given.measured
    node = np.flatnonzero(~np.isnan(arms) & ~np.isnan(results))
    treated = arms[node] == 1
    check_answerable(node, treated, results[node], "units with an outcome")
    graph, exposure = None, np.full(len(arms), np.nan)
    if edges is not None:
        sources, targets, _ = read_edges(edges, settings.read, given)
        graph = Graph.from_edges(sources, targets, len(arms), directed=directed)
        if not len(graph.indices):
            raise InputError("The edges table joins no two units. Fill it in, or drop --edges.")
        exposed, known = graph.neighbour_sums(np.column_stack([arms == 1, ~np.isnan(arms)])).T
        np.divide(exposed, known, out=exposure, where=known > 0)
    clusters, traits = _clusters(given, cluster)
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
        arms=arms,
    )
    facts = given.facts() | {
        "source": "table",
        "treatment": treatment,
        "outcome": outcome,
        "incomplete_rows": len(arms) - len(node),
        "incomplete_covariates": [name for name in nodes if nodes[name].isna().any()],
    }
    return Input(
        seen=seen,
        ids=pa.table({"unit_id": given.ids.take(node).cast(pa.string())}),
        limits=(seen.outcome.min(), seen.outcome.max()),
        placebo=settings.effects.placebo and find_placebo(settings.effects.placebo, nodes),
        facts=facts,
    )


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
