"""The report's part on which item leads, and how much hidden confounding would undo the lead."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from spillover.reporting.blocks import Chart, Grid, Part, new_figure
from spillover.reporting.figures import FAINT, INK, PALE, PALETTE
from spillover_graphlib.lake.commit import Commit
from spillover_graphlib.lake.snapshot import Snapshot
from spillover_graphlib.schemas.bounds import ITEM_BOUNDS, PAIR_BOUNDS
from spillover_training.bounds.summary import Figures, verdict

_SHOWN_PAIRS, _SHOWN_GROUPS = 10, 100
_METHODS = (
    "Differences between items in mean outcome were bounded with no assumption on confounding "
    "(Manski, “Nonparametric Bounds on Treatment Effects”) and under a marginal sensitivity model "
    "(Tan, “A Distributional Approach for Causal Inference Using Propensity Scores”), in which "
    "hidden causes change the odds of choosing an item, against all others, by a factor of at most "
    "Γ = {gamma:g}. Sampling error was added through {confidence} Clopper–Pearson limits, with "
    "Kish's effective sample size over users."
)


def part(snapshot: Snapshot, commit: Commit) -> Part | None:
    """The bounds that a `recommend` run stored; None if it had no pair of items with outcomes."""
    pairs = snapshot.read(PAIR_BOUNDS).to_pylist()
    overall = [pair for pair in pairs if pair["user_group"] is None]
    if not overall:
        return None
    items = snapshot.read(ITEM_BOUNDS).to_pandas()
    items = items[items["user_group"].isna()]
    items = items.sort_values(["interactions", "item_id"], ascending=[False, True])
    busiest = set(items["item_id"][:2])
    main = [pair for pair in pairs if {pair["item_id"], pair["other_item_id"]} == busiest]
    main.sort(key=lambda pair: (pair["user_group"] is not None, pair["user_group"]))
    overall.sort(key=_firmest_first)
    gamma = main[0]["gamma"]
    confidence = f"{commit.settings['bounds']['confidence'] * 100:g}%"
    is_tweets = "tweets" in commit.inputs
    outcome = "Share of tweets with positive sentiment" if is_tweets else "Mean outcome"
    blocks: list[str | Chart | Grid] = [
        "People choose their items, so a better outcome may come from the chooser and not the "
        "item. Γ is the factor by which such hidden causes change the odds of a choice; 1 means "
        f"there are none. Of the two most used items: {verdict(main[0])}",
        Chart(
            "Mean outcome if every interaction had been with one item",
            f"The most used items. Dots are observed means; sampling error is at {confidence}.",
            _item_chart(items.sort_values("estimate", kind="stable"), gamma, outcome),
        ),
        Grid(
            "The leads that are hardest to explain away",
            f"The firmest of {len(overall)} pairs; the limits do not allow for that selection. "
            "Break-even is the Γ at which the bounds reach zero, and blank if they never do.",
            _pair_rows(overall[:_SHOWN_PAIRS], gamma).drop(columns="Group"),
        ),
    ]
    if len(main) > 1:
        caption = "Each figure is an average over the group's interactions, and no one user's."
        if len(main) > 1 + _SHOWN_GROUPS:
            caption += f" The table `bounds` has all {len(main) - 1:,} groups."
        rows = _pair_rows(main[1 : 1 + _SHOWN_GROUPS], gamma)
        blocks.append(Grid("The two most used items, by group", caption, rows))
    methods = _METHODS.format(gamma=gamma, confidence=confidence)
    return Part("Could hidden confounding reorder the items?", blocks, methods=methods)


def _firmest_first(pair: Figures) -> tuple[object, ...]:
    """A lead without a break-even lasts under any Γ."""
    strengths = (-(pair[key] or np.inf) for key in ("ci_breakeven_gamma", "breakeven_gamma"))
    return *strengths, pair["item_id"], pair["other_item_id"]


def _item_chart(items: pd.DataFrame, gamma: float, outcome: str) -> Figure:
    figure = new_figure(1.2 + 0.27 * len(items))
    axes = figure.subplots()
    rows = np.arange(len(items))
    for kind, colour, label in (
        ("manski_", FAINT, "Any confounding"),
        ("ci_", PALE, "With sampling error"),
        ("", PALETTE[0], f"Up to Γ = {gamma:g}"),
    ):
        low, high = items[f"{kind}low"], items[f"{kind}high"]
        axes.barh(
            rows, high - low, 0.7 if kind == "manski_" else 0.4, low, color=colour, label=label
        )
    axes.plot(items["estimate"], rows, "o", color="white", markeredgecolor=INK, clip_on=False)
    axes.set_yticks(
        rows, [name if len(name) < 28 else f"{name[:26]}…" for name in items["item_id"]]
    )
    axes.use_sticky_edges = False
    axes.margins(0.02)
    axes.set_xlabel(outcome)
    figure.legend(loc="outside upper center", ncols=3, reverse=True)
    return figure


def _pair_rows(pairs: list[Figures], gamma: float) -> pd.DataFrame:
    at = f"at Γ\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{gamma:g}"
    headings = {
        "user_group": "Group",
        "item_id": "Ahead",
        "other_item_id": "Behind",
        "estimate": "Lead",
        "low": f"Low {at}",
        "high": f"High {at}",
        "breakeven_gamma": "Break-even Γ",
        "ci_breakeven_gamma": "With sampling error",
    }
    return pd.DataFrame(pairs)[list(headings)].rename(columns=headings)
