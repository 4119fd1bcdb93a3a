"""What `recommend` keeps for bounds: the outcomes it saw, and the bounds among the top items."""

from collections.abc import Iterator
from itertools import combinations
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.lake.step import Step
from spillover_graphlib.schemas.bounds import ITEM_BOUNDS, OUTCOME_COUNTS, PAIR_BOUNDS
from spillover_training.bounds.population import Pair, Population, outcome_scale, totals

if TYPE_CHECKING:
    import pandas as pd


def store_bounds(step: Step, log: "pd.DataFrame") -> None:
    """Write the bounds tables of a recommend step, or say why not in `bounds_declined`.

    `log` has a row per interaction: user_id, item_id, group (or None) and outcome (or NaN).
    """
    settings = step.settings.bounds
    outcomes = pc.add(pa.array(log["outcome"].astype(float), from_pandas=True), 0.0)  # No −0.
    try:
        scale = outcome_scale(outcomes, settings)
    except Unanswerable as reason:
        step.facts["bounds_declined"] = str(reason)
        return
    counts = _count_outcomes(log, outcomes)
    item_rows, pair_rows = [], []
    for group, rows in _populations(counts, settings.top_groups):
        population = Population(rows, scale, settings.confidence)
        known = rows.filter(pc.field("outcome").is_valid())
        items = [population.item(top) for top in _busiest(known, "item_id", settings.top_items)]
        items.sort(key=lambda item: item.evidence.mean or 0, reverse=True)
        label = {"user_group": group}
        item_rows += [label | item.row(settings.gamma) for item in items]
        pair_rows += [label | Pair(*pair).row(settings.gamma) for pair in combinations(items, 2)]
    step.replace(OUTCOME_COUNTS, counts)
    step.replace(ITEM_BOUNDS, item_rows)
    step.replace(PAIR_BOUNDS, pair_rows)
    step.facts["bounds_outcome_range"] = scale


def _count_outcomes(log: "pd.DataFrame", outcomes: pa.Array) -> pa.Table:
    names = {"user_id": "user_id", "user_group": "group", "item_id": "item_id"}
    keys = {
        name: pa.array(log[given], from_pandas=True).cast(pa.string())
        for name, given in names.items()
    }
    rows = pa.table(keys | {"outcome": outcomes})
    counts = rows.group_by(rows.column_names).aggregate([([], "count_all")])
    return counts.rename_columns({"count_all": "interactions"})


def _populations(counts: pa.Table, groups: int) -> Iterator[tuple[str | None, pa.Table]]:
    yield None, counts
    for group in _busiest(counts, "user_group", groups):
        yield group, counts.filter(pc.field("user_group") == group)


def _busiest(counts: pa.Table, key: str, how_many: int) -> list[str]:
    order = [("interactions", "descending"), (key, "ascending")]
    return totals(counts, key).drop_null().sort_by(order)[key][:how_many].to_pylist()
