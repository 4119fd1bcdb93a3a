"""Steck, "Embarrassingly Shallow Autoencoders for Sparse Data"."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from spillover_training.recommend.data.history import History
from spillover_training.recommend.models.base import Model, Options, Trained, Trial
from spillover_training.recommend.serving.debias import rescaled
from spillover_training.recommend.serving.scoring import Links, Scorer

_MOST_ITEMS = 3000
"""Time is cubic in the items, so only the head of the catalogue is regressed."""


class Ease(Model):
    def choices(self, history: History) -> dict[str, Sequence[Any]]:
        return {"ridge": (1, 4, 12, 25, 50, 100, 200, 400, 800, 1600, 4000, 15_000, 100_000)}

    def regress(self, uses: csr_array, ridge: float) -> np.ndarray:
        """[items, items]: each column's weights on the others. The diagonal is not used."""
        inverse = _inverse(uses.T @ uses, ridge)
        return np.divide(inverse, -inverse.diagonal(), out=inverse)

    def train(self, trial: Trial, options: Options) -> Trained:
        weights = self.regress(trial.history.matrix()[:, :_MOST_ITEMS], options["ridge"])
        size = len(weights)
        np.fill_diagonal(weights, 0)
        places = np.zeros(len(trial.history.catalogue), np.int32)
        places[:size] = np.arange(size) + 1
        return Trained(options, {"links": weights, "item_places": places})

    def scorer(self, history: History, trained: Trained) -> Scorer:
        scorer = linked(history.matrix(), trained)
        return rescaled(scorer, history, trained.options["debias"], logits=False)


class BalancedEase(Ease):
    """EASE that leans less on the busiest users and items.

    A user of n items weighs 1/√n, and an item's ridge grows with the root of its uses. The diagonal
    is left free in the fit, which spares rare items some shrinkage.
    """

    def choices(self, history: History) -> dict[str, Sequence[Any]]:
        return {"ridge": (0.5, 2, 5, 12, 25, 50, 100, 200, 500, 2000, 10_000)}

    def regress(self, uses: csr_array, ridge: float) -> np.ndarray:
        sizes = np.diff(uses.indptr)
        shares = sizes.clip(min=1) ** -0.5 * sizes.sum() / np.sqrt(sizes).sum()
        gram = uses.T @ uses.multiply(shares.astype(np.float32)[:, None])
        ridges = ridge * np.sqrt(gram.diagonal() + 0.1)
        inverse = _inverse(gram, ridges)
        return np.multiply(inverse, -ridges, out=inverse)


def _inverse(gram: csr_array, ridge: float | np.ndarray) -> np.ndarray:
    dense = gram.toarray(order="F")
    dense[np.diag_indices(len(dense))] += ridge
    factor, _ = lapack.spotrf(dense, overwrite_a=True)
    upper, _ = lapack.spotri(factor, overwrite_c=True)
    inverse = np.add(upper, upper.T, order="C")
    np.fill_diagonal(inverse, upper.diagonal())
    return inverse


def linked(inputs: csr_array, trained: Trained) -> Scorer:
    """Scores from any weighting of users' items [users, catalogue]."""
    places, weights = trained.weights["item_places"], trained.weights["links"]
    columns = np.flatnonzero(places)
    if not np.array_equal(order := places[columns] - 1, np.arange(len(weights))):
        weights = weights[np.ix_(order, order)]
    return Scorer.empty(len(places), Links(inputs[:, columns].__getitem__, weights, columns))
