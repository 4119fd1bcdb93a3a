"""Whether exposure changes who posts, which would bias a study of the posts that were written.

This is the self-controlled case series of Farrington and Whitaker, "Semiparametric Analysis of
Case Series Data". An author posts on a hashtag at a rate of their own, times the hashtag's rate at
that moment, times a ratio once they are exposed.
"""

import numpy as np

from spillover_training.effects.study import LEAST_AUTHORS, count_authors
from spillover_training.effects.within.posts import Posts
from spillover_training.stats.intervals import Dependence, Estimate, Linearised

_ROUNDS = 60


def log_rate_ratio(posts: Posts) -> Estimate | None:
    """The logarithm of that ratio, or None if too few authors were exposed between their posts.

    Only the time between an author's first and last posts counts, since people come and go.
    """
    first, last = (np.full(posts.node.max() + 1, end) for end in (np.inf, -np.inf))
    np.minimum.at(first, posts.node, posts.at)
    np.maximum.at(last, posts.node, posts.at)
    first = first.clip(0)
    rows = np.flatnonzero((first[posts.node] < posts.at) & (posts.at < last[posts.node]))
    inner = posts.subset(rows[np.lexsort((posts.at[rows], posts.hashtag[rows]))])
    start, end = first[inner.node], last[inner.node]
    bears = (start < inner.exposed_at) & (inner.exposed_at < end)
    arms = bears & inner.treated, bears & ~inner.treated
    if min(count_authors(inner.node[arm]) for arm in arms) < LEAST_AUTHORS:
        return None

    one_each = np.unique(inner.series, return_index=True)[1]
    # Complex numbers sort by their real part first, so these go by hashtag and then by time.
    stamps = inner.hashtag + 1j * inner.at
    times = np.array([start, inner.exposed_at.clip(start, end), end])[:, one_each]
    edges = np.searchsorted(stamps, inner.hashtag[one_each] + 1j * times, "right")
    ratio, surprise = _fit(edges, inner.series, inner.treated)
    shares = surprise / (surprise @ surprise)
    basis = Linearised(np.log(ratio), shares, 0 * shares, surprise * shares)
    return Dependence.of(inner.node, None).interval(basis)


def _fit(edges: np.ndarray, series: np.ndarray, treated: np.ndarray) -> tuple[float, np.ndarray]:
    """The ratio, and [n] each post's exposure less what its series and its moment predict.

    The moments are those of the n posts. `edges` [3, S] are the moments at which each series
    starts, is exposed and ends. Each factor is fitted in turn, given the other two.
    """

    def over_time(values: np.ndarray) -> np.ndarray:
        """[2, S] sums over each series' moments, before and after its exposure."""
        return np.diff(np.r_[0, values.cumsum()][edges], axis=0)

    def over_series(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """[n] sums over the series that are under way at each moment."""
        steps = np.r_[before, after - before, -after]
        return np.bincount(edges.ravel(), steps, len(series) + 1).cumsum()[:-1]

    counts, pace, ratio = np.bincount(series), np.ones(len(series)), 1.0
    by_moment = np.zeros(len(series))
    for _ in range(_ROUNDS):
        before, after = over_time(pace)
        rate = counts / (before + ratio * after)
        by_series = rate / counts * (ratio * after - [1, ratio] @ over_time(pace * by_moment))
        ratio = treated.sum() / (rate @ after)
        pace = 1 / over_series(rate, ratio * rate)
        by_moment = pace * over_series(-rate * by_series, ratio * rate * (1 - by_series))
    return ratio, treated - by_series[series] - by_moment
