"""The report's part on what a treatment caused, and how far to trust that."""

import pandas as pd

from spillover.reporting.blocks import Answer, Chart, Grid, Part
from spillover.reporting.sections import effect_charts as plots
from spillover.reporting.sections.columns import columns_grid
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas import effects as tables

_WITHIN_METHODS = (
    "Authors were compared with themselves by the imputation estimator (Borusyak, Jaravel and "
    'Spiess, "Revisiting Event Study Designs"), with intercepts for authors and for periods '
    "(on each hashtag, in a study of hashtags) that were fitted to untreated posts."
)
_ON_CHECKS = {
    "within": "The headline stands or falls by the check of an earlier trend. The negative "
    "controls, overlap and balance bear only on the comparison of people.",
    "between": "On tweets, the negative controls decide whether there is a headline.",
}
_CHECKS = {"check": "Check", "passed": "Verdict", "detail": "Finding"}
_METHODS = (
    "Units were compared with each other by augmented inverse probability weighting, "
    "cross-fitted over {folds} "
    'folds of authors (Chernozhukov et al., "Double/debiased machine learning for treatment and '
    'structural parameters"). Outcomes were predicted by a blend of ridge regression, adaptive '
    "splines, gradient-boosted trees and a "
    'balanced representation network (Shalit, Johansson and Sontag, "Estimating individual '
    'treatment effect: generalization bounds and algorithms"), and treatment by separate models '
    "without the balancing loss. "
    "The 95% intervals allow for repeated authors and, given a graph, for "
    "dependence between neighbours and between those who share one. Sensitivity to hidden "
    'confounding follows Tan, "A Distributional Approach for Causal Inference Using Propensity '
    'Scores".'
)
_UNIT = (
    "A unit is a tweet in its author's own words, with one of its hashtags. It is treated if the "
    "author was exposed to that hashtag beforehand. Sentiment runs from −1 to 1."
)
_ESTIMATES = {
    "study": "Study",
    "estimator": "Estimator",
    "estimand": "Estimand",
    "estimate": "Estimate",
    "ci_low": "From",
    "ci_high": "To",
    "units": "Units",
    "effective_treated": "Effective treated",
    "effective_controls": "Effective controls",
}
_SENSITIVITY = {
    "method": "Method",
    "estimand": "Estimand",
    "strength": "Γ",
    "low": "Least effect",
    "high": "Greatest",
    "ci_low": "Interval from",
    "ci_high": "To",
}
_GROUPS = {
    "grouping": "Grouped by",
    "group": "Group",
    "estimate": "Effect",
    "ci_low": "From",
    "ci_high": "To",
    "units": "Units",
}
_TESTS = {"method": "Method", "strength": "Γ or E-value", "p_value": "Largest p"}
_LEARNERS = {
    "target": "Predicts",
    "learner": "Learner",
    "weight": "Weight",
    "loss_in_sample": "Loss in sample",
    "loss_out_of_sample": "Out of sample",
}


def part(snapshot: Snapshot, commit: Commit) -> Part | None:
    facts = commit.facts
    if facts.get("design") == "panel":
        return None
    effects, events, checks = (
        snapshot.read(table).to_pandas()
        for table in (tables.EFFECTS, tables.EVENT_STUDY, tables.CHECKS)
    )
    effects = effects.assign(
        other=~effects["estimator"].isin([plots.AIPW, plots.WITHIN]), tag=effects["study"] != "all"
    ).sort_values(["tag", "study", "other", "estimator", "estimand"])
    by, question = facts.get("by"), facts.get("question", {})
    by_tag = [note for note in facts["notes"] if note.startswith(f"{by} = " if by else "#")]
    is_by_hashtag = not (question.get("treatment") or question.get("exposure"))
    events, checks = (rows[rows["study"] == "all"] for rows in (events, checks))

    blocks: list[str | Chart | Grid] = []
    if facts["source"] == "tweets":
        blocks.append(_UNIT if is_by_hashtag else "A unit is a post in its author's own words.")
    blocks += [facts["finding"], facts["trust"]]
    if len(events):
        blocks.append(
            Chart(
                "The outcome before and after treatment",
                "Each author is compared with themselves, with 95% intervals. Before treatment the "
                "points should lie at zero. Each point is a span of time, at its posts' mean.",
                plots.event_study(events.sort_values("event_time"), facts["outcome"]),
            )
        )
    if len(checks):
        blocks.append(checks_grid(checks, _ON_CHECKS[facts["design"]]))
    blocks.append(" ".join(note for note in facts["notes"] if note not in by_tag))
    blocks.append(
        Chart(
            "The effect by each estimator",
            "With 95% intervals; a headline is dark. IPW weights units by the inverse of their "
            "chance of treatment, and AIPW adds a model of the outcome.",
            plots.estimator_forest(effects[~effects["tag"]], facts["outcome"]),
        )
    )
    if (studies := effects[effects["headline"]])["tag"].any():
        names = ("#" + studies["study"].str.lstrip("#")).where(studies["tag"], "all hashtags")
        names = studies["study"] if by else names
        figure = plots.forest(studies, names, ~studies["tag"], facts["outcome"])
        title = f"The effect by {by}" if by else "The effect of each top hashtag"
        blocks.append(Chart(title, "With 95% intervals.", figure))
    sizes = {"effective_treated": 0, "effective_controls": 0}
    listed = effects[~effects["tag"] | ~effects["other"]].round(sizes)
    blocks += [
        *by_tag,
        grid(
            "The estimates",
            "With 95% intervals. The ate is the average effect, and the att that on the treated. "
            "Effective sizes are those of equally weighted samples with the same precision.",
            listed.assign(estimator=listed["estimator"].str.replace("_", " ")),
            _ESTIMATES,
        ),
    ]
    methods = [_WITHIN_METHODS] if (effects["estimator"] == plots.WITHIN).any() else []
    if (effects["estimator"] == plots.AIPW).any():
        blocks += _comparison_of_people(snapshot)
        methods.append(_METHODS.format(folds=commit.settings["effects"]["folds"]))
    blocks += columns_grid(facts)
    return Part(
        f"What did {facts['treatment']} do to {facts['outcome']}?",
        blocks,
        [Answer(facts["finding"], facts["trust"])],
        " ".join(methods),
    )


def _comparison_of_people(snapshot: Snapshot) -> list[Chart | Grid]:
    balance, overlap, sensitivity = (
        snapshot.read(table).to_pandas().query("study == 'all'")
        for table in (tables.BALANCE, tables.OVERLAP, tables.SENSITIVITY)
    )
    sensitivity = sensitivity.sort_values(["method", "estimand", "strength"])
    is_bound = sensitivity["method"].isin(["lee", "manski", "tan"])
    groups = snapshot.read(tables.EFFECT_GROUPS).to_pandas().sort_values(["grouping", "position"])
    by_group = grid(
        "The effect in groups",
        "With 95% intervals, which are not widened for the number of groups.",
        groups,
        _GROUPS,
    )
    return [
        *[by_group] * bool(len(groups)),
        Chart(
            "Balance before and after adjustment",
            "The covariates on which the arms differ most, before or with AIPW's weights. "
            "Within the band, a difference is usually held to be negligible.",
            plots.love_plot(balance),
        ),
        Chart(
            "Overlap of the arms",
            "Where one arm has no units, a comparison of people cannot show an effect.",
            plots.overlap_plot(overlap.sort_values("propensity_from")),
        ),
        Chart(
            "What hidden confounding could do",
            "This is for the comparison of people. Γ is the factor by which something unmeasured "
            "multiplies or divides the odds of treatment; at 1 there is nothing of the kind.",
            plots.sensitivity_curve(sensitivity.query("method == 'tan' and estimand == 'ate'")),
        ),
        grid(
            "Bounds on the effect",
            "Manski's hold under any confounding, and Tan's up to Γ. Lee's, where outcomes are "
            "missing, hold whoever they are missing for.",
            sensitivity[is_bound],
            _SENSITIVITY,
        ),
        grid(
            "Other checks of sensitivity",
            "An E-value is the risk ratio that a confounder needs with both treatment and outcome. "
            "Rosenbaum's p-values, where there are enough matched pairs, are one-sided.",
            sensitivity[~is_bound],
            _TESTS,
        ),
        grid(
            "The models behind AIPW",
            "Root mean squared error for the outcome, and log loss for the treatment, whose "
            "weights are on the log-odds and need not sum to 1.",
            snapshot.read(tables.EFFECT_LEARNERS).to_pandas().sort_values(["target", "learner"]),
            _LEARNERS,
        ),
    ]


def checks_grid(checks: pd.DataFrame, caption: str) -> Grid:
    verdicts = checks["passed"].map({True: "passed", False: "FAILED"}).fillna("no verdict")
    rows = checks.assign(passed=verdicts, check=checks["check"].str.replace("_", " "))
    return grid("The checks", caption, rows, _CHECKS)


def grid(title: str, caption: str, rows: pd.DataFrame, headings: dict[str, str]) -> Grid:
    return Grid(title, caption, rows[list(headings)].rename(columns=headings))
