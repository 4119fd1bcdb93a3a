"""A panel's findings in plain sentences."""

from collections.abc import Iterator, Mapping

from spillover_graphlib.tabular.wording import describe_columns, listing
from spillover_training.effects.findings import WITHIN, Findings, Row, figure
from spillover_training.effects.panels import group_time
from spillover_training.effects.panels.design import MOST_CELLS, UNADJUSTED
from spillover_training.effects.summary import Words

_OTHER_ESTIMATES = {
    UNADJUSTED: "Without the covariates that vary",
    group_time.NOT_YET: "By group-time effects, against units not yet treated",
    group_time.NEVER: "By group-time effects, against units never treated",
}


def describe_panel(studies: Mapping[str, Findings], facts: Row) -> Words:
    pooled = studies["all"]
    question = f"{facts['treatment']} on {facts['outcome']}"
    question += f", where {facts['where']}" * bool(facts["where"])
    leading = figure(pooled.estimates[WITHIN, "att"])
    finding = f"Effect of {question}: {leading}."
    if facts["refuted_by"]:
        finding = (
            f"No effect can be given of {question}. The difference in differences is {leading}."
        )
    notes = [*_beside(studies, facts), *_scope(facts), *describe_columns(facts)]
    return Words(finding, " ".join(_trust(pooled, facts)), notes)


def _trust(pooled: Findings, facts: Row) -> Iterator[str]:
    yield (
        f"This compares how units changed, in a panel of {facts['units']:,} units and "
        f"{facts['periods']:,} periods. It is the average over {facts['treated_rows']:,} treated "
        f"rows of {facts['treated_units']:,} units, and assumes that without the treatment they "
        "would have changed as the untreated did."
    )
    if facts["clusters"]:
        yield facts["clusters"]
    for row in pooled.checks:
        if row["passed"] is False:
            yield f"The check {row['check']} failed. {row['detail']}"
        elif row["check"] == "no_earlier_trend" or (row["check"], row["passed"]) == (
            "sample_size",
            None,
        ):
            yield row["detail"]


def _beside(studies: Mapping[str, Findings], facts: Row) -> Iterator[str]:
    pooled = studies["all"]
    for estimator, words in _OTHER_ESTIMATES.items():
        if (row := pooled.find(estimator, "att")) and "ci_low" in row:
            yield f"{words}: {figure(pooled.estimates[estimator, 'att'])}."
    if facts["too_many_cells"]:
        yield f"Group-time effects are left out, as there would be over {MOST_CELLS:,} of them."
    for name, findings in studies.items():
        if name != "all":
            words = figure(findings.estimates[WITHIN, "att"])
            if failed := findings.facts["refuted_by"]:
                words = f"no more than a difference of {words}; the check {failed[0]} failed"
            yield f"{facts['by']} = {name}: {words}."
    if declined := facts["declined_studies"]:
        yield f"Too few treated or untreated units for a study of their own: {listing(declined)}."
    yield from (row["detail"] for row in pooled.checks if row["check"] == "groups_differ")


def _scope(facts: Row) -> Iterator[str]:
    if facts["treatment_is_start"]:
        yield f"{facts['treatment']} is read as the time at which each unit's treatment began."
    varying = facts["varying_covariates"]
    if fixed := [name for name in facts["covariates"] if name not in varying]:
        yield f"Trends may differ with {listing(fixed)}."
    if varying:
        yield f"Adjusted for changes in {listing(varying)}, which the treatment must not affect."
    if not facts["covariates"]:
        yield "Adjusted for no covariates."
    if units := facts["always_treated"]:
        yield f"Left out, as they have no row from before their treatment: {units:,} of the units."
    if rows := facts["switched_off_rows"]:
        yield (
            "The treatment switches off in some units. Its effect may linger, so their untreated "
            f"rows from then on are left out: {rows:,} of the rows."
        )
    if rows := facts["incomplete_rows"]:
        lack = "a treatment, an outcome or a covariate" if varying else "a treatment or an outcome"
        yield f"Left out for lack of {lack}: {rows:,} of the rows."
    if units := facts["undated_units"]:
        yield (
            f"Missing rows hide when the treatment began in {units:,} of the units. They count "
            "in the overall effect, but not in the event study or the group-time effects."
        )
