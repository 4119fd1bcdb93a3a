"""Computing rows into files: intermediate results, and the data files of Delta tables.

Tasks write Parquet with Arrow, and the driver commits the files that they report with delta-rs.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import polars as pl
import pyarrow as pa

from spillover_graphlib.lake import storage
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.table import Table
from spillover_jobs.parts import commit, write_part
from spillover_jobs.scans import Scan
from spillover_jobs.tasks import Tasks, start_tasks

Rows: TypeAlias = pl.DataFrame | Iterable[pa.RecordBatch]
Keyed: TypeAlias = tuple[Scan, str]
"""Rows, and the column whose equal values must meet in one task."""

_ROWS_IN_BATCH = 4_096


@dataclass(frozen=True)
class Keep:
    """Computes rows once: into scratch files, or `into` a table, whose rows they replace."""

    tasks: Tasks
    step: Step

    def rows(self, rows: pl.DataFrame) -> Scan:
        """Rows that the driver holds."""
        return _write(self._folder(None), None, rows)

    def stacked(self, *scans: Scan, into: Table | None = None) -> Scan:
        """The rows of them all."""
        write = partial(_write, self._folder(into), into)
        shares = [(scan, share) for scan in scans for share in scan.shares(self.tasks)]
        return self._merged(self.tasks.map(lambda job: write(job[0].read(job[1])), shares), into)

    def grouped(
        self, function: Callable[..., Rows], *inputs: Keyed, into: Table | None = None
    ) -> Scan:
        """What `function` makes of a frame for each input, with all rows of the keys in them."""
        write = partial(_write, self._folder(into), into)
        feeds = [scan.feed(self.tasks, key) for scan, key in inputs]
        return self._merged(self.tasks.group(lambda *rows: write(function(*rows)), feeds), into)

    def _folder(self, into: Table | None) -> str:
        return self.step.prepare(into) if into else self.step.checkpoints

    def _merged(self, written: list[Scan], into: Table | None) -> Scan:
        parts = [part for scan in written for part in scan.parts]
        if into:
            commit(self.step.lake.existing(into), parts)
        return Scan(written[0].folder, written[0].schema, parts)


@contextmanager
def scratch(step: Step) -> Iterator[Keep]:
    """Scratch files lie in the lake, where every task can reach them, and go afterwards."""
    try:
        with start_tasks(step.settings, step.lake) as tasks:
            yield Keep(tasks, step)
    finally:
        storage.remove_folder(step.checkpoints)


def _write(folder: str, into: Table | None, rows: Rows) -> Scan:
    """Only rows for a table may come as batches, since there may be none to give a schema."""
    schema = into and into.schema
    if isinstance(rows, pl.DataFrame):
        table = rows.to_arrow()
        rows, schema = table.to_batches(_ROWS_IN_BATCH), schema or table.schema
    return Scan(folder, schema, write_part(folder, schema, rows))
