"""When each unit's treatment began."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from spillover_graphlib.errors import InputError
from spillover_training.effects.panels.layout import Layout


@dataclass(frozen=True)
class Timing:
    start: np.ndarray
    """[N] each unit's first period that is known to be treated, or T."""
    earliest: np.ndarray
    """[N] the period after the last untreated one before that."""
    usable: np.ndarray
    """bool [T, N] the rows that are known to be treated, or never to have been yet."""
    switched_off: np.ndarray
    """bool [T, N] untreated rows after a start. An effect may linger, so they are no controls."""

    @property
    def dated(self) -> np.ndarray:
        return self.start == self.earliest

    @classmethod
    def of_rows(cls, layout: Layout, treatment: pd.Series) -> "Timing":
        """From a column that is 1, 0 or blank."""
        arms = layout.grid(treatment.to_numpy(np.float32))
        on, off = arms == 1, arms == 0
        begun = np.logical_or.accumulate(on, axis=0)
        before = off & ~begun
        earliest = np.logical_or.accumulate(before[::-1], axis=0).sum(axis=0)
        return cls(len(on) - begun.sum(axis=0), earliest, on | before, off & begun)

    @classmethod
    def of_starts(cls, layout: Layout, starts: pd.Series) -> "Timing | None":
        """From each unit's time of treatment [N], or None if that is not what they are."""
        if (start := _periods(layout, starts)) is None:
            return None
        if (
            not isinstance(layout.times, pd.DatetimeIndex)
            and layout.times[0] <= 0
            and (starts == 0).any()
        ):
            raise InputError(
                "A start of 0 could mean never, or the time 0. Leave it blank for units that were "
                "never treated, and give others a time before the first or from 1."
            )
        return cls(start, start, layout.present, np.zeros_like(layout.present))

    def refined(self, layout: Layout, column: pd.Series) -> "Timing":
        """With the starts in this column [N], if it agrees with every row's treatment."""
        start = _periods(layout, column)
        if start is None or not ((self.earliest <= start) & (start <= self.start)).all():
            return self
        return replace(self, start=start, earliest=start)


def _periods(layout: Layout, starts: pd.Series) -> np.ndarray | None:
    """The first period at or after each start. Blanks and zeros stand for never."""
    if not isinstance(layout.times, pd.DatetimeIndex):
        starts = pd.to_numeric(starts.astype(object), errors="coerce").replace(0, np.nan)
    elif not pd.api.types.is_datetime64_any_dtype(starts):
        return None
    if not starts.isin(layout.times).any():
        return None
    periods = np.full(len(starts), len(layout.times))
    periods[starts.notna()] = layout.times.searchsorted(starts.dropna())
    return periods
