"""The timed edges of a build, from which every graph of its nodes is made."""

from collections.abc import Sequence
from datetime import datetime

import pyarrow.compute as pc
import pyarrow.dataset as ds

from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.build import EVENTS, RELATIONS
from spillover_graphlib.schemas.table import TIME

LINKS = [name for name, ends in RELATIONS.items() if ends == ("user", "user")]
"""The relations of the graph of accounts, from the one that retweets or answers to the author.
A build writes retweets, and only those others that it counts."""


def events(build: Snapshot, relations: Sequence[str], before: datetime | None = None) -> ds.Dataset:
    """The `src`, `dst` and `at` of some relations, strictly before a time if one is given."""
    where = pc.field("relation").isin(relations)
    if before is not None:
        where &= pc.field("at") < pc.scalar(before).cast(TIME)
    return build.dataset(EVENTS).filter(where)
