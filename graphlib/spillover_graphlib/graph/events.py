"""The timed edges of a build, from which every graph of its nodes is made."""

from datetime import datetime

import pyarrow.compute as pc
import pyarrow.dataset as ds

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import EVENTS
from spillover_graphlib.schemas.table import TIME

RETWEETS = "retweeted_account"
"""The relation of the retweet graph, from the retweeter to the author."""


def events(build: Snapshot, relation: str, before: datetime | None = None) -> ds.Dataset:
    """The `src`, `dst` and `at` of one relation, strictly before a time if one is given."""
    where = pc.field("relation") == relation
    if before is not None:
        where &= pc.field("at") < pc.scalar(before).cast(TIME)
    return build.dataset(EVENTS).filter(where)
