"""Logistic and Poisson regression with weights, offsets, fractional outcomes and a ridge."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from spillover_training.stats import linear
from spillover_training.stats.newton import Newton

_STEADY = 0.001
"""A prior precision on standardised terms that keeps separated or repeated ones finite."""
_CASES_PER_TERM = 10
_WARM_START_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Regression:
    coefficients: np.ndarray
    """[1 + terms] in the terms' own units, the intercept first."""
    covariance: np.ndarray
    """The inverse of the penalised information, in the same order."""
    from_prior: np.ndarray
    """The part of `covariance` that the prior stands in for, and that no residual shows."""
    noise: float
    """An outcome's variance as a share of a binary one's with the same mean."""

    def predict(self, terms: np.ndarray) -> np.ndarray:
        """The linear predictor, without any offset."""
        return self.coefficients[0] + terms @ self.coefficients[1:]

    def spread(self, terms: np.ndarray) -> np.ndarray:
        """x' covariance x for each row x of terms [n, k], with its intercept."""
        inner = np.einsum("ij,ij->i", terms @ self.covariance[1:, 1:], terms)
        return np.maximum(self.covariance[0, 0] + 2 * (terms @ self.covariance[0, 1:]) + inner, 0)


def regress(
    terms: np.ndarray,
    target: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    offset: np.ndarray | float = 0,
    poisson: bool = False,
    model: str = "glm",
    spared: np.ndarray | None = None,
    prior: np.ndarray | float = 0,
) -> Regression:
    """A fit with its covariance. Shapes: terms [n, k]; target, weights and offset [n].

    With `model="l2"`, the terms that the mask `spared` leaves out are shrunk by a ridge whose
    strength maximises the evidence (MacKay, "Bayesian Interpolation"). `prior` [k] adds a
    penalty on each coefficient in its own units; 0.25 weighs as much as one more observation.
    """
    weights = np.ones(len(target)) if weights is None else weights
    design, to_own_units = _standardise(terms)
    given = np.r_[0, prior * to_own_units.diagonal()[1:] ** 2]
    shrunk = np.zeros(design.shape[1], bool)
    cases = weights @ target if poisson else min(weights @ target, weights @ (1 - target))
    if model == "l2" or (model == "auto" and cases < _CASES_PER_TERM * terms.shape[1]):
        shrunk[1:] = True if spared is None else ~spared

    start = np.zeros(design.shape[1])
    fit = Newton(design, np.arange(len(target)), target, start, weights, offset, poisson)
    is_fractional = not poisson and ((target > 0) & (target < 1)).any()
    ridge = unspent = noise = 1.0
    for _ in range(50):
        fit.expand()
        if is_fractional:
            squares = fit.residuals @ fit.residuals / unspent
            noise = float(np.clip(squares / max(fit.slopes.sum(), 1e-9), 1e-6, 1))
        penalty = np.where(shrunk, ridge, _STEADY) * noise + given
        gain = fit.step(penalty) / noise
        earlier, freedom = ridge, 1 - penalty * fit.covariance.diagonal()
        unspent = max(1 - freedom.sum() / len(target), 1 / len(target))
        if shrunk.any():
            size = np.square(fit.solution[shrunk]).sum() + 1e-12
            ridge = float(np.clip(freedom[shrunk].sum() / size, 1, 1e4))
        if gain < 5e-5 and abs(ridge / earlier - 1) < 0.05:
            break
    half = to_own_units @ fit.covariance
    coefficients = to_own_units @ fit.solution
    return Regression(coefficients, half @ to_own_units.T, half * penalty @ half.T, noise)


def fit_logit(
    x: np.ndarray,
    treated: np.ndarray,
    rows: np.ndarray,
    blocks: np.ndarray | None = None,
    repeats: float = 1,
) -> np.ndarray:
    """Coefficients [P] for a standardised design, with a ridge for each block as in `linear`.

    Without `blocks`, it is plain maximum likelihood.
    """
    return _fit_logit(x, treated, rows, blocks, repeats)[0]


def _fit_logit(
    x: np.ndarray, treated: np.ndarray, rows: np.ndarray, blocks: np.ndarray | None, repeats: float
) -> tuple[np.ndarray, np.ndarray]:
    arm, size = treated[rows], x.shape[1]
    enough = 1e-9 if blocks is None else 2e-5
    if len(rows) > _WARM_START_ROWS:
        # From so near, a step that gains this little leaves next to nothing for another.
        enough = enough if blocks is None else 5e-3 * arm.var()
        start, penalties = _fit_logit(x, treated, rows[::8], blocks, repeats)
    else:
        start = np.r_[logit((arm.sum() + 0.5) / (len(arm) + 1)), np.zeros(size - 1)]
        shrunk = np.zeros(size, bool) if blocks is None else blocks > 0
        penalties = np.where(shrunk, 10 * repeats, linear.NO_PENALTY)
    fit = Newton(x, rows, arm, start, exact=blocks is None)
    for _ in range(25):
        fit.expand()
        if blocks is not None:
            cross = fit.score + fit.information @ fit.solution
            for _ in range(3):
                posterior = linear.posterior(fit.information, cross, penalties)
                penalties = linear.next_penalties(*posterior, blocks, repeats, len(rows))
        if fit.step(penalties + linear.rounding(fit.information)) < enough * len(rows):
            break
    return fit.solution, penalties


def _standardise(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The design with an intercept, and the matrix that takes its coefficients to own units."""
    design = np.ones((len(terms), 1 + terms.shape[1]))
    design[:, 1:] = terms
    centre = design.mean(axis=0)
    centre[0] = 0
    design -= centre
    spread = np.sqrt(np.einsum("ij,ij->j", design, design) / len(design))
    # A constant term stays as a column of zeros, whose coefficient is unknown rather than 0.
    varies = spread > 1e-9 * np.abs(centre)
    scale = 1 / np.where(varies, spread, np.maximum(np.abs(centre), 1))
    design *= scale * varies
    to_own_units = np.diag(scale)
    to_own_units[0] -= centre * scale
    return design, to_own_units
