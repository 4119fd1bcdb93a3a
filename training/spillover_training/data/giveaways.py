"""Columns that are the outcome or the treatment in disguise. Adjusting for one erases an effect."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.stats import rankdata

from spillover_graphlib.errors import InputError, Unanswerable

_NEARLY_ALL = 0.98
"""A column that explains this much of the variance in ranks is taken for a copy."""
_MOST_EQUAL = 0.9
_MOST_ROWS = 20_000
_MOST_FITTED = 3_000
_ROUNDING = 1e-5
"""The share of variance that rounding may leave unexplained in an exact sum."""
_LEAST_ROWS = 30
_FEW_VALUES = 12
_NEAR = 5


def refuse_giveaways(
    covariates: pd.DataFrame,
    treatment: pd.Series,
    outcome: pd.Series,
    rows: np.ndarray,
    exempt: Collection[str],
) -> None:
    """Judge each covariate on these rows. Those that are `exempt` may determine the treatment."""
    if len(rows) > _MOST_ROWS:
        rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
    arms, results = (target.to_numpy(np.float64)[rows] for target in (treatment, outcome))
    fix = "leave it out with --set 'read.ignore_columns={}', or list the others with --covariates"
    for name, column in covariates.iloc[rows].items():
        values, is_ordered = _as_numbers(column)
        views = [(values, is_ordered), (np.isnan(values).astype(float), False)]
        # Where the effect dwarfs the noise, a copy of the treatment determines the outcome too.
        if name not in exempt and any(_explained(*view, arms) > _NEARLY_ALL for view in views):
            raise Unanswerable(
                f"The arms do not overlap: the covariate {name} all but determines "
                f"{treatment.name}, so no unit has a match in the other arm. If it only records "
                f"the treatment, {fix.format(name)}."
            )
        if is_ordered:  # A copy may have been capped, or have had its blanks filled with zeros.
            views.append((_without_commonest(values), True))
        if any(_explained(*view, results) > _NEARLY_ALL for view in views) or (
            _is_cut_from(values, results) or (is_ordered and _mostly_equal(values, results))
        ):
            raise InputError(
                f"The covariate {name} is the outcome on another scale, or all but determines it, "
                f"and adjusting for it would erase any effect. To go on, {fix.format(name)}. If it "
                f"was measured before the treatment, list it there too."
            )
    if parts := _terms_of(results, covariates.iloc[rows]):
        raise InputError(
            f"The outcome is a sum or a difference of the covariates {', '.join(parts)}, and "
            "adjusting for them all would erase any effect. Find the one that was measured after "
            f"the treatment, and {fix.format('NAME')}."
        )


def _without_commonest(values: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return np.where(values == distinct[counts.argmax()], np.nan, values)


def _mostly_equal(values: np.ndarray, outcome: np.ndarray) -> bool:
    """As a copy is from before some slips were corrected. Shared zeros show nothing."""
    known = ~np.isnan(values) & ~np.isnan(outcome)
    if known.sum() < _LEAST_ROWS:
        return False
    values, outcome = values[known], _without_commonest(outcome[known])
    telling = np.sum(~np.isnan(outcome))
    return bool(telling >= _LEAST_ROWS and np.sum(values == outcome) > _MOST_EQUAL * telling)


def _terms_of(outcome: np.ndarray, covariates: pd.DataFrame) -> list[str]:
    """The covariates that add up to the outcome, as `after` and `before` do to a gain."""
    numbers = covariates.select_dtypes("number").astype(float)
    numbers = numbers.loc[:, numbers.isna().mean() <= 0.1]
    known = np.flatnonzero(np.isfinite(numbers).all(axis=1).to_numpy() & ~np.isnan(outcome))
    numbers, outcome = numbers.iloc[known[:_MOST_FITTED]], outcome[known[:_MOST_FITTED]]
    numbers = numbers.loc[:, numbers.std() > 0]
    if not 1 < numbers.shape[1] <= (len(outcome) - _LEAST_ROWS) / 3 or not np.ptp(outcome):
        return []
    terms = ((numbers - numbers.mean()) / numbers.std()).to_numpy()
    target = (outcome - outcome.mean()) / outcome.std()
    slopes = np.linalg.lstsq(terms, target)[0]
    is_exact = np.var(target - terms @ slopes) < _ROUNDING
    return list(numbers.columns[np.abs(slopes) > 0.01]) if is_exact else []


def _as_numbers(column: pd.Series) -> tuple[np.ndarray, bool]:
    """Floats with NaN where missing, and whether there are many of them in a meaningful order."""
    if pd.api.types.is_datetime64_any_dtype(column):
        column = (column - column.min()).dt.total_seconds()
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan), column.nunique() > _FEW_VALUES
    codes = pd.factorize(column)[0]
    return np.where(codes < 0, np.nan, codes), False


def _explained(values: np.ndarray, is_ordered: bool, target: np.ndarray) -> float:
    """The adjusted R² of the target's ranks on a monotone curve, or on a mean for each value."""
    known = ~np.isnan(values) & ~np.isnan(target)
    _, group, sizes = np.unique(values[known], return_inverse=True, return_counts=True)
    if len(sizes) < 2 or len(group) - (0 if is_ordered else len(sizes)) < _LEAST_ROWS:
        return 0
    ranks = rankdata(target[known])
    # A value that one row alone has would fit that row, whatever its target.
    spread = ranks.var() if is_ordered else ranks[sizes[group] > 1].var()
    if not spread:
        return 0
    fits = [np.bincount(group, ranks) / sizes]
    if is_ordered:
        fits = [
            isotonic_regression(fits[0], weights=sizes, increasing=up).x for up in (True, False)
        ]
    errors = [
        np.sum((ranks - fit[group]) ** 2)
        / max(len(group) - len(np.unique(fit) if is_ordered else fit), 1)
        for fit in fits
    ]
    return 1 - min(errors) / spread


def _is_cut_from(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether the values are bands of the outcome, as `high` and `low` or a rounded log are.

    A strong confounder can also split the outcomes cleanly, but only where there is a gap in them.
    """
    known = ~np.isnan(values) & ~np.isnan(outcome)
    bands = pd.Series(outcome[known]).groupby(values[known]).agg(["min", "max", "size"])
    steps = np.unique(outcome[known])
    if not 2 <= len(bands) <= known.sum() / 3 or len(steps) < 3:
        return False
    low, high, sizes = bands.sort_values(["min", "max"]).to_numpy().T
    is_rounded = len(steps) > 10 * len(bands)  # Then a tie may have fallen on either side.
    if not (high[:-1] <= low[1:] if is_rounded else high[:-1] < low[1:]).all():
        return False
    reach = min(2 * _NEAR, max(len(steps) // 5, 1))
    spans = steps[reach:] - steps[:-reach]
    at = (np.searchsorted(steps, high[:-1]) - (reach - 1) // 2).clip(0, len(spans) - 1)
    below = sizes.cumsum()[:-1]
    is_inner = np.minimum(below, known.sum() - below) >= 2 * _NEAR
    return bool((is_inner & (spans[at] <= 3 * np.median(spans))).any())
