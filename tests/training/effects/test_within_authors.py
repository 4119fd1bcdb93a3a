"""Comparing authors with themselves, against dense least squares and known truths."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.effects_tweets import draw_posts, on_arrays
from spillover_graphlib.errors import Unanswerable
from spillover_training.effects.diagnostics.selection import check_counts, check_posting
from spillover_training.effects.inputs import Input
from spillover_training.effects.studies import study_within_alone
from spillover_training.effects.verdict import conclude
from spillover_training.effects.within.context import post_context
from spillover_training.effects.within.design import within_authors
from spillover_training.effects.within.imputation import Imputation
from spillover_training.effects.within.periods import assign_periods
from spillover_training.effects.within.posts import Posts
from spillover_training.stats.intervals import Dependence


@given(st.integers(0, 10**6), st.integers(8, 80))
def test_imputation_equals_dense_least_squares(seed, count):
    rng = np.random.default_rng(seed)
    series, period = rng.integers(12, size=count), rng.integers(6, size=count)
    outcome, baseline = rng.normal(size=count), rng.random(count) < 0.6
    assume(baseline.any())
    design = np.hstack([np.eye(12)[series], np.eye(6)[period]])
    traits = rng.normal(size=(count, 2 * (count > 60)))
    spanned = design @ np.linalg.pinv(design[baseline]) @ design[baseline]
    estimable = ~baseline & np.isclose(spanned, design).all(axis=1)
    design = np.hstack([design, traits])
    solver = np.linalg.pinv(design[baseline])
    fit = Imputation(series, period, outcome, baseline, traits)
    np.testing.assert_array_equal(fit.can_impute, estimable)
    assume(estimable.any())

    errors = outcome - design @ solver @ outcome[baseline]
    weights = estimable / estimable.sum()
    weights[baseline] = -design[estimable].mean(axis=0) @ solver
    found = fit.gap(estimable)
    assert found.value == pytest.approx(errors[estimable].mean(), abs=1e-7)
    assert found.value == pytest.approx(weights @ outcome, abs=1e-7)
    np.testing.assert_allclose(found.noise, weights * (errors - estimable * found.value), atol=1e-7)


@given(st.integers(0, 10**6))
def test_the_context_equals_a_loop_over_the_other_authors(seed):
    rng = np.random.default_rng(seed)
    node, hashtag = rng.integers(6, size=70), rng.integers(2, size=70)
    exposed_at = np.where(node % 2, 0.3, np.inf)
    posts = Posts(node, hashtag, rng.normal(size=70), rng.normal(size=70), exposed_at)
    found = post_context(posts)
    for row in range(0, 70, 7):
        same = sorted(np.flatnonzero(hashtag == hashtag[row]), key=posts.at.__getitem__)
        place = same.index(row)
        near = [i for i in same[max(place - 10, 0) : place + 11] if node[i] != node[row]]
        own = [i for i in same if node[i] == node[row] and posts.at[i] < 0]
        expected = {
            "outcome_of_nearest_20": posts.outcome[near].mean(),
            "treated_of_nearest_20": posts.treated[near].mean(),
            "earlier_outcome": posts.outcome[own].mean() if own else np.nan,
            "log_earlier_posts": np.log1p(len(own)),
        }
        assert dict(found.loc[row, list(expected)]) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "world", ["mixed-news", "seen-stance", "newcomers", "everything", "bursts", "fading,bad-news"]
)
def test_confounded_worlds_give_the_truth(world):
    found = on_arrays(world, 4000, seed=1)
    assert found["headline"]
    assert found["width"] < 0.1
    assert abs(found["bias"]) < 0.75 * found["width"]


def test_the_event_study_shows_agitation_and_a_fading_effect():
    agitated = within_authors(*draw_posts("agitation", 4000, 1)[:2])
    assert {row["check"]: row["passed"] for row in agitated.checks}["no_earlier_trend"] is False
    fading = within_authors(*draw_posts("fading,activity", 8000, 1)[:2]).event_study
    for row in fading:
        truth = 0.1 * np.exp(-row["event_time"] / 5) if row["event_time"] > 0 else 0
        assert row["estimate"] == pytest.approx(truth, abs=0.8 * (row["ci_high"] - row["ci_low"]))
    assert [row["event_time"] > 0 for row in fading] == [False] * 5 + [True] * 5


def test_the_treated_outcomes_do_not_choose_the_design():
    posts, dependence, _ = draw_posts("seen-stance", 2000, 1)
    raised = replace(posts, outcome=posts.outcome + 5 * posts.treated)
    one, other = (within_authors(each, dependence) for each in (posts, raised))
    assert one.facts == other.facts
    assert other.effects[0]["estimate"] == pytest.approx(one.effects[0]["estimate"] + 5)


def test_periods_shorten_in_a_burst_and_rare_hashtags_share_theirs():
    at = np.r_[np.linspace(0, 30, 600), np.linspace(10, 10.04, 600), np.linspace(0, 30, 90)]
    hashtag = np.r_[np.zeros(1200, int), 1 + np.arange(90) % 18]
    node = np.r_[np.arange(1200) % 300, np.arange(90) % 18]
    posts = Posts(node, hashtag, at, 0 * at, np.where(node % 2, np.inf, 31.0 + node))
    period = assign_periods(posts, np.ones(len(at), bool))
    assert len(set(period[600:1200])) >= 10
    assert 1 < len(set(period[1200:])) <= 10


def test_a_small_hashtag_has_periods_of_its_own_for_its_own_news():
    rng = np.random.default_rng(0)
    node = rng.integers(8000, size=12_000)
    hashtag, at, news = node % 300, rng.uniform(-9, 21, len(node)), rng.uniform(1, 18, 300)
    exposed_at = np.where(rng.random(8000)[node] < 0.4, news[hashtag] + node / 8000, np.inf)
    since = at - news[hashtag]
    outcome = rng.normal(0, 0.1, len(node)) - 0.3 * (since > 0) * np.exp(-since / 8)
    found = within_authors(Posts(node, hashtag, at, outcome, exposed_at), Dependence.of(node, None))
    assert abs(found.effects[0]["estimate"]) < 0.03


def test_authors_who_post_once_leave_the_lead_to_the_other_design():
    everyone = np.arange(100)
    posts = Posts(everyone, 0 * everyone, everyone + 1.0, everyone / 100, everyone % 2 * 500.0)
    found = within_authors(posts, Dependence.of(everyone, None))
    assert (found.facts["design"], found.effects) == ("between", [])


@pytest.mark.parametrize("world", ["newcomers", "bursts"])
def test_posting_is_checked_and_bounded_when_exposure_silences_the_unhappy(world):
    def checked(posts):
        found = within_authors(posts, Dependence.of(posts.node, None))
        conclude(found, is_tweets=True)
        check_posting(found, posts)
        return found

    posts = draw_posts(world, 8000, 1)[0]
    assert checked(posts).checks[-1]["passed"] is True
    silent = posts.treated & (posts.outcome < np.quantile(posts.outcome[posts.treated], 0.3))
    found = checked(posts.subset(~silent))
    assert found.checks[-1]["passed"] is False
    assert found.facts["posting_ratio"] == pytest.approx(0.7, abs=0.1)
    assert found.sensitivity[0]["ci_low"] < 0 < found.facts["ci_low"]


def test_counts_from_a_stream_take_the_headline_away():
    found = within_authors(*draw_posts("plain", 2000, 1)[:2])
    check_counts(found, np.r_[np.zeros(80), np.ones(20)])
    conclude(found, is_tweets=True)
    assert (found.facts["refuted_by"], found.facts["estimate"]) == (["counts_age"], None)


def single_posts_treated(effect):
    """Twelve posts by each of 600 authors, the first four of them before the cutoff."""
    rng = np.random.default_rng(0)
    at = np.arange(-4, 8) + rng.random((600, 12))
    treated = rng.random(at.shape) < 0.3
    following = np.minimum.accumulate(np.where(treated, at, np.inf)[:, ::-1], axis=1)[:, ::-1]
    outcome = rng.normal(size=(600, 1)) + rng.normal(0, 0.2, at.shape) + effect * treated
    node, exposed_at = np.repeat(np.arange(600), 12), following - 1e-11 * treated
    return Posts(node, 0 * node, at.ravel(), outcome.ravel(), exposed_at.ravel())


def test_treated_posts_from_before_the_cutoff_play_no_part():
    posts = single_posts_treated(effect=1)
    found = within_authors(posts, Dependence.of(posts.node, None))
    assert {row["check"]: row["passed"] for row in found.checks}["baseline"] is True
    assert found.effects[0]["treated_units"] == (posts.treated & (posts.at >= 0)).sum()
    assert found.effects[0]["estimate"] == pytest.approx(1, abs=0.02)


def test_groups_are_studied_where_people_cannot_be_compared_unless_the_outcome_is_constant():
    posts = single_posts_treated(effect=1)
    lang = pd.Categorical.from_codes(posts.node % 3, ["en", "es", "hi"])
    given = Input(
        seen=SimpleNamespace(node=posts.node, graph=None),
        ids=None,
        limits=(-9, 9),
        placebo=None,
        posts=replace(posts, outcome=posts.outcome * (lang != "hi")),
        groups=lang,
        facts={"question": {"treatment": "tagged"}},
    )
    studies, declined = study_within_alone(given, Unanswerable("There is no overlap."))
    assert (list(studies), list(declined)) == (["all", "en", "es"], ["hi"])
    assert studies["es"].facts["estimate"] == pytest.approx(1, abs=0.04)
    assert studies["all"].facts["groups_p_value"] > 0.01


def test_a_lasting_trait_of_authors_is_not_copied_into_the_context():
    posts = single_posts_treated(effect=0)
    verified = replace(posts, exposed_at=np.where(posts.node % 2, -np.inf, np.inf))
    assert post_context(posts)["earlier_treated"].notna().all()
    assert post_context(verified)["earlier_treated"].isna().all()
