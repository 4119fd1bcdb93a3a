"""The few lines that `recommend` prints."""

from typing import Any

from spillover_graphlib.tabular.wording import describe_columns
from spillover_training.recommend.data.corpus import AT_RANDOM

_THIN = 200


def summarise(facts: dict[str, Any], metrics: list[dict[str, Any]]) -> str:
    k, served = facts["k"], facts["served"]
    lines = [
        f"Listed up to {k} {facts['item_kind']} for each of {facts['users']:,} users, from a "
        f"catalogue of {facts['catalogue']:,}. Served: {served}."
    ]
    reading = describe_columns(facts)
    if facts.get("unliked_rows"):
        lines.append(
            f"{facts['unliked_rows']:,} rows with an outcome of {facts['liked_above']:g} or less "
            "do not count as uses (recommend.liked_above)."
        )
    if facts["saved_from"]:
        note = f"Scored by the saved recommender {facts['saved_from']}, so not measured anew."
        return "\n".join([*lines, note, *reading])
    tested = [row for row in metrics if (row["split"], row["slice_kind"]) == ("test", "all")]
    ndcg = {row["model"]: row for row in tested if row["metric"] == f"ndcg@{k}"}
    own = {row["metric"]: row for row in tested if row["served"]}
    users = ndcg[served]["users"]
    rivals = sorted(set(ndcg) - {served}, key=lambda model: (-ndcg[model]["value"], model))
    lines.append(
        f"Tested on {users:,} users, with interactions split {facts['split']}: "
        f"NDCG@{k} {_shown(ndcg[served])}, Recall@{k} {_shown(own[f'recall@{k}'])}."
    )
    if rivals:
        others = ", ".join(f"{model} {ndcg[model]['value']:.3f}" for model in rivals)
        lines.append(f"NDCG@{k} of the others: {others}.")
    large = f"{facts['smallest_group']:,} or more tested users"
    if gap := own.get(f"equal_opportunity@{k}"):
        lines.append(
            f"By {facts['group']}, among groups of {large}: the largest gap in Recall@{k} is "
            f"{_shown(gap)}, and the worst served has "
            f"{own[f'worst_group_recall@{k}']['value']:.3f}."
        )
    elif facts["group"]:
        lines.append(
            f"Fairness by {facts['group']} is not measured: fewer than two groups have {large} "
            "(recommend.smallest_group)."
        )
    else:
        lines.append("Fairness between groups is not measured; name a column with --group.")
    if facts["split"] == AT_RANDOM:
        lines.append(
            "A random split lets models see later uses. To test on the future, give a column "
            "`time` with three or more distinct values."
        )
    if users < _THIN:
        lines.append("So few test users make these figures rough.")
    return "\n".join(lines + reading)


def _shown(row: dict[str, Any]) -> str:
    return f"{row['value']:.3f} (95% interval {row['ci_low']:.3f} to {row['ci_high']:.3f})"
