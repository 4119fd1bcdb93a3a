"""One study of a panel: its estimates, its event study and its checks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spillover_graphlib.cores import together
from spillover_graphlib.errors import Unanswerable
from spillover_training.effects.findings import WITHIN, Findings, Row, figure
from spillover_training.effects.panels import group_time
from spillover_training.effects.panels.group_time import Scope
from spillover_training.effects.panels.panel import FEWEST, Average, Panel
from spillover_training.effects.panels.two_way import TwoWayFit
from spillover_training.effects.verdict import THIN, conclude
from spillover_training.stats.intervals import Estimate

UNADJUSTED = f"{WITHIN}_without_varying"
MOST_CELLS = 10_000
"""With more cohorts times periods, the group-time effects are left out."""
_LEAST_FREEDOM = 0.999
"""If one side is worth fewer than two clusters, nothing shows its noise."""
_CHANCE = 0.005
"""How often a check may fire on a sound study."""


def estimate_panel(panel: Panel, *, vouched: bool) -> Findings:
    """`vouched` says that the user named the covariates, and so denies that they are effects."""
    cohorts = np.unique(panel.start[panel.dated & (panel.start < len(panel.times))])
    estimators = [group_time.NOT_YET, group_time.NEVER]
    estimators += [group_time.CROSS_SECTIONS] * (not panel.seen.all() and not panel.has_covariates)
    too_many = len(cohorts) * len(panel.times) > MOST_CELLS
    findings, *others = together(
        partial(imputation_study, panel, vouched=vouched),
        *(partial(group_time_study, panel, name) for name in estimators if not too_many),
    )
    for other in others:
        findings.merge(other)
    findings.facts["too_many_cells"] = too_many
    return findings


def imputation_study(panel: Panel, *, vouched: bool = True) -> Findings:
    """The headline and its checks. It uses every row, so it suits any pattern of missing rows."""
    findings = Findings(panel.start < len(panel.times))
    baseline, treated = panel.seen & ~panel.treated, panel.seen & panel.treated
    _require_changes(panel, baseline, treated)
    fit = TwoWayFit(panel, baseline)
    used = fit.can_impute & treated
    if panel.count(used.any(axis=0)) < FEWEST:
        raise Unanswerable(
            f"Too few treated units can be compared with untreated ones. That takes {FEWEST} "
            f"{_kind(panel)} that are still untreated in the same period"
            + (
                ", one more unit for each column of fixed covariates, and the same categories on "
                "both sides. Name fewer with --covariates."
                if panel.has_covariates
                else ". Add units that were treated later or never."
            )
        )
    average = fit.gap(*np.nonzero(used))
    effect = _record(findings, panel, WITHIN, Scope(), average)
    if effect.freedom <= _LEAST_FREEDOM:
        raise Unanswerable(
            f"One of the {_kind(panel)} holds most of the treated or the untreated rows, so chance "
            "cannot be told from an effect. Add data, or leave it out with --where."
        )
    lags = list(_by_event_time(panel, fit, used))
    del fit
    leads = _check_trend(findings, panel, baseline, average.rows > 0, effect)
    for since, part in [*leads, *lags]:
        _record(findings, panel, WITHIN, Scope(event_time=since), part)
    if len(panel.varying):
        _check_varying(findings, panel, baseline, used, average, vouched)
    if panel.blank.any():
        _check_blanks(findings, panel)
    _check_size(findings, panel, average, int(np.count_nonzero(treated)))

    findings.facts |= {
        "design": "panel",
        "units": len(panel.start),
        "periods": len(panel.times),
        "rows": int(np.count_nonzero(panel.seen)),
        "treated_units": int(np.count_nonzero(average.rows)),
        "treated_rows": int(average.rows.sum()),
        "always_treated": int(np.count_nonzero(~baseline.any(axis=0))),
        "undated_units": int(np.count_nonzero(~panel.dated & (average.rows > 0))),
    }
    conclude(findings, is_tweets=False)
    return findings


def group_time_study(panel: Panel, estimator: str) -> Findings:
    findings = Findings(panel.start < len(panel.times))
    for scope, average in group_time.group_time_effects(panel, estimator):
        _record(findings, panel, estimator, scope, average)
    return findings


def _kind(panel: Panel) -> str:
    return "units" if panel.cluster is None else "clusters"


def _require_changes(panel: Panel, baseline: np.ndarray, treated: np.ndarray) -> None:
    changes = np.logical_and(baseline.any(axis=0), treated.any(axis=0))
    if not changes.any():
        raise Unanswerable(
            "No unit has an outcome both before and after its treatment began. In a panel, the "
            "treatment must be 0 in a unit's earlier rows and 1 from its start, or hold the time "
            "of that start."
        )
    if (changing := panel.count(changes)) < FEWEST:
        raise Unanswerable(
            f"The treatment begins in only {changing} of the {_kind(panel)}, and an interval needs "
            f"at least {FEWEST}. With fewer, chance cannot be told from an effect."
        )


def _record(
    findings: Findings, panel: Panel, estimator: str, scope: Scope, average: Average
) -> Estimate:
    """Add a row to the table that this scope belongs in."""
    estimate, units = panel.interval(average), int(np.count_nonzero(average.rows))
    row: Row = {"estimator": estimator, "estimate": estimate.value}
    if estimate.freedom > _LEAST_FREEDOM:
        row |= {"ci_low": estimate.low, "ci_high": estimate.high}
        row["standard_error"] = estimate.standard_error
    if scope.cohort is not None or scope.period is not None:
        cohort, time = (None if at is None else str(panel.times[at]) for at in scope[:2])
        place = {"cohort": cohort, "time": time, "event_time": scope.event_time}
        findings.group_time_effects.append(row | place | {"treated_units": units})
    elif scope.event_time is not None:
        findings.event_study.append(row | {"event_time": scope.event_time, "units": units})
    else:
        findings.estimates[estimator, scope.estimand] = estimate
        row |= {
            "estimand": scope.estimand,
            "units": int(np.count_nonzero((average.influence != 0) | (average.rows > 0))),
            "treated_units": units,
            "effective_treated": panel.effective(average.rows),
            "effective_controls": float(average.controls),
        }
        findings.effects.append(row | {"headline": False})
    return estimate


def _by_event_time(panel: Panel, fit: TwoWayFit, rows: np.ndarray) -> Iterator[tuple[int, Average]]:
    units = np.flatnonzero(panel.dated & rows.any(axis=0))
    start, periods = panel.start[units], len(rows)
    for since in range(1 - periods, periods):
        inside = (start >= -since) & (start < periods - since)
        period, unit = start[inside] + since, units[inside]
        if (chosen := rows[period, unit]).any():
            yield since, fit.gap(period[chosen], unit[chosen])


def _check_trend(
    findings: Findings, panel: Panel, baseline: np.ndarray, treated: np.ndarray, effect: Estimate
) -> list[tuple[int, Average]]:
    """Pretend that the `treated` units [N] began halfway through their untreated rows.

    Liu, Wang and Xu, "A Practical Guide to Counterfactual Estimators for Causal Inference with
    Time-Series Cross-Sectional Data". Returns the gaps by event time, which should be zero.
    """
    ranks = baseline.cumsum(axis=0, dtype=np.int16)
    later = baseline & treated & (ranks > (ranks[-1] + 1) // 2)
    fit = TwoWayFit(panel, baseline & ~later)
    later &= fit.can_impute
    leads = list(_by_event_time(panel, fit, later))
    if panel.count(later.any(axis=0)) < FEWEST:
        detail = "Too few units were seen twice before their treatment to test for a trend."
        findings.check("no_earlier_trend", None, detail)
        return leads
    # A slow drift shows best in all these rows together, and anticipation in a single period.
    whole = fit.gap(*np.nonzero(later))
    tests = [("in the later half of their untreated periods", panel.interval(whole), 2)]
    tests += [
        (f"at event time {since}", panel.interval(part), 2 * len(leads))
        for since, part in leads
        if panel.count(part.rows) >= FEWEST
    ]
    failed = [test for test in tests if test[1].refutes(effect, _CHANCE / test[2])]
    when, gap, _ = (failed or tests)[0]
    findings.check(
        "no_earlier_trend",
        not failed,
        f"Before their treatment, units had {'already' if failed else 'not clearly'} moved apart "
        f"from the others: {when}, the gap is {figure(gap)}.",
    )
    return leads


def _check_varying(
    findings: Findings,
    panel: Panel,
    baseline: np.ndarray,
    used: np.ndarray,
    adjusted: Average,
    vouched: bool,
) -> None:
    """A covariate that moves with the treatment may be a confounder, or one of its effects."""
    plain = TwoWayFit(replace(panel, varying=panel.varying[:0]), baseline).gap(*np.nonzero(used))
    without = _record(findings, panel, UNADJUSTED, Scope(), plain)
    if vouched:
        return
    change = adjusted.value - plain.value, adjusted.influence - plain.influence
    shift = panel.interval(Average(*change, adjusted.rows, adjusted.controls))
    moved = shift.refutes(without, _CHANCE) and abs(shift.value) > without.standard_error / 2
    detail = f"Adjusting for the covariates that vary moves the estimate by {figure(shift)}."
    if moved:
        detail += (
            " That is right if they only coincide with the treatment, and wrong if it changes "
            "them. Name with --covariates those that it cannot change."
        )
    findings.check("covariates_unmoved", not moved, detail)


def _check_blanks(findings: Findings, panel: Panel) -> None:
    """Estimate the treatment's effect on having an outcome, as a percentage."""
    listed = panel.seen | panel.blank
    fit = TwoWayFit(replace(panel, outcome=100.0 * panel.blank), listed & ~panel.treated)
    gap = panel.interval(fit.gap(*np.nonzero(fit.can_impute & listed & panel.treated)))
    fails = gap.p_value < _CHANCE and abs(gap.value) > 1
    findings.check(
        "missing_outcomes",
        not fails,
        f"The outcome is blank in {np.count_nonzero(panel.blank):,} rows. With the treatment, the "
        f"percentage of blanks changes by {figure(gap)}."
        + " The estimate is biased if the rows that go missing have unusual changes."
        * fails,
    )


def _check_size(findings: Findings, panel: Panel, average: Average, treated_rows: int) -> None:
    share = average.rows.sum() / treated_rows
    findings.check(
        "overlap",
        share >= 0.5,
        f"{share:.0%} of the treated rows can be compared with an earlier row of their own unit "
        "and with untreated units in their period.",
    )
    size = min(panel.effective(average.rows), average.controls)
    findings.check(
        "sample_size",
        size >= THIN or None,
        f"The smaller side of the comparison is worth {size:,.0f} independent {_kind(panel)}.",
    )
