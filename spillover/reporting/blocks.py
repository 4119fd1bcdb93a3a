"""What a part of the report is made of. Every string is plain text, which the page escapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Answer:
    """A finding for the top of the page."""

    finding: str
    """One plain sentence, with its interval."""
    trust: str
    """How far to trust it."""


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Grid:
    """A table of at most a few hundred rows, with its headings as column names."""

    title: str
    caption: str
    rows: pd.DataFrame


@dataclass(frozen=True)
class Tally:
    """A row of large counts, each under its name."""

    counts: Mapping[str, int]


@dataclass(frozen=True)
class Part:
    """One run's share of the report."""

    title: str
    blocks: Sequence[str | Chart | Grid | Tally]
    answers: Sequence[Answer] = ()
    methods: str = ""
    """A paragraph for a methods section, citing papers by author and title."""


def new_figure(height: float = 3.2) -> Figure:
    """An empty figure of the page's width; heights are in inches."""
    return Figure(figsize=(7.2, height), layout="constrained")
