"""Worlds with the confounding that real tweets have, where comparing people goes wrong.

Each user follows three hashtags for thirty days, and posts and retweets on each as a Poisson
process. Tone is a personal mood plus noise. A world's traits add to that, and may be combined.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from spillover.simulators.tweets.accounts import COMMUNITIES, Accounts
from spillover.simulators.tweets.study import Study, exposed
from spillover.simulators.tweets.timeline import (
    DAY,
    NONE,
    ORIGINAL,
    RETWEET,
    START,
    Timeline,
    default_cutoff,
    hashtag_count,
    home_community,
)
from spillover.simulators.tweets.verdicts import Verdicts
from spillover_graphlib.errors import InputError

TRAITS = (
    *("plain", "bad-news", "mixed-news", "bursts", "seen-stance", "stance", "activity"),
    *("newcomers", "fading", "varying", "agitation", "sparse", "single-posts"),
)
_EVERYTHING = {"bad-news", "stance", "activity"}
_DAYS, _FOLLOWED, _POSTS_A_DAY, _RETWEETS_A_DAY = 30, 3, 0.04, 0.02
TWEETS_PER_USER = 20
"""No world has more on average."""
_NEAR_CUTOFF = 10
"""The day near which the default cutoff falls."""


def read_traits(world: str) -> set[str]:
    traits = {name.strip().lower().replace(" ", "-").replace("_", "-") for name in world.split(",")}
    if unknown := traits - {*TRAITS, "everything"}:
        raise InputError(
            f"There is no world called '{min(unknown)}'. Choose election, questions, "
            f"everything, or one or more of: {', '.join(TRAITS)}."
        )
    return traits | (_EVERYTHING if "everything" in traits else set())


@dataclass(frozen=True)
class _Spells:
    """Stretches of days in which a follower, which is a user with a hashtag, posts and retweets."""

    follower: np.ndarray
    start: np.ndarray
    end: np.ndarray
    posts_a_day: np.ndarray | float
    retweets_a_day: np.ndarray | float

    def draw(self, rate: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
        """[2, events] the follower and the day of each event."""
        length = (np.minimum(self.end, _DAYS) - self.start).clip(0)
        spell = np.repeat(np.arange(len(length)), rng.poisson(rate * length))
        days = self.start[spell] + length[spell] * rng.random(len(spell))
        return np.array([self.follower[spell], days])


class _World:
    """Arrays are by follower unless they say otherwise."""

    def __init__(self, accounts: Accounts, traits: Collection[str], rng: np.random.Generator):
        self.traits, self.rng = traits, rng
        users = len(accounts)
        self.hashtags = hashtags = min(max(16, users // 250), hashtag_count(users))
        self.user = np.repeat(np.arange(users), _FOLLOWED)
        self.hashtag = self._followed(accounts)
        self.camp = (accounts.community % 2)[self.user]

        is_heavy = self.has("activity", "newcomers")
        self.zeal = rng.normal(0, 1, users)[self.user]
        self.appetite = np.exp(0.7 * is_heavy * (self.zeal - 0.35))
        self.appetite *= 0.25 if self.has("sparse") else 1
        is_new = self.has("newcomers") & (rng.random(users) < 0.6)
        self.arrival = (is_new * rng.uniform(_NEAR_CUTOFF + 4, _DAYS - 6, users))[self.user]

        lean = (2 * self.camp - 1) * rng.choice([-0.12, 0.12], hashtags)[self.hashtag]
        self.stance = self.has("stance", "seen-stance") * rng.normal(lean, 0.12)
        mood = rng.normal(0, 0.08, users)[self.user] - 0.08 * is_heavy * self.zeal
        self.usual_tone = mood + self.stance

        self.news_day = rng.uniform(_NEAR_CUTOFF + 2, _DAYS - 4, hashtags)[self.hashtag]
        signs = rng.choice([-1, 1], hashtags) if self.has("mixed-news") else -np.ones(hashtags)
        self.shock = 0.3 * self.has("bad-news", "mixed-news", "bursts") * signs[self.hashtag]
        self.upset_day = rng.uniform(0, _DAYS, len(self.user))
        self.is_upset = self.has("agitation") & (rng.random(len(self.user)) < 0.3)

    def has(self, *traits: str) -> bool:
        return any(trait in self.traits for trait in traits)

    def _followed(self, accounts: Accounts) -> np.ndarray:
        """Three different hashtags for each user, with a taste for its community's own."""
        chosen = np.empty((len(accounts), _FOLLOWED), np.int64)
        home = home_community(np.arange(self.hashtags))
        for community in range(COMMUNITIES):
            taste = np.where(home == community, 8.0, 1.0)
            rows = np.flatnonzero(accounts.community == community)
            while len(rows):
                shape = len(rows), _FOLLOWED
                chosen[rows] = self.rng.choice(self.hashtags, shape, p=taste / taste.sum())
                rows = rows[(np.diff(np.sort(chosen[rows])) == 0).any(axis=1)]
        return chosen.ravel()

    def spells(self) -> list[_Spells]:
        """The whole month, and on top of it the surges and the fits of agitation."""

        def spell(start: np.ndarray, days: float, posts: float, retweets: float) -> _Spells:
            rates = posts * _POSTS_A_DAY * self.appetite, retweets * _RETWEETS_A_DAY * self.appetite
            everyone = np.arange(len(start))
            return _Spells(everyone, np.maximum(start, self.arrival), start + days, *rates)

        spells = [spell(self.arrival, _DAYS, 1, 1)]
        if self.has("bursts"):
            spells.append(spell(self.news_day, 1 / 24, 240, 480))
        elif self.has("bad-news", "mixed-news"):
            spells.append(spell(self.news_day, 1, 0, 19))
        if self.has("agitation"):
            spells.append(spell(np.where(self.is_upset, self.upset_day, _DAYS), 2, 20, 40))
        return spells

    def tone(self, follower: np.ndarray, day: np.ndarray) -> np.ndarray:
        """Of posts, had nobody been exposed."""
        since_news, since_upset = day - self.news_day[follower], day - self.upset_day[follower]
        fading_days = 1 / 12 if self.has("bursts") else 3
        news = (since_news >= 0) * self.shock[follower] * np.exp(-since_news.clip(0) / fading_days)
        is_upset = self.is_upset[follower] & (since_upset >= 0) & (since_upset < 2)
        noise = self.rng.normal(0, 0.2, len(day))
        return self.usual_tone[follower] + news - 0.25 * is_upset + noise

    def retweets(
        self, spells: list[_Spells], follower: np.ndarray, day: np.ndarray, tone: np.ndarray
    ) -> np.ndarray:
        """[2, retweets] followers and days, given the posts."""
        liking = self.has("stance") * self.stance
        if self.has("seen-stance"):
            early, count = day < _NEAR_CUTOFF - 1, len(self.user)
            posts = np.bincount(follower[early], minlength=count)
            liking += np.bincount(follower[early], tone[early], count) / np.maximum(posts, 1)
        eagerness = np.exp(4 * liking.clip(-0.4, 0.4))
        return np.hstack([s.draw(s.retweets_a_day * eagerness, self.rng) for s in spells])


def draw_world(
    accounts: Accounts,
    traits: Collection[str],
    verdicts: Verdicts,
    effect: float,
    rng: np.random.Generator,
) -> Study:
    world = _World(accounts, traits, rng)
    spells = world.spells()
    posts = np.hstack([spell.draw(spell.posts_a_day, rng) for spell in spells])
    if world.has("single-posts"):
        posts = rng.permutation(posts, axis=1)
        posts = posts[:, np.unique(world.user[posts[0].astype(int)], return_index=True)[1]]
    tone = world.tone(posts[0].astype(int), posts[1])
    retweets = world.retweets(spells, posts[0].astype(int), posts[1], tone)

    follower, day = np.hstack([posts, retweets])
    order = np.argsort(day)
    follower, at = follower[order].astype(int), START + (day[order] * DAY).astype(np.int64)
    is_post, tone = order < len(tone), np.pad(tone, (0, retweets.shape[1]))[order]
    user, hashtag = world.user[follower], world.hashtag[follower]
    parent = recent_posts(2 * hashtag + world.camp[follower], user, at, is_post, rng)
    kept = is_post | (parent != NONE)
    parent = np.where(is_post, NONE, (np.cumsum(kept) - 1)[parent])[kept]
    follower, at, is_post, tone = follower[kept], at[kept], is_post[kept], tone[kept]

    tags = np.column_stack([hashtag[kept], np.full(len(at), NONE)])
    kind = np.where(is_post, ORIGINAL, RETWEET).astype(np.int8)
    cutoff = default_cutoff(at)
    timeline = Timeline(at, user[kept], kind, parent, tags, np.zeros(len(at), bool), cutoff)

    gain = np.full(len(at), effect)
    if world.has("varying"):
        gain *= 1 + np.tanh(world.zeal[follower]) + np.where(tags[:, 0] % 2, 0.5, -0.5)
    if world.has("fading"):
        first, is_exposure = np.full(len(world.user), np.inf), ~is_post & (at >= cutoff)
        np.minimum.at(first, follower[is_exposure], at[is_exposure])
        gain *= np.exp(-(at - first[follower]).clip(0) / (5 * DAY))
    targets = np.stack([tone, tone + gain]).clip(verdicts.scores[1], verdicts.scores[-1])
    levels = verdicts.level_near(targets, rng.random(len(at)))
    return Study(timeline, 1 * (is_post & (at >= cutoff)), exposed(timeline)[:, 0], levels)


def recent_posts(
    audience: np.ndarray,
    user: np.ndarray,
    at: np.ndarray,
    is_post: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """For each tweet, one of the last posts by another user for the same audience; else `NONE`."""
    stamps = audience * (at.max() + 1) + at
    offered = np.flatnonzero(is_post)
    offered = offered[np.argsort(stamps[offered], kind="stable")]
    place = np.searchsorted(stamps[offered], stamps) - rng.geometric(0.15, len(at))
    parent = offered[place.clip(0)]
    suits = (place >= 0) & (audience[parent] == audience) & (user[parent] != user)
    return np.where(suits, parent, NONE)
