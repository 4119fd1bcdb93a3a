"""Linear regression, with ridge penalties that the data choose.

Each block of columns gets the penalty that maximises the marginal likelihood, by the updates of
MacKay, "Bayesian Interpolation". That needs no inner cross-validation, only one Gram matrix.
Column 0 is the constant, and block 0 is left all but unpenalised.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

_CHUNK_CELLS = 1 << 18
"""So many fit a processor's cache."""
NO_PENALTY = 1e-6


def design_effect(values: np.ndarray, node: np.ndarray) -> float:
    """How many units are worth one independent one, when an author's units resemble each other."""
    centred = values - values.mean()
    total = np.square(centred).sum()
    return max(1.0, np.square(np.bincount(node, centred)).sum() / total) if total else 1.0


def fit_arms(
    x: np.ndarray,
    y: np.ndarray,
    treated: np.ndarray,
    rows: np.ndarray,
    blocks: np.ndarray,
    repeats: float,
) -> list[np.ndarray]:
    """Coefficients [P, 2] for controls and treated, shrunk to zero and towards each other.

    `y` should have about unit variance, and `repeats` is its design effect. There are two sets.
    The first predicts best. The second has a tenth of its penalties, for average effects, in which
    noise cancels out but shrinkage leaves confounding behind.
    """
    arms = rows[~treated[rows]], rows[treated[rows]]
    shifts = np.array([0, 1]) - len(arms[1]) / len(rows)
    sums = [moments(x, arm, y[arm]) for arm in arms]
    codes = [np.array([1, shift]) for shift in shifts]
    gram = np.add(*(np.kron(np.outer(c, c), m[0]) for c, m in zip(codes, sums, strict=True)))
    cross = np.add(*(np.kron(c, m[1]) for c, m in zip(codes, sums, strict=True)))
    groups = np.r_[blocks, np.where(blocks > 0, blocks + blocks.max(), 0)]
    penalties = _best_penalties(gram, cross, np.square(y[rows]).sum(), groups, repeats, len(rows))
    fits = (np.split(posterior(gram, cross, penalties * factor)[0], 2) for factor in (1, 0.1))
    return [shared[:, None] + difference[:, None] * shifts for shared, difference in fits]


def fit_weighted(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    blocks: np.ndarray,
    repeats: float,
) -> np.ndarray:
    """The coefficients [P] of a ridge. `weights` and `weights * y²` should average about one."""
    gram, cross = moments(x, rows, (weights * y)[rows], weights[rows])
    total = weights[rows] @ np.square(y[rows])
    penalties = _best_penalties(gram, cross, total, blocks, repeats, len(rows))
    return posterior(gram, cross, penalties)[0]


def fit_arms_plainly(x: np.ndarray, y: np.ndarray, treated: np.ndarray) -> np.ndarray:
    """Least squares in each arm: coefficients [P, 2], the shortest if columns are collinear."""
    arms = np.flatnonzero(~treated), np.flatnonzero(treated)
    sums = [moments(x, arm, y[arm], exact=True) for arm in arms]
    return np.column_stack([linalg.lstsq(gram, cross, cond=1e-9)[0] for gram, cross in sums])


def predict(
    x: np.ndarray, coefficients: np.ndarray, rows: np.ndarray | None = None, *, exact: bool = True
) -> np.ndarray:
    """`x[rows] @ coefficients` as float64. Chunks are multiplied in float32 unless `exact`."""
    rows = np.arange(len(x)) if rows is None else rows
    coefficients = coefficients if exact else coefficients.astype(np.float32)
    return np.concatenate([part @ coefficients for _, part in _chunks(x, rows)], dtype=np.float64)


def softplus(logits: np.ndarray) -> np.ndarray:
    """log(1 + exp(logits)), several times faster than by `np.logaddexp`."""
    return np.log1p(np.exp(-np.abs(logits))) + np.maximum(logits, 0)


def log_loss(logits: np.ndarray, treated: np.ndarray) -> float:
    return float((softplus(logits) - treated * logits).mean())


def _best_penalties(
    gram: np.ndarray, cross: np.ndarray, total: float, groups: np.ndarray, repeats: float, rows: int
) -> np.ndarray:
    """For a linear regression whose target has `total` as its sum of squares."""
    penalties = np.where(groups > 0, 10 * repeats, NO_PENALTY)
    for _ in range(10):
        solution, freedom = posterior(gram, cross, penalties)
        misfit = max(total - solution @ (2 * cross - gram @ solution), 1e-6 * rows)
        noise = misfit / max(rows - repeats * freedom.sum(), rows / 10)
        penalties = next_penalties(solution, freedom, groups, noise * repeats, rows)
    return penalties


def posterior(
    gram: np.ndarray, cross: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ridge solution, and the degrees of freedom that each coefficient uses."""
    inverse = linalg.inv(gram + np.diag(penalties + rounding(gram)))
    return inverse @ cross, np.clip(1 - penalties * inverse.diagonal(), 0, 1)


def rounding(gram: np.ndarray) -> float:
    """A penalty that keeps a Gram matrix of collinear columns invertible."""
    return 1e-12 * gram.diagonal().max()


def next_penalties(
    solution: np.ndarray, freedom: np.ndarray, groups: np.ndarray, noise: float, rows: int
) -> np.ndarray:
    """MacKay's update of each coefficient's penalty, which its group shares."""
    used, size = np.bincount(groups, freedom), np.bincount(groups, solution**2)
    best = (noise * (used + 1e-9) / (size + 1e-15))[groups]
    # The floor stays above the rounding error of a Gram matrix summed in float32.
    return np.where(groups > 0, np.clip(best, 0.01 + 1e-5 * rows, 100 * rows), NO_PENALTY)


def moments(
    x: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    exact: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """XᵀWX and Xᵀy, summed over chunks that are multiplied in float32 unless `exact`."""
    kind = np.float64 if exact else np.float32
    gram, cross = np.zeros((x.shape[1],) * 2), np.zeros(x.shape[1])
    for place, part in _chunks(x, rows):
        part = part.astype(kind, copy=False)
        cross += y[place].astype(kind) @ part
        if weights is not None:
            part *= np.sqrt(weights[place, None]).astype(kind)
        gram += part.T @ part
    return gram, cross


def _chunks(x: np.ndarray, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    x = np.ascontiguousarray(x)  # Otherwise `take` would copy all of it for each chunk.
    size = max(_CHUNK_CELLS // x.shape[1], 1024)
    for start in range(0, len(rows), size):
        place = slice(start, start + size)
        yield place, x.take(rows[place], axis=0)
