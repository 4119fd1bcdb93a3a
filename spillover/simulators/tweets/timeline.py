"""Who posts when, with which hashtags, and whom they retweet. Sentiment plays no part here."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from spillover.simulators.tweets.accounts import COMMUNITIES, Accounts

START = int(datetime(2019, 4, 8, tzinfo=UTC).timestamp())
DAYS = 42
DAY = 86_400
ORIGINAL, RETWEET, QUOTE, REPLY = range(4)
NONE = -1

_CUTOFF_QUANTILE = 0.3
_HOMOPHILY = 0.8
"""The chance of answering or retweeting one's own community rather than anyone."""
_MEMORY_DAYS = 2.0
"""A tweet's pull falls by a factor e in this time."""
_HOME_TASTE = 30.0
"""How many times likelier a hashtag is in its home community."""


@dataclass(frozen=True)
class Timeline:
    """One entry for each tweet, in order of time."""

    at: np.ndarray
    """Seconds since 1970."""
    user: np.ndarray
    kind: np.ndarray
    parent: np.ndarray
    """The original that it retweets, quotes or answers; else `NONE`."""
    tags: np.ndarray
    """[tweets, 2] hashtags, padded with `NONE`. A retweet shows its parent's instead."""
    hindi: np.ndarray
    cutoff: int

    def __len__(self) -> int:
        return len(self.at)


def hashtag_count(users: int) -> int:
    return min(round(2 * users**0.5), 4000)


def home_community(hashtag: np.ndarray | int) -> np.ndarray | int:
    """The community that favours a hashtag; `COMMUNITIES` for a national one."""
    return (hashtag - 1) % (COMMUNITIES + 1)


def default_cutoff(at: np.ndarray) -> int:
    return int(np.quantile(at, _CUTOFF_QUANTILE, method="inverted_cdf"))


def draw_timeline(accounts: Accounts, tweets: int, rng: np.random.Generator) -> Timeline:
    at = _times(tweets, rng)
    user = _authors(accounts, tweets, rng)
    cutoff = default_cutoff(at)

    kind = _kinds(user, len(accounts), at >= cutoff, rng)
    parent = _parents(accounts, at, user, kind, rng)
    kind[parent == NONE] = ORIGINAL

    tags = _hashtags(accounts.community[user], at, hashtag_count(len(accounts)), rng)
    tags[(rng.random(tweets) > 0.15) | (tags[:, 0] == tags[:, 1]), 1] = NONE
    tags[rng.random(tweets) < 0.1] = NONE
    hindi = (rng.random(len(accounts)) < 0.1)[user] & (rng.random(tweets) < 0.8)
    return Timeline(at, user, kind, parent, tags, hindi, cutoff)


def _times(tweets: int, rng: np.random.Generator) -> np.ndarray:
    """Volume swells through the campaign, on weekly polling days and in India's evenings."""
    hour = np.arange(DAYS * 24)
    day = hour // 24
    daily = 1.15 + np.cos(2 * np.pi * (hour % 24 - 12) / 24)
    volume = daily * (1 + day / DAYS) * np.where(day % 7 == 3, 1.8, 1)
    hours = rng.choice(len(hour), tweets, p=volume / volume.sum())
    return START + np.sort(hours * 3600 + rng.integers(3600, size=tweets))


def _authors(accounts: Accounts, tweets: int, rng: np.random.Generator) -> np.ndarray:
    """Everyone posts once; the other tweets go by a heavy-tailed appetite."""
    users = len(accounts)
    appetite = np.minimum(0.25 + rng.pareto(2.0, users), users**0.45)
    appetite *= np.exp(0.9 * accounts.seniority) * (1 + accounts.followers) ** 0.1
    counts = 1 + rng.multinomial(tweets - users, appetite / appetite.sum())
    return rng.permutation(np.repeat(np.arange(users), counts))


def _kinds(user: np.ndarray, users: int, after: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Those who post several times after the cutoff tend to start with a retweet."""
    rows = np.flatnonzero(after)
    first = np.full(users, len(user))
    np.minimum.at(first, user[rows], rows)
    several = after & (np.bincount(user[rows], minlength=users) > 1)[user]
    opening = first[user] == np.arange(len(user))
    chance = np.where(several, np.where(opening, 0.9, 0.3), 0.6)
    own = rng.choice([ORIGINAL, QUOTE, REPLY], len(user), p=[0.8, 0.08, 0.12])
    return np.where(rng.random(len(user)) < chance, RETWEET, own).astype(np.int8)


def _parents(
    accounts: Accounts, at: np.ndarray, user: np.ndarray, kind: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """An earlier original by someone else, drawn by its author's followers and its freshness."""
    community = accounts.community[user]
    pool = np.where(rng.random(len(at)) < _HOMOPHILY, community, COMMUNITIES)
    pull = (1 + accounts.followers[user]) * np.exp((at - START) / (_MEMORY_DAYS * DAY))
    parent = np.full(len(at), NONE)
    for group in range(COMMUNITIES + 1):
        offered = np.flatnonzero(
            (kind == ORIGINAL) & ((community == group) | (group == COMMUNITIES))
        )
        seekers = np.flatnonzero((kind != ORIGINAL) & (pool == group))
        earlier = np.searchsorted(at[offered], at[seekers])
        seekers, earlier = seekers[earlier > 0], earlier[earlier > 0]
        total = np.cumsum(pull[offered])
        draws = rng.random(len(seekers)) * total[earlier - 1]
        parent[seekers] = offered[np.searchsorted(total, draws)]
    parent[user[parent] == user] = NONE
    return parent


def _hashtags(
    community: np.ndarray, at: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """[tweets, 2] draws from the community's taste of the day: Zipf's law, with a season each."""
    hashtag = np.arange(count)
    home = home_community(hashtag)
    peak, width = rng.uniform(0, DAYS, count), rng.uniform(3, 12, count)
    tags = np.empty((len(at), 2), np.int64)
    bounds = np.searchsorted(at, START + DAY * np.arange(DAYS + 1))
    for day in range(DAYS):
        fashion = (0.2 + np.exp(-(((day - peak) / width) ** 2))) / (hashtag + 5) ** 0.9
        fashion *= np.where(home == COMMUNITIES, 6, 1)
        for group in range(COMMUNITIES):
            rows = bounds[day] + np.flatnonzero(community[bounds[day] : bounds[day + 1]] == group)
            taste = fashion * np.where(home == group, _HOME_TASTE, 1)
            tags[rows] = rng.choice(count, (len(rows), 2), p=taste / taste.sum())
    return tags
