import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from spillover.reporting.blocks import Chart
from spillover.reporting.figures import house_style, to_svg
from spillover.reporting.sections.policy import part
from spillover.simulators.epidemic import simulate_epidemic
from spillover_graphlib.errors import InputError, Unanswerable
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas import build
from spillover_graphlib.settings import Settings
from spillover_training.policy.job import policy

CUTOFF = pd.Timestamp("2019-04-01", tz="UTC")


def tables(size=1500):
    """Spending rises by 20 with treatment, which goes mostly to the north."""
    rng = np.random.default_rng(0)
    north = rng.random(size) < 0.5
    treated = rng.random(size) < np.where(north, 0.3, 0.1)
    units = pd.DataFrame({"id": np.arange(size), "region": np.where(north, "north", "south")})
    units["A"], units["Y"] = treated, 100 + 20 * treated + 30 * north + rng.uniform(-20, 20, size)
    return units, pd.DataFrame(rng.integers(0, size, (3 * size, 2)), columns=["source", "target"])


def ask(lake, units, edges, **overrides):
    settings = Settings().updated({"policy": overrides})
    return policy(lake, settings, units=units, edges=edges, treatment="A", outcome="Y")


def headline(result):
    rows = result["policy_values"]
    return rows[rows["headline"]].set_index(["policy", "p"], verify_integrity=True).sort_index()


def test_a_continuous_outcome_its_support_and_the_best_policy(lake):
    units, edges = tables()
    result = ask(lake, units, edges, p="0.1,0.3,0.95", budget=0.3, goal="high")
    rows, base = headline(result), 100 + 30 * (units["region"] == "north").mean()
    for p in (0.1, 0.3):
        assert rows["estimate"]["all", p] == pytest.approx(base + 20 * p, abs=1)
        assert rows["supported"]["all", p]
    assert not rows["supported"]["all", 0.95]
    assert "extrapolates" in rows["caution"]["all", 0.95]
    assert "Beyond what the data can support" in result.summary
    [best] = result["policy_choices"].to_dict("records")
    assert 0.25 < best["treated_share"] <= 0.3 + 1e-9
    assert best["ci_low"] < rows["ci_low"][best["policy"], best["p"]]


def test_row_order_and_spelling_change_nothing(lake, tmp_path):
    units, edges = tables(400)
    clean = headline(ask(lake, units, edges, budget=0.3))
    units["A"] = units["A"].map({True: "Yes", False: "no"})
    units.sample(frac=1, random_state=0).rename(columns=str.swapcase).to_csv(
        tmp_path / "u.csv", sep=";", index=False
    )
    both_ways = pd.concat([edges, edges.set_axis(["target", "source"], axis=1)])
    messy = headline(ask(lake, tmp_path / "u.csv", both_ways, budget=0.3))
    assert list(messy["estimate"]) == pytest.approx(list(clean["estimate"]), rel=1e-6)


@pytest.mark.parametrize(
    ("change", "overrides", "message"),
    [
        (lambda u: u.assign(A=u["A"].where(u["id"] > 0)), {}, "1 rows have no A"),
        (lambda u: u.assign(A=False), {}, "needs 20 treated"),
        (lambda u: u.assign(Y=3), {}, "same Y"),
        (lambda u: u.assign(Y=u["id"] < 3), {}, "the rarer one has 3"),
        (lambda u: pd.concat([u.assign(time=1), u.assign(time=2)]), {}, "already hold its effect"),
        (lambda u: u.assign(time=u["id"] % 3), {}, "only one row for each id"),
        (lambda u: pd.concat([u.assign(time=1), u[1:].assign(time=2)]), {}, "lacks 1 rows"),
        (lambda u: u, {"outcome_model": "A + age"}, "cannot read the term 'age'"),
        (lambda u: u, {"outcome_model": "region"}, "needs a term with A"),
        (lambda u: u, {"treatment_model": "A_sum"}, "meant to predict"),
        (lambda u: u, {"estimators": "g_formula"}, "needs a panel"),
        (lambda u: u, {"cuts": "one_round"}, "needs a panel"),
        (lambda u: u, {"p": "50"}, "policy.p"),
    ],
)
def test_bad_input_is_named(lake, change, overrides, message):
    units, edges = tables(300)
    with pytest.raises(InputError, match=message):
        ask(lake, change(units), edges, **overrides)


def test_a_graph_without_edges_is_plain_tmle(lake):
    units, edges = tables()
    rows = headline(ask(lake, units, edges[:0], p=[0, 1], shifts=[]))
    assert np.diff(rows["estimate"]) == pytest.approx([20], abs=2)


def test_a_treatment_that_never_ends_is_assigned_once(lake):
    rng = np.random.default_rng(0)
    treated = np.arange(4)[:, None] >= rng.choice([1, 2, 3, 9], 1500, p=[0.4, 0.1, 0.1, 0.4])
    time, ids = np.indices(treated.shape).reshape(2, -1)
    units = pd.DataFrame({"id": ids, "time": time, "A": treated.ravel()})
    units["Y"] = rng.random(len(units)) < 0.6 - 0.4 * units["A"]
    quick = {"p": 0.5, "shifts": [], "draws": 10}
    redrawn = ask(lake, units, tables()[1], **quick)
    assert not headline(redrawn)["supported"].any()
    assert "policy.redraw_times=2" in redrawn.summary
    [once] = headline(ask(lake, units, tables()[1], redraw_times=2, **quick)).to_dict("records")
    assert once["supported"]
    assert once["estimate"] == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize(("times", "kept"), [(2, 0), (5, 0), (5, 0.8)])
def test_treatment_before_the_first_outcome_does_not_hide_the_effect(lake, times, kept):
    rng = np.random.default_rng(0)
    treated = rng.random((times, 1500)) < 0.5
    for step in range(1, times):
        treated[step] = np.where(rng.random(1500) < kept, treated[step - 1], treated[step])
    spent = 10 * treated + rng.normal(0, 10, 1500) + rng.normal(0, 3, treated.shape)
    time, ids = np.indices(treated.shape).reshape(2, -1)
    units = pd.DataFrame({"id": ids, "time": time, "A": treated.ravel(), "Y": spent.ravel()})
    result = ask(lake, units, tables()[1], p=[0.2, 0.8], shifts=[], draws=10)
    assert np.diff(headline(result)["estimate"]) == pytest.approx([6], abs=0.7)
    assert result.facts["redraw_times"] == list(range(2, times + 1))
    with pytest.raises(InputError, match="must start at 2"):
        ask(lake, units, tables()[1], redraw_times=1)


def test_the_reports_answer_takes_the_shifts_if_no_curve_for_everyone_is_supported(lake):
    result = ask(lake, *tables(), p=[0.2, 0.95], shifts=[-0.5, 0.5])
    [answer] = part(result.tables, lake.last("policy")).answers
    for row in headline(result).loc["shift"].to_dict("records"):
        assert f"with {row['treated_share']:.0%} treated" in answer.finding
        assert f"{row['treated_share']:.0%} treated" in result.summary


def test_a_simulated_epidemic_from_files_to_report(lake, tmp_path):
    simulated = simulate_epidemic(tmp_path / "sim", users=200, graph="power-law")
    words = shlex.split(simulated.summary.partition("Next: ")[2])
    options = {key: words[words.index(f"--{key}") + 1] for key in ("units", "edges", "outcome")}
    overrides = {"policy": {"budget": 0.3, "goal": "low", "draws": 10}}
    result = policy(lake, Settings().updated(overrides), treatment="quarantined", **options)
    truth = pd.DataFrame(json.loads((tmp_path / "sim/truth.json").read_text())["policies"])
    rows = headline(result).join(truth.set_index(["policy", "p"])["value"], how="outer")
    assert set(rows["estimator"]) == {"g_formula"}
    assert rows["value"].between(rows["ci_low"], rows["ci_high"]).mean() > 0.8
    assert not result["policy_values"].query("estimator == 'tmle'")["supported"].any()
    with house_style():
        section = part(result.tables, lake.last("policy"))
        charts = [to_svg(block.figure) for block in section.blocks if isinstance(block, Chart)]
    assert b"Most connected" in charts[0]
    assert b"Network TMLE" in charts[1]
    assert f"{result.facts['choices'][0]['estimate']:.3f}" in section.answers[1].finding


def test_the_simulator_spares_a_users_own_tables(tmp_path):
    (tmp_path / "units.csv").write_text("id\n1\n")
    with pytest.raises(InputError, match=r"already holds units\.csv"):
        simulate_epidemic(tmp_path, users=200)


def test_estimators_load_neither_torch_nor_a_simulator():
    code = "import sys, spillover_training.policy.job; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "spillover"} & set(loaded)


def write_build(lake, users=2000):
    """Exposure adds 0.2 to a first #vote tweet. Second tweets, all exposed, are all negative."""
    rng, nodes = np.random.default_rng(0), np.arange(users)
    keen = rng.random(users) < 0.5
    treated = rng.random(users) < 0.2 + 0.5 * keen
    at = CUTOFF + pd.to_timedelta(rng.integers(1, 100, users), "h")
    first = pd.DataFrame({"node": nodes, "hashtag": "vote", "at": at, "treated": treated})
    first["outcome"] = 0.4 * keen + 0.2 * treated + rng.uniform(-0.3, 0.3, users)
    pairs = {"src": nodes[::2], "dst": nodes[1::2], "at": CUTOFF - pd.Timedelta("1D")}
    first["neighbour_exposure"] = 1.0 * treated[nodes ^ 1]
    second = first.assign(at=at + pd.Timedelta("30D"), treated=True, outcome=-1.0)
    exposures = pd.concat([second[:1500], first[:1500], first[:25].assign(hashtag="rare")])
    with begin(lake, "build", Settings()) as step:
        step.facts["cutoff"] = CUTOFF.isoformat()
        step.replace(build.NODES, pd.DataFrame({"type": "user", "node": nodes}))
        step.replace(build.EVENTS, pd.DataFrame(pairs | {"relation": "retweeted_account"}))
        step.replace(build.USER_COVARIATES, pd.DataFrame({"node": nodes, "verified": keen}))
        step.replace(build.EXPOSURES, exposures.assign(tweet_id="1"))
        step.commit("built")
    return 0.4 * keen[:1500].mean()


def test_a_lakes_best_hashtag_uses_only_what_came_before_each_outcome(lake):
    base = write_build(lake)
    result = policy(lake, Settings())
    assert (result.facts["hashtag"], result.facts["units"]) == ("vote", 1500)
    for p in (0.2, 0.8):
        row = headline(result).loc["all", p]
        assert abs(row["estimate"] - (base + 0.2 * p)) < 3 * row["se"] < 0.03
    for hashtag, reason in (("#RARE", "#rare has"), ("absent", "no scored own tweet")):
        with pytest.raises(Unanswerable, match=reason):
            policy(lake, Settings().updated({"policy.hashtag": hashtag}))
