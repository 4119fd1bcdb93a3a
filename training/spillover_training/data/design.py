"""Covariates as models need them: a standardised matrix with a name for each column."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xxhash
from scipy.special import ndtri

from spillover_graphlib.errors import InputError

_LEAST_ROWS = 5
"""A category with fewer rows is too rare to learn anything about."""
_CELLS = 50_000_000
"""One covariate's categories get at most about this many cells of the matrix."""
_FEWEST_LEVELS, _MOST_LEVELS = 24, 300
_WILD = 1.5
"""A few extreme values rule a column whose standard deviation is over this many times the range
of its middle 90%."""


@dataclass(frozen=True)
class Design:
    values: np.ndarray
    """float32 [rows, columns]; each column has mean 0 and variance 1."""
    names: tuple[str, ...]
    """`age`, `age (rank)`, `race=black`, `race=(other)` or `age (missing)`."""
    origins: tuple[str, ...]
    """The covariate that each column comes from."""


def design_matrix(frame: pd.DataFrame, levels: int | None = None, *, ranks: bool = False) -> Design:
    """Standardise what `numeric_columns` makes of a frame."""
    columns = [
        (origin, name, ((values - values.mean()) / values.std()).astype(np.float32))
        for origin, name, values in numeric_columns(frame, levels, ranks=ranks)
    ]
    matrix = np.empty((len(frame), len(columns)), np.float32)
    # Filling a row-major matrix column by column would miss the cache on every cell.
    for start in range(0, len(frame) if columns else 0, 4096):
        rows = slice(start, start + 4096)
        matrix[rows] = np.array([values[rows] for _, _, values in columns]).T
    return Design(matrix, tuple(c[1] for c in columns), tuple(c[0] for c in columns))


def numeric_columns(
    frame: pd.DataFrame, levels: int | None = None, *, ranks: bool = False
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each covariate as float64 columns in its own units: (covariate, column name, values).

    Missing numbers become the mean, beside an indicator. Text becomes an indicator for each of its
    commonest `levels` categories (by default as many as the number of rows allows) and one for the
    rest. Columns that are constant, or repeat an earlier one, are left out. With `ranks`, a number
    whose extremes would hide all other differences also comes as the normal scores of its ranks.
    """
    levels = levels or int(np.clip(_CELLS // max(len(frame), 1), _FEWEST_LEVELS, _MOST_LEVELS))
    seen = set()
    for origin, series in frame.items():
        for name, column in _expand(str(origin), series, levels, ranks):
            values = np.ascontiguousarray(column)
            digest = xxhash.xxh3_128_digest(values.view(np.uint8).data)
            if len(values) and values.min() < values.max() and digest not in seen:
                seen.add(digest)
                yield str(origin), name, values.astype(np.float64, copy=False)


def _expand(
    name: str, series: pd.Series, levels: int, ranks: bool
) -> Iterator[tuple[str, np.ndarray]]:
    missing = series.isna().to_numpy()
    if missing.all():
        return
    if pd.api.types.is_datetime64_any_dtype(series):
        series = (series - series.min()).dt.total_seconds() / 86_400
    if pd.api.types.is_numeric_dtype(series):
        values = series.to_numpy(np.float64, na_value=np.nan)
        if np.isinf(values).any():
            raise InputError(f"The covariate {name} holds infinite values. Blank or replace them.")
        known = values[~missing]
        if known.min() < known.max():
            yield name, np.where(missing, known.mean(), values)
            if ranks and _is_wild(known):
                shares = (pd.Series(values).rank().to_numpy() - 0.5) / len(known)
                yield f"{name} (rank)", np.where(missing, 0, ndtri(shares))
    else:
        codes, categories = pd.factorize(series, sort=True)
        counts = np.bincount(codes[~missing])
        commonest = np.argsort(-counts, kind="stable")[:levels]
        kept = np.sort(commonest[counts[commonest] >= _LEAST_ROWS])
        for code in kept:
            yield f"{name}={categories[code]}", codes == code
        yield f"{name}=(other)", ~missing & ~np.isin(codes, kept, kind="table")
    yield f"{name} (missing)", missing


def _is_wild(values: np.ndarray) -> bool:
    low, high = np.quantile(values[:: len(values) // 20_000 + 1], [0.05, 0.95], method="nearest")
    return bool(low < high and values.std() > _WILD * (high - low))
