"""The tables that `recommend` writes for bounds between items."""

from spillover_graphlib.schemas.table import DOUBLE, LONG, STRING, Table, column, result_table

_POPULATION = column("user_group", STRING, "The group that the row is about; null for everyone.")
_BOUNDS = (
    column("estimate", DOUBLE, "Its value if nothing is confounded (Γ = 1)."),
    column("gamma", DOUBLE, "Γ, the strength of hidden confounding that is allowed for."),
    column("low", DOUBLE, "The lower bound at Γ."),
    column("high", DOUBLE, "The upper bound at Γ."),
    column("ci_low", DOUBLE, "The lower bound at Γ, with sampling error."),
    column("ci_high", DOUBLE, "The upper bound at Γ, with sampling error."),
    column("manski_low", DOUBLE, "The lower bound under any confounding at all."),
    column("manski_high", DOUBLE, "The upper bound under any confounding at all."),
)

OUTCOME_COUNTS = result_table(
    "outcome_counts",
    "recommend",
    "user, item and outcome; `spillover bounds` answers from these",
    (
        column("user_id", STRING, "The user."),
        column("user_group", STRING, "The user's group, if known."),
        column("item_id", STRING, "The item."),
        column("outcome", DOUBLE, "Null if unknown. For a tweet, 1 if its sentiment is positive."),
        column("interactions", LONG, "How often the user had this item with this outcome."),
    ),
)

ITEM_BOUNDS = result_table(
    "item_bounds",
    "recommend",
    "group and much used item: the mean outcome if every interaction had been with that item",
    (
        _POPULATION,
        column("item_id", STRING, "The item."),
        column("interactions", LONG, "Interactions with it whose outcome is known."),
        column("users", LONG, "The users behind those."),
        column("share", DOUBLE, "Their share of all the group's interactions."),
        *_BOUNDS,
    ),
)

PAIR_BOUNDS = result_table(
    "bounds",
    "recommend",
    "group and pair of much used items: the mean outcome under one, minus that under the other",
    (
        _POPULATION,
        column("item_id", STRING, "The item with the higher observed mean outcome."),
        column("other_item_id", STRING, "The item that it is compared with."),
        *_BOUNDS,
        column("breakeven_gamma", DOUBLE, "The Γ at which the bounds reach 0; null if none does."),
        column("ci_breakeven_gamma", DOUBLE, "The same with sampling error; 1 if chance suffices."),
    ),
)

TABLES: tuple[Table, ...] = (OUTCOME_COUNTS, ITEM_BOUNDS, PAIR_BOUNDS)
