"""Logistic and Poisson regression with weights, offsets, fractional outcomes and a ridge."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

_STEADY = 0.001
"""A prior precision on standardised terms that keeps separated or repeated ones finite."""
_CASES_PER_TERM = 10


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
    """Fit by Newton's method. Shapes: terms [n, k]; target, weights and offset [n].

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

    def loss(beta: np.ndarray, penalty: np.ndarray) -> float:
        eta = design @ beta + offset
        total = np.exp(np.minimum(eta, 50)) if poisson else np.logaddexp(0, eta)
        return weights @ (total - target * eta) + penalty @ beta**2 / 2

    beta, ridge, unspent = np.zeros(design.shape[1]), 1.0, 1.0
    is_fractional = not poisson and ((target > 0) & (target < 1)).any()
    for _ in range(50):
        eta = design @ beta + offset
        mean = np.exp(eta) if poisson else expit(eta)
        slope = weights * (mean if poisson else mean * (1 - mean))
        noise = 1.0
        if is_fractional:
            squares = weights**2 @ (target - mean) ** 2 / unspent
            noise = float(np.clip(squares / max(slope.sum(), 1e-9), 1e-6, 1))
        penalty = np.where(shrunk, ridge, _STEADY) * noise + given
        rooted = design * np.sqrt(slope)[:, None]
        inverse = np.linalg.inv(rooted.T @ rooted + np.diag(penalty))
        score = design.T @ (weights * (target - mean)) - penalty * beta
        step = inverse @ score
        gain = step @ score / noise
        if gain > 1:
            before = loss(beta, penalty)
            while loss(beta + step, penalty) > before:
                step /= 2
        beta += step
        earlier, freedom = ridge, 1 - penalty * inverse.diagonal()
        unspent = max(1 - freedom.sum() / len(target), 1 / len(target))
        if shrunk.any():
            size = beta[shrunk] @ beta[shrunk] + 1e-12
            ridge = float(np.clip(freedom[shrunk].sum() / size, 1, 1e4))
        if gain < 1e-4 and abs(ridge / earlier - 1) < 0.05:
            break
    half = to_own_units @ inverse
    return Regression(to_own_units @ beta, half @ to_own_units.T, half * penalty @ half.T, noise)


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
