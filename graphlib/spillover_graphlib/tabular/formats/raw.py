"""What the readers of every format share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.tabular.cells import shown
from spillover_graphlib.tabular.names import normalise


@dataclass(frozen=True)
class RawTable:
    columns: pa.Table
    separator: str | None = None
    """Set if the table came from text, so that its cells have no types of their own."""
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    """Where the user finds a row."""
    labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    """For each column that has value labels, the label of each code."""
    settled: Mapping[str, str] = field(default_factory=dict)
    """Settings of `read` that the format itself decides."""


def choose_table(
    headings: Mapping[str, Iterable[str]], expected: Sequence[str], wanted: str | None
) -> str:
    """Of the tables in one file, the one that holds the most of the expected column names.

    `wanted`, from `read.sheet`, settles a tie. So units and edges can be two sheets of one file.
    """
    if not headings:
        raise InputError("It holds no table.")
    names = set(map(normalise, expected))
    fits = {name: len(names & set(map(normalise, each))) for name, each in headings.items()}
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    chosen = [name for name in best if wanted and normalise(name) == normalise(wanted)] or best
    if len(chosen) > 1:
        raise InputError(
            f"It holds several tables that could be meant: {', '.join(map(shown, best))}. "
            "Name one with read.sheet."
        )
    return chosen[0]
