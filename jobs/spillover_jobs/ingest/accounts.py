"""The user's own account attributes, given with `--accounts`."""

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.ingest import ACCOUNTS, USERS
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import Source, read_table
from spillover_jobs.forget.forgotten import Forgotten
from spillover_jobs.ingest.raw_tables import current

_ORDER = [("user_id", "ascending"), ("attribute", "ascending")]


def read_accounts(source: Source, settings: ReadSettings, forgotten: Forgotten) -> pa.Table:
    """One row for each account and attribute that has a value, sorted."""
    frame = read_table(source, settings, required=["user_id"], text=["user_id"])
    ids = frame.pop("user_id")
    if frame.columns.empty:
        raise InputError("--accounts needs a column beside user_id, such as type, party or group.")
    if ids.isna().any():
        raise InputError(
            f"--accounts has {ids.isna().sum():,} rows without a user_id. Fill or remove them."
        )
    ids = ids.str.replace(r"^x(?=\d+$)", "", regex=True).mask(
        ids.str.startswith("@"), ids.str.lower()
    )
    rows = (
        frame.map(_as_text, na_action="ignore")
        .assign(user_id=ids)
        .melt("user_id", var_name="attribute", value_name="")
    )
    rows = (
        rows.rename(columns={"": "value"})
        .assign(attribute=rows["attribute"].str.lower())
        .dropna()
        .drop_duplicates()
    )
    if (clashes := rows[rows.duplicated(["user_id", "attribute"])]).size:
        user_id, attribute, _ = clashes.iloc[0]
        raise InputError(
            f"--accounts gives the account {user_id} more than one {attribute}. Keep one."
        )
    batch = pa.RecordBatch.from_pandas(rows, ACCOUNTS.schema, preserve_index=False)
    return pa.Table.from_batches([forgotten.scrub(batch)]).sort_by(_ORDER)


def would_change(tables: Snapshot, rows: pa.Table) -> bool:
    return not _with_ids(rows, tables).equals(tables.read(ACCOUNTS).sort_by(_ORDER))


def store_accounts(step: Step, rows: pa.Table | None) -> None:
    """Store these rows; without any, the stored ones, since a new profile may identify a handle."""
    now = current(step, USERS, ACCOUNTS)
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


def _as_text(value: object) -> str:
    """Blanks make a column of whole numbers float; 3 must not become `3.0`."""
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).lower() if isinstance(value, bool) else str(value)
