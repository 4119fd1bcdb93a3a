"""Numbers as people read them, and users' text in forms that no program will run."""

import csv
import re
from datetime import datetime
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"[-+−]?[\d,]*\.?\d+(e[-+]?\d+)?%?")
# What a spreadsheet would run as a formula, or round to 15 digits.
_NOT_INERT = re.compile(r"\s*[-=+@＝＋－＠]|[\t\r]|\d{16,}$")


def xml_safe(text: str) -> str:
    """Replace the characters that XML cannot hold, even escaped."""
    return _NOT_XML.sub("\ufffd", text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cells(column: pd.Series) -> list[str]:
    """A column for the page. Its fractions share a number of decimals, so that they line up."""
    sizes = [abs(value) for value in column if isinstance(value, float) and np.isfinite(value)]
    largest = max(sizes, default=0)
    whole = largest > 1 and all(float(size).is_integer() for size in sizes)
    decimals = 0 if whole else 1 if largest >= 100 else 2 if largest >= 10 else 3
    return [_cell(value, decimals) for value in column]


def is_numeric(shown: list[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in shown if cell)


def _cell(value: Any, decimals: int) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, Integral):
        return f"{value:,}".replace("-", "−")
    if isinstance(value, float | np.floating):
        vanishes = 0 < abs(float(value)) < 10.0**-decimals
        digits = f"{value:.2g}" if vanishes else f"{value:z,.{decimals}f}"
        return re.sub("^-", "−", digits)
    return str(value)


def to_csv(rows: pd.DataFrame) -> bytes:
    """Full precision, with the byte order mark by which spreadsheets know UTF-8."""
    inert = rows.astype(object).map(_inert).rename(columns=_inert)
    return inert.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).encode("utf-8-sig", "replace")


def _inert(value: Any) -> Any:
    if not isinstance(value, str) or not _NOT_INERT.match(value):
        return value
    return value if value[0] in "+-" and _NUMBER.fullmatch(value) else f"'{value}"
