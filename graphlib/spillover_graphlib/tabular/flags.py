"""Yes-or-no columns."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.tabular.cells import Column, shown

if TYPE_CHECKING:
    import pandas as pd

# Spreadsheets write TRUE and FALSE in the language of their menus.
_TRUE = ("true", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "no", "falsch", "faux", "falso", "onwaar")
_CODES = dict.fromkeys((*_TRUE, "1", "1.0", "t", "y", "treated", "treatment"), 1.0) | dict.fromkeys(
    (*_FALSE, "0", "0.0", "-0.0", "f", "n", "untreated", "control"), 0.0
)


def parse_flags(column: Column) -> Column:
    """Tidy text as booleans, and null where it is not a word for true or false."""
    words = pa.array([*_TRUE, *_FALSE], column.type)
    return pc.less(pc.index_in(pc.ascii_lower(column), words), len(_TRUE))


def binary(series: "pd.Series") -> np.ndarray:
    """0/1, true/false, yes/no or treated/control as floats 0 and 1, with NaN where missing."""
    positions, values = series.factorize()
    words = [str(value).strip().lower() for value in values]
    for value, word in zip(values, words, strict=True):
        if word and word not in _CODES:
            raise InputError(
                f"The column {shown(series.name)} must hold 0 and 1, true and false, or yes and "
                f"no, but it holds {shown(value)}. Recode it."
            )
    return np.array([*(_CODES.get(word, np.nan) for word in words), np.nan])[positions]
