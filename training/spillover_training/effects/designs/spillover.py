"""Direct, spillover and total effects, among the units that have neighbours.

The outcome is taken to be linear in the neighbour exposure within each arm. Each slope is estimated
from the part of the exposure that covariates and graph do not predict, with the partially linear
score of Chernozhukov et al., "Double/debiased machine learning for treatment and structural
parameters".
"""

from dataclasses import replace

import numpy as np

from spillover_training.effects.designs.contrasts import Overlap, contrast, inverse_weights
from spillover_training.effects.learners.blend import factual
from spillover_training.effects.learners.features import Block
from spillover_training.effects.study import LEAST_AUTHORS, Study, count_authors
from spillover_training.stats import linear
from spillover_training.stats.intervals import Linearised


def network_effects(study: Study, outcome: np.ndarray, overlap: Overlap) -> dict[str, Linearised]:
    """Those of the three that enough authors bear on, from held-out predictions [n, 4].

    direct: own treatment, with the neighbours' exposure as it was.
    spillover: from no neighbour exposed to all of them, for an untreated unit.
    total: from neither the unit nor any neighbour exposed to all of them.
    """
    treated = study.treated
    among = overlap.included & ~np.isnan(study.exposure)
    if min(count_authors(study.node[among & arm]) for arm in (treated, ~treated)) < LEAST_AUTHORS:
        return {}
    weights = among * inverse_weights(treated, overlap.propensity, "ate")
    direct = contrast(treated, study.outcome, weights, outcome, among)
    if not _varies(study, among & ~treated):
        return {"direct": direct}

    surprise = np.zeros(len(study))
    surprise[among] = _unexpected_exposure(study, among)
    untreated = _slope(study, outcome, surprise * ~treated)
    if not _varies(study, among & treated):
        return {"direct": direct, "spillover": untreated}
    exposed, usual = _slope(study, outcome, surprise * treated), study.exposure[among].mean()
    total = replace(
        direct,
        value=direct.value + usual * untreated.value + (1 - usual) * exposed.value,
        noise=direct.noise + usual * untreated.noise + (1 - usual) * exposed.noise,
        leverage=usual * untreated.leverage + (1 - usual) * exposed.leverage,
    )
    return {"direct": direct, "spillover": untreated, "total": total}


def _varies(study: Study, rows: np.ndarray) -> bool:
    """Whether enough authors had an exposure other than the commonest one."""
    values, counts = np.unique(study.exposure[rows], return_counts=True)
    unusual = rows & (study.exposure != values[counts.argmax()])
    return count_authors(study.node[unusual]) >= LEAST_AUTHORS


def _unexpected_exposure(study: Study, among: np.ndarray) -> np.ndarray:
    """The neighbour exposure less its cross-fitted prediction."""
    x, blocks = study.features[:, :-1], study.blocks[:-1]
    assert study.blocks[-1] == Block.EXPOSURE
    scale = study.exposure[among].std()
    y = (study.exposure - study.exposure[among].mean()) / scale
    repeats = linear.design_effect(y[among], study.node[among])
    for_fold = np.zeros(len(study))
    for fold in np.unique(study.fold[among]):
        rows, held_out = (
            np.flatnonzero(among & ((study.fold == fold) == is_in)) for is_in in (0, 1)
        )
        _, arms = linear.fit_arms(x, y, study.treated, rows, blocks, repeats)
        for_fold[held_out] = factual(linear.predict(x, arms, held_out), study.treated[held_out])
    return scale * (y - for_fold)[among]


def _slope(study: Study, outcome: np.ndarray, surprise: np.ndarray) -> Linearised:
    """The slope in the exposure, among the units whose `surprise` is not zero."""
    used = surprise != 0
    surprise = used * (surprise - surprise[used].mean())
    exposure = np.where(used, study.exposure - study.exposure[used].mean(), 0)
    # Take the learners' own slope back out, leaving what they predict from all else.
    rest = factual(outcome, study.treated) - factual(outcome[:, 2:], study.treated) * exposure
    errors = study.outcome - rest
    errors -= errors[used].mean()
    strength = surprise @ exposure
    slope = surprise @ errors / strength
    noise = surprise * (errors - slope * exposure) / strength
    return Linearised(slope, noise, np.zeros(len(study)), surprise**2 / (surprise @ surprise))
