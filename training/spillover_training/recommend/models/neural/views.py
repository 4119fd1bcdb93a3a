"""What a model may see of a batch of users, and the meta-path instances that this leaves it."""

from typing import NamedTuple

import numpy as np
from numba import njit

from spillover_graphlib.graph.kernels import below, frozen, keyed, uniform
from spillover_training.recommend.data.corpus import NONE
from spillover_training.recommend.data.history import History

_OWN_ITEMS = 1024
_PARTNER_ITEMS = 6


class View(NamedTuple):
    """Users [B], each seen before a cut and, without times, with a share of their items hidden."""

    users: np.ndarray
    cuts: np.ndarray
    hidden: np.ndarray
    """An item is hidden, with every path through it, if its `lot` is at most this."""
    salt: int = 0

    @classmethod
    def whole(cls, history: History, users: np.ndarray) -> "View":
        """All that the history holds."""
        return cls(users, np.full(len(users), float(history.horizon)), np.full(len(users), -1.0))


class Instances(NamedTuple):
    """Path instances in R = paths × users rows, path by path. Each is a weighted bag of tokens."""

    indptr: np.ndarray
    """int64 [R + 1]: each row's instances."""
    bags: np.ndarray
    """int64 [E + 1]: each instance's tokens."""
    slots: np.ndarray
    """int32 [T]: places in the vocabulary."""
    shares: np.ndarray
    """float32 [T]"""
    ages: np.ndarray
    """float32 [E]: the log of one plus the age, in hundredths of the history's length."""
    ends: np.ndarray
    """int32 [E]: each instance's last node, as `Trails.end` has it."""


@njit(inline="always")
def lot(salt: int, user: int, item: int) -> float:
    """A number in [0, 1) for each use, drawn afresh with each salt."""
    return uniform(keyed(keyed(salt, user), item))


def draw_instances(history: History, view: View, first_trait: int) -> Instances:
    """Each user's latest instances of every meta-path; without times, an even spread of them.

    The draw depends on the user and the salt, never on the rest of the batch. A user at the end of
    a path stands for their traits, from column `first_trait` on, and their latest items.
    """
    corpus, log = history.corpus, history.corpus.log
    tick, now = (history.span / 100, history.now) if corpus.timed else (0.0, 0.0)
    users = frozen(view.users, np.int64), frozen(view.cuts, float), frozen(view.hidden, float)
    traits = frozen(corpus.user_traits, np.int32)
    partners = log.indptr, log.end, log.at, traits, first_trait, history.user_slots
    parts = [
        _draw(*trails, *users, view.salt, fanout, tick, now, history.slots, *partners)
        for trails in corpus.trails.values()
        for fanout in [_OWN_ITEMS if trails is log else history.settings.instances]
    ]
    counts, sizes, *rest = map(np.concatenate, zip(*parts, strict=True))
    return Instances(np.r_[0, np.cumsum(counts)], np.r_[0, np.cumsum(sizes)], *rest)


@njit(cache=True, nogil=True)
def _draw(  # type: ignore[no-untyped-def]
    indptr, via, end, at, ends_at_user, users, cuts, hidden, salt, fanout, tick, now, slot_of,
    log_indptr, log_item, log_at, traits, first_trait, user_slots,
):  # fmt: skip
    most = 0
    for user in users:
        most += min(indptr[user + 1] - indptr[user], fanout)
    room = most * (2 + traits.shape[1] + _PARTNER_ITEMS if ends_at_user else 2)
    counts, sizes = np.zeros(len(users), np.int64), np.empty(most, np.int64)
    slots, shares = np.empty(room + 1, np.int32), np.empty(room + 1, np.float32)
    ages, ends = np.zeros(most, np.float32), np.empty(most, np.int32)
    instances = filled = 0
    for row, user in enumerate(users):
        stream = keyed(salt, user)
        start, stop = indptr[user], _before(at, indptr[user], indptr[user + 1], cuts[row])
        for pick in range(min(stop - start, fanout)):
            entry = _pick(start, stop, fanout, pick, tick > 0, stream)
            item = via[entry] if ends_at_user else end[entry]
            if hidden[row] >= 0 and lot(salt, user, item) <= hidden[row]:
                continue
            first = filled
            slots[filled] = slot_of[via[entry]]
            filled += slots[filled] != NONE
            slots[filled] = user_slots[end[entry]] if ends_at_user else slot_of[end[entry]]
            filled += slots[filled] != NONE
            nodes = filled - first
            if ends_at_user:
                partner = end[entry]
                for trait in range(first_trait, traits.shape[1]):
                    slots[filled] = slot_of[traits[partner, trait]]
                    filled += slots[filled] != NONE
                low = log_indptr[partner]
                high = _before(log_at, low, log_indptr[partner + 1], cuts[row])
                for use in range(min(high - low, _PARTNER_ITEMS)):
                    place = _pick(low, high, _PARTNER_ITEMS, use, tick > 0, keyed(stream, partner))
                    slots[filled] = slot_of[log_item[place]]
                    filled += slots[filled] != NONE
            if filled == first:
                continue
            described = filled - first - nodes
            for token in range(first, filled):
                share = 1 / (nodes + (described > 0))
                shares[token] = share if token < first + nodes else share / described
            if tick > 0:
                ages[instances] = np.log1p(max(min(cuts[row], now) - at[entry], 0) / tick)
            sizes[instances], ends[instances] = filled - first, end[entry]
            counts[row] += 1
            instances += 1
    kept = slice(instances)
    return counts, sizes[kept], slots[:filled], shares[:filled], ages[kept], ends[kept]


@njit(inline="always")
def _before(at: np.ndarray, start: int, stop: int, cut: float) -> int:
    """Where the entries of a row that come before the cut end."""
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if at[middle] < cut else (start, middle)
    return start


@njit(inline="always")
def _pick(start: int, stop: int, fanout: int, pick: int, latest: bool, stream: int) -> int:
    size = stop - start
    if latest or size <= fanout:
        return stop - 1 - pick
    return start + (pick * size + below(stream, size)) // fanout
