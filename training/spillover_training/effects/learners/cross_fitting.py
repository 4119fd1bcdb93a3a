"""Fits the models of the outcome and the treatment, each fold's on the other folds' authors."""

from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from spillover_graphlib.cores import in_threads
from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.effects.learners.models import LIGHT, OutcomeModels, TreatmentModels
from spillover_training.effects.learners.networks import OutcomeNetwork, TreatmentNetwork, train
from spillover_training.effects.study import Study
from spillover_training.runtime.worker import Worker

_ADDS_TO = {"boosting": "splines", "splines": "ridge"}
_TREES_SUFFICE = 200_000
"""From this many units without a graph, a network adds nothing to the model of the treatment."""


@dataclass(frozen=True)
class Prediction:
    """One learner's predictions for every unit.

    For the outcome they are [n, 4]: if untreated, if treated, and the slope of each in the
    neighbour exposure. For the treatment they are log-odds [n].
    """

    held_out: np.ndarray
    """From the model that never saw the unit's author."""
    in_sample: np.ndarray
    """The mean over the models that did."""


@dataclass(frozen=True)
class Learned:
    outcome: dict[str, Prediction]
    treatment: dict[str, Prediction]


_Fold = tuple[dict[str, np.ndarray], dict[str, np.ndarray]]


def cross_fit(
    worker: Worker, study: Study, settings: EffectsSettings, seed: int, networks: Sequence[str]
) -> Learned:
    """Fit the ridges and the learners named in `networks`: any of `boosting`, `dgrl` and `drl`.

    With boosting come the splines, and with either network comes one for the treatment.
    """
    return combine_folds(study, worker.run(fold_jobs(study, settings, seed, networks)))


def fold_jobs(
    study: Study, settings: EffectsSettings, seed: int, learners: Sequence[str]
) -> list[Callable[[Worker], _Fold]]:
    return [
        partial(_fit_fold, study, settings, seed, learners, fold=fold)
        for fold in np.unique(study.fold).tolist()
    ]


def combine_folds(study: Study, fits: Sequence[_Fold]) -> Learned:
    members = [study.fold == fold for fold in np.unique(study.fold)]

    def collect(target: int, learner: str) -> Prediction:
        outputs = [fit[target][stand_in(learner, fit[target])] for fit in fits]
        held_out, others = outputs[0], np.zeros_like(outputs[0])
        for rows, output in zip(members, outputs, strict=True):
            held_out = np.where(rows, output.T, held_out.T).T
            others += output
        others -= held_out
        return Prediction(held_out, np.divide(others, len(fits) - 1, out=others))

    return Learned(
        *(
            {name: collect(target, name) for name in sorted({n for f in fits for n in f[target]})}
            for target in (0, 1)
        )
    )


def stand_in(learner: str, fitted: Container[str]) -> str:
    """The learner, or if it found nothing to add, the one that it would have added to."""
    while learner not in fitted:
        name = learner.removeprefix(LIGHT)
        if name != learner and (name in fitted or name not in _ADDS_TO):
            learner = name
        else:
            learner = learner.replace(name, _ADDS_TO[name])
    return learner


def main_network(study: Study) -> str:
    """The network that the headline may draw on."""
    return "drl" if study.graph is None else "dgrl"


def _fit_fold(
    study: Study,
    settings: EffectsSettings,
    seed: int,
    learners: Sequence[str],
    worker: Worker,
    fold: int,
) -> _Fold:
    rows, seed = np.flatnonzero(study.fold != fold), seed * settings.folds + fold

    threads = torch.get_num_threads() if "boosting" in learners else 1
    kinds: list[Any] = [TreatmentModels, OutcomeModels]
    treatment, outcome = in_threads(lambda kind: kind(study, rows, seed), kinds, threads)
    flexible = [outcome.add_flexible, treatment.add_flexible] * ("boosting" in learners)
    networks = [name for name in learners if name != "boosting"]
    with _meanwhile(flexible, threads):
        for name in networks:
            given = name == "dgrl", seed, outcome.target, treatment.logits["ridge"]
            build = partial(OutcomeNetwork, study, rows, settings, *given)
            network = train(worker, f"{name}, fold {fold + 1}", build, len(rows), settings, seed)
            outcome.add(name, network.predict(), network.slopes.detach().cpu().numpy())
        if networks and (study.graph is not None or len(study) < _TREES_SUFFICE):
            other = partial(TreatmentNetwork, study, rows, settings, study.graph is not None, seed)
            name = f"treatment, fold {fold + 1}"
            logits = train(worker, name, other, len(rows), settings, seed).predict()
            treatment.add("network", logits)
    return outcome.predictions, treatment.logits


@contextmanager
def _meanwhile(jobs: Sequence[Callable[[], None]], threads: int) -> Iterator[None]:
    """Run `jobs` beside the body, sharing the threads out, or before it if there is only one."""
    if threads == 1:
        for job in jobs:
            job()
        yield
        return
    torch.set_num_threads(max(threads // 3, 1))
    try:
        with ThreadPoolExecutor() as pool:
            running = [pool.submit(job) for job in jobs]
            yield
            for future in running:
                future.result()
    finally:
        torch.set_num_threads(threads)
