"""Every table of a lake, declared once."""

from spillover_graphlib.schemas import bounds, build, commits, effects, ingest, policy, recommend
from spillover_graphlib.schemas.table import Table

TABLES: dict[str, Table] = {
    table.name: table
    for module in (ingest, build, effects, recommend, bounds, policy, commits)
    for table in module.TABLES
}
