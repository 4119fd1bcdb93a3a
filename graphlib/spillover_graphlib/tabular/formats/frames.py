"""Data frames in memory: pandas, Polars, Arrow and whatever else offers Arrow batches."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from spillover_graphlib.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def from_frame(frame: Any) -> pa.Table:
    import pandas as pd

    if isinstance(frame, pd.DataFrame):
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        frame = frame.reset_index(levels) if levels else frame
        columns = [from_series(series) for _, series in frame.items()]
        return pa.table(columns, names=[str(name) for name in frame.columns])
    if isinstance(frame, pd.Series) or not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"A {type(frame).__name__} is no table. Pass a path or a data frame.")
    return pa.table(frame)


def from_series(series: "pd.Series") -> pa.Array:
    """The column's own values; as text if it mixes numbers and words, or holds bins or periods."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        column = pa.array(series, from_pandas=True)
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column
    return pa.array(series.astype(str).where(series.notna()), pa.string(), from_pandas=True)
