import io
import re

import numpy as np
import pytest

import spillover
from benchmarks.panel_worlds import World, as_table

NAME = r"<b>50%_of|$\bad{$ & [x]"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    lake, rng = tmp_path_factory.mktemp("results"), np.random.default_rng(0)
    sound, drifting = (as_table(World(fixed=1, drift=drift).draw(rng)[0]) for drift in (0, 1))
    tables = {"panel": sound, "drifting": drifting, "people": sound.query("time == 2006")}
    return {
        name: spillover.effects(
            lake,
            units=rows.rename(columns={"y": NAME}),
            treatment="treated",
            outcome=NAME,
            settings={"effects.epochs": 1, "effects.folds": 2},
        )
        for name, rows in tables.items()
    }


@pytest.mark.parametrize("name", ["panel", "people"])
def test_tidy_rows_start_with_the_headline(results, name):
    rows = results[name].tidy()
    assert len(rows) == len(results[name]["effects"])
    assert (rows["estimate"][0], rows["outcome"][0]) == (results[name].facts["estimate"], NAME)


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("panel", ["estimates", "event_study", "group_time"]),
        ("people", ["estimates", "balance", "overlap", "sensitivity"]),
    ],
)
def test_plots_can_be_saved_whatever_the_names(results, name, kinds):
    for kind in kinds:
        figure = results[name].plot(kind)
        figure.savefig(io.StringIO(), format="svg")
    assert figure._repr_svg_().startswith("<svg")
    absent = "balance" if name == "panel" else "event_study"
    with pytest.raises(spillover.InputError, match=f"Its plots: {', '.join(kinds)}."):
        results[name].plot(absent)


def test_a_markdown_table_has_a_column_for_each_result(results):
    lines = spillover.effects_table(results, digits=3).split("\n\n")[0].splitlines()
    cells = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    panel, people = (f"{results[name].facts['estimate']:.3f}" for name in ("panel", "people"))
    assert cells[0] == ["", *results]
    assert cells[2] == ["treated", panel, "no headline", people]
    assert cells[5][:2] == ["Outcome", r"\<b\>50%\_of\|\$\\bad\{\$ \& \[x\]"]
    assert {len(row) for row in cells} == {4}


def test_text_stays_text_in_latex_and_notebooks(results):
    assert (
        r"& \textless{}b\textgreater{}50\%\_of\textbar{}\$\textbackslash{}bad\{\$ \& {[}x{]}"
        in results["panel"].table("latex")
    )
    shown = results["panel"]._repr_html_()
    assert "<table" in shown
    assert "<b>" not in shown


@pytest.mark.parametrize("wrong", [[], "text", None, [spillover.Result("Not of effects.")]])
def test_a_table_needs_results_of_effects(wrong):
    with pytest.raises(spillover.InputError, match="one or more results"):
        spillover.effects_table(wrong)
