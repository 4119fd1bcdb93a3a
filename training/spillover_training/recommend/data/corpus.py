"""All that is known of users and items, over all time, as arrays.

Everything runs on one clock, `at`. With times it is the time; otherwise it is 0, 1 or 2 for train,
valid and test. A model sees what has `at` below its horizon, and nothing else.

A token is a node that models may learn a vector for. Items come first, so item i is token i; then
traits (`region=North`), topics and the like. Users are never tokens, unless they are the items.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numba import njit

from spillover_graphlib.graph.kernels import frozen

NONE = -1
BY_TIME, AT_RANDOM = "by time", "at random"


class Trails(NamedTuple):
    """Each user's instances of one meta-path, oldest first, as a CSR table."""

    indptr: np.ndarray
    """int64 [users + 1]"""
    via: np.ndarray
    """int32: the middle node's token, or `NONE`."""
    end: np.ndarray
    """int32: the last node's token, or its user number if `ends_at_user`."""
    at: np.ndarray
    ends_at_user: bool

    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.indptr) - 1, dtype=np.int32), np.diff(self.indptr))


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus:
    items: int
    tokens: int
    trails: dict[str, Trails]
    """By meta-path. The first is `log`."""
    timed: bool
    valid_from: float
    test_from: float
    split: str = BY_TIME
    """How the three parts were made, in words that follow "split"."""
    groups: np.ndarray
    """int32 [users], or `NONE` where unknown."""
    user_traits: np.ndarray
    """int32 [users, traits] tokens, padded with `NONE`. The first column is the group."""
    item_traits: np.ndarray
    """int32 [items, traits] likewise."""
    listed: np.ndarray
    """bool [items]: whether an item can be recommended before anyone has used it."""
    owners: np.ndarray
    """int32 [items]: the user who is, or wrote, the item and is never offered it; or `NONE`."""
    twins: np.ndarray
    """int32 [items]: the user who has the same id as the item, or `NONE`."""
    sentiment: np.ndarray | None = None
    """For each entry of `log`, the sentiment of the user's own words, or NaN."""

    @property
    def users(self) -> int:
        return len(self.groups)

    @property
    def log(self) -> Trails:
        """Each user's distinct items, from their first use."""
        return next(iter(self.trails.values()))


@dataclass(frozen=True, kw_only=True)
class Keys:
    """The names behind a corpus's numbers. They stay on the driver."""

    users: pa.Array
    tokens: pa.Array
    """Each token's id, as the user knows it."""
    token_types: pa.Array
    groups: list[str]
    group_column: str | None


def make_trails(
    users: int,
    owner: np.ndarray,
    via: np.ndarray,
    end: np.ndarray,
    at: np.ndarray,
    *,
    ends_at_user: bool = False,
) -> Trails:
    """Gather instances by user. The result does not depend on the order they come in."""
    tie = end.astype(np.int64) << 32 | via.astype(np.int64) + 1
    indptr = np.r_[0, np.cumsum(np.bincount(owner, minlength=users))]
    order = _order(frozen(owner, np.int32), frozen(at, np.float64), tie, indptr)
    columns = frozen(via[order], np.int32), frozen(end[order], np.int32), frozen(at[order], float)
    return Trails(frozen(indptr, np.int64), *columns, ends_at_user)


def make_log(users: int, user: np.ndarray, item: np.ndarray, at: np.ndarray) -> Trails:
    """The first use of each item by each user."""
    pair = pair_codes(user, item)
    order = np.argsort(pair)
    starts = np.flatnonzero(np.diff(pair[order], prepend=-1))
    kept, first = order[starts], np.minimum.reduceat(at[order], starts)
    return make_trails(users, user[kept], np.full(len(kept), NONE), item[kept], first)


def pair_codes(user: np.ndarray, item: np.ndarray) -> np.ndarray:
    return user.astype(np.int64) << 32 | item


@njit(cache=True, nogil=True)
def _order(owner: np.ndarray, at: np.ndarray, tie: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    """A counting sort by owner, then a Shell sort of each row by time and tie."""
    order, cursor = np.empty(len(owner), np.int64), indptr.copy()
    for entry, row in enumerate(owner):
        order[cursor[row]] = entry
        cursor[row] += 1
    for row in range(len(indptr) - 1):
        start, stop = indptr[row], indptr[row + 1]
        gap = stop - start
        while gap > 1:
            gap = max(1, gap * 5 // 11) if gap > 4 else 1
            for place in range(start + gap, stop):
                entry = order[place]
                while place - gap >= start:
                    other = order[place - gap]
                    if (at[other], tie[other]) <= (at[entry], tie[entry]):
                        break
                    order[place] = other
                    place -= gap
                order[place] = entry
    return order
