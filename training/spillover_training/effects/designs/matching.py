"""One-to-one nearest-neighbour matching on a score, as MatchIt does it, in n log n time."""

import numpy as np
from numba import njit


def match(
    score: np.ndarray,
    treated: np.ndarray,
    seed: int,
    *,
    replace: bool = False,
    caliper: float | None = None,
) -> np.ndarray:
    """Pairs [2, M] of a treated row and its control, taking the highest scores first.

    The caliper is in standard deviations of the score. Ties are broken at random, so that a table
    sorted by its outcome gives no biased answer.
    """
    order = np.random.default_rng(seed).permutation(len(score))
    order = order[np.argsort(score[order], kind="stable")]
    seekers, controls = order[treated[order]][::-1], order[~treated[order]]
    widest = np.inf if caliper is None else caliper * score.std(ddof=1)
    wanted, offered = score[seekers], score[controls]
    found = _nearest(wanted, offered, np.searchsorted(offered, wanted), widest, replace)
    return np.stack([seekers[found >= 0], controls[found[found >= 0]]])


def pair_weights(pairs: np.ndarray, units: int) -> np.ndarray:
    """[n] how many pairs each unit is in."""
    return np.bincount(pairs.ravel(), minlength=units).astype(np.float64)


@njit(cache=True, nogil=True)
def _nearest(
    wanted: np.ndarray, offered: np.ndarray, places: np.ndarray, widest: float, replace: bool
) -> np.ndarray:
    # Controls are numbered from 1 here, between two ends that are never taken.
    end = len(offered) + 1
    down, up = np.arange(end + 1), np.arange(end + 1)
    found = np.full(len(wanted), -1)
    for seeker, score in enumerate(wanted):
        below, above = _free(down, places[seeker]), _free(up, places[seeker] + 1)
        gap_below = score - offered[below - 1] if below > 0 else np.inf
        gap_above = offered[above - 1] - score if above < end else np.inf
        gap = min(gap_below, gap_above)
        if gap <= widest and gap < np.inf:
            best = below if gap_below < gap_above else above
            found[seeker] = best - 1
            if not replace:
                down[best], up[best] = best - 1, best + 1
    return found


@njit(cache=True, nogil=True)
def _free(onward: np.ndarray, place: int) -> int:
    """The first control not yet taken, halving the path to it on the way."""
    while onward[place] != place:
        onward[place] = onward[onward[place]]
        place = onward[place]
    return place
