"""The one look of every chart, and charts as SVG."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib import ticker
from matplotlib.figure import Figure

from spillover.reporting.text import xml_safe

INK, MUTED, FAINT, PALE = "#1f2933", "#5f6b78", "#e3e7eb", "#a9cdd9"
PALETTE = ("#1f6f8b", "#d9822b", "#5b9a68", "#b5485d", "#7d6bb0", "#8a96a3", "#c2a632", "#5fb3c9")

_STYLE: dict[str, Any] = {
    # Text stays text: `$AAPL` is no formula, and the browser shapes scripts such as Devanagari.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "spillover",
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "font.size": 9.5,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b4bcc5",
    "axes.labelcolor": MUTED,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "text.color": INK,
    "xtick.color": "#b4bcc5",
    "ytick.color": "#b4bcc5",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "grid.color": FAINT,
    "legend.frameon": False,
    "lines.markersize": 5,
    "savefig.dpi": 200,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Figures must be both made and saved inside this."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Matplotlib only measures the text; the reader's fonts draw it.
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from font|Matplotlib currently does not"
        )
        yield


def to_svg(figure: Figure) -> bytes:
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        # Logarithmic axes label themselves with formulas, which are switched off.
        if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
        if isinstance(axis.get_minor_formatter(), ticker.LogFormatterMathtext):
            low, high = sorted(axis.get_view_interval())
            narrow = high < 10 * low
            axis.set_minor_formatter("{x:,.10g}" if narrow else "")
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    text = svg.getvalue()
    return xml_safe(text[text.index("<svg") :]).encode()
