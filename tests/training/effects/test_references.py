"""Agreement with MatchIt, Hernán and Robins, rbounds, sensitivitymv, bootsens and EValue."""

import json

import numpy as np
import pandas as pd
import pytest

from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from spillover_training.data.design import numeric_columns
from spillover_training.effects.designs.contrasts import contrast
from spillover_training.effects.designs.matching import match
from spillover_training.effects.diagnostics import sensitivity
from spillover_training.effects.diagnostics.balance import balance, effective_size
from spillover_training.effects.job import effects

MATCHINGS = {"norepl": {}, "repl": {"replace": True}, "caliper02": {"caliper": 0.2}}
FIGURES = ["mean_treated", "mean_control", "smd", "variance_ratio", "ecdf_mean", "ecdf_max"]


@pytest.fixture(scope="module")
def result(data, quick, tmp_path_factory):
    lake, units = Lake(tmp_path_factory.mktemp("lalonde")), data / "lalonde" / "lalonde.csv"
    return effects(lake, quick, units=units, treatment="treat", outcome="re78")


@pytest.fixture(scope="module")
def reference(data):
    return json.loads((data / "sensitivity" / "reference_R.json").read_text())


def matchit_units(data, kind):
    return pd.read_csv(data / "lalonde" / f"units_{kind}.csv", float_precision="round_trip")


def assert_same_balance(rows, path):
    expected = pd.read_csv(path, index_col="term").iloc[:, :6]
    terms = rows["covariate"].str.replace("=", "").replace("(propensity)", "distance")
    ours = rows.set_index(terms).loc[expected.index, FIGURES].astype(float)
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-6)


def test_scores_and_balance_before_are_matchits(result, data):
    scores = result["unit_effects"].set_index("unit_id")["logit_propensity"]
    expected = matchit_units(data, "norepl")
    np.testing.assert_allclose(scores[expected["id"]], expected["ps"], rtol=0, atol=1e-6)
    before = result["balance"].query("stage == 'before'")
    assert_same_balance(before, data / "lalonde" / "balance_before.csv")


@pytest.mark.parametrize(
    ("kind", "stage"),
    [("norepl", "matching"), ("repl", "matching_replacement"), ("caliper02", "matching_caliper")],
)
def test_balance_after_matching_is_matchits(result, data, kind, stage):
    after = result["balance"].query("stage == @stage")
    assert_same_balance(after, data / "lalonde" / f"balance_after_{kind}.csv")


@pytest.mark.parametrize("kind", MATCHINGS)
def test_matchits_weights_give_its_figures(lalonde, data, kind):
    units, treated = matchit_units(data, kind), lalonde["treat"].to_numpy(bool)
    expected = json.loads((data / "lalonde" / "reference.json").read_text())[kind]
    weights = units["weight"].to_numpy(float)
    estimate = contrast(treated, lalonde["re78"].to_numpy(), weights)
    assert estimate.value == pytest.approx(expected["att_weighted_diff"], abs=1e-6)
    assert effective_size(weights[~treated]) == pytest.approx(expected["counts"][2]["Control"])
    columns = numeric_columns(lalonde.iloc[:, 2:-1].assign(distance=units["ps"]))
    rows = pd.DataFrame(balance(((n, v) for _, n, v in columns), treated, {"after": weights}))
    after = rows[rows["stage"] == "after"]
    assert_same_balance(after, data / "lalonde" / f"balance_after_{kind}.csv")


@pytest.mark.parametrize(("kind", "options"), MATCHINGS.items())
def test_pairs_are_matchits_up_to_tied_scores(lalonde, data, kind, options):
    score = matchit_units(data, kind).set_index("id")["ps"]
    theirs = pd.read_csv(data / "lalonde" / f"pairs_{kind}.csv").dropna()
    ours = score.to_numpy()[match(score.to_numpy(), lalonde["treat"].to_numpy(bool), 0, **options)]
    expected = zip(score[theirs["treated"]], score[theirs["control"]], strict=True)
    assert sorted(zip(*ours, strict=True)) == sorted(expected)


def test_nhefs_ipw(data, lake, quick):
    people = pd.read_csv(data / "tabular" / "nhefs_complete.csv")
    numbers = people[["age", "smokeintensity", "smokeyrs", "wt71"]]
    kinds = "k" + people[["sex", "race", "education", "exercise", "active"]].astype(str)
    parts = [people[["qsmk", "wt82_71"]], numbers, (numbers**2).add_suffix("_squared"), kinds]
    result = effects(
        lake, quick, units=pd.concat(parts, axis=1), treatment="qsmk", outcome="wt82_71"
    )
    ipw = result["effects"].query("estimator == 'ipw' and estimand == 'ate'").iloc[0]
    expected = json.loads((data / "tabular" / "reference.json").read_text())["nhefs"]
    assert ipw["estimate"] == pytest.approx(expected["ipw_hajek"], abs=1e-5)
    # Ours is a little wider, by its small-sample correction.
    assert [ipw["ci_low"], ipw["ci_high"]] == pytest.approx(expected["ci"], abs=0.03)


def test_survey_controls_recover_the_nsw_experiment(data, lake):
    trial, survey = (pd.read_csv(data / "tabular" / f"{n}.csv") for n in ("nsw_dw", "cps_controls"))
    units = pd.concat([trial[trial["treat"] == 1], survey]).drop(columns="data_id")
    result = effects(lake, Settings(), units=units, treatment="treat", outcome="re78")
    att = result["effects"].query("estimator == 'cross_fitted_aipw' and estimand == 'att'").iloc[0]
    expected = json.loads((data / "tabular" / "reference.json").read_text())["nsw"]
    assert att["estimate"] == pytest.approx(expected["experimental_diff"], abs=500)
    assert f"the treated with overlap: {att['estimate']:+,.0f} " in result.summary


def test_rosenbaums_signed_ranks(data, reference):
    pairs = pd.read_csv(data / "sensitivity" / "lead_pairs.csv")
    scores = sensitivity.signed_ranks((pairs["trt"] - pairs["ctrl"]).to_numpy())
    for row in reference["psens_lead"]:
        assert round(sensitivity.rosenbaum(scores, row["Gamma"]), 4) == row["Upper bound"]


@pytest.mark.parametrize("gamma", [2, 3])
def test_rosenbaums_m_statistic(data, reference, gamma):
    pairs = pd.read_csv(data / "sensitivity" / "erpcp.csv")
    scores = sensitivity.huber_scores((pairs["welder"] - pairs["control"]).to_numpy(), trim=1)
    expected = reference["senmv"][f"erpcp_gamma{gamma}_trim1"]["pval"]
    assert sensitivity.rosenbaum(scores, gamma) == pytest.approx(expected, rel=1e-9)


def test_tans_bounds(lalonde, data, reference):
    treated, outcome = lalonde["treat"].to_numpy(bool), lalonde["re78"].to_numpy()
    score = matchit_units(data, "norepl")["ps"].to_numpy()
    model = sensitivity.MarginalModel(treated, outcome, score, np.zeros((len(score), 2)))
    for name, expected in reference["tan_msm_lalonde_hajek_extrema"].items():
        estimand, gamma = name.split("_Lambda")
        bounds = [model.bound(float(gamma), side, estimand).value for side in (-1, 1)]
        assert bounds == pytest.approx(expected, abs=1e-6)


def test_e_values(reference):
    expected = reference["evalue_README_copied"]
    assert sensitivity.e_value(expected["RR"]) == pytest.approx(expected["e_point"], abs=1e-5)
    assert sensitivity.e_value(1 / expected["lo"]) == pytest.approx(expected["e_lower"], abs=1e-5)
