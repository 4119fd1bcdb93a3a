import os
from pathlib import Path

import pytest
from hypothesis import settings

from spillover_graphlib.lake import Lake

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data, which is kept outside the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SPILLOVER_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no reference data at {folder}; set SPILLOVER_TEST_DATA")
    return folder


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")


@pytest.fixture(scope="session")
def spark():
    """The suite's one Spark session, which every job then finds active."""
    from spillover_graphlib.settings import Settings
    from spillover_jobs.session import spark_session

    with spark_session(Settings()) as session:
        yield session
