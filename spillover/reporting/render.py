"""Chapters as HTML. The page has no script, and its policy lets it load nothing."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape

from spillover.reporting import text
from spillover.reporting.chapters import Chapter
from spillover.reporting.figures import to_svg
from spillover_graphlib.lake.commit import Commit


def render(title: str, last: Commit, chapters: Sequence[Chapter]) -> bytes:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "svg_uri": lambda figure: _uri("image/svg+xml", to_svg(figure)),
        "csv_uri": lambda rows: _uri("text/csv;charset=utf-8", text.to_csv(rows)),
        "columns": _columns,
        "slug": lambda words: "-".join(re.findall("[a-z0-9]+", words.lower()))[:60] or "part",
        "prose": _prose,
        "wraps": lambda cell: len(cell) > (24 if re.search(r"\s", cell) else 40),
    }
    style = _asset("page.css")
    methods = dict.fromkeys(c.part.methods for c in chapters if c.part and c.part.methods)
    page = environment.from_string(_asset("page.html")).render(
        title=title,
        last=last,
        chapters=chapters,
        methods=list(methods),
        style=Markup(style),
        style_hash=b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
    return text.xml_safe(page).encode()


def _asset(name: str) -> str:
    return files("spillover.reporting").joinpath(name).read_text("utf-8")


def _uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def _columns(rows: pd.DataFrame) -> list[dict[str, Any]]:
    shown = [(str(heading), text.cells(column)) for heading, column in rows.items()]
    return [
        {"heading": heading, "cells": cells, "numeric": text.is_numeric(cells)}
        for heading, cells in shown
    ]


def _prose(words: str) -> Markup:
    """Escaped text, with true minus signs, and what stands between backticks set as code."""
    words = re.sub(r"(?<=\s)-(?=[\d,]+\.\d)", "−", words)
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(words))))
