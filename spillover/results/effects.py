"""The result of `effects`."""

from functools import partial
from html import escape
from typing import TYPE_CHECKING, Literal

from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.result import Result

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_PLOTTED = {
    "estimates": "effects",
    "event_study": "event_study",
    "group_time": "group_time_effects",
    "balance": "balance",
    "overlap": "overlap",
    "sensitivity": "sensitivity",
}
"""The table that each plot is drawn from."""


class EffectsResult(Result):
    """A `Result` that also gives its estimates as a data frame, as plots and as a paper's table."""

    def tidy(self) -> "pd.DataFrame":
        """A row for each estimate. The study `all` comes first, and each study's headline."""
        rows = self["effects"].drop(columns=["run_name", "run_id"])
        rows = rows.assign(part=rows["study"] != "all", other=~rows["headline"])
        rows = rows.sort_values(["part", "study", "other", "estimator", "estimand"])
        rows.insert(0, "outcome", self.facts["outcome"])
        rows.insert(0, "treatment", self.facts["treatment"])
        return rows.drop(columns=["part", "other"]).reset_index(drop=True)

    def plot(self, kind: str = "estimates", study: str = "all") -> "Figure":
        """One of the report's charts, as a Matplotlib figure."""
        from spillover.reporting.figures import house_style

        if kind not in _PLOTTED:
            raise InputError(f"There is no plot {kind!r}. The plots: {', '.join(_PLOTTED)}.")
        if study not in (studies := sorted(set(self["effects"]["study"]))):
            raise InputError(f"There is no study {study!r}. The studies: {', '.join(studies)}.")
        if (rows := self._rows(kind, study)).empty:
            others = ", ".join(other for other in _PLOTTED if len(self._rows(other, study)))
            raise InputError(f"This study has no plot {kind!r}. Its plots: {others}.")
        with house_style():
            figure = self._draw(kind, rows)
        # A notebook draws a figure by itself only once pyplot has been used.
        vars(figure)["_repr_svg_"] = partial(_as_svg, figure)
        return figure

    def table(
        self, format: Literal["markdown", "latex"] = "markdown", *, digits: int | None = None
    ) -> str:
        """The headlines as a regression table. `spillover.effects_table` joins several results."""
        from spillover.results.regression_table import effects_table

        return effects_table(self, format, digits=digits)

    def _repr_html_(self) -> str:
        import pandas as pd

        from spillover.results.regression_table import NOTE, table_cells

        paragraphs = [f"<p>{escape(line)}</p>" for line in self.summary.splitlines()]
        table = pd.concat(table_cells({"": self})).to_html(border=0)
        # The classes keep MathJax from reading dollar signs as formulas.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{"".join(paragraphs[:2])}{table}'
            f"<p><small>{NOTE}</small></p>{''.join(paragraphs[2:])}</div>"
        )

    def _rows(self, kind: str, study: str) -> "pd.DataFrame":
        rows = self[_PLOTTED[kind]]
        if kind == "sensitivity":
            rows = rows.query("method == 'tan' and estimand == 'ate'").sort_values("strength")
        return rows[rows["study"] == study]

    def _draw(self, kind: str, rows: "pd.DataFrame") -> "Figure":
        from spillover.reporting.sections import effect_charts, panel_charts

        outcome, is_panel = self.facts["outcome"], self.facts["design"] == "panel"
        match kind:
            case "estimates":
                charts = panel_charts if is_panel else effect_charts
                return charts.estimator_forest(rows.sort_values(["estimator", "estimand"]), outcome)
            case "event_study":
                charts = panel_charts if is_panel else effect_charts
                return charts.event_study(rows.sort_values("event_time"), outcome)
            case "group_time":
                return panel_charts.cohort_paths(rows, outcome)
            case "balance":
                return effect_charts.love_plot(rows)
            case "overlap":
                return effect_charts.overlap_plot(rows.sort_values("propensity_from"))
        return effect_charts.sensitivity_curve(rows)


def _as_svg(figure: "Figure") -> str:
    from spillover.reporting.figures import house_style, to_svg

    with house_style():
        return to_svg(figure).decode()
