"""A policy run: its curves, how far the data supports them, and the best policy in a budget."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from spillover.reporting.blocks import Answer, Chart, Grid, Part, new_figure
from spillover.reporting.figures import MUTED, PALETTE
from spillover.reporting.sections.columns import columns_grid
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.policy import POLICY_VALUES, POLICY_WEIGHTS

_POLICIES = {
    "all": "Everyone",
    "top": "Most connected",
    "bottom": "Least connected",
    "shift": "Shifted log-odds",
}
_ESTIMATORS = {
    "g_formula": "Sequential g-formula",
    "deep": "DeepNetTMLE",
    "deep_no_adversary": "DeepNetTMLE, no adversary",
    "tmle": "Network TMLE",
}
_METHODS = {
    "tmle": "network targeted maximum likelihood (van der Laan, “Causal Inference for a Population "
    "of Causally Connected Units”), with intervals that allow for dependence between units up to "
    "two edges apart (Ogburn et al., “Causal Inference for Social Network Data”)",
    "deep": "DeepNetTMLE, a network targeted maximum likelihood estimator whose outcome model is a "
    "neural network over the last time steps, with weights for the last round of treatment",
    "g_formula": "the sequential g-formula (Robins, “A New Approach to Causal Inference in "
    "Mortality Studies with a Sustained Exposure Period”): a model of each step's outcome was "
    "fitted to the observed run and simulated forward, with intervals from draws of that "
    "model's coefficients",
}


def part(snapshot: Snapshot, commit: Commit) -> Part:
    facts = commit.facts
    values = snapshot.read(POLICY_VALUES).to_pandas()
    values["order"] = values["policy"].map(list(_POLICIES).index)
    values = values.sort_values(["order", "p"])
    headline = values[values["headline"]]
    weights = snapshot.read(POLICY_WEIGHTS, ["policy", "p", "effective_units", "mean_weight"])
    blocks: list[str | Chart | Grid] = [
        f"{facts['question']}. Of {facts['units']:,} units, "
        f"{facts['observed_share']:.0%} were treated, and their mean was "
        f"{_number(facts['observed_mean'], facts)}.",
        _curves(headline, facts),
        *facts["notes"],
    ]
    if values["estimator"].nunique() > 1:
        blocks.append(_estimators(values[values["policy"] == "all"], facts))
    blocks.append(_grid(headline.merge(weights.to_pandas(), on=["policy", "p"])))
    blocks += columns_grid(facts)
    methods = (
        f"Mean outcomes under each policy were estimated by {_METHODS[facts['estimator']]}. We "
        f"adjusted for {', '.join(facts['covariates']) or 'no covariates'}, for units and their "
        "neighbours, and assumed that nothing else drives both treatment and outcome."
    )
    title = f"What would a policy do to {facts['outcome']}?"
    return Part(title, blocks, _answers(headline, facts), methods)


def _answers(headline: pd.DataFrame, facts: dict[str, Any]) -> list[Answer]:
    ends = _ends(headline)
    figures = " and ".join(
        f"{_figure(row, facts)} with {row['treated_share']:.0%} treated" for row in ends
    )
    if ends[0]["policy"] == "shift":
        figures += ", by shifting everyone's observed odds of treatment"
    if not ends[0]["supported"]:
        figures = f"the data supports no policy for everyone; the model alone gives {figures}"
    beyond = int((~headline["supported"]).sum())
    usual = (
        f"It rests on {facts['units']:,} units, and assumes that no unmeasured trait drives both "
        "treatment and outcome."
    )
    if not facts.get("missing_outcomes", {"passed": True})["passed"]:
        usual = f"A check failed: one arm lacks more outcomes than the other. {usual}"
    if beyond:
        usual += f" {beyond} of {len(headline)} policies lie beyond what the data can support."
    cautions = headline.set_index(["policy", "p"])["caution"]

    def trust(row: dict[str, Any]) -> str:
        return f"{cautions[row['policy'], row['p']] or ''} {usual}".strip()

    opening = f"{facts['question']}:"
    if facts.get("hashtag") and ends[0]["supported"]:
        opening = (
            f"If a policy chose who is exposed to #{facts['hashtag']}, the mean sentiment of "
            "users' first tweets with it would be"
        )
    answers = [Answer(f"{opening} {figures}.", trust(ends[0]))]
    for row in facts["choices"]:
        finding = (
            f"With at most {facts['budget']:.0%} treated, the {row['goal']}est mean is "
            f"{_figure(row, facts)}, for this policy: {row['label']}."
        )
        answers.append(Answer(finding, trust(row)))
    return answers


def _ends(headline: pd.DataFrame) -> list[dict[str, Any]]:
    """The ends of the supported curve for everyone, or of the shifts if that is no curve."""
    everyone, shifts = (headline[headline["policy"] == kind] for kind in ("all", "shift"))
    sound = [rows[rows["supported"]] for rows in (everyone, shifts)]
    shown = max(sound, key=lambda rows: min(len(rows), 2))
    return (shown if len(shown) else everyone).iloc[[0, -1]].drop_duplicates("p").to_dict("records")


def _curves(headline: pd.DataFrame, facts: dict[str, Any]) -> Chart:
    figure = new_figure(3.6)
    axes = figure.subplots()
    for colour, (kind, label) in zip(PALETTE, _POLICIES.items(), strict=False):
        _curve(axes, headline[headline["policy"] == kind], label, colour)
    axes.plot(facts["observed_share"], facts["observed_mean"], "k*", ms=10, label="Observed")
    if facts["budget"]:
        axes.axvline(facts["budget"], color=MUTED, linestyle=":", label="Budget")
    _finish(axes, facts)
    caption = (
        "Bands are 95% intervals. A hollow point lies beyond what the data can support, and may be "
        "off by more than its band."
    )
    if (headline["policy"] == "shift").any():
        caption += " A shift raises or lowers each unit's own odds of treatment."
    return Chart("Policy curves", caption, figure)


def _estimators(everyone: pd.DataFrame, facts: dict[str, Any]) -> Chart:
    figure = new_figure()
    axes = figure.subplots()
    for colour, (name, label) in zip(PALETTE, _ESTIMATORS.items(), strict=False):
        _curve(axes, everyone[everyone["estimator"] == name], label, colour)
    _finish(axes, facts)
    caption = f"With everyone eligible. The headline is {facts['method']}."
    if facts["steps"] > 1:
        caption += " Only the g-formula follows the outcome over time; any other can be far off."
    return Chart("The estimators compared", caption, figure)


def _curve(axes: Axes, rows: pd.DataFrame, label: str, colour: str) -> None:
    if rows.empty:
        return
    shares = rows["treated_share"]
    if len(rows) > 1:
        axes.fill_between(shares, rows["ci_low"], rows["ci_high"], color=colour, alpha=0.13, lw=0)
    else:
        axes.vlines(shares, rows["ci_low"], rows["ci_high"], color=colour)
    axes.plot(shares, rows["estimate"], color=colour, label=label)
    faces = np.where(rows["supported"], colour, "white")
    axes.scatter(shares, rows["estimate"], c=faces, edgecolors=colour, zorder=3)


def _finish(axes: Axes, facts: dict[str, Any]) -> None:
    axes.set(xlabel="Share of units treated", ylabel=f"Mean {facts['outcome']}", xlim=(0, 1))
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _grid(headline: pd.DataFrame) -> Grid:
    headings = {
        "policy": "Policy",
        "p": "p",
        "treated_share": "Share treated",
        "estimate": "Estimate",
        "ci_low": "95% from",
        "ci_high": "to",
        "effective_units": "Effective units",
        "mean_weight": "Mean weight",
        "supported": "Supported",
    }
    rows = headline.replace({"policy": _POLICIES}).round({"effective_units": 0})
    caption = (
        "Weights make the observed treatments stand in for a policy's. Few effective units, or a "
        "mean weight far from 1, show that the data holds little like that policy. The units with "
        "neighbours must pass on their own too, so good figures here may not be enough."
    )
    return Grid("Policy values", caption, rows[list(headings)].rename(columns=headings))


def _number(value: float, facts: dict[str, Any]) -> str:
    return f"{value:z,.{facts['decimals']}f}"


def _figure(row: dict[str, Any], facts: dict[str, Any]) -> str:
    value, low, high = (_number(row[name], facts) for name in ("estimate", "ci_low", "ci_high"))
    return f"{value} (95% interval {low} to {high})"
