"""Writing rows of `tweets` and `users`, and replacing some of them. The first column is the key."""

from functools import partial
from itertools import chain
from typing import NamedTuple

import polars as pl

from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.table import Table
from spillover_jobs import parts
from spillover_jobs.parts import Part
from spillover_jobs.scans import Scan, Slice
from spillover_jobs.tasks import Tasks

_ROWS_IN_BATCH = 2_048


class Difference(NamedTuple):
    stale: pl.DataFrame
    """The key and `file` of each row that has to go."""
    fresh: pl.DataFrame
    """The rows to add."""


def write(folder: str, table: Table, rows: pl.DataFrame) -> list[Part]:
    """Tweets go in order of time, so that a search for recent ones reads few row groups."""
    if "created_at" in rows:
        rows = rows.sort("created_at")
    batches = rows.to_arrow().cast(table.schema).to_batches(_ROWS_IN_BATCH)
    return parts.write_part(folder, table.schema, batches)


def held_rows(tasks: Tasks, step: Step, table: Table, ids: pl.Series) -> pl.DataFrame:
    """The committed rows of some keys, each with the name of its `file`."""
    scan = Scan.of(step.before, table).where(ids, table.schema.names[0])

    def read(share: list[Slice]) -> pl.DataFrame:
        found = list(scan.row_groups(share))
        files = [part.name for part, rows in found for _ in range(len(rows))]
        return scan.frame(rows for _, rows in found).with_columns(
            file=pl.Series(files, dtype=pl.String)
        )

    return pl.concat(tasks.map(read, scan.shares(tasks)))


def difference(old: pl.DataFrame, new: pl.DataFrame) -> Difference:
    """Between `held_rows` and what those keys should now have."""
    key, *values = new.columns
    is_same = pl.all_horizontal(pl.col(name).eq_missing(pl.col(f"{name}_new")) for name in values)
    same = old.join(new, key, "inner", suffix="_new").filter(is_same).select(key)
    return Difference(old.select(key, "file").join(same, key, "anti"), new.join(same, key, "anti"))


def update(tasks: Tasks, step: Step, table: Table, *differences: Difference) -> None:
    """Only files that hold a stale row are rewritten."""
    stale = pl.concat(each.stale for each in differences).partition_by("file", as_dict=True)
    held = Scan.of(step.before, table)
    removed = [part for part in held.parts if (part.name,) in stale]
    folder = step.prepare(table)
    kept = tasks.map(
        partial(_without, held, table), [(part, stale[part.name,].to_series()) for part in removed]
    )
    added = write(folder, table, pl.concat(each.fresh for each in differences))
    parts.commit(step.lake.existing(table), chain(added, *kept), removed)


def _without(scan: Scan, table: Table, item: tuple[Part, pl.Series]) -> list[Part]:
    """A copy of a file without the rows of some keys."""
    part, ids = item
    kept = scan.read([Slice(part)]).filter(~pl.first().is_in(ids.implode()))
    return write(scan.folder, table, kept)
