"""Draws of coefficients whose likelihood is too skewed for a normal approximation."""

import math
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

_WARM_UP, _MOVES_PER_DRAW, _MOST_LEAPS = 30, 2, 20
_ACCEPTANCE = 0.8


def posterior_draws(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    mode: np.ndarray,
    covariance: np.ndarray,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Hamiltonian Monte Carlo (Neal, "MCMC Using Hamiltonian Dynamics"), without end.

    `loss` gives the negative log density and its gradient. The covariance at the mode sets the
    scale, so that a move of a quarter turn gives a fresh draw where the density is normal.
    """
    root, stride = np.linalg.cholesky(covariance), 0.4
    here, (height, slope) = mode, loss(mode)
    for move in count(-_WARM_UP):
        leaps = min(math.ceil(math.pi / 2 / stride), _MOST_LEAPS)
        leap = min(stride, math.pi / 2 / leaps) * rng.uniform(0.8, 1.2)
        momentum = rng.standard_normal(len(mode))
        energy = height + momentum @ momentum / 2
        there, new_height, new_slope = here, height, slope
        for _ in range(leaps):
            momentum = momentum - leap / 2 * (new_slope @ root)
            there = there + leap * (root @ momentum)
            new_height, new_slope = loss(there)
            momentum = momentum - leap / 2 * (new_slope @ root)
        chance = math.exp(min(float(energy - new_height - momentum @ momentum / 2), 0))
        if rng.random() < chance:
            here, height, slope = there, new_height, new_slope
        if move < 0:
            stride = min(stride * math.exp((chance - _ACCEPTANCE) / 3), 0.6)
        elif move % _MOVES_PER_DRAW == 0:
            yield here
