"""Tables as surveys and spreadsheets hold them give the clean table's answer, or a clear stop."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from spillover.reporting.sections import policy as policy_section
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.step import begin
from spillover_graphlib.schemas import build
from spillover_graphlib.schemas.ingest import ACCOUNTS
from spillover_graphlib.settings import Settings
from spillover_jobs.forget.forgotten import Forgotten
from spillover_jobs.ingest.accounts import read_accounts
from spillover_training.bounds.job import bounds
from spillover_training.data.covariates import user_covariates
from spillover_training.data.units import read_units
from spillover_training.effects.from_tables import from_tables
from spillover_training.effects.job import effects
from spillover_training.effects.request import Request
from spillover_training.policy.estimate import Analysis
from spillover_training.policy.job import policy
from spillover_training.policy.own_tables import read_study
from spillover_training.policy.policies import policy_grid
from spillover_training.recommend.data.from_tables import read_tables
from spillover_training.recommend.job import recommend

QUICK = Settings().updated(
    {
        "effects": {"epochs": 1, "folds": 2},
        "policy": {"p": [0, 1], "shifts": []},
        "recommend": {"models": "ease", "k": 3},
    }
)
ROLES = {"treatment": "A", "outcome": "Y"}
NO_EDGES = pd.DataFrame({"source": [], "target": []})
SIZE = 2000


def world(pull, noise=1.0):
    """The effect is 2. `pull` drives both treatment and outcome, and is not in the table."""
    rng = np.random.default_rng(1)
    pull = (pull - pull.mean()) / pull.std()
    treated = rng.random(len(pull)) < expit(pull)
    outcome = 10 + 2 * treated + 2 * pull + rng.normal(0, noise, len(pull))
    return pd.DataFrame({"id": np.arange(len(pull)), "A": treated.astype(int), "Y": outcome})


def by_policy(_, units, chosen=QUICK, **options):
    study = read_study(units, NO_EDGES, chosen, **ROLES | options)
    none, everyone = Analysis(study, chosen.policy, policy_grid(chosen.policy), 0).tmle()
    return study.unscale(everyone.value) - study.unscale(none.value)


def by_effects(lake, units, chosen=QUICK, **options):
    return effects(lake, chosen, units=units, **ROLES | options).facts["estimate"]


either = pytest.mark.parametrize("estimate", [by_effects, by_policy])

RNG = np.random.default_rng(0)
STATE = RNG.integers(1, 41, SIZE)
OF_STATE = RNG.normal(size=41)[STATE]
CODES = [f"{state:02}" for state in STATE]
X = RNG.normal(size=SIZE)
WORKS = RNG.random(SIZE) > 0.58
IS_HIDDEN = RNG.random(SIZE) < 0.03
DAY = pd.Series(pd.Timestamp("2016") + pd.to_timedelta((300 * X).round(), "D"))
CONFOUNDERS = {
    "states as padded codes": (OF_STATE, CODES),
    "states as a Categorical": (OF_STATE, pd.Categorical(STATE)),
    "states as plain numbers": (OF_STATE, STATE),
    "not applicable": (WORKS * X, np.where(WORKS, (20 + 5 * X).round(2), "Not applicable")),
    "-99": (X * ~IS_HIDDEN, np.where(IS_HIDDEN, -99, X)),
    "timestamps": (X, DAY),
    "ISO dates": (X, DAY.dt.strftime("%Y-%m-%d")),
    "05-Jan-2016": (X, DAY.dt.strftime("%d-%b-%Y")),
    "January 05, 2016": (X, DAY.dt.strftime("%B %d, %Y")),
    "Twitter's dates": (X, DAY.dt.strftime("%a %b %d %H:%M:%S +0000 %Y")),
}


@either
@pytest.mark.parametrize("form", CONFOUNDERS)
def test_a_confounder_is_adjusted_for_however_it_is_held(estimate, form, lake):
    pull, held = CONFOUNDERS[form]
    assert estimate(lake, world(pull).assign(W=held)) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("form", [form for form in CONFOUNDERS if "plain" not in form])
def test_accounts_and_recommend_take_an_attribute_as_the_units_do(form, lake):
    ids = [f"u{at:04}" for at in range(SIZE)]
    table = world(X).assign(id=ids, w=CONFOUNDERS[form][1])
    wanted = read_units(table, QUICK.read, "A", "Y", ["w"], linked=False).covariates()["w"]
    users = table[["id", "w"]].rename(columns={"id": "user_id"})
    with begin(lake, "build", QUICK) as step:
        step.replace(ACCOUNTS, read_accounts(users, QUICK.read, Forgotten([]))[0])
        step.replace(build.NODES, pd.DataFrame({"type": "user", "node": range(SIZE), "key": ids}))
        step.replace(build.USER_COVARIATES, pd.DataFrame({"node": range(SIZE)}))
        stored = user_covariates(step.commit("").tables)["account_w"]
    pd.testing.assert_series_equal(stored, wanted, check_names=False)
    rows = pd.DataFrame({"user_id": ids, "item_id": STATE})
    traits = read_tables(QUICK, rows, users, None, None).corpus.user_traits[:, 1]
    pull = pd.Series(CONFOUNDERS[form][0])
    assert pull.groupby(traits).transform("mean").var() > 0.9 * pull.var()


COPIES = {
    "rounded log": lambda u: np.log(u["Y"]).round(1),
    "one blank": lambda u: u["Y"].mask(u.index == 5),
    "z-score": lambda u: (u["Y"] - u["Y"].mean()) / u["Y"].std(),
    "before slips were corrected": lambda u: u["Y"].mask(IS_HIDDEN, 10 * u["Y"]),
    "capped": lambda u: u["Y"].clip(upper=12),
    "zeros for blanks": lambda u: u["Y"].mask(IS_HIDDEN, 0),
    "negative": lambda u: -u["Y"].round(),
    "high and low": lambda u: np.where(u["Y"] > 11, "high", "low"),
    "the arm's name": lambda u: np.where(u["A"], "letter", "nothing"),
    "a dose of the treated alone": lambda u: pd.Series(X).where(u["A"] == 1),
}


@either
@pytest.mark.parametrize("form", COPIES)
def test_a_copy_of_the_outcome_or_the_treatment_stops_the_run(estimate, form, lake):
    with pytest.raises(InputError, match=r"covariate twin .*--covariates"):
        estimate(lake, world(X).assign(W=X, twin=COPIES[form]))


@either
def test_columns_that_add_up_to_the_outcome_stop_the_run(estimate, lake):
    units = world(X).assign(W=X, before=5 * OF_STATE, after=lambda u: u["before"] + u["Y"])
    with pytest.raises(InputError, match="covariates before, after, and"):
        estimate(lake, units)


@either
def test_amounts_declared_as_categories_are_adjusted_for(estimate, lake):
    pay = pd.Categorical(np.where(IS_HIDDEN, -9, 90_000 + 9_000 * X).astype(int))
    assert estimate(lake, world(X * ~IS_HIDDEN).assign(pay=pay)) == pytest.approx(2, abs=0.2)


def test_a_weight_with_a_suffix_or_declared_as_a_category_stops_the_run():
    units = world(X).assign(wt_final=pd.Categorical(1 + STATE % 3 / 2))
    with pytest.raises(InputError, match="wt_final looks like a survey weight"):
        read_units(units, QUICK.read, "A", "Y", None, linked=False)


@either
def test_a_label_of_a_yes_or_no_outcome_stops_the_run_unless_it_is_named(estimate, lake):
    units = world(X).assign(Y=lambda u: u["Y"] > 11)
    units["status"] = np.where(units["Y"], "employed", "seeking")
    with pytest.raises(InputError, match="covariate status is the outcome"):
        estimate(lake, units)
    assert estimate(lake, units, covariates=["status"]) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("size", [100, 300, 3000])
@pytest.mark.parametrize("shape", ["normal", "binary", "skewed", "five levels"])
def test_a_strong_confounder_does_not_stop_the_run(size, shape):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        w = {
            "normal": rng.normal(size=size),
            "binary": rng.integers(2, size=size),
            "skewed": rng.lognormal(size=size),
            "five levels": rng.integers(5, size=size),
        }[shape]
        outcome = 3 * w / w.std() + rng.normal(size=size)  # An R² of 0.9.
        units = pd.DataFrame({"A": rng.random(size) < 0.5, "Y": outcome, "W": w})
        assert "W" in read_units(units, QUICK.read, "A", "Y", None, linked=False).covariates()


@either
def test_dont_know_in_the_outcome_stops_the_run_until_it_is_declared(estimate, lake):
    rng = np.random.default_rng(2)
    units = world(X).assign(Y=lambda u: 1.0 * (rng.random(SIZE) < 0.4 + 0.1 * u["A"]))
    is_unsure = rng.random(SIZE) < 0.05
    coded = units.assign(Y=units["Y"].mask(is_unsure, 9))
    with pytest.raises(InputError, match=r"column 'Y': '9'.*read\.missing_in"):
        estimate(lake, coded)
    clean = estimate(lake, units.assign(Y=units["Y"].mask(is_unsure)))
    assert estimate(lake, coded, QUICK.updated({"read.missing": [9]})) == pytest.approx(clean)


@either
def test_a_survey_weight_stops_the_run(estimate, lake):
    with pytest.raises(InputError, match="column Weight looks like a survey weight"):
        estimate(lake, world(X).assign(Weight=np.exp(X)))
    named = read_units(
        world(X).assign(weight=X + 70), QUICK.read, "A", "Y", ["weight"], linked=False
    )
    assert list(named.covariates()) == ["weight"]


@pytest.mark.parametrize("key", ["user_id", "ResponseId", "respondent"])
def test_the_key_is_found_under_other_names(key):
    units = world(X).assign(W=X, id=RNG.permutation(SIZE) + 5000).rename(columns={"id": key})
    units = units.assign(household_id=STATE, index=range(SIZE))
    edges = pd.DataFrame({"source": [5000], "target": [5001]})
    found = from_tables(QUICK, Request(units=units, edges=edges, treatment="A", outcome="Y"))
    assert (found.facts["key"], list(found.seen.nodes)) == (key, ["W", "household_id"])
    outcomes = units.set_index(key)["Y"][found.ids["unit_id"].cast(pa.int64()).to_numpy()]
    np.testing.assert_array_equal(outcomes, found.seen.outcome)
    assert list(read_study(units, edges, QUICK, **ROLES).covariates) == ["W", "household_id"]


def test_two_possible_keys_of_edges_need_a_choice():
    units = world(X).assign(survey_id=range(SIZE)).rename(columns={"id": "twitter_id"})
    with pytest.raises(InputError, match=r"twitter_id or survey_id.*read\.key"):
        read_study(units, NO_EDGES, QUICK, **ROLES)
    chosen = QUICK.updated({"read.key": "twitter_id"})
    assert not read_study(units, NO_EDGES, chosen, **ROLES).covariates


def test_ids_spelled_in_two_ways_stop_with_both_files(tmp_path):
    padded = [f"{user:03}" for user in range(1, 301)]
    pd.DataFrame({"user_id": padded, "A": 1, "Y": 1}).to_csv(users := tmp_path / "u.csv")
    pairs = {"user_id": range(1, 301), "item_id": STATE[:300], "source": 1, "target": 200}
    pd.DataFrame(pairs).to_csv(rows := tmp_path / "i.csv")
    with pytest.raises(InputError, match=r"i\.csv has 1, and .*u\.csv has 001"):
        read_tables(QUICK, rows, users, None, None)
    with pytest.raises(InputError, match=r"i\.csv: .*u\.csv.* 1 and the other 001"):
        read_study(users, rows, QUICK, **ROLES)


@pytest.mark.parametrize(
    ("name", "bad", "good"), [("outcome", 0, 1), ("clicked", "no", "yes"), ("rating", 1, 5)]
)
def test_what_a_user_disliked_is_no_use_but_counts_in_bounds(name, bad, good, lake):
    rng = np.random.default_rng(0)
    user, item = np.repeat(np.arange(200), 12), rng.integers(40, size=2400)
    outcome = np.where(user % 4 == item % 4, good, bad)
    rows = pd.DataFrame({"user_id": user, "item_id": item, name: outcome})
    result = recommend(lake, QUICK, interactions=rows)
    lists = result["recommendations"][["user_id", "item_id"]].astype(int)
    lists = lists[lists["user_id"].isin(user[outcome == good])]
    assert (lists["user_id"] % 4 == lists["item_id"] % 4).mean() > 0.95
    assert "do not count as uses" in result.summary
    assert bounds(lake, QUICK, items="0,1").facts["interactions"] == len(rows)


def test_counts_of_plays_are_all_uses():
    plays = np.random.default_rng(0).geometric(0.6, SIZE).clip(max=9)
    rows = pd.DataFrame({"user_id": np.arange(SIZE) % 99, "item_id": STATE, "outcome": plays})
    assert read_tables(QUICK, rows, None, None, None).facts["unliked_rows"] == 0


@pytest.mark.parametrize("model", [None, "A"], ids=["a right outcome model", "a wrong one"])
def test_policy_allows_for_outcomes_that_the_treated_lack(model):
    units = world(X).assign(W=X)
    units["Y"] += 2 * X * units["A"]
    is_lost = (units["A"] == 1) & (np.random.default_rng(3).random(SIZE) < expit(-0.4 - X))
    units["Y"] = units["Y"].mask(is_lost)
    chosen = QUICK.updated({"policy.outcome_model": model or "A + W + A:W"})
    assert by_policy(None, units, chosen) == pytest.approx(2 + 2 * X.mean(), abs=0.45)


def test_policy_fails_a_check_and_gives_lees_bounds_if_one_arm_loses_its_worst(lake):
    rng = np.random.default_rng(0)
    treated, noise = rng.random(SIZE) < 0.5, rng.normal(size=SIZE)
    outcome = np.where(treated & (noise < -0.36), np.nan, 2 * treated + noise)
    units = pd.DataFrame({"id": range(SIZE), "A": treated, "Y": outcome})
    result = policy(lake, QUICK, units=units, edges=NO_EDGES, **ROLES)
    assert "FAILED CHECK" in result.summary
    # The controls' best 64% lie 0.374 / 0.64 above their mean, as the treated who remain do.
    assert result.facts["missing_outcomes"]["bounds"] == pytest.approx([2, 3.17], abs=0.12)


def test_policy_does_not_claim_to_adjust_for_categories_that_it_lumps(lake):
    units = world(X).assign(town=[f"town {town}" for town in RNG.integers(900, size=SIZE)])
    summary = policy(lake, QUICK, units=units[:700], edges=NO_EDGES, **ROLES).summary
    assert "Adjusted for no covariates" in summary
    assert "too rare to tell apart: town" in summary


def test_a_panel_is_in_the_order_of_its_dates():
    days = ["15112019", "15122019", "15012020"]
    panel = pd.concat([world(X[:99]).assign(time=day, A=0, Y=at) for at, day in enumerate(days)])
    assert read_study(panel, NO_EDGES, QUICK, **ROLES).observed.outcome[:, 0].tolist() == [
        0,
        0.5,
        1,
    ]
    with pytest.raises(InputError, match=r"column 'time'.*read\.date_order"):
        read_study(panel.replace("^15", "03", regex=True), NO_EDGES, QUICK, **ROLES)


def test_the_summary_and_the_report_show_what_each_column_was_taken_for(lake):
    units = world(X).assign(state=CODES, pay=CONFOUNDERS["-99"][1], joined=DAY)
    units["name"] = [f"person {at}" for at in range(SIZE)]
    result = policy(lake, QUICK, units=units, edges=NO_EDGES, **ROLES)
    assert result.summary.splitlines()[-3:] == [
        "Columns of --units: key id; treatment A; outcome Y (quantity); quantities pay; "
        "categories state (40); dates joined.",
        "Missing where it is -99: pay.",
        "Not used, being an id, or text that rarely repeats: name.",
    ]
    grid = policy_section.part(result.tables, lake.last("policy")).blocks[-1].rows
    assert grid.set_index("Column")["Role"]["name"] == "not used"


@pytest.mark.parametrize("question", [effects, policy, recommend])
def test_a_run_replaces_only_its_own_question(question, lake, tmp_path):
    table = world(X[:300]).assign(Z=X[300:600], item_id=STATE[:300] % 5)
    table = table.rename(columns={"id": "user_id"}).assign(g=lambda t: t["user_id"] % 2)
    table.to_csv(path := tmp_path / "tweets.csv", index=False)

    def ask(source, other=False):
        if question is recommend:
            question(lake, QUICK, interactions=source, group="g" if other else None)
        else:
            roles = {"treatment": "A", "outcome": "Z" if other else "Y", "covariates": []}
            edges = NO_EDGES if question is policy else None
            question(lake, QUICK, units=source, edges=edges, **roles)
        return lake.commits()[-1].name

    second = "tweets-table-g" if question is recommend else "tweets-table-Z"
    assert [ask(path), ask(path, True), ask(path)] == ["tweets-table", second, "tweets-table"]
    assert ask(table) == "table" != ask(table[1:])


def _csv(**options):
    return lambda table, path: table.to_csv(path, index=False, **options)


def _package(form):
    return lambda table, path: getattr(pyreadstat, f"write_{form}")(table, path)


CONTAINERS = {
    "csv": _csv(),
    "semicolons": _csv(sep=";", decimal=",", na_rep="NA"),
    "utf-16": _csv(sep="\t", encoding="utf-16"),
    "gzip": _csv(compression="gzip", quoting=1),
    "parquet": lambda table, path: table.to_parquet(path),
    "feather": lambda table, path: pyarrow.feather.write_feather(table, path),
    "xlsx": lambda table, path: table.to_excel(path.open("wb"), index=False, engine="xlsxwriter"),
    "dta": _package("dta"),
    "sav": _package("sav"),
    "sas7bdat": _package("sas7bdat"),
    "xport": _package("xport"),
    "rds": lambda table, path: rdata.write_rds(path, table),
}
SPELLINGS = {
    "id": [lambda c: c, lambda c: c.astype(float), lambda c: c.astype(str)],
    "A": [
        lambda c: c,
        lambda c: c.astype(float),
        lambda c: c.map({0: "No", 1: "yes"}),
        lambda c: c.map({0: "control", 1: "Treated"}),
    ],
    "Y": [lambda c: c, lambda c: c.map("{:.2f}".format)],
    "pay": [
        lambda c: c,
        lambda c: c.fillna(-99),
        lambda c: c.map("${:,.2f}".format, "ignore").fillna("Not applicable"),
    ],
    "state": [lambda c: c, lambda c: " " + c],
    "day": [
        lambda c: c,
        *(
            lambda c, form=form: c.dt.strftime(form)
            for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d-%b-%Y", "%B %d, %Y", "%Y%m%d")
        ),
    ],
}


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=5)
@given(seed=st.integers(0, 999), spelled=st.tuples(*map(st.sampled_from, SPELLINGS.values())))
def test_the_same_data_gives_the_same_answer_in_every_container_and_spelling(
    tmp_path_factory, container, seed, spelled
):
    rng = np.random.default_rng(seed)
    clean = world(X[:150]).assign(
        Y=lambda u: u["Y"].round(2),
        pay=np.where(rng.random(150) < 0.3, np.nan, rng.uniform(500, 5000, 150).round(2)),
        state=[f"{state:02}" for state in rng.integers(1, 5, 150)],
        day=DAY[:150],
    )
    messy = clean.assign(**{n: f(clean[n]) for n, f in zip(SPELLINGS, spelled, strict=True)})
    if container == "rds" and messy["day"].dtype.kind == "M":  # Its writer has no dates.
        messy["day"] = messy["day"].astype(str)
    path = tmp_path_factory.mktemp("held") / "table"
    CONTAINERS[container](messy.iloc[rng.permutation(150)].reset_index(drop=True), path)
    one, other = (
        from_tables(QUICK, Request(units=each, treatment="A", outcome="Y"))
        for each in (clean, path)
    )
    pd.testing.assert_frame_equal(one.seen.nodes, other.seen.nodes)
    np.testing.assert_allclose(one.seen.outcome, other.seen.outcome)
    assert (one.ids, list(one.seen.treated)) == (other.ids, list(other.seen.treated))
    assert by_policy(None, path) == pytest.approx(by_policy(None, clean))
