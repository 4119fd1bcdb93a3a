"""The tables that `recommend` writes."""

from spillover_graphlib.schemas.table import Table

TABLES: tuple[Table, ...] = ()
