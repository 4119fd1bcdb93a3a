"""A causal study as arrays alone, so that workers can share it."""

from dataclasses import dataclass, field, replace

import numpy as np

from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.graph.csr import Graph

LEAST_AUTHORS = 15
_PLENTY = 200
"""With this many authors in an arm, chance gives every fold its share of them."""


@dataclass(frozen=True, kw_only=True)
class Study:
    """n units, written by some of N nodes. In a user's own table, each unit is its own author."""

    node: np.ndarray
    """[n] each unit's author."""
    treated: np.ndarray
    """bool [n]."""
    outcome: np.ndarray
    exposure: np.ndarray
    """[n] the share of the author's neighbours who were exposed; NaN without neighbours."""
    hashtag: np.ndarray
    """[n] numbered from 0; all 0 in a user's own table."""
    fold: np.ndarray
    features: np.ndarray
    """float32 [n, P]: a constant, the unit's own covariates, and then what the graph adds."""
    blocks: np.ndarray
    """[P] the `features.Block` of each column."""
    origins: np.ndarray
    """[P] the covariate that each column comes from, if any."""
    graph: Graph | None
    node_features: np.ndarray
    """float32 [N, F], for the graph layers."""
    categories: dict[str, np.ndarray] = field(default_factory=dict)
    """[n] the level of each covariate that has too many levels for a column each."""
    cluster: np.ndarray | None = None
    """[n] groups of authors who share their noise."""
    splits_clusters: bool = False
    """Whether a cluster spans folds, as it must if the models are to learn its level."""
    response: np.ndarray | None = None
    """[n, 2] where outcomes are missing, the chance of having one for units like this one: for all
    of them, and for the treated."""
    weights: np.ndarray | None = None
    """[n] survey weights."""
    probability: np.ndarray | None = None
    """[n] in an experiment, each unit's known chance of treatment."""
    expected_exposure: np.ndarray | None = None
    """[n] the mean of `exposure` over that experiment's assignments."""

    def __len__(self) -> int:
        return len(self.node)

    def subset(self, rows: np.ndarray) -> "Study":
        per_unit = ("node", "treated", "outcome", "exposure", "hashtag", "fold", "features")
        optional = "cluster", "response", "weights", "probability", "expected_exposure"
        arrays = {name: getattr(self, name) for name in (*per_unit, *optional)}
        return replace(
            self,
            categories={name: level[rows] for name, level in self.categories.items()},
            **{name: values[rows] for name, values in arrays.items() if values is not None},
        )

    @property
    def kin(self) -> np.ndarray:
        """[n] the author, or the cluster, whose units stay together whenever some are held out."""
        return self.node if self.cluster is None or self.splits_clusters else self.cluster

    def stands_for(
        self, estimand: str = "ate", rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """[rows] how many each unit stands for, by its weight and the outcomes that are missing."""
        counts = np.ones(len(self.node[rows]))
        if self.weights is not None:
            counts = self.weights[rows] / self.weights.mean()
        return (
            counts
            if self.response is None
            else counts / self.response[rows, int(estimand == "att")]
        )

    def barely_adjusted(self) -> list[str]:
        """The categories in which over a tenth of the units have no peer to be compared with."""
        alone = {name: (np.bincount(level) == 1).sum() for name, level in self.categories.items()}
        return [name for name, count in alone.items() if count > len(self) / 10]

    def hold_back(self, rows: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Four fifths of `rows` to learn from, and the rest to tell when to stop."""
        held_back = assign_folds(self.kin[rows], self.treated[rows], 5, seed) == 0
        return rows[~held_back], rows[held_back]

    def without(self, *covariates: str) -> "Study":
        """The study for linear models that must not see some covariates, nor their means."""
        kept = np.flatnonzero(~np.isin(self.origins, covariates))
        return replace(
            self,
            features=self.features.take(kept, axis=1),
            blocks=self.blocks[kept],
            origins=self.origins[kept],
            categories={name: v for name, v in self.categories.items() if name not in covariates},
        )


def count_authors(node: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(node)))


def check_answerable(node: np.ndarray, treated: np.ndarray, outcome: np.ndarray, who: str) -> None:
    """Decline a study with too few `who` (authors, or units) in an arm, or nothing to explain."""
    exposed, unexposed = count_authors(node[treated]), count_authors(node[~treated])
    if min(exposed, unexposed) < LEAST_AUTHORS:
        raise Unanswerable(
            f"There are {exposed:,} treated and {unexposed:,} untreated {who}, and an effect needs "
            f"at least {LEAST_AUTHORS} of each. Add data, or widen what counts as either."
        )
    if outcome.min() == outcome.max():
        raise Unanswerable(f"The outcome is {outcome[0]:g} for every unit, so nothing changed it.")


def assign_folds(
    node: np.ndarray, treated: np.ndarray, folds: int, seed: int, level: np.ndarray | None = None
) -> np.ndarray:
    """Deal authors at random into folds, each of which gets its share of both arms.

    If both arms are large, each fold gets its share of every `level` [n] instead, so that the
    other folds know a small level too.
    """
    units, exposed = np.bincount(node), np.bincount(node, treated)
    authors = np.random.default_rng(seed).permutation(np.flatnonzero(units))
    arms = (exposed[authors] > 0).astype(np.int8) + (exposed[authors] == units[authors])
    strata = arms
    if level is not None and min((arms > 0).sum(), (arms < 2).sum()) >= _PLENTY:
        of_author = np.zeros(len(units), level.dtype)
        of_author[node] = level
        strata = of_author[authors]
    fold = np.zeros(len(units), np.int8)
    fold[authors[np.argsort(strata, kind="stable")]] = np.arange(len(authors)) % folds
    return fold[node]
