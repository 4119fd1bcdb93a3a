"""Groups of rows that share their noise, such as villages, and often their treatment too.

Abadie, Athey, Imbens and Wooldridge, "When Should You Adjust Standard Errors for Clustering?".
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spillover_graphlib.errors import InputError, Unanswerable
from spillover_training.data.design import is_quantity
from spillover_training.effects.study import LEAST_AUTHORS, count_authors

_CHANCE = 1e-4
"""A column is taken for clusters only if coins for each row would agree within them more rarely."""
_LEAST_SIZE = 1.2
"""The mean size of a row's cluster below which clustering would hardly widen an interval."""
_LEAST_GROUPS = 3
_GLANCE = 20_000


@dataclass(frozen=True)
class Clusters:
    column: str
    codes: np.ndarray
    """[N] each row's cluster, numbered from 0."""
    detected: bool
    """True if the data showed them, and False if the user named the column."""
    assigned: bool
    """Whether the treatment was given to whole clusters."""
    labels: tuple[str, ...]
    """Columns that only name clusters, or parts of them. They can be no covariates."""

    def describe(self, node: np.ndarray) -> str:
        """A sentence on the clusters of the rows in `node`."""
        reason = ", since the treatment is the same within each" if self.detected else ""
        count = count_authors(self.codes[node])
        return f"Intervals are clustered by the {count:,} values of {self.column}{reason}."


def find_clusters(columns: pd.DataFrame, arms: np.ndarray, named: str | None) -> Clusters | None:
    """The clusters of the column `named`, or else the largest within which treatment is constant.

    `columns` are all of a table's but its key, treatment and outcome. `arms` [N] is 0, 1 or NaN.
    """
    known = ~np.isnan(arms)
    treated = arms[known] == 1
    if named is not None and (blanks := int(columns[named][known].isna().sum())):
        raise InputError(
            f"{blanks:,} units have no {named}, which --cluster names. "
            "Fill it in or remove those rows."
        )
    shared = {
        name: codes
        for name, column in columns.items()
        if (codes := _sharing_treatment(column, arms)) is not None
    }
    found = [name for name in shared if not _restates_treatment(shared[name][known], treated)]
    found.sort(key=lambda name: (shared[name].max(), is_quantity(columns[name])))
    if (name := named or next(iter(found), None)) is None:
        return None
    codes = _codes(columns[name])
    if (fewest := _fewest(codes[known], treated)) < LEAST_AUTHORS:
        remedy = (
            "Add data, or cluster by something smaller."
            if named and not is_constant(treated, codes[known])
            else f"The treatment is the same within each {name}, so no smaller cluster will do. "
            "Add data or, if that column only restates the treatment, remove it from the table."
        )
        raise Unanswerable(
            f"One arm has units in only {fewest} values of {name}, and a clustered interval needs "
            f"at least {LEAST_AUTHORS} in each. {remedy}"
        )
    if named and found and not is_constant(codes[known], shared[found[0]][known]):
        raise InputError(
            f"The treatment is the same within each {found[0]}, and those span several values of "
            f"{named}, so the interval would be too narrow. Use --cluster {found[0]}."
        )
    assigned = is_constant(treated, codes[known])
    labels = [other for other in found if not is_quantity(columns[other])]
    labels += [named] if named and assigned and named not in labels else []
    return Clusters(name, codes, named is None, assigned, tuple(labels))


def _sharing_treatment(column: pd.Series, arms: np.ndarray) -> np.ndarray | None:
    """The column's codes, if rows with the same value share an arm, and not by chance."""
    known = np.flatnonzero(~np.isnan(arms))
    first = known[:_GLANCE]
    if not len(known) or not is_constant(arms[first], _codes(column.iloc[first])):
        return None
    if column.dtype == np.float64 and column.iloc[first].is_unique:
        return None  # It is a measurement, which would take long to number.
    codes = _codes(column)
    sizes, share = np.bincount(codes[known]), arms[known].mean()
    if sizes @ sizes < _LEAST_SIZE * len(known) or not 0 < share < 1:
        return None
    sizes = sizes[sizes > 1]
    chance = np.logaddexp(sizes * np.log(share), sizes * np.log1p(-share)).sum()
    return codes if chance < np.log(_CHANCE) and is_constant(arms[known], codes[known]) else None


def _restates_treatment(codes: np.ndarray, treated: np.ndarray) -> bool:
    """Whether the values are like those of a dose or a programme, which all controls share."""
    among_controls = int((np.bincount(codes[~treated]) > 1).sum())
    return among_controls < _LEAST_GROUPS and _fewest(codes, treated) < LEAST_AUTHORS


def _codes(column: pd.Series) -> np.ndarray:
    """A number for each value, and one of its own for each blank."""
    codes = pd.factorize(column)[0]
    blank = codes < 0
    codes[blank] = codes.max(initial=-1) + 1 + np.arange(blank.sum())
    return codes


def is_constant(values: np.ndarray, within: np.ndarray) -> bool:
    last = np.empty(within.max() + 1, values.dtype)
    last[within] = values
    return bool((last[within] == values).all())


def _fewest(codes: np.ndarray, treated: np.ndarray) -> int:
    return min(count_authors(codes[treated]), count_authors(codes[~treated]))
