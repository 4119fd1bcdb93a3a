"""The charts of a panel's effects."""

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from spillover.reporting.blocks import new_figure
from spillover.reporting.figures import MUTED, PALETTE
from spillover.reporting.sections.effect_charts import WITHIN, forest

NOT_YET = "group_time_not_yet_treated"
ESTIMATORS = {
    WITHIN: "imputation",
    f"{WITHIN}_without_varying": "imputation, no varying covariates",
    NOT_YET: "group-time, against not yet treated",
    "group_time_never_treated": "group-time, against never treated",
    "group_time_cross_sections": "group-time, as cross-sections",
}
_SINCE = "Periods since the treatment began"
_NAMED_COHORTS = 8


def event_study(events: pd.DataFrame, outcome: str) -> Figure:
    figure = _with_zero_lines(outcome)
    axes = figure.axes[0]
    for estimator, shift, colour in ((WITHIN, -0.08, PALETTE[0]), (NOT_YET, 0.08, PALETTE[1])):
        if len(rows := events[events["estimator"] == estimator]):
            times = rows["event_time"] + shift
            axes.vlines(times, rows["ci_low"], rows["ci_high"], colour)
            axes.plot(times, rows["estimate"], "o", color=colour, label=ESTIMATORS[estimator])
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def cohort_paths(cells: pd.DataFrame, outcome: str) -> Figure:
    """A line for each cohort, from dark for the earliest to light for the latest."""
    figure = _with_zero_lines(outcome)
    cells = cells[cells["estimator"] == NOT_YET].dropna(subset="event_time")
    cohorts = dict(list(cells.sort_values("event_time").groupby("cohort")))
    names = sorted(cohorts, key=time_order)
    for place, name in enumerate(names):
        is_named = len(names) <= _NAMED_COHORTS or place in (0, len(names) - 1)
        figure.axes[0].plot(
            *(cohorts[name][column] for column in ("event_time", "estimate")),
            marker="o",
            markersize=3,
            color=colormaps["viridis"](0.85 * place / max(len(names) - 1, 1)),
            label=name if is_named else None,
        )
    figure.legend(loc="outside right upper", title="First treated")
    return figure


def estimator_forest(effects: pd.DataFrame, outcome: str) -> Figure:
    rows = effects[effects["estimand"] == "att"].set_index("estimator")
    rows = rows.loc[[name for name in ESTIMATORS if name in rows.index]]
    return forest(rows, rows.index.to_series().map(ESTIMATORS), rows["headline"], outcome)


def time_order(time: str) -> float:
    """A key that sorts a panel's times, which are numbers or ISO dates."""
    try:
        return float(time)
    except ValueError:
        return pd.Timestamp(time).timestamp()


def _with_zero_lines(outcome: str) -> Figure:
    figure = new_figure(3.2)
    axes = figure.subplots()
    axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.axvline(-0.5, color=MUTED, linewidth=0.8, linestyle=":")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=_SINCE, ylabel=f"Change in {outcome}")
    return figure
