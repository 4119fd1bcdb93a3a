"""The `bounds` command: does one item beat another, and how much confounding would undo that?"""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake.result import Result
from spillover_graphlib.lake.snapshot import Lake, Snapshot
from spillover_graphlib.schemas.bounds import OUTCOME_COUNTS
from spillover_graphlib.settings import Settings
from spillover_training.bounds.population import Pair, Population, Row, outcome_scale
from spillover_training.bounds.summary import summarise


def bounds(
    lake: Lake,
    settings: Settings,
    *,
    items: str | Sequence[str | int],
    user: str | int | None = None,
    group: str | None = None,
    name: str | None = None,
) -> Result:
    """Bound E[C(i) − C(j)] for a user, a group or everyone, from the last `recommend` run.

    A user's figures rest on that user's interactions alone. Those of their group, or of everyone,
    come apart, under the fact `wider`.
    """
    if user is not None and group is not None:
        raise InputError("Give --user or --group, not both.")
    asked = _two_items(items)
    snapshot, stored_range = _last_run(lake, name)
    counts = snapshot.read(OUTCOME_COUNTS, [field.name for field in OUTCOME_COUNTS.columns[:-2]])
    scale = stored_range
    if settings.bounds.outcome_range is not None:
        scale = outcome_scale(counts["outcome"], settings.bounds)
    item_ids = [_find(counts["item_id"], item, "item") for item in asked]
    if item_ids[0] == item_ids[1]:
        raise InputError(f"--items names {item_ids[0]!r} twice. Give two different items.")

    def compare(user: str | None, group: str | None) -> Row:
        key, value = ("user_group", group) if user is None else ("user_id", user)
        rows = counts if value is None else counts.filter(pc.field(key) == value)
        population = Population(rows, scale, settings.bounds.confidence, one_user=user is not None)
        first, second = map(population.item, item_ids)
        return Pair(first, second).row(settings.bounds.gamma) | {
            "user_id": user,
            "user_group": group,
            "interactions": int(population.activity.sum()),
            "users": len(population.activity),
            "items": [item.row(settings.bounds.gamma) for item in (first, second)],
            "outcome_range": list(scale),
            "confidence": settings.bounds.confidence,
        }

    if user is None:
        facts = compare(
            None, group if group is None else _find(counts["user_group"], group, "group")
        )
    else:
        user = _find(counts["user_id"], user, "user")
        own_group = pc.min(counts.filter(pc.field("user_id") == user)["user_group"]).as_py()
        facts = compare(user, own_group) | {"wider": compare(None, own_group)}
    return Result(summarise(facts), facts, snapshot)


def _two_items(items: str | Sequence[str | int]) -> Sequence[str | int]:
    asked = items.split(",") if isinstance(items, str) else list(items)
    if len(asked) != 2:
        raise InputError(f"--items takes two items, as in --items I,J; got {len(asked)}.")
    return asked


def _last_run(lake: Lake, name: str | None) -> tuple[Snapshot, tuple[float, float]]:
    commit = lake.last("recommend", name)
    if commit is None:
        called = "" if name is None else f" called {name!r}"
        raise InputError(
            f"The lake {lake.uri} has no recommend run{called}. Run `spillover recommend` first."
        )
    if "bounds_outcome_range" not in commit.facts:
        raise Unanswerable(commit.facts.get("bounds_declined", "That run kept no outcomes."))
    lowest, highest = commit.facts["bounds_outcome_range"]
    return lake.at(commit), (lowest, highest)


def _find(column: pa.ChunkedArray, asked: str | int, kind: str) -> str:
    """The value as stored: exactly as asked, else the only one alike but for case and `#`."""
    wanted = str(asked).strip()
    bare = wanted.removeprefix("#")
    for spelling in (wanted, bare, bare.casefold()):
        if pc.index(column, spelling).as_py() >= 0:
            return spelling
    known = pc.unique(column).drop_null()
    alike = known.filter(pc.equal(pc.utf8_lower(known), bare.lower()))
    if len(alike) == 1:
        return alike[0].as_py()
    fixes = {
        "item": "The table `item_bounds` lists the most used items.",
        "user": "Give a user_id from `outcome_counts`, or ask about the user's --group.",
        "group": f"Its groups: {', '.join(sorted(known[:1000].to_pylist())[:20]) or 'none'}.",
    }
    raise InputError(f"The run has no outcomes for the {kind} {wanted!r}. {fixes[kind]}")
