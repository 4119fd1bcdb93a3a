"""Committing what the decoding tasks wrote, or removing it."""

from collections.abc import Sequence

import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow import fs

from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.ingest import REJECTS
from spillover_graphlib.schemas.table import Table
from spillover_jobs import parts
from spillover_jobs.ingest.decode import DECODED
from spillover_jobs.parts import Part


def publish(step: Step, written: dict[str, list[Part]], replaced: Sequence[str]) -> None:
    """Add the tasks' files to their tables, in the place of the rows of the `replaced` dumps."""
    paths = ", ".join("'" + path.replace("'", "''") + "'" for path in replaced)
    for table in DECODED:
        step.prepare(table)
        delta = step.lake.existing(table)
        if replaced:
            delta.delete(f"path IN ({paths})")
        parts.commit(delta, written.get(table.name, ()), removed=())


def discard(step: Step) -> None:
    """Delete the files of a decoding that failed, which no log names."""
    for table in DECODED:
        system, folder = storage.filesystem(step.lake.path(table.name))
        for entry in system.get_file_info(fs.FileSelector(folder, allow_not_found=True)):
            if entry.base_name.startswith(f"part-{step.id}-"):
                system.delete_file(entry.path)


def current(step: Step, *wanted: Table) -> Snapshot:
    """Tables with all that this step has written to them so far."""
    versions = {}
    for table in wanted:
        step.prepare(table)
        if (delta := step.lake.delta(table)) is not None:
            versions[table.name] = delta.version()
    return Snapshot(step.lake, versions)


def first_reject(step: Step, written: dict[str, list[Part]], path: str) -> str:
    """For a message: the line and reason of a dump's first reject among unpublished files."""
    system, folder = storage.filesystem(step.lake.path(REJECTS.name))
    files = [f"{folder}/{part.name}" for part in written.get(REJECTS.name, ())]
    rejects = ds.dataset(files, REJECTS.schema, "parquet", system)
    found = rejects.head(1, ["record", "reason"], pc.field("path") == path).to_pylist()
    return "".join(f"; on line {reject['record']}, {reject['reason']}" for reject in found)
