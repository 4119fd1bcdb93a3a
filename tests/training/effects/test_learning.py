"""The learners, on simulated studies whose truth is known."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.effects_study import SETTINGS, analyse, observe
from spillover.simulators.study import SimulatedStudy, simulate_dissertation, simulate_study
from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.designs.unit_effects import unit_effects
from spillover_training.effects.learners import distances
from spillover_training.effects.learners.cross_fitting import Prediction, cross_fit
from spillover_training.effects.learners.networks import OutcomeNetwork, keep_probability, train
from spillover_training.runtime.worker import Worker


def test_held_out_predictions_ignore_their_folds_outcomes_and_treatments(quick):
    study = observe(simulate_study(400, 0, posts=2))
    study = replace(study, hashtag=np.arange(len(study)) % 7, fold=study.fold % 2)
    held_out = study.fold == 0
    changed = replace(study, outcome=study.outcome + 9 * held_out, treated=study.treated ^ held_out)
    one, other = (cross_fit(Worker(), s, quick.effects, 0, ["dgrl"]) for s in (study, changed))
    for target in ("outcome", "treatment"):
        for name, prediction in getattr(one, target).items():
            same = prediction.held_out == getattr(other, target)[name].held_out
            assert same[held_out].all()
            assert not same[~held_out].all()


def test_the_propensity_repairs_a_wrong_outcome_model():
    simulated = simulate_study(8000, 1)
    study = observe(simulated)
    learned = cross_fit(Worker(), study, SETTINGS, 0, ())
    wrong = np.outer(-0.3 * simulated.authors["x1"], [1, 1, 0, 0])
    learned = replace(learned, outcome=dict.fromkeys(learned.outcome, Prediction(wrong, wrong)))
    analysis = Analysis.of(study, learned, SETTINGS, 0)
    assert analysis.headline.low < simulated.effect < analysis.headline.high
    assert analysis.headline.high < analysis.findings.find("difference_in_means")["ci_low"]


@pytest.mark.parametrize("gamma", [1.5, 3])
def test_bounds_at_the_true_strength_cover_what_the_headline_misses(gamma):
    simulated = simulate_study(3000, 2, hidden=gamma)
    analysis = analyse(simulated, networks=())
    bounds = analysis.robustness().tan_bounds(gamma)
    assert bounds["ci_low"] < simulated.effect < analysis.headline.low


def test_the_tipping_point_is_where_the_interval_reaches_zero():
    analysis = analyse(simulate_study(1000, 3, effect=-1), networks=())
    analysis.add_sensitivity((-20, 20))
    gamma, robustness = analysis.findings.facts["tan_gamma"], analysis.robustness()
    assert robustness.tan_bounds(gamma / 1.02)["ci_high"] < 0
    assert robustness.tan_bounds(gamma * 1.02)["ci_high"] > 0


def test_a_hub_that_everyone_follows_does_not_upset_the_estimate():
    simulated = simulate_study(20_000, 4, degree=2)
    edges = simulated.edges.copy()
    edges.loc[::2, "target"] = 0
    star = replace(simulated, edges=pd.concat([edges, simulated.edges]))
    assert star.graph().degrees().max() > 5000
    headline = analyse(star, networks=()).headline
    assert headline.value == pytest.approx(simulated.effect, abs=0.1)
    assert headline.high - headline.low < 0.2


@pytest.mark.parametrize("in_both_arms", [False, True])
def test_unit_effects_use_neighbours_hidden_traits_only_if_they_change_the_effect(in_both_arms):
    base, rng = simulate_study(3000, 5, degree=12), np.random.default_rng(0)
    influence = base.graph().neighbour_sums(rng.standard_normal((3000, 1)))[:, 0] / 2
    effect = np.zeros(3000) if in_both_arms else influence
    outcome = influence * (base.posts["treated"] | in_both_arms) + 0.3 * rng.standard_normal(3000)
    analysis = analyse(
        SimulatedStudy(base.authors, base.posts.assign(outcome=outcome), base.edges), networks=()
    )
    error = unit_effects(analysis.study, analysis.blend) - effect
    assert error.std() < (0.2 if in_both_arms else 0.7) * influence.std()


def test_noise_that_neighbours_share_does_not_become_unit_effects():
    for seed in range(3):
        analysis = analyse(simulate_study(1500, seed, effect=0), networks=())
        assert unit_effects(analysis.study, analysis.blend).std() < 0.15


def test_many_covariates_reach_neighbours_as_their_principal_components():
    simulated, rng = simulate_study(800, 0), np.random.default_rng(0)
    echoes = simulated.authors.iloc[:, :4].to_numpy() @ rng.standard_normal((4, 200))
    echoes = pd.DataFrame(echoes + rng.standard_normal(echoes.shape)).add_prefix("echo_")
    analysis = analyse(replace(simulated, authors=simulated.authors.join(echoes)), networks=())
    assert analysis.study.node_features.shape[1] == 161
    assert analysis.headline.low < simulated.effect < analysis.headline.high


def test_a_rare_treatment_is_not_extrapolated_to_those_who_cannot_get_it():
    simulated = simulate_study(3000, 0, degree=0.4)
    linked, posts = simulated.graph().degrees() > 0, simulated.posts
    posts = posts.assign(treated=linked & posts["treated"] & (posts.index % 5 == 0))
    included = analyse(replace(simulated, posts=posts), networks=()).overlap.included
    assert (included == linked).mean() > 0.98


@pytest.mark.parametrize(
    ("encoder", "balancing"),
    [("sage", "mmd"), ("gcn", "wasserstein"), ("gat", "propensity_dropout")],
)
def test_dgrl_learns_unit_effects(encoder, balancing):
    simulated = simulate_dissertation(4000, 0)
    study, truth = observe(simulated), simulated.posts["effect"]
    settings = SETTINGS.model_copy(update={"encoder": encoder, "balancing": balancing})
    y, rows = study.outcome - study.outcome.mean(), np.arange(len(study))
    build = partial(OutcomeNetwork, study, rows, settings, True, 0, y, y * 0)
    network = train(Worker(), "dgrl", build, len(study), settings, 0)
    assert network.topics is not None
    assert np.corrcoef(np.diff(network.predict())[:, 0], truth)[0, 1] > 0.5


@pytest.mark.parametrize("balancing", ["mmd", "wasserstein"])
def test_the_balancing_loss_brings_the_arms_together(balancing):
    study = observe(simulate_dissertation(1000, 0, confounded=True))
    treated = study.features[:, 1:3].sum(axis=1) + np.random.default_rng(0).normal(0, 0.5, 1000) > 0
    study, rows, y = replace(study, treated=treated), np.arange(1000), study.features[:, 1]

    def gaps(weight):
        update = {
            "balancing": balancing,
            "alpha": weight,
            "beta": weight,
            "patience": 30,
            "epochs": 8,
        }
        settings = SETTINGS.model_copy(update=update)
        build = partial(OutcomeNetwork, study, rows, settings, False, 0, y, y * 0)
        parts = train(Worker(), "drl", build, 1000, settings, 0)(rows, 0)[1]
        return np.array(
            [distances.imbalance("mmd", p, torch.tensor(treated)).item() for p in parts]
        )

    assert (gaps(20) < 0.7 * gaps(0)).all()


def test_distances_equal_their_definitions():
    rng = np.random.default_rng(0)
    one, other = rng.standard_normal((30, 2)), rng.standard_normal((30, 2)) + 1
    kernels = [
        np.exp(-cdist(a, b, "sqeuclidean") / 2).mean()
        for a, b in ((one, one), (other, other), (one, other))
    ]
    points, costs = (torch.tensor(one), torch.tensor(other)), cdist(one, other)
    assert distances.mmd(*points).item() == pytest.approx(np.dot(kernels, [1, 1, -2]))
    exact = costs[linear_sum_assignment(costs)].mean()
    assert distances.wasserstein(*points, 0.02, 500).item() == pytest.approx(exact, rel=0.02)
    assert keep_probability(np.array([0, 0.5, 1])) == pytest.approx([0.5, 1, 0.5])
