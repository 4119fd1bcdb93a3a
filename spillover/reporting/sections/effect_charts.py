"""The charts of the report's part on effects."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from spillover.reporting.blocks import new_figure
from spillover.reporting.figures import FAINT, INK, MUTED, PALE, PALETTE

AIPW, WITHIN = "cross_fitted_aipw", "imputation"
_SHOWN_COVARIATES = 20
_ESTIMATORS = {
    WITHIN: "authors with themselves",
    "later_exposure": "later exposure",
    "placebo": "earlier outcome",
    AIPW: "cross-fitted AIPW",
    f"{AIPW}_untrimmed": "the same, untrimmed",
    "aipw": "textbook AIPW",
    "ipw": "IPW",
    "dgrl": "graph network (DGRL)",
    "drl": "network (DRL)",
    "matching_caliper": "matching within a caliper",
    "matching_replacement": "matching with replacement",
}
_ESTIMANDS = {"ate": "On average", "att": "Among the treated"}


def event_study(spans: pd.DataFrame, outcome: str) -> Figure:
    figure = new_figure(3.0)
    axes = figure.subplots()
    days = spans["event_time"]
    colours = np.where(days > 0, PALETTE[0], PALETTE[5]).tolist()
    axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.axvline(0, color=MUTED, linewidth=0.8, linestyle=":")
    axes.vlines(days, spans["ci_low"], spans["ci_high"], colours)
    axes.scatter(days, spans["estimate"], color=colours, zorder=3)
    axes.set(xlabel="Days from the author's treatment", ylabel=f"Change in {outcome}")
    return figure


def _short(names: pd.Series | pd.Index) -> list[str]:
    return [name if len(name) < 40 else f"{name[:38]}…" for name in names]


def estimator_forest(pooled: pd.DataFrame, outcome: str) -> Figure:
    """Estimates of the same thing stand together, under a heading."""
    # Embeddings multiply the textbook estimators by three; the table has them all.
    rows = pooled[~pooled["estimator"].str.endswith(("_node2vec", "_gnn", "_in_sample"))]
    names = rows["estimator"].replace(_ESTIMATORS).str.replace("_", " ")
    groups = rows["estimand"].map(_ESTIMANDS)
    rows = rows.assign(
        label=names.where(groups.notna(), rows["estimand"]),
        group=groups.fillna("Among those with neighbours"),
        late=~rows["estimator"].str.startswith((AIPW, WITHIN)),
    ).sort_values("late", kind="stable")
    rows.loc[rows["estimator"].isin(["placebo", "later_exposure"]), "group"] = "Should be zero"
    order = [*_ESTIMANDS.values(), "Among those with neighbours", "Should be zero"]
    lines = []
    for group in order:
        if members := rows[rows["group"] == group].to_dict("records"):
            lines += [{"label": group, "headline": False}, *members]
    shown = pd.DataFrame(lines)
    figure = forest(shown, shown["label"], shown["headline"], outcome)
    for label in figure.axes[0].get_yticklabels():
        if label.get_text() in order:
            label.set(fontweight="bold", color=INK)
    return figure


def forest(rows: pd.DataFrame, labels: pd.Series, stressed: pd.Series, outcome: str) -> Figure:
    figure = new_figure(0.9 + 0.24 * len(rows))
    axes = figure.subplots()
    places, colours = np.arange(len(rows)), np.where(stressed, PALETTE[0], PALETTE[5]).tolist()
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.hlines(places, rows["ci_low"], rows["ci_high"], colours)
    axes.scatter(rows["estimate"], places, color=colours, zorder=3)
    axes.set_yticks(places, _short(labels))
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel=f"Change in {outcome}", ylim=(len(rows) - 0.5, -0.5))
    return figure


def love_plot(balance: pd.DataFrame) -> Figure:
    gaps = balance.pivot_table("smd", "covariate", "stage").abs()
    matching = "matching" if "matching" in gaps else "matching_replacement"
    gaps = gaps.reindex(columns=["before", matching, AIPW])
    worst = gaps[["before", AIPW]].max(axis=1).nlargest(_SHOWN_COVARIATES)
    gaps = gaps.loc[worst.index].sort_values("before", kind="stable")
    figure = new_figure(1.2 + 0.22 * len(gaps))
    axes = figure.subplots()
    places = np.arange(len(gaps))
    axes.axvspan(0, 0.1, color=FAINT)
    for stage, label, marker, colour in (
        ("before", "Before", "o", PALETTE[1]),
        (matching, "After " + matching.replace("_", " with "), "x", PALETTE[5]),
        (AIPW, "With AIPW's weights", "o", PALETTE[0]),
    ):
        if stage != matching or gaps[stage].notna().any():
            axes.plot(gaps[stage], places, marker, color=colour, label=label, clip_on=False)
    axes.set_yticks(places, _short(gaps.index))
    axes.grid(axis="y")
    axes.set_xlabel("Absolute standardised mean difference")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def overlap_plot(bands: pd.DataFrame) -> Figure:
    figure = new_figure(2.8)
    axes = figure.subplots()
    edges = [*bands["propensity_from"], bands["propensity_to"].max()]
    for column, label, colour in (
        ("control_units", "Controls", PALETTE[1]),
        ("treated_units", "Treated", PALETTE[0]),
    ):
        shares = 100 * bands[column] / bands[column].sum()
        axes.stairs(shares, edges, fill=True, alpha=0.55, color=colour, label=label)
    axes.set(xlabel="Estimated chance of treatment", ylabel="% of the arm")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def sensitivity_curve(bounds: pd.DataFrame) -> Figure:
    figure = new_figure(2.8)
    axes = figure.subplots()
    for kind, colour, label in (
        ("ci_", PALE, "With sampling error"),
        ("", PALETTE[0], "Effects that the data allow"),
    ):
        ends = bounds[f"{kind}low"], bounds[f"{kind}high"]
        axes.fill_between(bounds["strength"], *ends, color=colour, label=label)
    axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.set(xlabel="Strength of hidden confounding, Γ", ylabel="Effect")
    figure.legend(loc="outside upper center", ncols=2, reverse=True)
    return figure
