import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from benchmarks.policy_study import observed_study, paper_population
from spillover.simulators.epidemic.outbreak import Disease, run_outbreak, true_value
from spillover.simulators.epidemic.population import draw_population
from spillover.simulators.epidemic.tables import outbreak_tables
from spillover_graphlib.errors import InputError
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.policy import PolicySettings
from spillover_training.policy.estimate import Analysis
from spillover_training.policy.own_tables import read_study
from spillover_training.policy.policies import Policy

QUICK = PolicySettings(draws=10)


@pytest.fixture(scope="module")
def people():
    return draw_population(3000, "uniform", np.random.default_rng(0))


@pytest.mark.parametrize("graph", ["uniform", "random"])
@pytest.mark.parametrize("p", [None, 0.15, 0.25, 0.5])
def test_the_simulator_matches_the_reference_means(data, graph, p):
    reference = json.loads((data / "epidemic/mean_of_100_runs.json").read_text())[f"{graph}_{p}"]
    policy = ("shift", 0) if p is None else ("all", p)
    people = paper_population(graph, 500)
    mean, se = true_value(people, Disease(), 400, *policy)
    assert abs(mean - reference["mean"]) < 3 * np.hypot(se, reference["sd"] / 10)
    assert se * 20 == pytest.approx(reference["sd"], rel=0.3)
    held = [run_outbreak(people, Disease(), seed, *policy).quarantined[-1] for seed in range(100)]
    assert np.mean(held) == pytest.approx(reference["quarantined"], abs=0.008)


@pytest.mark.parametrize("disease", [Disease(), Disease(-0.3, 0, -0.3, -1, 0.5, 2)])
def test_the_g_formula_recovers_an_epidemics_truth(people, disease):
    policies = [Policy("all", 0.3), Policy("top", 0.8, 0.3), Policy("shift", 1)]
    study = observed_study(people, run_outbreak(people, disease, 1))
    estimates = Analysis(study, QUICK, policies, 0).g_formula()
    for policy, estimate in zip(policies, estimates, strict=True):
        truth, _ = true_value(people, disease, 60, policy.kind, policy.p, policy.budget)
        assert abs(estimate.value - truth) < 2.5 * estimate.se < 0.15


def test_a_small_outbreaks_interval_leaves_out_rates_that_it_refutes():
    people = draw_population(500, "uniform", np.random.default_rng(0))
    study = observed_study(people, run_outbreak(people, Disease(), 0))
    [estimate] = Analysis(study, PolicySettings(draws=40), [Policy("all", 0.9)], 0).g_formula()
    low, high = estimate.interval()
    assert low < true_value(people, Disease(), 200, "all", 0.9)[0] < high < 0.35


def test_the_hazards_gradient_is_that_of_its_loss(people):
    model = Analysis(
        observed_study(people, run_outbreak(people, Disease(), 0)), QUICK, [], 0
    ).learned
    theta = model.coefficients + np.random.default_rng(0).normal(0, 0.1, len(model.coefficients))
    numeric = approx_fprime(theta, lambda at: model._loss(at)[0], 1e-6)
    assert model._loss(theta)[1] == pytest.approx(numeric, abs=0.02)


def test_the_rule_and_the_rounds_are_read_from_the_tables(people):
    outbreak = run_outbreak(people, Disease(), 0, "all", 0.4)
    study = observed_study(people, outbreak)
    assert (study.cuts, study.redraws) == ("one_round", (2, 4, 6, 8, 10))

    units, edges = outbreak_tables(people, outbreak)
    roles = {"treatment": "quarantined", "outcome": "infected"}
    declared = Settings().updated({"policy.cuts": "one_round"})
    timeless = read_study(units, edges.drop_columns("time"), declared, **roles)
    assert np.array_equal(timeless.observed.present, study.observed.present)
    with pytest.raises(InputError, match="differs from what that rule"):
        read_study(units, edges, Settings().updated({"policy.cuts": "while_treated"}), **roles)
    assert read_study(units, edges.slice(0, len(edges) - 1), Settings(), **roles).cuts == "none"


def test_lasting_cuts_isolate_the_treated_in_policy_copies(people):
    study = observed_study(people, run_outbreak(people, Disease(), 0))
    analysis = Analysis(replace(study, cuts="while_treated"), QUICK, [], 0)
    copy = analysis.panel.copy(Policy("all", 0.5), analysis.dynamics, 0)
    sources, targets = study.graph.edge_index()
    assert np.array_equal(
        copy.present, copy.treatment[:, sources] + copy.treatment[:, targets] == 0
    )


def moods(graph, kind, rng, p=None):
    """Rises and falls with own and neighbours' past; low spirits attract treatment."""
    matrix, degrees = graph.matrix(), np.maximum(graph.degrees(), 1)
    treated, mood = [np.zeros(graph.nodes)], [np.arange(graph.nodes) % 2.0]
    for _ in range(5):
        chance = expit(0.5 - 2 * mood[-1]) if p is None else p
        treated.append(1.0 * (rng.random(graph.nodes) < chance))
        around = matrix @ (0.4 * treated[-1] + mood[-1]) / degrees
        mean = expit(-1.8 + treated[-1] + 1.5 * mood[-1] + around)
        noisy = mean + rng.uniform(-0.1, 0.1, graph.nodes)
        mood.append(1.0 * (rng.random(graph.nodes) < mean) if kind == "binary" else noisy)
    return np.array(treated), np.array(mood)


def test_a_covariate_with_many_categories_does_not_flatten_a_trend():
    rng = np.random.default_rng(0)
    time, ids = np.indices((12, 200)).reshape(2, -1)
    treated = (rng.random(len(ids)) < 0.5) & (time > 0)
    outcome = time + 10 * treated + rng.normal(0, 3, len(ids))
    units = pd.DataFrame({"id": ids, "time": time, "A": treated, "Y": outcome})
    edges = pd.DataFrame({"source": np.arange(199), "target": np.arange(1, 200)})
    values = []
    for table in (units, units.assign(town=[f"t{id}" for id in ids])):
        study = read_study(table, edges, Settings(), treatment="A", outcome="Y")
        [estimate] = Analysis(study, QUICK, [Policy("all", 0.2)], 0).g_formula()
        values.append(study.unscale(estimate.value))
    assert values[1] == pytest.approx(values[0], abs=0.15)


@pytest.mark.parametrize("kind", ["binary", "continuous"])
def test_the_g_formula_handles_outcomes_that_come_and_go(people, kind):
    rng, graph = np.random.default_rng(0), people.graph
    treated, mood = moods(graph, kind, rng)
    time, ids = np.indices(mood.shape).reshape(2, -1)
    units = pd.DataFrame({"id": ids, "time": time, "A": treated.ravel(), "Y": mood.ravel()})
    edges = pd.DataFrame(graph.edge_index().T, columns=["source", "target"])
    study = read_study(units, edges, Settings(), treatment="A", outcome="Y")
    estimates = Analysis(study, QUICK, [Policy("all", 0.1), Policy("all", 0.9)], 0).g_formula()
    for p, estimate in zip([0.1, 0.9], estimates, strict=True):
        truth = np.mean([moods(graph, kind, rng, p)[1][-1] for _ in range(20)])
        assert study.unscale(estimate.value) == pytest.approx(truth, abs=0.025)
