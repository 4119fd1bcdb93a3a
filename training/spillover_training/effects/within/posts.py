"""Posts over time, on both sides of the cutoff."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Posts:
    """All arrays are [n], and times are in days since the cutoff."""

    node: np.ndarray
    hashtag: np.ndarray
    at: np.ndarray
    outcome: np.ndarray
    exposed_at: np.ndarray
    """When the author was first exposed to the hashtag; infinite if never. Where single posts are
    treated, it is just before a treated post, and for another the time of the next treated one."""

    traits: np.ndarray | None = None
    """[n, k] covariates that differ among an author's posts."""

    def __len__(self) -> int:
        return len(self.node)

    def subset(self, rows: np.ndarray) -> "Posts":
        columns = (getattr(self, field.name) for field in fields(self))
        return Posts(*(values[rows] for values in columns if values is not None))

    @cached_property
    def treated(self) -> np.ndarray:
        return self.at > self.exposed_at

    @cached_property
    def treated_units(self) -> np.ndarray:
        """A treated post from before the cutoff is neither a unit nor a baseline."""
        return self.treated & (self.at >= 0)

    def is_lasting(self, values: np.ndarray) -> bool:
        """Whether no author's posts on a hashtag differ in these values [n]."""
        last = np.empty(len(self), values.dtype)
        last[self.series] = values
        return bool((last[self.series] == values).all())

    @cached_property
    def series(self) -> np.ndarray:
        """Numbers the pairs of an author and a hashtag from 0."""
        pairs = self.node.astype(np.int64) * (self.hashtag.max(initial=0) + 1) + self.hashtag
        return np.unique(pairs, return_inverse=True)[1]
