"""Covariates as a data frame for the models: a build's, and those that users give."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import INTERACTION_COUNTS, NODES, USER_COVARIATES
from spillover_graphlib.schemas.ingest import ACCOUNTS
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import OwnTable, Role
from spillover_graphlib.tabular.kinds import FEW_LEVELS, Kind
from spillover_graphlib.tabular.missing import likely_codes
from spillover_graphlib.tabular.times import MOST_WAVES

_HEAVY_TAILED = (
    *("followers", "friends", "listed", "statuses", "tweets", "retweets", "times_retweeted"),
    *("hashtags", "out_degree", "in_degree", "pagerank", "component_size"),
    *INTERACTION_COUNTS,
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
    table = table.drop_columns([n for n in INTERACTION_COUNTS if table[n].null_count == len(table)])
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
    return pd.DataFrame(columns | _account_covariates(build), copy=False)


def for_models(covariates: pd.DataFrame) -> pd.DataFrame:
    """Typed covariates, with those that could be either of two kinds in the safer one, or both.

    A few dates are categories, as a survey's waves should be. Many codes that are all digits also
    come as numbers, since they may be amounts that a program padded with zeros.
    """
    columns = {}
    for name, column in covariates.items():
        if pd.api.types.is_datetime64_any_dtype(column) and column.nunique() <= MOST_WAVES:
            column = column.astype("category").cat.rename_categories(pd.Timestamp.isoformat)
        columns[name] = column
        levels = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else ()
        if len(levels) > FEW_LEVELS and are_whole_numbers(column):
            is_unique = len(levels) > 0.9 * column.count()
            amounts = column.astype(float)
            amounts = amounts.mask(amounts.isin(likely_codes(pa.array(amounts))))
            columns[name if is_unique else f"{name} (as a number)"] = amounts
    return pd.DataFrame(columns, covariates.index, copy=False)


def are_whole_numbers(categories: pd.Series) -> bool:
    return bool(categories.cat.categories.str.fullmatch(r"-?[0-9]+").all())


def account_attributes(build: Snapshot, user_ids: pa.Array) -> pd.DataFrame:
    """What `--accounts` gave, in the kinds that it was read as, with a row for each of these ids.

    Text that rarely repeats, such as a name, is left out.
    """
    if (rows := build.read(ACCOUNTS).to_pandas()).empty:
        return pd.DataFrame(index=range(len(user_ids)))
    wide = rows.pivot(index="user_id", columns="attribute", values="value")
    # The first release stored no kinds, so its values must show them.
    kinds = rows.groupby("attribute")["kind"].first()
    settings = ReadSettings(text_columns=tuple(kinds.index[kinds == Kind.CATEGORY]))
    wide = wide.drop(columns=kinds.index[kinds == Kind.TEXT])
    table = OwnTable(wide.reset_index(drop=True), settings, (), "The table of --accounts")
    typed = table.take({}, Role.ATTRIBUTE)
    kept = [name for name, reading in typed.readings.items() if reading.kind != Kind.TEXT]
    places = wide.index.get_indexer(user_ids.to_pandas())
    flags = dict.fromkeys(typed.frame.select_dtypes(bool), float)
    return typed.frame[kept].astype(flags).reindex(places).reset_index(drop=True)


def _account_covariates(build: Snapshot) -> dict[str, object]:
    if not build.dataset(ACCOUNTS).count_rows():
        return {}
    keys = build.read(NODES, ["node", "key"], pc.field("type") == "user").sort_by("node")
    frame = for_models(account_attributes(build, keys["key"]))
    return {f"account_{name}": column.array for name, column in frame.items()}


def _floats(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(pa.float32(), safe=False).to_numpy()


def _categories(column: pa.ChunkedArray) -> pd.Categorical:
    """Sorted categories, so that nothing depends on the order in which rows were read."""
    values = column.combine_chunks().dictionary_encode().to_pandas().array
    return values.reorder_categories(values.categories.sort_values())
