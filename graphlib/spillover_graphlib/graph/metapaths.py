"""Meta-path instances, sampled backwards in time and never enumerated.

A path `src - via - dst` joins an edge of a first leg to an edge of a second leg at a shared middle
node. Each first-leg edge draws a few partners, uniformly and without repeats, among the second-leg
edges that its middle node had by then. An edge that finds none waits for the first to arrive, so
an author is joined to the first retweeter, and a tweet to a topic that was fitted later.

No path depends on anything after its `at`. So the paths with `at < t` are exactly those that the
edges before `t` would give alone, and one sample serves every horizon.

For user-item-user and item-user-item paths of a table of interactions:

    by_item = Leg(end=users, via=items, at=times)
    paths = sample_paths(by_item, by_item, per_edge=3, seed=0, same_ends=True)
    by_user = Leg(end=items, via=users, at=times)
    paths = sample_paths(by_user, by_user, per_edge=3, seed=0, same_ends=True)
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Leg(NamedTuple):
    """Timed edges between outer and middle nodes, in any order. Every array is [E].

    An edge given several times counts once, from its earliest time.
    """

    end: NDArray[np.integer]
    """The outer node, from 0 to 2**31 - 1: `src` in a first leg, `dst` in a second."""
    via: NDArray[np.integer]
    """The middle node, from 0 to 2**31 - 1."""
    at: NDArray
    """Times: numbers or datetime64, none missing. All equal where the data has no time."""
    fingerprint: NDArray[np.integer] | None = None
    """A 64-bit hash of the two nodes' external ids. It seeds the edge's draws and orders ties,
    so that paths do not depend on how nodes are numbered. By default, a hash of the numbers."""


class Paths(NamedTuple):
    """Sampled paths, in an order that does not depend on the order of the edges. All are [P]."""

    src: NDArray[np.int32]
    via: NDArray[np.int32]
    dst: NDArray[np.int32]
    at: NDArray
    """The time of the later of the two edges."""
    choices: NDArray[np.int64]
    """How many partners the first edge could have drawn; it drew `min(choices, per_edge)`."""


def sample_paths(first: Leg, second: Leg, *, per_edge: int, seed: int, same_ends: bool) -> Paths:
    """At most `per_edge` paths for each distinct edge of `first`, in O(E log E) time.

    `same_ends` says that `src` and `dst` are nodes of one type; no path then returns to its start.
    Middle nodes are independent, so any split of the edges by `via` gives the same paths.
    """
    starts = _distinct(first)
    partners = starts if second is first else _distinct(second)
    if not len(starts.pair) or not len(partners.pair):
        nodes = np.empty(0, np.int32)
        return Paths(nodes, nodes, nodes, starts.at[:0], np.empty(0, np.int64))

    # Partners queue at each middle node by time, and ties by fingerprint.
    times, time_rank = np.unique(partners.at, return_inverse=True)
    slot = _pack(partners.pair >> 32, time_rank)
    queue = np.argsort(partners.fingerprint)
    queue = queue[np.argsort(slot[queue], kind="stable")]
    slot, queued_at = slot[queue], partners.at[queue]
    via = starts.pair >> 32
    head = np.searchsorted(slot, _pack(via, 0))
    own_place = np.full(len(via), len(queue))
    if same_ends:
        place = np.empty_like(queue)
        place[queue] = np.arange(len(queue))
        found = np.searchsorted(partners.pair, starts.pair).clip(max=len(queue) - 1)
        own_place = np.where(partners.pair[found] == starts.pair, place[found], own_place)

    earliest = (head + (own_place == head)).clip(max=len(queue) - 1)
    at = np.maximum(starts.at, queued_at[earliest])
    tail = np.searchsorted(slot, _pack(via, np.searchsorted(times, at, side="right")))
    choices = tail - head - (own_place < tail)

    edge, drawn = _draw(choices, per_edge, _mix(starts.fingerprint ^ _mix(np.array([seed]))))
    drawn += head[edge]
    drawn += drawn >= own_place[edge]
    return Paths(
        src=starts.pair.astype(np.int32)[edge],
        via=via.astype(np.int32)[edge],
        dst=partners.pair[queue].astype(np.int32)[drawn],
        at=at[edge],
        choices=choices[edge],
    )


class _Edges(NamedTuple):
    """Distinct edges, sorted by `pair`: the middle node in its high half, the outer in its low."""

    pair: NDArray[np.int64]
    at: NDArray
    fingerprint: NDArray[np.uint64]


def _distinct(leg: Leg) -> _Edges:
    pair = _pack(leg.via, leg.end)
    order = np.argsort(pair)
    firsts = np.flatnonzero(np.diff(pair[order], prepend=-1))
    kept = order[firsts]
    fingerprint = _mix((pair if leg.fingerprint is None else leg.fingerprint)[kept])
    return _Edges(pair[kept], np.minimum.reduceat(leg.at[order], firsts), fingerprint)


def _draw(
    choices: NDArray[np.int64], count: int, state: NDArray[np.uint64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each row, up to `count` distinct numbers below `choices`, as (row, number) pairs.

    Floyd's algorithm (Bentley and Floyd, "A sample of brilliance"), on all rows at once.
    """
    drawn = np.tile(np.arange(count, dtype=np.int64), (len(choices), 1))
    crowded = np.flatnonzero(choices > count)
    state = state[crowded]
    for step in range(count):
        state = _mix(state)
        largest = choices[crowded] - count + step
        pick = (state >> np.uint64(1)).astype(np.int64) % (largest + 1)
        taken = (drawn[crowded, :step] == pick[:, None]).any(axis=1)
        drawn[crowded, step] = np.where(taken, largest, pick)
    used = np.arange(count) < choices[:, None]
    return np.nonzero(used)[0], drawn[used]


def _pack(high: NDArray[np.integer], low: NDArray[np.integer] | int) -> NDArray[np.int64]:
    return high.astype(np.int64) << 32 | np.asarray(low, np.int64)


def _mix(values: NDArray[np.integer]) -> NDArray[np.uint64]:
    """One step of the SplitMix64 generator."""
    state = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)
