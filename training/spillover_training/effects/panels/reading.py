"""Reads a panel from a user's table, whose rows may come in any order and need not be complete."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import OwnTable, Role, Taken
from spillover_graphlib.tabular.kinds import Kind
from spillover_graphlib.tabular.names import names_a_key, normalise
from spillover_graphlib.tabular.roles import Reading
from spillover_training.effects.from_tables import RowsWhere, choose_rows
from spillover_training.effects.inputs import as_groups
from spillover_training.effects.panels.columns import OtherColumns
from spillover_training.effects.panels.layout import Layout
from spillover_training.effects.panels.panel import Panel
from spillover_training.effects.panels.timing import Timing
from spillover_training.effects.request import Request


def is_panel(table: OwnTable, settings: ReadSettings) -> bool:
    """Whether the table has a time column, and ids that repeat."""
    return _key_and_time(table, settings) is not None


def read_panel(
    table: OwnTable, settings: ReadSettings, request: Request, rows_where: RowsWhere | None
) -> tuple[Panel, pd.Categorical | None, dict[str, Any]]:
    """The panel, each unit's group of `--by`, and facts for the summary.

    Rows outside `--where` still show when a unit's treatment began.
    """
    key, time = _key_and_time(table, settings, known=True) or ("", "")
    treatment, outcome, chosen = str(request.treatment), str(request.outcome), request.covariates
    cluster = request.cluster and table.require(request.cluster)
    taken = table.take(_roles(table, settings, request, key, time))
    taken.frame[key] = _ids(table, key)
    layout = Layout.of(taken.frame[key], taken.frame[time], table.origin)
    timing = _timing(table, treatment, layout, taken)
    taken.readings = {key: Reading(key, Role.KEY, Kind.ID, 0)} | taken.readings
    keep, labels, read = choose_rows(taken, request, rows_where)

    others = OtherColumns(taken, layout, timing, None if cluster == key else cluster)
    if chosen is None:
        others.refuse_outcomes(outcome)
    fixed, varying, complete = others.covariates(chosen=chosen is not None)
    results, listed = layout.grid(taken.frame[outcome].to_numpy(np.float64)), layout.grid(keep, 0)
    usable, measured = listed & timing.usable & complete, ~np.isnan(results)
    results[~measured] = 0
    panel = Panel(
        times=layout.names,
        outcome=results,
        seen=usable & measured,
        blank=usable & ~measured,
        start=others.timing.start,
        dated=others.timing.dated,
        fixed=fixed,
        varying=varying,
        cluster=others.cluster,
    )
    facts = others.facts | {
        "source": "table",
        "treatment": treatment,
        "outcome": outcome,
        "where": request.where,
        "by": request.by,
        "key": key,
        "treatment_is_start": taken.readings[treatment].kind != Kind.FLAG,
        "columns": taken.facts("units"),
        "selects_on_outcome": [outcome] * (outcome in read),
        "switched_off_rows": int(np.count_nonzero(listed & timing.switched_off)),
        "incomplete_rows": int(np.count_nonzero(listed & ~timing.switched_off & ~panel.seen)),
    }
    return panel, None if labels is None else _groups(layout, labels.where(keep)), facts


def _roles(
    table: OwnTable, settings: ReadSettings, request: Request, key: str, time: str
) -> dict[str, Role]:
    """The role of each column but the id and the treatment, which are read by themselves."""
    treatment, outcome = str(request.treatment), str(request.outcome)
    named = [key, time, *map(table.require, (treatment, outcome, *(request.covariates or ())))]
    if len(set(named)) < len(named):
        raise InputError(
            "The id, the time, the treatment, the outcome and each covariate must be different "
            f"columns; got {', '.join(named)}."
        )
    roles = {time: Role.TIME, outcome: Role.OUTCOME} | dict.fromkeys(named[4:], Role.COVARIATE)
    if (cluster := request.cluster and table.require(request.cluster)) in named[1:4]:
        raise InputError("--cluster must name a group of units, such as their state.")
    if cluster and cluster not in named:
        roles[cluster] = Role.CLUSTER
    ignored = set(map(normalise, settings.ignore_columns))
    others = [
        n for n in table.columns if n not in (*named, cluster) and normalise(n) not in ignored
    ]
    rest = Role.COVARIATE if request.covariates is None else Role.UNUSED
    return roles | dict.fromkeys(others, rest)


def _groups(layout: Layout, labels: pd.Series) -> pd.Categorical:
    if (by_unit := layout.by_unit(labels)) is None:
        raise InputError(
            f"In a panel, --by needs a group that each unit stays in, and {labels.name} changes "
            "within some. Use its value from before the treatment."
        )
    return as_groups(by_unit, str(labels.name))


def _key_and_time(
    table: OwnTable, settings: ReadSettings, *, known: bool = False
) -> tuple[str, str] | None:
    """The two columns that make a table a panel. If it is `known` to be one, less is checked."""
    time = table.require(settings.time) if settings.time else table.find("time")
    if time is None:
        return None
    columns = table.columns
    rows = len(columns[time])
    if key := table.require(settings.key) if settings.key else table.find("id"):
        first = columns[key][:10_000]
        repeats = known or any(_distinct(ids) < _filled(ids) for ids in (first, columns[key]))
        return (key, time) if repeats or settings.time else None
    # A column such as user_id may also group a cross-section, so it must fill much of the grid.
    periods = _distinct(columns[time])
    for key in columns:
        if (
            key != time
            and names_a_key(key)
            and rows <= _distinct(columns[key]) * periods <= 3 * rows
        ):
            pairs = pa.table([columns[key], columns[time]], ["key", "time"]).to_pandas()
            if pairs["key"].dropna().duplicated().any() and not pairs.duplicated().any():
                return key, time
    if settings.time:
        raise InputError(f"{table.origin} has no column 'id'. Name its units' ids with read.key.")
    return None


def _distinct(column: pa.ChunkedArray) -> int:
    return len(pc.unique(column).drop_null())


def _filled(column: pa.ChunkedArray) -> int:
    return len(column) - column.null_count


def _ids(table: OwnTable, key: str) -> pd.Series:
    """Whole numbers are exact as they are, and much quicker to number than their text."""
    if pa.types.is_integer((column := table.columns[key]).type):
        return column.to_pandas().rename(key)
    return table.take({key: Role.KEY}).frame[key]


def _timing(table: OwnTable, treatment: str, layout: Layout, taken: Taken) -> Timing:
    """The treatment says whether each row is treated, or else when each unit's treatment began."""
    try:
        given = table.take({treatment: Role.TREATMENT})
        timing: Timing | None = Timing.of_rows(layout, given.frame[treatment])
    except InputError as refusal:
        try:
            given = table.take({treatment: Role.TIME})
        except InputError:
            raise refusal from None
        starts = layout.by_unit(given.frame[treatment], strict=True)
        if starts is None or (timing := Timing.of_starts(layout, starts)) is None:
            raise InputError(
                f"{refusal} In a panel it may also hold the time at which each unit's treatment "
                "began, the same in all of a unit's rows, and blank if it never did."
            ) from None
    given.recast(treatment, Role.TREATMENT)
    taken.readings = {treatment: given.readings[treatment]} | taken.readings
    taken.frame[treatment] = given.frame[treatment]
    assert timing is not None
    return timing
