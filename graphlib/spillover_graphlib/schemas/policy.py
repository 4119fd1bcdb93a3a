"""The tables that `policy` writes."""

from spillover_graphlib.schemas.table import Table

TABLES: tuple[Table, ...] = ()
