"""A study as a reader hands it over, from a build or from a user's own tables."""

from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.tabular.names import find_column
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.within.posts import Posts


@dataclass(frozen=True, kw_only=True)
class Input:
    seen: Observations
    ids: pa.Table
    """Each unit's `unit_id` and, for tweets, `user_id`."""
    limits: tuple[float, float]
    """The least and greatest outcome possible."""
    placebo: str | None
    """The covariate that stands in for the outcome in the placebo test."""
    posts: Posts | None = None
    """For tweets: the units in their order, and then the posts from before the cutoff."""
    facts: dict[str, object] = field(default_factory=dict)


def find_placebo(name: str, nodes: pd.DataFrame) -> str:
    numeric = [column for column in nodes if pd.api.types.is_numeric_dtype(nodes[column])]
    if (found := find_column(name, numeric, "The covariates")) is None:
        raise InputError(
            f"Setting effects.placebo must name a numeric covariate, and {name} is none. "
            f"Choose among: {', '.join(numeric)}."
        )
    return found
