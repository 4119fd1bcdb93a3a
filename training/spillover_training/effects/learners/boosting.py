"""Gradient-boosted trees, from LightGBM, for what the other learners leave unexplained."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import torch

from spillover_training.stats.linear import log_loss

_SHAPES: tuple[dict[str, Any], ...] = (
    {"num_leaves": 24},
    {"num_leaves": 6},
    {"num_leaves": 96, "feature_fraction_bynode": 0.5, "min_data_in_leaf": 10},
)
"""The trees that are tried. The others are tried only if the first finds something."""
_MOST_TREES, _PATIENCE = 1000, 1.2
"""Growth stops once the learning rates of the trees since the best sum to `_PATIENCE`."""
_TRIAL_ROWS = 40_000
"""Shapes are tried on this many rows, or on an eighth of them if that is more."""
_WIDE, _LEAST_SHARE = 20, 0.01
"""With more columns than this, the first trees are coarse. Later ones see only the columns that
brought this share of their gain."""
_LEAST_GAIN, _LEAST_GAIN_A_ROW = 4.0, 0.001
"""The fall in held-back deviance below which trees are noise, or are not worth their time."""
_MUCH_GAIN_A_ROW = 0.02
"""In a large study, other shapes are worth their time only if the first gains this much."""


@dataclass(frozen=True)
class Target:
    """What is to be predicted, and the prediction to improve on. All arrays are [n]."""

    values: np.ndarray
    """Numbers, or booleans, for which predictions are log-odds."""
    start: np.ndarray
    weights: np.ndarray | None = None

    @property
    def is_binary(self) -> bool:
        return self.values.dtype == bool

    def loss(self, rows: np.ndarray) -> float:
        """That of `start`, as LightGBM measures it."""
        if self.is_binary:
            return log_loss(self.start[rows], self.values[rows])
        weights = None if self.weights is None else self.weights[rows]
        return float(np.average(np.square(self.values[rows] - self.start[rows]), weights=weights))


@dataclass(frozen=True)
class Columns:
    """What trees see: some columns of a matrix [n, P], and after them the arm [n], if given."""

    matrix: np.ndarray
    places: np.ndarray
    arm: np.ndarray | None = None

    def at(self, rows: np.ndarray) -> np.ndarray:
        values = self.matrix[np.ix_(rows, self.places)]
        return values if self.arm is None else np.column_stack([values, self.arm[rows]])


class Trees(NamedTuple):
    booster: lightgbm.Booster
    x: Columns
    shape: dict[str, Any]
    gain: float
    """The fall in deviance for each held-back row."""

    def predict(self) -> np.ndarray:
        """[n] what the trees add."""
        return self._predict(self.x.at(np.arange(len(self.x.matrix))))

    def predict_arms(self) -> np.ndarray:
        """[n, 2] what the trees add in each arm."""
        values = self.x.at(np.arange(len(self.x.matrix)))
        values[:, -1] = 0
        untreated = treated = self._predict(values)
        if self.booster.feature_importance()[-1]:
            values[:, -1] = 1
            treated = self._predict(values)
        return np.column_stack([untreated, treated])

    def _predict(self, values: np.ndarray) -> np.ndarray:
        threads = _threads(len(values))
        return np.asarray(self.booster.predict(values, raw_score=True, num_threads=threads))


def boost(
    x: Columns, target: Target, rows: np.ndarray, held_back: np.ndarray, seed: int
) -> Trees | None:
    """Trees that add to `target.start`, or None if none do.

    They are grown on `rows`. The shape and number of the trees are those that do best on
    `held_back`.
    """
    if not len(x.places):
        return None
    stride = int(np.clip(len(rows) // _TRIAL_ROWS, 1, 8))
    trial, held_back = rows[::stride], held_back[::stride]
    before = target.loss(held_back)

    def grow(x: Columns, used: np.ndarray, *shapes: dict[str, Any]) -> list[Trees]:
        train, check, grown = _dataset(x, target, used), _dataset(x, target, held_back), []
        for shape in shapes:
            objective = "binary" if target.is_binary else "l2"
            settings = _settings(len(used)) | dict[str, Any](shape, objective=objective, seed=seed)
            patience = round(_PATIENCE / settings["learning_rate"])
            stop = lightgbm.early_stopping(patience, verbose=False)
            trees = lightgbm.train(settings, train, _MOST_TREES, [check], callbacks=[stop])
            (after,) = trees.best_score["valid_0"].values()
            relative = 1 - (after + 1e-9) / (before + 1e-9)
            gain = 2 * (before - after) if target.is_binary else relative
            grown.append(Trees(trees, x, shape, gain))
        return grown

    is_wide = len(x.places) > _WIDE
    (first,) = grow(x, trial, _SHAPES[0] | ({"max_bin": 31} if is_wide else {}))
    if first.gain < max(_LEAST_GAIN / len(held_back), _LEAST_GAIN_A_ROW):
        return None
    if is_wide:
        brought = first.booster.feature_importance("gain")[: len(x.places)]
        x = replace(x, places=x.places[brought >= min(_LEAST_SHARE * brought.sum(), brought.max())])
        first = first._replace(shape=_SHAPES[0])
    others = grow(x, trial, *_SHAPES[1:]) if stride == 1 or first.gain > _MUCH_GAIN_A_ROW else []
    best = max([first, *others], key=lambda trees: trees.gain)
    return best if stride == 1 else grow(x, rows, best.shape | {"learning_rate": 0.25})[0]


def gains(x: np.ndarray, values: np.ndarray, weights: np.ndarray, seed: int) -> np.ndarray:
    """[P] how much a few trees gain from each column of `x` [n, P] in predicting `values`."""
    count, rate = (60, 0.2) if len(x) < 10_000 else (25, 0.4)
    shape = {"num_leaves": 12, "learning_rate": rate, "max_bin": 31, "seed": seed}
    table = lightgbm.Dataset(x, values, weight=weights)
    return lightgbm.train(_settings(len(x)) | shape, table, count).feature_importance("gain")


def _dataset(x: Columns, target: Target, rows: np.ndarray) -> lightgbm.Dataset:
    return lightgbm.Dataset(
        x.at(rows),
        target.values[rows].astype(np.float32),
        weight=None if target.weights is None else target.weights[rows],
        init_score=target.start[rows],
        free_raw_data=False,
    )


def _settings(rows: int) -> dict[str, Any]:
    return {
        "learning_rate": 0.1,
        "lambda_l2": 1,
        "bin_construct_sample_cnt": 10_000,
        "feature_pre_filter": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": _threads(rows),
        "verbose": -1,
    }


def _threads(rows: int) -> int:
    return torch.get_num_threads() if rows > _TRIAL_ROWS else 1
