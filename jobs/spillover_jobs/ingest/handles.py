"""Putting an account's id to an `@handle`, which is all that some formats give."""

from functools import partial

import polars as pl

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.ingest import PROFILES, SIGHTINGS
from spillover_jobs.scans import Scan, Slice
from spillover_jobs.tasks import Tasks

_AUTHORS = {SIGHTINGS: ("user_id", "retweeted_user_id"), PROFILES: ("user_id",)}
_PAIRS = {
    PROFILES: ("screen_name", "user_id", "profile_at"),
    SIGHTINGS: ("mentions", "mention_ids", "created_at"),
}


def directory(tasks: Tasks, tables: Snapshot, names: pl.Series) -> pl.DataFrame:
    """Each (`handle`, `account`) of a record with either among `names`, and when last `seen`."""
    found = []
    for table, columns in _PAIRS.items():
        scan = Scan.of(tables, table).select(*columns)
        found += tasks.map(partial(_pairs, scan, names), scan.shares(tasks))
    return pl.concat(found).group_by("handle", "account").max()


def known_ids(tasks: Tasks, tables: Snapshot) -> pl.DataFrame:
    """For each `handle` that stands for an author, the `account` that bore it last, if known."""
    handles = []
    for table, columns in _AUTHORS.items():
        scan = Scan.of(tables, table).select(*columns)
        handles += tasks.map(partial(_handles, scan), scan.shares(tasks))
    pairs = directory(tasks, tables, pl.concat(handles).unique())
    return pairs.sort("seen", "account").unique("handle", keep="last").drop("seen")


def with_ids(rows: pl.DataFrame, known: pl.DataFrame | None) -> pl.DataFrame:
    if known is None or known.is_empty():
        return rows
    authors = [name for name in _AUTHORS[SIGHTINGS] if name in rows]
    return rows.with_columns(pl.col(authors).replace(known["handle"], known["account"]))


def _handles(scan: Scan, share: list[Slice]) -> pl.Series:
    authors = pl.concat(scan.read(share).get_columns())
    return authors.filter(authors.str.starts_with("@")).unique().rename("handle")


def _pairs(scan: Scan, names: pl.Series, share: list[Slice]) -> pl.DataFrame:
    rows = scan.read(share)
    rows.columns = ["handle", "account", "seen"]
    if rows.schema["handle"] == pl.List:
        rows = rows.filter(pl.col("account").list.len() > 0).explode("handle", "account")
    pairs = rows.drop_nulls("handle").filter(~pl.col("account").str.starts_with("@"))
    pairs = pairs.with_columns(handle="@" + pl.col("handle").str.to_lowercase())
    is_wanted = pl.any_horizontal(pl.col("handle", "account").is_in(names.implode()))
    return pairs.filter(is_wanted).group_by("handle", "account").max()
