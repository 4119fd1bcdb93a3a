"""The tables that `bounds` writes."""

from spillover_graphlib.schemas.table import Table

TABLES: tuple[Table, ...] = ()
