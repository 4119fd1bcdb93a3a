"""Choose on validation, refit and test once, then refit on everything and serve."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from spillover_graphlib.settings.recommend import RecommendSettings
from spillover_training.recommend.data.corpus import NONE, Corpus
from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.evaluation.metrics import Figure, figures, resamples
from spillover_training.recommend.evaluation.sentiment import sentiment_classes, sentiment_figures
from spillover_training.recommend.models.base import Attempt, Trained, Trial
from spillover_training.recommend.models.neural.attention_fair import AttentionFair
from spillover_training.recommend.models.registry import MODELS
from spillover_training.recommend.serving.blend import blended, fit_blend, members, signals
from spillover_training.recommend.serving.lists import Published, Recommender, serve
from spillover_training.recommend.serving.scoring import Scorer
from spillover_training.runtime.worker import Worker

_TUNING_USERS = 4000


class Measured(NamedTuple):
    model: str
    split: str
    figure: Figure


class _Job(NamedTuple):
    model: str
    trial: Trial
    attempt: Attempt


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
    """Each stage has a history of its own. The two refits need nothing of each other."""
    chosen, blend, measured = _choose(worker, corpus, settings, seed)
    served = _winner(measured, settings)
    needed = members(chosen) if served == "blend" else {served: chosen[served]}
    earlier, history = (History(corpus, end, settings) for end in (corpus.test_from, np.inf))
    refits = _refits(Trial(worker, "test", earlier, seed), chosen)
    fits = _run(worker, refits + _refits(Trial(worker, "final", history, seed), needed))
    refitted = dict(zip(chosen, fits, strict=False))
    final = dict(zip(needed, fits[len(refits) :], strict=True))
    test = HeldOut(earlier, np.inf, settings.evaluation_users, seed)
    measured += _measure(worker, "test", test, refitted, blend, seed)
    del earlier, refits, fits, refitted, test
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
    # The trial's few users are enough to compare means. Gaps between groups take all of `valid`.
    jobs = [
        _Job(name, trial, attempt)
        for name in dict.fromkeys(settings.models)
        for attempt in MODELS[name].attempts(valid if name == "attention_fair" else tuning)
    ]
    fits = defaultdict(list)
    for job, trained in zip(jobs, _run(worker, jobs), strict=True):
        fits[job.model].append(trained)
    chosen = {name: MODELS[name].choose(history, found) for name, found in fits.items()}
    scorers = signals(history, chosen)
    blend = None
    if settings.serve == "blend" or (len(chosen) > 1 and len(scorers) > 1):
        blend = worker.gather(fit_blend(tuning, scorers))[0]
    del scorers
    return chosen, blend, _measure(worker, "valid", valid, chosen, blend, seed)


def _refits(trial: Trial, chosen: Mapping[str, Trained]) -> list[_Job]:
    return [
        _Job(name, trial, partial(MODELS[name].train, options=trained.options))
        for name, trained in chosen.items()
    ]


def _run(worker: Worker, jobs: list[_Job]) -> list[Trained]:
    """Workers take a job each, the networks first. If they outnumber the jobs, they share those."""

    def train(worker: Worker, place: int) -> Trained:
        model, trial, attempt = jobs[place]
        own = replace(trial, worker=worker, name=f"{model} for {trial.name}")
        worker.report(0, 1, own.name)
        return attempt(own)

    networks = [place for place, job in enumerate(jobs) if MODELS[job.model].cooperative]
    others = [place for place in range(len(jobs)) if place not in networks]
    apart = others if worker.count > len(jobs) else networks + others
    fits = dict(zip(apart, worker.share(train, apart), strict=True))
    return [fits[place] if place in fits else train(worker, place) for place in range(len(jobs))]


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
    # The blend and the network come last, and take longest.
    return [row for rows in worker.share(measure, names[::-1])[::-1] for row in rows]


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
