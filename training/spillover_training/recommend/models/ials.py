"""Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback Datasets".

Only item factors are kept. A user's are solved from their items when they are scored. The solver is
our own because `recommend` is over a tenth slower with `implicit`'s (benchmarks/libraries.py).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from spillover_training.recommend.data.history import History
from spillover_training.recommend.models.base import Model, Options, Trained, Trial
from spillover_training.recommend.serving.debias import rescaled
from spillover_training.recommend.serving.scoring import Scorer

_SWEEPS = 8
_MOST_USERS = 50_000
"""Item factors are fitted on a sample of this many."""


class Ials(Model):
    def choices(self, history: History) -> dict[str, Sequence[Any]]:
        return {"ridge": (2, 5, 12, 25, 50, 120, 300), "confidence": (0.3, 1, 2.5, 8, 25)}

    def train(self, trial: Trial, options: Options) -> Trained:
        history, rng = trial.history, np.random.default_rng(trial.seed)
        active = np.flatnonzero(np.diff(history.indptr))
        uses = history.matrix()[np.sort(rng.permutation(active)[:_MOST_USERS])]
        users_of = uses.T.tocsr()
        items = rng.standard_normal((uses.shape[1], history.settings.dimensions), np.float32)
        for _ in range(_SWEEPS):
            for rows in (uses, users_of):
                whitened, back = _whiten(items, options["ridge"])
                items = _solve(rows, whitened, options["confidence"], 4) @ back
        return Trained(options, {"item_factors": items})

    def scorer(self, history: History, trained: Trained) -> Scorer:
        options, uses = trained.options, history.matrix()
        items, _ = _whiten(trained.weights["item_factors"], options["ridge"])
        scorer = Scorer(lambda users: _solve(uses[users], items, options["confidence"], 20), items)
        return rescaled(scorer, history, options["debias"], logits=False)


def _whiten(factors: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Factors in a basis where their Gram matrix plus the ridge is I, and the way back from it.

    There a row's equations are I plus one term for each of its entries, so conjugate gradients
    cost nothing quadratic, and are exact in one step for the many users with one item.
    """
    root = np.linalg.cholesky(factors.T @ factors + ridge * np.eye(factors.shape[1]))
    back = np.linalg.inv(root).astype(np.float32)
    return factors @ back.T, back


def _solve(rows: csr_array, others: np.ndarray, confidence: float, steps: int) -> np.ndarray:
    entries = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
    return _conjugate_gradients(*entries, others, np.float32(confidence), steps)


@njit(cache=True, nogil=True, fastmath=True)
def _conjugate_gradients(
    indptr: np.ndarray, indices: np.ndarray, others: np.ndarray, confidence: float, steps: int
) -> np.ndarray:
    """Solve (I + c Σ w wᵀ) x = (1 + c) Σ w for each row, summing over its entries' factors w."""
    width = others.shape[1]
    solved = np.zeros((len(indptr) - 1, width), np.float32)
    residual, direction = np.empty(width, np.float32), np.empty(width, np.float32)
    image = np.empty(width, np.float32)
    for row in range(len(solved)):
        entries = indices[indptr[row] : indptr[row + 1]]
        residual[:] = 0
        for other in entries:
            _add(residual, others[other], confidence + np.float32(1))
        direction[:] = 0
        _add(direction, residual, np.float32(1))
        size = _dot(residual, residual)
        enough = max(1e-7 * size, 1e-25)
        for _ in range(steps):
            if size <= enough:
                break
            for d in range(width):
                image[d] = direction[d]
            for other in entries:
                _add(image, others[other], confidence * _dot(others[other], direction))
            length = size / _dot(direction, image)
            _add(solved[row], direction, length)
            _add(residual, image, -length)
            before, size = size, _dot(residual, residual)
            for d in range(width):
                direction[d] = residual[d] + size / before * direction[d]
    return solved


@njit(inline="always")
def _dot(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = np.float32(0)
    for d in range(len(one)):
        total += one[d] * other[d]
    return total


@njit(inline="always")
def _add(total: np.ndarray, vector: np.ndarray, scale: float) -> None:
    for d in range(len(total)):
        total[d] += scale * vector[d]
