"""A user's own table as a data frame with the columns that a command asks for."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.cells import PADDING, CellError, Column, filled, shown
from spillover_graphlib.tabular.kinds import Interpreter
from spillover_graphlib.tabular.names import find_column, no_such_column, normalise
from spillover_graphlib.tabular.sources import Source, describe, load

if TYPE_CHECKING:
    import pandas as pd

_UNNAMED = r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__"
"""No heading, or what pandas and R put in the place of none."""


def read_table(
    source: Source,
    settings: ReadSettings,
    *,
    required: Sequence[str] = (),
    text: Sequence[str] = (),
    times: Sequence[str] = (),
    optional: Sequence[str] = (),
    rest: bool = True,
) -> "pd.DataFrame":
    """Read a CSV, Parquet or Delta table, or a pandas, Arrow or Polars frame.

    A column named in any argument is matched ignoring case, spaces and underscores, and comes
    back under the name asked for. Only `required` ones must exist. `text` ones, such as ids, come
    back as str, and `times` as UTC datetimes, or as numbers if that is what they are. All others
    are int, float, bool or str, as their values show; with `rest=False`, those not named are left
    unread. Blanks are missing: None in text, and NaN among numbers and booleans.
    """
    origin = describe(source)
    asked = list(dict.fromkeys([*required, *text, *times, *optional]))
    raw = load(source, settings, asked)
    columns = _renamed(_named_columns(raw.columns, origin), asked, origin)
    for name in required:
        if name not in columns:
            raise no_such_column(name, list(columns), origin)
    ignored = set(map(normalise, settings.ignore_columns))
    as_text = set(map(normalise, settings.text_columns))
    measures = [column for name, column in columns.items() if name not in (*text, *times)]
    interpreter = Interpreter(settings, raw.separator, measures)
    typed = {}
    for name, column in columns.items():
        if name not in asked and (not rest or normalise(name) in ignored):
            continue
        try:
            if name in times:
                typed[name] = interpreter.times(column)
            elif name in text or normalise(name) in as_text:
                typed[name] = interpreter.text(column)
            else:
                typed[name] = interpreter.values(column)
        except (InputError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            place = f", {raw.place(error.row)}" if isinstance(error, CellError) else ""
            raise InputError(f"{origin}{place}, column {shown(name)}: {error}") from None
    return pa.table(typed).to_pandas()


def _named_columns(table: pa.Table, origin: str) -> dict[str, Column]:
    """Columns by heading, without empty unnamed ones, row numbers and exact copies."""
    columns: dict[str, Column] = {}
    for at, (heading, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        name = heading.strip(PADDING)
        if re.fullmatch(_UNNAMED, name):
            if columns and not name and filled(column):
                raise InputError(
                    f"{origin}: column {at + 1} holds values, such as "
                    f"{shown(column.drop_null()[0])}, but has no heading. Name it or remove it."
                )
        elif not columns.setdefault(name, column).equals(column):
            raise InputError(f"{origin} has two columns called {shown(name)}. Rename one.")
    return columns


def _renamed(columns: dict[str, Column], asked: list[str], origin: str) -> dict[str, Column]:
    names: dict[str, list[str]] = {}
    for name in asked:
        if (heading := find_column(name, list(columns), origin)) is not None:
            names.setdefault(heading, []).append(name)
    return {
        name: column
        for heading, column in columns.items()
        for name in names.get(heading, [heading])
    }
