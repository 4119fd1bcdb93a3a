"""Small interaction tables with a known truth: a minority's tastes, and drifting popularity."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_TASTE_DIMENSIONS = 6


class Planted(NamedTuple):
    interactions: pd.DataFrame
    """`user_id`, `item_id` and `time`, which counts periods. Ids are row numbers, as text."""
    users: pd.DataFrame
    """`user_id` and `group`."""
    tastes: np.ndarray
    """[users, items]: the log-odds of each choice, were all items shown equally."""


def planted_minority(
    *, users: int = 6000, items: int = 400, share: float = 0.15, seed: int = 0
) -> Planted:
    """Mostly light users, of whom a share favour other items than the rest do.

    Either group's favourites follow Zipf's law, so neither is harder to predict in itself. A third
    of the items are liked equally by both.
    """
    rng = np.random.default_rng(seed)
    is_minority = rng.random(users) < share
    majority = -np.log(np.arange(items) + 2.0)
    minority, differing = majority.copy(), np.flatnonzero(np.arange(items) % 3)
    minority[differing] = rng.permutation(minority[differing])
    tastes = np.where(is_minority[:, None], minority, majority) + _personal(users, items, 1, rng)
    rows = _choose(tastes, np.zeros((10, items)), rng.geometric(1 / 3, users), rng)
    return Planted(rows, _users(np.where(is_minority, "minority", "majority")), tastes)


def planted_drift(
    *, users: int = 2000, items: int = 400, periods: int = 10, seed: int = 0
) -> Planted:
    """Fixed tastes, and an exposure of each item that wanders from period to period."""
    rng = np.random.default_rng(seed)
    tastes = _personal(users, items, 1.5, rng)
    exposure = rng.normal(0, 1.5, (periods, items))
    for period in range(1, periods):
        exposure[period] = 0.9 * exposure[period - 1] + np.sqrt(1 - 0.9**2) * exposure[period]
    rows = _choose(tastes, exposure, 5 + rng.geometric(1 / 15, users), rng)
    return Planted(rows, _users(np.full(users, "everyone")), tastes)


def _personal(users: int, items: int, spread: float, rng: np.random.Generator) -> np.ndarray:
    left, right = (rng.normal(size=(rows, _TASTE_DIMENSIONS)) for rows in (users, items))
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    return spread * left @ right.T


def _choose(
    tastes: np.ndarray, exposure: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Each user picks, at random times, unused items with odds of exp(taste + exposure)."""
    periods, items = exposure.shape
    rows = []
    for user, count in enumerate(counts.clip(max=items // 2)):
        odds = tastes[user].copy()
        for time in np.sort(rng.uniform(0, periods, count)):
            item = np.argmax(odds + exposure[int(time)] + rng.gumbel(size=items))
            odds[item] = -np.inf
            rows.append((str(user), str(item), time))
    return pd.DataFrame(rows, columns=["user_id", "item_id", "time"])


def _users(groups: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"user_id": np.arange(len(groups)).astype(str), "group": groups})
