"""How a table is declared."""

from dataclasses import dataclass

import pyarrow as pa

STRING = pa.string()
BOOL = pa.bool_()
INT = pa.int32()
LONG = pa.int64()
DOUBLE = pa.float64()
TIME = pa.timestamp("us", "UTC")


def column(name: str, kind: pa.DataType, comment: str) -> pa.Field:
    """A column whose comment reaches the Delta schema and the manual."""
    return pa.field(name, kind, metadata={"comment": comment})


@dataclass(frozen=True)
class Table:
    """A plain Delta table at `LAKE/<name>`."""

    name: str
    step: str
    """The command that writes it."""
    row: str
    """What one row stands for."""
    columns: tuple[pa.Field, ...]
    partition_by: tuple[str, ...] = ()

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self.columns)


def result_table(name: str, step: str, row: str, columns: tuple[pa.Field, ...]) -> Table:
    """A table of answers, in which each run name has a partition of its own."""
    run = (
        column("run_name", STRING, "The run's name; a new run replaces only rows of its name."),
        column("run_id", STRING, "The run's `id` in `runs`."),
    )
    return Table(name, step, row, columns + run, partition_by=("run_name",))
