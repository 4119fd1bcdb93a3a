"""What each column of a user's own tables was taken for."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from spillover.reporting.blocks import Grid


def columns_grid(facts: Mapping[str, Any]) -> list[Grid]:
    """One block for a run on own tables, and none for any other."""
    rows = [
        {
            "Table": row["table"],
            "Column": row["name"],
            "Role": row["role"],
            "Kind": row["kind"] + (f" ({row['levels']:,} values)" if row["levels"] else ""),
            "Missing": f"{row['missing']:,}",
            "Note": _note(row),
        }
        for row in facts.get("columns", ())
    ]
    caption = "If a role or a kind is wrong, so is the answer. The settings under `read` change it."
    return [Grid("What each column was taken for", caption, pd.DataFrame(rows))] if rows else []


def _note(row: Mapping[str, Any]) -> str:
    if not row["note"]:
        return ""
    return f"It is {row['note']}." if row["role"] == "not used" else f"Missing if {row['note']}."
