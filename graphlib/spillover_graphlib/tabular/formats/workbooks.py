"""Excel and OpenDocument workbooks, through calamine."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

import python_calamine as calamine

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.cells import shown
from spillover_graphlib.tabular.formats.delimited import read_delimited
from spillover_graphlib.tabular.formats.raw import RawTable, choose_table

_TOP_ROWS = 30
"""The header is looked for within so many rows, to choose among sheets."""


def read_workbook(content: bytes, settings: ReadSettings, expected: Sequence[str]) -> RawTable:
    """A sheet is laid out as freely as a CSV file, with titles and totals, so it is read as one."""
    is_open_document = content[30:38] == b"mimetype"  # calamine cannot list its merged cells.
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=not is_open_document)
            for about in book.sheets_metadata
            if about.typ == calamine.SheetTypeEnum.WorkSheet
            and (about.visible == calamine.SheetVisibleEnum.Visible or about.name == settings.sheet)
        }
    except calamine.CalamineError as error:
        raise InputError(f"The workbook cannot be read: {error}. Save it again.") from None
    tops = {
        name: [str(cell) for row in sheet.to_python(nrows=_TOP_ROWS) for cell in row]
        for name, sheet in sheets.items()
        if sheet.height
    }
    name = choose_table(tops, expected, settings.sheet)
    text = io.StringIO()
    csv.writer(text).writerows(map(_written, row) for row in _rows(sheets[name]))
    plain = {"encoding": "utf-8", "separator": ",", "decimal": "point"}
    raw = read_delimited(text.getvalue().encode(), settings.model_copy(update=plain), expected)
    return replace(
        raw,
        place=lambda row: f"sheet {shown(name)}, {raw.place(row).replace('line', 'row')}",
        settled=plain,
    )


def _rows(sheet: calamine.CalamineSheet) -> list[list[Any]]:
    """A cell that was merged downwards holds its value in each of its rows."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    with suppress(calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
                row[left] = rows[top][left]
    return rows


def _written(cell: object) -> str:
    """A number of over 15 digits was rounded, and keeps its exponent to show that."""
    if isinstance(cell, float):
        return f"{cell:.15e}" if abs(cell) >= 1e15 else repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        return _written(cell.total_seconds())
    text = cell.value if isinstance(cell, calamine.CellError) else str(cell)
    return " ".join(text.splitlines())
