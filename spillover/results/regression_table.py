"""Results side by side, as papers show regressions, in Markdown or LaTeX."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import pandas as pd

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.result import Result

NOTE = "Standard errors are in parentheses, and 95% intervals in brackets."
_ON_A_GRAPH = {"direct": "Direct effect", "spillover": "Spillover", "total": "Total effect"}
_ESTIMATORS = {"cross_fitted_aipw": "Cross-fitted AIPW", "imputation": "Imputation"}
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    # After a line break, LaTeX would take a bracket or a star for an option.
    | {mark: f"{{{mark}}}" for mark in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
    }
)


def effects_table(
    results: Result | Sequence[Result] | Mapping[str, Result],
    format: Literal["markdown", "latex"] = "markdown",
    *,
    digits: int | None = None,
) -> str:
    """A table of headlines with a column for each study. A dictionary's keys head the columns.

    `digits` is the number of decimals. By default a standard error shows two significant digits.
    """
    if format not in ("markdown", "latex"):
        raise InputError(f"A table's format is markdown or latex; got {format!r}.")
    if digits is not None and digits not in range(16):
        raise InputError(f"digits is a number of decimals, from 0 to 15; got {digits!r}.")
    effects, about = table_cells(results, digits)
    return (_latex if format == "latex" else _markdown)(effects, about)


def table_cells(
    results: Result | Sequence[Result] | Mapping[str, Result], digits: int | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of estimates and those that describe the studies, as plain text."""
    if not isinstance(results, Mapping):
        several = results if isinstance(results, Iterable) else [results]
        results = {f"({number})": result for number, result in enumerate(several, 1)}
    if not results or not all("estimator" in getattr(r, "facts", ()) for r in results.values()):
        raise InputError("A table needs one or more results of `spillover.effects`.")
    headings, estimates, descriptions = [], [], []
    for name, result in results.items():
        effects, checks = result["effects"], result["checks"]
        studies = sorted(set(effects["study"]), key=lambda study: (study != "all", study))
        for study in studies:
            rows = effects[effects["study"] == study]
            failed = checks[(checks["study"] == study) & checks["passed"].eq(False)]["check"]
            headings.append(f"{name} {study}" if len(studies) > 1 else str(name))
            estimates.append(_estimates(result, rows, digits))
            descriptions.append(_description(result, rows, failed))
    top, bottom = (pd.DataFrame(part, headings).T.fillna("") for part in (estimates, descriptions))
    return top.rename(lambda key: "" if key[2] else key[1]), bottom


def _estimates(
    result: Result, rows: pd.DataFrame, digits: int | None
) -> dict[tuple[str, str, int], str]:
    """Three lines for each effect. A study whose design failed its checks shows no number."""
    treatment, leading = result.facts["treatment"], rows[rows["headline"]]
    if leading.empty:
        return {("headline", treatment, 0): "no headline"} | {
            ("headline", treatment, line): "" for line in (1, 2)
        }
    shown = [("headline", treatment, leading.iloc[0])]
    if not result.facts.get("confounded"):
        on_graph = rows.set_index("estimand")
        shown += [
            (k, label, on_graph.loc[k]) for k, label in _ON_A_GRAPH.items() if k in on_graph.index
        ]
    cells = {}
    for kind, label, row in shown:
        error = row["standard_error"]
        needed = max(0, 1 - math.floor(math.log10(error))) if error > 0 else 3
        value, error, low, high = (
            f"{row[column]:z,.{needed if digits is None else digits}f}".replace("-", "−")
            for column in ("estimate", "standard_error", "ci_low", "ci_high")
        )
        for line, text in enumerate((value, f"({error})", f"[{low}, {high}]")):
            cells[kind, label, line] = text
    return cells


def _description(result: Result, rows: pd.DataFrame, failed: Iterable[str]) -> dict[str, str]:
    about = {"Outcome": result.facts["outcome"]}
    about |= dict.fromkeys(("Estimand", "Estimator", "Units", "Treated units"), "")
    for row in rows[rows["headline"]].itertuples():
        about["Estimand"] = row.estimand.upper()
        about["Estimator"] = _ESTIMATORS.get(row.estimator, row.estimator.replace("_", " "))
        about |= {"Units": f"{row.units:,}", "Treated units": f"{row.treated_units:,}"}
    if periods := result.facts.get("periods"):
        about["Periods"] = f"{periods:,}"
    return about | {"Failed checks": ", ".join(sorted(failed)).replace("_", " ") or "none"}


def _lines(rows: pd.DataFrame) -> list[list[str]]:
    return [[" ".join(cell.split()) for cell in row] for row in rows.itertuples()]


def _heading(rows: pd.DataFrame) -> list[str]:
    return ["", *(" ".join(name.split()) for name in rows.columns)]


def _markdown(effects: pd.DataFrame, about: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"[\\`*_{}\[\]<>|&$~^@]", r"\\\g<0>", cell) for cell in cells)
        return f"| {' | '.join(escaped)} |"

    rule = "|:--|" + ":-:|" * len(effects.columns)
    body = map(line, _lines(effects) + _lines(about))
    return "\n".join([line(_heading(effects)), rule, *body, "", NOTE, ""])


def _latex(effects: pd.DataFrame, about: pd.DataFrame) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(_LATEX) for cell in cells) + r" \\"

    width = len(effects.columns)
    lines = [rf"\begin{{tabular}}{{l{'c' * width}}}", r"\hline"]
    for rows in ([_heading(effects)], _lines(effects), _lines(about)):
        lines += [*map(line, rows), r"\hline"]
    note = rf"\multicolumn{{{width + 1}}}{{l}}{{\footnotesize {NOTE.translate(_LATEX)}}}"
    return "\n".join([*lines, note, r"\end{tabular}", ""])
