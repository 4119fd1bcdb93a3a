import csv
import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spillover.reporting.blocks import new_figure
from spillover.reporting.figures import house_style, to_svg
from spillover.reporting.text import cells, to_csv


def read(content):
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([0.12345, -0.5, np.nan], ["0.123", "−0.500", ""]),
        ([1234.56, 2.0], ["1,234.6", "2.0"]),
        ([12000.0, np.nan], ["12,000", ""]),
        ([0.4, 0.00021, -3e-9, -0.0], ["0.400", "0.00021", "−3e-09", "0.000"]),
        ([2187334, -1], ["2,187,334", "−1"]),
        ([True, False], ["yes", "no"]),
        (["007", None], ["007", ""]),
    ],
)
def test_cells_read_well_and_no_small_number_becomes_zero(values, shown):
    assert cells(pd.Series(values)) == shown


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "1" * 19])
def test_a_spreadsheet_takes_text_as_text(text):
    assert read(to_csv(pd.DataFrame({text: [text]}))) == [[f"'{text}"]] * 2


def test_numbers_are_saved_whole():
    rows = pd.DataFrame({"a": [-1 / 3], "b": ["-0.25"], "c": [2**60]})
    assert read(to_csv(rows))[1] == [repr(-1 / 3), "-0.25", str(2**60)]


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1))
def test_any_text_survives_a_csv(text):
    assert read(to_csv(pd.DataFrame({"a": [text]})))[1] in ([text], [f"'{text}"])


@settings(max_examples=15)
@given(st.text("$\\^_{}<>&\"'\x07aकि्-", min_size=1))
def test_any_text_survives_an_svg(text):
    with house_style():
        figure = new_figure()
        figure.text(0, 0, text)
        svg = ElementTree.fromstring(to_svg(figure))
    assert svg.find(".//{*}text").text == text.replace("\x07", "\ufffd")
