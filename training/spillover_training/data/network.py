"""Units and the graph among them, from a user's own tables or from a build."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import EVENTS, NODES
from spillover_graphlib.schemas.table import TIME


def check_units(units: pd.DataFrame, keys: Sequence[str] = ("id",)) -> None:
    """Refuse a `--units` table that is empty, or whose keys are missing or repeat."""
    if units.empty:
        raise InputError("The units table has no rows.")
    for key in keys:
        if blanks := int(units[key].isna().sum()):
            raise InputError(f"{blanks:,} units have no {key}. Fill it in or remove those rows.")
    repeats = units[units.duplicated(list(keys))]
    if len(repeats):
        first = ", ".join(f"{key} {repeats[key].iloc[0]}" for key in keys)
        raise InputError(
            f"The units table has {len(repeats):,} repeated rows, such as {first}. "
            f"Keep one row for each {' and '.join(keys)}."
        )


def number_edges(edges: pd.DataFrame, ids: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """The `source` and `target` of each row of `--edges`, as places among the units' ids."""
    sources, targets = (ids.get_indexer(edges[end]) for end in ("source", "target"))
    unknown = np.flatnonzero((sources < 0) | (targets < 0))
    if len(unknown):
        first = edges.iloc[unknown[0]]
        raise InputError(
            f"{len(unknown):,} edges name an id that the units table lacks, such as "
            f"{first['source']} to {first['target']}. Add those units or remove those edges."
        )
    return sources, targets


def retweet_graph(build: Snapshot, before: pd.Timestamp | None, *, directed: bool = False) -> Graph:
    """The graph of user nodes, from retweets strictly before a time (None: all of them).

    If it is directed, a user's neighbours are the authors that the user retweeted.
    """
    where = pc.field("relation") == "retweeted_account"
    if before is not None:
        where &= pc.field("at") < pc.scalar(before).cast(TIME)
    events = build.dataset(EVENTS)
    return Graph.from_batches(
        lambda: (
            (batch["dst"].to_numpy(), batch["src"].to_numpy())
            for batch in events.to_batches(columns=["src", "dst"], filter=where)
        ),
        build.dataset(NODES).count_rows(filter=pc.field("type") == "user"),
        directed=directed,
    )
