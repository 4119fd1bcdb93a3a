"""The user's own account attributes, given with `--accounts`."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.ingest import ACCOUNTS, USERS
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import OwnTable, Role, Source
from spillover_graphlib.tabular.cells import as_text
from spillover_graphlib.tabular.ids import unguarded
from spillover_jobs.forget.forgotten import Forgotten

if TYPE_CHECKING:
    import pandas as pd

_ORDER = [("user_id", "ascending"), ("attribute", "ascending")]


def read_accounts(
    source: Source, settings: ReadSettings, forgotten: Forgotten
) -> tuple[pa.Table, list[dict[str, Any]]]:
    """One row for each account and attribute that has a value, sorted; and the fact `columns`."""
    taken = OwnTable(source, settings, ["user_id"]).take({"user_id": Role.KEY}, Role.ATTRIBUTE)
    frame = taken.frame
    ids = frame.pop("user_id")
    if frame.columns.empty:
        raise InputError("--accounts needs a column beside user_id, such as type, party or group.")
    if ids.isna().any():
        raise InputError(
            f"--accounts has {ids.isna().sum():,} rows without a user_id. Fill or remove them."
        )
    ids = unguarded(pa.array(ids.mask(ids.str.startswith("@"), ids.str.lower()), pa.string()))
    parts = [
        pa.table(
            {
                "user_id": ids,
                "attribute": pa.repeat(name.lower(), len(ids)),
                "value": _as_text(column),
                "kind": pa.repeat(taken.readings[name].kind.value, len(ids)),
            }
        )
        for name, column in frame.items()
    ]
    rows = pa.concat_tables(parts).drop_null().to_pandas().drop_duplicates()
    if (clashes := rows[rows.duplicated(["user_id", "attribute"])]).size:
        user_id, attribute, *_ = clashes.iloc[0]
        raise InputError(
            f"--accounts gives the account {user_id} more than one {attribute}. Keep one."
        )
    batch = pa.RecordBatch.from_pandas(rows, ACCOUNTS.schema, preserve_index=False)
    return pa.Table.from_batches([forgotten.scrub(batch)]).sort_by(_ORDER), taken.facts("accounts")


def would_change(tables: Snapshot, rows: pa.Table) -> bool:
    return not _with_ids(rows, tables).equals(tables.read(ACCOUNTS).sort_by(_ORDER))


def account_totals(step: Step) -> dict[str, int]:
    tables = _current(step)
    described = pc.unique(tables.read(ACCOUNTS, ["user_id"])["user_id"])
    is_described = pc.field("user_id").isin(described)
    seen = tables.dataset(USERS).count_rows(filter=is_described) if len(described) else 0
    return {"described_accounts": len(described), "described_and_seen": seen}


def _current(step: Step) -> Snapshot:
    """`users` and `accounts`, with all that this step has written to them so far."""
    return Snapshot(
        step.lake, {table.name: step.delta(table).version() for table in (USERS, ACCOUNTS)}
    )


def store_accounts(step: Step, rows: pa.Table | None) -> None:
    """Store these rows; without any, the stored ones, since a new profile may identify a handle."""
    now = _current(step)
    rows = now.read(ACCOUNTS).sort_by(_ORDER) if rows is None else rows
    if would_change(now, rows):
        step.replace(ACCOUNTS, _with_ids(rows, now))


def _with_ids(rows: pa.Table, tables: Snapshot) -> pa.Table:
    """Each `@handle` as the id of the account that bore it last. A row given by id comes first."""
    names = {name[1:] for name in rows["user_id"].to_pylist() if name.startswith("@")}
    if not names:
        return rows
    is_named = pc.utf8_lower(pc.field("screen_name")).isin(names)
    users = tables.read(USERS, ["user_id", "screen_name", "profile_at"], is_named).to_pandas()
    users = users.sort_values(["profile_at", "user_id"], na_position="first")
    ids = dict(zip("@" + users["screen_name"].str.lower(), users["user_id"], strict=True))
    frame = rows.to_pandas().sort_values("user_id", key=lambda each: each.isin(ids), kind="stable")
    frame["user_id"] = frame["user_id"].map(lambda name: ids.get(name, name))
    frame = frame.drop_duplicates(["user_id", "attribute"])
    return pa.Table.from_pandas(frame, ACCOUNTS.schema, preserve_index=False).sort_by(_ORDER)


def _as_text(column: "pd.Series") -> pa.Array:
    """In one spelling, which reads back as the same values: 3, true, 2016-01-05 00:00:00Z."""
    values = pa.array(column, from_pandas=True)
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("s", "UTC"), safe=False)
    return as_text(values)
