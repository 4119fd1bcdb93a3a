"""Where each row of a panel's table lies in the grid of periods and units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spillover_graphlib.errors import InputError

_LARGE_GRID, _SPARSEST = 20_000_000, 50


@dataclass(frozen=True)
class Layout:
    """n rows, of N units in T periods."""

    ids: pd.Index
    times: pd.Index
    unit: np.ndarray
    """[n] each row's place among the ids."""
    cell: np.ndarray
    """[n] its place in the flattened grid [T, N]."""

    @classmethod
    def of(cls, ids: pd.Series, times: pd.Series, origin: str) -> "Layout":
        for column in (ids, times):
            if blanks := int(column.isna().sum()):
                raise InputError(
                    f"{blanks:,} rows have no {column.name}. Fill it in or remove those rows."
                )
        unit, names = pd.factorize(ids)
        period, moments = pd.factorize(times, sort=True)
        if len(names) * len(moments) > max(_LARGE_GRID, _SPARSEST * len(unit)):
            raise InputError(
                f"{origin}: {times.name} has {len(moments):,} values, and few units share each. "
                "Round it to periods, such as weeks, with one row for each unit and period."
            )
        layout = cls(names, moments, unit, period * len(names) + unit)
        if repeats := len(unit) - np.count_nonzero(layout.present):
            row = pd.Series(layout.cell).duplicated().argmax()
            raise InputError(
                f"{origin} has {repeats:,} repeated rows, such as {ids.name} {ids.iloc[row]}, "
                f"{times.name} {times.iloc[row]}. Keep one row for each unit and time."
            )
        return layout

    @cached_property
    def present(self) -> np.ndarray:
        return self.grid(np.ones(len(self.cell), bool), False)

    @property
    def names(self) -> np.ndarray:
        """[T] the times as people write them: 2004, or 2004-03-01."""
        if isinstance(self.times, pd.DatetimeIndex):
            return self.times.tz_localize(None).astype(str).to_numpy()
        return np.array([f"{time:.15g}" for time in self.times])

    def grid(self, values: np.ndarray, absent: float = np.nan) -> np.ndarray:
        """The rows' values [n] as a grid [T, N]."""
        cells = np.full(len(self.times) * len(self.ids), absent, values.dtype)
        cells[self.cell] = values
        return cells.reshape(len(self.times), -1)

    def by_unit(self, column: pd.Series, *, strict: bool = False) -> pd.Series | None:
        """Each unit's one value [N], or None if a unit has several. `strict` counts a blank too."""
        known = column.notna().to_numpy()
        rows, witness = np.flatnonzero(known), np.full(len(self.ids), -1)
        witness[self.unit[rows]] = rows
        values = column.array.take(witness, allow_fill=True)
        agrees = np.asarray(values.take(self.unit) == column.array)
        excused = ~known & (witness[self.unit] < 0) if strict else ~known
        return pd.Series(values) if (agrees | excused).all() else None
