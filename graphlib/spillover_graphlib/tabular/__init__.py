"""Tables as people, Windows, R and spreadsheets save them.

`read_table` reads a whole table. Its parts work on bytes and Arrow columns, without pandas, for
readers that stream: `layout.sniff`, `names.normalise`, `cells.tidy`, `ids.exact_ids`,
`numbers.parse_numbers` and `times.parse_times`.
"""

from spillover_graphlib.tabular.flags import binary
from spillover_graphlib.tabular.sources import Source, source_name
from spillover_graphlib.tabular.table import read_table

__all__ = ["Source", "binary", "read_table", "source_name"]
