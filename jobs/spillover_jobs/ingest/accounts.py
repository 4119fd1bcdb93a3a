"""The user's own account attributes, given with `--accounts`."""

import pyarrow as pa

from spillover_graphlib.errors import InputError
from spillover_graphlib.schemas.ingest import ACCOUNTS
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import Source, read_table
from spillover_jobs.ingest.forgotten import Forgotten

ORDER = [("user_id", "ascending"), ("attribute", "ascending")]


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
    return pa.Table.from_batches([forgotten.scrub(batch)]).sort_by(ORDER)


def _as_text(value: object) -> str:
    """Blanks make a column of whole numbers float; 3 must not become `3.0`."""
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).lower() if isinstance(value, bool) else str(value)
