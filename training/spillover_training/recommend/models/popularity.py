"""Recent popularity: the same ranking for everyone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.models.base import Model, Trained, Trial
from spillover_training.recommend.serving.scoring import Scorer

HALF_LIVES = (1 / 256, 1 / 64, 1 / 16, 1 / 4, None)
"""As shares of the history's length."""


def popularity_scorer(history: History, half_life: float | None) -> Scorer:
    """The log of each item's count of first uses, older ones counting for less."""
    return Scorer.empty(len(history.catalogue)).shifted(np.log(history.counts(half_life) + 0.1))


class Popularity(Model):
    def choices(self, history: History) -> dict[str, Sequence[Any]]:
        return {"half_life": HALF_LIVES if history.corpus.timed else (None,)}

    def search(self, trial: Trial, valid: HeldOut) -> Trained:
        fits = (Trained({"half_life": h}) for h in self.choices(trial.history)["half_life"])
        return max(fits, key=lambda trained: valid.ndcg(self.scorer(trial.history, trained)))

    def scorer(self, history: History, trained: Trained) -> Scorer:
        return popularity_scorer(history, trained.options["half_life"])
