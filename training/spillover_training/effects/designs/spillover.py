"""Direct, spillover and total effects, among the units that have neighbours.

Within each arm, the outcome follows the neighbours' exposure along a curve whose shape the data
choose: a line in the share exposed, or in their count, or steps in their count. The curve is
estimated from the part of the exposure that covariates and graph do not predict, with the partially
linear score of Chernozhukov et al., "Double/debiased machine learning for treatment and structural
parameters".
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtrc

from spillover_training.effects.designs.contrasts import Overlap, aipw
from spillover_training.effects.learners.blend import factual
from spillover_training.effects.learners.features import Block, degree_cap
from spillover_training.effects.study import LEAST_AUTHORS, Study, count_authors
from spillover_training.stats import linear
from spillover_training.stats.intervals import Linearised

LINE = "a line in the share of neighbours exposed"
_MOST_STEPS = 8
_PRICE = 3.0
"""The fall in deviance that pays for a coefficient, and once more for leaving the line."""


@dataclass(frozen=True)
class _Curve:
    """What the exposure adds to the outcome in one arm, as a mean over units of both arms."""

    shape: str
    to_usual: Linearised
    """From no neighbour exposed to the exposure as it was."""
    to_all: Linearised
    """From no neighbour exposed to all of them."""


def network_effects(
    study: Study, outcome: np.ndarray, overlap: Overlap
) -> tuple[dict[str, Linearised], str | None]:
    """Those of the three that enough authors bear on, and the shape of the spillover in words.

    `outcome` holds held-out predictions [n, 4].

    direct: own treatment, with the neighbours' exposure as it was.
    spillover: from no neighbour exposed to all of them, for an untreated unit.
    total: from neither the unit nor any neighbour exposed to all of them.
    """
    treated = study.treated
    among = overlap.included & ~np.isnan(study.exposure)
    if min(count_authors(study.node[among & arm]) for arm in (treated, ~treated)) < LEAST_AUTHORS:
        return {}, None
    direct = aipw(study, outcome, overlap.propensity, among)
    if not _varies(study, among & ~treated):
        return {"direct": direct}, None

    expected = _expected_exposure(study, among)
    untreated = _curve(study, outcome, among, expected, arm=False)
    found = {"direct": direct, "spillover": untreated.to_all}
    if _varies(study, among & treated):
        exposed = _curve(study, outcome, among, expected, arm=True)
        parts = untreated.to_usual, exposed.to_all, exposed.to_usual
        usual = study.exposure[among].mean()
        found["total"] = replace(
            direct,
            value=direct.value + parts[0].value + parts[1].value - parts[2].value,
            noise=direct.noise + parts[0].noise + parts[1].noise - parts[2].noise,
            leverage=usual * parts[0].leverage + (1 - usual) * parts[1].leverage,
        )
    return found, untreated.shape


def _varies(study: Study, rows: np.ndarray) -> bool:
    """Whether enough authors had an exposure other than the commonest one."""
    values, counts = np.unique(study.exposure[rows], return_counts=True)
    unusual = rows & (study.exposure != values[counts.argmax()])
    return count_authors(study.node[unusual]) >= LEAST_AUTHORS


def _expected_exposure(study: Study, among: np.ndarray) -> np.ndarray:
    """[among] what an experiment's design implies, or else a cross-fitted prediction."""
    if study.expected_exposure is not None:
        return study.expected_exposure[among]
    assert study.blocks[-1] == Block.EXPOSURE
    x, blocks = study.features[among, :-1], study.blocks[:-1]
    exposure, treated, folds = study.exposure[among], study.treated[among], study.fold[among]
    centre, scale = exposure.mean(), exposure.std()
    y = (exposure - centre) / scale
    repeats = linear.design_effect(y, study.kin[among])
    expected = np.zeros(len(y))
    for fold in np.unique(folds):
        rows, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        _, arms = linear.fit_arms(x, y, treated, rows, blocks, repeats)
        expected[held_out] = factual(linear.predict(x, arms, held_out), treated[held_out])
    return centre + scale * expected


def _curve(
    study: Study, outcome: np.ndarray, among: np.ndarray, expected: np.ndarray, arm: bool
) -> _Curve:
    assert study.graph is not None
    in_arm = study.treated[among] == arm
    rows = np.flatnonzero(among)[in_arm]
    share, degree = study.exposure[among], study.graph.degrees(study.node[among]).astype(np.int64)
    count, cap = np.rint(share * degree), degree_cap(degree)
    steps = _steps(count[in_arm], study.node[rows])

    def columns(share: np.ndarray, count: np.ndarray) -> np.ndarray:
        """The share, the count, with a hub's scaled down, and whether it reaches each step."""
        return np.column_stack([share, share * np.minimum(degree, cap), count[:, None] >= steps])

    observed = columns(share, count)
    everyone, counts = columns(np.ones(len(share)), degree), study.stands_for(rows=among)
    ends = [np.average(end, axis=0, weights=counts) for end in (observed, everyone)]
    usual = columns(expected, count)[in_arm]
    usual[:, 2:] = bdtrc(
        np.minimum(steps - 1, degree[in_arm, None]),
        degree[in_arm, None],
        expected[in_arm, None].clip(0, 1),
    )
    observed = observed[in_arm] - observed[in_arm].mean(axis=0)
    usual -= usual.mean(axis=0)
    # Take the learners' own slope back out, leaving what they predict from all else.
    errors = study.outcome[rows] - outcome[rows, int(arm)]
    errors += outcome[rows, 2 + arm] * observed[:, 0]
    errors -= errors.mean()

    repeats = linear.design_effect(errors, study.kin[rows])
    shape, used = _best_shape(observed, usual, errors, repeats)
    observed, usual = observed[:, used], usual[:, used]
    surprise = observed - usual
    solver = np.linalg.pinv(surprise.T @ observed) @ surprise.T
    if shape != LINE:
        # The learners, being linear in the share, took part of the curve for an effect of degree.
        errors -= usual @ np.linalg.lstsq(usual, errors - observed @ (solver @ errors))[0]
    slopes = solver @ errors
    errors -= observed @ slopes

    def rise(end: np.ndarray) -> Linearised:
        weights, noise, leverage = end[used] @ solver, np.zeros(len(study)), np.zeros(len(study))
        noise[rows], leverage[rows] = weights * errors, weights**2 / (weights @ weights or 1)
        return Linearised(end[used] @ slopes, noise, np.zeros(len(study)), leverage)

    return _Curve(shape, *map(rise, ends))


def _steps(count: np.ndarray, node: np.ndarray) -> np.ndarray:
    """Counts of exposed neighbours at which the curve may step, with enough authors between."""
    steps, low = [], 0
    candidates = np.unique(np.r_[1:5, np.rint(5 * 1.4 ** np.arange(20))]).astype(np.int64)
    for step in candidates[candidates <= count.max()]:
        sides = (count >= low) & (count < step), count >= step
        if min(count_authors(node[side]) for side in sides) >= LEAST_AUTHORS:
            steps.append(low := step)
    return np.array(steps[:_MOST_STEPS], np.int64)


def _best_shape(
    observed: np.ndarray, usual: np.ndarray, errors: np.ndarray, repeats: float
) -> tuple[str, list[int]]:
    """The shape, and its columns, that fits best for its number of coefficients."""
    steps = list(range(2, observed.shape[1]))
    shapes = {
        LINE: [0],
        "a line in the number of neighbours exposed": [1],
        "steps in the number of neighbours exposed": steps,
        "steps and a line in the number of neighbours exposed": [1, *steps],
        "steps in the number of neighbours exposed, and a line in their share": [0, *steps],
    }

    def cost(shape: str) -> float:
        x = np.hstack([observed[:, shapes[shape]], usual])
        left = errors - x @ np.linalg.lstsq(x.T @ x, x.T @ errors, 1e-10)[0]
        deviance = len(errors) / repeats * np.log(left @ left + 1e-9 * (errors @ errors) or 1)
        return deviance + _PRICE * (len(shapes[shape]) + (shape != LINE))

    best = min((shape for shape in shapes if shapes[shape]), key=cost)
    return best, shapes[best]
