"""One row of `ingests`, `builds` or `runs`."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from spillover_graphlib.schemas.commits import BUILDS, INGESTS, RUNS
from spillover_graphlib.schemas.table import Table


@dataclass(frozen=True, kw_only=True)
class Commit:
    """A finished step; `schemas.commits` describes each field."""

    id: str
    sequence: int
    step: str
    name: str | None
    started_at: datetime
    finished_at: datetime
    inputs: dict[str, int]
    outputs: dict[str, int]
    settings: dict[str, Any]
    seed: int
    code_version: str
    format_version: int
    timings: dict[str, float]
    peak_memory: int
    facts: dict[str, Any]
    declined: str | None
    expired: bool = False

    @property
    def table(self) -> Table:
        return {"ingest": INGESTS, "build": BUILDS}.get(self.step, RUNS)

    @property
    def versions(self) -> dict[str, int]:
        """The tables that this step read or wrote, as it left them."""
        return self.inputs | self.outputs

    def to_row(self) -> dict[str, Any]:
        texts = {key: json.dumps(getattr(self, key), default=_plain) for key in _JSON}
        return asdict(self) | texts

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> "Commit":
        maps = {key: dict(row[key]) for key in ("inputs", "outputs", "timings")}
        return cls(**row | maps | {key: json.loads(row[key]) for key in _JSON})


_JSON = ("settings", "facts")


def _plain(value: Any) -> Any:
    """Times as ISO 8601, and NumPy values as Python's."""
    return value.isoformat() if isinstance(value, datetime) else value.tolist()
