"""Workbooks and the files of statistics packages."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.read import ReadSettings
from spillover_graphlib.tabular import OwnTable, Role


def take(path, roles, **settings):
    frame = OwnTable(path, ReadSettings(**settings), list(roles)).take(roles, Role.COVARIATE).frame
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def test_a_workbook_gives_each_option_the_sheet_with_its_columns(tmp_path):
    people = [["Wave 2"], [], ["ID", "pay", "day"], ["007", 1.234, datetime(2016, 1, 5)], [12, 3]]
    path = workbook(
        tmp_path / "b.xlsx", notes=[["About"]], people=people, ties=[["source"], [12]], empty=[]
    )
    assert take(path, {"id": Role.KEY}, decimal="comma") == {
        "id": ["007", "12"],
        "pay": [1.234, 3],
        "day": [datetime(2016, 1, 5, tzinfo=UTC), None],
    }
    assert take(path, {"source": Role.KEY}) == {"source": ["12"]}


def test_two_sheets_that_fit_need_a_name(tmp_path):
    path = workbook(tmp_path / "b.xlsx", a=[["id"], [1]], b=[["id"], [2]])
    with pytest.raises(InputError, match=r"'a', 'b'.*read\.sheet"):
        take(path, {"id": Role.KEY})
    assert take(path, {"id": Role.KEY}, sheet="B") == {"id": ["2"]}


def test_an_id_that_a_workbook_rounded_is_refused_with_its_row(tmp_path):
    path = workbook(tmp_path / "b.xlsx", a=[["Title"], ["id", "x"], [1, 1], [1.2345678901e18, 2]])
    with pytest.raises(InputError, match=r"sheet 'a', row 4, column 'id'.*rounded"):
        take(path, {"id": Role.KEY})


def test_a_cell_merged_downwards_fills_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "b.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", 1, 2])
        sheet.write(0, 1, "region")
        sheet.merge_range(1, 1, 2, 1, "North")
    assert take(tmp_path / "b.xlsx", {"id": Role.KEY})["region"] == ["North", "North"]


@pytest.mark.parametrize("form", ["sav", "dta"])
def test_value_labels_decide_what_a_code_means(tmp_path, form):
    codes = {"arm": [1, 2, 2], "vote": [1, 2, 8], "trust": [1, 5, 8], "state": [1, 2, 2]}
    labels = {
        "arm": {1: "Treated", 2: "Control"},
        "vote": {1: "Yes", 2: "No", 8: "Don't know"},
        "trust": {1: "Not at all", 5: "Fully", 8: "Refused"},
        "state": {1: "Goa", 2: "Bihar"},
        "age": {89: "89 or older", 0: "Refused"},
    }
    frame = pd.DataFrame(codes | {"age": [30, 89, 0]})
    getattr(pyreadstat, f"write_{form}")(frame, tmp_path / "t", variable_value_labels=labels)
    roles = {"arm": Role.TREATMENT, "vote": Role.OUTCOME, "trust": Role.OUTCOME}
    assert take(tmp_path / "t", roles) == {
        "arm": [1, 0, 0],
        "vote": [1, 0, None],
        "trust": [1, 5, None],
        "state": ["Goa", "Bihar", "Bihar"],
        "age": [30, 89, None],
    }


def test_what_spss_calls_nominal_is_a_category(tmp_path):
    frame = pd.DataFrame({"state": [1, 2] * 5, "pay": range(10)})
    pyreadstat.write_sav(frame, tmp_path / "s", variable_measure=dict.fromkeys(frame, "nominal"))
    assert take(tmp_path / "s", {}) == {"state": ["1", "2"] * 5, "pay": list(range(10))}


def test_not_sure_in_the_middle_of_a_scale_is_an_answer(tmp_path):
    labels = {"y": {1: "Oppose", 2: "Not sure", 3: "Support", 8: "Don't know"}}
    frame = pd.DataFrame({"y": [1, 2, 3, 8]})
    pyreadstat.write_sav(frame, tmp_path / "s", variable_value_labels=labels)
    assert take(tmp_path / "s", {"y": Role.OUTCOME}) == {"y": [1, 2, 3, None]}


def test_declared_missing_values_are_missing(tmp_path):
    frame = pd.DataFrame({"pay": [10.5, 3, 50, 51]})
    pyreadstat.write_sav(frame, tmp_path / "s", missing_ranges={"pay": [3, {"lo": 50, "hi": 60}]})
    assert take(tmp_path / "s", {}) == {"pay": [10.5, None, None, None]}
    frame = pd.DataFrame({"pay": np.array([10.5, "a"], object)})
    pyreadstat.write_dta(frame, tmp_path / "d", missing_user_values={"pay": ["a"]})
    assert take(tmp_path / "d", {}) == {"pay": [10.5, None]}


@pytest.mark.parametrize("name", ["survey.rds", "survey.RData"])
def test_what_r_saved(name):
    def day(*parts):
        return datetime(*parts, tzinfo=UTC)

    assert take(Path(__file__).with_name(name), {"id": Role.KEY, "vote": Role.OUTCOME}) == {
        "id": ["007", "12", "13", "14"],
        "n": [1, None, 3, 4],
        "x": [1.5, None, -2, 0.25],
        "ok": [1, None, 0, 1],
        "city": ["Köln", None, "Pune", "Pune"],
        "state": ["02", "01", None, "02"],
        "day": [day(2016, 1, 5), None, day(1950, 3, 1), day(2020, 2, 29)],
        "at": [day(2016, 1, 5), None, None, None],
        "span": [60, 120, None, 240],
        "z": [-1.5, -0.5, 0.5, 1.5],
        "vote": [1, 0, None, 1],
        "party": ["Left", "Right", None, "Right"],
    }


@pytest.mark.parametrize("form", ["sav", "dta", "sas7bdat"])
def test_a_file_that_was_cut_short_is_refused(tmp_path, form):
    path = tmp_path / "t"
    getattr(pyreadstat, f"write_{form}")(pd.DataFrame({"x": np.arange(5000) / 7}), path)
    path.write_bytes(path.read_bytes()[:-9000])
    with pytest.raises(InputError, match="cannot be read"):
        take(path, {})
