"""Input on which an ingest fails, since its tables would be wrong."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.step import Step
from spillover_jobs.ingest import raw_tables
from spillover_jobs.ingest.decode import Decoded
from spillover_jobs.ingest.inventory import REMOVED, Reading, Row
from spillover_jobs.ingest.listing import DumpFile
from spillover_jobs.parts import Part
from spillover_jobs.scans import Scan
from spillover_jobs.tasks import Tasks

_FEW_REJECTS = 10
_FEW_BYTES = 1 << 14


def check_dumps(files: list[DumpFile], readings: list[Reading], held: dict[str, Row]) -> None:
    """Refuse input without tweets, before any engine starts."""
    fresh = {reading.file: reading for reading in readings}

    def why_not(file: DumpFile) -> str | None:
        if file in fresh:
            return fresh[file].why_no_dump()
        row = held[file.path]
        return None if row["format"] or row["skipped"] == REMOVED else row["skipped"]

    for file in files:
        if file.named and (why := why_not(file)):
            raise InputError(_no_dump(file.path, why))
    if files and all(map(why_not, files)):
        reasons = {file.path: str(why_not(file)) for file in files[:100]}
        path = max(reasons, key=lambda path: "unknown header" in reasons[path])
        among = f"Found no dump among {len(files):,} files. " if files[1:] else ""
        raise InputError(among + _no_dump(path, reasons[path]))


def _no_dump(path: str, why: str) -> str:
    has_fix = "ingest.columns" in why or "`ingest:" in why
    fix = "" if has_fix else " docs/dumps.md lists the formats."
    return f"{path} holds no tweets: it is {why}.{fix}"


def check_rejects(step: Step, rows: Collection[dict[str, Any]], decoded: Decoded) -> None:
    """`rows` are the new ones of `dump_files`. Damage is one reject, so its bytes count too."""
    limit = step.settings.ingest.max_rejected_share
    rejected = {row["path"]: row["rejected"] for row in rows}
    unread = {path: decoded.tallies[path].unread_bytes for path in rejected}
    for lost, unit, size, few in (
        (rejected, "records", "records", _FEW_REJECTS),
        (unread, "bytes", "size", _FEW_BYTES),
    ):
        part, whole = sum(lost.values()), sum(row[size] for row in rows if row["format"])
        if part > limit * whole and (part >= few or (lost is rejected and 2 * part > whole)):
            worst = max(lost, key=lost.__getitem__)
            raise InputError(
                f"{part:,} of {whole:,} new {unit} are unreadable, so nothing was ingested. The "
                f"most are in {worst}{raw_tables.first_reject(step, decoded.written, worst)}. "
                "Repair or remove the file, or keep the rest with "
                "--set ingest.max_rejected_share=1."
            )


def check_ids(tasks: Tasks, sightings: Scan, new: list[Part] | None) -> None:
    """Tweets that share an id would be collapsed as duplicates. `new` files narrow the search.

    Formats differ in how they name an author, cut a text and round a time, so only copies that
    name their author in the same way are compared, and only gross differences count.
    """
    columns = sightings.select("tweet_id", "user_id", "created_at", "text")
    if new is not None:
        ids = replace(sightings, parts=new).select("tweet_id").collect(tasks)["tweet_id"]
        columns = columns.where(ids.unique(), "tweet_id")
    hashed = columns.then(lambda rows: rows.with_columns(pl.col("text").hash()))
    found = tasks.group(_shared_ids, [hashed.feed(tasks, "tweet_id")])
    if len(shared := pl.concat(found).sort().head(1)):
        copies = sightings.select("path").where(shared, "tweet_id").collect(tasks)
        paths = " and ".join(copies["path"].unique().sort().head(2))
        raise InputError(
            f"Different tweets have the id {shared[0]} in {paths}, so nothing was ingested. "
            "If that column holds row numbers or rounded ids, empty it or leave tweet_id out of "
            "ingest.columns, and each tweet will get an id derived from its content."
        )


def _shared_ids(sightings: pl.DataFrame) -> pl.Series:
    author, time = pl.col("user_id"), pl.col("created_at").dt.epoch("s")
    naming = (
        author.str.starts_with("@").alias("handle"),
        author.str.contains("^[0-9]+$").alias("number"),
    )
    spans = (
        sightings.filter(pl.col("tweet_id").is_duplicated())
        .group_by("tweet_id", *naming)
        .agg(pl.col("text", "user_id").n_unique() > 1, seconds=time.max() - time.min())
    )
    seconds = pl.col("seconds")
    is_shared = pl.col("text") & (author & (seconds > 0) | (seconds > 86_400))
    return spans.filter(is_shared)["tweet_id"].sort().head(1)
