"""Committing what the decoding tasks wrote, or removing it."""

from collections.abc import Collection

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow import fs

from spillover_graphlib.lake import storage
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.ingest import PROFILES, REJECTS, SIGHTINGS, TOMBSTONES
from spillover_graphlib.schemas.table import Table
from spillover_jobs import parts
from spillover_jobs.ingest.decode import DECODED
from spillover_jobs.ingest.inventory import Key
from spillover_jobs.parts import Part


def publish(step: Step, written: dict[str, list[Part]], replaced: Collection[Key]) -> None:
    """Add the tasks' files to their tables, in the place of the rows of the `replaced` dumps."""
    for table in DECODED:
        step.prepare(table)
        delta = step.lake.existing(table)
        if replaced:
            delta.delete(_among(replaced))
        parts.commit(delta, written.get(table.name, ()), removed=())


def blank_deleted(step: Step) -> list[str]:
    """Leave nothing but the id in each sighting of a deleted tweet, or of a retweet of one."""
    now = current(step, SIGHTINGS, TOMBSTONES)
    notices = now.read(TOMBSTONES, ["tweet_id"])["tweet_id"].drop_null()
    edits = now.read(SIGHTINGS, ["edit_ids"], pc.field("edit_ids").is_valid())[0].to_pylist()
    named = set(notices.to_pylist())
    named |= {version for ids in edits if not named.isdisjoint(ids) for version in ids}
    notices = pa.array(named, pa.string())
    is_blank = pc.field("user_id").is_null()
    is_gone = is_blank | pc.field("tweet_id").isin(notices)
    gone = now.read(SIGHTINGS, ["tweet_id"], is_gone | pc.field("retweeted_tweet_id").isin(notices))
    ids = now.read(
        SIGHTINGS, ["tweet_id"], pc.field("tweet_id").isin(gone[0].combine_chunks()) & ~is_blank
    )
    if len(ids):
        stay = ("tweet_id", "embedded", "edit_ids", "path", "checksum")
        nulls = {name: "NULL" for name in SIGHTINGS.schema.names if name not in stay}
        source = ids.group_by("tweet_id").aggregate([])
        merge = step.lake.existing(SIGHTINGS).merge(source, "s.tweet_id = t.tweet_id", "s", "t")
        merge.when_matched_update(nulls).execute()
    return list(ids[0].to_pylist())


def drop_repeated(step: Step, earlier: Collection[Key]) -> set[Key]:
    """Take from overwritten files the rows that their paths hold again. Returns the emptied."""
    emptied = set(earlier)
    is_at_path = pc.field("path").isin([path for path, _ in earlier])
    is_earlier = pl.concat_str("checksum", "path").is_in([b + a for a, b in earlier])
    for table in (SIGHTINGS, PROFILES, TOMBSTONES):
        rows = pl.DataFrame(current(step, table).read(table, where=is_at_path))
        old, said = rows.filter(is_earlier), [name for name in rows.columns if name != "checksum"]
        lost = old.join(rows.filter(~is_earlier), said, "anti", nulls_equal=True)
        emptied -= set(lost.select("path", "checksum").unique().rows())
        if len(lost) < len(old):
            step.lake.existing(table).delete(_among(earlier))
            step.append(table, lost.to_arrow())
    if emptied:
        step.lake.existing(REJECTS).delete(_among(emptied))
    return emptied


def _among(files: Collection[Key]) -> str:
    names = ("'" + (content + path).replace("'", "''") + "'" for path, content in files)
    return f"checksum || path IN ({', '.join(names)})"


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
