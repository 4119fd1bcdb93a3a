"""Surveys with weights, and experiments whose chances of treatment are known."""

import numpy as np
import pytest

from benchmarks import effects_worlds as worlds
from spillover_graphlib.errors import InputError
from spillover_training.effects.findings import HEADLINE
from spillover_training.effects.job import effects


@pytest.fixture
def run(lake, quick):
    def run(world, units=None, **options):
        asked = {"treatment": "t", "outcome": "y"} | world.options | options
        result = effects(lake, quick, units=world.units if units is None else units, **asked)
        return result, result["effects"].set_index(["estimator", "estimand"])

    return run


def is_near(row, truth):
    return abs(row["estimate"] - truth) < 3 * row["standard_error"] < 0.8


def test_weights_give_the_populations_effect(run):
    world = worlds.survey(np.random.default_rng(0))
    result, rows = run(world)
    assert is_near(rows.loc[HEADLINE, "ate"], world.truth)
    means = [np.average(arm["y"], weights=arm["weight"]) for _, arm in world.units.groupby("t")]
    assert rows.loc["difference_in_means", "ate"]["estimate"] == pytest.approx(np.diff(means)[0])
    assert "weight" not in result.facts["covariates"]


def test_known_chances_remove_confounding_that_no_covariate_shows(run):
    world = worlds.experiment(np.random.default_rng(0))
    result, rows = run(world)
    assert is_near(rows.loc[HEADLINE, "ate"], 1)
    assert is_near(rows.loc[HEADLINE, "spillover"], 1)
    assert rows.loc["difference_in_means", "ate"]["ci_low"] > 1.5
    assert result["checks"].set_index("check")["passed"]["probabilities"]
    wrong, _ = run(world, world.units.assign(chance=1 - world.units["chance"]))
    assert "The check probabilities failed" in wrong.summary


def test_neighbours_may_pass_on_another_treatment(run):
    world = worlds.line(np.random.default_rng(0), 1500)
    coin = np.random.default_rng(1).random(1500) < 0.5
    units = world.units.assign(told=world.units["t"], t=coin, y=world.units["y"] - world.units["t"])
    _, rows = run(world, units, peer_treatment="told")
    assert is_near(rows.loc[HEADLINE, "spillover"], 1)
    assert is_near(rows.loc[HEADLINE, "ate"], 0)


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        (-1, {}, "--weights needs a number of 0 or more"),
        (np.nan, {}, "have none in weight"),
        (50, {"weights": None, "probability": "weight"}, "from 0 to 1"),
        (1, {"weights": None, "probability": "weight"}, "an arm that weight gives no chance"),
        (1, {"weights": None, "peer_treatment": "weight"}, "needs --edges"),
    ],
)
def test_impossible_weights_and_chances_are_refused(run, column, options, message):
    world = worlds.survey(np.random.default_rng(0), 100)
    with pytest.raises(InputError, match=message):
        run(world, world.units.assign(weight=column), **options)
