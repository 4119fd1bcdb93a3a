"""Checks that the units which were seen, and their counts, can stand for what happened."""

import math

import numpy as np

from spillover_training.effects.findings import Findings
from spillover_training.effects.study import Study
from spillover_training.effects.within.posting import log_rate_ratio
from spillover_training.effects.within.posts import Posts
from spillover_training.stats.intervals import Dependence, Linearised

_CHANCE = 0.005
_LEAST_CHANGE = 0.05
"""A smaller relative change in posting hardly moves an estimate."""
_YOUNG_DAYS, _MOST_YOUNG = 1 / 24, 0.05


def check_posting(findings: Findings, posts: Posts) -> None:
    """Add the effect of exposure on posting itself, and if there is one, Lee's bounds.

    Those trim the arm that posts more by its excess, from either end of its outcomes (Lee,
    "Training, Wages, and Sample Selection: Estimating Sharp Bounds on Treatment Effects").
    """
    if (found := log_rate_ratio(posts)) is None:
        findings.check("posting", None, "Too few authors post often enough to compare their rates.")
        return
    ratio, low, high = map(math.exp, (found.value, found.low, found.high))
    findings.facts["posting_ratio"] = ratio
    detail = (
        f"Once exposed, authors post {ratio:.2f} times as often (95% interval {low:.2f} to "
        f"{high:.2f})."
    )
    if found.p_value >= _CHANCE or abs(found.value) < _LEAST_CHANGE:
        findings.check("posting", True, detail)
        return
    effect = findings.estimates[findings.facts["estimator"], findings.facts["estimand"]]
    outcomes = np.sort(posts.outcome[(posts.at >= 0) & (posts.treated == (ratio > 1))])
    kept = max(round(len(outcomes) * min(ratio, 1 / ratio)), 1)
    shifts = np.array([outcomes[:kept].mean(), outcomes[-kept:].mean()]) - outcomes.mean()
    least, greatest = np.sort(shifts if ratio > 1 else -shifts)
    bounds = {"low": effect.value + least, "high": effect.value + greatest}
    ends = {"ci_low": effect.low + least, "ci_high": effect.high + greatest}
    findings.sensitivity.append(
        {"method": "lee", "estimand": findings.facts["estimand"]} | bounds | ends
    )
    findings.check(
        "posting",
        False,
        f"{detail} For the posts that would have been written either way, the effect lies between "
        f"{bounds['low']:+.3g} and {bounds['high']:+.3g} (Lee's bounds).",
    )


def check_counts(findings: Findings, ages: np.ndarray) -> None:
    """`ages` [n] are the days from each post to the moment when its counts were seen, or NaN."""
    if np.isnan(ages).all():
        findings.check("counts_age", None, "The dumps do not say when their counts were seen.")
        return
    young = (ages < _YOUNG_DAYS).mean()
    passed = young <= _MOST_YOUNG
    advice = "" if passed else " Fetch them again, or use first_day_retweets or first_day_replies."
    findings.check(
        "counts_age",
        passed,
        f"The counts of {young:.0%} of the posts were last seen within an hour of posting, as in a "
        f"stream, which is too early to mean anything.{advice}",
    )


def check_condition(findings: Findings, columns: list[str]) -> None:
    """`columns` are those of the outcome that `--where` or `--by` reads too."""
    if columns:
        findings.check(
            "selection",
            False,
            f"The units were chosen by {columns[0]}, which the outcome is made of. Unless that "
            "only drops missing values, it biases the estimate.",
        )


def check_probabilities(findings: Findings, study: Study, dependence: Dependence) -> None:
    """Whether an experiment's units were treated as often as their stated chances say."""
    assert study.probability is not None
    shares = np.full(len(study), 1 / len(study))
    errors = study.treated - study.probability
    centred = study.probability - study.probability.mean()
    terms = [errors * shares, errors * centred * shares][: 1 + (np.ptp(centred) > 1e-9)]
    gaps = [dependence.interval(Linearised(term.sum(), 0 * term, term, shares)) for term in terms]
    passed = min(gap.p_value for gap in gaps) >= _CHANCE / len(gaps)
    verdict = "follows" if passed else "does not follow"
    findings.check(
        "probabilities",
        passed,
        f"{study.treated.mean():.1%} of units are treated, where their chances have a mean of "
        f"{study.probability.mean():.1%}. The treatment {verdict} those chances.",
    )
