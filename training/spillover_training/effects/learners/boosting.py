"""Gradient-boosted trees, from LightGBM, for what the other learners leave unexplained."""

from dataclasses import dataclass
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
_MOST_TREES, _PATIENCE = 1000, 12
_TRIAL_ROWS = 40_000
"""Shapes are tried on this many rows, or on an eighth of them if that is more."""
_LEAST_GAIN, _LEAST_GAIN_A_ROW = 4.0, 0.001
"""The fall in held-back deviance below which trees are noise, or are not worth their time."""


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


class _Grown(NamedTuple):
    gain: float
    """The fall in deviance for each held-back row."""
    trees: lightgbm.Booster
    shape: dict[str, Any]


def boost(
    x: np.ndarray, target: Target, rows: np.ndarray, held_back: np.ndarray, seed: int
) -> lightgbm.Booster | None:
    """Trees that add to `target.start`, or None if none do. `x` is [n, P].

    They are grown on `rows`. The shape and number of the trees are those that do best on
    `held_back`.
    """
    if not x.shape[1]:
        return None
    stride = int(np.clip(len(rows) // _TRIAL_ROWS, 1, 8))
    held_back, results = held_back[::stride], []
    trial, check = _dataset(x, target, rows[::stride]), _dataset(x, target, held_back)
    before = target.loss(held_back)

    def grow(train: lightgbm.Dataset, check: lightgbm.Dataset, shape: dict[str, Any]) -> _Grown:
        objective = "binary" if target.is_binary else "l2"
        settings = _settings(len(rows)) | {"objective": objective, "seed": seed} | shape
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        trees = lightgbm.train(settings, train, _MOST_TREES, [check], callbacks=[stop])
        (after,) = trees.best_score["valid_0"].values()
        gain = 2 * (before - after) if target.is_binary else 1 - (after + 1e-9) / (before + 1e-9)
        return _Grown(gain, trees, shape)

    for shape in _SHAPES:
        results.append(grow(trial, check, shape))
        if results[0].gain < max(_LEAST_GAIN / len(held_back), _LEAST_GAIN_A_ROW):
            return None
    best = max(results, key=lambda result: result.gain)
    if stride > 1:
        everything, check = _dataset(x, target, rows), _dataset(x, target, held_back)
        best = grow(everything, check, best.shape | {"learning_rate": 0.25})
    return best.trees


def predict(trees: lightgbm.Booster, x: np.ndarray) -> np.ndarray:
    """[n] what the trees add."""
    return np.asarray(trees.predict(x, raw_score=True, num_threads=_threads(len(x))))


def gains(x: np.ndarray, values: np.ndarray, weights: np.ndarray, seed: int) -> np.ndarray:
    """[P] how much a few trees gain from each column of `x` [n, P] in predicting `values`."""
    shape = {"num_leaves": 12, "learning_rate": 0.2, "max_bin": 31, "seed": seed}
    table = lightgbm.Dataset(x, values, weight=weights)
    return lightgbm.train(_settings(len(x)) | shape, table, 60).feature_importance("gain")


def _dataset(x: np.ndarray, target: Target, rows: np.ndarray) -> lightgbm.Dataset:
    return lightgbm.Dataset(
        x[rows],
        target.values[rows].astype(np.float32),
        weight=None if target.weights is None else target.weights[rows],
        init_score=target.start[rows],
        free_raw_data=False,
    )


def _settings(rows: int) -> dict[str, Any]:
    return {
        "learning_rate": 0.1,
        "lambda_l2": 1,
        "bin_construct_sample_cnt": 20_000,
        "feature_pre_filter": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": _threads(rows),
        "verbose": -1,
    }


def _threads(rows: int) -> int:
    """Half of this worker's, since the outcome and the treatment are learned side by side."""
    return max(torch.get_num_threads() // 2, 1) if rows > _TRIAL_ROWS else 1
