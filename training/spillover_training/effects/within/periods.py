"""Cuts each hashtag's time into periods, within which everyone is taken to share a mood."""

import numpy as np

from spillover_training.effects.within.posts import Posts

_POSTS_IN_PERIOD, _FEWEST_POSTS = 30, 4
_ENOUGH_PERIODS = 10
"""A small hashtag has news of its own too, so its periods shrink until it has this many."""


def assign_periods(posts: Posts, baseline: np.ndarray) -> np.ndarray:
    """[n] periods numbered from 0, each with 4 to 30 posts that compare it with other periods.

    Time runs by two clocks at once: those posts, and first exposures. So periods shorten in a burst
    of either. Hashtags with too few posts for two periods share theirs. No outcome plays a part.
    """
    compares = baseline & (np.bincount(posts.series, baseline)[posts.series] > 1)
    is_large = np.bincount(posts.hashtag, compares) >= 2 * _FEWEST_POSTS
    group = (np.cumsum(is_large) * is_large)[posts.hashtag]
    exposed = np.flatnonzero(np.isfinite(posts.exposed_at))
    events = posts.series[exposed] + 1j * posts.exposed_at[exposed]
    exposed = exposed[np.unique(events, return_index=True)[1]]

    def share_before(groups: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For each post, the share of its group's events that came before it."""
        # Complex numbers sort by their real part first.
        events, sizes = np.sort(groups + 1j * times), np.bincount(groups, minlength=group.max() + 1)
        earlier = np.searchsorted(events, group + 1j * posts.at) - (np.cumsum(sizes) - sizes)[group]
        return earlier / (sizes[group] + 1)

    elapsed = share_before(group[compares], posts.at[compares])
    elapsed += share_before(group[exposed], posts.exposed_at[exposed])
    sizes = np.bincount(group, compares).astype(int)
    periods = np.maximum(
        sizes // _POSTS_IN_PERIOD, (sizes // _FEWEST_POSTS).clip(1, _ENOUGH_PERIODS)
    )
    return (np.cumsum(periods) - periods)[group] + (elapsed / 2 * periods[group]).astype(int)
