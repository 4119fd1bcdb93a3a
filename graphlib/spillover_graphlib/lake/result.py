"""What a command returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Result:
    """An answer that prints as its summary and opens its tables by name: `result["effects"]`."""

    summary: str
    """What the command line prints."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The summary's figures, for programs."""
    tables: Snapshot | None = None
    """The tables as the command left them."""

    def __repr__(self) -> str:
        return self.summary

    def __getitem__(self, table: str) -> "pd.DataFrame":
        if self.tables is None:
            raise InputError(f"This result has no table {table}; `spillover.open_lake` opens them.")
        return self.tables.read(table).to_pandas()
