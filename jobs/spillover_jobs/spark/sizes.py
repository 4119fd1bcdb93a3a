"""How large a table is, from its log alone, so that a job can choose its engine."""

from typing import NamedTuple

from spillover_graphlib.lake.delta import data_files
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.table import Table


class Extent(NamedTuple):
    files: int = 0
    rows: int = 0
    bytes: int = 0
    """As stored, and so compressed."""


def extent(snapshot: Snapshot, table: Table) -> Extent:
    if (delta := snapshot.delta(table)) is None or not len(files := data_files(delta)):
        return Extent()
    counts = files["num_records"]  # Another writer may have left the statistics out.
    rows = snapshot.dataset(table).count_rows() if counts.null_count else sum(counts.to_pylist())
    return Extent(len(files), rows, sum(files["size_bytes"].to_pylist()))
