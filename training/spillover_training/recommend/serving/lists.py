"""A list for every user, with the attention behind it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spillover_graphlib.settings.recommend import RecommendSettings
from spillover_training.recommend.data.corpus import Corpus
from spillover_training.recommend.data.history import History
from spillover_training.recommend.models.base import Trained
from spillover_training.recommend.models.neural.attention_fair import AttentionFair, Reasons
from spillover_training.recommend.models.registry import MODELS
from spillover_training.recommend.serving.blend import blended, signals
from spillover_training.recommend.serving.scoring import Lists, Scorer, top_k
from spillover_training.runtime.worker import Worker

_USERS_IN_A_PART = 1 << 15
_PARTS_IN_A_ROUND = 8
"""For each worker."""


@dataclass(frozen=True)
class Recommender:
    """The served model, or the blend and its members."""

    name: str
    fits: dict[str, Trained]
    blend: Trained | None

    def members(self, history: History) -> dict[str, Scorer]:
        if self.blend is None:
            return {self.name: MODELS[self.name].scorer(history, self.fits[self.name])}
        return signals(history, self.fits)

    def scorer(self, history: History, members: dict[str, Scorer]) -> Scorer:
        return members[self.name] if self.blend is None else blended(history, members, self.blend)


class Part(NamedTuple):
    users: range
    lists: Lists
    reasons: Reasons | None


class Published(NamedTuple):
    parts: list[Part]
    catalogue: np.ndarray
    vocabulary: np.ndarray


def serve(worker: Worker, history: History, recommender: Recommender) -> Published:
    """The first worker alone keeps the lists, and others hold one round of parts at a time."""
    members, everyone = recommender.members(history), range(history.corpus.users)
    attention = recommender.fits.get("attention_fair")
    ranker = attention and AttentionFair().restore(history, attention)

    def part(_: Worker, start: int) -> Part:
        worker.report(start, len(everyone), "listing")
        users = everyone[start : start + _USERS_IN_A_PART]
        numbers = np.arange(users.start, users.stop)
        scorers, reasons = dict(members), None
        if ranker:
            scorers["attention_fair"], reasons = ranker.explain(numbers)
        scorer = recommender.scorer(history, scorers)
        return Part(users, top_k(scorer, history.barred, numbers, history.settings.k), reasons)

    starts, parts = everyone[::_USERS_IN_A_PART], []
    for first in range(0, len(starts), _PARTS_IN_A_ROUND * worker.count):
        made = worker.share(part, starts[first : first + _PARTS_IN_A_ROUND * worker.count])
        if worker.rank == 0:
            parts += made
    return Published(parts, history.catalogue, history.vocabulary)


def serve_saved(
    worker: Worker, corpus: Corpus, settings: RecommendSettings, recommender: Recommender
) -> Published:
    return serve(worker, History(corpus, np.inf, settings), recommender)
