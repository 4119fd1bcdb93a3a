"""The tables that `effects` writes."""

from spillover_graphlib.schemas.table import Table

TABLES: tuple[Table, ...] = ()
