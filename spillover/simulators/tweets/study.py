"""Plants the effect that the default study measures, and the confounding that hides it.

A tweet's expected score is `mood(author) + effect × treated`. The mood is a function of what the
study may see and of nothing else, and the noise is independent of everything. So whatever else
drives exposure (community, later activity), adjusting for what is visible recovers the effect.
"""

from dataclasses import dataclass, replace

import numpy as np

from spillover.simulators.tweets.accounts import Accounts
from spillover.simulators.tweets.timeline import NONE, RETWEET, Timeline
from spillover.simulators.tweets.verdicts import Verdicts

LARGEST_EFFECT = 0.3
"""With the mood's and the noise's bounds, this keeps every target within the wording's range."""


@dataclass(frozen=True)
class Study:
    """One entry for each tweet, beside the timeline with its final hashtags."""

    timeline: Timeline
    units: np.ndarray
    """How many study units the tweet makes: 0, 1 or 2."""
    treated: np.ndarray
    """Whether its units are treated; they never differ."""
    levels: np.ndarray
    """[2, tweets] the verdict's level if untreated and if treated."""

    @property
    def level(self) -> np.ndarray:
        return np.where(self.treated, self.levels[1], self.levels[0])


def plant(
    accounts: Accounts,
    timeline: Timeline,
    verdicts: Verdicts,
    effect: float,
    rng: np.random.Generator,
) -> Study:
    zeal = _zeal(accounts, timeline)[timeline.user]
    timeline = _echo(timeline, 0.6 + 0.4 * zeal, rng)

    # A tweet has one score for both its hashtags, so it keeps a second only if neither is
    # treated. Dropping one can only remove exposures, so one pass is enough.
    tags = timeline.tags.copy()
    tags[exposed(timeline).any(axis=1), 1] = NONE
    timeline = replace(timeline, tags=tags)
    treated = exposed(timeline)[:, 0]

    tweets = len(timeline)
    temper = rng.uniform(-0.06, 0.06, len(accounts))[timeline.user]
    mood = np.copysign(0.47, effect) * zeal - effect / 2
    untreated = mood + temper + rng.triangular(-0.25, 0, 0.25, tweets)
    levels = verdicts.level_near(np.stack([untreated, untreated + effect]), rng.random(tweets))
    studied = _own_after_cutoff(timeline) & ~timeline.hindi
    return Study(timeline, studied * (tags != NONE).sum(axis=1), treated, levels)


def _zeal(accounts: Accounts, timeline: Timeline) -> np.ndarray:
    """The one confounder, from -1 to 1: fixed traits and what shows before the cutoff."""
    users = len(accounts)
    before = timeline.at < timeline.cutoff
    activity = np.bincount(timeline.user[before], minlength=users)
    fame = np.tanh((np.log1p(accounts.followers) - 5) / 2) * (activity > 0)

    retweets = np.flatnonzero(before & (timeline.kind == RETWEET))
    one, other = timeline.user[retweets], timeline.user[timeline.parent[retweets]]
    node, neighbour = np.divmod(np.unique([one * users + other, other * users + one]), users)
    degree = np.maximum(np.bincount(node, minlength=users), 1)
    company = np.bincount(node, accounts.seniority[neighbour], minlength=users) / degree

    return (
        0.45 * accounts.seniority
        + 0.25 * company
        + 0.35 * np.tanh(activity / 1.5)
        + 0.07 * fame
        - 0.1 * accounts.minority
        - 0.12
    )


def _own_after_cutoff(timeline: Timeline) -> np.ndarray:
    return (timeline.at >= timeline.cutoff) & (timeline.kind != RETWEET)


def _retweeted_tags(timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """The retweets after the cutoff, and their hashtags [retweets, 2]."""
    rows = np.flatnonzero((timeline.at >= timeline.cutoff) & (timeline.kind == RETWEET))
    return rows, timeline.tags[timeline.parent[rows]]


def _echo(timeline: Timeline, chance: np.ndarray, rng: np.random.Generator) -> Timeline:
    """Let own tweets take up the hashtag of their author's latest retweet, each by its chance."""
    tweets = len(timeline)
    rows, tags = _retweeted_tags(timeline)
    rows, tag = rows[tags[:, 0] != NONE], tags[tags[:, 0] != NONE, 0]
    # A tweet that was itself retweeted keeps its hashtags, on which others' exposure rests.
    free = _own_after_cutoff(timeline) & (rng.random(tweets) < chance)
    free[timeline.parent[timeline.kind == RETWEET]] = False
    echoes = np.flatnonzero(free)

    latest = _latest(timeline.user[rows], rows, timeline.user[echoes], echoes)
    echoes, latest = echoes[latest != NONE], latest[latest != NONE]
    final = timeline.tags.copy()
    final[echoes, 0], final[echoes, 1] = tag[latest], NONE
    return replace(timeline, tags=final)


def exposed(timeline: Timeline) -> np.ndarray:
    """[tweets, 2] whether an own tweet's author retweeted that hashtag since the cutoff."""
    width = timeline.tags.max() + 1
    rows, tags = _retweeted_tags(timeline)
    index, slot = np.nonzero(tags != NONE)
    seen = timeline.user[rows[index]] * width + tags[index, slot]
    own, own_slot = np.nonzero(_own_after_cutoff(timeline)[:, None] & (timeline.tags != NONE))
    asked = timeline.user[own] * width + timeline.tags[own, own_slot]
    since = timeline.at - timeline.cutoff
    exposed = np.zeros(timeline.tags.shape, bool)
    exposed[own, own_slot] = _latest(seen, since[rows[index]], asked, since[own]) != NONE
    return exposed


def _latest(key: np.ndarray, at: np.ndarray, asked: np.ndarray, asked_at: np.ndarray) -> np.ndarray:
    """For each question, the last event with its key strictly before its time; else `NONE`."""
    if not len(key):
        return np.full(len(asked), NONE)
    span = max(at.max(), asked_at.max(initial=0)) + 1
    stamps = key * span + at
    order = np.argsort(stamps, kind="stable")
    place = np.searchsorted(stamps[order], asked * span + asked_at) - 1
    found = order[place]
    return np.where((place >= 0) & (key[found] == asked), found, NONE)
