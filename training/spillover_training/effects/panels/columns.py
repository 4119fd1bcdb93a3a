"""What a panel's other columns are: covariates, clusters, or the treatment's timing again."""

from typing import Any

import numpy as np
import pandas as pd

from spillover_graphlib.errors import InputError
from spillover_graphlib.tabular import Role, Taken
from spillover_training.data.covariates import for_models
from spillover_training.data.design import is_quantity, numeric_columns
from spillover_training.data.giveaways import refuse_giveaways
from spillover_training.data.units import set_aside
from spillover_training.effects.designs.clusters import is_constant
from spillover_training.effects.panels.layout import Layout
from spillover_training.effects.panels.timing import Timing

_CHANCE = 1e-4
"""A column is taken for clusters only if units would share their starts within it more rarely."""


class OtherColumns:
    def __init__(self, table: Taken, layout: Layout, timing: Timing, cluster: str | None) -> None:
        self._table, self._layout = table, layout
        names = table.having(Role.COVARIATE, Role.CLUSTER, Role.UNUSED)
        by_unit = {name: layout.by_unit(table.frame[name]) for name in names}
        self._fixed = {name: values for name, values in by_unit.items() if values is not None}
        if not timing.dated.all():
            for values in self._fixed.values():
                timing = timing.refined(layout, values)
        self.timing = timing
        self.facts: dict[str, Any] = {"clusters": None}
        for name in filter(self._restates_timing, names):
            if table.readings[name].role == Role.COVARIATE:
                table.recast(name, Role.UNUSED, "fixed by the period and the treatment's start")
            if name != cluster:
                self._fixed.pop(name, None)
        self.cluster = self._find_clusters(cluster)

    def refuse_outcomes(self, outcome: str) -> None:
        """A column that varies within units may be the outcome again, now or a period apart."""
        table, layout = self._table, self._layout
        names = [name for name in table.having(Role.COVARIATE) if name not in self._fixed]
        if not names:
            return
        results = table.frame[outcome]
        refuse_giveaways(table.frame[names], results, results, np.arange(len(results)), names)
        grid = layout.grid(results.to_numpy(np.float64))
        for name in table.frame[names].select_dtypes("number"):
            other = layout.grid(table.frame[name].to_numpy(np.float64))
            for gaps in (other[1:] - grid[:-1], other[:-1] - grid[1:]):
                if len(gaps := gaps[~np.isnan(gaps)]) and not gaps.any():
                    table.recast(name, Role.UNUSED, "the outcome of another period")

    def covariates(self, *, chosen: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fixed ones [N, K], the varying ones [V, T, N], and the rows with all of those."""
        table, layout = self._table, self._layout
        set_aside(table, len(layout.ids), chosen=chosen)
        for name in () if chosen else table.having(Role.COVARIATE):
            column = table.frame[name]
            if name not in self._fixed and is_quantity(column) and column.isna().mean() > 0.5:
                table.recast(name, Role.UNUSED, "blank in most rows")
        # A row that lacks a varying quantity is left out, so it does not matter why it does.
        whole = {
            name: table.readings[name].part_of or name for name in table.having(Role.COVARIATE)
        }
        steady = pd.DataFrame({n: self._fixed[n] for n in whole if {n, whole[n]} <= {*self._fixed}})
        names = [name for name in whole if name == whole[name] and name not in steady]
        changing = table.frame[names]
        complete = changing[[n for n in names if is_quantity(changing[n])]].notna().all(axis=1)
        fixed, varying = (
            [(x - x.mean()) / x.std() for _, _, x in numeric_columns(for_models(frame))]
            for frame in (steady, changing)
        )
        self.facts |= {"covariates": [*steady, *names], "varying_covariates": names}
        return (
            np.array(fixed).reshape(-1, len(layout.ids)).T,
            np.array([layout.grid(x, 0) for x in varying]).reshape(-1, *layout.present.shape),
            layout.grid(complete.to_numpy(bool), False),
        )

    def _restates_timing(self, name: str) -> bool:
        """Whether units with one start all have one value at a time, as with `post` or `cohort`."""
        start, dated, layout = self.timing.start, self.timing.dated, self._layout
        if dated.sum() < 2 * len(np.unique(start[dated])):
            return False
        if name in self._fixed:
            return is_constant(_codes(self._fixed[name])[dated], start[dated])
        rows = np.flatnonzero(dated[layout.unit])
        cells = layout.cell[rows] // len(start) * (len(layout.times) + 1) + start[layout.unit[rows]]
        column = self._table.frame[name]
        return all(
            is_constant(_codes(column.iloc[rows[:size]]), cells[:size]) for size in (10_000, None)
        )

    def _find_clusters(self, named: str | None) -> np.ndarray | None:
        """Those of the column `named`, or else the largest groups that share their start."""
        if named and (named not in self._fixed or self._fixed[named].isna().any()):
            raise InputError(
                f"--cluster needs one value of {named} for each unit, and some units have none or "
                "several. Give each unit one, such as that of its first row."
            )
        codes = {name: _codes(values) for name, values in self._fixed.items()}
        found = [name for name in codes if self._shares_starts(codes[name])]
        found.sort(key=lambda name: (codes[name].max(), is_quantity(self._fixed[name])))
        if (column := named or next(iter(found), None)) is None:
            return None
        if named and found and not is_constant(codes[named], codes[found[0]]):
            raise InputError(
                f"The treatment begins at one time within each {found[0]}, and those span several "
                f"values of {named}, so the interval would be too narrow. Use --cluster {found[0]}."
            )
        for name in found:
            if _is_label(self._fixed[name]):
                self._table.recast(name, Role.CLUSTER)
        reason = "" if named else ", since the treatment begins at one time within each"
        count = codes[column].max() + 1
        self.facts["clusters"] = (
            f"Intervals are clustered by the {count:,} values of {column}{reason}."
        )
        return codes[column]

    def _shares_starts(self, codes: np.ndarray) -> bool:
        start, codes = self.timing.start[self.timing.dated], codes[self.timing.dated]
        if not len(start):
            return False
        followers = len(codes) - len(np.unique(codes))
        chance = followers * np.log(np.bincount(start).max() / len(start))
        return followers > len(codes) / 6 and chance < np.log(_CHANCE) and is_constant(start, codes)


def _is_label(column: pd.Series) -> bool:
    """Whether it only names groups, as words do, or whole numbers that lie close together."""
    if not pd.api.types.is_integer_dtype(column):
        return not is_quantity(column)
    return column.max() - column.min() < 3 * column.nunique()


def _codes(column: pd.Series) -> np.ndarray:
    return pd.factorize(column, use_na_sentinel=False)[0]
