"""Fits the models of the outcome and the treatment, each fold's on the other folds' authors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.effects.learners.features import Block
from spillover_training.effects.learners.networks import OutcomeNetwork, TreatmentNetwork, train
from spillover_training.effects.study import Study
from spillover_training.runtime.worker import Worker
from spillover_training.stats import linear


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
    """Fit the ridges and the `networks` named: any of `dgrl` and `drl`.

    With any of those comes a network for the treatment.
    """
    return combine_folds(study, worker.run(fold_jobs(study, settings, seed, networks)))


def fold_jobs(
    study: Study, settings: EffectsSettings, seed: int, networks: Sequence[str]
) -> list[Callable[[Worker], _Fold]]:
    return [
        partial(_fit_fold, study, settings, seed, networks, fold=fold)
        for fold in np.unique(study.fold).tolist()
    ]


def combine_folds(study: Study, fits: Sequence[_Fold]) -> Learned:
    folds = np.unique(study.fold).tolist()

    def collect(target: int, learner: str) -> Prediction:
        outputs = [fit[target][learner] for fit in fits]
        held_out = np.empty_like(outputs[0])
        for fold, output in zip(folds, outputs, strict=True):
            held_out[study.fold == fold] = output[study.fold == fold]
        return Prediction(held_out, (sum(outputs) - held_out) / (len(folds) - 1))

    return Learned(
        *({name: collect(target, name) for name in fits[0][target]} for target in (0, 1))
    )


def main_network(study: Study) -> str:
    """The network that the headline may draw on."""
    return "drl" if study.graph is None else "dgrl"


def _fit_fold(
    study: Study,
    settings: EffectsSettings,
    seed: int,
    networks: Sequence[str],
    worker: Worker,
    fold: int,
) -> _Fold:
    rows = np.flatnonzero(study.fold != fold)
    x, treated, node = study.features, study.treated, study.node[rows]
    centre, scale = study.outcome[rows].mean(), study.outcome[rows].std() or 1.0
    y = (study.outcome - centre) / scale

    repeats = linear.design_effect(treated[rows], node)
    logits = {
        "ridge": x @ linear.fit_logit(x, treated, rows, study.blocks, repeats).astype(x.dtype)
    }
    ridges = linear.fit_arms(x, y, treated, rows, study.blocks, linear.design_effect(y[rows], node))
    outcomes = {
        name: (x @ arms.astype(x.dtype), arms[study.blocks == Block.EXPOSURE].sum(axis=0))
        for name, arms in zip(("ridge", "light_ridge"), ridges, strict=True)
    }

    seed = seed * settings.folds + fold
    for name in networks:
        build = partial(
            OutcomeNetwork, study, rows, settings, name == "dgrl", seed, y, logits["ridge"]
        )
        network = train(worker, f"{name}, fold {fold + 1}", build, len(rows), settings, seed)
        outcomes[name] = network.predict(), network.slopes.detach().cpu().numpy()
    if networks:
        other = partial(TreatmentNetwork, study, rows, settings, study.graph is not None, seed)
        name = f"treatment, fold {fold + 1}"
        logits["network"] = train(worker, name, other, len(rows), settings, seed).predict()

    # A held-out outlier must not be extrapolated far beyond every outcome that was seen.
    margin = np.ptp(y[rows]) / 4
    limits = y[rows].min() - margin, y[rows].max() + margin
    in_units = {}
    for name, (both, slopes) in outcomes.items():
        errors = y[rows] - both[rows, treated[rows].astype(int)]
        both = both + _hashtag_shifts(study, rows, errors, np.ones(len(rows)))[:, None]
        columns = centre + scale * both.clip(*limits), np.tile(scale * slopes, (len(y), 1))
        in_units[name] = np.hstack(columns, dtype=np.float64)
    for name, values in logits.items():
        chance = expit(values[rows].astype(np.float64))
        shifts = _hashtag_shifts(study, rows, treated[rows] - chance, chance * (1 - chance))
        logits[name] = (values + shifts.clip(-2, 2)).clip(-20, 20)
    return in_units, logits


def _hashtag_shifts(
    study: Study, rows: np.ndarray, errors: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """[n] a random intercept for each hashtag, since only the commonest have a column.

    It is one Newton step on the training errors, shrunk by how far authors disagree.
    """
    hashtags, hashtag = study.hashtag.max() + 1, study.hashtag[rows]
    if hashtag.min() == hashtag.max():
        return np.zeros(len(study))
    pairs, pair = np.unique(study.node[rows] * hashtags + hashtag, return_inverse=True)
    noise = np.bincount(pairs % hashtags, np.bincount(pair, errors) ** 2, hashtags)
    total = np.bincount(hashtag, errors, hashtags)
    weight = np.bincount(hashtag, curvature, hashtags) + 1e-9
    spread = max(0, ((total**2 - noise) / (weight + 1)).sum() / weight.sum())
    noise = np.maximum(noise, weight * np.square(errors).sum() / weight.sum()) + 1e-12
    return (spread * weight * total / (spread * weight**2 + noise))[study.hashtag]
