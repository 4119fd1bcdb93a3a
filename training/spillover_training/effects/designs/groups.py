"""The average effect within groups of units, with intervals.

Each is a coefficient of the best linear projection of the effect on the groups' indicators, from
doubly robust scores (Semenova and Chernozhukov, "Debiased Machine Learning of Conditional Average
Treatment Effects and Other Causal Functions").
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from spillover_training.data.design import is_quantity
from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.designs.contrasts import aipw
from spillover_training.effects.findings import Row
from spillover_training.effects.study import LEAST_AUTHORS, count_authors

PREDICTED = "(predicted effect)"
_FIFTHS = "lowest fifth", "second fifth", "middle fifth", "fourth fifth", "highest fifth"
_FEW_VALUES = 5
"""A number with more values than this is cut into thirds."""
_MOST_CATEGORIES = 60


def group_effects(analysis: Analysis, covariates: pd.DataFrame) -> list[Row]:
    """Rows for the fifths of the predicted effect, and for the groups of each covariate [n].

    A group with too few authors in an arm has no row.
    """
    included = analysis.overlap.included
    groupings = {PREDICTED: _by_prediction(analysis)}
    groupings |= {str(name): _by_value(column) for name, column in covariates.items()}
    return [
        {"grouping": name, "position": position, "group": label, **row}
        for name, groups in groupings.items()
        for position, (label, rows) in enumerate(_members(groups, included), 1)
        if (row := _effect(analysis, rows))
    ]


def _by_prediction(analysis: Analysis) -> pd.Categorical:
    """Ranked within folds, so that no unit's group depends on its own fold's outcomes."""
    study, held_out = analysis.study, analysis.blend.outcome.held_out
    effects, codes = held_out[:, 1] - held_out[:, 0], np.full(len(study), -1)
    for fold in np.flatnonzero(np.bincount(study.fold[analysis.overlap.included])):
        rows = np.flatnonzero(analysis.overlap.included & (study.fold == fold))
        cuts = np.quantile(effects[rows], np.arange(1, len(_FIFTHS)) / len(_FIFTHS))
        codes[rows] = np.searchsorted(cuts, effects[rows])
    return pd.Categorical.from_codes(codes, _FIFTHS)


def _by_value(column: pd.Series) -> pd.Categorical:
    is_date = pd.api.types.is_datetime64_any_dtype(column)
    if not is_quantity(column) or all(
        part.nunique() <= _FEW_VALUES for part in (column.head(99), column)
    ):
        return pd.Categorical(column)
    cuts = column.quantile([1 / 3, 2 / 3], interpolation="lower").drop_duplicates()
    words = [f"{cut:%Y-%m-%d}" if is_date else f"{cut:.6g}" for cut in cuts]
    labels = [f"up to {words[0]}", *[f"over {words[0]}, up to {words[-1]}"] * (len(cuts) - 1)]
    codes = np.where(column.isna(), -1, sum((column > cut).fillna(False) for cut in cuts))
    return pd.Categorical.from_codes(codes.astype(int), [*labels, f"over {words[-1]}"])


def _members(groups: pd.Categorical, among: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    codes = np.where(among, groups.codes, -1)
    present = np.flatnonzero(np.bincount(codes + 1)[1:])
    for code in present if 1 < len(present) <= _MOST_CATEGORIES else ():
        label = groups.categories[code]
        yield (
            f"{label:.15g}" if isinstance(label, float) else str(label),
            np.flatnonzero(codes == code),
        )


def _effect(analysis: Analysis, rows: np.ndarray) -> Row | None:
    dependence, treated = analysis.dependence.subset(rows), analysis.study.treated[rows]
    if min(count_authors(dependence.author[arm]) for arm in (treated, ~treated)) < LEAST_AUTHORS:
        return None
    predictions, propensity = analysis.blend.adjustment.held_out, analysis.overlap.propensity
    estimate = dependence.interval(aipw(analysis.study, predictions, propensity, rows=rows))
    return {
        "estimate": estimate.value,
        "ci_low": estimate.low,
        "ci_high": estimate.high,
        "standard_error": estimate.standard_error,
        "units": len(rows),
        "treated_units": int(treated.sum()),
    }
