"""Rows of a table that have a treatment and no outcome.

The chance of having an outcome is modelled as an outcome is. Units are weighted by its inverse, so
that they stand for the rows like them that have none. That is right if only the covariates and the
treatment decide who is missing. Where the treatment does change who is missing, the outcome may do
so too, and the bounds of Lee, "Training, Wages, and Sample Selection", allow for that.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.designs.contrasts import contrast, inverse_weights
from spillover_training.effects.findings import Row
from spillover_training.effects.learners.cross_fitting import cross_fit
from spillover_training.effects.learners.features import Observations, assemble
from spillover_training.effects.study import Study
from spillover_training.runtime.worker import Worker

_NEGLIGIBLE = 0.01
"""Missing outcomes are not modelled if they are under this share of each arm."""
_LEAST_GAP = 0.02
"""A gap between the arms matters if it is this share of the fuller arm's outcomes."""
_CHANCE = 0.01
_LEAST_RESPONSE = 0.05
"""No unit stands for more than twenty rows."""


@dataclass(frozen=True)
class MissingOutcomes:
    response: Analysis
    """The effect of the treatment on having an outcome, among all rows with a treatment."""
    units: np.ndarray
    """[n] the places of the study's units among those rows."""

    @classmethod
    def model(
        cls, seen: Observations, settings: EffectsSettings, seed: int
    ) -> "MissingOutcomes | None":
        """None if hardly any outcome is missing."""
        if seen.arms is None:
            return None
        node = np.flatnonzero(~np.isnan(seen.arms))
        treated = seen.arms[node] == 1
        if (np.bincount(seen.treated) > (1 - _NEGLIGIBLE) * np.bincount(treated)).all():
            return None
        units, answered = np.searchsorted(node, seen.node), np.zeros(len(node))
        answered[units] = 1
        everyone = replace(
            seen,
            node=node,
            treated=treated,
            outcome=answered,
            exposure=np.full(len(node), np.nan),
            units=pd.DataFrame(index=range(len(node))),
        )
        study = assemble(everyone, settings.folds, seed)
        learned = cross_fit(Worker(), study, settings, seed, ["boosting"])
        return cls(Analysis.of(study, learned, settings, seed), units)

    def weigh(self, study: Study) -> Study:
        """The study with each unit's chance of having an outcome."""
        chances = self.response.blend.outcome.held_out[self.units, :2].clip(_LEAST_RESPONSE, 1)
        propensity = self.response.blend.propensity[self.units]
        overall = (1 - propensity) * chances[:, 0] + propensity * chances[:, 1]
        return replace(study, response=np.column_stack([overall, chances[:, 1]]))

    def check(self, analysis: Analysis) -> None:
        """Record whether outcomes are missing alike in both arms, and Lee's bounds."""
        rows, gap = self.response.study, self.response.headline
        lacking = [1 - rows.outcome[arm].mean() for arm in (rows.treated, ~rows.treated)]
        bounds, trimmed = self._lee_bounds(analysis)
        passed = gap.p_value > _CHANCE or trimmed < _LEAST_GAP
        detail = (
            f"The outcome is missing for {lacking[0]:.0%} of the treated and {lacking[1]:.0%} of "
            "the controls, and the others are weighted to stand for them. "
        )
        if passed:
            detail += "Given the covariates, the arms hardly differ in this."
        else:
            detail += (
                f"Given the covariates, the arms still differ by {100 * abs(gap.value):.0f} in "
                "100, so who is missing may depend on the outcome, which no weights repair. Among "
                "those who would have an outcome in either arm, the effect is between "
                f"{bounds['low']:+.3g} and {bounds['high']:+.3g} (Lee's bounds; 95% interval "
                f"{bounds['ci_low']:+.3g} to {bounds['ci_high']:+.3g})."
            )
        analysis.findings.check("missing_outcomes", passed, detail)
        analysis.findings.sensitivity.append({"method": "lee", "estimand": "ate", **bounds})

    def _lee_bounds(self, analysis: Analysis) -> tuple[Row, float]:
        """The bounds, and the share of the fuller arm that they set aside.

        They assume that the treatment makes no row more likely to be missing, or none less. The
        same prediction is taken from the outcomes of both arms, which leaves the effect as it is
        and narrows the bounds.
        """
        study, response, gap = analysis.study, self.response, self.response.headline
        fuller = study.treated == (gap.value > 0)
        rate = response.blend.adjustment.held_out[response.overlap.included, int(gap.value > 0)]
        answered = float(np.clip(rate.mean(), abs(gap.value) + 0.01, 1.01))
        kept = 1 - abs(gap.value) / answered
        propensity = response.overlap.propensity[self.units]
        weights = inverse_weights(study.treated, propensity, "ate")
        weights *= response.overlap.included[self.units]
        errors = study.outcome - analysis.blend.adjustment.held_out[:, int(gap.value > 0)]
        ends = []
        for sign in (-1, 1):
            # A trimmed mean is a mean of the values capped at the cut, and stretched from it.
            signed = sign * errors
            cut = np.quantile(signed[fuller], kept, weights=weights[fuller], method="inverted_cdf")
            below = np.minimum(signed - cut, 0)
            values = np.where(fuller, sign * (cut + below / kept), errors)
            end = analysis.dependence.interval(contrast(study.treated, values, weights))
            slope = np.average(below[fuller], weights=weights[fuller]) / kept**2
            reach = np.hypot(end.high - end.value, slope * (gap.high - gap.value) / answered)
            ends.append((end.value, reach))
        (low, under), (high, over) = sorted(ends)
        return {"low": low, "high": high, "ci_low": low - under, "ci_high": high + over}, 1 - kept
