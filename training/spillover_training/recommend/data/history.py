"""The part of a corpus that comes before a horizon: all that a model may learn from."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from spillover_graphlib.settings.recommend import RecommendSettings
from spillover_training.recommend.data.corpus import NONE, Corpus

_CATALOGUE_HALF_LIFE = 1 / 8


class History:
    """Interactions before the horizon, with items numbered by their column in the catalogue.

    The catalogue is in falling order of recent use, and equal scores keep that order. So a model
    with nothing to say about a user offers what is popular.
    """

    def __init__(self, corpus: Corpus, horizon: float, settings: RecommendSettings) -> None:
        self.corpus, self.horizon, self.settings = corpus, horizon, settings
        entries = np.flatnonzero(corpus.log.at < horizon)
        user, item, at = (
            corpus.log.owners()[entries],
            corpus.log.end[entries],
            corpus.log.at[entries],
        )
        self.activity = np.bincount(user, minlength=corpus.users)
        """[users]: how many items each has used, in the catalogue or not."""
        self.now = float(at.max())
        self.span = float(self.now - np.quantile(at, 0.01)) or 1.0
        """The history's length, without the few very old tweets that retweets bring along."""
        recent = np.bincount(item, self._decay(at, _CATALOGUE_HALF_LIFE) + 1e-9, corpus.items)
        offered = np.flatnonzero((recent > 0) | corpus.listed)
        self.catalogue = offered[np.argsort(-recent[offered], kind="stable")][: settings.catalogue]
        """The item of each column."""
        self.columns = _places(self.catalogue, corpus.items)
        kept = self.columns[item] != NONE
        self.entries, self.user, self.at = entries[kept], user[kept], at[kept]
        self.column = self.columns[item[kept]]
        self.indptr = np.r_[0, np.cumsum(np.bincount(self.user, minlength=corpus.users))]

    @property
    def shape(self) -> tuple[int, int]:
        return self.corpus.users, len(self.catalogue)

    def matrix(self, half_life: float | None = None) -> csr_array:
        """Users by columns: 1 for a use, halved for each `half_life` (a share of `span`) of age."""
        weights = self._decay(self.at, half_life).astype(np.float32)
        return csr_array((weights, self.column.copy(), self.indptr.copy()), self.shape)

    def counts(self, half_life: float | None = None) -> np.ndarray:
        """The sums of the columns of `matrix`."""
        return np.bincount(self.column, self._decay(self.at, half_life), len(self.catalogue))

    @cached_property
    def barred(self) -> csr_array:
        """What is never offered to a user: items already used, and the user's own."""
        owners = self.corpus.owners[self.catalogue]
        owned = np.flatnonzero(owners != NONE)
        own = csr_array((np.ones(len(owned), np.float32), (owners[owned], owned)), self.shape)
        return self.matrix() + own

    @cached_property
    def vocabulary(self) -> np.ndarray:
        """The tokens that get a vector: the catalogue, the traits, and paths' commonest nodes."""
        corpus = self.corpus
        visits = np.zeros(corpus.tokens + 1)
        for trails in corpus.trails.values():
            for nodes in (trails.via,) if trails.ends_at_user else (trails.via, trails.end):
                visits += np.bincount(nodes[trails.at < self.horizon] + 1, minlength=len(visits))
        visits = visits[1 + corpus.items :]
        common = np.argsort(-visits, kind="stable")[: np.count_nonzero(visits)]
        is_kept = np.zeros(corpus.tokens + 1, bool)
        is_kept[corpus.items + common[: self.settings.catalogue]] = True
        is_kept[corpus.user_traits] = is_kept[corpus.item_traits[self.catalogue]] = True
        return np.r_[self.catalogue, np.flatnonzero(is_kept[:-1])]

    @cached_property
    def slots(self) -> np.ndarray:
        """Each token's place in the vocabulary, or `NONE`; indexing by `NONE` gives `NONE`."""
        return _places(self.vocabulary, self.corpus.tokens + 1)

    @cached_property
    def user_slots(self) -> np.ndarray:
        """Each user's place in the vocabulary where accounts are the items, or `NONE`."""
        slots, twins = np.full(self.corpus.users, NONE, np.int32), self.corpus.twins
        accounts = np.flatnonzero((twins != NONE) & (twins == self.corpus.owners))
        slots[twins[accounts]] = self.columns[accounts]
        return slots

    @cached_property
    def period_starts(self) -> np.ndarray:
        """When each period begins. They hold equally many interactions; without times, one."""
        shares = (
            np.arange(self.settings.periods if self.corpus.timed else 1) / self.settings.periods
        )
        return np.unique(np.quantile(self.at, shares, method="lower"))

    @cached_property
    def period(self) -> np.ndarray:
        """The period of each interaction."""
        return np.searchsorted(self.period_starts, self.at, side="right") - 1

    @cached_property
    def period_counts(self) -> np.ndarray:
        """The uses of each item in each period: [periods, catalogue]."""
        shape = len(self.period_starts), len(self.catalogue)
        cells = self.period * shape[1] + self.column
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    @cached_property
    def groups(self) -> np.ndarray:
        """Each user's group, or `NONE` if it is unknown or too few of its users are active."""
        groups = self.corpus.groups
        sizes = np.bincount(groups[self.activity > 0] + 1, minlength=groups.max() + 2)
        return np.where(sizes[groups + 1] >= self.settings.smallest_group, groups, NONE)

    def _decay(self, at: np.ndarray, half_life: float | None) -> np.ndarray:
        if half_life is None or not self.corpus.timed:
            return np.ones(len(at))
        return np.exp2(np.maximum((at - self.now) / (half_life * self.span), -60))


def _places(members: np.ndarray, size: int) -> np.ndarray:
    places = np.full(size, NONE, np.int32)
    places[members] = np.arange(len(members))
    return places
