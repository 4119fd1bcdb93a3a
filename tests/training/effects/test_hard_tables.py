"""Tables that mislead simple models: curves, wide categories, clusters and missing outcomes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from benchmarks import effects_worlds as worlds
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.data.design import coded_columns, design_matrix
from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.designs.clusters import find_clusters
from spillover_training.effects.designs.groups import PREDICTED, group_effects
from spillover_training.effects.designs.missing_outcomes import MissingOutcomes
from spillover_training.effects.designs.unit_effects import unit_effects
from spillover_training.effects.diagnostics.sensitivity import MarginalModel
from spillover_training.effects.learners import boosting, splines
from spillover_training.effects.learners.cross_fitting import Prediction, cross_fit
from spillover_training.effects.learners.features import Observations, assemble
from spillover_training.runtime.worker import Worker
from spillover_training.stats.intervals import Dependence, Linearised

SETTINGS = EffectsSettings()


@pytest.fixture(autouse=True)
def one_thread():
    """As the command has it."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def analyse(units, learners=(), edges=None):
    arms, node = units["t"].to_numpy(float), np.flatnonzero(units["y"].notna())
    graph, exposure = None, np.full(len(units), np.nan)
    if edges is not None:
        graph = Graph.from_edges(*edges.to_numpy().T, len(units))
        degrees = graph.degrees()
        np.divide(graph.neighbour_sums(arms[:, None])[:, 0], degrees, exposure, where=degrees > 0)
    seen = Observations(
        nodes=units.drop(columns=["t", "y", "id"], errors="ignore"),
        graph=graph,
        node=node,
        treated=arms[node] == 1,
        outcome=units["y"].to_numpy()[node],
        exposure=exposure[node],
        units=pd.DataFrame(index=range(len(node))),
        arms=arms,
    )
    study, missing = assemble(seen, SETTINGS.folds, 0), MissingOutcomes.model(seen, SETTINGS, 0)
    study = missing.weigh(study) if missing else study
    analysis = Analysis.of(study, cross_fit(Worker(), study, SETTINGS, 0, learners), SETTINGS, 0)
    if missing:
        missing.check(analysis)
    return analysis


def is_near(estimate, truth):
    return abs(estimate.value - truth) < 3 * estimate.standard_error


@pytest.mark.parametrize("world", [worlds.thresholds, worlds.kang_schafer])
def test_splines_and_trees_remove_confounding_that_the_ridge_leaves(world, rng):
    world = world(rng, 3000)
    assert not is_near(analyse(world.units).headline, world.truth)
    assert is_near(analyse(world.units, ["boosting"]).headline, world.truth)


def test_splines_find_a_product_and_a_step_and_nothing_in_noise(rng):
    x, noise = rng.standard_normal((6, 3000), np.float32), rng.standard_normal(3000)
    assert splines.find_terms(x, x[0] + noise, np.ones(3000))[0] == []
    terms, misfit = splines.find_terms(
        x, x[0] * x[1] * x[2] + 2 * (x[3] > 1) + noise, np.ones(3000)
    )
    assert {tuple(factor.column for factor in term) for term in terms} == {(0, 1, 2), (3,)}
    assert misfit == pytest.approx(noise @ noise, rel=0.03)


def test_all_rows_place_a_step_that_a_sample_missed(rng):
    x = np.array([*rng.standard_normal((2, 50_000)), rng.random(50_000) < 0.5], np.float32)
    outcome = 2 * (x[0] > 0.5) * (x[1] <= 0) + x[2] + rng.standard_normal(50_000)
    steps = splines.Factor(0, "above", 0.53), splines.Factor(1, "below", -0.03)
    terms = [steps, (splines.Factor(2, "above", 0),)]
    found = splines.sharpened(terms, x, outcome, np.ones(50_000))
    assert [step.knot for term in found for step in term] == pytest.approx([0.5, 0, 0], abs=0.003)


@pytest.mark.parametrize("width", [4, 40])
def test_trees_are_grown_only_where_they_add_something(width, rng):
    values, noise = rng.standard_normal((3000, width)), rng.standard_normal(3000)
    wave, rows = 2 * np.sin(3 * values[:, 3]), np.split(np.arange(3000), [2400])
    x = boosting.Columns(values, np.arange(1, width))
    assert boosting.boost(x, boosting.Target(wave + noise, wave), *rows, 0) is None
    trees = boosting.boost(x, boosting.Target(wave + noise, wave / 2), *rows, 0)
    assert np.std(trees.predict() - wave / 2) < 0.35


@pytest.mark.parametrize(("levels", "spell"), [(40, int), (1500, int), (1500, "town {}".format)])
def test_no_level_of_a_confounder_is_lumped(levels, spell, rng):
    world = worlds.categories(rng, 8000, levels, spell)
    assert analyse(world.units.drop(columns="town")).headline.low > world.truth + 0.4
    assert is_near(analyse(world.units).headline, world.truth)


def test_whole_numbers_are_codes_only_where_they_act_as_codes(rng):
    frame = pd.DataFrame(rng.integers([18, 1, 1], [80, 41, 5], (3000, 3)))
    frame.columns = ["age", "state", "region"]
    outcome = (frame["age"] / 20) ** 2 + rng.standard_normal(41)[frame["state"]]
    outcome = (outcome + frame["region"] % 2).to_numpy() + rng.standard_normal(3000)
    codes = coded_columns(frame, np.arange(3000), outcome)
    assert codes == ["state", "region"]
    assert {"age", "region", "region=3"} < set(design_matrix(frame, codes=codes).names)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_decimal_codes_are_codes_and_rounded_measurements_are_not(kind, rng):
    level, height = rng.integers(40, size=3000), rng.normal(1.7, 0.1, 3000).round(2)
    frame = pd.DataFrame({"diagnosis": 250.1 + level * 1.01, "height": height}, dtype=kind)
    outcome = rng.standard_normal(40)[level] + np.sin(10 * height) + rng.standard_normal(3000)
    assert coded_columns(frame, np.arange(3000), outcome) == ["diagnosis"]


@pytest.mark.parametrize(
    ("world", "shape"),
    [(worlds.jump, "steps"), (worlds.line, "a line in the share"), (worlds.each_friend, "number")],
)
def test_the_data_choose_the_shape_of_the_spillover(world, shape, rng):
    world = world(rng, 8000)
    analysis = analyse(world.units, edges=world.options["edges"])
    analysis.add_network_effects()
    assert shape in analysis.findings.facts["spillover_shape"]
    for estimand, truth in (("spillover", world.truth), ("total", world.truth + 1)):
        assert is_near(analysis.findings.estimates["cross_fitted_aipw", estimand], truth)


def test_the_r_learner_finds_an_effect_that_the_outcome_models_missed(rng):
    x, treated = rng.standard_normal((3000, 3)), rng.random(3000) < 0.5
    effect = 2.0 * (x[:, 0] > 0.5) + x[:, 1]
    units = pd.DataFrame(x).add_prefix("x")
    analysis = analyse(units.assign(t=treated, y=effect * treated + rng.standard_normal(3000)))
    blind = Prediction(np.zeros((3000, 4)), np.zeros((3000, 4)))
    found = unit_effects(analysis.study, replace(analysis.blend, outcome=blind))
    assert np.sqrt(np.square(found - effect).mean()) < 0.3 * effect.std()


def test_group_effects_match_each_groups_true_mean(rng):
    units = pd.DataFrame({"x": rng.standard_normal(4000), "kind": rng.choice(["a", "b"], 4000)})
    effect, treated = units["x"] + 2 * (units["kind"] == "b"), rng.logistic(size=4000) < units["x"]
    outcome = units["x"] + treated * effect + rng.standard_normal(4000)
    rows = group_effects(analyse(units.assign(t=treated, y=outcome)), units)
    rows = pd.DataFrame(rows).set_index("grouping")
    for name, groups in (("kind", units["kind"]), ("x", pd.qcut(units["x"], 3))):
        errors = (
            rows.loc[name, "estimate"] - effect.groupby(groups, observed=True).mean().to_numpy()
        )
        assert (errors.abs() < 3 * rows.loc[name, "standard_error"]).all()
    assert rows.loc[PREDICTED, "estimate"].is_monotonic_increasing


def test_units_stand_for_the_rows_like_them_that_have_no_outcome(rng):
    world = worlds.dropouts(rng)
    assert not is_near(analyse(world.units.dropna()).headline, world.truth)
    analysis = analyse(world.units)
    assert is_near(analysis.headline, world.truth)
    assert [check["passed"] for check in analysis.findings.checks] == [True]
    for estimand in ("ate", "att"):
        bounds = analysis.robustness().tan_bounds(1, estimand)
        estimate = analysis.findings.estimates["cross_fitted_aipw", estimand]
        assert (bounds["ci_low"], bounds["ci_high"]) == pytest.approx((estimate.low, estimate.high))


@given(st.integers(0, 10_000), st.sampled_from(["ate", "att"]), st.sampled_from([-1, 1]))
def test_in_tans_bounds_a_unit_that_stands_for_several_is_as_its_copies(seed, estimand, side):
    rng = np.random.default_rng(seed)
    data = np.arange(30) % 2 == 0, rng.normal(size=30), rng.uniform(0.1, 0.9, 30)
    data, counts = (*data, rng.normal(size=(30, 2))), rng.integers(1, 4, 30)
    copies = MarginalModel(*(column.repeat(counts, axis=0) for column in data))
    weighted = MarginalModel(*data).bound(2, side, estimand, counts.astype(float))
    assert weighted.value == pytest.approx(copies.bound(2, side, estimand).value)


@pytest.mark.parametrize("arm", [True, False])
def test_lees_bounds_reach_the_truth_when_one_arm_loses_its_worst_outcomes(arm, rng):
    x, noise = rng.standard_normal((2, 4000))
    treated = rng.logistic(size=4000) < x
    outcome = np.where((treated == arm) & (noise < -0.36), np.nan, 2 * treated + x + noise)
    findings = analyse(pd.DataFrame({"x": x, "t": treated, "y": outcome})).findings
    (check,), (bounds,) = findings.checks, findings.sensitivity
    assert not check["passed"]
    assert "Lee's bounds" in check["detail"]
    # The rows that are kept are the best of their arm, so the truth lies at one end.
    assert bounds["low" if arm else "high"] == pytest.approx(2, abs=0.12)
    assert bounds["high"] - bounds["low"] == pytest.approx(2 * 0.374 / 0.64, abs=0.2)


@pytest.fixture
def villages(rng):
    village = np.arange(1200) // 20
    columns = {"x": rng.standard_normal(1200), "village": village, "district": village // 4}
    columns["home"] = pd.Categorical(np.arange(1200) // 4)
    return pd.DataFrame(columns), (rng.random(60) < 0.5)[village].astype(float)


def test_the_largest_groups_that_share_a_treatment_are_the_clusters(villages, rng):
    columns, arms = villages
    clusters = find_clusters(columns, arms, None)
    assert (clusters.column, clusters.assigned, clusters.labels) == ("village", True, ("home",))
    assert find_clusters(columns, rng.permutation(arms), None) is None
    assert not find_clusters(columns, rng.permutation(arms), "village").assigned


def test_clusters_that_would_mislead_are_refused(villages):
    columns, arms = villages
    with pytest.raises(InputError, match="Use --cluster village"):
        find_clusters(columns, arms, "home")
    with pytest.raises(Unanswerable, match="only 5 values of district"):
        find_clusters(columns.assign(district=columns["district"] % 5), arms, "district")
    with pytest.raises(InputError, match="20 units have no village"):
        find_clusters(columns.replace({"village": {3: np.nan}}), arms, "village")


def test_a_coin_for_each_of_a_few_large_groups_stops_and_a_dose_does_not(villages, rng):
    columns, _ = villages
    arms = (columns["district"] % 2).to_numpy(float)
    with pytest.raises(Unanswerable, match="only 7 values of district"):
        find_clusters(columns, arms, None)
    dose = arms * rng.integers(1, 30, len(arms))
    restated = pd.DataFrame({"dose": dose, "programme": np.where(arms, dose % 4, np.nan)})
    assert find_clusters(restated, arms, None) is None


@given(st.integers(0, 10_000))
def test_the_clustered_variance_counts_each_pair_once(seed):
    rng = np.random.default_rng(seed)
    ends, cluster = rng.integers(12, size=(2, 15)), rng.integers(5, size=12)
    noise, links = rng.standard_normal(12) + 0.3, np.zeros((12, 12))
    links[ends[0], ends[1]] = links[ends[1], ends[0]] = 1
    np.fill_diagonal(links, 0)
    degrees, together = np.maximum(links.sum(axis=1), 1), cluster[:, None] == cluster
    cosines = links @ links / np.sqrt(np.outer(degrees, degrees))
    kernels = together, links * ~together, cosines * ~together
    dependence = Dependence.of(np.arange(12), Graph.from_edges(*ends, 12), cluster)
    estimate = dependence.interval(Linearised(0, noise, noise * 0, np.full(12, 1e-12)))
    assert estimate.standard_error**2 == pytest.approx(
        sum(max(0, noise @ k @ noise) for k in kernels)
    )
