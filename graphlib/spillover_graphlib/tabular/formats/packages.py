"""Stata, SPSS, SAS and R files, with their value labels and declared missing values."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.formats.frames import from_frame, from_series
from spillover_graphlib.tabular.formats.raw import RawTable, choose_table

_SIGNATURES = {
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "sav": rb"\$FL[23]",
    "por": rb"(?s).{0,600}SPSSPORT",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "rds": rb"X\n\x00\x00\x00[\x02\x03]",
    "rda": rb"RD[AX][23]\n",
}
_SECONDS = {"secs": 1, "mins": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800}


def package_format(head: bytes) -> str | None:
    return next((name for name, magic in _SIGNATURES.items() if re.match(magic, head)), None)


def read_package(
    content: bytes,
    form: str,
    settings: ReadSettings,
    expected: Sequence[str],
    catalogue: Callable[[], bytes | None],
) -> RawTable:
    """`catalogue` fetches the separate file in which SAS keeps value labels, if there is one."""
    if form in ("rds", "rda"):
        return _from_r(content, form, settings, expected)
    import pyreadstat

    options = {"encoding": settings.encoding} if settings.encoding else {}
    try:
        frame, about = getattr(pyreadstat, f"read_{form}")(io.BytesIO(content), **options)
        labels = about.variable_value_labels
        if form == "sas7bdat" and (formats := catalogue()):
            sets = pyreadstat.read_sas7bcat(io.BytesIO(formats))[1].value_labels
            labels = {name: sets.get(used, {}) for name, used in about.variable_to_label.items()}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(
            f"It cannot be read as a .{form} file: {error}. Save it again; if its text is not "
            "UTF-8, set read.encoding."
        ) from None
    for name, measure in about.variable_measure.items():
        column = frame[name]
        is_nominal = measure == "nominal" and name not in labels and column.dtype.kind == "f"
        # Amounts are often left marked nominal too, but they rarely repeat.
        if is_nominal and 5 * column.nunique() <= column.count():
            frame[name] = column.astype("category")
    return RawTable(from_frame(frame), labels=labels)


def _from_r(content: bytes, form: str, settings: ReadSettings, expected: Sequence[str]) -> RawTable:
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": _data_frame,
        "Date": lambda days, _: _seconds(days, 86_400).cast(pa.timestamp("us")),
        "POSIXct": lambda seconds, _: _seconds(seconds, 1).cast(pa.timestamp("us", "UTC")),
        "difftime": lambda spans, about: _seconds(spans, _SECONDS[about["units"][0]]).cast(
            pa.duration("us")
        ),
        "integer64": lambda bits, _: _integers(np.asarray(bits, np.float64).view(np.int64)),
        "haven_labelled": _labelled,
    }
    try:
        with warnings.catch_warnings(action="ignore"):  # Of each class that needs no constructor.
            parsed = rdata.parser.parse_data(content, extension=f".{form}")
            held = rdata.conversion.convert(parsed, classes, default_encoding="utf-8")
    except Exception as error:  # The parser has no error of its own.
        raise InputError(f"It cannot be read as an R file: {error}. Save it again.") from None
    named = held if isinstance(held, dict) else {"": held}
    tables = {str(name): each for name, each in named.items() if isinstance(each, RawTable)}
    headings = {name: table.columns.column_names for name, table in tables.items()}
    return tables[choose_table(headings, expected, settings.sheet)]


def _data_frame(vectors: Mapping[str, Any], _: Mapping[str, Any]) -> RawTable:
    columns, labels = {}, {}
    for name, vector in vectors.items():
        if isinstance(vector, tuple):
            vector, labels[str(name)] = vector
        columns[str(name)] = _column(vector)
    return RawTable(pa.table(columns), labels=labels)


def _column(vector: Any) -> pa.Array:
    import pandas as pd

    if isinstance(vector, pa.Array):
        return vector
    vector = vector.data if hasattr(vector, "dims") else vector  # A vector with names.
    if isinstance(vector, np.ndarray) and vector.size == len(vector):  # As `scale` leaves it.
        return pa.array(vector.reshape(-1), from_pandas=True)
    return from_series(pd.Series(vector if isinstance(vector, pd.Categorical) else list(vector)))


def _labelled(codes: Any, about: Mapping[str, Any]) -> tuple[pa.Array, dict[Any, str]]:
    """A column that R's haven package read from one of the other formats."""
    values = _column(codes).to_pandas()
    is_missing = values.isin(list(about.get("na_values", ())))
    if "na_range" in about:
        is_missing |= values.between(*about["na_range"])
    named = about.get("labels")  # The parser keeps the names of numbers, but not those of text.
    labels = named.to_series().items() if named is not None and hasattr(named, "dims") else ()
    return from_series(values.mask(is_missing)), {code: str(label) for label, code in labels}


def _seconds(values: Any, unit: int) -> pa.Array:
    """So many of a unit, as whole microseconds."""
    micros = np.ma.masked_invalid(np.ma.filled(values.astype(np.float64), np.nan)) * (unit * 1e6)
    return pa.array(micros.round()).cast(pa.int64())


def _integers(values: np.ndarray) -> pa.Array:
    return pa.array(values, mask=values == np.iinfo(np.int64).min)
