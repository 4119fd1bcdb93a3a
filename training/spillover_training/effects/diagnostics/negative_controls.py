"""Comparisons of people in which the treatment can have done nothing, so a gap is confounding.

After Lipsitch, Tchetgen Tchetgen and Cohen, "Negative Controls: A Tool for Detecting Confounding
and Bias in Observational Studies". Each repeats the study's own method, without its networks.
"""

from dataclasses import replace

import numpy as np

from spillover_graphlib.errors import Unanswerable
from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.findings import HEADLINE, Findings, figure
from spillover_training.effects.learners.cross_fitting import cross_fit
from spillover_training.effects.study import Study, check_answerable
from spillover_training.effects.within.context import EARLIER_OUTCOME
from spillover_training.runtime.worker import Worker

_CHANCE = 0.01
"""How often a control may fail in a sound study."""
_PLENTY, _PLENTY_FOR_EACH = 100_000, 20
"""Beyond this many units to compare with, and this many for each one compared, more would narrow
an interval by only about 2%."""


def later_exposure(analysis: Analysis, is_ever_exposed: np.ndarray) -> Findings:
    """Among the untreated, take an exposure that came only after the post as the treatment."""
    rows = np.flatnonzero(~analysis.study.treated & _thinned(analysis, is_ever_exposed))
    study = replace(analysis.study.subset(rows), treated=is_ever_exposed[rows])
    claim = "Untreated posts whose authors were treated later differ from the other untreated posts"
    return _control(analysis, study, rows, "later_exposure", "later_exposure", claim)


def earlier_outcome(analysis: Analysis, covariate: str, values: np.ndarray) -> Findings:
    """Take a covariate's `values` [n] as the outcome, and hide it from the models."""
    rows = np.flatnonzero(~np.isnan(values))
    study = analysis.study.subset(rows).without(covariate, EARLIER_OUTCOME)
    claim = f"Before treatment, and given the other covariates, the arms differ in {covariate}"
    study = replace(study, outcome=values[rows])
    found = _control(analysis, study, rows, "placebo", "earlier_outcome", claim)
    if found.checks[0]["passed"] is False:
        caveat = f" The estimate adjusts for {covariate}, but not for a hidden trait behind it."
        found.checks[0]["detail"] += caveat
    return found


def _thinned(analysis: Analysis, is_ever_exposed: np.ndarray) -> np.ndarray:
    """bool [n]: the exposed, and a random part of the others if these are very many."""
    study, never = analysis.study, ~is_ever_exposed
    wanted = max(_PLENTY, _PLENTY_FOR_EACH * (is_ever_exposed & ~study.treated).sum())
    draws = np.random.default_rng(analysis.seed).random(len(study))
    return is_ever_exposed | (draws * never.sum() < wanted)


def _control(
    analysis: Analysis, study: Study, rows: np.ndarray, estimator: str, check: str, claim: str
) -> Findings:
    found, settings, seed = Findings(study.treated), analysis.settings, analysis.seed
    try:
        check_answerable(study.node, study.treated, study.outcome, "authors")
        learned = cross_fit(Worker(), study, settings, seed, _learners(analysis))
        control = Analysis(study, learned, analysis.dependence.subset(rows), settings, seed)
    except Unanswerable:
        found.check(check, None, "Too few comparable authors bear on this negative control.")
        return found
    row = control.findings.find(HEADLINE, "att")
    gap = control.findings.estimates[HEADLINE, "att"]
    assert row is not None
    fails = gap.refutes(analysis.headline, _CHANCE)
    verdict = (
        "which the treatment cannot have caused"
        if fails
        else "which is within chance, or small beside the estimate"
    )
    found.effects.append(row | {"estimator": estimator})
    found.check(check, not fails, f"{claim} by {figure(gap)}, {verdict}.")
    return found


def _learners(analysis: Analysis) -> list[str]:
    """Splines and trees, for a single study whose model of the treatment rests on them.

    The ridges alone would then leave a gap that the study itself does not.
    """
    weights = analysis.blend.treatment_weights
    is_curved = weights.get("splines", 0) + weights.get("boosting", 0) > 0.5
    return ["boosting"] if is_curved and not analysis.study.hashtag.any() else []
