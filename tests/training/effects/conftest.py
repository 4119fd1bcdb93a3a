import pandas as pd
import pytest

from spillover.simulators.study import simulate_study
from spillover_graphlib.lake.snapshot import Lake
from spillover_graphlib.settings import Settings
from spillover_training.effects.job import effects


@pytest.fixture(scope="session")
def quick():
    """Settings for tests that do not depend on how well the networks learn."""
    return Settings().updated({"effects": {"epochs": 2, "folds": 2}})


@pytest.fixture(scope="session")
def simulated():
    return simulate_study(2000, 0, spillover=1.5, degree=4)


@pytest.fixture(scope="session")
def network_result(simulated, tmp_path_factory):
    lake = Lake(tmp_path_factory.mktemp("network"))
    tables = {"units": simulated.units(), "edges": simulated.edges}
    return effects(lake, Settings(), treatment="treated", outcome="outcome", **tables)


@pytest.fixture(scope="session")
def lalonde(data):
    return pd.read_csv(data / "lalonde" / "lalonde.csv")
