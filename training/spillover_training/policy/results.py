"""Estimates as the rows of the result tables, on the outcome's own scale."""

from typing import Any

from spillover_training.policy.estimate import Analysis
from spillover_training.policy.study import Study
from spillover_training.policy.tmle.targeting import Estimate

Row = dict[str, Any]

_EXTRAPOLATED = "The data holds too little like this policy, so the model extrapolates."
_FINAL_ONLY = (
    "It rests on the final outcome, and its weights correct only the last round of treatment, so "
    "it can be off by far more than its interval shows."
)


def is_short_sighted(study: Study, estimator: str) -> bool:
    """In a panel only the g-formula follows the outcome, and no weights reveal the others' bias."""
    return study.steps > 1 and estimator != "g_formula"


def weight_rows(analysis: Analysis, headline: str) -> list[Row]:
    return [
        _policy(analysis, place, headline)
        | {
            "units": len(weights.values),
            "effective_units": weights.effective_units,
            "mean_weight": float(weights.values.mean()),
            "max_weight": float(weights.values.max()),
            "capped_units": int((weights.values >= weights.cap).sum()),
        }
        for place, weights in enumerate(analysis.weights)
    ]


def value_rows(analysis: Analysis, estimates: dict[str, list[Estimate]]) -> list[Row]:
    """The first estimator is the headline."""
    low, high = analysis.study.bounds
    rows = []
    for rank, (estimator, by_policy) in enumerate(estimates.items()):
        caution = _FINAL_ONLY if is_short_sighted(analysis.study, estimator) else _EXTRAPOLATED
        for place, estimate in enumerate(by_policy):
            row = _policy(analysis, place, estimator)
            errors = {"se": estimate.se, "se_direct": estimate.se_direct}
            rows.append(
                row
                | _value(analysis, estimate, 0.05)
                | {name: se and se * (high - low) for name, se in errors.items()}
                | {"estimator": estimator, "headline": rank == 0}
                | {"caution": None if row["supported"] else caution}
            )
    return rows


def choice_rows(analysis: Analysis, estimator: str, headline: list[Estimate]) -> list[Row]:
    """The best policy within the budget, among the supported ones if there are any.

    The best of many noisy estimates looks better than it is, so its interval is Bonferroni's.
    """
    budget = analysis.settings.budget
    if budget is None:
        return []
    policies = [_policy(analysis, place, estimator) for place in range(len(headline))]
    affordable = [
        place
        for place, policy in enumerate(policies)
        if policy["budget"] or policy["treated_share"] <= budget + 1e-9
    ]
    candidates = [place for place in affordable if policies[place]["supported"]] or affordable
    rows = []
    for goal, pick in (("low", min), ("high", max)):
        if analysis.settings.goal in (None, goal):
            best = pick(candidates, key=lambda place: headline[place].value)
            value = _value(analysis, headline[best], 0.05 / len(candidates))
            choice = {"goal": goal, "candidates": len(candidates)}
            rows.append(policies[best] | value | choice)
    return rows


def _policy(analysis: Analysis, place: int, estimator: str) -> Row:
    study, policy, weights = analysis.study, analysis.policies[place], analysis.weights[place]
    is_unsteady = policy.p < 1 and (policy.p > 0 or study.is_treated_before_policies)
    withdraws = study.redraws_a_lasting_treatment and policy.kind != "shift" and is_unsteady
    return {
        "policy": policy.kind,
        "p": float(policy.p),
        "budget": policy.budget if policy.kind in ("top", "bottom") else None,
        "treated_share": weights.treated_share,
        "supported": weights.supports() and not (withdraws or is_short_sighted(study, estimator)),
    }


def _value(analysis: Analysis, estimate: Estimate, error: float) -> Row:
    values = map(analysis.study.unscale, (estimate.value, *estimate.interval(error)))
    return dict(zip(("estimate", "ci_low", "ci_high"), values, strict=True))
