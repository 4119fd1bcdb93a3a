"""The graph among the accounts of a build."""

import pandas as pd
import pyarrow.compute as pc

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.events import RETWEETS, events
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import NODES


def retweet_graph(build: Snapshot, before: pd.Timestamp | None, *, directed: bool = False) -> Graph:
    """The graph of user nodes, from retweets strictly before a time (None: all of them).

    If it is directed, a user's neighbours are the authors that the user retweeted.
    """
    retweets = events(build, RETWEETS, before)
    return Graph.from_batches(
        lambda: (
            (batch["dst"].to_numpy(), batch["src"].to_numpy())
            for batch in retweets.to_batches(columns=["src", "dst"])
        ),
        build.dataset(NODES).count_rows(filter=pc.field("type") == "user"),
        directed=directed,
    )
