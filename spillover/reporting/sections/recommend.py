"""The report's part on recommendations: the leaderboard, fairness and a few explained lists."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from matplotlib.figure import Figure

from spillover.reporting.blocks import Answer, Chart, Grid, Part, new_figure
from spillover.reporting.figures import PALE, PALETTE
from spillover.reporting.sections.columns import columns_grid
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas import recommend as tables

_SHOWN_USERS, _SHOWN_ITEMS = 5, 5
_THIN = 200
_SHOWN_GROUPS = 100
_LEADERBOARD = {
    "ndcg": "NDCG",
    "recall": "Recall",
    "hr": "HR",
    "auc": "AUC",
    "equal_opportunity": "Recall gap",
    "demographic_parity": "Parity gap",
    "shuffled_parity": "Parity by chance",
    "item_gini": "Item Gini",
    "coverage": "Coverage",
}
_CITED = {
    "ease": 'EASE (Steck, "Embarrassingly Shallow Autoencoders for Sparse Data")',
    "balanced_ease": "EASE with less weight on the busiest users and items",
    "ials": 'iALS (Hu, Koren and Volinsky, "Collaborative Filtering for Implicit Feedback '
    'Datasets")',
    "attention_fair": 'meta-path attention (after Wang et al., "Heterogeneous Graph Attention '
    'Network") with a fairness term',
    "blend": "and a weighted sum of them",
}


def part(snapshot: Snapshot, commit: Commit) -> Part:
    facts, title = commit.facts, "What should each user be shown?"
    opening = (
        f"{facts['users']:,} users each have a list of up to {facts['k']} {facts['item_kind']} "
        f"that they have not used, from a catalogue of {facts['catalogue']:,}. "
        f"The model that made them is `{facts['served']}`."
    )
    lists = list(_explained_lists(snapshot))
    if facts["saved_from"]:
        note = f"They come from the saved recommender {facts['saved_from']}, and were not tested."
        return Part(title, [f"{opening} {note}", *lists])
    metrics = snapshot.read(tables.RECOMMENDATION_METRICS).to_pandas()
    test = metrics[metrics["split"] == "test"]
    test = test.assign(metric=test["metric"].str.partition("@")[0])
    overall = test[test["slice_kind"] == "all"]
    ndcg = overall[overall["metric"] == "ndcg"].sort_values(["value", "model"])
    leaders = _table(overall, "model", _LEADERBOARD).loc[ndcg["model"][::-1]]
    blocks: list[str | Chart | Grid] = [
        opening,
        Chart(
            f"NDCG@{facts['k']} on the test split",
            "NDCG is 1 if a list starts with just what the user went on to use. With 95% "
            "intervals. The dark bar is served; it was picked before the test was opened.",
            _leader_chart(ndcg),
        ),
        Grid(
            "The leaderboard",
            "Recall is the share of later uses that were listed, and HR that of users with a hit. "
            "Gaps are the largest between two groups, and lower is fairer. Groups that differ in "
            "taste have a parity gap even when they are served equally well.",
            leaders.rename_axis("Model").reset_index(),
        ),
        _slices(test[test["served"] & (test["slice_kind"] != "all")], facts["group"]),
        *_frontier(snapshot, commit.settings["recommend"]["fairness"], facts["served"]),
        *_sentiment(overall),
        *lists,
        *columns_grid(facts),
    ]
    return Part(title, blocks, [_answer(overall, facts)], _methods(list(leaders.index), facts))


def _answer(overall: pd.DataFrame, facts: dict[str, Any]) -> Answer:
    served, k = overall[overall["served"]].set_index("metric"), facts["k"]
    recall = served.loc["recall"]
    finding = (
        f"A top-{k} list holds {recall['value']:.1%} of the {facts['item_kind']} that a user "
        f"goes on to use (95% interval {recall['ci_low']:.1%} to {recall['ci_high']:.1%})"
    )
    popular = overall[(overall["model"] == "popularity") & (overall["metric"] == "recall")]
    if len(popular) and facts["served"] != "popularity":
        finding += f", against {popular['value'].iloc[0]:.1%} for the most popular"
    few = ", which is few" if recall["users"] < _THIN else ""
    trust = f"Measured offline on {recall['users']:,} users{few}. "
    if "equal_opportunity" in served.index:
        gap = served.loc["equal_opportunity"]
        trust += (
            f"By {facts['group']}, among groups of {facts['smallest_group']:,} or more tested "
            f"users, the best and worst served differ by {100 * gap['value']:.1f} "
            f"points ({100 * gap['ci_low']:.1f} to {100 * gap['ci_high']:.1f})."
        )
    else:
        trust += "There were no two groups large enough to compare."
    return Answer(f"{finding}.", trust)


def _table(rows: pd.DataFrame, index: str, headings: dict[str, str]) -> pd.DataFrame:
    wide = rows.pivot(index=index, columns="metric", values="value")
    return wide[[metric for metric in headings if metric in wide]].rename(columns=headings)


def _leader_chart(ndcg: pd.DataFrame) -> Figure:
    figure = new_figure(0.9 + 0.3 * len(ndcg))
    axes = figure.subplots()
    errors = np.array([ndcg["value"] - ndcg["ci_low"], ndcg["ci_high"] - ndcg["value"]])
    colours = np.where(ndcg["served"], PALETTE[0], PALE).tolist()
    axes.barh(ndcg["model"], ndcg["value"], 0.6, xerr=errors, color=colours)
    axes.set_xlabel("NDCG")
    return figure


def _slices(served: pd.DataFrame, group: str | None) -> Grid:
    recall = served[served["metric"] == "recall"].set_index(["slice_kind", "slice"])
    ndcg = served[served["metric"] == "ndcg"].set_index(["slice_kind", "slice"])["value"]
    rows = recall.assign(ndcg=ndcg).reset_index()
    least = rows["slice"].str.extract(r"^activity (\d+)")[0].astype(float).fillna(-1)
    rows = rows.assign(least=least).sort_values(
        ["least", "users", "slice"], ascending=[True, False, True]
    )
    caption = "Recall has its 95% interval. Activity is how many items a user had before the test."
    if len(small := rows.index[rows["slice_kind"] == "group"][_SHOWN_GROUPS:]):
        rows = rows.drop(small)
        caption += f" {len(small):,} smaller groups are only in `recommendation_metrics`."
    headings = {
        "slice": "Users",
        "users": "Tested",
        "value": "Recall",
        "ci_low": "From",
        "ci_high": "To",
        "ndcg": "NDCG",
    }
    return Grid(
        f"The served lists, by {f'{group} and ' if group else ''}activity",
        caption,
        rows[list(headings)].rename(columns=headings),
    )


def _frontier(snapshot: Snapshot, aim: str, served: str) -> Iterator[Chart]:
    gap = "demographic_parity" if aim == "parity" else "equal_opportunity"
    points = snapshot.read(tables.FAIRNESS_FRONTIER).to_pandas().dropna(subset=gap)
    if len(points) < 2:
        return
    points, figure = points.sort_values("weight"), new_figure()
    axes = figure.subplots()
    axes.plot(points[gap], points["ndcg"], "o-", color=PALE)
    axes.plot(*points[points["chosen"]][[gap, "ndcg"]].to_numpy().T, "o", markersize=9)
    for weight, *place in points[["weight", gap, "ndcg"]].to_numpy():
        label = axes.annotate(f"λ = {weight:g}", tuple(place), (-14, 9), textcoords="offset points")
        label.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 1})
    axes.margins(0.2)
    axes.set_xlabel(f"Largest gap between groups in {'lists' if aim == 'parity' else 'Recall'}")
    axes.set_ylabel("NDCG")
    caption = (
        "Attention Fair on validation, with each weight of its fairness term. Up and left is "
        "better; the large dot was kept."
    )
    if served != "attention_fair":
        caption += f" The served lists come from {served}, and are not on this curve."
    yield Chart("What fairness costs", caption, figure)


def _sentiment(overall: pd.DataFrame) -> Iterator[Grid]:
    rows = overall[overall["metric"].str.startswith("sentiment_")].sort_values("metric")
    if len(rows):
        names = rows["metric"].str.removeprefix("sentiment_").str.replace("_", " ")
        columns = {
            "Measure": names,
            "Value": rows["value"],
            "From": rows["ci_low"],
            "To": rows["ci_high"],
        }
        yield Grid(
            "Foreseeing the sentiment of a hashtag's first use",
            "Four classes, with 95% intervals. The commonest class is the accuracy to beat.",
            pd.DataFrame(columns),
        )


def _explained_lists(snapshot: Snapshot) -> Iterator[Grid]:
    """The first few users by id, among those with the most kinds of evidence."""
    reasons = snapshot.read(tables.RECOMMENDATION_EXPLANATIONS, ["user_id"])
    if not len(reasons):
        reasons = snapshot.read(tables.RECOMMENDATIONS, ["user_id"], pc.field("rank") == 1)
    counts = reasons.group_by("user_id").aggregate([([], "count_all")])
    if not len(counts):
        return
    order = [("count_all", "descending"), ("user_id", "ascending")]
    users = counts["user_id"].take(pc.select_k_unstable(counts, _SHOWN_USERS, order))
    shown = pc.field("user_id").isin(users)
    lists = snapshot.read(tables.RECOMMENDATIONS, where=shown & (pc.field("rank") <= _SHOWN_ITEMS))
    why = snapshot.read(tables.RECOMMENDATION_EXPLANATIONS, where=shown).to_pandas()
    why = why.sort_values(["weight", "metapath"], ascending=[False, True])
    why["text"] = [f"{row.metapath} {row.weight:.0%} ({row.node_id})" for row in why.itertuples()]
    firsts = lists.to_pandas().sort_values("rank").groupby("user_id")["item_id"].agg(", ".join)
    rows = pd.DataFrame({"First in the list": firsts})
    if len(why):
        rows["Attention"] = why.groupby("user_id")["text"].agg("\n".join)
    caption = (
        "Attention Fair's weight on each meta-path, with the node it looked at most; the rest is "
        "on the profile. Attention shows what the model read, and not what caused a choice."
    )
    yield Grid("A few lists", caption if len(why) else "", rows.rename_axis("User").reset_index())


def _methods(models: list[str], facts: dict[str, Any]) -> str:
    compared = ", ".join(
        _CITED.get(name, name)
        for name in sorted(models, key=lambda m: (m == "blend", m == "balanced_ease", m))
    )
    return (
        f"Interactions were split into training, validation and test parts "
        f"{facts['split']}. We compared {compared}. Settings and the served model were chosen on "
        "validation; each model was then refitted, and tested once by ranking the whole catalogue "
        "less the items already used. Intervals are from 200 bootstrap resamples of users; "
        "those of gaps in Recall are Bonferroni limits over all pairs of groups."
    )
