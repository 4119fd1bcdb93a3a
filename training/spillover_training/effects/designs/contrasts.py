"""Weighted contrasts of the arms: the difference in means, matching, IPW and AIPW are all one."""

from dataclasses import dataclass

import numpy as np

from spillover_graphlib.errors import Unanswerable
from spillover_training.effects.study import LEAST_AUTHORS, Study, count_authors
from spillover_training.stats.intervals import Linearised

_TOLERATED_SHARE = 0.05


def contrast(
    treated: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    predictions: np.ndarray | None = None,
    population: np.ndarray | None = None,
) -> Linearised:
    """The difference in weighted mean outcomes, with weights normalised within each arm.

    With `predictions` [n, 2] for both arms it is AIPW: the mean predicted effect in the
    `population` (weights [n]; by default all units), plus the contrast of the prediction errors.
    """
    arm = treated.astype(np.intp)
    leverage = weights / np.bincount(arm, weights).take(arm)
    errors, value, spread = outcome, 0.0, np.zeros(len(arm))
    if predictions is not None:
        effects = predictions[:, 1] - predictions[:, 0]
        errors = outcome - predictions[:, 0] - treated * effects
        shares = np.ones(len(arm)) if population is None else population
        shares = shares / shares.sum()
        value = shares @ effects
        spread = shares * (effects - value)
    means = np.bincount(arm, leverage * errors)
    noise = errors - means.take(arm)
    noise *= leverage
    noise *= 2 * treated.view(np.int8) - 1
    return Linearised(value + means[1] - means[0], noise, spread, leverage)


def odds_of_other_arm(treated: np.ndarray, propensity: np.ndarray) -> np.ndarray:
    """One less than the weight that makes a unit's arm stand for everyone."""
    return np.where(treated, 1 / propensity - 1, propensity / (1 - propensity))


def inverse_weights(treated: np.ndarray, propensity: np.ndarray, estimand: str) -> np.ndarray:
    """Weights that make both arms stand for all units (`ate`) or for the treated (`att`)."""
    odds = odds_of_other_arm(treated, propensity)
    return 1 + odds if estimand == "ate" else np.where(treated, 1, odds)


def aipw(
    study: Study,
    predictions: np.ndarray,
    propensity: np.ndarray,
    among: np.ndarray | None = None,
    estimand: str = "ate",
    rows: np.ndarray | slice = slice(None),
) -> Linearised:
    """AIPW for the units marked in `among`, and for the rows like them that lack an outcome.

    The arguments are for all n units, and the result is for `rows` alone.
    """
    treated = study.treated[rows]
    counts = study.stands_for(estimand, rows) * (1 if among is None else among[rows])
    weights = counts * inverse_weights(treated, propensity[rows], estimand)
    population = counts if estimand == "ate" else counts * treated
    return contrast(treated, study.outcome[rows], weights, predictions[rows, :2], population)


@dataclass(frozen=True)
class Overlap:
    included: np.ndarray
    """bool [n]: the units that the headline is for."""
    propensity: np.ndarray
    """[n] clipped to the range that counts as overlap."""


def find_overlap(study: Study, propensity: np.ndarray, threshold: float) -> Overlap:
    """Keep everyone if few units lack overlap, and otherwise those who have it.

    After Crump et al., "Dealing with limited overlap in estimation of average treatment effects",
    with limits that follow the arms' sizes so that a rare treatment is not mistaken for none.
    """
    if study.probability is not None:
        return Overlap(np.ones(len(study), bool), study.probability)
    share = study.treated.mean()
    clipped = propensity.clip(threshold * share, 1 - threshold * (1 - share))
    inside = clipped == propensity
    if inside.mean() >= 1 - _TOLERATED_SHARE:
        return Overlap(np.ones(len(study), bool), clipped)
    arms = study.treated, ~study.treated
    fewest = min(count_authors(study.node[inside & arm]) for arm in arms)
    if fewest < LEAST_AUTHORS or max(inside[arm].mean() for arm in arms) < 0.25:
        raise Unanswerable(
            f"The arms do not overlap: {_best_separator(study)} all but decides who is treated, "
            f"and only {inside.sum():,} of {len(study):,} units could have gone either way. If it "
            "is a consequence or a copy of the treatment, leave it out of the covariates."
        )
    return Overlap(inside, clipped)


def _best_separator(study: Study) -> str:
    signs = np.where(study.treated, 1 / study.treated.sum(), -1 / (~study.treated).sum())
    column = np.abs(signs.astype(np.float32) @ study.features).argmax()
    origin = study.origins[column]
    return f"the covariate {origin}, alone or with others," if origin else "the graph"
