"""Random-walk baselines: skip-gram vectors, from walks that differ in how they choose a step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.walks import random_walks, skip_gram
from spillover_training.recommend.data.corpus import NONE, pair_codes
from spillover_training.recommend.data.history import History
from spillover_training.recommend.models.base import Model, Options, Trained, Trial
from spillover_training.recommend.models.links import Edges, edges_of
from spillover_training.recommend.serving.debias import rescaled
from spillover_training.recommend.serving.scoring import Scorer

_LENGTH = 20
_STEPS = 1_000_000
"""About how many steps are walked: from 2 to 20 walks for each node."""


class DeepWalk(Model):
    """Perozzi, Al-Rfou and Skiena, "DeepWalk: Online Learning of Social Representations"."""

    scores_logits = True

    def walks(self, history: History, edges: Edges, options: Options, seed: int) -> np.ndarray:
        graph = edges.graph()
        bias = {name: options[name] for name in ("p", "q") if name in options}
        return random_walks([graph], _starts(graph.degrees() > 0), _LENGTH, seed, **bias)

    def train(self, trial: Trial, options: Options) -> Trained:
        history, edges = trial.history, edges_of(trial.history)
        walks = self.walks(history, edges, options, trial.seed)
        width, items = history.settings.dimensions, len(history.catalogue)
        vectors, contexts = skip_gram(walks, edges.nodes, width, trial.seed, window=3)
        users = vectors[len(history.vocabulary) :]
        return Trained(options, {"user_vectors": users, "item_vectors": contexts[:items]})

    def scorer(self, history: History, trained: Trained) -> Scorer:
        """Skip-gram learns how much likelier an item is than its noise, so noise is put back."""
        users, items = trained.weights["user_vectors"], trained.weights["item_vectors"]
        scorer = Scorer(users.__getitem__, items).shifted(0.75 * np.log(history.counts() + 0.1))
        return rescaled(scorer, history, trained.options["debias"], logits=True)


class Node2Vec(DeepWalk):
    """Grover and Leskovec, "node2vec: Scalable Feature Learning for Networks"."""

    def choices(self, history: History) -> dict[str, Sequence[Any]]:
        return {"p": (0.5,), "q": (0.5, 2)}


class Metapath2Vec(DeepWalk):
    """Dong, Chawla and Swami, "metapath2vec: Scalable Representation Learning for Heterogeneous
    Networks": walks go user, item, user, and along each other meta-path and back, in turn."""

    def weights(self, history: History, edges: Edges, graph: Graph) -> np.ndarray | None:
        """The weight of each of the graph's edges, or None if all are equal."""
        return None

    def walks(self, history: History, edges: Edges, options: Options, seed: int) -> np.ndarray:
        walks, paths = [], np.unique(edges.path)
        for path in paths:
            typed = edges.where((edges.path == path) | (edges.path == 0))
            uses, own = typed.where(typed.path == 0), typed.where(typed.path == path)
            graphs = own.graph(), uses.graph()
            weights = [
                self.weights(history, e, g) for e, g in zip((own, uses), graphs, strict=True)
            ]
            # Along the meta-path and back, unless it ends at a user; then user-item-user.
            turns = [0, 1, 1] if own.other[0] >= len(history.vocabulary) else [0, 0, 1, 1]
            is_start = (graphs[0].degrees() > 0) & (
                np.arange(edges.nodes) >= len(history.vocabulary)
            )
            walks.append(
                random_walks(
                    [graphs[turn] for turn in turns],
                    _starts(is_start, len(paths)),
                    _LENGTH,
                    seed + int(path),
                    weights=[w for turn in turns if (w := weights[turn]) is not None] or None,
                )
            )
        return np.concatenate(walks)


class Dhne(Metapath2Vec):
    """After Yin et al.'s DHNE: an edge weighs exp(−age) at its latest, in thirds of the history."""

    def weights(self, history: History, edges: Edges, graph: Graph) -> np.ndarray:
        neighbour, node = graph.edge_index()
        codes, latest = pair_codes(node, neighbour), np.full(len(node), -np.inf)
        for ends in ((edges.user, edges.other), (edges.other, edges.user)):
            np.maximum.at(latest, np.searchsorted(codes, pair_codes(*ends)), edges.at)
        ages = 3 * (history.now - latest) / history.span * history.corpus.timed
        return np.exp(-ages.clip(0, 10))


class FairHin(Metapath2Vec):
    """Zeng et al., "Fair Representation Learning for Heterogeneous Information Networks": each
    group is as likely to be stepped to, and what tells groups apart is projected out of users."""

    def weights(self, history: History, edges: Edges, graph: Graph) -> np.ndarray:
        groups = np.r_[np.full(len(history.vocabulary), NONE), history.groups]
        neighbour, node = graph.edge_index()
        rivals = pair_codes(node, groups[neighbour] + 1)
        _, rival, counts = np.unique(rivals, return_inverse=True, return_counts=True)
        return 1 / counts[rival]

    def train(self, trial: Trial, options: Options) -> Trained:
        trained, groups = super().train(trial, options), trial.history.groups
        users = trained.weights["user_vectors"]
        walked = users.any(axis=1) & (groups != NONE)
        centres = np.array(
            [users[walked & (groups == g)].mean(0) for g in np.unique(groups[walked])]
        )
        if len(centres) > 1:
            directions, _ = np.linalg.qr((centres[1:] - centres[0]).T)
            users -= users @ directions @ directions.T
        return trained


def _starts(is_start: np.ndarray, shared_by: int = 1) -> np.ndarray:
    nodes = np.flatnonzero(is_start)
    return np.tile(nodes, np.clip(_STEPS // (shared_by * _LENGTH * len(nodes)), 2, 20))
