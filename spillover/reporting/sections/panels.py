"""The report's part on what a treatment caused in a panel."""

import pandas as pd

from spillover.reporting.blocks import Answer, Chart, Grid, Part
from spillover.reporting.sections import panel_charts as plots
from spillover.reporting.sections.columns import columns_grid
from spillover.reporting.sections.effect_charts import forest
from spillover.reporting.sections.effects import checks_grid, grid
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas import effects as tables

_METHODS = (
    "The effect on the treated was estimated by imputation (Borusyak, Jaravel and Spiess, "
    '"Revisiting Event Study Designs"): intercepts for units and periods, and slopes on any '
    "covariates, were fitted to the rows from before treatment. Earlier trends were tested by "
    "holding out the later half of each treated unit's untreated rows. Group-time effects follow "
    'Callaway and Sant\'Anna, "Difference-in-Differences with Multiple Time Periods". Standard '
    "errors are clustered by unit, or by the larger groups that the summary names."
)
_ON_CHECKS = (
    "There is no headline if units had moved apart before their treatment, or if it rests on "
    "covariates that the treatment may have changed."
)
_FIGURES = {"estimate": "Estimate", "ci_low": "From", "ci_high": "To", "treated_units": "Treated"}


def part(snapshot: Snapshot, commit: Commit) -> Part | None:
    facts = commit.facts
    if facts.get("design") != "panel":
        return None
    effects, events, cells, checks = (
        snapshot.read(table).to_pandas().query("study == 'all'")
        for table in (tables.EFFECTS, tables.EVENT_STUDY, tables.GROUP_TIME_EFFECTS, tables.CHECKS)
    )
    blocks: list[str | Chart | Grid] = [facts["finding"], facts["trust"]]
    if len(events):
        caption = (
            "With 95% intervals. Before the treatment the points should lie at zero; there, a "
            "group-time point is the change from the period before."
        )
        figure = plots.event_study(events, facts["outcome"])
        blocks.append(Chart("The outcome before and after treatment", caption, figure))
    blocks += [checks_grid(checks, _ON_CHECKS), " ".join(facts["notes"])]
    if facts["by"]:
        studies = snapshot.read(tables.EFFECTS).to_pandas().query("headline").sort_values("study")
        if len(studies):
            figure = forest(studies, studies["study"], studies["study"] == "all", facts["outcome"])
            blocks.append(Chart(f"The effect by {facts['by']}", "With 95% intervals.", figure))
    if len(cells):
        blocks += _cohorts(cells, facts["outcome"])
    effects = effects.sort_values(["headline", "estimator", "estimand"], ascending=[0, 1, 1])
    blocks.append(
        grid(
            "The estimates",
            "With 95% intervals. The att weighs all treated rows alike. The others average first "
            "within each cohort, time since the start, or period.",
            effects.assign(estimator=effects["estimator"].map(plots.ESTIMATORS)),
            {"estimator": "Estimator", "estimand": "Estimand"} | _FIGURES,
        )
    )
    return Part(
        f"What did {facts['treatment']} do to {facts['outcome']}?",
        [*blocks, *columns_grid(facts)],
        [Answer(facts["finding"], facts["trust"])],
        _METHODS,
    )


def _cohorts(cells: pd.DataFrame, outcome: str) -> list[Chart | Grid]:
    means = cells[(cells["estimator"] == plots.NOT_YET) & cells["time"].isna()]
    return [
        Chart(
            "Each cohort's effect over time",
            "A cohort is the units whose treatment began together. Each is compared with the units "
            "that were not yet treated.",
            plots.cohort_paths(cells, outcome),
        ),
        grid(
            "The effect on each cohort",
            "The average over its treated periods, with a 95% interval.",
            means.sort_values("cohort", key=lambda names: names.map(plots.time_order)),
            {"cohort": "First treated"} | _FIGURES,
        ),
    ]
