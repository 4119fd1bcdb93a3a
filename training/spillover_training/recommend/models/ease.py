"""Steck, "Embarrassingly Shallow Autoencoders for Sparse Data"."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from spillover_training.recommend.debias import rescaled
from spillover_training.recommend.history import History
from spillover_training.recommend.models.base import Model, Options, Trained, Trial
from spillover_training.recommend.scoring import Links, Scorer

_MOST_ITEMS = 3000
"""Time is cubic in the items, so only the head of the catalogue is regressed."""


class Ease(Model):
    def choices(self, history: History) -> dict[str, Sequence[Any]]:
        return {"ridge": (1, 4, 12, 25, 50, 100, 200, 400, 800, 1600, 4000, 15_000, 100_000)}

    def train(self, trial: Trial, options: Options) -> Trained:
        uses = trial.history.matrix()[:, :_MOST_ITEMS]
        size = uses.shape[1]
        gram = (uses.T @ uses).toarray(order="F")
        gram[np.diag_indices(size)] += options["ridge"]
        factor, _ = lapack.spotrf(gram, overwrite_a=True)
        inverse, _ = lapack.spotri(factor, overwrite_c=True)
        weights = np.ascontiguousarray(inverse + inverse.T) / -inverse.diagonal()
        np.fill_diagonal(weights, 0)
        places = np.zeros(len(trial.history.catalogue), np.int32)
        places[:size] = np.arange(size) + 1
        return Trained(options, {"links": weights, "item_places": places})

    def scorer(self, history: History, trained: Trained) -> Scorer:
        scorer = linked(history.matrix(), trained)
        return rescaled(scorer, history, trained.options["debias"], logits=False)


def linked(inputs: csr_array, trained: Trained) -> Scorer:
    """Scores from any weighting of users' items [users, catalogue]."""
    places, weights = trained.weights["item_places"], trained.weights["links"]
    columns = np.flatnonzero(places)
    if not np.array_equal(order := places[columns] - 1, np.arange(len(weights))):
        weights = weights[np.ix_(order, order)]
    return Scorer.empty(len(places), Links(inputs[:, columns].__getitem__, weights, columns))
