"""The graph among the accounts of a build."""

import pandas as pd
import pyarrow.compute as pc

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.events import LINKS, events
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import NODES


def retweet_graph(build: Snapshot, before: pd.Timestamp | None, *, directed: bool = False) -> Graph:
    """The graph of user nodes, from the links strictly before a time (None: all of them).

    Links are retweets, and the replies, quotes and mentions that the build counts as such. If the
    graph is directed, a user's neighbours are the authors that the user linked to.
    """
    links = events(build, LINKS, before)
    return Graph.from_batches(
        lambda: (
            (batch["dst"].to_numpy(), batch["src"].to_numpy())
            for batch in links.to_batches(columns=["src", "dst"])
        ),
        build.dataset(NODES).count_rows(filter=pc.field("type") == "user"),
        directed=directed,
    )
