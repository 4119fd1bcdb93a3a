"""An effect for each unit: the difference of its two predicted outcomes, corrected by an R-learner.

The outcome models spend most of their effort on what both arms share. The R-learner (Nie and Wager,
"Quasi-Oracle Estimation of Heterogeneous Treatment Effects") looks in their held-out errors for the
part of the effect that they missed.

Covariates miss part of what a node brings to its own and its neighbours' outcomes. So each node
also gets an unobserved trait in each arm, fitted to the prediction errors by a sparse ridge, if
that predicts held-out authors. These traits use neighbours' outcomes, so no average effect or
interval ever draws on them.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import lsqr

from spillover_training.effects.learners import boosting
from spillover_training.effects.learners.blend import Blend, factual
from spillover_training.effects.learners.features import degree_cap
from spillover_training.effects.learners.flexible import plain_columns, spline_features
from spillover_training.effects.study import LEAST_AUTHORS, Study
from spillover_training.stats import linear

_CANDIDATES = tuple(product((0.75, 0.0, 1.5), (0.7, 0.35, 1.5)))
"""The weight of a node's own trait, and the ridge's damping, both relative to a typical row."""
_LEAST_GAIN = 12.0
"""The fall in held-out deviance below which traits are taken to be noise."""
_LEAST_SUPPORT = 2.33
"""The z statistic below which the R-learner is taken to have found noise."""
_LEAST_EVIDENCE = 9.2
"""The 99% point of Wald's statistic for a difference between the arms in two slopes."""


def unit_effects(study: Study, blend: Blend, seed: int = 0) -> np.ndarray:
    """[n] from all folds' models together."""
    outcome, folds = blend.outcome, np.count_nonzero(np.bincount(study.fold))
    both = (outcome.held_out[:, :2] + (folds - 1) * outcome.in_sample[:, :2]) / folds
    held_out = outcome.held_out[:, :2]
    recalibration = _recalibration(study, held_out)
    errors = study.outcome - factual(held_out + recalibration(held_out), study.treated)
    both += recalibration(both)
    missed = _missed_effects(study, errors, blend.propensity, seed)
    both += missed[:, None] * ([0, 1] - blend.propensity[:, None])
    effects = both[:, 1] - both[:, 0]
    if study.graph is not None:
        rows = np.flatnonzero(study.graph.degrees(study.node))
        errors = (study.outcome - factual(both, study.treated))[rows]
        effects[rows] += _trait_effects(study, rows, errors)
    return effects


def _missed_effects(
    study: Study, errors: np.ndarray, propensity: np.ndarray, seed: int
) -> np.ndarray:
    """[n] the R-learner's ridge, splines and trees, as far as held-back authors bear them out."""
    surprise = study.treated - propensity.clip(0.01, 0.99)
    weights = surprise**2 / np.square(surprise).mean()
    scale = errors.std() / surprise.std() or 1.0
    target, (rows, held_back) = (
        errors / surprise / scale,
        study.hold_back(np.arange(len(study)), seed),
    )
    repeats = linear.design_effect(weights * target, study.kin)
    x = study.features
    ridge = linear.fit_weighted(x, target, weights, rows, study.blocks, repeats)
    if joined := spline_features(study, rows, target, weights, ridge[:, None], repeats, seed):
        x, blocks = joined
        ridge = linear.fit_weighted(x, target, weights, rows, blocks, repeats)
    fitted = (x @ ridge.astype(np.float32)).astype(np.float64)
    plain = boosting.Columns(study.features, plain_columns(study))
    if trees := boosting.boost(
        plain, boosting.Target(target, fitted, weights), rows, held_back, seed
    ):
        fitted += trees.predict()

    moves = (weights * fitted)[held_back]
    votes = np.bincount(study.kin[held_back], moves * target[held_back])
    if votes.sum() <= _LEAST_SUPPORT * np.linalg.norm(votes):
        return np.zeros(len(study))
    return scale * fitted * min(1, votes.sum() / (moves @ fitted[held_back]))


def _recalibration(study: Study, held_out: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """What a quadratic in both arms' predictions [n, 2] adds, as fitted to the held-out errors.

    It lets the larger arm's model inform the smaller's, and follows a curved link.
    """
    errors = study.outcome - factual(held_out, study.treated)
    scale = errors.std() or 1.0

    def basis(predictions: np.ndarray) -> np.ndarray:
        within = predictions.clip(held_out.min(axis=0), held_out.max(axis=0))
        z = (within - held_out.mean(axis=0)) / (held_out.std(axis=0) + 1e-6 * scale)
        return np.column_stack([np.ones(len(z)), z, (z**2 - 1) / np.sqrt(2)])

    everyone, blocks = np.arange(len(study)), np.array([0, 1, 1, 2, 2])
    repeats = linear.design_effect(errors, study.node)
    arms, _ = linear.fit_arms(
        basis(held_out), errors / scale, study.treated, everyone, blocks, repeats
    )
    return lambda both: scale * basis(both) @ arms


def _trait_effects(study: Study, rows: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """[rows] what the traits add to the effect."""
    assert study.graph is not None
    authors, first, author = np.unique(study.node[rows], return_index=True, return_inverse=True)
    cells = 2 * author + study.treated[rows]
    counts = np.bincount(cells, minlength=2 * len(authors)).reshape(-1, 2)
    means = np.bincount(cells, errors, 2 * len(authors)).reshape(-1, 2) / np.maximum(counts, 1)
    held_out = (study.fold[rows][first] == study.fold.min())[:, None]
    seen = counts > 0
    if (seen & held_out).sum(axis=0).min() < LEAST_AUTHORS:
        return np.zeros(len(rows))

    degrees = study.graph.degrees(authors)
    cap = degree_cap(degrees)
    typical = np.minimum(degrees, cap).mean()
    scale = np.sqrt(np.minimum(1, cap / degrees) / typical)
    neighbours = diags_array(scale) @ study.graph.matrix()[authors]
    itself = eye_array(study.graph.nodes, format="csr")[authors]

    def fitted(own: float, damping: float, known: np.ndarray) -> np.ndarray:
        reach = csr_array(neighbours + own * itself)
        arms = [(reach[known[:, arm]], means[known[:, arm], arm]) for arm in (0, 1)]
        return np.column_stack([reach @ lsqr(*arm, damping, iter_lim=25)[0] for arm in arms])

    best = (0.0, _CANDIDATES[0], np.zeros(2))
    for candidate in _CANDIDATES:
        gain, slopes = _validate(fitted(*candidate, seen & ~held_out), means, seen & held_out)
        if gain > best[0]:
            best = (gain, candidate, slopes)
        if best[0] < _LEAST_GAIN:
            return np.zeros(len(rows))
    return (fitted(*best[1], seen) @ best[2])[author]


def _validate(traits: np.ndarray, means: np.ndarray, known: np.ndarray) -> tuple[float, np.ndarray]:
    """The fall in held-out deviance, and the effect's slope in each arm's traits: [2].

    Noise that neighbours share predicts both arms alike and is no effect. So the slopes, which are
    the difference between the arms' regressions, shrink to zero unless that difference is clear.
    """
    gain, slopes, covariance = 0.0, np.zeros(2), np.zeros((2, 2))
    for arm, sign in enumerate((-1, 1)):
        x, y = traits[known[:, arm]], means[known[:, arm], arm]
        solver = np.linalg.pinv(x)
        left = y - x @ (solver @ y)
        slopes += sign * solver @ y
        covariance += (solver * left**2) @ solver.T
        gain += len(y) * np.log((y @ y) / (left @ left)) if left.any() else 0
    evidence = float(slopes @ np.linalg.pinv(covariance) @ slopes)
    return gain, slopes * (1 - _LEAST_EVIDENCE / max(evidence, _LEAST_EVIDENCE))
