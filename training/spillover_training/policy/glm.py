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

    def predict(self, terms: np.ndarray) -> np.ndarray:
        """The linear predictor, without any offset."""
        return self.coefficients[0] + terms @ self.coefficients[1:]


def regress(
    terms: np.ndarray,
    target: np.ndarray,
    *,
    weights: np.ndarray | None = None,
    offset: np.ndarray | float = 0,
    poisson: bool = False,
    model: str = "glm",
    spared: np.ndarray | None = None,
) -> Regression:
    """Fit by Newton's method. Shapes: terms [n, k]; target, weights and offset [n].

    With `model="l2"`, the terms that the mask `spared` leaves out are shrunk by a ridge whose
    strength maximises the evidence (MacKay, "Bayesian Interpolation").
    """
    weights = np.ones(len(target)) if weights is None else weights
    design, to_own_units = _standardise(terms)
    shrunk = np.zeros(design.shape[1], bool)
    cases = weights @ target if poisson else min(weights @ target, weights @ (1 - target))
    if model == "l2" or (model == "auto" and cases < _CASES_PER_TERM * terms.shape[1]):
        shrunk[1:] = True if spared is None else ~spared

    def loss(beta: np.ndarray, penalty: np.ndarray) -> float:
        eta = design @ beta + offset
        total = np.exp(np.minimum(eta, 50)) if poisson else np.logaddexp(0, eta)
        return weights @ (total - target * eta) + penalty @ beta**2 / 2

    beta, ridge = np.zeros(design.shape[1]), 1.0
    is_fractional = not poisson and ((target > 0) & (target < 1)).any()
    for _ in range(50):
        eta = design @ beta + offset
        mean = np.exp(eta) if poisson else expit(eta)
        slope = weights * (mean if poisson else mean * (1 - mean))
        noise = 1.0
        if is_fractional:
            noise = np.clip(weights**2 @ (target - mean) ** 2 / max(slope.sum(), 1e-9), 1e-6, 1)
        penalty = np.where(shrunk, ridge * noise, _STEADY * noise)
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
        earlier = ridge
        if shrunk.any():
            freedom = (1 - penalty * inverse.diagonal())[shrunk].sum()
            ridge = float(np.clip(freedom / (beta[shrunk] @ beta[shrunk] + 1e-12), 1, 1e4))
        if gain < 1e-4 and abs(ridge / earlier - 1) < 0.05:
            break
    return Regression(to_own_units @ beta, to_own_units @ inverse @ to_own_units.T)


def _standardise(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The design with an intercept, and the matrix that takes its coefficients to own units."""
    design = np.ones((len(terms), 1 + terms.shape[1]))
    design[:, 1:] = terms
    centre = design.mean(axis=0)
    centre[0] = 0
    design -= centre
    spread = np.sqrt(np.einsum("ij,ij->j", design, design) / len(design))
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9 * np.abs(centre))
    design *= scale
    to_own_units = np.diag(scale)
    to_own_units[0] -= centre * scale
    return design, to_own_units
