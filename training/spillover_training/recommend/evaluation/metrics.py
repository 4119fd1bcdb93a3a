"""Accuracy and fairness of lists, with bootstrap intervals over users."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from spillover_training.recommend.data.corpus import NONE
from spillover_training.recommend.evaluation.heldout import HeldOut, Marks

ACTIVITY_LEVELS = {0: "0", 1: "1", 2: "2-4", 5: "5-19", 20: "20+"}
_RESAMPLES = 200

Estimate = tuple[float, float, float]
"""A value, and the ends of its 95% interval."""


class Figure(NamedTuple):
    metric: str
    value: float
    ci_low: float
    ci_high: float
    users: int
    slice_kind: str = "all"
    slice: int | str = "all"
    """A group's number, or the slice's name."""


def resamples(users: int, seed: int, count: int = _RESAMPLES) -> np.ndarray:
    """How often each user is drawn: [1 + count, users], the first row being the sample itself."""
    rng = np.random.default_rng(seed)
    draws = [np.bincount(rng.integers(users, size=users), minlength=users) for _ in range(count)]
    return np.array([np.ones(users), *draws], np.float32)


def means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of the values that are not NaN, in each resample."""
    known = ~np.isnan(values)
    totals = weights @ np.column_stack([np.where(known, values, 0), known]).astype(weights.dtype)
    with np.errstate(invalid="ignore"):
        estimates = totals[:, 0].astype(float) / totals[:, 1]
    estimates[0] = values[known].mean() if known.any() else np.nan
    return estimates


def interval(estimates: np.ndarray, *, recentre: bool = False) -> Estimate:
    """The value and its percentile interval.

    Drawing users twice skews parity, Ginis and coverage, so theirs is recentred on the value.
    """
    value, others = estimates[0], estimates[1:][~np.isnan(estimates[1:])]
    if not len(others):
        return value, np.nan, np.nan
    if recentre:
        others = (others - np.median(others) + value).clip(0, 1)
    low, high = np.quantile(others, [0.025, 0.975])
    return float(value), float(min(low, value)), float(max(high, value))


class GroupMeans:
    """Each group's mean of the values that are not NaN, and the extremes among them.

    Chance alone sets sample means apart, so resampling the largest gap never covers a true gap of
    zero. These intervals come from Bonferroni limits that hold for all groups or pairs at once.
    """

    def __init__(self, values: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> None:
        groups = np.where(np.isnan(values), NONE, groups)
        present, sizes = np.unique(groups[groups != NONE], return_counts=True)
        rates = np.empty((len(present), len(weights)))
        for row, group in zip(rates, present, strict=True):
            row[:] = means(values[groups == group], weights[:, groups == group])
        self.means = rates[:, 0]
        own = np.nanmean(np.square(rates - rates[:, :1]), axis=1)
        # A small group without a hit has no spread of its own, but is not known exactly.
        self._variances = np.maximum(own, own @ sizes**2 / max(sizes.sum(), 1) / sizes)

    def gap(self) -> Estimate:
        one, other = np.triu_indices(len(self.means), 1)
        gaps = abs(self.means[one] - self.means[other])
        return _extreme(np.max, gaps, self._variances[one] + self._variances[other])

    def least(self) -> Estimate:
        return _extreme(np.min, self.means, self._variances)


def _extreme(
    pick: Callable[[np.ndarray], float], values: np.ndarray, variances: np.ndarray
) -> Estimate:
    margins = ndtri(1 - 0.025 / len(values)) * np.sqrt(variances)
    value, low, high = (float(pick(values + side * margins)) for side in (0, -1, 1))
    return value, max(low, 0.0), min(high, 1.0)


def figures(held: HeldOut, marks: Marks, weights: np.ndarray, seed: int) -> Iterator[Figure]:
    """Every metric of one model on one split."""
    history, k = held.history, held.history.settings.k
    accuracy = {
        f"recall@{k}": marks.recall,
        f"hr@{k}": marks.hr,
        f"ndcg@{k}": marks.ndcg,
        "auc": marks.auc,
    }
    groups = history.corpus.groups[held.users]
    level = np.searchsorted(list(ACTIVITY_LEVELS), history.activity[held.users], side="right") - 1
    slices: list[tuple[str, int | str, np.ndarray]] = [("all", "all", level >= 0)]
    slices += [("group", int(g), groups == g) for g in np.unique(groups[groups != NONE])]
    slices += [
        ("activity", f"activity {name}", level == place)
        for place, name in enumerate(ACTIVITY_LEVELS.values())
    ]
    for kind, name, members in slices:
        drawn = weights[:, members]
        for metric, values in accuracy.items():
            if users := int(np.count_nonzero(~np.isnan(values[members]))):
                yield Figure(metric, *interval(means(values[members], drawn)), users, kind, name)

    shown = exposure(marks.lists, len(history.catalogue))
    overall = weights @ shown
    spread = {
        "user_gini": gini(marks.ndcg, weights),
        "item_gini": np.array([gini(row, np.ones((1, len(row))))[0] for row in overall]),
        "coverage": (overall > 0).mean(axis=1),
    }
    for metric, estimates in spread.items():
        yield Figure(f"{metric}@{k}", *interval(estimates, recentre=True), len(held.users))
    if gaps := group_gaps(held.groups, marks.recall, shown, weights):
        shuffled, labelled = held.groups.copy(), held.groups != NONE
        shuffled[labelled] = np.random.default_rng(seed).permutation(shuffled[labelled])
        gaps["shuffled_parity"] = interval(parity(shuffled, shown, weights), recentre=True)
        for metric, estimate in gaps.items():
            yield Figure(f"{metric}@{k}", *estimate, int(labelled.sum()))


def exposure(lists: np.ndarray, columns: int) -> csr_array:
    """Users by columns, with 1 where the item is listed."""
    row, rank = np.nonzero(lists != NONE)
    return csr_array(
        (np.ones(len(row), np.float32), (row, lists[row, rank])), (len(lists), columns)
    )


def group_gaps(
    groups: np.ndarray, recall: np.ndarray, shown: csr_array, weights: np.ndarray
) -> dict[str, Estimate]:
    """The fairness measures; none with fewer than two groups."""
    recalls = GroupMeans(recall, groups, weights)
    if len(recalls.means) < 2:
        return {}
    return {
        "worst_group_recall": recalls.least(),
        "equal_opportunity": recalls.gap(),
        "demographic_parity": interval(parity(groups, shown, weights), recentre=True),
    }


def parity(groups: np.ndarray, shown: csr_array, weights: np.ndarray) -> np.ndarray:
    """The largest total variation between two groups' distributions of listed items.

    The two are chosen in the sample itself, and kept in its resamples.
    """

    def shares(group: int, rows: np.ndarray) -> np.ndarray:
        counts = (rows[:, groups == group] @ shown[groups == group]).astype(float)
        return counts / counts.sum(axis=1, keepdims=True).clip(min=1)

    seen = {group: shares(group, weights[:1]) for group in np.unique(groups[groups != NONE])}
    one, other = max(combinations(seen, 2), key=lambda two: abs(seen[two[0]] - seen[two[1]]).sum())
    return abs(shares(one, weights) - shares(other, weights)).sum(axis=1) / 2


def gini(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The Gini coefficient of values [N], repeated as each row of weights [R, N] says."""
    order = np.argsort(values)
    coefficients = np.zeros(len(weights))
    for place, row in enumerate(weights):
        counts = row[order].astype(float)
        masses = counts * values[order]
        if total := masses.sum():
            lorenz = counts @ (2 * np.cumsum(masses) - masses) / (counts.sum() * total)
            coefficients[place] = 1 - lorenz
    return coefficients
