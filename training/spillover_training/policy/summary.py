"""A policy run in plain words."""

import math
from typing import Any

from spillover_graphlib.tabular.wording import describe_columns, listing
from spillover_training.policy.estimate import Analysis
from spillover_training.policy.missing_outcomes import check_missing
from spillover_training.policy.policies import Policy
from spillover_training.policy.results import Row, is_short_sighted
from spillover_training.policy.tmle.estimator import spillover_witnesses
from spillover_training.policy.tmle.weights import FEWEST_EFFECTIVE_UNITS

_METHODS = {
    "tmle": "network TMLE",
    "deep": "DeepNetTMLE",
    "g_formula": "the sequential g-formula",
}
_CUTS = {
    "while_treated": "Treatment removes a unit's edges for as long as it lasts.",
    "one_round": "Treatment removes a unit's edges for one round, after which they are back.",
}
_TOO_FEW = (
    "too few units were treated, with their neighbours, as the policy would treat them, so the "
    "figure is the model's extrapolation."
)
_FINAL_ONLY = (
    "this estimator rests on the final outcome. Where the outcome spreads it is off by far more "
    "than its intervals show; the g-formula, on every unit's outcome at every time, is the remedy."
)


def study_facts(analysis: Analysis, headline: str) -> dict[str, Any]:
    study = analysis.study
    facts: dict[str, Any] = study.facts | {
        "estimator": headline,
        "method": _METHODS[headline],
        "treatment": study.treatment,
        "outcome": study.outcome,
        "covariates": list(study.covariates),
        "nodes": study.graph.nodes,
        "units": len(study.units),
        "edges": len(study.graph.indices) // (2 - study.directed),
        "steps": study.steps,
        "observed_share": float(analysis.assignment.treated.mean()),
        "observed_mean": study.unscale(study.final_outcome[study.is_measured].mean()),
        "budget": analysis.settings.budget,
        "decimals": max(0, 3 - round(math.log10(study.bounds[1] - study.bounds[0]))),
        "notes": [],
    }
    facts["unsupported"] = _FINAL_ONLY if is_short_sighted(study, headline) else _TOO_FEW
    assignment = analysis.assignment
    if study.treated_neighbours is not None and assignment.view.degrees.any():
        share = assignment.counts.sum() / assignment.view.degrees.sum()
        if share < facts["observed_share"] / 2:
            facts["notes"].append(
                f"A policy for everyone also treats the units' neighbours, of whom only "
                f"{100 * share:.2g}% were treated. The shifts stay closer to what was observed."
            )
    witnesses = spillover_witnesses(study)
    if study.steps == 1 and facts["edges"] and witnesses < FEWEST_EFFECTIVE_UNITS:
        facts["notes"].append(
            f"Only {witnesses} of the units show what neighbours' treatment does, so spillover is "
            "barely measured. It is drawn towards none, and the intervals allow for it."
        )
    if study.steps > 1:
        facts |= {"cuts": study.cuts, "redraw_times": [step + 1 for step in study.redraws]}
        facts["notes"] = _panel_notes(analysis, headline, facts)
    if partly := facts.get("partly_adjusted"):
        facts["notes"].append(
            f"Only partly adjusted for, as many values are too rare to tell apart: "
            f"{listing(partly)}. Merge such values into larger groups."
        )
    if not study.is_measured.all():
        facts["notes"].append(_missing_note(analysis, facts))
    if study.facts and (outside := study.graph.nodes - len(study.units)):
        facts["notes"].append(
            f"{outside:,} units count only as neighbours: hardly any like them has an outcome."
        )
    return facts


def _missing_note(analysis: Analysis, facts: dict[str, Any]) -> str:
    """Also sets the fact `missing_outcomes`."""
    study, assignment = analysis.study, analysis.assignment
    propensity = assignment.treatment_chances(Policy("shift", 0))[0]
    outcome = study.final_outcome * (study.bounds[1] - study.bounds[0])
    check = facts["missing_outcomes"] = check_missing(assignment.treated, propensity, outcome)
    note = (
        f"Given the covariates, {study.outcome} is missing for {check['treated']:.0%} of the "
        f"treated and {check['controls']:.0%} of the controls. The others are weighted to stand "
        "for them."
    )
    if check["passed"]:
        return note
    low, high = (_number(end, facts) for end in check["bounds"])
    return (
        f"FAILED CHECK: {note} With such a gap, who is missing may depend on the outcome, which no "
        "weights repair. Among those who would have an outcome in either arm, a unit's own "
        f"treatment changes it by {low} to {high} (Lee's bounds, without sampling error)."
    )


def _panel_notes(analysis: Analysis, headline: str, facts: dict[str, Any]) -> list[str]:
    study = analysis.study
    times = listing([str(step + 1) for step in study.redraws])
    notes = [f"Policies assign treatment at time point {times} of {study.steps}."]
    if study.is_treated_before_policies:
        notes.append("Earlier treatment is kept as observed, whatever the policy.")
    if study.redraws_a_lasting_treatment:
        notes.append("No observed treatment ever ended, but these policies would withdraw it.")
        if not study.is_treated_before_policies:
            once = study.redraws[0] + 1
            notes[-1] += f" To assign it once and for all, set policy.redraw_times={once}."
    if study.cuts != "none":
        notes.append(_CUTS[study.cuts])
    elif not study.observed.present.all():
        notes.append("Edges change over time and are kept as observed, whatever the policy.")
    if changing := [name for name, values in study.covariates.items() if len(values) > 1]:
        notes.append(
            f"Kept as observed, whatever the policy: {listing(changing)}. If treatment changes "
            "any of these, that part of its effect is missed."
        )
    if headline == "g_formula":
        if study.redraws[0] == 0:
            notes.append("The outcome at the first time point is the start, whatever the policy.")
        replayed = analysis.replayed_mean()
        value, low, high = (
            _number(study.unscale(each), facts) for each in (replayed.value, *replayed.interval())
        )
        notes.append(
            f"As a check, the model run under the observed regime gives {value} ({low} to {high})."
        )
    return notes


def describe(row: Row) -> str:
    """A policy in words."""
    if row["policy"] == "shift":
        return f"log-odds {row['p']:+g}, {row['treated_share']:.0%} treated"
    side = {"top": "most", "bottom": "least"}.get(row["policy"])
    who = f"the {100 * row['budget']:g}% {side} connected" if side else "everyone"
    return f"{who}, p = {row['p']:g}"


def summarise(facts: dict[str, Any], values: list[Row]) -> str:
    headline = [row for row in values if row["headline"]]
    width = max(len(describe(row)) for row in headline)
    lines = [
        f"{facts['question']}, by {facts['method']} ({facts['units']:,} units, "
        f"{facts['edges']:,} edges; observed: {facts['observed_share']:.0%} treated, mean "
        f"{_number(facts['observed_mean'], facts)}).",
        *(f"  {describe(row):<{width}}  {_figure(row, facts)}" for row in headline),
    ]
    if beyond := sum(not row["supported"] for row in headline):
        lines.append(
            f"* Beyond what the data can support ({beyond} of {len(headline)}): "
            + facts["unsupported"]
        )
    lines += [
        f"{row['goal'].capitalize()}est within a budget of {100 * facts['budget']:g}%, of "
        f"{row['candidates']} {'supported' if row['supported'] else 'unsupported'} policies: "
        f"{describe(row)}, at {_figure(row, facts)}."
        for row in facts["choices"]
    ]
    partly = facts.get("partly_adjusted", ())
    names = listing([name for name in facts["covariates"] if name not in partly])
    adjusted = f"{names}, own and neighbours'" if names else "no covariates"
    lines.append(f"Adjusted for {adjusted}. Intervals are 95%.")
    return "\n".join(lines + facts["notes"] + describe_columns(facts))


def _number(value: float, facts: dict[str, Any]) -> str:
    return f"{value:z,.{facts['decimals']}f}"


def _figure(row: Row, facts: dict[str, Any]) -> str:
    value, low, high = (_number(row[name], facts) for name in ("estimate", "ci_low", "ci_high"))
    return f"{value} ({low} to {high}){'' if row['supported'] else ' *'}"
