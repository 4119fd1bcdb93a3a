import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import spillover
from benchmarks.panel_worlds import World, as_table
from spillover.cli import app
from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import OwnTable
from spillover_training.effects.panels.reading import is_panel
from spillover_training.effects.panels.studies import study_panel
from spillover_training.effects.request import Request

_AGGREGATES = {"simple": "att", "group": "att_by_cohort", "dynamic": "att_by_event_time"}


def table(**options):
    return as_table(World(**options).draw(np.random.default_rng(0))[0])


def study(rows, **options):
    request = Request(**{"units": rows, "treatment": "treated", "outcome": "y"} | options)
    studies, facts = study_panel(OwnTable(rows, ReadSettings(), ()), ReadSettings(), request, None)
    return studies["all"], facts


def estimate(rows, **options):
    return pytest.approx(study(rows, **options)[0].effects[0]["estimate"])


@pytest.mark.parametrize(
    ("reference", "estimator", "covariates"),
    [
        ("never_treated", "group_time_never_treated", ["--covariates", ""]),
        ("not_yet_treated_given_lpop", "group_time_not_yet_treated", []),
        ("unbalanced", "group_time_cross_sections", ["--covariates", ""]),
    ],
)
def test_group_time_effects_equal_those_of_r(data, tmp_path, reference, estimator, covariates):
    wanted = json.loads((data / "mpdta" / "reference.json").read_text())[reference]
    file = data / "mpdta" / "counties.csv"
    if reference == "unbalanced":
        rows, file = pd.read_csv(file), tmp_path / "counties.csv"
        rows.query("(countyreal + year) % 7 != 0").to_csv(file, index=False)
    command = "effects --treatment first.treat --outcome lemp"
    command += " --set read.key=countyreal --set read.time=year"
    places = ["--units", str(file), "--lake", str(tmp_path / "lake")]
    result = CliRunner().invoke(
        app, [*command.split(), *places, *covariates], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output

    lake = spillover.open_lake(tmp_path / "lake")
    cells, events, effects = (
        lake.read(name).to_pandas().query(f"estimator == '{estimator}'").set_index(key)
        for name, key in (
            ("group_time_effects", ["cohort", "time"]),
            ("event_study", "event_time"),
            ("effects", "estimand"),
        )
    )
    pairs = [(cells.loc[str(r["group"]), str(r["time"])], r) for r in wanted["group_time"]]
    pairs += [(events.loc[row["event"]], row) for row in wanted["event_time"]]
    pairs += [(effects.loc[_AGGREGATES[name]], row) for name, row in wanted["overall"].items()]
    for found, row in pairs:
        assert found["estimate"] == pytest.approx(row["att"], abs=1e-7)
        assert found["standard_error"] == pytest.approx(row["se"], rel=1e-4)


def test_order_and_spelling_change_nothing():
    rows = table(fixed=1, missing=0.1)
    typed = rows.sample(frac=1, random_state=0).assign(
        id=lambda r: "shop " + r["id"].astype(str),
        time=lambda r: r["time"].astype(str) + "-03-01",
        treated=lambda r: r["treated"].map({0: "no", 1: "yes"}),
    )
    found, facts = study(typed)
    assert facts["estimate"] == estimate(rows)
    assert "2004-03-01" in {row["cohort"] for row in found.group_time_effects}


def test_columns_that_restate_the_timing_or_the_outcome_are_no_covariates():
    rows = table()
    start = rows["time"].where(rows["treated"] == 1).groupby(rows["id"]).transform("min")
    extra = {"since": rows["time"] - start, "post": rows["time"] > 2004, "ever": start.notna()}
    _, facts = study(rows.assign(**extra, start=start, lag=rows.groupby("id")["y"].shift()))
    assert (facts["covariates"], facts["clusters"]) == ([], None)
    assert facts["estimate"] == estimate(rows)


def test_a_column_of_starts_dates_units_whose_rows_are_missing():
    rows = table()
    start = rows["time"].where(rows["treated"] == 1).groupby(rows["id"]).transform("min")
    rows = rows.assign(first=start.fillna(0)).sample(frac=0.8, random_state=0)
    assert study(rows.drop(columns="first"))[1]["undated_units"] > 0
    (found, facts), (direct, _) = study(rows), study(rows, treatment="first")
    assert facts["undated_units"] == 0
    assert pd.DataFrame(found.event_study).equals(pd.DataFrame(direct.event_study))


def test_rows_after_a_switch_off_and_units_treated_throughout_play_no_part():
    rows = table()
    is_off = (rows["id"] < 150) & (rows["time"] == 2008) & (rows["treated"] == 1)
    changed = rows.assign(treated=rows["treated"] * ~is_off, y=rows["y"] + 9 * is_off)
    always = rows.query("id < 20").assign(id=lambda r: r["id"] + 1000, treated=1)
    _, facts = study(pd.concat([changed, always], ignore_index=True))
    assert facts["estimate"] == estimate(rows[~is_off])
    assert (facts["switched_off_rows"], facts["always_treated"]) == (is_off.sum(), 20)


def test_a_covariate_that_moves_with_the_treatment_must_be_named():
    rows, noise = table(), np.random.default_rng(1).normal(size=2400)
    assert study(rows.assign(weather=noise))[1]["refuted_by"] == []
    rows = rows.assign(visits=rows["treated"] + noise, y=rows["y"] + rows["treated"] + noise)
    assert study(rows)[1]["refuted_by"] == ["covariates_unmoved"]
    assert study(rows, covariates=["visits"])[1]["estimate"] is not None


@pytest.mark.parametrize("selective", [False, True])
def test_blank_outcomes_are_left_out_and_checked(selective):
    rows = table()
    blank = np.random.default_rng(1).random(2400) < 0.1 + 0.3 * selective * rows["treated"]
    found, facts = study(rows.assign(y=rows["y"].mask(blank)))
    assert facts["estimate"] == estimate(rows[~blank])
    assert {r["check"]: r["passed"] for r in found.checks}["missing_outcomes"] is not selective


def test_sparse_columns_cost_no_rows():
    rows, rng = table(), np.random.default_rng(1)
    rare = rng.random(2400) < 0.2
    rows["bonus"] = np.where(rare, rng.normal(size=2400), np.nan)
    rows["remark"] = np.where(rare, rng.choice(["late", "moved"], 2400), None)
    _, facts = study(rows)
    assert (facts["covariates"], facts["rows"]) == (["remark"], 2400)


def test_groups_that_start_together_are_clusters():
    rows = table(units=400, cluster_size=10)
    named, plain = study(rows, cluster="state")[0], study(rows.drop(columns="state"))[0]
    assert study(rows)[0].effects[0] == pytest.approx(named.effects[0])
    assert named.effects[0]["standard_error"] > 1.5 * plain.effects[0]["standard_error"]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda r: pd.concat([r, r[:1]]), {}, "repeated rows, such as id 0, time 2001"),
        (lambda r: r.assign(time=r["time"].mask(r.index == 3)), {}, "have no time"),
        (lambda r: r.assign(treated=r["id"] % 2), {}, "both before and after"),
        (lambda r: r.assign(treated=r["time"] > 2004), {}, "treated later or never"),
        (lambda r: r.assign(treated=(r["time"] > 2004) & (r["id"] < 2)), {}, "only 2 of the units"),
        (lambda r: r.assign(treated=r["treated"] * r["id"]), {}, "is no treatment"),
        (lambda r: r.assign(z=np.exp(r["y"])), {}, "outcome on another scale"),
        (lambda r: r.assign(town=r.index % 7), {"cluster": "town"}, "one value of town"),
        (lambda r: r.assign(town=r.index % 7), {"by": "town"}, "changes within some"),
        (lambda r: r.assign(town=r["id"].clip(0, 40)), {"cluster": "town"}, "holds most of"),
        (lambda r: r, {"edges": "edges.csv"}, "no spillovers in a panel"),
    ],
)
def test_what_cannot_be_studied_is_refused_with_the_cause(change, options, cause):
    with pytest.raises(InputError, match=cause):
        study(change(table()), **options)


def test_only_ids_that_repeat_over_time_make_a_panel():
    def check(rows):
        return is_panel(OwnTable(rows, ReadSettings(), ()), ReadSettings())

    rows = table(missing=0.2)
    assert check(rows)
    assert check(rows.rename(columns={"id": "shop_id"}))
    assert not check(rows.drop_duplicates("id"))
    assert not check(rows.rename(columns={"id": "user_id"}).assign(time=range(len(rows))))


def test_where_by_and_the_report(tmp_path):
    rows = table(units=600).assign(side=lambda r: np.where(r["id"] % 2, "left", "<right>"))
    rows["y"] += 2 * rows["treated"] * (rows["side"] == "left")
    question = {"treatment": "treated", "outcome": "y", "where": "time < 2008", "by": "side"}
    result = spillover.effects(tmp_path, units=rows, **question)
    headlines = result.tidy().query("headline").set_index("study")["estimate"]
    assert headlines["left"] == estimate(rows.query("side == 'left' and time < 2008"))
    assert result.facts["groups_p_value"] < 1e-6
    spillover.report(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "The effect on each cohort" in page
    assert "<right>" not in page
