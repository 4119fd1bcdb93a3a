"""What a build knows of each account, as a data frame."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import NODES, USER_COVARIATES
from spillover_graphlib.schemas.ingest import ACCOUNTS

_HEAVY_TAILED = (
    *("followers", "friends", "listed", "statuses", "tweets", "retweets", "times_retweeted"),
    *("hashtags", "out_degree", "in_degree", "pagerank", "component_size"),
)


def user_covariates(build: Snapshot) -> pd.DataFrame:
    """A build's covariates, with row i for user node i, ready for `design_matrix`.

    Counts come as `log_followers` and so on (the log of one plus the count), topic mixtures as
    `topic_0` onwards, and what `--accounts` gave as `account_<attribute>`.
    """
    skipped = ("user_id", "as_of", "component")
    table = build.read(
        USER_COVARIATES, [n for n in USER_COVARIATES.schema.names if n not in skipped]
    )
    nodes = table["node"].to_numpy()
    users = build.dataset(NODES).count_rows(filter=pc.field("type") == "user")
    row_of_node = np.full(users, -1)
    row_of_node[nodes] = np.arange(len(nodes))
    table = table.take(pa.array(row_of_node, mask=row_of_node < 0))

    columns: dict[str, object] = {}
    for name in table.drop_columns(["node", "topics"]).column_names:
        if pa.types.is_string(table[name].type):
            columns[name] = _categories(table[name])
        elif name in _HEAVY_TAILED:
            columns[f"log_{name}"] = np.log1p(_floats(table[name]).clip(0))
        else:
            columns[name] = _floats(table[name])
    mixtures = table["topics"]
    has_mixture = pc.fill_null(pc.list_value_length(mixtures), 0).to_numpy() > 0
    if has_mixture.any():
        shares = pc.list_flatten(mixtures).to_numpy().reshape(has_mixture.sum(), -1)
        for topic, known in enumerate(shares.T):
            columns[f"topic_{topic}"] = column = np.full(users, np.nan, np.float32)
            column[has_mixture] = known
    return pd.DataFrame(columns | _account_attributes(build, users), copy=False)


def _account_attributes(build: Snapshot, users: int) -> dict[str, object]:
    accounts = build.read(ACCOUNTS)
    if not len(accounts):
        return {}
    keys = build.read(NODES, ["node", "key"], pc.field("type") == "user")
    known = accounts.join(keys, "user_id", "key", join_type="inner").to_pandas()
    columns: dict[str, object] = {}
    for attribute, rows in known.groupby("attribute"):
        values = rows.set_index("node")["value"].reindex(range(users))
        numbers = pd.to_numeric(values, errors="coerce")
        is_numeric = np.isfinite(numbers).sum() == values.count()
        columns[f"account_{attribute}"] = (
            numbers if is_numeric else values.astype("category")
        ).array
    return columns


def _floats(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(pa.float32(), safe=False).to_numpy()


def _categories(column: pa.ChunkedArray) -> pd.Categorical:
    """Sorted categories, so that nothing depends on the order in which rows were read."""
    values = column.combine_chunks().dictionary_encode().to_pandas().array
    return values.reorder_categories(values.categories.sort_values())
