"""Tables as people, spreadsheets and statistics packages save them.

`roles.OwnTable` reads a whole table and gives each column a role and a kind. Its parts work on
bytes and Arrow columns, without pandas, for readers that stream: `layout.sniff`,
`names.normalise`, `cells.tidy`, `ids.readable_ids`, `numbers.parse_numbers` and
`times.parse_times`.
"""

from spillover_graphlib.tabular.roles import OwnTable, Role, Taken, read_table
from spillover_graphlib.tabular.sources import Source, identity, source_name

__all__ = ["OwnTable", "Role", "Source", "Taken", "identity", "read_table", "source_name"]
