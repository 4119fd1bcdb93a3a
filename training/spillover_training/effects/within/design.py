"""The effect within authors, its course over time, and the checks of its baseline."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from spillover_training.effects.findings import WITHIN, Findings, Row, figure
from spillover_training.effects.study import LEAST_AUTHORS, count_authors
from spillover_training.effects.within.imputation import Imputation
from spillover_training.effects.within.periods import assign_periods
from spillover_training.effects.within.posts import Posts
from spillover_training.stats.intervals import Dependence, Estimate

ENOUGH_AUTHORS, ENOUGH_SHARE = 50, 0.1
"""The design leads if so many authors, and this share of the treated posts, have a baseline."""
_SPANS = (0, 0.1, 0.25, 0.5, 0.75, 1)
"""The event study's spans, as quantiles of the time from exposure. The nearest are the shortest."""
_CHANCE = 0.005
"""How often a check may fire on a sound study."""


def within_authors(posts: Posts, dependence: Dependence) -> Findings:
    """The estimate, if enough authors bear on it. The fact `design` says whether it should lead.

    `dependence` has a row for each of the `posts`.
    """
    # An author's only post on a hashtag has nothing to be compared with.
    rows = np.flatnonzero(np.bincount(posts.series)[posts.series] > 1)
    repeated, authors, share = posts.subset(rows), 0, 0.0
    found = Findings(repeated.treated)
    if repeated.treated_units.any() and not repeated.is_lasting(repeated.outcome):
        design = _Design(repeated, dependence.subset(rows))
        authors = count_authors(repeated.node[design.used])
        share = float(design.used.sum() / posts.treated_units.sum())
        if authors >= LEAST_AUTHORS:
            found = design.estimate()
    leads = authors >= ENOUGH_AUTHORS and share >= ENOUGH_SHARE
    found.facts |= {"within_authors": authors, "within_share": share}
    found.facts["design"] = "within" if leads else "between"
    return found


class _Design:
    def __init__(self, posts: Posts, dependence: Dependence) -> None:
        self._posts, self._dependence = posts, dependence
        self._findings = Findings(posts.treated)
        self._baseline = ~posts.treated
        self._period = assign_periods(posts, self._baseline)
        self._imputation = self._fit(self._baseline, posts.outcome, posts.traits)
        self._check_earlier_posts()
        self.used = self._imputation.can_impute & posts.treated_units
        """The treated posts that the estimate is for."""

    def estimate(self) -> Findings:
        basis = self._imputation.gap(self.used)
        effect = self._dependence.interval(basis)
        self._findings.add(WITHIN, "att", basis, effect)
        self._add_event_study(self._imputation, self.used, effect)
        return self._findings

    def _fit(
        self, baseline: np.ndarray, outcome: np.ndarray, traits: np.ndarray | None = None
    ) -> Imputation:
        return Imputation(self._posts.series, self._period, outcome, baseline, traits)

    def _gap(self, fit: Imputation, rows: np.ndarray) -> tuple[Estimate, np.ndarray] | None:
        """The estimate for some rows, and those of them that it rests on."""
        rows = rows & fit.can_impute
        if count_authors(self._posts.node[rows]) < LEAST_AUTHORS:
            return None
        return self._dependence.interval(fit.gap(rows)), rows

    def _placebo_gap(self, rows: np.ndarray) -> tuple[Estimate, np.ndarray] | None:
        """How untreated posts differ from what the other untreated posts predict."""
        return self._gap(self._fit(self._baseline & ~rows, self._imputation.adjusted), rows)

    def _check_earlier_posts(self) -> None:
        """Drop the posts from before the cutoff if they are a false baseline.

        They are if people retweet what they happened to write warmly about, since those people's
        later posts fall back to their usual tone. No treated post plays a part in this choice.
        """
        posts = self._posts
        found = self._placebo_gap(self._baseline & (posts.at < 0) & np.isfinite(posts.exposed_at))
        if found and found[0].p_value < 2 * _CHANCE:
            self._baseline &= posts.at >= 0
            self._period = assign_periods(posts, self._baseline)
            self._imputation = self._fit(self._baseline, posts.outcome, posts.traits)
            self._findings.check(
                "baseline",
                None,
                "The posts from before the cutoff are left out of the baseline. Among authors who "
                "were later treated, they differ from other untreated posts by "
                f"{figure(found[0])}.",
            )
        elif found:
            self._findings.check(
                "baseline",
                True,
                "Among authors who were later treated, the posts from before the cutoff differ "
                f"from other untreated posts by {figure(found[0])}, so they serve as a baseline.",
            )

    def _add_event_study(self, fit: Imputation, used: np.ndarray, effect: Estimate) -> None:
        exposed = np.isfinite(self._posts.exposed_at)
        has_others = np.bincount(self._posts.series, self._baseline)[self._posts.series] > 1
        before = map(self._placebo_gap, self._spans(self._baseline & exposed & has_others))
        leads = [found for found in before if found]
        lags = [found for rows in self._spans(used) if (found := self._gap(fit, rows))]
        self._findings.event_study += [self._event_row(*found) for found in leads[::-1] + lags]
        if not leads:
            detail = "Too few authors posted twice before their treatment to test for a trend."
            self._findings.check("no_earlier_trend", None, detail)
            return
        gap, rows = min(leads, key=lambda found: found[0].p_value)
        fails = gap.refutes(effect, _CHANCE / len(leads))
        days = -self._since[rows]
        span = f"posts from {days.min():.2g} to {days.max():.2g} days before treatment"
        self._findings.check(
            "no_earlier_trend",
            not fails,
            f"The outcome had changed beforehand: {span} differ from their authors' other "
            f"untreated posts by {figure(gap)}."
            if fails
            else f"The outcome had not clearly changed beforehand. Of {len(leads)} spans, the "
            f"clearest gap is {figure(gap)}, for {span}.",
        )

    @cached_property
    def _since(self) -> np.ndarray:
        return self._posts.at - self._posts.exposed_at

    def _spans(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The rows in spans of time from exposure, nearest first; in fewer if authors are few."""
        distance = np.abs(self._since).round(9)
        authors = count_authors(self._posts.node[rows])
        if authors:
            even = np.linspace(0, 1, min(authors // (2 * LEAST_AUTHORS), 4) + 1)
            inner = (_SPANS if authors >= 10 * LEAST_AUTHORS else even)[1:-1]
            span = np.searchsorted(np.quantile(distance[rows], inner), distance)
            yield from (rows & (span == index) for index in np.unique(span[rows]))

    def _event_row(self, estimate: Estimate, rows: np.ndarray) -> Row:
        since = self._since[rows]
        return {
            "event_time": since.mean(),
            "days_from": since.min(),
            "days_to": since.max(),
            "estimate": estimate.value,
            "ci_low": estimate.low,
            "ci_high": estimate.high,
            "units": len(since),
        }
