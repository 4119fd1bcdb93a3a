"""A comparison of two items in plain words."""

from collections.abc import Mapping
from typing import Any

Figures = Mapping[str, Any]


def summarise(facts: Figures) -> str:
    """What `spillover bounds` prints."""
    gamma = f"Hidden confounding up to Γ = {facts['gamma']:g}"
    figures = {
        "No hidden confounding": "unknown"
        if facts["estimate"] is None
        else _signed(facts["estimate"]),
        gamma: span(facts),
        f"  with sampling error ({facts['confidence'] * 100:g}%)": span(facts, "ci_"),
        "Any confounding (Manski)": span(facts, "manski_"),
    }
    width = max(map(len, figures))
    lowest, highest = facts["outcome_range"]
    lines = [
        f"Mean outcome ({lowest:g} to {highest:g}) under {facts['item_id']}, minus that under "
        f"{facts['other_item_id']}, for {_who(facts)}:",
        *(f"  {label:<{width}}  {figure}" for label, figure in figures.items()),
        verdict(facts),
        f"From {_many(facts['interactions'], 'interaction')}: "
        f"{'; '.join(map(_seen, facts['items']))}.",
        "The bounds are sharp: no narrower ones follow from these data and assumptions.",
    ]
    if (wider := facts.get("wider")) is not None:
        lines.append(
            f"For {_who(wider)}, which is not this user's own figure: {span(wider)} at "
            f"Γ = {wider['gamma']:g}; {span(wider, 'ci_')} with sampling error."
        )
    return "\n".join(lines)


def verdict(pair: Figures) -> str:
    """Which item is ahead, and how much confounding would undo that."""
    first, second = pair["item_id"], pair["other_item_id"]
    if pair["estimate"] is None:
        return "These data cannot order the two: an item with no outcome here could have any."
    if abs(pair["estimate"]) < 1e-12:
        return f"{first} and {second} have the same observed mean."
    leader, other = (first, second) if pair["estimate"] > 0 else (second, first)
    plain, sampled = pair["breakeven_gamma"], pair["ci_breakeven_gamma"]
    if sampled == 1:
        ignoring = "" if plain is None else f" Leaving chance aside, it lasts {_until(plain)}."
        return f"{leader} is ahead of {other}, but chance alone could explain that.{ignoring}"
    return f"{leader} beats {other} {_until(plain)}; with sampling error, {_until(sampled)}."


def span(figures: Figures, kind: str = "") -> str:
    return f"{_signed(figures[f'{kind}low'])} to {_signed(figures[f'{kind}high'])}"


def _signed(value: float) -> str:
    return f"{round(value, 12) + 0:+.3g}" if abs(value) < 100 else f"{value:+,.0f}"


def _until(gamma: float | None) -> str:
    return "at every Γ" if gamma is None else f"until Γ = {gamma:.2f}"


def _who(facts: Figures) -> str:
    if facts["user_id"] is not None:
        return f"user {facts['user_id']}"
    whom = "everyone" if facts["user_group"] is None else f"the group {facts['user_group']}"
    return f"{whom} ({_many(facts['users'], 'user')})"


def _seen(item: Figures) -> str:
    if item["estimate"] is None:
        return f"none with {item['item_id']} and a known outcome"
    return f"{item['interactions']:,} with {item['item_id']}, mean {item['estimate']:.4g}"


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
