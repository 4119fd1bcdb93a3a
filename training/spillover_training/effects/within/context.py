"""The context of each post, as covariates for comparing people."""

import numpy as np
import pandas as pd

from spillover_training.effects.within.posts import Posts

EARLIER_OUTCOME = "earlier_outcome"
_NEAREST = (20, 100)
"""How many posts make a context: few to follow a burst, and many to measure a mood."""


def post_context(posts: Posts) -> pd.DataFrame:
    """The mean outcome and treated share of other authors' nearest posts on the hashtag, and
    those and the count of the author's own posts on it before the cutoff.
    """
    order = np.lexsort((posts.at, posts.hashtag))
    place = np.argsort(order)
    sizes = np.bincount(posts.hashtag)
    ends = np.cumsum(sizes)[posts.hashtag]
    starts = ends - sizes[posts.hashtag]
    own_keys = posts.series * len(posts)
    own_order = np.argsort(own_keys + place)
    own_places = (own_keys + place)[own_order]

    def sums(order: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        values = np.array([np.ones(len(order)), posts.outcome[order], posts.treated[order]])
        running = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))
        return running[:, high] - running[:, low]

    columns = {}
    for count in _NEAREST:
        window = np.maximum(place - count // 2, starts), np.minimum(place + count // 2 + 1, ends)
        own_window = (np.searchsorted(own_places, own_keys + end) for end in window)
        others, outcome, treated = sums(order, *window) - sums(own_order, *own_window)
        columns[f"outcome_of_nearest_{count}"] = _mean(outcome, others)
        columns[f"treated_of_nearest_{count}"] = _mean(treated, others)

    is_earlier = posts.at < 0
    earlier = np.bincount(posts.series, is_earlier)
    for name, values in ((EARLIER_OUTCOME, posts.outcome), ("earlier_treated", posts.treated)):
        # Of a lasting trait, such as being verified, the earlier value would be a mere copy.
        counts = 0 * earlier if posts.is_lasting(values) else earlier
        columns[name] = _mean(np.bincount(posts.series, values * is_earlier), counts)[posts.series]
    columns["log_earlier_posts"] = np.log1p(earlier)[posts.series]
    return pd.DataFrame(columns)


def _mean(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return sums / np.where(counts > 0, counts, np.nan)
