"""A study's sensitivity table, and the strengths of confounding that would overturn its finding."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from spillover_graphlib.cores import in_threads
from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.effects.designs.contrasts import Overlap, contrast, inverse_weights
from spillover_training.effects.designs.matching import match
from spillover_training.effects.diagnostics import sensitivity
from spillover_training.effects.findings import Row
from spillover_training.effects.study import LEAST_AUTHORS, Study
from spillover_training.stats.intervals import Dependence, Estimate, Linearised


class Robustness:
    """Everything here is for the headline's population, and uses its held-out predictions."""

    def __init__(
        self, study: Study, predictions: np.ndarray, overlap: Overlap, dependence: Dependence
    ) -> None:
        rows = np.flatnonzero(overlap.included)
        self.treated, self.outcome = study.treated[rows], study.outcome[rows]
        self.propensity, self.predictions = overlap.propensity[rows], predictions[rows]
        self.dependence = dependence.subset(rows)
        self.counts = {estimand: study.stands_for(estimand, rows) for estimand in ("ate", "att")}
        self.model = sensitivity.MarginalModel(
            self.treated, self.outcome, self.propensity, self.predictions
        )

    def assess(
        self, headline: Estimate, limits: tuple[float, float], settings: EffectsSettings, seed: int
    ) -> tuple[list[Row], Row]:
        """The table's rows, and the tipping points by name."""
        sign = 1 if headline.value >= 0 else -1
        worst_cases = sensitivity.manski(self.treated, self.outcome, limits, self.counts["ate"])
        rows = [{"method": "manski", "estimand": "ate", **self._bounds(*worst_cases)}]

        def tan_row(case: tuple[str, float]) -> Row:
            estimand, gamma = case
            bounds = self.tan_bounds(gamma, estimand)
            return {"method": "tan", "estimand": estimand, "strength": gamma, **bounds}

        rows += in_threads(tan_row, product(("ate", "att"), sorted(set(settings.gammas))), 4)

        def nearest_end(gamma: float) -> float:
            interval = self.dependence.interval(self._tan_bound(gamma, -sign, "ate"))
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
        for method, ratio in zip(
            ("e_value", "e_value_ci"), self._risk_ratios(headline), strict=True
        ):
            facts[method] = sensitivity.e_value(ratio)
            rows.append({"method": method, "estimand": "ate", "strength": facts[method]})
        return rows, facts

    def tan_bounds(self, gamma: float, estimand: str = "ate") -> Row:
        return self._bounds(*(self._tan_bound(gamma, side, estimand) for side in (-1, 1)))

    def _tan_bound(self, gamma: float, side: int, estimand: str) -> Linearised:
        return self.model.bound(gamma, side, estimand, self.counts[estimand])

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

    def _risk_ratios(self, headline: Estimate) -> tuple[float, float]:
        """The effect as a ratio of at least one, and the end of its interval nearest to one.

        Unless the outcome is yes or no, they are VanderWeele and Ding's exp(0.91 × d).
        """
        if np.isin(self.outcome, (0, 1)).all():
            size, reach = self._log_risk_ratio(headline.value)
        else:
            scale = 0.91 / (self.outcome.std() or 1)
            size, reach = scale * abs(headline.value), scale * (headline.high - headline.value)
        nearest = 0 if headline.low <= 0 <= headline.high else max(size - reach, 0)
        return float(np.exp(min(size, 50))), float(np.exp(min(nearest, 50)))

    def _log_risk_ratio(self, effect: float) -> tuple[float, float]:
        """Its size and half its interval, by the delta method, since both risks are uncertain."""
        arm, counts = self.treated.astype(np.intp), self.counts["ate"]
        weights = counts * inverse_weights(self.treated, self.propensity, "ate")
        errors = np.average(self.model.errors[~self.treated], weights=weights[~self.treated])
        sizes, events = np.bincount(arm), np.bincount(arm, self.outcome)
        risks = np.average(self.predictions[:, 0], weights=counts) + errors + np.array([0, effect])
        risks = risks.clip(0.5 / sizes, 1)
        relative = contrast(
            self.treated,
            self.outcome / risks[arm],
            weights,
            self.predictions[:, :2] / risks,
            counts,
        )
        interval = self.dependence.interval(relative)
        # An arm with next to no events shows no variance, so Katz's interval is the floor.
        floor = 1.96 * np.sqrt((1 / (events + 0.5) - 1 / (sizes + 0.5)).sum())
        return abs(np.log(risks[1] / risks[0])), max(interval.high - interval.value, floor)
