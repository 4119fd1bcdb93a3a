"""The report's part on what a treatment caused, and how far to trust that."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from spillover.reporting.blocks import Answer, Chart, Grid, Part, new_figure
from spillover.reporting.figures import FAINT, INK, MUTED, PALE, PALETTE
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas import effects as tables

_HEADLINE = "cross_fitted_aipw"
_SHOWN_COVARIATES = 20
_METHODS = (
    "Effects were estimated by augmented inverse probability weighting, cross-fitted over {folds} "
    'folds of authors (Chernozhukov et al., "Double/debiased machine learning for treatment and '
    'structural parameters"). Outcomes were predicted by a blend of ridge regression and a '
    'balanced representation network (Shalit, Johansson and Sontag, "Estimating individual '
    'treatment effect: generalization bounds and algorithms"), and treatment by separate models '
    "without the balancing loss. "
    "The 95% intervals allow for repeated authors and, given a graph, for "
    "dependence between neighbours and between those who share one. Sensitivity to hidden "
    'confounding follows Tan, "A Distributional Approach for Causal Inference Using Propensity '
    'Scores".'
)
_UNIT = (
    "A unit is a tweet in its author's own words, with one of its hashtags. It is treated if the "
    "author was exposed to that hashtag beforehand. Sentiment runs from −1 to 1."
)
_ESTIMATORS = {
    _HEADLINE: "cross-fitted AIPW",
    f"{_HEADLINE}_untrimmed": "the same, untrimmed",
    "aipw": "textbook AIPW",
    "ipw": "IPW",
    "dgrl": "graph network (DGRL)",
    "drl": "network (DRL)",
    "matching_caliper": "matching within a caliper",
    "matching_replacement": "matching with replacement",
}
_ESTIMANDS = {"ate": "On average", "att": "Among the treated"}
_ESTIMATES = {
    "study": "Study",
    "estimator": "Estimator",
    "estimand": "Estimand",
    "estimate": "Estimate",
    "ci_low": "From",
    "ci_high": "To",
    "units": "Units",
    "effective_treated": "Effective treated",
    "effective_controls": "Effective controls",
}
_SENSITIVITY = {
    "method": "Method",
    "estimand": "Estimand",
    "strength": "Γ",
    "low": "Least effect",
    "high": "Greatest",
    "ci_low": "Interval from",
    "ci_high": "To",
}
_TESTS = {"method": "Method", "strength": "Γ or E-value", "p_value": "Largest p"}
_LEARNERS = {
    "target": "Predicts",
    "learner": "Learner",
    "weight": "Weight",
    "loss_in_sample": "Loss in sample",
    "loss_out_of_sample": "Out of sample",
}


def part(snapshot: Snapshot, commit: Commit) -> Part:
    facts = commit.facts
    effects, balance, overlap, sensitivity, learners = (
        snapshot.read(table).to_pandas() for table in tables.TABLES if table != tables.UNIT_EFFECTS
    )
    effects = effects.assign(other=effects["estimator"] != _HEADLINE, tag=effects["study"] != "all")
    effects = effects.sort_values(["tag", "study", "other", "estimator", "estimand"])
    pooled = effects[~effects["tag"]]
    balance, overlap, sensitivity = (
        t[t["study"] == "all"] for t in (balance, overlap, sensitivity)
    )
    sensitivity = sensitivity.sort_values(["method", "estimand", "strength"])
    sizes = {"effective_treated": 0, "effective_controls": 0}
    listed = effects[~effects["tag"] | ~effects["other"]].round(sizes)
    is_bound = sensitivity["method"].isin(["manski", "tan"])
    by_tag = [note for note in facts["notes"] if note.startswith("#")]

    blocks: list[str | Chart | Grid] = [_UNIT] if facts["source"] == "tweets" else []
    blocks += [facts["finding"], facts["trust"]]
    blocks.append(" ".join(note for note in facts["notes"] if note not in by_tag))
    blocks.append(
        Chart(
            "The effect by each estimator",
            "With 95% intervals; the headline is dark. IPW weights units by the inverse of their "
            "chance of treatment, and AIPW adds a model of the outcome.",
            _estimator_forest(pooled, facts["outcome"]),
        )
    )
    if len(studies := effects[effects["headline"]]) > 1:
        names = ("#" + studies["study"].str.lstrip("#")).where(studies["tag"], "all hashtags")
        figure = _forest(studies, names, ~studies["tag"], facts["outcome"])
        blocks.append(Chart("The effect of each top hashtag", "With 95% intervals.", figure))
    blocks += [
        *by_tag,
        Chart(
            "Balance before and after adjustment",
            "The covariates on which the arms differ most, before or with the headline's weights. "
            "Within the band, a difference is usually held to be negligible.",
            _love_plot(balance),
        ),
        Chart(
            "Overlap of the arms",
            "Where one arm has no units, the data cannot show an effect.",
            _overlap_plot(overlap.sort_values("propensity_from")),
        ),
        Chart(
            "What hidden confounding could do",
            "Γ is the factor by which something unmeasured multiplies or divides the odds of "
            "treatment; at 1 there is nothing of the kind.",
            _sensitivity_curve(sensitivity.query("method == 'tan' and estimand == 'ate'")),
        ),
        _grid(
            "The estimates",
            "With 95% intervals. The ate is the average effect, and the att that on the treated. "
            "Effective sizes are those of equally weighted samples with the same precision.",
            listed.assign(estimator=listed["estimator"].str.replace("_", " ")),
            _ESTIMATES,
        ),
        _grid(
            "Bounds on the effect",
            "Manski's hold under any confounding, and Tan's up to Γ.",
            sensitivity[is_bound],
            _SENSITIVITY,
        ),
        _grid(
            "Other checks of sensitivity",
            "An E-value is the risk ratio that a confounder needs with both treatment and outcome. "
            "Rosenbaum's p-values, where there are enough matched pairs, are one-sided.",
            sensitivity[~is_bound],
            _TESTS,
        ),
        _grid(
            "The models behind the headline",
            "Root mean squared error for the outcome, and log loss for the treatment, whose "
            "weights are on the log-odds and need not sum to 1.",
            learners.sort_values(["target", "learner"]),
            _LEARNERS,
        ),
    ]
    return Part(
        f"What did {facts['treatment']} do to {facts['outcome']}?",
        blocks,
        [Answer(facts["finding"], facts["trust"])],
        _METHODS.format(folds=commit.settings["effects"]["folds"]),
    )


def _grid(title: str, caption: str, rows: pd.DataFrame, headings: dict[str, str]) -> Grid:
    return Grid(title, caption, rows[list(headings)].rename(columns=headings))


def _short(names: pd.Series | pd.Index) -> list[str]:
    return [name if len(name) < 40 else f"{name[:38]}…" for name in names]


def _estimator_forest(pooled: pd.DataFrame, outcome: str) -> Figure:
    """Estimates of the same thing stand together, under a heading."""
    # Embeddings multiply the textbook estimators by three; the table has them all.
    rows = pooled[~pooled["estimator"].str.endswith(("_node2vec", "_gnn", "_in_sample"))]
    names = rows["estimator"].replace(_ESTIMATORS).str.replace("_", " ")
    groups = rows["estimand"].map(_ESTIMANDS)
    rows = rows.assign(
        label=names.where(groups.notna(), rows["estimand"]),
        group=groups.fillna("Among those with neighbours"),
        late=~rows["estimator"].str.startswith(_HEADLINE),
    ).sort_values("late", kind="stable")
    rows.loc[rows["estimator"] == "placebo", "group"] = "Should be zero"
    order = [*_ESTIMANDS.values(), "Among those with neighbours", "Should be zero"]
    lines = []
    for group in order:
        if members := rows[rows["group"] == group].to_dict("records"):
            lines += [{"label": group, "headline": False}, *members]
    shown = pd.DataFrame(lines)
    figure = _forest(shown, shown["label"], shown["headline"], outcome)
    for label in figure.axes[0].get_yticklabels():
        if label.get_text() in order:
            label.set(fontweight="bold", color=INK)
    return figure


def _forest(rows: pd.DataFrame, labels: pd.Series, stressed: pd.Series, outcome: str) -> Figure:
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


def _love_plot(balance: pd.DataFrame) -> Figure:
    gaps = balance.pivot_table("smd", "covariate", "stage").abs()
    matching = "matching" if "matching" in gaps else "matching_replacement"
    gaps = gaps.reindex(columns=["before", matching, _HEADLINE])
    worst = gaps[["before", _HEADLINE]].max(axis=1).nlargest(_SHOWN_COVARIATES)
    gaps = gaps.loc[worst.index].sort_values("before", kind="stable")
    figure = new_figure(1.2 + 0.22 * len(gaps))
    axes = figure.subplots()
    places = np.arange(len(gaps))
    axes.axvspan(0, 0.1, color=FAINT)
    for stage, label, marker, colour in (
        ("before", "Before", "o", PALETTE[1]),
        (matching, "After " + matching.replace("_", " with "), "x", PALETTE[5]),
        (_HEADLINE, "With the headline's weights", "o", PALETTE[0]),
    ):
        if stage != matching or gaps[stage].notna().any():
            axes.plot(gaps[stage], places, marker, color=colour, label=label, clip_on=False)
    axes.set_yticks(places, _short(gaps.index))
    axes.grid(axis="y")
    axes.set_xlabel("Absolute standardised mean difference")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


def _overlap_plot(bands: pd.DataFrame) -> Figure:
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


def _sensitivity_curve(bounds: pd.DataFrame) -> Figure:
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
