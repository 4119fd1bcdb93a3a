import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.policy_coverage import World, errors
from spillover.simulators.epidemic.population import draw_population
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.policy import PolicySettings
from spillover_training.policy.estimate import Analysis
from spillover_training.policy.own_tables import read_study
from spillover_training.policy.policies import Policy
from spillover_training.policy.tmle.estimator import NetworkTmle
from spillover_training.policy.tmle.terms import View, evaluate, model_terms
from spillover_training.stats.glm import regress

MOSSSPIDER = PolicySettings(
    outcome_model="A + A_sum + W + W_sum",
    treatment_model="W + W_sum",
    count_model="A + W + W_sum",
    count_distribution="poisson",
)


@pytest.fixture(scope="module")
def world():
    return World(draw_population(1000, "uniform", np.random.default_rng(0)).graph, 0)


def test_agrees_with_mossspider(data):
    folder = data / "network-tmle"
    reference = json.loads((folder / "reference.json").read_text())
    tables = folder / "nodes.csv", folder / "edges.csv"
    study = read_study(*tables, Settings(), treatment="A", outcome="Y")
    analysis = Analysis(study, MOSSSPIDER, [Policy("all", f["p"]) for f in reference["fits"]], 0)
    for ours, theirs in zip(analysis.tmle(), reference["fits"], strict=True):
        assert ours.value == pytest.approx(theirs["psi"], abs=0.005)
        assert ours.se_direct**2 == pytest.approx(theirs["var"], rel=0.1)
        assert ours.se >= ours.se_direct
    fitted = NetworkTmle(study, MOSSSPIDER, analysis.dependence).model
    assert fitted.coefficients == pytest.approx(list(reference["q_coef"].values()), abs=1e-3)


def test_agrees_with_sas_on_directed_edges(data):
    folder = data / "network-tmle"
    outcome, _, exposure, poisson = json.loads((folder / "sas_reference.json").read_text()).values()
    rows = pd.read_csv(folder / "tmlenet_r_data.csv").rename(columns={"IDs": "id", "W1": "W"})
    edges = pd.DataFrame({"target": rows["id"], "source": rows["Net_str"].str.split()})
    tables = rows[["id", "W", "A", "Y"]], edges.explode("source").dropna()
    study = read_study(*tables, Settings(), treatment="A", outcome="Y", directed=True)
    view = View.of(study, study.observed, 0)
    settings = MOSSSPIDER.model_copy(update={"outcome_model": "A + W + A_sum + W_sum"})

    def fitted(model, target, **options):
        terms = evaluate(model_terms(study, settings, model), view)
        return regress(terms, target.ravel(), **options).coefficients

    assert fitted("outcome_model", study.final_outcome) == pytest.approx(outcome, abs=1e-3)
    assert fitted("treatment_model", view.own("A")) == pytest.approx(exposure, abs=1e-3)
    assert fitted("count_model", view.total("A"), poisson=True) == pytest.approx(poisson, abs=1e-3)


def test_one_right_model_is_enough(world):
    models = ["outcome wrong", "exposure wrong", "both wrong"]
    bias = pd.DataFrame(errors(world, models, [0.25], 80)).groupby("models")["bias"].mean().abs()
    assert bias["outcome wrong"] < 0.008
    assert bias["exposure wrong"] < 0.008
    assert bias["both wrong"] > 0.02


def test_budgeted_and_shifted_policies_match_brute_force():
    world = World(draw_population(20_000, "uniform", np.random.default_rng(1)).graph, 1)
    rng = np.random.default_rng(2)
    ranks = (world.graph.degrees() + rng.random(20_000)).argsort().argsort() / 20_000
    chances = {
        Policy("top", 0.7, 0.4): 0.7 * (ranks >= 0.6),
        Policy("bottom", 0.7, 0.5): 0.7 * (ranks < 0.5),
        Policy("shift", 1): expit(1.1 * world.w + 0.25 * world.w_sum),
    }
    analysis = Analysis(world.draw(rng), PolicySettings(), list(chances), 0)
    for estimate, weights, chance in zip(
        analysis.tmle(), analysis.weights, chances.values(), strict=True
    ):
        draws = [rng.random(20_000) < chance for _ in range(10)]
        truth = np.mean([world.risk(treated, world.matrix @ treated) for treated in draws])
        assert abs(estimate.value - truth) < 3 * estimate.se < 0.04
        assert weights.treated_share == pytest.approx(chance.mean(), abs=0.01)


def test_no_shift_gives_the_observed_mean(world):
    study = world.draw(np.random.default_rng(0))
    analysis = Analysis(study, PolicySettings(), [Policy("shift", 0)], 0)
    assert analysis.tmle()[0].value == pytest.approx(study.final_outcome.mean(), abs=0.003)
    assert analysis.weights[0].values == pytest.approx(1)


def test_hubs_and_missing_outcomes():
    rng, nodes = np.random.default_rng(3), 6000
    authors = (nodes ** rng.random(2 * nodes)).astype(int) - 1
    world = World(Graph.from_edges(rng.integers(0, nodes, 2 * nodes), authors, nodes), 0)
    degrees = np.maximum(world.graph.degrees(), 1)
    treated = rng.random(nodes) < expit(world.w - 0.5)
    mean = 0.3 + 0.2 * treated + 0.1 * (world.matrix @ treated) / degrees + 0.2 * world.w
    outcome = np.where(rng.random(nodes) < 0.6, mean + rng.uniform(-0.2, 0.2, nodes), np.nan)
    study = world.draw(rng)
    rows = {"treatment": np.float32(treated[None]), "outcome": np.float32(outcome[None])}
    study = replace(study, observed=replace(study.observed, **rows))
    [estimate] = Analysis(study, PolicySettings(), [Policy("all", 0.7)], 0).tmle()
    truth = (0.44 + 0.07 * (world.graph.degrees() > 0) + 0.2 * world.w)[study.units].mean()
    assert degrees.max() > 500
    assert abs(estimate.value - truth) < 3 * estimate.se < 0.02


@pytest.mark.parametrize("witnesses", [0, 1, 3])
def test_spillover_that_few_units_show_is_neither_certain_nor_supported(witnesses):
    """400 loners, and 100 pairs of whom next to none is treated."""
    rng = np.random.default_rng(0)
    treated = np.r_[rng.random(400) < 0.4, np.arange(200) < witnesses]
    units = pd.DataFrame({"id": np.arange(600), "A": treated})
    edges = pd.DataFrame({"source": np.arange(400, 500), "target": np.arange(500, 600)})
    around = np.r_[np.zeros(500), treated[400:500]]
    covered = []
    for _ in range(40):
        spillover = rng.normal()
        units["Y"] = treated + spillover * around + rng.normal(size=600)
        study = read_study(units, edges, Settings(), treatment="A", outcome="Y")
        analysis = Analysis(study, PolicySettings(), [Policy("all", 0.5)], 0)
        low, high = map(study.unscale, analysis.tmle()[0].interval())
        covered.append(low < 0.5 + 0.5 * spillover / 3 < high)
        assert high - low < 2
        assert not analysis.weights[0].supports()
    assert np.mean(covered) >= 0.85
