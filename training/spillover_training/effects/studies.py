"""The study of all units, and of each group or top hashtag, by every design that they allow."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spillover_graphlib.cores import in_threads
from spillover_graphlib.errors import Unanswerable
from spillover_training.data.design import numeric_columns
from spillover_training.effects.designs import substudies
from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.diagnostics import negative_controls, selection
from spillover_training.effects.findings import Findings
from spillover_training.effects.inputs import Input
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.verdict import compare_groups, conclude, inherit
from spillover_training.effects.within.design import within_authors
from spillover_training.stats.intervals import Dependence

_THREADS = 3
"""Each study in progress holds a copy of its units' features."""


def study_all(
    given: Input, pooled: Analysis, embeddings: dict[str, np.ndarray]
) -> tuple[dict[str, Findings], dict[str, str]]:
    """Each study's findings by its name, and the reason for each part that was declined."""
    count, posts = len(pooled.study), given.posts

    def of_part(members: np.ndarray) -> Findings | Unanswerable:
        rows = np.flatnonzero(members[:count])
        within = [] if posts is None else [_within(given, pooled.dependence, members)]
        try:
            analysis = substudies.hashtag_analysis(pooled, rows)
        except Unanswerable as reason:
            return (_alone(given, members, within[0], reason) if within else None) or reason
        between = (step() for step in _between(given, analysis, rows, {}))
        return _concluded(given, members, [*between, *within])

    everyone = np.ones(count if posts is None else len(posts), bool)
    steps = list(_between(given, pooled, np.arange(count), embeddings))
    if posts is not None:
        steps.append(partial(_within, given, pooled.dependence, everyone))
    parts = {name: partial(of_part, members) for name, members in _parts(given, pooled)}
    jobs: list[Callable[[], Any]] = [*steps, *parts.values()]
    done = list(in_threads(lambda job: job(), jobs, _THREADS))
    whole = _concluded(given, everyone, done[: len(steps)])
    return _gathered(given, whole, dict(zip(parts, done[len(steps) :], strict=True)))


def _gathered(
    given: Input, whole: Findings, parts: dict[str, Findings | Unanswerable]
) -> tuple[dict[str, Findings], dict[str, str]]:
    studies, declined = {"all": whole}, {}
    for name, found in parts.items():
        if isinstance(found, Unanswerable):
            declined[name] = str(found)
        else:
            if given.posts is not None:
                inherit(found, whole)
            studies[name] = found
    if given.groups is not None:
        compare_groups(studies)
    return studies, declined


def _parts(given: Input, pooled: Analysis | None) -> Iterator[tuple[str, np.ndarray]]:
    """The name and members of each group of `--by`, or else of each top hashtag."""
    groups, codes = given.groups, np.empty(0, int)
    if groups is not None:
        codes = np.arange(len(groups.categories))
    elif pooled is not None and given.posts is not None and given.posts.hashtag.any():
        groups = pd.Categorical.from_codes(
            given.posts.hashtag, dtype=given.seen.units.dtypes.hashtag
        )
        codes = substudies.top_hashtags(pooled.study, pooled.settings.top_hashtags)
    for code in codes:
        assert groups is not None
        name = groups.categories[code]
        yield "#all" if name == "all" else name, groups.codes == code


def study_within_alone(
    given: Input, reason: Unanswerable
) -> tuple[dict[str, Findings], dict[str, str]]:
    """Like `study_all`, where people cannot be compared; raises if authors cannot either."""
    if given.posts is None:
        raise reason
    dependence = Dependence.of(given.seen.node, given.seen.graph)

    def of(members: np.ndarray) -> Findings | Unanswerable:
        return _alone(given, members, _within(given, dependence, members), reason) or reason

    if isinstance(whole := of(np.ones(len(given.posts), bool)), Unanswerable):
        raise reason
    return _gathered(given, whole, {name: of(members) for name, members in _parts(given, None)})


def _between(
    given: Input, analysis: Analysis, rows: np.ndarray, embeddings: dict[str, np.ndarray]
) -> Iterator[Callable[[], Findings]]:
    """The comparison of people and its negative controls, as parts that may run side by side."""

    def complete() -> Findings:
        analysis.add_network_effects()
        analysis.add_classical(embeddings)
        analysis.add_balance(_covariates(given.seen, rows))
        analysis.add_sensitivity(given.limits)
        if analysis.study.probability is not None:
            selection.check_probabilities(analysis.findings, analysis.study, analysis.dependence)
        return analysis.findings

    yield complete
    if given.posts is not None:
        is_ever_exposed = np.isfinite(given.posts.exposed_at[rows])
        yield partial(negative_controls.later_exposure, analysis, is_ever_exposed)
    if given.placebo:
        is_of_units = given.placebo in given.seen.units
        frame, at = (
            (given.seen.units, rows) if is_of_units else (given.seen.nodes, analysis.study.node)
        )
        earlier = frame[given.placebo].to_numpy(np.float64, na_value=np.nan)[at]
        yield partial(negative_controls.earlier_outcome, analysis, given.placebo, earlier)


def _within(given: Input, of_units: Dependence, members: np.ndarray) -> Findings:
    assert given.posts is not None
    posts = given.posts.subset(members)
    return within_authors(posts, replace(Dependence.of(posts.node, None), links=of_units.links))


def _alone(
    given: Input, members: np.ndarray, within: Findings, reason: Unanswerable
) -> Findings | None:
    if within.facts["design"] != "within":
        return None
    within.check("overlap", False, f"People cannot be compared. {reason}")
    return _concluded(given, members, [within])


def _concluded(given: Input, members: np.ndarray, parts: list[Findings]) -> Findings:
    whole, *others = parts
    for other in others:
        whole.merge(other)
    if (ages := given.counts_age) is not None:
        selection.check_counts(whole, ages[members[: len(ages)]])
    selection.check_condition(whole, given.facts.get("selects_on_outcome", []))
    conclude(whole, is_tweets=given.posts is not None)
    if given.posts is not None and not given.facts["question"]["treatment"]:
        selection.check_posting(whole, given.posts.subset(members))
    return whole


def _covariates(seen: Observations, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Some units' covariates in their own units, and their authors' numbers of neighbours."""
    node = seen.node[rows]
    for frame in (seen.units.iloc[rows], seen.nodes.iloc[node]):
        for _, name, values in numeric_columns(frame, seen.levels, ranks=True):
            yield name, values
    if seen.graph is not None:
        yield "(log neighbours)", np.log1p(seen.graph.degrees(node))
