"""What the readers of a build and of users' own tables share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.settings.recommend import RecommendSettings
from spillover_training.recommend.data.corpus import Corpus, Keys

_FEWEST_PAIRS = 10


class Data(NamedTuple):
    corpus: Corpus
    keys: Keys
    outcomes: pd.DataFrame
    """What bounds are made from: user_id, item_id, group and outcome of each interaction."""
    facts: dict[str, Any]
    """How a user's own tables were read."""


def require_enough(pairs: int, items: int, what: str) -> None:
    if pairs < _FEWEST_PAIRS or items < 2:
        raise Unanswerable(
            f"Recommending needs at least {_FEWEST_PAIRS} distinct pairs of a user and one of 2 or "
            f"more {what}; the data has {pairs:,} pairs and {items:,} {what}."
        )


def time_horizons(at: np.ndarray, settings: RecommendSettings) -> tuple[float, float] | None:
    """When validation and test begin, or None if the times are too few to make three parts."""
    times = np.unique(at)
    if len(times) < 3:
        return None
    shares = 1 - settings.test_share - settings.valid_share, 1 - settings.test_share
    valid, test = np.searchsorted(times, np.quantile(at, shares, method="higher"))
    test = max(test, 2)
    return float(times[np.clip(valid, 1, test - 1)]), float(times[test])


def chosen_metapaths(available: Sequence[str], settings: RecommendSettings) -> list[str]:
    wanted = available if settings.metapaths is None else dict.fromkeys(settings.metapaths)
    for name in wanted:
        if name not in available:
            raise InputError(
                f"recommend.metapaths names {name}, but this data has only: "
                f"{', '.join(available) or 'none'}. For tweets, build.metapaths adds others."
            )
    return list(wanted)
