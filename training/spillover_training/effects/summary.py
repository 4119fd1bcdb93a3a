"""A study's findings in plain sentences."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from spillover_training.effects.diagnostics.sensitivity import STRONGEST
from spillover_training.effects.findings import HEADLINE, Findings, Row

_THIN = 50
"""With fewer effective authors in an arm, the summary calls the evidence thin."""
_NAMES_SHOWN = 30


@dataclass(frozen=True)
class Words:
    finding: str
    trust: str
    notes: list[str]

    def __str__(self) -> str:
        return "\n".join([self.finding, self.trust, *self.notes])


def describe(studies: Mapping[str, Findings], facts: Row) -> Words:
    pooled = studies["all"]
    finding = (
        f"Effect of {facts['treatment']} on {facts['outcome']}: {_figure(pooled.effects[0])}. "
        f"The unadjusted difference in means is {_figure(pooled.find('difference_in_means'))}."
    )
    trust = " ".join([*_evidence(facts), _sensitivity(facts), *_placebo(pooled, facts)])
    trimmed = " with overlap" if facts["included_share"] < 1 else ""
    notes = [
        f"Among the treated{trimmed}: {_figure(pooled.find(HEADLINE, 'att'))}.",
        *_untrimmed(pooled),
        *_balance(facts),
        *_network(pooled, facts),
        *_omitted(pooled),
        *_hashtags(studies, facts),
        *_scope(pooled, facts),
    ]
    return Words(finding, trust, notes)


def _figure(row: Row | None) -> str:
    """An estimate and its interval, to the decimals that the interval's width warrants."""
    assert row is not None
    width = max(row["ci_high"] - row["ci_low"], 1e-6 * abs(row["estimate"])) or 1
    decimals = max(0, 1 - math.floor(math.log10(width / 2)))
    value, low, high = (f"{row[key]:+,.{decimals}f}" for key in ("estimate", "ci_low", "ci_high"))
    return f"{value} (95% interval {low} to {high})"


def _evidence(facts: Row) -> Iterator[str]:
    is_tweets = facts["source"] == "tweets"
    authors = f", from {facts['treated_authors']:,} authors" if is_tweets else ""
    yield f"Of {facts['units']:,} units, {facts['treated_units']:,} are treated{authors}."
    if facts["effective_authors"] < _THIN:
        yield (
            "The evidence is thin: after weighting, one arm is worth only "
            f"{facts['effective_authors']:.0f} {'authors' if is_tweets else 'units'}."
        )
    if facts["included_share"] < 1:
        yield (
            f"Overlap is poor, so the figure is for the {facts['included_share']:.0%} of units "
            "that could have been in either arm."
        )


def _sensitivity(facts: Row) -> str:
    if facts["ci_low"] <= 0 <= facts["ci_high"]:
        return "The interval includes zero even with no hidden confounding."
    gamma = facts["tan_gamma"]
    factor = "hidden factor that multiplied or divided the odds of treatment by"
    claim = f"A {factor} {gamma:.2f} could"
    if gamma >= STRONGEST:
        claim = f"Not even a {factor} {gamma:.0f} could"
    return (
        f"{claim} make the interval include zero (E-value {facts['e_value']:,.2f} for the "
        f"estimate, {facts['e_value_ci']:,.2f} for the interval)."
    )


def _placebo(pooled: Findings, facts: Row) -> Iterator[str]:
    """The test hides a covariate that the headline uses, so it judges only the other covariates."""
    if row := pooled.find("placebo"):
        test = f"The placebo test on {_earlier(facts)} ({row['units']:,} units)"
        if row["ci_low"] <= 0 <= row["ci_high"]:
            yield f"{test} finds no clear gap between the arms: {_figure(row)}."
        else:
            yield (
                f"{test} finds a gap between the arms that the other covariates do not explain: "
                f"{_figure(row)}. Chance does that one time in twenty. The headline adjusts for "
                f"{facts['placebo']}, but not for any hidden trait behind such a gap."
            )
    elif "declined_placebo" in facts:
        yield "The data allow no placebo test."


def _earlier(facts: Row) -> str:
    return f"the pre-cutoff {facts['placebo']}" if facts["source"] == "tweets" else facts["placebo"]


def _balance(facts: Row) -> Iterator[str]:
    if facts["imbalance_before"]:
        yield (
            "The largest standardised difference between the arms' covariates is "
            f"{facts['imbalance_before']:.2f} before weighting and "
            f"{facts['imbalance_after']:.2f} after."
        )


def _untrimmed(pooled: Findings) -> Iterator[str]:
    if row := pooled.find(f"{HEADLINE}_untrimmed"):
        yield f"For all units, if the outcome model holds where overlap fails: {_figure(row)}."


def _network(pooled: Findings, facts: Row) -> Iterator[str]:
    if not facts["has_graph"]:
        return
    meanings = {
        "direct": "direct effect",
        "spillover": "spillover (from no neighbour exposed to all)",
        "total": "total",
    }
    rows = {meaning: pooled.find(HEADLINE, estimand) for estimand, meaning in meanings.items()}
    overlap = " and overlap" if facts["included_share"] < 1 else ""
    if parts := [f"{meaning} {_figure(row)}" for meaning, row in rows.items() if row]:
        yield f"Among units with neighbours{overlap}: {'; '.join(parts)}."
    if not pooled.find(HEADLINE, "spillover"):
        lack = "differ in their neighbours' exposure" if parts else "in one arm have neighbours"
        yield f"Spillover cannot be estimated: too few units {lack}."
    elif not rows["total"]:
        yield "The total cannot be estimated: too few treated units differ in that exposure."


def _omitted(pooled: Findings) -> Iterator[str]:
    if not pooled.find("ipw"):
        yield (
            "Matching, IPW and plain AIPW are left out: an unpenalised logistic regression "
            "separates the arms completely."
        )
    elif not pooled.find("matching", "att"):
        yield "Matching without replacement or caliper is left out: there are too few controls."


def _hashtags(studies: Mapping[str, Findings], facts: Row) -> Iterator[str]:
    for key, findings in studies.items():
        if key != "all":
            authors = f"{findings.facts['treated_authors']:,} treated authors"
            thin = "; thin evidence" if findings.facts["effective_authors"] < _THIN else ""
            share = findings.facts["included_share"]
            among = f"; for the {share:.0%} of units with overlap" if share < 1 else ""
            yield f"#{key.lstrip('#')}: {_figure(findings.effects[0])}, {authors}{among}{thin}."
    if declined := facts["declined_studies"]:
        names = ", ".join(f"#{key.lstrip('#')}" for key in declined)
        yield f"Too few authors, or too little overlap, for a study of their own: {names}."


def _scope(pooled: Findings, facts: Row) -> Iterator[str]:
    if facts["source"] == "tweets":
        yield (
            f"{facts['history_share']:.0%} of units have an author with a history before the "
            "cutoff. Effects are among people who went on to post, and are causal only if exposure "
            "does not change who posts."
        )
        return
    graph = ", and for the graph" if facts["has_graph"] else ""
    yield f"Adjusted for {_names(facts['covariates']) or 'no covariates'}{graph}."
    if unused := facts["unused_covariates"]:
        yield f"Not used, being constant, a copy or text that rarely repeats: {_names(unused)}."
    if lumped := [
        row["covariate"].removesuffix("=(other)")
        for row in pooled.balance
        if row["covariate"].endswith("=(other)")
        and row["stage"] == "before"
        and row["mean_treated"] + row["mean_control"] > 1
    ]:
        yield f"Barely adjusted for, as most values are too rare to tell apart: {_names(lumped)}."
    if incomplete := facts["incomplete_covariates"]:
        yield f"Missing values count as information of their own in {_names(incomplete)}."
    if rows := facts["incomplete_rows"]:
        yield f"Left out for lack of a treatment or an outcome: {rows:,} of the rows."


def _names(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
