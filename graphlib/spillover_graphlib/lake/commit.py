"""One row of `ingests`, `builds` or `runs`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from functools import reduce
from operator import getitem
from typing import Any

from spillover_graphlib.schemas.commits import BUILDS, INGESTS, RUNS
from spillover_graphlib.schemas.table import Table
from spillover_graphlib.settings import Settings, documented_fields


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

    @property
    def is_kept(self) -> bool:
        """Whether it gave an answer whose table versions can still be read."""
        return not self.declined and not self.expired

    def chosen(self, *sections: str, base: Settings | None = None) -> Settings:
        """Settings with this step's own in some sections, as far as this release has them."""
        values = {}
        for key, _ in documented_fields():
            if key.partition(".")[0] in sections:
                with suppress(KeyError):
                    values[key] = reduce(getitem, key.split("."), self.settings)
        return (base or Settings()).updated(values)

    def to_row(self) -> dict[str, Any]:
        texts = {key: json.dumps(getattr(self, key), default=_plain) for key in _JSON}
        return asdict(self) | texts

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> "Commit":
        """Another release may have written the row with more columns, or fewer."""
        known = {field.name: row.get(field.name) for field in fields(cls)}
        maps = {key: dict(row[key]) for key in ("inputs", "outputs", "timings")}
        values: dict[str, Any] = known | maps | {key: json.loads(row[key]) for key in _JSON}
        return cls(**values)


def last_answered(commits: Sequence[Commit], step: str, name: str | None = None) -> Commit | None:
    """The last commit of a command whose tables are kept, under any name unless one is given."""
    for commit in reversed(commits):
        if commit.step == step and name in (None, commit.name) and commit.is_kept:
            return commit
    return None


_JSON = ("settings", "facts")


def _plain(value: Any) -> Any:
    """Times as ISO 8601, and NumPy values as Python's."""
    return value.isoformat() if isinstance(value, datetime) else value.tolist()
