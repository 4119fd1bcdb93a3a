"""Attention Fair: meta-path attention, a ranking loss with a fairness term, a sentiment head."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spillover_training.recommend.data.corpus import NONE
from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.evaluation.metrics import exposure, group_gaps
from spillover_training.recommend.evaluation.sentiment import CLASSES, sentiment_classes
from spillover_training.recommend.models.base import Attempt, Options, Trained, Trial
from spillover_training.recommend.models.neural.attention import Attended, MetapathAttention
from spillover_training.recommend.models.neural.examples import Batch
from spillover_training.recommend.models.neural.ranker import Neural, Ranker, array
from spillover_training.recommend.models.neural.views import Instances, View, draw_instances
from spillover_training.recommend.serving.scoring import Scorer

_SENTIMENT_WEIGHT = 0.3
_FEWEST_IN_BATCH = 4
_USERS_AT_ONCE = 4096


class Reasons(NamedTuple):
    """Each array is [paths, users]."""

    weights: np.ndarray
    """The meta-path's share of the attention; 0 without an instance."""
    ends: np.ndarray
    """The last node of its most attended instance."""
    end_weights: np.ndarray


class AttentionRanker(Ranker):
    """Holds no vector for any user: one is embedded from traits and meta-path instances."""

    dropout = 0.7

    def __init__(self, history: History, options: Options, valid: HeldOut | None = None) -> None:
        super().__init__(history, options, valid)
        paths = len(history.corpus.trails)
        self.attention = MetapathAttention(paths, self.width, history.settings.heads)
        self.activity = nn.Linear(paths, self.width)
        self.mood = nn.Linear(self.width, CLASSES)
        self.item_mood = nn.Parameter(torch.zeros(len(history.catalogue), CLASSES))
        self.first_trait = 0 if options["reads_group"] else 1

    def attend(self, view: View, table: Tensor) -> tuple[Attended, Instances]:
        instances = draw_instances(self.history, view, self.first_trait)
        counts = np.diff(instances.indptr).reshape(-1, len(view.users)).T
        profiles = self.trait_sums(self.history.corpus.user_traits[view.users, self.first_trait :])
        profiles = profiles + self.activity(self.tensor(np.log1p(counts, dtype=np.float32) / 4))
        return self.attention(table, profiles, instances), instances

    def tables(self) -> tuple[Tensor, Tensor]:
        """Vectors of tokens as nodes of paths, and of items as targets; items add their traits."""
        traits = self.history.corpus.item_traits[self.history.catalogue]
        if not traits.size:
            return self.token_vectors, self.item_vectors
        described = self.trait_sums(traits) / traits.shape[1]
        padded = functional.pad(described, (0, 0, 0, len(self.token_vectors) - len(traits)))
        return self.token_vectors + padded, self.item_vectors + described

    def embed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        nodes, items = self.tables()
        return self.attend(batch.view, nodes)[0].users, items

    def factors(self) -> Scorer:
        nodes, items = self.tables()

        @torch.no_grad()
        def embed(users: np.ndarray) -> np.ndarray:
            return array(self.attend(View.whole(self.history, users), nodes)[0].users)

        return Scorer(embed, array(items))

    def explain(self, users: np.ndarray) -> tuple[Scorer, Reasons]:
        """From one pass over some users, in rising order: a scorer of those, and its reasons."""
        (nodes, items), parts, vectors = self.tables(), [], []
        for chunk in np.split(users, range(_USERS_AT_ONCE, len(users), _USERS_AT_ONCE)):
            attended, instances = self.attend(View.whole(self.history, chunk), nodes)
            weights, within = array(attended.across[1:]), array(attended.within.mean(1))
            counts = np.diff(instances.indptr)
            row = np.repeat(np.arange(len(counts)), counts)
            peaks, ends = np.zeros(len(counts), np.float32), np.full(len(counts), NONE, np.int32)
            np.maximum.at(peaks, row, within)
            is_peak = within == peaks[row]
            np.maximum.at(ends, row[is_peak], instances.ends[is_peak])
            parts.append((weights, ends.reshape(weights.shape), peaks.reshape(weights.shape)))
            vectors.append(array(attended.users))
        embedded = np.vstack(vectors)
        factors = Scorer(lambda some: embedded[np.searchsorted(users, some)], array(items))
        return self.scorer(factors), Reasons(*map(np.hstack, zip(*parts, strict=True)))

    def sentiment_logits(self, users: Tensor, columns: np.ndarray) -> Tensor:
        """[N, classes] for the tweet in which each of N embedded users first uses an item."""
        return self.mood(users) + self.item_mood[self.tensor(columns)]

    def penalty(self, batch: Batch, users: Tensor, items: Tensor, losses: Tensor) -> Tensor | float:
        return self._unfairness(batch, users, losses) + self._sentiment_loss(batch, users)

    def _unfairness(self, batch: Batch, users: Tensor, losses: Tensor) -> Tensor | float:
        groups = self.history.groups[batch.view.users]
        present, sizes = np.unique(groups[groups != NONE], return_counts=True)
        members = groups == present[sizes >= _FEWEST_IN_BATCH, None]
        if not self.options["fairness"] or len(members) < 2:
            return 0.0
        mean_of = self.tensor((members / members.sum(axis=1, keepdims=True)).astype(np.float32))
        if self.history.settings.fairness == "parity":
            term = (mean_of @ users - users.mean(0)).norm(dim=1).mean()
        else:
            term = (mean_of @ losses).max() - losses.mean()
        return self.options["fairness"] * term

    def _sentiment_loss(self, batch: Batch, users: Tensor) -> Tensor | float:
        classes = sentiment_classes(self.history.corpus, self.history.entries[batch.use])
        labelled = batch.is_target & (classes != NONE)
        if not labelled.any():
            return 0.0
        speakers = users.index_select(0, self.tensor(batch.row[labelled]))
        logits = self.sentiment_logits(speakers, self.history.column[batch.use[labelled]])
        return _SENTIMENT_WEIGHT * functional.cross_entropy(logits, self.tensor(classes[labelled]))


class AttentionFair(Neural):
    def __init__(self) -> None:
        super().__init__(AttentionRanker)

    def attempts(self, valid: HeldOut) -> list[Attempt]:
        """One for each λ."""
        history, settings = valid.history, valid.history.settings
        weights = sorted(set(settings.fairness_weights))
        if any(len(np.unique(g[g != NONE])) < 2 for g in (valid.groups, history.groups)):
            weights = weights[:1]
        reads_group = settings.group_as_input and settings.fairness == "opportunity"

        def attempt(weight: float, trial: Trial) -> Trained:
            options = {"fairness": weight, "reads_group": reads_group and weight > 0}
            trained = self.train(trial, options | {"debias": self.debias(history)})
            point = _point(valid, self.scorer(history, trained)) | {"weight": weight}
            return replace(trained, frontier=[point])

        return [partial(attempt, weight) for weight in weights]

    def choose(self, history: History, fits: Sequence[Trained]) -> Trained:
        """The fairest that costs little accuracy."""
        frontier = [dict(trained.frontier[0]) for trained in fits]
        best = fairest(frontier, history.settings.fairness, history.settings.accuracy_floor)
        rows = [point | {"chosen": place == best} for place, point in enumerate(frontier)]
        return replace(fits[best], frontier=rows)


def fairest(frontier: list[dict[str, Any]], aim: str, floor: float) -> int:
    """The place of the least gap, among points that are accurate enough.

    A narrower Recall gap counts only if the worst group gains over the most accurate point, so that
    it is never bought by serving the others worse.
    """
    gap = "demographic_parity" if aim == "parity" else "equal_opportunity"
    if gap not in frontier[0]:
        return 0
    best = max(frontier, key=lambda point: point["ndcg"])
    eligible = [
        place
        for place, point in enumerate(frontier)
        if point["ndcg"] >= floor * best["ndcg"]
        and (
            aim == "parity"
            or point is best
            or point["worst_group_recall"] > best["worst_group_recall"]
        )
    ]
    return min(eligible, key=lambda place: frontier[place][gap])


def _point(valid: HeldOut, scorer: Scorer) -> dict[str, Any]:
    marks = valid.mark(scorer)
    shown = exposure(marks.lists, len(valid.history.catalogue))
    gaps = group_gaps(valid.groups, marks.recall, shown, np.ones((1, len(valid.users))))
    accuracy = {"ndcg": float(marks.ndcg.mean()), "recall": float(marks.recall.mean())}
    return accuracy | {name: float(value) for name, (value, _, _) in gaps.items()}
