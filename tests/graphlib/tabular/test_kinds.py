"""What a column is taken for."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import OwnTable, Role, read_table
from spillover_graphlib.tabular.missing import likely_codes

RNG = np.random.default_rng(0)
AMOUNTS = RNG.uniform(10, 900, 200).round(2)


def take(values, role=Role.COVARIATE, name="x", **settings):
    table = OwnTable(pd.DataFrame({name: values}), ReadSettings(**settings), [name])
    return table.take({name: role})


@pytest.mark.parametrize(
    ("values", "name", "kind"),
    [
        (["01", "02", "10"], "x", "category"),
        (["01", "Refused", "10"], "x", "category"),
        (pd.Categorical([1, 2, 10]), "x", "category"),
        (pd.Categorical(np.arange(200) % 99), "x", "category"),
        ([1, 2, 10], "zip", "category"),
        ([1, 2, 10], "paid", "quantity"),
        (pd.Categorical([*map(str, AMOUNTS), "Refused"]), "x", "quantity"),
        ([f"{amount} kg" for amount in AMOUNTS], "x", "quantity"),
        ([f"USD {amount:,}" for amount in AMOUNTS * 4], "x", "quantity"),
        (["6:05 PM", "18:30"], "x", "quantity"),
        (["18-24", "25-34", "65+"], "x", "category"),
        (["2016Q1", "2016Q4"], "x", "date"),
        (["2016-W01", "2016W52"], "x", "date"),
        (["Jan-16", "Feb-16"], "x", "category"),
        (["Jan 2016", "March 2016"], "x", "date"),
        (["05JAN2016:10:30:00"], "x", "date"),
        (["03/2016", "12/2016"], "x", "date"),
        (["2016年1月5日"], "x", "date"),
        (["Tue Jan 05 2016 10:00:00 GMT+0100 (Central European Standard Time)"], "x", "date"),
        ([f"R$ {amount}" for amount in AMOUNTS], "x", "quantity"),
        ([*map(str, range(18, 80)), "80 or older"], "x", "quantity"),
        (["05jan2016"], "x", "date"),
        ([20160105, 20171231], "x", "date"),
        ([20160105, 20171331], "x", "quantity"),
        (["May", "June"], "x", "category"),
        ([f"person {at}" for at in range(99)], "x", "text"),
    ],
)
def test_kinds(values, name, kind):
    assert take(values, name=name).readings[name].kind == kind


def test_words_among_numbers_are_kept_apart_and_not_lost():
    frame = take([*AMOUNTS[:60], *["unemployed"] * 99, "Refused", None]).frame
    assert frame["x"].dropna().tolist() == pytest.approx(AMOUNTS[:60])
    assert frame["x (why missing)"].value_counts().to_dict() == {"unemployed": 99, "Refused": 1}


def test_amounts_in_an_unknown_spelling_are_not_passed_off_as_categories():
    with pytest.raises(InputError, match=r"looks like a number.*read\.text_columns"):
        take([f"{amount:.0f}{'KM'[at % 2]}" for at, amount in enumerate(AMOUNTS)])


def test_a_date_that_stands_for_never_is_missing():
    taken = take(["1969-05-01", "1970-01-01", "1971-01-05", "9999-12-31"])
    assert taken.frame["x"].isna().tolist() == [False, False, False, True]
    assert taken.readings["x"].note == "9999-12-31"


@pytest.mark.parametrize(
    ("written", "read"), [(["(1) Yes", "(2) No"], [1, 0]), (["1 - Low", "2", "3. High"], [1, 2, 3])]
)
def test_an_outcome_may_hold_codes_with_their_labels(written, read):
    assert take(written, Role.OUTCOME).frame["x"].tolist() == read


@pytest.mark.parametrize("code", [-1, 99_999])
def test_a_code_is_found_beside_zeros_or_among_real_amounts(code):
    assert likely_codes(pa.array(np.r_[[0] * 300, [code] * 30, 50:200_000:700])) == [code]


def test_years_of_two_digits_stay_together():
    born = take(["23/04/48", "23/04/68", "23-Apr-70", "23/04/04"]).frame["x"]
    assert born.dt.year.tolist() == [1948, 1968, 1970, 2004]


def test_a_word_in_two_cases_is_one_category():
    assert take(["Male", "Male", "MALE ", "a", "A"]).frame["x"].nunique() == 3


@pytest.mark.parametrize(
    ("real", "codes"),
    [
        (RNG.integers(0, 2, 900), [9]),
        (RNG.integers(1, 6, 900), [8, 9]),
        (RNG.integers(1, 8, 900), [9]),
        (RNG.integers(0, 11, 900), [77, 88, 99]),
        (RNG.integers(18, 90, 900), [-1, 999]),
        (RNG.normal(0, 1, 900), [-99]),
        (RNG.normal(0, 300, 900), [-99]),
        (RNG.lognormal(10, 1, 900), [9999999]),
    ],
)
def test_codes_for_missing_values_are_found(real, codes):
    assert likely_codes(pa.array(np.r_[real, np.repeat(codes, 15)])) == codes


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.poisson(2.5, 2000),
        lambda rng: rng.geometric(0.5, 300),
        lambda rng: rng.integers(-1, 2, 300),
        lambda rng: rng.choice([-1, 1], 300),
        lambda rng: rng.integers(0, 100, 300),
        lambda rng: rng.integers(1, 10, 300),
        lambda rng: rng.normal(0, 0.7, 300).clip(-1, 1),
        lambda rng: rng.normal(0, 3, 300).round(),
        lambda rng: rng.pareto(1, 300).round(),
    ],
)
def test_real_values_are_not_taken_for_codes(draw):
    assert not any(likely_codes(pa.array(draw(np.random.default_rng(s)))) for s in range(40))


def test_a_code_in_an_outcome_is_the_users_to_settle():
    values = [0, 1] * 20 + [9]
    with pytest.raises(InputError, match=r"row 41, column 'x': '9'.*missing_in=\{x: \[9\]\}"):
        take(values, Role.OUTCOME)
    assert take(values, Role.OUTCOME, missing_in={"X": 9}).frame["x"].isna().sum() == 1
    assert take(values, Role.OUTCOME, missing_in={"x": []}).frame["x"].max() == 9


def test_a_code_never_blanks_an_id_or_a_time(read):
    frame = read("id,time,x\n9,9,9\n1,2,3\n", text=["id"], times=["time"], missing=[9])
    assert frame.fillna(0).to_dict("list") == {"id": ["9", "1"], "time": [9, 2], "x": [0, 3]}


@pytest.mark.parametrize(
    "values",
    [[1, 0, None], [True, False, None], ["Yes", " n", "Don't know"], ["treated", "CONTROL", ""]],
)
def test_treatments(values):
    np.testing.assert_array_equal(take(values, Role.TREATMENT).frame["x"], [1, 0, np.nan])


def test_a_treatment_of_other_codes_is_refused():
    with pytest.raises(InputError, match=r"row 2, column 'x': '2'"):
        take([1, 2], Role.TREATMENT)


@pytest.mark.parametrize(
    "times", [["01122019", "13012020"], [1122019, 13012020], ["12012019", "01132020"]]
)
def test_a_time_without_separators_is_a_date(times):
    days = [datetime(2019, 12, 1, tzinfo=UTC), datetime(2020, 1, 13, tzinfo=UTC)]
    assert take(times, Role.TIME).frame["x"].tolist() == days


def test_numbered_waves_are_in_the_order_of_their_numbers():
    assert take(["wave 2", "wave 10"], Role.TIME).frame["x"].tolist() == [2, 10]


def test_a_large_file_reads_as_a_small_one_does(tmp_path):
    """Its decimal columns take a quicker way, which a late word or byte must not lead astray."""
    frame = pd.DataFrame({"id": range(30_000), "x": RNG.normal(size=30_000).round(4), "town": "a"})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    with path.open("ab") as file:
        file.write(b",,\n30000,NA,b\n")
    read = read_table(path, ReadSettings(), text=["id"])
    np.testing.assert_array_equal(read["x"], [*frame["x"], np.nan])
    with path.open("ab") as file:
        file.write("30001,Refused,Köln\n".encode("cp1252"))
    assert read_table(path, ReadSettings())["town"].iloc[-1] == "Köln"
    with path.open("ab") as file:
        file.write(b"30002,lots,a\n")
    with pytest.raises(InputError, match="line 30005, column 'x': 'lots'"):
        read_table(path, ReadSettings())


def test_the_extra_headers_of_qualtrics_are_no_rows(read):
    content = 'id,age\nId,How old?\n"{""ImportId"":""a""}","{""ImportId"":""b""}"\nR_1,30\n'
    assert read(content, text=["id"]).to_dict("list") == {"id": ["R_1"], "age": [30]}


def test_many_months_that_could_be_days_stop_the_run():
    months = pd.date_range("2015-01-01", periods=30, freq="MS").strftime("%b-%y")
    with pytest.raises(InputError, match="is not a date"):
        take(list(months) * 5)
