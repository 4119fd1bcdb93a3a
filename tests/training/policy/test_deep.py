import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.policy_coverage import World
from spillover.reporting.sections.policy import part
from spillover.simulators.epidemic.population import draw_population
from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.settings import Settings
from spillover_graphlib.settings.policy import DeepSettings, PolicySettings
from spillover_training.policy.deep.estimator import deep_tmle
from spillover_training.policy.deep.network_model import Histories, OutcomeNetwork
from spillover_training.policy.estimate import Analysis
from spillover_training.policy.job import policy
from spillover_training.policy.policies import Policy
from spillover_training.runtime.worker import Worker


def test_the_adversary_reverses_the_backbones_gradient_and_never_meets_the_treatment():
    table = np.random.default_rng(0).normal(size=(12, 2)).astype(np.float32)
    histories = Histories(table, np.arange(12).reshape(4, 3), np.ones((4, 3, 1), np.float32), None)
    torch.manual_seed(0)
    network = OutcomeNetwork(histories, DeepSettings())

    def gradients(reversal):
        network.zero_grad()
        network.is_policy(network.represent(histories, np.arange(4)), reversal).sum().backward()
        return network.backbone[0].weight.grad, network.adversary[0].weight.grad

    plain, reversed_ = gradients(-1), gradients(0.5)
    assert plain[0].abs().sum() > 0
    assert torch.allclose(reversed_[0], -0.5 * plain[0])
    assert torch.equal(reversed_[1], plain[1])
    assert network.join.weight.grad is None


@pytest.mark.parametrize("backbone", ["mlp", "gnn"])
def test_it_finds_the_truth_at_one_time_point(backbone):
    world = World(draw_population(2000, "uniform", np.random.default_rng(0)).graph, 0)
    settings = PolicySettings(deep=DeepSettings(backbone=backbone, epochs=10))
    policies = [Policy("all", 0.25), Policy("all", 0.7)]
    analysis = Analysis(world.draw(np.random.default_rng(1)), settings, policies, 0)
    analysis.tmle()
    for each, found in zip(policies, deep_tmle(Worker(), analysis, {"d": 0})["d"], strict=True):
        assert abs(found.value - world.truth(each.p)) < 3 * found.se < 0.1


def final_outcome_only():
    """The first of three rounds of treatment adds 0.8."""
    rng = np.random.default_rng(0)
    treated = rng.random((3, 1000)) < 0.5
    outcome = np.full((3, 1000), np.nan)
    outcome[-1] = rng.random(1000) < 0.1 + 0.8 * treated[0]
    time, ids = np.indices(treated.shape).reshape(2, -1)
    units = pd.DataFrame({"id": ids, "time": time, "A": treated.ravel(), "Y": outcome.ravel()})
    edges = pd.DataFrame({"source": np.arange(999), "target": np.arange(1, 1000)})
    return {"units": units, "edges": edges, "treatment": "A", "outcome": "Y"}


def asking_for_deep(epochs):
    deep = {"epochs": epochs, "learning_rate": 0.01}
    chosen = {"p": [0.3, 0.7], "shifts": [], "estimators": "deep,tmle", "deep": deep}
    return Settings().updated({"policy": chosen})


def test_a_panel_with_only_a_final_outcome_is_declined_by_default(lake):
    with pytest.raises(Unanswerable, match=r"2,000 of 3,000 rows lack it.*estimators=deep"):
        policy(lake, Settings(), **final_outcome_only())


def test_when_asked_for_it_sees_earlier_steps_and_claims_no_support(lake):
    result = policy(lake, asking_for_deep(15), **final_outcome_only())
    rows = result["policy_values"].set_index(["estimator", "p"]).sort_index()
    assert set(rows.index[rows["headline"]]) == {("deep", 0.3), ("deep", 0.7)}
    for name in ("deep", "deep_no_adversary"):
        assert list(rows["estimate"][name]) == pytest.approx([0.34, 0.66], abs=0.06)
    assert np.ptp(rows["estimate"]["tmle"]) < 0.15
    assert not rows["supported"].any()
    assert "rests on the final outcome" in result.summary
    assert "supports no policy" in part(result.tables, lake.last("policy")).answers[0].finding


def test_two_ray_workers_give_the_estimates_of_one_process(lake, ray_cluster):
    settings = asking_for_deep(2)
    one, two = (
        policy(lake, each, **final_outcome_only())["policy_values"].sort_values(["estimator", "p"])
        for each in (settings, settings.updated({"training.workers": 2}))
    )
    assert len(two) == 6
    np.testing.assert_allclose(two[["estimate", "se"]], one[["estimate", "se"]], atol=1e-3)
