"""A causal study as arrays alone, so that workers can share it."""

from dataclasses import dataclass, replace

import numpy as np

from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.graph.csr import Graph

LEAST_AUTHORS = 15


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

    def __len__(self) -> int:
        return len(self.node)

    def subset(self, rows: np.ndarray) -> "Study":
        per_unit = ("node", "treated", "outcome", "exposure", "hashtag", "fold", "features")
        return replace(self, **{name: getattr(self, name)[rows] for name in per_unit})

    def without(self, *covariates: str) -> "Study":
        """The study for linear models that must not see some covariates, nor their means."""
        kept = np.flatnonzero(~np.isin(self.origins, covariates))
        return replace(
            self,
            features=self.features.take(kept, axis=1),
            blocks=self.blocks[kept],
            origins=self.origins[kept],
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


def assign_folds(node: np.ndarray, treated: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Deal authors at random into folds, each of which gets its share of both arms."""
    units, exposed = np.bincount(node), np.bincount(node, treated)
    authors = np.random.default_rng(seed).permutation(np.flatnonzero(units))
    arms = (exposed[authors] > 0).astype(np.int8) + (exposed[authors] == units[authors])
    fold = np.zeros(len(units), np.int8)
    fold[authors[np.argsort(arms, kind="stable")]] = np.arange(len(authors)) % folds
    return fold[node]
