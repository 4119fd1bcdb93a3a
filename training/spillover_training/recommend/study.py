"""Choose on validation, refit and test once, then refit on everything and serve."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from spillover_graphlib.settings.recommend import RecommendSettings
from spillover_training.recommend.blend import blended, fit_blend, members, signals
from spillover_training.recommend.corpus import NONE, Corpus
from spillover_training.recommend.heldout import HeldOut
from spillover_training.recommend.history import History
from spillover_training.recommend.metrics import Figure, figures, resamples
from spillover_training.recommend.models.attention_fair import AttentionFair
from spillover_training.recommend.models.base import Trained, Trial
from spillover_training.recommend.models.registry import MODELS
from spillover_training.recommend.scoring import Scorer
from spillover_training.recommend.sentiment import sentiment_classes, sentiment_figures
from spillover_training.recommend.serving import Published, Recommender, serve
from spillover_training.worker import Worker

_TUNING_USERS = 4000


class Measured(NamedTuple):
    model: str
    split: str
    figure: Figure


@dataclass(frozen=True)
class Findings:
    recommender: Recommender
    """Trained on everything."""
    published: Published
    measured: list[Measured]
    options: dict[str, Any]
    """What validation chose for each model."""
    frontier: list[Mapping[str, Any]]


def study(worker: Worker, corpus: Corpus, settings: RecommendSettings, seed: int) -> Findings:
    """Each stage has a history of its own, which is freed before the next is made."""
    chosen, blend, measured = _choose(worker, corpus, settings, seed)
    served = _winner(measured, settings)
    measured += _test(worker, History(corpus, corpus.test_from, settings), chosen, blend, seed)

    history = History(corpus, np.inf, settings)
    needed = members(chosen) if served == "blend" else {served: chosen[served]}
    final = _train(Trial(worker, "final", history, seed), needed)
    recommender = Recommender(served, final, blend if served == "blend" else None)
    return Findings(
        recommender,
        serve(worker, history, recommender),
        measured,
        {name: trained.options for name, trained in chosen.items()},
        [point for trained in chosen.values() for point in trained.frontier],
    )


def _choose(
    worker: Worker, corpus: Corpus, settings: RecommendSettings, seed: int
) -> tuple[dict[str, Trained], Trained | None, list[Measured]]:
    history = History(corpus, corpus.valid_from, settings)
    tuning = HeldOut(history, corpus.test_from, min(_TUNING_USERS, settings.evaluation_users), seed)
    valid = HeldOut(history, corpus.test_from, settings.evaluation_users, seed)
    trial = Trial(worker, "valid", history, seed, tuning)
    chosen = _train(trial, dict.fromkeys(settings.models), valid)
    scorers = signals(history, chosen)
    blend = None
    if settings.serve == "blend" or (len(chosen) > 1 and len(scorers) > 1):
        blend = worker.gather(fit_blend(tuning, scorers))[0]
    del scorers
    return chosen, blend, _measure(worker, "valid", valid, chosen, blend, seed)


def _test(
    worker: Worker, history: History, chosen: dict[str, Trained], blend: Trained | None, seed: int
) -> list[Measured]:
    refitted = _train(Trial(worker, "test", history, seed), chosen)
    test = HeldOut(history, np.inf, history.settings.evaluation_users, seed)
    return _measure(worker, "test", test, refitted, blend, seed)


def _train(
    trial: Trial, earlier: Mapping[str, Trained | None], valid: HeldOut | None = None
) -> dict[str, Trained]:
    """Tune each model, or refit it with the options of an earlier fit.

    The trial's few users are enough to compare means. Gaps between groups take all of `valid`.
    """

    def train(worker: Worker, name: str) -> Trained:
        own = Trial(worker, f"{name} for {trial.name}", trial.history, trial.seed, trial.valid)
        worker.report(0, 1, own.name)
        if (before := earlier[name]) is not None:
            return MODELS[name].train(own, before.options)
        held = valid if name == "attention_fair" else trial.valid
        assert held is not None
        return MODELS[name].tune(own, held)

    apart = [name for name in earlier if not MODELS[name].cooperative]
    fits = dict(zip(apart, trial.worker.share(train, apart), strict=True))
    return {name: fits[name] if name in fits else train(trial.worker, name) for name in earlier}


def _measure(
    worker: Worker,
    split: str,
    held: HeldOut,
    fits: dict[str, Trained],
    blend: Trained | None,
    seed: int,
) -> list[Measured]:
    history, weights = held.history, resamples(len(held.users), seed)

    def scorer(name: str) -> Scorer:
        if blend is not None and name == "blend":
            return blended(history, signals(history, fits), blend)
        return MODELS[name].scorer(history, fits[name])

    def measure(_: Worker, name: str) -> list[Measured]:
        worker.report(0, 1, f"measuring {name} on {split}")
        found = list(figures(held, held.mark(scorer(name), auc=True), weights, seed))
        if isinstance(model := MODELS.get(name), AttentionFair):
            found += _sentiment(held, model, fits[name], weights)
        return [Measured(name, split, figure) for figure in found]

    names = [*fits, "blend"] if blend else list(fits)
    return [row for rows in worker.share(measure, names) for row in rows]


def _sentiment(
    held: HeldOut, model: AttentionFair, trained: Trained, weights: np.ndarray
) -> Iterator[Figure]:
    truth = sentiment_classes(held.history.corpus, held.entries)
    if (labelled := truth != NONE).any():
        ranker, row = model.restore(held.history, trained), held.row[labelled]
        users = torch.from_numpy(ranker.factors().users(held.users)[row])
        chances = ranker.sentiment_logits(users, held.column[labelled]).softmax(1).numpy()
        drawn = weights[:, row], len(np.unique(row))
        yield from sentiment_figures(truth[labelled], chances, held.groups[row], *drawn)


def _winner(measured: list[Measured], settings: RecommendSettings) -> str:
    if settings.serve != "best":
        return settings.serve
    ndcg = {
        model: figure.value
        for model, _, figure in measured
        if (figure.metric, figure.slice_kind) == (f"ndcg@{settings.k}", "all")
    }
    if settings.debias == "pd" and len(ndcg) > 1:
        ndcg.pop("popularity", None)
    return max(ndcg, key=ndcg.__getitem__)
