"""The study of all units and that of each top hashtag, by every design that their data allow."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spillover_graphlib.cores import in_threads
from spillover_graphlib.errors import Unanswerable
from spillover_training.data.design import numeric_columns
from spillover_training.effects.designs import substudies
from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.diagnostics import negative_controls
from spillover_training.effects.findings import Findings
from spillover_training.effects.inputs import Input
from spillover_training.effects.learners.features import Observations
from spillover_training.effects.verdict import conclude, inherit
from spillover_training.effects.within.design import within_authors
from spillover_training.stats.intervals import Dependence

_THREADS = 3
"""Each study in progress holds a copy of its units' features."""


def study_all(
    given: Input, pooled: Analysis, embeddings: dict[str, np.ndarray]
) -> tuple[dict[str, Findings], dict[str, str]]:
    """Each study's findings by its name, and the reason for each hashtag that was declined."""
    seen, study, posts = given.seen, pooled.study, given.posts

    def of_hashtag(code: int) -> Findings | Unanswerable:
        assert posts is not None
        rows, own_posts = np.flatnonzero(study.hashtag == code), posts.hashtag == code
        within = _within(given, pooled.dependence, np.flatnonzero(own_posts))
        try:
            analysis = substudies.hashtag_analysis(pooled, rows)
        except Unanswerable as reason:
            return _alone(within, reason) or reason
        return _concluded(
            given, [*(part() for part in _between(given, analysis, rows, {})), within]
        )

    parts = list(_between(given, pooled, np.arange(len(study)), embeddings))
    hashtags = {}
    if posts is not None:
        parts.append(partial(_within, given, pooled.dependence, np.arange(len(posts))))
        for code in substudies.top_hashtags(study, pooled.settings.top_hashtags):
            name = seen.units["hashtag"].cat.categories[code]
            hashtags["#all" if name == "all" else name] = partial(of_hashtag, code)
    done = list(in_threads(lambda job: job(), [*parts, *hashtags.values()], _THREADS))
    studies, declined = {"all": _concluded(given, done[: len(parts)])}, {}
    for name, found in zip(hashtags, done[len(parts) :], strict=True):
        if isinstance(found, Unanswerable):
            declined[name] = str(found)
        else:
            inherit(found, studies["all"])
            studies[name] = found
    return studies, declined


def study_within_alone(given: Input, reason: Unanswerable) -> Findings:
    """The study of all units where people cannot be compared; raises if authors cannot either."""
    if given.posts is not None:
        dependence = Dependence.of(given.seen.node, given.seen.graph)
        if found := _alone(_within(given, dependence, np.arange(len(given.posts))), reason):
            return found
    raise reason


def _between(
    given: Input, analysis: Analysis, rows: np.ndarray, embeddings: dict[str, np.ndarray]
) -> Iterator[Callable[[], Findings]]:
    """The comparison of people and its negative controls, as parts that may run side by side."""

    def complete() -> Findings:
        analysis.add_network_effects()
        analysis.add_classical(embeddings)
        analysis.add_balance(_covariates(given.seen, rows))
        analysis.add_sensitivity(given.limits)
        return analysis.findings

    yield complete
    if given.posts is not None:
        is_ever_exposed = np.isfinite(given.posts.exposed_at[rows])
        yield partial(negative_controls.later_exposure, analysis, is_ever_exposed)
    if given.placebo:
        values = given.seen.nodes[given.placebo].to_numpy(np.float64, na_value=np.nan)
        earlier = values[analysis.study.node]
        yield partial(negative_controls.earlier_outcome, analysis, given.placebo, earlier)


def _within(given: Input, of_units: Dependence, rows: np.ndarray) -> Findings:
    assert given.posts is not None
    posts = given.posts.subset(rows)
    return within_authors(posts, replace(Dependence.of(posts.node, None), links=of_units.links))


def _alone(within: Findings, reason: Unanswerable) -> Findings | None:
    if within.facts["design"] != "within":
        return None
    within.check("overlap", False, f"People cannot be compared. {reason}")
    conclude(within, is_tweets=True)
    return within


def _concluded(given: Input, parts: list[Findings]) -> Findings:
    whole, *others = parts
    for other in others:
        whole.merge(other)
    conclude(whole, is_tweets=given.posts is not None)
    return whole


def _covariates(seen: Observations, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Some units' covariates in their own units, and their authors' numbers of neighbours."""
    node = seen.node[rows]
    for frame in (seen.units.iloc[rows], seen.nodes.iloc[node]):
        for _, name, values in numeric_columns(frame, seen.levels, ranks=True):
            yield name, values
    if seen.graph is not None:
        yield "(log neighbours)", np.log1p(seen.graph.degrees(node))
