"""What users went on to use after a horizon, and how well a scorer foresaw it."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from spillover_training.recommend.data.corpus import NONE
from spillover_training.recommend.data.history import History
from spillover_training.recommend.serving.scoring import Scorer, ranked_blocks


class Marks(NamedTuple):
    """One entry for each held-out user."""

    recall: np.ndarray
    hr: np.ndarray
    ndcg: np.ndarray
    auc: np.ndarray
    """NaN for a user with no held-out item in the catalogue, or no other item."""
    lists: np.ndarray


class HeldOut:
    """Users, newcomers included, who first used an item between the horizon and `until`.

    An item outside the catalogue cannot be hit, and still counts against Recall and NDCG.
    """

    def __init__(self, history: History, until: float, most_users: int, seed: int) -> None:
        self.history, log = history, history.corpus.log
        entries = np.flatnonzero((log.at >= history.horizon) & (log.at < until))
        owners = log.owners()[entries]
        self.users = np.unique(owners)
        if len(self.users) > most_users:
            self.users = np.sort(np.random.default_rng(seed).choice(self.users, most_users, False))
        is_kept = np.isin(owners, self.users)
        entries, row = entries[is_kept], np.searchsorted(self.users, owners[is_kept])
        self.sizes = np.bincount(row)
        column = history.columns[log.end[entries]]
        known = column != NONE
        self.entries, self.row, self.column = entries[known], row[known], column[known]
        shape = len(self.users), len(history.catalogue)
        self.wanted = csr_array((np.ones(len(self.row)), (self.row, self.column)), shape)
        self.groups = self._large(history.corpus.groups[self.users])
        """Each user's group, or `NONE` if it has too few users here to be compared."""

    def mark(self, scorer: Scorer, *, auc: bool = False) -> Marks:
        k, users = self.history.settings.k, len(self.users)
        lists, areas = np.empty((users, k), np.int32), np.full(users, np.nan)
        hits = np.empty((users, k), bool)
        indptr, indices = self.wanted.indptr.astype(np.int64), self.wanted.indices.astype(np.int64)
        for places, scores, block in ranked_blocks(scorer, self.history.barred, self.users, k):
            lists[places] = block.columns
            hits[places] = _hits(block.columns, indptr[places.start :], indices)
            if auc:
                areas[places] = _areas(scores, indptr[places.start :], indices)
        discounts = 1 / np.log2(np.arange(k) + 2)
        ideal = np.cumsum(discounts)[np.minimum(self.sizes, k) - 1]
        found = hits.sum(axis=1)
        return Marks(found / self.sizes, 1.0 * (found > 0), hits @ discounts / ideal, areas, lists)

    def ndcg(self, scorer: Scorer) -> float:
        return float(self.mark(scorer).ndcg.mean())

    def _large(self, groups: np.ndarray) -> np.ndarray:
        sizes = np.bincount(groups + 1)
        return np.where(sizes[groups + 1] >= self.history.settings.smallest_group, groups, NONE)


@njit(cache=True)
def _hits(lists: np.ndarray, indptr: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    hits = np.zeros(lists.shape, np.bool_)
    for user in range(len(lists)):
        for entry in range(indptr[user], indptr[user + 1]):
            for rank in range(lists.shape[1]):
                hits[user, rank] |= lists[user, rank] == wanted[entry]
    return hits


@njit(cache=True)
def _areas(scores: np.ndarray, indptr: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The chance that a held-out item is listed above an unused one, ties going as in the lists."""
    areas = np.full(len(scores), np.nan)
    for user in range(len(scores)):
        row, offered, positives, beaten = scores[user], 0, 0, 0
        for column in range(len(row)):
            offered += row[column] > -np.inf
        for item in wanted[indptr[user] : indptr[user + 1]]:
            score = row[item]
            if score > -np.inf:
                positives += 1
                for column in range(len(row)):
                    beaten += (row[column] > score) | ((row[column] == score) & (column < item))
        if 0 < positives < offered:
            by_negatives = beaten - positives * (positives - 1) // 2
            areas[user] = 1 - by_negatives / (positives * (offered - positives))
    return areas
