from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from spillover_training.bounds.model import Evidence, MeanBounds, breakeven
from spillover_training.bounds.population import Pair, Population

RATINGS = np.array([1.0, 2.0, 3.5, 5.0])
SCALE = (1, 5)

weights = st.lists(st.integers(1, 50), min_size=4, max_size=4).map(np.array)
shares = st.floats(0.01, 0.99)
gammas = st.floats(1, 30)


def rated(counts, share, confidence=None, scale=SCALE):
    evidence = Evidence(RATINGS, counts, share, counts.sum(), counts.sum() / share)
    return MeanBounds(evidence, scale, confidence)


def by_linear_programme(first, second, p_first, p_second, gamma):
    """The extremes of E[C(i) − C(j)] over all joint laws of C(i), C(j) and the choice."""
    own, other, choice = np.array(list(product(RATINGS, RATINGS, range(3)))).T
    equal, sums, at_most = [np.ones(len(choice))], [1], []
    for arm, outcome, counts, share in ((0, own, first, p_first), (1, other, second, p_second)):
        equal += [(choice == arm) & (outcome == rating) for rating in RATINGS]
        sums += list(share * counts / counts.sum())
        for state in product(RATINGS, RATINGS):
            here = (own == state[0]) & (other == state[1])
            chose, passed = (here & (choice == arm)) / share, (here & (choice != arm)) / (1 - share)
            at_most += [chose - gamma * passed, passed - gamma * chose]
    zeros = np.zeros(len(at_most))
    return [s * linprog(s * (own - other), at_most, zeros, equal, sums).fun for s in (1, -1)]


@given(weights, shares)
def test_a_point_without_confounding(counts, share):
    mean = np.average(RATINGS, weights=counts)
    assert rated(counts, share).at(1) == pytest.approx((mean, mean))


@given(weights, shares)
def test_manski_in_the_limit(counts, share):
    seen = share * np.average(RATINGS, weights=counts)
    manski = (seen + 1 * (1 - share), seen + 5 * (1 - share))
    assert rated(counts, share).manski() == pytest.approx(manski)
    assert rated(counts, share).at(1e9) == pytest.approx(manski, abs=1e-5)


@given(weights, weights, shares, st.floats(0.02, 1), gammas)
def test_the_difference_is_sharp_by_linear_programme(first, second, share, part_of_rest, gamma):
    other_share = (1 - share) * part_of_rest
    ours = rated(first, share).at(gamma).minus(rated(second, other_share).at(gamma))
    theirs = by_linear_programme(first, second, share, other_share, gamma)
    assert ours == pytest.approx(theirs, abs=1e-5)


@given(st.floats(0.01, 0.99), shares, gammas)
def test_binary_outcomes_have_a_closed_form(mean, share, gamma):
    evidence = Evidence(np.array([0.0, 1.0]), np.array([1 - mean, mean]), share, 1, 1)
    low = max(mean / gamma, 1 - gamma * (1 - mean))
    high = min(gamma * mean, 1 - (1 - mean) / gamma)
    expected = [mean * share + (1 - share) * unseen for unseen in (low, high)]
    assert MeanBounds(evidence, (0, 1)).at(gamma) == pytest.approx(expected)


@given(weights, shares, gammas)
def test_sampling_error_only_widens_and_stays_on_the_scale(counts, share, gamma):
    bounds, limits = (rated(counts, share, level, (0, 6)).at(gamma) for level in (None, 0.95))
    assert 0 <= limits.low < bounds.low <= bounds.high + 1e-9 < limits.high <= 6


@given(weights, weights, shares)
def test_breakeven_is_where_the_bounds_first_reach_zero(first, second, share):
    def bounds(gamma):
        return rated(first, share / 2).at(gamma).minus(rated(second, share / 2).at(gamma))

    assert min(map(abs, bounds(breakeven(bounds)))) == pytest.approx(0, abs=1e-5)


def test_an_item_never_chosen_could_have_any_outcome():
    unseen = Evidence(np.array([]), np.array([]), share=0, draws=0, choices=9)
    assert MeanBounds(unseen, SCALE).at(1) == pytest.approx(SCALE)
    assert MeanBounds(unseen, SCALE, 0.95).at(3) == pytest.approx(SCALE)


def test_limits_for_a_continuous_outcome_are_a_little_wider_than_normal_ones():
    outcomes = np.linspace(0, 1, 20_000)
    evidence = Evidence(outcomes, np.ones(20_000), 0.5, 20_000, 40_000)
    normal = 1.96 * outcomes.std() / np.sqrt(20_000)
    assert normal < MeanBounds(evidence, (0, 1), 0.95).at(1).high - 0.5 < 1.5 * normal


def confounded(rng, kinds=5):
    """Hidden kinds of people: their shares, choices among three items, and chances of liking."""
    mix, choices = rng.dirichlet([3] * kinds), rng.dirichlet([3] * 3, kinds)
    likes = np.where(choices > mix @ choices, [0.95, 0.05, 0.5], [0.05, 0.95, 0.5])
    likes = likes if rng.random() < 0.5 else rng.random((kinds, 3))
    odds, usual = (p[..., :2] / (1 - p[..., :2]) for p in (choices, mix @ choices))
    return mix, choices, likes, np.exp(np.abs(np.log(odds / usual)).max())


def compare(users, items, outcomes, interactions, scale=(0, 1), **options):
    columns = {"user_id": users, "item_id": items.astype(str), "outcome": outcomes.astype(float)}
    counts = pa.table(columns | {"interactions": interactions})
    population = Population(counts, scale, 0.95, **options)
    return Pair(population.item("0"), population.item("1"))


def test_bounds_hold_the_truth_whenever_confounding_is_within_gamma():
    rng, missed_if_ignored = np.random.default_rng(0), 0
    items, outcomes = np.repeat([0, 1, 2], 2), np.tile([1, 0], 3)
    for _ in range(100):
        mix, choices, likes, gamma = confounded(rng)
        law = np.stack([mix @ (choices * likes), mix @ (choices * (1 - likes))], axis=1).ravel()
        pair = compare(np.zeros(6), items, outcomes, (law * 1e9).astype(int), one_user=True)
        truth = mix @ (likes[:, 0] - likes[:, 1])
        assert pair.bounds(gamma).low <= truth <= pair.bounds(gamma).high
        missed_if_ignored += abs(pair.bounds(1).low - truth) > 0.05
    assert missed_if_ignored > 40


@pytest.mark.parametrize(
    ("people", "repeats", "levels"), [(6, None, 1), (40, None, 4), (400, None, 1), (150, 40, 1)]
)
def test_limits_hold_the_true_bounds_in_small_or_clustered_samples(people, repeats, levels):
    """With `repeats`, each person repeats one interaction; without, all draws are one user's."""
    rng, held = np.random.default_rng(1), 0
    choices, likes, scale = np.array([0.5, 0.3, 0.2]), np.array([0.8, 0.3, 0.5]), (0, levels)

    def draw(size, times):
        items = rng.choice(3, size, p=choices)
        outcomes = rng.binomial(levels, likes[items])
        users = np.arange(size) if repeats else np.zeros(size)
        return compare(users, items, outcomes, times, scale, one_user=not repeats)

    truth = draw(200_000, np.ones(200_000, int)).bounds(1.5)
    for _ in range(100):
        limits = draw(people, rng.integers(1, (repeats or 1) + 1, people)).limits(1.5)
        held += limits.low <= truth.low and truth.high <= limits.high
    assert held >= 95


def test_coat(data):
    chosen = np.loadtxt(data / "coat" / "train.ascii")
    liked = np.bincount(chosen[chosen > 0] >= 4)
    bounds = MeanBounds(Evidence(np.array([0.0, 1.0]), liked, (chosen > 0).mean(), 1, 1), (0, 1))
    assert bounds.manski() == pytest.approx((0.02, 0.94), abs=0.005)
    assert breakeven(bounds.at, 0.185) == pytest.approx(1.55, abs=0.01)
