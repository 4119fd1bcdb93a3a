"""Training examples: a user in a period, with some of that period's items hidden as targets."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

from spillover_graphlib.graph.sampler import ALL, sample_rows
from spillover_training.recommend.data.history import History
from spillover_training.recommend.models.neural.views import View, lot

_HIDDEN = 0.2, 0.6
"""Without times, the share of a user's items that is hidden is drawn from this range."""


class Batch(NamedTuple):
    """B examples, and every use by their users. The last four are [uses]."""

    view: View
    periods: np.ndarray
    row: np.ndarray
    use: np.ndarray
    """Places among the history's interactions."""
    is_seen: np.ndarray
    is_target: np.ndarray
    """Never seen. Uses in later periods are neither."""


class Examples:
    def __init__(self, history: History) -> None:
        self.history = history

    @cached_property
    def _starts(self) -> np.ndarray:
        history = self.history
        changes = np.diff(history.user, prepend=-1) | np.diff(history.period, prepend=-1)
        return np.r_[np.flatnonzero(changes), len(history.user)]

    def __len__(self) -> int:
        return len(self._starts) - 1

    def draw(self, rows: np.ndarray, rng: np.random.Generator) -> Batch:
        """With times, a user is seen up to the start of the period or up to one of its uses."""
        history, first = self.history, self._starts[rows]
        users, periods = history.user[first], history.period[first]
        offsets, use = sample_rows(history.indptr, users, ALL, 0)
        row = np.repeat(np.arange(len(rows)), np.diff(offsets))
        view = View.whole(history, users)._replace(salt=int(rng.integers(2**62)))
        if history.corpus.timed:
            within = history.at[rng.integers(first, self._starts[rows + 1])]
            cuts = np.where(rng.random(len(rows)) < 0.5, history.period_starts[periods], within)
            view, is_seen = view._replace(cuts=cuts), history.at[use] < cuts[row]
        else:
            lots = _lots(view.salt, users[row], history.catalogue[history.column[use]])
            least = np.minimum.reduceat(lots, offsets[:-1])
            hidden = np.maximum(rng.uniform(*_HIDDEN, len(rows)), least)
            view, is_seen = view._replace(hidden=hidden), lots > hidden[row]
        is_target = ~is_seen & (history.period[use] == periods[row])
        return Batch(view, periods, row, use, is_seen, is_target)


@njit(cache=True)
def _lots(salt: int, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    return np.array([lot(salt, users[use], items[use]) for use in range(len(users))])
