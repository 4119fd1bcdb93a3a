"""What each column of a user's tables was taken for, in words, from a run's fact `columns`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

_NAMES_SHOWN = 12
_HEADS = {
    "quantity": "quantities",
    "yes or no": "yes or no",
    "category": "categories",
    "date": "dates",
    "text": "text",
    "id": "ids",
}


def describe_columns(facts: Mapping[str, Any]) -> list[str]:
    """Lines for a summary: one for each table, and then what is worth a second look."""
    columns: Sequence[Mapping[str, Any]] = facts.get("columns", ())
    lines = [
        f"Columns of --{table}: {'; '.join(_groups(list(rows)))}."
        for table, rows in groupby(columns, lambda row: row["table"])
    ]
    if facts.get("key", "") is None:
        lines.append("No column is a key, so unit_id is the row's number. read.key can name one.")
    notes: dict[str, list[str]] = {}
    for row in columns:
        if row["note"]:
            lead = "Not used, being {}:" if row["role"] == "not used" else "Missing where it is {}:"
            notes.setdefault(lead.format(row["note"]), []).append(row["name"])
    return lines + [f"{lead} {listing(names)}." for lead, names in notes.items()]


def listing(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _groups(rows: list[Mapping[str, Any]]) -> Iterator[str]:
    traits = [row for row in rows if row["role"] in ("covariate", "attribute")]
    for row in rows:
        if row["role"] not in ("covariate", "attribute", "not used"):
            kind = "" if row["kind"] == "id" or row["role"] == "treatment" else f" ({row['kind']})"
            role = "" if row["role"] == row["name"] else f"{row['role']} "
            yield f"{role}{row['name']}{kind}"
    for kind, head in _HEADS.items():
        if names := [_with_levels(row) for row in traits if row["kind"] == kind]:
            yield f"{head} {listing(names)}"


def _with_levels(row: Mapping[str, Any]) -> str:
    return f"{row['name']} ({row['levels']:,})" if row["levels"] else row["name"]
