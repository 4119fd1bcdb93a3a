"""One fold's models of the outcome and of the treatment: ridges, then splines, then trees."""

import numpy as np
from scipy.special import expit

from spillover_training.effects.learners import boosting
from spillover_training.effects.learners.features import Block
from spillover_training.effects.learners.flexible import plain_columns, spline_features
from spillover_training.effects.learners.levels import level_shifts, outcome_intercepts
from spillover_training.effects.study import Study
from spillover_training.stats import glm, linear

LIGHT = "light_"
"""Begins the name of a learner's lightly penalised form, which average effects use."""


class OutcomeModels:
    """Learns from `rows`, beginning with the ridge, and predicts for every unit."""

    def __init__(self, study: Study, rows: np.ndarray, seed: int) -> None:
        self.study, self.rows, self.seed = study, rows, seed
        self.centre, self.scale = study.outcome[rows].mean(), study.outcome[rows].std() or 1.0
        y = (study.outcome - self.centre) / self.scale
        # A held-out outlier must not be extrapolated far beyond every outcome that was seen.
        margin = np.ptp(y[rows]) / 4
        self.limits = y[rows].min() - margin, y[rows].max() + margin
        self.intercepts = outcome_intercepts(study, y, rows)
        self.target = y if self.intercepts is None else y - self.intercepts[0]
        """[n] what the learners fit: the standardised outcome, less the wide categories' part."""
        self.repeats = linear.design_effect(self.target[rows], study.kin[rows])
        self.predictions: dict[str, np.ndarray] = {}
        """[n, 4] for each learner; see `Prediction`."""
        self.ridge = self._add_ridge("ridge", study.features, study.blocks)

    def add_flexible(self) -> None:
        """Add splines to the ridge, and trees to those, where they help."""
        study, rows, base = self.study, self.rows, "ridge"
        given = self.target, np.ones(len(study)), self.ridge, self.repeats, self.seed
        if joined := spline_features(study, rows, *given):
            self._add_ridge(base := "splines", *joined)
        del joined
        both = self.predictions[base]
        errors = (study.outcome - np.where(study.treated, both[:, 1], both[:, 0])) / self.scale
        x = boosting.Columns(study.features, plain_columns(study), study.treated)
        target = boosting.Target(errors, np.zeros(len(study)))
        if trees := boosting.boost(x, target, *study.hold_back(rows, self.seed), self.seed):
            added = np.zeros_like(both)
            added[:, :2] = self.scale * trees.predict_arms()
            for form in ("", LIGHT):
                self.predictions[f"{form}boosting"] = self.predictions[form + base] + added

    def add(self, name: str, both: np.ndarray, slopes: np.ndarray) -> None:
        """Record predictions [n, 2] of `target`, and their slopes [2] in the neighbour exposure."""
        self._record(name, both, slopes)
        if self.intercepts is not None:
            self._record(LIGHT + name, both, slopes)

    def _add_ridge(self, name: str, x: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        fits = linear.fit_arms(x, self.target, self.study.treated, self.rows, blocks, self.repeats)
        for form, arms in zip(("", LIGHT), fits, strict=True):
            slopes = arms[blocks == Block.EXPOSURE].sum(axis=0)
            self._record(form + name, x @ arms.astype(x.dtype), slopes)
        return fits[0]

    def _record(self, name: str, both: np.ndarray, slopes: np.ndarray) -> None:
        study, rows = self.study, self.rows
        shifts = np.zeros(len(study))
        if study.hashtag.any():
            errors = (self.target - np.where(study.treated, both[:, 1], both[:, 0]))[rows]
            shifts = level_shifts(study, study.hashtag, rows, errors, np.ones(len(rows)))
        if self.intercepts is not None:
            shifts += self.intercepts[int(name.startswith(LIGHT))]
        columns = self.predictions[name] = np.empty((len(study), 4), order="F")
        for arm in (0, 1):
            columns[:, arm] = self.centre + self.scale * (both[:, arm] + shifts).clip(*self.limits)
            columns[:, 2 + arm] = self.scale * slopes[arm]


class TreatmentModels:
    """Learns from `rows`, beginning with the ridge, and predicts log-odds [n] for every unit."""

    def __init__(self, study: Study, rows: np.ndarray, seed: int) -> None:
        self.study, self.rows, self.seed = study, rows, seed
        self.repeats = linear.design_effect(study.treated[rows], study.kin[rows])
        self.logits: dict[str, np.ndarray] = {}
        self.ridge = self._add_ridge("ridge", study.features, study.blocks)

    def add_flexible(self) -> None:
        """Add splines to the ridge, and trees to those, where they help."""
        study, rows, base = self.study, self.rows, "ridge"
        # Terms are sought for one Newton step from the ridge, which is a weighted regression.
        logits = study.features @ self.ridge.astype(np.float32)
        chance = expit(logits)
        weights = np.maximum(chance * (1 - chance), study.treated[rows].var() / 20)
        step = logits + (study.treated - chance) / weights
        given = step, weights, self.ridge[:, None], self.repeats, self.seed
        if joined := spline_features(study, rows, *given):
            self._add_ridge(base := "splines", *joined)
        del joined
        x = boosting.Columns(study.features, plain_columns(study))
        target = boosting.Target(study.treated, self.logits[base])
        if trees := boosting.boost(x, target, *study.hold_back(rows, self.seed), self.seed):
            self.logits["boosting"] = (target.start + trees.predict()).clip(-20, 20)

    def add(self, name: str, logits: np.ndarray) -> None:
        """Record a learner's log-odds, with an intercept for each hashtag and each wide level."""
        study, rows, logits = self.study, self.rows, logits.astype(np.float64)
        for level in (*[study.hashtag] * bool(study.hashtag.any()), *study.categories.values()):
            chance = expit(logits[rows])
            errors, curvature = study.treated[rows] - chance, chance * (1 - chance)
            logits += level_shifts(study, level, rows, errors, curvature).clip(-2, 2)
        self.logits[name] = logits.clip(-20, 20)

    def _add_ridge(self, name: str, x: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        solution = glm.fit_logit(x, self.study.treated, self.rows, blocks, self.repeats)
        self.add(name, x @ solution.astype(x.dtype))
        return solution
