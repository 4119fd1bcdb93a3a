"""An election that plants, and confounds, the answers to three questions that users ask.

- A hashtag raises ln(1 + retweets), twice as much for party R. Popular authors use more of them.
- Retweeting a theme warms one's later posts. Warm people like more themes.
- A reply makes a newcomer post again. Warm first posts get replies, and their authors stay anyway.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from spillover.simulators.tweets.accounts import Accounts
from spillover.simulators.tweets.study import Study
from spillover.simulators.tweets.timeline import (
    DAY,
    DAYS,
    NONE,
    ORIGINAL,
    REPLY,
    RETWEET,
    START,
    Timeline,
    default_cutoff,
    hashtag_count,
)
from spillover.simulators.tweets.verdicts import Verdicts
from spillover.simulators.tweets.wording import THEMES
from spillover.simulators.tweets.worlds import recent_posts

_REGULARS, _POSTS_OF_A_REGULAR = 0.4, 7


@dataclass(frozen=True)
class Planted:
    study: Study
    retweets: np.ndarray
    """[tweets] the count that a later fetch of each would show."""
    party: np.ndarray
    """[users] R or D."""
    truth: dict[str, float]


def plant_questions(
    accounts: Accounts, verdicts: Verdicts, effect: float, rng: np.random.Generator
) -> Planted:
    users, themes = len(accounts), len(THEMES)
    is_regular = rng.random(users) < _REGULARS
    regulars, newcomers = np.flatnonzero(is_regular), np.flatnonzero(~is_regular)
    liking, appeal = rng.normal(size=(users, themes)), rng.normal(size=users)
    mood = 0.04 * liking.sum(axis=1) - effect

    # The newcomers' first posts come first, so that a reply's parent is its newcomer's place.
    arrival = rng.uniform(0, DAYS, len(newcomers))
    first_tone = mood[newcomers] + rng.normal(0, 0.2, len(newcomers))
    warmth = np.tanh(4 * (first_tone + effect)) + accounts.seniority[newcomers]
    is_answered = rng.random(len(newcomers)) < expit(0.8 * warmth - 0.5)
    stays = rng.random(len(newcomers)) < 0.5 + 0.1 * warmth + effect * (is_answered - 0.5)
    answered, writers = np.flatnonzero(is_answered), np.repeat(regulars, _POSTS_OF_A_REGULAR)
    fans, theme = np.nonzero(is_regular[:, None] & (rng.random(liking.shape) < expit(liking - 1.5)))
    parts = [
        (ORIGINAL, newcomers, arrival),
        (REPLY, rng.choice(regulars, len(answered)), arrival[answered] + rng.random(len(answered))),
        (ORIGINAL, newcomers[stays], arrival[stays] + rng.uniform(1.1, 7.9, stays.sum())),
        (ORIGINAL, regulars, rng.uniform(0, 5, len(regulars))),
        (ORIGINAL, writers, rng.uniform(0, DAYS, len(writers))),
        (RETWEET, fans, rng.uniform(0, DAYS, len(fans))),
    ]
    kind = np.concatenate([np.full(len(who), what, np.int8) for what, who, _ in parts])
    user, day = (np.concatenate([part[place] for part in parts]) for place in (1, 2))
    at, is_retweet = START + (day * DAY).astype(np.int64), kind == RETWEET
    tone = np.r_[first_tone, rng.normal(mood[user[len(newcomers) :]], 0.2)]

    has_tag = ~is_retweet & (rng.random(len(at)) < expit(appeal[user]))
    tag = np.where(has_tag, rng.integers(hashtag_count(users), size=len(at)), NONE)
    audience = np.r_[tag[~is_retweet] % themes, theme]
    parent = np.where(
        is_retweet, recent_posts(audience, user, at, has_tag & (day < DAYS), rng), NONE
    )
    parent[kind == REPLY] = answered
    kept = np.flatnonzero((day < DAYS) & (~is_retweet | (parent != NONE)))
    kept = kept[np.lexsort((kind[kept], at[kept]))]
    place = np.full(len(at) + 1, NONE)
    place[kept] = np.arange(len(kept))
    tags = np.column_stack([tag[kept], np.full(len(kept), NONE)])
    times, hindi = at[kept], np.zeros(len(kept), bool)
    timeline = Timeline(
        times, user[kept], kind[kept], place[parent[kept]], tags, hindi, default_cutoff(times)
    )

    # Each retweet since the cutoff adds the effect to its author's later posts.
    stamps = timeline.user * (DAYS * DAY) + times - START
    exposing = np.sort(stamps[(timeline.kind == RETWEET) & (times >= timeline.cutoff)])
    gains = np.diff(np.searchsorted(exposing, [timeline.user * (DAYS * DAY), stamps]), axis=0)[0]
    targets = (tone[kept] + effect * gains).clip(verdicts.scores[1], verdicts.scores[-1])
    levels = np.tile(verdicts.level_near(targets, rng.random(len(kept))), (2, 1))

    party = np.where(accounts.community % 2, "R", "D")
    lift = effect * np.where(party == "R", 2, 1)[timeline.user] * has_tag[kept]
    log_count = rng.normal(3 + 0.5 * appeal[timeline.user] + lift, 0.5)
    truth = {"hashtag_on_log_retweets_R": 2 * effect, "hashtag_on_log_retweets_D": effect}
    truth |= {"topic_on_sentiment": effect, "reply_on_posting_again": effect}
    nobody = np.zeros(len(kept), bool)
    counts = np.expm1(log_count).clip(0).round().astype(np.int64)
    return Planted(Study(timeline, 1 * nobody, nobody, levels), counts, party, truth)
