"""A study's findings in plain sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from spillover_graphlib.tabular.wording import describe_columns, listing
from spillover_training.effects.diagnostics.sensitivity import STRONGEST
from spillover_training.effects.findings import HEADLINE, WITHIN, Findings, Row, figure
from spillover_training.effects.verdict import THIN

_OF_COMPARING_PEOPLE = {"later_exposure", "earlier_outcome", "overlap", "balance"}


@dataclass(frozen=True)
class Words:
    finding: str
    trust: str
    notes: list[str]

    def __str__(self) -> str:
        return "\n".join([self.finding, self.trust, *self.notes])


def describe(studies: Mapping[str, Findings], facts: Row) -> Words:
    pooled, is_within = studies["all"], facts["design"] == "within"
    leading = _figure(pooled, facts["estimator"], facts["estimand"])
    raw = pooled.estimates.get(("difference_in_means", "ate"))
    unadjusted = f" The unadjusted difference in means is {figure(raw)}." if raw else ""
    among = f", where {facts['where']}" if facts["where"] else ""
    question = f"{facts['treatment']} on {facts['outcome']}{among}"
    finding = f"Effect of {question}: {leading}.{unadjusted}"
    if facts["refuted_by"]:
        finding = (
            f"No effect can be given of {question}. Their "
            f"association, after adjustment, is {leading}.{unadjusted}"
        )
    design = _within_design(pooled, facts) if is_within else _between_design(pooled, facts)
    trust = " ".join([*design, *_failures(pooled, facts), *_disagreement(pooled)])
    if raw is None:
        reason = _details(pooled, "overlap", passed=False)
        return Words(finding, trust, [*reason, *_parts(studies, facts), *_scope(pooled, facts)])
    notes = [
        *(_people_beside(pooled, facts) if is_within else _other_estimates(pooled, facts)),
        *_network(pooled, facts),
        *_omitted(pooled),
        *_parts(studies, facts),
        *_scope(pooled, facts),
    ]
    return Words(finding, trust, notes)


def _figure(findings: Findings, estimator: str, estimand: str = "ate") -> str:
    return figure(findings.estimates[estimator, estimand])


def _details(findings: Findings, *checks: str, passed: bool | None) -> list[str]:
    return [r["detail"] for r in findings.checks if r["check"] in checks and r["passed"] is passed]


def _within_design(pooled: Findings, facts: Row) -> Iterator[str]:
    row = pooled.find(WITHIN, "att")
    assert row is not None
    question = facts["question"]
    baseline = "posted on the hashtag before their exposure"
    if question["treatment"] or question["exposure"]:
        baseline = "have untreated posts"
    yield (
        "This compares each author with themselves. It is for the "
        f"{row['treated_units']:,} treated posts ({facts['within_share']:.0%} of them) by the "
        f"{facts['within_authors']:,} authors who also {baseline}."
    )
    yield from _details(pooled, "baseline", "no_earlier_trend", passed=None)
    if _details(pooled, "no_earlier_trend", passed=True):
        yield "Their outcome had not clearly changed beforehand."


def _between_design(pooled: Findings, facts: Row) -> Iterator[str]:
    if facts["source"] == "tweets":
        yield (
            "This compares people, since too few authors can be compared with themselves: "
            f"{facts['within_authors']:,}, with {facts['within_share']:.0%} of the treated posts."
        )
        if not facts["has_profiles"]:
            yield "The dumps hold no profiles, so it cannot adjust for an account's age or size."
    yield from _evidence(facts)
    if facts["refuted_by"]:
        return
    if facts.get("weights"):
        yield f"It is weighted by {facts['weights']}."
    if facts.get("probability"):
        yield f"The chances of treatment are taken from {facts['probability']}."
        yield "Units whose arm was certain are left out."
    else:
        yield _sensitivity(facts)
    controls = "later_exposure", "earlier_outcome"
    if passed := len(_details(pooled, *controls, passed=True)):
        yield "Both negative controls pass." if passed == 2 else "One negative control passes."
    if _details(pooled, *controls, passed=None):
        yield f"The data are too few for {'the other' if passed else 'any negative control'}."


def _failures(pooled: Findings, facts: Row) -> Iterator[str]:
    """The failed checks of the leading design."""
    other = _OF_COMPARING_PEOPLE if facts["design"] == "within" else {"no_earlier_trend"}
    for row in pooled.checks:
        if row["passed"] is False and row["check"] not in {*other, "designs_agree"}:
            yield f"The check {row['check']} failed. {row['detail']}"


def _disagreement(pooled: Findings) -> list[str]:
    return _details(pooled, "designs_agree", passed=False)


def _is_confounded(pooled: Findings) -> bool:
    return bool(_details(pooled, "later_exposure", "earlier_outcome", passed=False))


def _people_beside(pooled: Findings, facts: Row) -> Iterator[str]:
    standing = ", which is no more than an association" if _is_confounded(pooled) else ""
    yield (
        f"Comparing people instead, over all {facts['units']:,} units, gives "
        f"{_figure(pooled, HEADLINE)}{standing}."
    )
    yield from _details(pooled, *_OF_COMPARING_PEOPLE, passed=False)


def _other_estimates(pooled: Findings, facts: Row) -> Iterator[str]:
    trimmed = " with overlap" if facts["included_share"] < 1 else ""
    yield f"Among the treated{trimmed}: {_figure(pooled, HEADLINE, 'att')}."
    if pooled.find(untrimmed := f"{HEADLINE}_untrimmed"):
        everyone = _figure(pooled, untrimmed)
        yield f"For all units, if the outcome model holds where overlap fails: {everyone}."
    if pooled.find(WITHIN, "att") and not _disagreement(pooled):
        yield f"Comparing authors with themselves gives {_figure(pooled, WITHIN, 'att')}."
    yield from _details(pooled, "balance", passed=True)


def _evidence(facts: Row) -> Iterator[str]:
    is_tweets = facts["source"] == "tweets"
    authors = f", from {facts['treated_authors']:,} authors" if is_tweets else ""
    yield f"Of {facts['units']:,} units, {facts['treated_units']:,} are treated{authors}."
    if facts["clusters"]:
        yield facts["clusters"]
    if facts["effective_authors"] < THIN:
        kind = "authors" if is_tweets else "clusters" if facts["clusters"] else "units"
        yield (
            "The evidence is thin: after weighting, one arm is worth only "
            f"{facts['effective_authors']:.0f} {kind}."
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


def _network(pooled: Findings, facts: Row) -> Iterator[str]:
    if not facts["has_graph"] or facts.get("question", {}).get("treatment"):
        return
    meanings = {
        "direct": "direct effect",
        "spillover": "spillover (from no neighbour exposed to all)",
        "total": "total",
    }
    rows = {meaning: pooled.estimates.get((HEADLINE, key)) for key, meaning in meanings.items()}
    standing = (
        ", as associations only" if facts["source"] == "tweets" and _is_confounded(pooled) else ""
    )
    overlap = " and overlap" if facts["included_share"] < 1 else ""
    if parts := [f"{meaning} {figure(row)}" for meaning, row in rows.items() if row]:
        yield f"Among units with neighbours{overlap}{standing}: {'; '.join(parts)}."
    if shape := facts["spillover_shape"]:
        yield f"Of the shapes tried for the spillover, the data favour {shape}."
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


def _parts(studies: Mapping[str, Findings], facts: Row) -> Iterator[str]:
    def name(key: str) -> str:
        return f"{facts['by']} = {key}" if facts["by"] else f"#{key.lstrip('#')}"

    for key, findings in studies.items():
        if key != "all":
            yield f"{name(key)}: {_part(findings, facts)}."
    if declined := facts["declined_studies"]:
        names = ", ".join(map(name, declined))
        yield f"Too few units, or too little overlap, for a study of their own: {names}."
    yield from _details(studies["all"], "groups_differ", passed=None)


def _part(findings: Findings, whole: Row) -> str:
    facts = findings.facts
    words = _figure(findings, facts["estimator"], facts["estimand"])
    if facts["refuted_by"]:
        return f"no more than an association of {words}; the check {facts['refuted_by'][0]} failed"
    if facts["design"] == "within":
        return f"{words}, within {facts['within_authors']:,} authors"
    who = "authors" if whole["source"] == "tweets" else "units"
    thin = "; thin evidence" if facts["effective_authors"] < THIN else ""
    share = facts["included_share"]
    among = f"; for the {share:.0%} of units with overlap" if share < 1 else ""
    return f"{words}, comparing {facts['treated_authors']:,} treated {who} with others{among}{thin}"


def _scope(pooled: Findings, facts: Row) -> Iterator[str]:
    if facts["source"] == "tweets":
        yield from _scope_of_tweets(pooled, facts)
        return
    graph = ", and for the graph" if facts["has_graph"] else ""
    yield f"Adjusted for {listing(facts['covariates']) or 'no covariates'}{graph}."
    if unused := facts["unused_covariates"]:
        yield f"Not used, being constant or a copy: {listing(unused)}."
    if lumped := facts["barely_adjusted"]:
        yield f"Barely adjusted for, as many values are too rare to tell apart: {listing(lumped)}."
    if incomplete := facts["incomplete_covariates"]:
        yield f"Missing values count as information of their own in {listing(incomplete)}."
    if rows := facts["incomplete_rows"]:
        yield f"Left out for lack of a treatment or an outcome: {rows:,} of the rows."
    yield from _details(pooled, "missing_outcomes", passed=True)
    yield from describe_columns(facts)


def _scope_of_tweets(pooled: Findings, facts: Row) -> Iterator[str]:
    yield f"{facts['history_share']:.0%} of units have an author with a history before the cutoff."
    if traits := facts["post_covariates"]:
        yield f"Besides the author's covariates, it adjusts for {listing(traits)}."
    if rows := facts.get("incomplete_rows"):
        yield f"Left out, since their treatment or outcome is null: {rows:,} posts."
    yield from _details(pooled, "counts_age", passed=None)
    yield from _details(pooled, "posting", passed=True)
    if _details(pooled, "posting", passed=None):
        yield "The effect is causal only if exposure does not change who posts, which is untested."
