"""Each fast estimator against a slow, obvious one."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression

from spillover_graphlib.graph.csr import Graph
from spillover_training.data.design import design_matrix
from spillover_training.effects.designs.contrasts import contrast, inverse_weights
from spillover_training.effects.designs.matching import match
from spillover_training.effects.diagnostics import sensitivity
from spillover_training.effects.study import assign_folds
from spillover_training.stats import glm, linear
from spillover_training.stats.intervals import Dependence, Linearised

seeds = st.integers(0, 10_000)


def draw(seed, units):
    rng = np.random.default_rng(seed)
    treated = np.r_[True, False, rng.random(units - 2) < 0.5]
    return treated, rng.standard_normal(units), rng.uniform(0.1, 0.9, units), rng


@given(seeds, st.booleans(), st.sampled_from([None, 0.1]))
def test_matching_equals_a_greedy_search(seed, replace, caliper):
    treated, _, score, _ = draw(seed, 30)
    free, expected = list(np.flatnonzero(~treated)), []
    for seeker in sorted(np.flatnonzero(treated), key=lambda row: -score[row]):
        best = min(free, key=lambda row: abs(score[row] - score[seeker]), default=None)
        limit = (caliper or np.inf) * score.std(ddof=1)
        if best is not None and abs(score[best] - score[seeker]) <= limit:
            expected.append([seeker, best])
            if not replace:
                free.remove(best)
    assert match(score, treated, seed, replace=replace, caliper=caliper).T.tolist() == expected


def test_tied_controls_are_not_taken_in_the_order_of_the_table():
    rows = np.arange(10_000)
    controls = match(np.full(len(rows), 0.1), rows % 10 == 0, 0)[1]
    assert controls.mean() == pytest.approx(5000, abs=300)


@given(seeds)
def test_aipw_equals_its_formula(seed):
    t, y, e, rng = draw(seed, 20)
    m = rng.standard_normal((20, 2))
    treated = m[:, 1].mean() + np.average(y - m[:, 1], weights=t / e)
    control = m[:, 0].mean() + np.average(y - m[:, 0], weights=~t / (1 - e))
    assert contrast(t, y, inverse_weights(t, e, "ate"), m).value == pytest.approx(treated - control)


@given(seeds, st.floats(1, 5))
def test_tans_bounds_equal_a_search_of_all_extreme_weights(seed, gamma):
    t, y, e, rng = draw(seed, 6)
    m, odds = rng.standard_normal((6, 2)), inverse_weights(t, e, "ate") - 1
    extremes = product((1 / gamma, gamma), repeat=6)
    values = [contrast(t, y, 1 + odds * factors, m).value for factors in extremes]
    model = sensitivity.MarginalModel(t, y, e, m)
    assert [model.bound(gamma, s).value for s in (-1, 1)] == pytest.approx(
        [min(values), max(values)]
    )


def test_manskis_bounds_by_hand():
    treated, outcome = np.array([True, True, False]), np.array([1, 0.5, 0.2])
    low, high = sensitivity.manski(treated, outcome, (0, 1), np.ones(3))
    assert (low.value, high.value) == pytest.approx((1.5 / 3 - 2.2 / 3, 2.5 / 3 - 0.2 / 3))


def test_independent_units_get_welchs_standard_error():
    treated, outcome, _, _ = draw(0, 40)
    estimate = Dependence.of(np.arange(40), None).interval(contrast(treated, outcome, np.ones(40)))
    welch = stats.ttest_ind(outcome[treated], outcome[~treated], equal_var=False)
    assert estimate.value / estimate.standard_error == pytest.approx(welch.statistic)


def test_repeating_every_authors_unit_adds_no_precision():
    treated, outcome, _, _ = draw(0, 40)
    once, often = (
        Dependence.of(node, None).interval(
            contrast(treated[node], outcome[node], np.ones(len(node)))
        )
        for node in (np.arange(40), np.arange(400) % 40)
    )
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_intervals_cover_with_fifteen_unequal_authors_in_an_arm():
    rng, covered = np.random.default_rng(0), []
    node = np.repeat(np.arange(215), np.r_[60, 30, 10, 10, [2] * 211])
    dependence = Dependence.of(node, None)
    for _ in range(1000):
        outcome = rng.standard_normal(215)[node] + rng.standard_normal(len(node))
        estimate = dependence.interval(contrast(node < 15, outcome, np.ones(len(node))))
        covered.append(estimate.low <= 0 <= estimate.high)
    assert np.mean(covered) >= 0.94


@given(seeds, st.booleans())
def test_the_variance_equals_a_sum_over_all_pairs(seed, directed):
    rng = np.random.default_rng(seed)
    ends, node = rng.integers(12, size=(2, 15)), rng.integers(12, size=25)
    noise = rng.standard_normal(25) + 0.3
    links = np.zeros((12, 12))
    links[ends[0], ends[1]] = links[ends[1], ends[0]] = 1
    np.fill_diagonal(links, 0)
    degrees = np.maximum(links.sum(axis=1), 1)
    cosines = links @ links / np.sqrt(np.outer(degrees, degrees)) * (1 - np.eye(12))
    kernels = np.eye(12), links, cosines
    expected = sum(max(0, noise @ kernel[np.ix_(node, node)] @ noise) for kernel in kernels)
    dependence = Dependence.of(node, Graph.from_edges(*ends, 12, directed=directed))
    estimate = dependence.interval(Linearised(0, noise, noise * 0, np.full(25, 1e-12)))
    assert estimate.standard_error**2 == pytest.approx(expected)


@given(seeds)
def test_an_authors_units_share_a_fold_and_every_fold_has_both_arms(seed):
    node = np.random.default_rng(seed).permutation(200) % 60
    fold = assign_folds(node, node < 15, 4, seed)
    assert (pd.Series(fold).groupby(node).nunique() == 1).all()
    assert pd.crosstab(fold, node < 15).to_numpy().min() > 0


def test_the_warm_started_logit_equals_scikit_learns():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(120_000), rng.standard_normal((120_000, 2))]).astype(np.float32)
    treated = x @ [-1, 1, 0.5] + rng.logistic(size=len(x)) > 0
    expected = LogisticRegression(C=1e12, fit_intercept=False, tol=1e-10).fit(
        x.astype(float), treated
    )
    fitted = glm.fit_logit(x, treated, np.arange(len(x)))
    np.testing.assert_allclose(fitted, expected.coef_[0], atol=1e-6)


def test_ridge_penalties_silence_a_useless_block():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(400), rng.standard_normal((400, 62))]).astype(np.float32)
    treated, blocks = rng.random(400) < 0.5, np.repeat([0, 1, 2], [1, 2, 60])
    y = x[:, 1] + treated * (1 + x[:, 2]) + 0.3 * rng.standard_normal(400)
    arms, _ = linear.fit_arms(x, y, treated, np.arange(400), blocks, 1)
    np.testing.assert_allclose(arms[:3], [[0, 1], [1, 1], [0, 1]], atol=0.08)
    assert np.abs(arms[3:]).max() < 0.02


def test_the_design_matrix_names_categories_and_gaps():
    frame = pd.DataFrame(
        {
            "age": [20, None, 40, 30] * 5,
            "kind": ["a", "b"] * 9 + ["rare", None],
            "constant": 1,
            "name": [f"person {number}" for number in range(20)],
        }
    )
    design = design_matrix(frame)
    names = "age", "age (missing)", "kind=a", "kind=b", "kind=(other)", "kind (missing)"
    assert design.names == names
    np.testing.assert_allclose(design.values[:4, 0], np.array([-10, 0, 10, 0]) / 50**0.5, atol=1e-6)
    np.testing.assert_allclose(design.values.std(axis=0), 1, atol=1e-6)
