"""Reads a study from a user's own tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings import Settings
from spillover_graphlib.tabular import Source, binary, read_table
from spillover_graphlib.tabular.names import normalise
from spillover_training.data.network import check_units, number_edges
from spillover_training.effects.inputs import Input, find_placebo
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.study import check_answerable

_DATE = r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([T ]\d.*)?"
_MOST_WAVES = 12
"""Up to this many different dates are categories, as a survey's waves should be."""


def from_tables(
    settings: Settings,
    units: Source,
    edges: "Source | None",
    treatment: str,
    outcome: str,
    covariates: Sequence[str] | None,
    directed: bool,
) -> Input:
    """Rows without a treatment or an outcome are no units, but stay in the graph."""
    named = [treatment, outcome, *(covariates or ())]
    if len({normalise(name) for name in ["id", *named]}) <= len(named):
        raise InputError(
            "The id, the treatment, the outcome and each covariate must be different columns; "
            f"got {', '.join(['id', *named])}."
        )
    required = named if edges is None else ["id", *named]
    frame = read_table(
        units, settings.read, required=required, text=["id"], rest=covariates is None
    )
    if "id" not in frame:
        frame["id"] = np.arange(1, len(frame) + 1).astype(str)
    check_units(frame)
    if dates := _date_columns(frame.drop(columns=["id", treatment, outcome]), settings):
        frame[dates] = read_table(frame[dates], settings.read, times=dates)[dates]
    ids = pa.array(frame["id"], pa.string())
    order = pc.sort_indices(ids).to_numpy()
    frame, ids = frame.iloc[order].reset_index(drop=True), ids.take(order)

    arms, results = binary(frame[treatment]), _numbers(frame[outcome])
    node = np.flatnonzero(~np.isnan(arms) & ~np.isnan(results))
    treated = arms[node] == 1
    check_answerable(node, treated, results[node], "units with an outcome")
    graph, exposure = None, np.full(len(frame), np.nan)
    if edges is not None:
        graph = _read_graph(settings, edges, pd.Index(frame["id"]), directed)
        exposed, known = graph.neighbour_sums(np.column_stack([arms == 1, ~np.isnan(arms)])).T
        np.divide(exposed, known, out=exposure, where=known > 0)
    nodes = frame.drop(columns=["id", treatment, outcome])
    _refuse_copies(nodes, node, results)
    seen = Observations(
        nodes=nodes,
        graph=graph,
        node=node,
        treated=treated,
        outcome=results[node],
        exposure=exposure[node],
        units=pd.DataFrame(index=range(len(node))),
    )
    facts = {
        "source": "table",
        "treatment": treatment,
        "outcome": outcome,
        "incomplete_rows": len(frame) - len(node),
        "incomplete_covariates": [name for name in nodes if nodes[name].isna().any()],
    }
    return Input(
        seen=seen,
        ids=pa.table({"unit_id": ids.take(node)}),
        limits=(seen.outcome.min(), seen.outcome.max()),
        placebo=settings.effects.placebo and find_placebo(settings.effects.placebo, nodes),
        facts=facts,
    )


def _date_columns(covariates: pd.DataFrame, settings: Settings) -> list[str]:
    """Those that hold dates, which as categories would be too rare to adjust for."""
    as_text = set(map(normalise, settings.read.text_columns))
    return [
        name
        for name in covariates
        if not pd.api.types.is_numeric_dtype(covariates[name])
        and normalise(name) not in as_text
        and covariates[name].dropna().head(100).str.fullmatch(_DATE).mean() > 0.9
        and covariates[name].nunique() > _MOST_WAVES
    ]


def _refuse_copies(nodes: pd.DataFrame, node: np.ndarray, outcome: np.ndarray) -> None:
    """Adjusting for the outcome on another scale, such as its log, would erase any effect."""
    rows = node[:: len(node) // 20_000 + 1]
    rows = rows[np.argsort(outcome[rows])]
    steps = np.sign(np.diff(outcome[rows]))
    for name, column in nodes.select_dtypes(["number", "bool"]).items():
        signs = np.sign(np.diff(column.to_numpy(np.float64)[rows].clip(-1e300, 1e300)))
        if steps.any() and ((signs == steps).all() or (signs == -steps).all()):
            raise InputError(
                f"The covariate {name} is the outcome on another scale, and adjusting for it would "
                "erase any effect. Remove it, or list the others with --covariates."
            )


def _read_graph(settings: Settings, edges: Source, ids: pd.Index, directed: bool) -> Graph:
    ends = ["source", "target"]
    frame = read_table(edges, settings.read, required=ends, text=ends, rest=False)
    graph = Graph.from_edges(*number_edges(frame, ids), len(ids), directed=directed)
    if not len(graph.indices):
        raise InputError("The edges table joins no two units. Fill it in, or leave --edges out.")
    return graph


def _numbers(series: pd.Series) -> np.ndarray:
    """An outcome as floats: numbers, or yes and no."""
    if not pd.api.types.is_numeric_dtype(series):
        try:
            return binary(series)
        except InputError:
            texts = series.dropna().astype(str)
            words = texts[pd.to_numeric(texts, errors="coerce").isna()]
            raise InputError(
                f"The outcome {series.name} must hold numbers, or yes and no, but it holds "
                f"{(words if len(words) else texts).iloc[0]!r}. Recode it, or leave the cell blank."
            ) from None
    values = series.to_numpy(np.float64, na_value=np.nan)
    if np.isinf(values).any():
        raise InputError(f"The outcome {series.name} holds infinite values. Blank or replace them.")
    return values
