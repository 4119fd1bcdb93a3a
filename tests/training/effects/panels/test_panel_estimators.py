from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.panel_coverage import run
from benchmarks.panel_worlds import World
from spillover_training.effects.panels.design import group_time_study, imputation_study
from spillover_training.effects.panels.group_time import NOT_YET
from spillover_training.effects.panels.two_way import TwoWayFit
from spillover_training.effects.within.imputation import Imputation


def draw(seed=0, **options):
    return World(**options).draw(np.random.default_rng(seed))[0]


@given(
    seed=st.integers(0, 999),
    fixed=st.integers(0, 2),
    varying=st.booleans(),
    missing=st.sampled_from([0, 0.25]),
    never=st.sampled_from([0, 0.5]),
)
def test_imputation_equals_least_squares_on_dummies(seed, **options):
    panel = draw(seed, units=45, **options)
    baseline = panel.seen & ~panel.treated
    fit = TwoWayFit(panel, baseline)
    used = fit.can_impute & panel.seen
    assume(used.any())
    found = fit.gap(*np.nonzero(used))

    period, unit = np.indices(baseline.shape).reshape(2, -1)
    periods = np.eye(len(baseline))[period]
    slopes = [periods * x[unit, None] for x in panel.fixed.T]
    x = np.column_stack([np.eye(45)[unit], periods, *slopes, *(v.ravel() for v in panel.varying)])
    y, base, rows = panel.outcome.ravel(), baseline.ravel(), used.ravel()
    solver = np.linalg.pinv(x[base], 1e-10)
    assert x[rows] @ solver @ x[base] == pytest.approx(x[rows], abs=1e-6)
    errors = y - x @ solver @ y[base]
    assert found.value == pytest.approx(errors[rows].mean())
    own = np.bincount(unit[rows], errors[rows] - found.value, 45) / rows.sum()
    drawn = np.bincount(unit[base], x[rows].mean(axis=0) @ solver * errors[base], 45)
    inflation = 1 + options["fixed"] / found.controls
    assert found.influence == pytest.approx(own - drawn * inflation, abs=1e-8)


def test_imputation_on_a_grid_equals_that_of_tweets():
    panel = draw(missing=0.2)
    period, unit = np.nonzero(panel.seen)
    sparse = Imputation(unit, period, panel.outcome[panel.seen], ~panel.treated[panel.seen])
    found = imputation_study(panel)
    assert found.facts["estimate"] == pytest.approx(sparse.gap(sparse.can_impute).value)


@pytest.mark.parametrize("options", [{}, {"fixed": 2, "varying": True, "missing": 0.1}])
def test_levels_of_units_and_periods_change_nothing(options):
    panel, rng = draw(**options), np.random.default_rng(1)
    levels = 100 * rng.normal(size=300) + 100 * rng.normal(size=(8, 1))
    shifted = replace(panel, outcome=panel.outcome + levels)
    for study in (imputation_study, lambda each: group_time_study(each, NOT_YET)):
        for row, other in zip(study(panel).effects, study(shifted).effects, strict=True):
            assert row == pytest.approx(other)


def test_intervals_cover_with_covariates_and_missing_rows():
    world = World(fixed=1, varying=True, missing=0.1, periods=6, cohorts=(3, 4))
    results = np.array([run(world, seed) for seed in range(60)])
    truth, estimate, low, high = results[:, :3].transpose(2, 0, 1)
    truth = truth.mean(axis=0)
    assert ((low < truth) & (truth < high)).mean(axis=0).min() > 0.85
    assert estimate.mean(axis=0) == pytest.approx(truth, abs=0.12)
    assert results[:, 3, 0].sum() <= 2


@pytest.mark.parametrize("never", [0.35, 0])
def test_an_earlier_trend_takes_the_headline(never):
    panel = draw(units=1000, never=never)
    drift = 0.3 * np.arange(8)[:, None] * (panel.start < 6)
    found = imputation_study(replace(panel, outcome=panel.outcome + drift))
    assert found.facts["refuted_by"] == ["no_earlier_trend"]
    assert not found.effects[0]["headline"]


def test_anticipation_takes_the_headline():
    panel = draw(units=1000)
    early = (np.arange(8)[:, None] == panel.start - 1) * 0.5
    assert imputation_study(replace(panel, outcome=panel.outcome + early)).facts["estimate"] is None


def test_a_cohort_of_one_has_an_estimate_and_no_interval():
    panel = draw()
    panel.start[np.argmax(panel.start)] = 7
    cells = group_time_study(panel, NOT_YET).group_time_effects
    assert {"ci_low" in row for row in cells if row["cohort"] == "2008"} == {False}
    assert {"ci_low" in row for row in cells if row["cohort"] == "2004"} == {True}
