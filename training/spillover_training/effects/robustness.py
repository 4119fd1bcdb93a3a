"""A study's sensitivity table, and the strengths of confounding that would overturn its finding."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.effects import sensitivity
from spillover_training.effects.estimators import Overlap, inverse_weights
from spillover_training.effects.findings import Row
from spillover_training.effects.intervals import Dependence, Estimate, Linearised
from spillover_training.effects.matching import match
from spillover_training.effects.study import LEAST_AUTHORS, Study


class Robustness:
    """Everything here is for the headline's population, and uses its held-out predictions."""

    def __init__(
        self, study: Study, predictions: np.ndarray, overlap: Overlap, dependence: Dependence
    ) -> None:
        rows = np.flatnonzero(overlap.included)
        self.treated, self.outcome = study.treated[rows], study.outcome[rows]
        self.propensity, self.predictions = overlap.propensity[rows], predictions[rows]
        self.dependence = dependence.subset(rows)
        self.model = sensitivity.MarginalModel(
            self.treated, self.outcome, self.propensity, self.predictions
        )

    def assess(
        self, headline: Estimate, limits: tuple[float, float], settings: EffectsSettings, seed: int
    ) -> tuple[list[Row], Row]:
        """The table's rows, and the tipping points by name."""
        sign = 1 if headline.value >= 0 else -1
        worst_cases = sensitivity.manski(self.treated, self.outcome, limits)
        rows = [{"method": "manski", "estimand": "ate", **self._bounds(*worst_cases)}]
        for estimand in ("ate", "att"):
            for gamma in sorted(set(settings.gammas)):
                bounds = self.tan_bounds(gamma, estimand)
                rows.append({"method": "tan", "estimand": estimand, "strength": gamma, **bounds})

        def nearest_end(gamma: float) -> float:
            interval = self.dependence.interval(self.model.bound(gamma, -sign))
            return min(sign * interval.low, sign * interval.high)

        facts: Row = {"tan_gamma": sensitivity.tipping_point(nearest_end)}
        for method, scores in self._pair_scores(sign, settings.caliper, seed):
            p_value = partial(sensitivity.rosenbaum, scores)
            common = {"method": method, "estimand": "att"}
            rows += [
                common | {"strength": g, "p_value": p_value(g)}
                for g in sorted(set(settings.gammas))
            ]
            facts[f"{method}_gamma"] = sensitivity.tipping_point(lambda g, p=p_value: 0.05 - p(g))  # type: ignore[misc]
        nearest = max(headline.low, 0) if sign > 0 else min(headline.high, 0)
        for method, effect in (("e_value", headline.value), ("e_value_ci", nearest)):
            facts[method] = sensitivity.e_value(self._risk_ratio(effect))
            rows.append({"method": method, "estimand": "ate", "strength": facts[method]})
        return rows, facts

    def tan_bounds(self, gamma: float, estimand: str = "ate") -> Row:
        return self._bounds(*(self.model.bound(gamma, side, estimand) for side in (-1, 1)))

    def _bounds(self, least: Linearised, greatest: Linearised) -> Row:
        low, high = self.dependence.interval(least), self.dependence.interval(greatest)
        return {"low": low.value, "high": high.value, "ci_low": low.low, "ci_high": high.high}

    def _pair_scores(
        self, sign: int, caliper: float, seed: int
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Scores of pairs matched on the propensity, with what the covariates predict taken out.

        Rosenbaum's tests need independent pairs, so each author gives one unit, drawn at random.
        """
        shuffled = np.random.default_rng(seed).permutation(len(self.treated))
        rows = shuffled[np.unique(self.dependence.author[shuffled], return_index=True)[1]]
        pairs = rows[match(self.propensity[rows], self.treated[rows], seed, caliper=caliper)]
        if pairs.shape[1] >= LEAST_AUTHORS:
            adjusted = self.outcome - self.predictions[:, 0]
            differences = sign * (adjusted[pairs[0]] - adjusted[pairs[1]])
            yield "rosenbaum", sensitivity.signed_ranks(differences)
            yield "rosenbaum_m", sensitivity.huber_scores(differences)

    def _risk_ratio(self, effect: float) -> float:
        """Exact for a yes-or-no outcome; otherwise VanderWeele and Ding's exp(0.91 × d)."""
        controls = ~self.treated
        if np.isin(self.outcome, (0, 1)).all():
            weights = inverse_weights(self.treated, self.propensity, "ate")[controls]
            errors = self.model.errors[controls]
            untreated = self.predictions[:, 0].mean() + np.average(errors, weights=weights)
            risks = np.clip([untreated + effect, untreated], 0.5 / len(controls), 1)
            return float(risks[0] / risks[1])
        return float(np.exp(np.clip(0.91 * effect / (self.outcome.std() or 1), -50, 50)))
