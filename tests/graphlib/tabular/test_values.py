from datetime import UTC, datetime, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular.numbers import parse_numbers
from spillover_graphlib.tabular.times import date_order, parse_times


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1\xa0234,5", "1'000", "+3"], [1234.5, 1000, 3]),
        (["12,34,567", "8"], [1234567, 8]),
        (["−2", "(3.5)", "4-", "1E-2"], [-2, -3.5, -4, 0.01]),
        (["$1,200.50", "-$3", "4 €"], [1200.5, -3, 4]),
        (["12%", "0", "7.5 %"], [0.12, 0, 0.075]),
        (["1", "NA", "#N/A", "nan", ".", "-", "None", "?", ""], [1, *[None] * 8]),
        (["TRUE", "no", "Wahr"], [True, False, True]),
        (["yes", "", "No"], [1, None, 0]),
        (["yes", "no", "maybe"], ["yes", "no", "maybe"]),
        (["BJP", "INC", "None", "NA", "7"], ["BJP", "INC", "None", None, "7"]),
    ],
)
def test_values(column, cells, values):
    assert column(*cells) == values


@pytest.mark.parametrize("stray", ["lots", "inf", "1e999", "#DIV/0!", "0x10", "2,5", "1.2.3"])
def test_a_stray_value_among_numbers_is_never_a_category(column, stray):
    with pytest.raises(InputError, match=r"line 4, column 'x'.*read\.text_columns"):
        column("1.5", "2.5", stray)


def test_the_fixes_for_a_stray_value_work(column):
    assert column("1", "2", "3+", text_columns="X") == ["1", "2", "3+"]
    assert column("1", "-99", "refused", missing="-99,refused") == [1, None, None]
    assert column("NA", "EU", missing=[]) == ["NA", "EU"]


def test_three_digits_after_a_mark_need_settling(column, read):
    with pytest.raises(InputError, match=r"line 3.*'1\.234'.*read\.decimal"):
        column("7", "1.234")
    with pytest.raises(InputError, match=r"read\.decimal"):
        read('id,x\na,"1,234"\n')
    assert column("1.234", decimal="point") == [1.234]
    assert column("1.234", decimal="comma") == [1234]
    assert read("x;y\n1.234;0,5\n")["x"].tolist() == [1234]
    assert read("id,x\na,1.234\n")["x"].tolist() == [1.234]


@given(st.lists(st.integers(-(10**13), 10**13), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_formatted_numbers_come_back(cents, marks):
    spelled = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert parse_numbers(pa.array(spelled)).to_pylist() == [n / 100 for n in cents]


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["007", "7", "1234567890123456789"], ["007", "7", "1234567890123456789"]),
        (["12.0", "nan", "13.0"], ["12", None, "13"]),
        (["99999", "1e+05", "1.2e+07"], ["99999", "100000", "12000000"]),
        (['="007"', "'012"], ["007", "012"]),
        (["1,001", "4"], ["1001", "4"]),
        (["1.0", "1.1", "1.10"], ["1.0", "1.1", "1.10"]),
        (["12e45", "none", "null"], ["12e45", "none", "null"]),
    ],
)
def test_ids(column, cells, ids):
    assert column(*cells, text=["x"]) == ids


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "1.23E+17"],
        ["1", "1,23457E+11"],
        ["1", "1.2345678901234568e+18"],
        ["1", "1.001"],
        ["1", "1234567890123450000", "1234567890123460000", "1134567890123470000"],
    ],
)
def test_damaged_ids_are_refused(column, cells):
    with pytest.raises(InputError, match=r"line 3, column 'x'.* an id"):
        column(*cells, text=["x"])


@pytest.mark.parametrize(
    "spelled",
    [
        "2019-04-23T18:05:00Z",
        "2019-04-23 18:05",
        "2019-04-23T23:35:00.000+05:30",
        "2019-04-23 18:05:00 UTC",
        "2019-04-23 13:05:00 -0500",
        "2019/4/23 18:05",
        "23.04.2019 18:05",
        "4/23/19 6:05 PM",
        "23-Apr-19 6:05\u202fp.m.",
        "April 23, 2019 at 6:05pm",
        "6:05 PM - 23 Apr 2019",
        "Tue Apr 23 18:05:00 +0000 2019",
        "Wed, 24 Apr 2019 03:05:00 GMT+9",
    ],
)
def test_times(column, spelled):
    assert column(spelled, "-", times=["x"]) == [datetime(2019, 4, 23, 18, 5, tzinfo=UTC), None]


@pytest.mark.parametrize(
    "stray",
    [
        "soon",
        "2019-02-30",
        "18:05",
        "23 April",
        "Mon 01/02/2024",
        "2019-04-23 25:00",
        "2019-04-23 18:05 IST",
    ],
)
def test_what_is_no_whole_date_is_refused(column, stray):
    with pytest.raises(InputError, match=r"line 3.*is not a date"):
        column("2019-04-23", stray, times=["x"])


def test_day_and_month_need_settling(column):
    with pytest.raises(InputError, match=r"line 3.*'01/02/2024'.*read\.date_order to dmy or mdy"):
        column("01/01/2024", "01/02/2024", times=["x"])
    assert column("01/02/2024", times=["x"], date_order="mdy")[0].month == 1
    assert column("01/02/2024", "13/02/2024", times=["x"])[0].month == 2
    assert date_order(pa.array(["01/02/2024 10:00", "02/13/2024"])) == "mdy"
    assert date_order(pa.array(["01/02/2024"])) is None


@pytest.mark.parametrize(
    "spelled", ["2019-04-23 05:30", "2019-04-23 05:30 IST", "2019-04-23 00:00Z"]
)
def test_the_stated_zone_applies_where_no_offset_is_given(column, spelled):
    times = column(spelled, times=["x"], timezone="Asia/Kolkata")
    assert times == [datetime(2019, 4, 23, tzinfo=UTC)]


def test_times_that_are_numbers_stay_numbers(column):
    assert column("1556042700", "3", times=["x"]) == [1556042700, 3]


@given(
    st.lists(st.datetimes(datetime(1970, 1, 2), datetime(2060, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%d/%m/%Y %I:%M:%S.%f %p %z", "%a %b %d %H:%M:%S.%f %z %Y"]),
    st.integers(-24, 28),
)
def test_formatted_times_come_back(times, spelling, half_hours):
    times = [time.replace(tzinfo=timezone(timedelta(minutes=30 * half_hours))) for time in times]
    spelled = pa.array([time.strftime(spelling) for time in times])
    assert parse_times(spelled, ReadSettings(date_order="dmy")).to_pylist() == times


def test_an_accent_stored_in_two_ways_is_one_category(read):
    assert set(read("region\n\u00cele\nI\u0302le\n")["region"]) == {"\u00cele"}
