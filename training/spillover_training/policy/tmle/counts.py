"""The distribution of how many of a unit's neighbours are treated."""

import math

import numpy as np
from numba import njit

from spillover_graphlib.graph.kernels import frozen

_EXACT_DEGREE = 64
_NEGLIGIBLE = 1e-200


def count_chances(
    offsets: np.ndarray, neighbours: np.ndarray, chances: np.ndarray, tilts: np.ndarray
) -> np.ndarray:
    """P(0), P(1) ... P(all neighbours treated) for each unit in turn: [E + units].

    Node j is treated with `chances[j]`, independently of others, after unit i has added `tilts[i]`
    to its log-odds. This Poisson binomial is exact up to 64 neighbours; beyond, it is the binomial
    of the same mean over the neighbours that can be treated at all.
    """
    rows = frozen(offsets, np.int64), frozen(neighbours, np.int32)
    return _count_chances(*rows, frozen(chances, np.float64), frozen(np.exp(tilts), np.float64))


@njit(cache=True)
def _count_chances(
    offsets: np.ndarray, neighbours: np.ndarray, chances: np.ndarray, odds: np.ndarray
) -> np.ndarray:
    out = np.zeros(offsets[-1] + len(odds))
    for unit in range(len(odds)):
        start, stop = offsets[unit], offsets[unit + 1]
        first = start + unit
        out[first] = 1
        trials, expected = 0, 0.0
        for edge in range(start, stop):
            chance = chances[neighbours[edge]]
            if chance == 0:
                continue
            chance = chance * odds[unit] / (1 - chance + chance * odds[unit])
            trials += 1
            expected += chance
            if stop - start <= _EXACT_DEGREE:
                for cell in range(first + trials, first, -1):
                    out[cell] += chance * (out[cell - 1] - out[cell])
                out[first] *= 1 - chance
        if stop - start > _EXACT_DEGREE and trials:
            _binomial(min(expected / trials, 1 - 1e-15), out[first : first + trials + 1])
    return out


@njit(cache=True)
def _binomial(chance: float, out: np.ndarray) -> None:
    """Fill in the chances outwards from the mode, for as long as they matter."""
    trials = len(out) - 1
    mode, odds = min(int((trials + 1) * chance), trials), chance / (1 - chance)
    ways = math.lgamma(trials + 1) - math.lgamma(mode + 1) - math.lgamma(trials - mode + 1)
    out[0] = 0
    out[mode] = math.exp(ways + mode * math.log(chance) + (trials - mode) * math.log1p(-chance))
    for count in range(mode, trials):
        if out[count] < _NEGLIGIBLE:
            break
        out[count + 1] = out[count] * odds * (trials - count) / (count + 1)
    for count in range(mode, 0, -1):
        if out[count] < _NEGLIGIBLE:
            break
        out[count - 1] = out[count] / odds * count / (trials - count + 1)
