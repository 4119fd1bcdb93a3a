from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, loggamma
from sklearn.linear_model import LogisticRegression

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings.policy import PolicySettings
from spillover_training.policy.gformula.posterior import posterior_draws
from spillover_training.policy.policies import eligibility, policy_grid
from spillover_training.policy.tmle.counts import count_chances
from spillover_training.stats.glm import regress
from spillover_training.stats.intervals import Dependence


@given(st.lists(st.sampled_from([0, 0.1, 0.5, 0.93, 1]), max_size=7), st.floats(-2, 2))
def test_counts_match_enumeration(chances, tilt):
    chances, size = np.array(chances, float), len(chances)
    tilted = chances * np.exp(tilt) / (1 - chances + chances * np.exp(tilt))
    expected = np.zeros(size + 1)
    for treated in product([0, 1], repeat=size):
        expected[sum(treated)] += np.where(treated, tilted, 1 - tilted).prod()
    found = count_chances([0, size], np.arange(size), chances, np.array([tilt]))
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("p", [0, 0.001, 0.3, 1])
def test_a_hubs_count_is_binomial_over_its_eligible_neighbours(p):
    chances = np.repeat([p, 0], 50_000).astype(float)
    found = count_chances([0, 100_000], np.arange(100_000), chances, np.zeros(1))
    np.testing.assert_allclose(found, binom.pmf(np.arange(100_001), 50_000, p), atol=1e-9)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30), st.floats(0.01, 1), st.booleans())
def test_the_budget_goes_to_one_end_and_is_spent(degrees, budget, top):
    degrees = np.array(degrees)
    chances = eligibility(degrees, budget, top)
    assert chances.sum() == pytest.approx(np.ceil(budget * len(degrees) - 1e-9))
    ordered = chances[np.argsort(-degrees if top else degrees)]
    assert (np.diff(ordered) <= 0).all()
    assert len(set(ordered) - {0, 1}) <= 1


@given(st.integers(0, 10_000), st.sampled_from([2, 4, 100]), st.booleans())
def test_latent_variance_matches_a_dense_sum(seed, hub_degree, directed):
    rng = np.random.default_rng(seed)
    edges = rng.integers(0, 20, (2, 30))
    linked = Graph.from_edges(*edges, 20).matrix().toarray()
    degrees = linked.sum(axis=1)
    is_hub = degrees > hub_degree
    hubs = linked * is_hub * degrees
    clusters = np.where(hubs.any(axis=1) & ~is_hub, hubs.argmax(axis=1), np.arange(20))
    near = (linked + (linked * ~is_hub) @ linked > 0) | (clusters == clusters[:, None])
    units, terms = np.arange(3, 20), rng.normal(size=17)
    graph = Graph.from_edges(*edges, 20, directed=directed)
    dependence = replace(Dependence.of(units, graph, directed=directed), hub_degree=hub_degree)
    found = dependence.latent_variance(terms)
    assert found == pytest.approx(terms @ near[3:, 3:] @ terms)


def test_weighted_regression_matches_scikit_learn():
    rng = np.random.default_rng(0)
    terms, weights = rng.normal(5, [1, 100], (400, 2)), rng.random(400)
    target = (terms[:, 0] + rng.logistic(size=400) > 5).astype(float)
    theirs = LogisticRegression(C=1e12, solver="newton-cholesky").fit(terms, target, weights)
    ours = regress(terms, target, weights=weights).predict(terms)
    assert ours == pytest.approx(theirs.decision_function(terms), abs=2e-3)


def test_the_ridge_shrinks_noise_and_spares_the_treatment():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(300, 41))
    target = (1.5 * terms[:, 0] + rng.logistic(size=300) > 0).astype(float)
    plain = regress(terms, target).coefficients
    ridge = regress(terms, target, model="auto", spared=np.arange(41) == 0).coefficients
    assert np.abs(ridge[2:]).mean() < np.abs(plain[2:]).mean() / 2
    assert ridge[1] == pytest.approx(regress(terms[:, :1], target).coefficients[1], abs=0.15)


def test_posterior_draws_follow_a_skewed_density():
    """The log of a Poisson rate after 1 case, and after 50."""
    cases = np.array([1.0, 50.0])

    def loss(theta):
        return (np.exp(theta) - cases * theta).sum(), np.exp(theta) - cases

    draws = posterior_draws(loss, np.log(cases), np.diag(1 / cases), np.random.default_rng(0))
    levels = loggamma.cdf(list(islice(draws, 2000)), cases)
    for share in (0.025, 0.5, 0.975):
        assert (levels < share).mean(axis=0) == pytest.approx(
            share, abs=0.1 * share * (1 - share) + 0.01
        )


def test_a_budget_is_spent_in_full_unless_p_is_given():
    def grid(**settings):
        return {(each.kind, each.p) for each in policy_grid(PolicySettings(shifts=(), **settings))}

    assert {("all", 0.05), ("top", 1), ("bottom", 1)} <= grid(budget=0.05)
    assert grid(budget=0.05, p=0.5) == {("all", 0.5), ("top", 0.5), ("bottom", 0.5)}
