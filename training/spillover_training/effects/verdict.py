"""Which estimate is a study's headline, if any is."""

import math
from collections.abc import Mapping

import numpy as np
from scipy.special import chdtrc

from spillover_training.effects.findings import HEADLINE, WITHIN, Findings, figure

THIN = 50
"""With fewer effective authors in an arm, the evidence is thin."""
_LEADING = {"within": (WITHIN, "att"), "between": (HEADLINE, "ate"), "panel": (WITHIN, "att")}
_DECIDING = {
    "within": {"counts_age", "no_earlier_trend"},
    "between": {"counts_age", "later_exposure", "earlier_outcome"},
    "panel": {"no_earlier_trend", "covariates_unmoved"},
}
"""The checks that a design on tweets or a panel must not fail, if it is to give a headline."""


def conclude(findings: Findings, *, is_tweets: bool) -> None:
    """Add the checks that need every estimate, and mark the headline."""
    if (HEADLINE, "ate") in findings.estimates:
        _check_arms(findings)
        if (WITHIN, "att") in findings.estimates:
            _check_agreement(findings)
    facts = findings.facts
    design = facts.setdefault("design", "between")
    facts["refuted_by"] = _failed(findings, design) if is_tweets or design == "panel" else []
    facts["confounded"] = is_tweets and bool(_failed(findings, "between"))
    facts["estimator"], facts["estimand"] = _LEADING[design]
    row = findings.find(*_LEADING[design])
    assert row is not None
    row["headline"] = not facts["refuted_by"]
    facts |= {
        key: row[key] if row["headline"] else None for key in ("estimate", "ci_low", "ci_high")
    }


def inherit(part: Findings, whole: Findings) -> None:
    """Take the headline from a part of a study if the whole refutes its design.

    The part's own checks are far weaker, so passing them cannot clear it.
    """
    if failed := _failed(whole, part.facts["design"]):
        detail = f"The study of all units failed {failed[0]}, and this study is a part of it."
        part.check("whole_study", False, detail)
        part.facts["refuted_by"].append("whole_study")
        for row in part.effects:
            row["headline"] = False


def compare_groups(studies: Mapping[str, Findings]) -> None:
    """Test whether the groups' effects differ, by the estimator that leads in the whole study.

    The groups count as independent. If they share clusters, that errs towards no difference.
    """
    whole = studies["all"]
    key = whole.facts["estimator"], whole.facts["estimand"]
    found = [
        each.estimates[key]
        for each in studies.values()
        if each is not whole and key in each.estimates
    ]
    if len(found) < 2:
        whole.check("groups_differ", None, "Too few groups can be studied to compare them.")
        return
    values = np.array([each.value for each in found])
    # The intervals' widths allow for few authors, which the standard errors alone do not.
    precision = np.array([(1.96 / (each.high - each.value)) ** 2 for each in found])
    spread = precision @ np.square(values - np.average(values, weights=precision))
    whole.facts["groups_p_value"] = p_value = float(chdtrc(len(found) - 1, spread))
    verdict = "differ" if p_value < 0.05 else "do not clearly differ"
    whole.check(
        "groups_differ", None, f"The {len(found)} groups' estimates {verdict} (p = {p_value:.2g})."
    )


def _failed(findings: Findings, design: str) -> list[str]:
    return sorted({r["check"] for r in findings.checks if r["passed"] is False} & _DECIDING[design])


def _check_arms(findings: Findings) -> None:
    facts = findings.facts
    share, size = facts["included_share"], facts["effective_authors"]
    findings.check(
        "overlap",
        share >= 0.5,
        f"Where people are compared, {share:.0%} of units could have been in either arm.",
    )
    findings.check(
        "sample_size",
        size >= THIN or None,
        f"After weighting, the smaller arm is worth {size:,.0f} independent units.",
    )
    rows = [
        r for r in findings.balance if r["stage"] == HEADLINE and r["covariate"] != "(propensity)"
    ]
    if rows:
        # Standardised differences are wild for rare values, so the distributions are compared.
        worst = max(rows, key=lambda row: row["ecdf_max"])
        is_balanced = worst["ecdf_max"] < 0.1 + 3 / math.sqrt(size)
        findings.check(
            "balance",
            None if is_balanced and size < THIN else is_balanced,
            f"After weighting, the arms differ most in {worst['covariate']}, whose distributions "
            f"are up to {100 * worst['ecdf_max']:.0f} percentage points apart.",
        )


def _check_agreement(findings: Findings) -> None:
    """The designs share posts, so to take their errors as independent errs towards agreement."""
    within, between = findings.estimates[WITHIN, "att"], findings.estimates[HEADLINE, "att"]
    gap = abs(within.value - between.value)
    reach = math.hypot(within.high - within.value, between.high - between.value)
    agree = gap < max(1.2 * reach, 0.1 * abs(within.value))
    findings.check(
        "designs_agree",
        agree,
        f"The two designs {'agree' if agree else 'disagree'}: among the treated, comparing authors "
        f"with themselves gives {figure(within)}, and comparing people gives {figure(between)}.",
    )
