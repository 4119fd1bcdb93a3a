"""The command on a user's own tables."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.effects_worlds import villages
from spillover.reporting.blocks import Chart
from spillover.reporting.figures import house_style, to_svg
from spillover.reporting.sections.effects import part
from spillover.simulators.study import simulate_study
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_training.effects.job import effects

LOVE = "Balance before and after adjustment"


@pytest.fixture
def units():
    return simulate_study(300, 0).units()


@pytest.fixture
def run(lake, quick):
    def call(units, settings=quick, **options):
        columns = {"treatment": "treated", "outcome": "outcome"}
        return effects(lake, settings, units=units, **columns | options)

    return call


def test_the_graph_removes_confounding_that_covariates_leave(network_result, simulated):
    rows = network_result["effects"].set_index(["estimator", "estimand"])
    truths = {"ate": 0, "direct": 0, "total": simulated.spillover}
    truths = {name: simulated.effect + extra for name, extra in truths.items()}
    for estimand, truth in (truths | {"spillover": simulated.spillover}).items():
        row = rows.loc["cross_fitted_aipw", estimand]
        assert 0 < row["ci_low"] < truth < row["ci_high"]
    assert rows["headline"].sum() == 1
    assert rows.loc["aipw", "ate"]["ci_low"] > simulated.effect
    for embedded in ("aipw_node2vec", "aipw_gnn"):
        assert rows.loc[embedded, "ate"]["estimate"] < rows.loc["aipw", "ate"]["estimate"]
    assert {"drl", "dgrl", "dgrl_in_sample", "matching_caliper_gnn"} < set(rows.index.levels[0])
    assert "Adjusted for x1, x2, x3, x4, kind, and for the graph." in network_result.summary
    assert {"x1", "kind"} < set(network_result["effect_groups"]["grouping"])


def test_unit_effects_follow_the_true_ones(network_result, simulated):
    rows = network_result["unit_effects"]
    truth = simulated.posts["effect"][rows["unit_id"].astype(int)].to_numpy()
    assert np.sqrt(np.mean((rows["effect"] - truth) ** 2)) < 0.9 * truth.std()


def test_the_report_draws_every_diagnostic(network_result):
    tables = network_result.tables
    with house_style():
        drawn = part(tables, tables.lake.last("effects"))
        charts = [to_svg(block.figure) for block in drawn.blocks if isinstance(block, Chart)]
    words = b"difference in means", b"kind=b", b"chance of treatment", b"hidden confounding"
    assert all(word in chart for word, chart in zip(words, charts, strict=True))
    assert network_result.summary.startswith(drawn.answers[0].finding)


def test_row_order_and_spelling_do_not_matter(run, units):
    respelled = units.assign(treated=np.where(units["treated"], "Yes", "no"))
    respelled = respelled.rename(columns=str.upper).sample(frac=1, random_state=0)
    one, other = (
        run(table)["effects"].drop(columns=["run_id", "run_name"]) for table in (units, respelled)
    )
    pd.testing.assert_frame_equal(one, other)


def test_units_and_offset_of_the_outcome_do_not_matter(run, units):
    one, other = run(units).facts, run(units.assign(outcome=1e6 * units["outcome"] + 1e12)).facts
    for figure in ("estimate", "ci_low"):
        assert other[figure] == pytest.approx(1e6 * one[figure], rel=1e-3)


def test_missing_values_are_handled_and_reported(run, units):
    units = units.astype({"treated": float}).assign(name=[f"person {n}" for n in range(300)])
    units.loc[:9, "outcome"] = units.loc[10:14, "treated"] = units.loc[20:60, "x1"] = np.nan
    edges = pd.DataFrame({"source": range(20), "target": range(280, 300)})
    result = run(units, edges=edges, directed=True)
    assert len(result["unit_effects"]) == result.facts["units"] == 285
    assert "x1 (missing)" in set(result["balance"]["covariate"])
    for words in ("15 of the rows", "their own in x1", "rarely repeats: name"):
        assert words in result.summary


def test_without_covariates_a_yes_or_no_outcome_gives_the_risk_difference(run):
    rng = np.random.default_rng(0)
    treated = rng.random(2000) < 0.5
    outcome = rng.random(2000) < np.where(treated, 0.6, 0.2)
    facts = run(pd.DataFrame({"treated": treated, "outcome": outcome})).facts
    risks = outcome[treated].mean(), outcome[~treated].mean()
    ratio = risks[0] / risks[1]
    assert facts["estimate"] == pytest.approx(risks[0] - risks[1], abs=2e-3)
    assert facts["e_value"] == pytest.approx(ratio + np.sqrt(ratio * (ratio - 1)), rel=0.02)


def test_poor_overlap_narrows_the_population_and_says_so(run):
    rng = np.random.default_rng(0)
    eligible = rng.random(2000) < 0.6
    treated = eligible & (rng.random(2000) < 0.5)
    outcome = 2 * treated + 5 * eligible + rng.standard_normal(2000)
    result = run(pd.DataFrame({"eligible": eligible, "treated": treated, "outcome": outcome}))
    assert result.facts["ci_low"] < 2 < result.facts["ci_high"]
    assert f"for the {eligible.mean():.0%} of units" in result.summary
    assert "Among the treated with overlap" in result.summary
    assert result["unit_effects"]["in_headline"].sum() == eligible.sum()


@pytest.mark.parametrize(
    ("confounded", "verdict"), [(0, "One negative control passes"), (1, "earlier_outcome failed")]
)
def test_the_placebo_detects_hidden_confounding(run, units, quick, confounded, verdict):
    noise = np.random.default_rng(0).standard_normal(len(units))
    units["earlier"] = units["x1"] + confounded * units["treated"] + noise
    result = run(units, quick.updated({"effects.placebo": "Earlier"}))
    assert verdict in result.summary


def test_a_placebo_gap_does_not_condemn_a_headline_that_adjusts_for_it(run, quick):
    rng = np.random.default_rng(0)
    earlier = rng.standard_normal(1000)
    treated = rng.logistic(size=1000) < earlier
    outcome = treated + 2 * earlier + rng.standard_normal(1000)
    units = pd.DataFrame({"earlier": earlier, "treated": treated, "outcome": outcome})
    result = run(units, quick.updated({"effects.placebo": "earlier"}))
    assert result.facts["ci_low"] < 1 < result.facts["ci_high"]
    assert "The estimate adjusts for earlier" in result.summary


def _as_dates(x):
    return pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(300 * x, "D")


@pytest.mark.parametrize(
    "record",
    [
        _as_dates,
        lambda x: _as_dates(x).dt.strftime("%d/%m/%Y").mask(x.index == 3),
        lambda x: x.mask(x.index == 3, 999_999),
        lambda x: np.exp(3 * x),
    ],
    ids=["times", "dates as text", "one outlier", "heavy tail"],
)
def test_a_confounder_is_adjusted_for_however_it_is_recorded(run, record):
    rng = np.random.default_rng(1)
    x = pd.Series(rng.standard_normal(1000))
    treated = rng.logistic(size=1000) < x
    outcome = treated + 2 * x + rng.standard_normal(1000)
    facts = run(pd.DataFrame({"x": record(x), "treated": treated, "outcome": outcome})).facts
    assert facts["estimate"] == pytest.approx(1, abs=0.25)
    assert facts["imbalance_before"] > 0.7


def test_text_that_is_mostly_too_rare_is_not_passed_off_as_adjusted_for(run, units):
    town = [f"town {number if number > 9 else 0}" for number in range(300)]
    assert "town" not in run(units.assign(town=town)).facts["covariates"]


@pytest.mark.parametrize("events", [0, 3, 60])
def test_the_intervals_e_value_allows_for_an_uncertain_risk_among_controls(run, events):
    outcome = np.r_[np.arange(500) < 150, np.arange(500) < events]
    facts = run(pd.DataFrame({"treated": np.arange(1000) < 500, "outcome": outcome})).facts
    ratio = 150 / max(events, 0.5)
    low = ratio * np.exp(-1.96 * np.sqrt(1 / 150 + 1 / max(events, 0.5) - 2 / 500))
    assert facts["e_value_ci"] == pytest.approx(low + np.sqrt(low * (low - 1)), rel=0.15)


@pytest.mark.parametrize(
    ("columns", "share", "absent", "words"),
    [(1, 0.8, "matching", "too few controls"), (80, 0.5, "ipw", "separates the arms")],
)
def test_textbook_estimates_that_mean_nothing_are_left_out(run, columns, share, absent, words):
    rng = np.random.default_rng(0)
    units = pd.DataFrame(rng.standard_normal((120, columns))).add_prefix("x")
    result = run(units.assign(treated=rng.random(120) < share, outcome=rng.random(120)))
    assert absent not in set(result["effects"]["estimator"])
    assert words in result.summary
    with house_style():
        blocks = part(result.tables, result.tables.lake.last("effects")).blocks
        love = to_svg(next(b for b in blocks if getattr(b, "title", "") == LOVE).figure)
    assert (b"After matching with replacement" in love) == (absent == "matching")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"treated": lambda u: u["id"] % 3}, InputError, "must hold 0 and 1"),
        ({"treated": True}, Unanswerable, "300 treated and 0 untreated"),
        ({"treated": lambda u: u["id"] < 14}, Unanswerable, "14 treated .* at least 15"),
        ({"outcome": np.nan}, Unanswerable, "0 treated and 0 untreated units with an outcome"),
        ({"outcome": 3}, Unanswerable, "is 3 for every unit"),
        ({"outcome": lambda u: u["kind"]}, InputError, "'outcome'.* must hold numbers"),
        ({"x1": lambda u: 1 / (u["id"] - 7)}, InputError, "x1.* infinite"),
        ({"exp": lambda u: np.exp(-u["outcome"])}, InputError, "exp is the outcome on another"),
        ({"id": lambda u: u["id"] // 2}, InputError, "150 repeated rows"),
        ({"dose": lambda u: 5 * u["treated"]}, Unanswerable, "not overlap: the covariate dose"),
        ({"treated": lambda u: u["x2"] > 0}, Unanswerable, "not overlap: the covariate x2"),
    ],
)
def test_bad_units_get_a_message_that_names_the_cause(run, units, change, error, message):
    with pytest.raises(error, match=message):
        run(units.assign(**change))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edges": pd.DataFrame({"source": [1], "target": [999]})}, "such as 1 to 999"),
        ({"edges": pd.DataFrame({"source": [1], "target": [1]})}, "joins no two units"),
        ({"covariates": ["x1", "Outcome"]}, "must be different columns"),
        ({"covariates": ["height"]}, "height"),
        ({"directed": True}, "Name them with --edges"),
        ({"outcome": None}, "--treatment and --outcome"),
        ({"units": None, "cluster": "kind"}, "Name that with --units"),
    ],
)
def test_bad_options_get_a_message_that_names_the_cause(run, units, options, message):
    with pytest.raises(InputError, match=message):
        run(**{"units": units} | options)


@pytest.mark.parametrize("cluster", [None, "Village"])
def test_a_coin_for_each_village_gets_a_clustered_interval(run, cluster):
    units = villages(np.random.default_rng(0), 1500, 50).units
    result = run(units, treatment="t", outcome="y", covariates=["x0"], cluster=cluster)
    plain = run(units.drop(columns="village"), treatment="t", outcome="y")
    width, plain_width = (each.facts["ci_high"] - each.facts["ci_low"] for each in (result, plain))
    assert width > 3 * plain_width
    assert "values of village" in result.summary.lower()


def test_outcomes_that_only_the_treated_lack_fail_a_check(run, units):
    lost = units["treated"] & (units["outcome"] < units["outcome"].median())
    result = run(units.assign(outcome=units["outcome"].mask(lost)))
    assert "The check missing_outcomes failed" in result.summary
    (bounds,) = result["sensitivity"].query("method == 'lee'").itertuples()
    assert bounds.ci_low < 1 < bounds.ci_high
