"""An intercept for each level of a category that has too many levels for a column each."""

import numpy as np
from scipy import linalg

from spillover_training.effects.learners.features import Block
from spillover_training.effects.study import Study

_SWEEPS = 10
_LIGHT = 0.01
"""The share of the usual shrinkage that is kept for average effects."""
_LEAST_EVIDENCE = 2.5
"""Levels are taken to differ if their variance is this many standard errors above zero."""


def level_shifts(
    study: Study, level: np.ndarray, rows: np.ndarray, errors: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """[n] a random intercept for each `level` [n], from a learner's `errors` on `rows`.

    It is one Newton step, shrunk by how far a level's authors disagree.
    """
    if level[rows].min() == level[rows].max():
        return np.zeros(len(study))
    weight, penalty, _ = _shrinkage(study, level, rows, errors, curvature)
    return (np.bincount(level[rows], errors, len(weight)) / (weight + penalty))[level]


def outcome_intercepts(study: Study, y: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """[2, n] what all wide categories add to the outcome, or None if they add nothing.

    The first predicts best. The second is hardly shrunk, since shrinkage would leave confounding
    behind. They are fitted in turns with a line in the treatment and the other covariates.
    """
    if not study.categories:
        return None
    is_wide = np.isin(study.origins, list(study.categories))
    columns = np.flatnonzero((study.blocks <= Block.OWN) & ~is_wide)
    x = np.column_stack([study.features[np.ix_(rows, columns)], study.treated[rows]])
    inverse = linalg.pinvh((x.T @ x).astype(np.float64), rtol=1e-6).astype(np.float32)

    def beyond_line(values: np.ndarray) -> np.ndarray:
        return values - x @ (inverse @ (values.astype(np.float32) @ x))

    errors, fits = beyond_line(y[rows]), []
    for level in study.categories.values():
        weight, penalty, evidence = _shrinkage(study, level, rows, errors, np.ones(len(rows)))
        if evidence > _LEAST_EVIDENCE:
            fits.append((level, weight + penalty, weight + _LIGHT * penalty, np.zeros(len(weight))))
    if not fits:
        return None
    for _ in range(_SWEEPS):
        for level, _best, light, values in fits:
            errors += values[level[rows]]
            values[:] = np.bincount(level[rows], errors, len(values)) / light
            errors -= values[level[rows]]
        errors = beyond_line(errors)
    parts = [np.array([v * light / best, v])[:, level] for level, best, light, v in fits]
    return np.sum(parts, axis=0)


def _shrinkage(
    study: Study, level: np.ndarray, rows: np.ndarray, errors: np.ndarray, curvature: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each level's weight and ridge penalty, and the z statistic of the levels' variance."""
    count, level = int(level.max()) + 1, level[rows]
    pairs, pair = np.unique(study.kin[rows] * count + level, return_inverse=True)
    squares = np.bincount(pair, errors) ** 2
    noise = np.bincount(pairs % count, squares, count)
    weight = np.bincount(level, curvature, count) + 1e-9
    excess = (np.bincount(level, errors, count) ** 2 - noise) / (weight + 1)
    by_chance = 2 * (noise**2 - np.bincount(pairs % count, squares**2, count)) / (weight + 1) ** 2
    spread = max(excess.sum() / weight.sum(), 1e-15)
    noise = np.maximum(noise, weight * np.square(errors).sum() / weight.sum()) + 1e-12
    return weight, noise / (spread * weight), excess.sum() / np.sqrt(abs(by_chance.sum()) + 1e-15)
