"""Every study of a user's panel: that of all its units, and one for each group of `--by`."""

from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import OwnTable
from spillover_training.effects.diagnostics.selection import check_condition
from spillover_training.effects.findings import Findings, Row
from spillover_training.effects.from_tables import RowsWhere
from spillover_training.effects.panels.design import estimate_panel
from spillover_training.effects.panels.reading import read_panel
from spillover_training.effects.request import Request
from spillover_training.effects.verdict import compare_groups, inherit


def study_panel(
    table: OwnTable, settings: ReadSettings, request: Request, rows_where: RowsWhere | None
) -> tuple[dict[str, Findings], Row]:
    """The findings by study, and the run's facts."""
    if request.edges is not None:
        raise InputError(
            "The units table is a panel, and `effects` estimates no spillovers in a panel. Leave "
            "out --edges, keep one row for each id, or ask `spillover policy`."
        )
    if request.weights or request.probability:
        raise InputError(
            "The units table is a panel, whose estimators take neither --weights nor "
            "--probability. Leave that out, or keep one row for each id."
        )
    panel, groups, facts = read_panel(table, settings, request, rows_where)
    if not panel.seen.any():
        raise Unanswerable("No row has a treatment, an outcome and all covariates that vary.")
    vouched = request.covariates is not None
    whole = estimate_panel(panel.subset(panel.seen | panel.blank), vouched=vouched)
    check_condition(whole, facts["selects_on_outcome"])
    studies, declined = {"all": whole}, []
    if groups is not None:
        for label in groups.categories:
            try:
                part = estimate_panel(panel.subset(groups == label), vouched=vouched)
            except Unanswerable:
                declined.append(label)
            else:
                inherit(part, whole)
                studies["#all" if label == "all" else label] = part
        compare_groups(studies)
    return studies, facts | whole.facts | {"declined_studies": declined}
