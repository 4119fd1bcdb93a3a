"""A study as a reader hands it over, from a build or from a user's own tables."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.tabular.names import find_column
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.within.posts import Posts

_MOST_GROUPS = 60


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
    groups: pd.Categorical | None = None
    """The group of `--by` for each of the `posts`, or else for each unit."""
    counts_age: np.ndarray | None = None
    """[n] in a study of counts, the days from each post to the sight of its counts."""
    design: dict[str, Any] = field(default_factory=dict)
    """What the user knows of how units were sampled and assigned, as fields of `Study`."""
    facts: dict[str, Any] = field(default_factory=dict)


def find_placebo(name: str, nodes: pd.DataFrame) -> str:
    numeric = [column for column in nodes if pd.api.types.is_numeric_dtype(nodes[column])]
    if (found := find_column(name, numeric, "The covariates")) is None:
        raise InputError(
            f"Setting effects.placebo must name a numeric covariate, and {name} is none. "
            f"Choose among: {', '.join(numeric)}."
        )
    return found


def as_groups(values: pd.Series, by: str) -> pd.Categorical:
    """The groups of `--by`, named by text. Whole numbers lose their decimal point."""
    groups = pd.Categorical(values).remove_unused_categories()
    if not 2 <= len(groups.categories) <= _MOST_GROUPS:
        raise InputError(
            f"--by {by} must make from 2 to {_MOST_GROUPS} groups, and makes "
            f"{len(groups.categories):,}. Name another column, or join its values into bands."
        )
    return groups.rename_categories(lambda value: str(value).removesuffix(".0"))
