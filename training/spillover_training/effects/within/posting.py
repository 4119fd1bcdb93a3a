"""Whether exposure changes who posts, which would bias a study of the posts that were written.

This is the self-controlled case series of Farrington, "Relative Incidence Estimation from Case
Series for Vaccine Safety Evaluation". If exposure changes nothing, an author's posts fall before
and after it in the proportion that other authors' posts do.
"""

import numpy as np

from spillover_training.effects.study import LEAST_AUTHORS, count_authors
from spillover_training.effects.within.posts import Posts
from spillover_training.stats.intervals import Dependence, Estimate, Linearised


def log_rate_ratio(posts: Posts) -> Estimate | None:
    """The logarithm of the rate of posting after exposure, over the rate before it.

    Only the time between an author's first and last posts counts, since people come and go.
    """
    first, last = (np.full(posts.node.max() + 1, end) for end in (np.inf, -np.inf))
    np.minimum.at(first, posts.node, posts.at)
    np.maximum.at(last, posts.node, posts.at)
    start, end = first[posts.node], last[posts.node]
    inside = [(start < times) & (times < end) for times in (posts.at, posts.exposed_at)]
    rows = np.flatnonzero(inside[0] & inside[1])
    node, treated = posts.node[rows], posts.treated[rows]
    if count_authors(node) < 2 * LEAST_AUTHORS or treated.all() or not treated.any():
        return None

    before, after = _usual_posts(posts, inside[0], start, end, rows)
    # Mantel and Haenszel's ratio weighs each post by the share of time on the other side.
    weights = np.where(treated, before, after) / (before + after)
    totals = np.bincount(treated, weights)
    shares = weights / totals[1 * treated]
    basis = Linearised(
        np.log(totals[1] / totals[0]), (2 * treated - 1) * shares, 0 * shares, shares
    )
    return Dependence.of(node, None).interval(basis)


def _usual_posts(
    posts: Posts, is_inner: np.ndarray, start: np.ndarray, end: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """[2, rows] the posts of one unexposed author, from start to exposure and from there to end."""

    def stamps(times: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Complex numbers sort by their real part first, so these go by hashtag and then time."""
        return posts.hashtag[among] + 1j * times[among]

    is_unexposed = np.isinf(posts.exposed_at)
    series = np.unique(posts.series, return_index=True)[1]
    series = series[is_unexposed[series]]
    theirs = np.sort(stamps(posts.at, is_unexposed & is_inner))
    arrived, left = (np.searchsorted(np.sort(stamps(t, series)), theirs) for t in (start, end))
    running = np.r_[0, np.cumsum(1 / (arrived - left))]
    ends = [
        running[np.searchsorted(theirs, stamps(t, rows))] for t in (start, posts.exposed_at, end)
    ]
    # A stretch in which nobody else posts is told apart by its length alone.
    return np.diff(ends, axis=0) + 1e-6 * np.diff([start, posts.exposed_at, end], axis=0)[:, rows]
