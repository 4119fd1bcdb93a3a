"""Sets the splines and the trees to work on a study's features."""

import numpy as np

from spillover_training.effects.learners import boosting, splines
from spillover_training.effects.learners.features import Block
from spillover_training.effects.study import Study
from spillover_training.stats import linear

_SEARCH_ROWS = 20_000
"""Terms are looked for in about this many rows. Their steps, their coefficients and the
trees use all."""
_SEARCH_COLUMNS = 20


def plain_columns(study: Study) -> np.ndarray:
    """The features that splines and trees see.

    The neighbour exposure is not among them, so that every learner is linear in it and the
    spillover estimate can take that part out again.
    """
    return np.flatnonzero(~np.isin(study.blocks, (Block.CONSTANT, Block.BENDS, Block.EXPOSURE)))


def search_rows(rows: np.ndarray, seed: int) -> np.ndarray:
    if len(rows) <= _SEARCH_ROWS:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, _SEARCH_ROWS, replace=False))


def spline_features(
    study: Study,
    rows: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    ridge: np.ndarray,
    repeats: float,
    seed: int,
) -> tuple[np.ndarray, np.ndarray] | None:
    """The features joined by the terms that `target` [n] calls for, and their blocks, if any.

    `ridge` holds the coefficients to improve on: [P, 2] for each arm, or [P, 1] if the target does
    not depend on the arm.
    """
    sample, columns = search_rows(rows, seed), plain_columns(study)
    if not len(columns):
        return None
    x, y, w = study.features[sample], target[sample], weights[sample]
    by_arm = ridge.shape[1] == 2
    arm = (study.treated & by_arm).astype(np.intp)

    def fitted(used: np.ndarray, rows: np.ndarray) -> np.ndarray:
        both = linear.predict(study.features, ridge * used[:, None], rows, exact=False)
        return both[np.arange(len(rows)), arm[rows]]

    def searched(rows: np.ndarray) -> np.ndarray:
        values = study.features[np.ix_(rows, columns)].T
        return np.vstack([values, *[arm[rows]] * by_arm], dtype=np.float32).copy(order="C")

    if len(columns) > _SEARCH_COLUMNS:
        gains = boosting.gains(np.column_stack([x[:, columns], arm[sample]]), y, w, seed)[:-1]
        columns = np.sort(columns[np.argsort(-gains, kind="stable")[:_SEARCH_COLUMNS]])
    others = study.blocks != Block.BENDS
    others[columns] = False
    terms, misfit = splines.find_terms(searched(sample), y - fitted(others, sample), w, repeats)
    if not terms:
        return None
    if len(sample) < len(rows):
        # In a large study another fit is costly, so the terms must first beat the ridge.
        charge = 1 + splines.LEAST_GAIN * repeats * len(terms) / len(sample)
        if misfit * charge > w @ np.square(y - fitted(np.ones(len(ridge), bool), sample)):
            return None
        left = target[rows] - fitted(others, rows)
        terms = splines.sharpened(terms, searched(rows), left, weights[rows])

    # The ridge gives each column a slope in each arm, so the arm need not be a factor. Terms that
    # had it get a penalty of their own, which lets their slopes differ more than the others'.
    varies: dict[splines.Term, bool] = {}
    for term in terms:
        if bare := tuple(factor for factor in term if factor.column < len(columns)):
            varies[bare] = varies.get(bare, False) or bare != term
    blocks = study.blocks.max() + 1 + np.array(list(varies.values()), int)
    return _joined(study, columns, sample, list(varies)), np.r_[study.blocks, blocks]


def _joined(
    study: Study, columns: np.ndarray, sample: np.ndarray, terms: list[splines.Term]
) -> np.ndarray:
    """The features, and the terms as standardised on the sample and kept within its range."""

    def values(features: np.ndarray) -> np.ndarray:
        plain = np.ascontiguousarray(features[:, columns].T)
        return np.array([splines.evaluate(term, plain) for term in terms]).reshape(
            -1, len(features)
        )

    seen = values(study.features[sample])
    low, high = seen.min(axis=1, keepdims=True), seen.max(axis=1, keepdims=True)
    mean, scale = seen.mean(axis=1, keepdims=True), seen.std(axis=1, keepdims=True) + 1e-6
    margin, width = (high - low) / 2, study.features.shape[1]
    joined = np.empty((len(study), width + len(terms)), np.float32)
    for start in range(0, len(study), 8192):
        rows = slice(start, start + 8192)
        joined[rows, :width] = features = study.features[rows]
        within = values(features)
        np.maximum(within, low - margin, out=within)
        np.minimum(within, high + margin, out=within)
        within -= mean
        within /= scale
        joined[rows, width:] = within.T
    return joined
