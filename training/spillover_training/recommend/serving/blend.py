"""A weighted sum of the models and a few plain signals, fitted on validation.

The weights vary smoothly with how many items a user has: newcomers are best served by what is
popular now, and others by what they used.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial, reduce
from operator import add

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, eye_array

from spillover_training.recommend.data.corpus import NONE
from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.models.base import Trained
from spillover_training.recommend.models.ease import linked
from spillover_training.recommend.models.popularity import HALF_LIVES, popularity_scorer
from spillover_training.recommend.models.registry import MODELS
from spillover_training.recommend.serving.scoring import Links, Scorer, top_k

_KNOTS = np.log1p([0, 1, 4, 16, 64, 256])
_CANDIDATES = 30
_RIDGE = 20.0
"""Evens out the weights of members that agree, unless there is much validation data."""
_SMOOTHING = 100.0


def members(fits: Mapping[str, Trained]) -> dict[str, Trained]:
    """The models that a blend needs: EASE adds nothing to its balanced form but time."""
    spared = "ease" if "balanced_ease" in fits else None
    return {name: trained for name, trained in fits.items() if name != spared}


def signals(history: History, fits: Mapping[str, Trained]) -> dict[str, Scorer]:
    """The scorers that a blend of these models draws on. Under PD, popularity is not one."""
    scorers = {name: MODELS[name].scorer(history, fit) for name, fit in members(fits).items()}
    ease = fits.get("balanced_ease") or fits.get("ease")
    if history.settings.debias == "pd":
        return {name: scorer for name, scorer in scorers.items() if name != "popularity"}
    if history.corpus.timed:
        scorers.pop("popularity", None)
        for half_life in HALF_LIVES:
            scorers[f"popularity {half_life}"] = popularity_scorer(history, half_life)
        if ease:
            scorers["recent ease"] = linked(history.matrix(1 / 32), ease)
    return scorers | _mutual(history, ease)


def _mutual(history: History, ease: Trained | None) -> dict[str, Scorer]:
    """Where items are users too: who has used this user, and what goes with those."""
    twins, size = history.corpus.twins[history.catalogue], len(history.catalogue)
    paired = np.flatnonzero(twins != NONE)
    if 2 * len(paired) < size:
        return {}
    is_item = csr_array((np.ones(len(paired), np.float32), (twins[paired], paired)), history.shape)
    admirers = (is_item @ (history.matrix().T @ is_item)).tocsr()
    same = eye_array(size, dtype=np.float32, format="csr")
    scorers = {"admirers": Scorer.empty(size, Links(admirers.__getitem__, same, np.arange(size)))}
    if ease:
        scorers["ease of admirers"] = linked(admirers, ease)
        scorers["ease of self"] = linked(is_item, ease)
    return scorers


def blended(history: History, scorers: Mapping[str, Scorer], blend: Trained) -> Scorer:
    """One scorer, with the members' factors side by side."""
    parts = [(scorers[name], blend.weights[name]) for name in scorers if name in blend.weights]

    def weight(knots: np.ndarray, users: np.ndarray) -> np.ndarray:
        return np.interp(np.log1p(history.activity[users]), _KNOTS, knots).astype(np.float32)[
            :, None
        ]

    def factors(users: np.ndarray) -> np.ndarray:
        return np.hstack([member.users(users) * weight(knots, users) for member, knots in parts])

    def inputs(sharing: list[tuple[Links, np.ndarray]], users: np.ndarray) -> csr_array:
        weighed = (link.inputs(users).multiply(weight(knots, users)) for link, knots in sharing)
        return reduce(add, weighed).tocsr()

    # Members that differ only in how they weigh a user's items read their links once.
    by_weights = defaultdict(list)
    for member, knots in parts:
        for link in member.links:
            by_weights[id(link.weights), link.columns.tobytes()].append((link, knots))
    links = tuple(
        sharing[0][0]._replace(inputs=partial(inputs, sharing)) for sharing in by_weights.values()
    )
    return Scorer(factors, np.hstack([member.items for member, _ in parts]), links)


def fit_blend(valid: HeldOut, scorers: Mapping[str, Scorer]) -> Trained:
    """Weights that make held-out items likeliest, in a softmax over the members' best guesses."""
    history, users = valid.history, valid.users
    guesses = [top_k(s, history.barred, users, _CANDIDATES).columns for s in scorers.values()]
    candidates = _distinct(np.stack(guesses, axis=2).reshape(len(users), -1), 3 * _CANDIDATES)
    offered = candidates != NONE
    rows = np.broadcast_to(np.arange(len(users))[:, None], candidates.shape)
    wanted = (
        valid.wanted[rows.ravel(), candidates.clip(min=0).ravel()].reshape(rows.shape) * offered
    )
    features = np.empty((len(users), len(scorers), candidates.shape[1]), np.float32)
    for member, scorer in enumerate(scorers.values()):
        for places, scores in scorer.blocks(users):
            features[places, member] = np.take_along_axis(scores, candidates[places].clip(min=0), 1)
    useful = wanted.any(axis=1)
    if not useful.any():
        return Trained({}, {name: np.ones(len(_KNOTS)) for name in scorers})
    features, offered = features[useful], offered[useful]
    targets = (wanted[useful] / np.sqrt(valid.sizes[useful])[:, None]).astype(np.float32)
    features -= features.mean(axis=2, keepdims=True, where=offered[:, None])
    features *= offered[:, None]
    scales = np.sqrt(np.square(features).mean(axis=(0, 2), dtype=float)) + 1e-6
    features /= scales[:, None]
    place = np.log1p(history.activity[users[useful]])
    basis = np.column_stack([np.interp(place, _KNOTS, unit) for unit in np.eye(len(_KNOTS))])
    start, arguments = np.zeros(len(_KNOTS) * len(scorers)), (features, offered, targets, basis)
    found = minimize(_loss, start, arguments, "L-BFGS-B", jac=True, options={"maxiter": 80}).x
    weights = found.reshape(len(_KNOTS), -1) / scales
    return Trained({}, dict(zip(scorers, np.ascontiguousarray(weights.T), strict=True)))


def _distinct(guesses: np.ndarray, most: int) -> np.ndarray:
    """The first `most` distinct items of each row, padded with `NONE`."""
    distinct = np.full((len(guesses), most), NONE)
    for row, items in zip(distinct, guesses.tolist(), strict=True):
        firsts = list(dict.fromkeys(items))[:most]
        row[: len(firsts)] = firsts
    return distinct


def _loss(
    flat: np.ndarray,
    features: np.ndarray,
    offered: np.ndarray,
    targets: np.ndarray,
    basis: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Shapes: features [U, M, C], offered and targets [U, C], basis [U, knots]."""
    weights = flat.reshape(basis.shape[1], -1)
    logits = np.where(
        offered, ((basis @ weights).astype(np.float32)[:, None] @ features)[:, 0], -1e9
    )
    logits -= logits.max(axis=1, keepdims=True)
    chances = np.exp(logits.clip(min=-60))
    totals, mass = chances.sum(axis=1, keepdims=True), targets.sum(axis=1, keepdims=True)
    loss = (mass * np.log(totals)).sum(dtype=float) - (targets * logits).sum(dtype=float)
    gradient = basis.T @ (features @ (mass * chances / totals - targets)[..., None])[..., 0]
    bends = np.diff(weights, axis=0)
    pull = _RIDGE * weights - _SMOOTHING * np.diff(bends, axis=0, prepend=0, append=0)
    return loss + (weights * pull).sum() / 2, (gradient + pull).ravel()
