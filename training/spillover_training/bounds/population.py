"""What the interactions of one user, one group or everyone say about items and pairs of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.settings.bounds import BoundsSettings
from spillover_training.bounds.model import Evidence, Interval, MeanBounds, Scale, breakeven

Row = dict[str, Any]


@dataclass(frozen=True)
class Item:
    """One item within one population."""

    item_id: str
    evidence: Evidence
    users: int
    bounds: MeanBounds
    limits: MeanBounds
    """The bounds with sampling error."""

    def row(self, gamma: float) -> Row:
        """Its row of `item_bounds`."""
        seen = {
            "item_id": self.item_id,
            "interactions": int(self.evidence.weights.sum()),
            "users": self.users,
            "share": self.evidence.share,
            "estimate": self.evidence.mean,
        }
        return seen | _ends(
            gamma, self.bounds.at(gamma), self.limits.at(gamma), self.bounds.manski()
        )


@dataclass(frozen=True)
class Pair:
    """E[C(first) − C(second)]. Subtracting opposite ends is sharp; docs/bounds.md shows why."""

    first: Item
    second: Item

    def bounds(self, gamma: float) -> Interval:
        return self.first.bounds.at(gamma).minus(self.second.bounds.at(gamma))

    def limits(self, gamma: float) -> Interval:
        return self.first.limits.at(gamma).minus(self.second.limits.at(gamma))

    def row(self, gamma: float) -> Row:
        """Its row of `bounds`."""
        mean, other_mean = self.first.evidence.mean, self.second.evidence.mean
        manski = self.first.bounds.manski().minus(self.second.bounds.manski())
        return {
            "item_id": self.first.item_id,
            "other_item_id": self.second.item_id,
            "estimate": None if mean is None or other_mean is None else mean - other_mean,
            **_ends(gamma, self.bounds(gamma), self.limits(gamma), manski),
            "breakeven_gamma": breakeven(self.bounds),
            "ci_breakeven_gamma": breakeven(self.limits),
        }


@dataclass(frozen=True)
class Population:
    """Some rows of `outcome_counts`, in which every interaction weighs the same."""

    counts: pa.Table
    scale: Scale
    confidence: float
    one_user: bool = False
    """One user's interactions count as independent draws from that user. Among many users, all of
    a user's interactions may go together, so precision comes from the number of users."""

    def item(self, item_id: str) -> Item:
        rows = self.counts.filter((pc.field("item_id") == item_id) & pc.field("outcome").is_valid())
        by_outcome = totals(rows, "outcome").sort_by("outcome")
        by_user = totals(rows, "user_id")["interactions"].to_numpy()
        share = float(by_user.sum() / self.activity.sum())
        draws, choices = self._worth(by_user), self._worth(self.activity)
        evidence = Evidence(
            outcomes=by_outcome["outcome"].to_numpy(),
            weights=by_outcome["interactions"].to_numpy(),
            share=share,
            draws=draws,
            choices=min(choices, draws / share) if share else choices,
        )
        bounds, limits = (MeanBounds(evidence, self.scale, c) for c in (None, self.confidence))
        return Item(item_id, evidence, len(by_user), bounds, limits)

    @cached_property
    def activity(self) -> np.ndarray:
        """[users] Each one's number of interactions."""
        return totals(self.counts, "user_id")["interactions"].to_numpy()

    def _worth(self, by_user: np.ndarray) -> float:
        """Kish's effective sample size."""
        total = float(by_user.sum())
        return total if self.one_user or not total else total**2 / float(by_user @ by_user)


def totals(counts: pa.Table, key: str) -> pa.Table:
    """The sum of `interactions` for each value of a column."""
    sums = counts.group_by(key).aggregate([("interactions", "sum")])
    return sums.rename_columns({"interactions_sum": "interactions"})


def outcome_scale(outcomes: pa.ChunkedArray, settings: BoundsSettings) -> Scale:
    """The range of outcomes. Raises Unanswerable unless some are better and some worse."""
    lowest, highest = (end.as_py() for end in pc.min_max(outcomes).values())
    if lowest is None or lowest == highest:
        found = "no outcomes" if lowest is None else f"the same outcome, {lowest:g}, throughout"
        raise Unanswerable(
            f"Bounds need good and bad outcomes, and the interactions have {found}. Give them an "
            "`outcome` column with negatives too, such as ratings or clicked and not clicked."
        )
    low, high = settings.outcome_range or (lowest, highest)
    if not -np.inf < low <= lowest <= highest <= high < np.inf:
        raise Unanswerable(
            f"Outcomes run from {lowest:g} to {highest:g}, but bounds need them to be finite and "
            "within bounds.outcome_range. Correct the outcomes or that setting."
        )
    return low, high


def _ends(gamma: float, bounds: Interval, limits: Interval, manski: Interval) -> Row:
    names = ("gamma", "low", "high", "ci_low", "ci_high", "manski_low", "manski_high")
    return dict(zip(names, (gamma, *bounds, *limits, *manski), strict=True))
