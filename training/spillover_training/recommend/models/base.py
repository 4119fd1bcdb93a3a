"""What every recommender does: choose its options on validation, train, and score."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.serving.debias import Mode
from spillover_training.recommend.serving.scoring import Scorer
from spillover_training.runtime.worker import Worker

Options = dict[str, Any]


@dataclass(frozen=True)
class Trained:
    """A model as plain data, which can be saved, and can score another history."""

    options: Options
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    """One whose name starts with `item_`, `token_` or `user_` has a row for each column of the
    catalogue, token of the vocabulary or user. Rows of zeros stand for those it never saw."""
    frontier: Sequence[Mapping[str, Any]] = ()
    """Rows of `fairness_frontier`, if fairness was traded for accuracy."""


@dataclass(frozen=True)
class Trial:
    """The setting in which a model is trained."""

    worker: Worker
    name: str
    history: History
    seed: int
    valid: HeldOut | None = None
    """Given only while options are being chosen."""


Attempt = Callable[[Trial], Trained]


class Model:
    cooperative = False
    """Whether workers can train it together, as they do if they outnumber the fits."""
    scores_logits = False
    """If so, forecast popularity is simply added, and `auto` does so wherever there are times."""

    def choices(self, history: History) -> dict[str, Sequence[Any]]:
        """The values that each option may take, in order."""
        return {}

    def train(self, trial: Trial, options: Options) -> Trained:
        return Trained(options)

    def scorer(self, history: History, trained: Trained) -> Scorer:
        raise NotImplementedError

    def debias(self, history: History) -> Mode:
        mode = history.settings.debias
        if mode == "auto":
            return "pda" if self.scores_logits and history.corpus.timed else "none"
        return mode

    def attempts(self, valid: HeldOut) -> list[Attempt]:
        """The searches for its options, which may run side by side."""
        return [partial(self.search, valid=valid)]

    def choose(self, history: History, fits: Sequence[Trained]) -> Trained:
        """The best of what its attempts gave."""
        return fits[0]

    def tune(self, trial: Trial, valid: HeldOut) -> Trained:
        return self.choose(trial.history, [attempt(trial) for attempt in self.attempts(valid)])

    def search(self, trial: Trial, valid: HeldOut) -> Trained:
        """Climb from the middle of `choices`, one step at a time, while validation NDCG rises."""
        choices = self.choices(trial.history)
        start = tuple(len(values) // 2 for values in choices.values())
        tried, queue = set(), [start]
        best: tuple[float, Trained] | None = None
        while queue:
            point = queue.pop()
            if point in tried:
                continue
            tried.add(point)
            options = {name: choices[name][i] for name, i in zip(choices, point, strict=True)}
            trained = self.train(trial, options | {"debias": self.debias(trial.history)})
            ndcg = valid.ndcg(self.scorer(trial.history, trained)) if choices else 0
            if best is None or ndcg > best[0]:
                best = ndcg, trained
                queue = [
                    (*point[:axis], point[axis] + move, *point[axis + 1 :])
                    for axis, values in enumerate(choices.values())
                    for move in (-1, 1)
                    if 0 <= point[axis] + move < len(values)
                ]
        assert best is not None
        return best[1]
