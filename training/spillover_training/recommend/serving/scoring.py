"""Scores of users for the whole catalogue, a few users at a time, and their top K."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from spillover_graphlib.graph.kernels import frozen
from spillover_training.recommend.data.corpus import NONE

_USERS_AT_ONCE = 8192
_SCORES_AT_ONCE = 1 << 20


class Links(NamedTuple):
    """Item-to-item scores: `inputs(users) @ weights` is added to `columns`."""

    inputs: Callable[[np.ndarray], csr_array]
    weights: csr_array | np.ndarray
    columns: np.ndarray


@dataclass(frozen=True)
class Scorer:
    """Every model scores as `users(u) @ items.T` plus links, so a blend is one product too."""

    users: Callable[[np.ndarray], np.ndarray]
    """User numbers [U] to float32 factors [U, F]."""
    items: np.ndarray
    """float32 [catalogue, F]"""
    links: tuple[Links, ...] = ()

    @classmethod
    def empty(cls, columns: int, *links: Links) -> "Scorer":
        """A scorer without factors."""
        nothing = np.zeros((columns, 0), np.float32)
        return cls(lambda users: np.zeros((len(users), 0), np.float32), nothing, links)

    def shifted(self, bias: np.ndarray) -> "Scorer":
        """With a number added to each item's scores."""

        def users(numbers: np.ndarray) -> np.ndarray:
            return np.column_stack([self.users(numbers), np.ones(len(numbers), np.float32)])

        return Scorer(users, np.column_stack([self.items, bias.astype(np.float32)]), self.links)

    def scaled(self, factor: np.ndarray) -> "Scorer":
        """With each item's scores multiplied by a number."""
        factor = factor.astype(np.float32)
        links = (link._replace(weights=link.weights * factor[link.columns]) for link in self.links)
        return replace(self, items=self.items * factor[:, None], links=tuple(links))

    def blocks(self, users: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Places in `users`, with their scores, a small block at a time."""
        items = np.asarray(self.items, np.float32).T
        size = max(64, _SCORES_AT_ONCE // len(self.items))
        for first in range(0, len(users), _USERS_AT_ONCE):
            chunk = users[first : first + _USERS_AT_ONCE]
            factors, inputs = self.users(chunk), [link.inputs(chunk) for link in self.links]
            for start in range(0, len(chunk), size):
                stop = min(start + size, len(chunk))
                scores = np.asarray(factors[start:stop], np.float32) @ items
                for link, rows in zip(self.links, inputs, strict=True):
                    _add_links(scores, rows, start, link)
                yield slice(first + start, first + stop), scores


class Lists(NamedTuple):
    columns: np.ndarray
    """int32 [users, K], the best first; `NONE` once the catalogue has run out."""
    scores: np.ndarray


def ranked_blocks(
    scorer: Scorer, barred: csr_array, users: np.ndarray, k: int
) -> Iterator[tuple[slice, np.ndarray, Lists]]:
    """`Scorer.blocks` with barred items at minus infinity, and each block's lists."""
    barred = barred[users]
    indptr, indices = barred.indptr.astype(np.int64), barred.indices.astype(np.int64)
    for places, scores in scorer.blocks(users):
        yield places, scores, Lists(*_select(scores, indptr[places.start :], indices, k))


def top_k(scorer: Scorer, barred: csr_array, users: np.ndarray, k: int) -> Lists:
    """Each user's best K items that are not barred. Of equal scores, the lower column wins."""
    lists = Lists(np.empty((len(users), k), np.int32), np.empty((len(users), k), np.float32))
    for places, _, block in ranked_blocks(scorer, barred, users, k):
        lists.columns[places], lists.scores[places] = block
    return lists


def _add_links(scores: np.ndarray, rows: csr_array, start: int, link: Links) -> None:
    """`scores` are those of the `rows` from `start` on."""
    stop = start + len(scores)
    if isinstance(link.weights, np.ndarray):
        entries = slice(rows.indptr[start], rows.indptr[stop])
        _add_rows(
            scores,
            frozen(rows.indptr[start : stop + 1] - entries.start, np.int64),
            frozen(rows.indices[entries], np.int64),
            frozen(rows.data[entries], np.float32),
            frozen(link.weights, np.float32),
            frozen(link.columns, np.int64),
        )
    else:
        added = (rows[start:stop] @ link.weights).tocoo()
        scores[added.row, link.columns[added.col]] += added.data


@njit(cache=True, nogil=True)
def _add_rows(
    scores: np.ndarray,
    indptr: np.ndarray,
    items: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
) -> None:
    is_prefix = (columns == np.arange(len(columns))).all()
    apart = np.zeros(len(columns), np.float32)
    for user in range(len(scores)):
        total = scores[user, : len(columns)] if is_prefix else apart
        for entry in range(indptr[user], indptr[user + 1]):
            row, share = weights[items[entry]], shares[entry]
            for place in range(len(total)):
                total[place] += share * row[place]
        if not is_prefix:
            for place, column in enumerate(columns):
                scores[user, column] += apart[place]
            apart[:] = 0


_STRIDE = 32


@njit(cache=True, nogil=True)
def _select(
    scores: np.ndarray, indptr: np.ndarray, barred: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    users, width = scores.shape
    columns = np.full((users, k), NONE, np.int32)
    best = np.full((users, k), -np.inf, np.float32)
    peaks = np.empty(4 * _STRIDE, np.float32)
    for user in range(users):
        row = scores[user]
        for entry in range(indptr[user], indptr[user + 1]):
            row[barred[entry]] = -np.inf
        floor = _floor(row, peaks, k)
        for start in range(0, width, _STRIDE):
            if start + _STRIDE <= width:
                passing = np.int32(0)
                for step in range(_STRIDE):
                    passing |= np.int32(row[np.uint64(start + step)] > floor)
                if not passing:
                    continue
            for column in range(start, min(start + _STRIDE, width)):
                score = row[np.uint64(column)]
                if score > floor:
                    place = k - 1
                    while place and best[user, place - 1] < score:
                        best[user, place] = best[user, place - 1]
                        columns[user, place] = columns[user, place - 1]
                        place -= 1
                    best[user, place], columns[user, place] = score, column
                    floor = max(floor, best[user, k - 1])
    return columns, best


@njit(inline="always")
def _floor(row: np.ndarray, peaks: np.ndarray, k: int) -> np.float32:
    """A score that at least K items exceed, found in vector operations, so that few are sorted.

    The row is dealt into lanes; a lane's peak will do if K peaks reach it.
    """
    lanes, floor = len(peaks), np.float32(-np.inf)
    peaks[:] = floor
    for start in range(0, len(row) - lanes + 1, lanes):
        for lane in range(lanes):
            score = row[np.uint64(start + lane)]
            peaks[lane] = score if score > peaks[lane] else peaks[lane]
    for peak in peaks[:_STRIDE]:
        above = np.int32(0)
        for lane in range(lanes):
            above += np.int32(peaks[lane] > peak)
        floor = peak if above >= k and peak > floor else floor
    return floor
