"""Covariates as models need them: a standardised matrix with a name for each column."""

from collections.abc import Collection, Iterator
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
_CODE_ROWS = 50_000
"""About this many rows show whether numbers are codes."""


@dataclass(frozen=True)
class Design:
    values: np.ndarray
    """float32 [rows, columns]; each column has mean 0 and variance 1."""
    names: tuple[str, ...]
    """`age`, `age (rank)`, `race=black`, `race=(other)` or `age (missing)`."""
    origins: tuple[str, ...]
    """The covariate that each column comes from."""


def design_matrix(
    frame: pd.DataFrame,
    levels: int | None = None,
    *,
    ranks: bool = False,
    codes: Collection[str] = (),
) -> Design:
    """Standardise what `numeric_columns` makes of a frame."""
    columns = [
        (origin, name, ((values - values.mean()) / values.std()).astype(np.float32))
        for origin, name, values in numeric_columns(frame, levels, ranks=ranks, codes=codes)
    ]
    matrix = np.empty((len(frame), len(columns)), np.float32)
    # Filling a row-major matrix column by column would miss the cache on every cell.
    for start in range(0, len(frame) if columns else 0, 4096):
        rows = slice(start, start + 4096)
        matrix[rows] = np.array([values[rows] for _, _, values in columns]).T
    return Design(matrix, tuple(c[1] for c in columns), tuple(c[0] for c in columns))


def numeric_columns(
    frame: pd.DataFrame,
    levels: int | None = None,
    *,
    ranks: bool = False,
    codes: Collection[str] = (),
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each covariate as float64 columns in its own units: (covariate, column name, values).

    Missing numbers become the mean, beside an indicator. Text becomes an indicator for each of its
    commonest `levels` categories (by default as many as the number of rows allows) and one for the
    rest. Columns that are constant, or repeat an earlier one, are left out. With `ranks`, a number
    whose extremes would hide all other differences also comes as the normal scores of its ranks.
    The numbers named in `codes` come both as quantities and as categories.
    """
    levels = min(levels or _MOST_LEVELS, max(_CELLS // max(len(frame), 1), _FEWEST_LEVELS))
    seen = set()
    for origin, series in frame.items():
        for name, column in _expand(str(origin), series, levels, ranks, origin in codes):
            values = np.ascontiguousarray(column)
            digest = xxhash.xxh3_128_digest(values.view(np.uint8).data)
            if len(values) and values.min() < values.max() and digest not in seen:
                seen.add(digest)
                yield str(origin), name, values.astype(np.float64, copy=False)


def coded_columns(frame: pd.DataFrame, rows: np.ndarray, *targets: np.ndarray) -> list[str]:
    """The numbers with at most two decimals that act as codes do, such as state 40 or ICD 250.1.

    A target changes gradually along a quantity, and jumps from each code to the next. The `targets`
    [n] belong to the frame's `rows` [n]. What a line in all the numbers explains is set aside.
    """
    numbers = frame.select_dtypes("number")
    places = np.unique(rows, return_index=True)[1]
    places = places[:: len(places) // _CODE_ROWS + 1]
    x = numbers.iloc[rows[places]].to_numpy(np.float64, na_value=np.nan)
    is_round = np.isclose(x, x.round(2), equal_nan=True).all(axis=0) & np.isfinite(x).any(axis=0)
    if not is_round.any() or np.isinf(x).any():
        return []
    line = np.column_stack([np.ones(len(x)), design_matrix(numbers.iloc[rows[places]]).values])
    y = np.column_stack([target[places] for target in targets]).astype(np.float64)
    y -= y.mean(axis=0)
    errors = y - line @ np.linalg.lstsq(line.T @ line, line.T @ y, 1e-9)[0]
    errors *= np.sqrt(len(y) / max(len(y) - line.shape[1], 1))
    return [
        name
        for name, values in zip(numbers.columns[is_round], x.T[is_round], strict=True)
        if any(_jumps(values, target) for target in errors.T)
    ]


def is_quantity(column: pd.Series) -> bool:
    """Whether it holds numbers or dates, and not categories."""
    return pd.api.types.is_numeric_dtype(column) or pd.api.types.is_datetime64_any_dtype(column)


def _jumps(values: np.ndarray, errors: np.ndarray) -> bool:
    """Whether the mean errors at neighbouring values differ by more than chance."""
    known = ~np.isnan(values)
    level = np.unique(values[known], return_inverse=True)[1]
    sizes = np.bincount(level)
    means = np.bincount(level, errors[known]) / sizes
    if not 3 <= len(sizes) < 0.9 * len(level):
        return False
    noise = np.square(errors[known] - means[level]).sum() / (len(level) - len(sizes))
    gaps = (
        np.diff(means) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1]) / (noise + 1e-6 * errors.var() or 1)
    )
    # Each gap is about χ² with one degree of freedom, and shares a mean with the next. They are
    # capped, so that a few steps among many values do not make a code.
    most = max(4, 40 / len(gaps))
    return bool(gaps.clip(max=most).sum() > len(gaps) + 4 * np.sqrt(2.5 * len(gaps)))


def _expand(
    name: str, series: pd.Series, levels: int, ranks: bool, is_code: bool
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
    if is_code or not pd.api.types.is_numeric_dtype(series):
        codes, categories = pd.factorize(series, sort=True)
        counts = np.bincount(codes[~missing])
        commonest = np.argsort(-counts, kind="stable")[:levels]
        kept = np.sort(commonest[counts[commonest] >= _LEAST_ROWS])
        for code in kept:
            yield f"{name}={categories[code]}", codes == code
        yield f"{name}=(other)", ~missing & ~np.isin(codes, kept, kind="table")
    yield f"{name} (missing)", missing


def _is_wild(values: np.ndarray) -> bool:
    """Whether a few extremes rule a column, or it is a positive measure with a long tail."""
    sample = values[:: len(values) // 20_000 + 1]
    low, high = np.quantile(sample, [0.05, 0.95], method="nearest")
    if low < high and values.std() > _WILD * (high - low):
        return True
    is_skewed = low > 0 and ((sample - sample.mean()) ** 3).mean() > sample.std() ** 3
    return bool(is_skewed and len(np.unique(sample)) > 0.9 * len(sample))
