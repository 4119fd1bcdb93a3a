import shutil
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

from spillover.reporting.blocks import Answer, Chart, Grid, Part, new_figure
from spillover_graphlib.errors import Unanswerable
from spillover_graphlib.lake import step
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from tests.report import small_lake


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    lake = Lake(tmp_path_factory.mktemp("report") / "<b>lake")
    small_lake.ingest(lake)
    small_lake.build(lake)
    return lake


@pytest.fixture
def built(pristine, tmp_path):
    return Lake(shutil.copytree(pristine.uri, tmp_path / "<b>lake"))


@pytest.fixture
def ask(monkeypatch):
    """Commit a run of `effects`, which a small section of the test's own then shows."""

    def part(snapshot, commit):
        figure = new_figure()
        figure.subplots().set(yscale="log", ylim=(1, 1e4), title=commit.name)
        rows = pd.DataFrame({f"{heading} {commit.name}": [1.5] for heading in "ABCDEFGH"})
        return Part(
            f"Effects of {commit.name}",
            [commit.name, Chart("A chart", commit.name, figure), Grid("A grid", commit.name, rows)],
            [Answer(f"Found {commit.facts['estimate']} in {commit.name}.", "Trust it a little.")],
            "The method of effects.",
        )

    def run(lake, name, estimate=None, own_table=False):
        with step.begin(lake, "effects", Settings(), name) as work:
            if not own_table:
                work.open("build")
            if estimate is None:
                raise Unanswerable("Too few authors.")
            work.facts["estimate"] = estimate
            work.commit("")

    monkeypatch.setitem(
        sys.modules, "spillover.reporting.sections.effects", SimpleNamespace(part=part)
    )
    return run
