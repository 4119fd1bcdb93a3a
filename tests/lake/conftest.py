import pytest

from spillover_graphlib.schemas.commits import FORMAT_VERSION
from tests.lake.lakes import unpack


@pytest.fixture
def sample(tmp_path):
    """A copy of a tiny simulated lake on which every stage has been run."""
    return unpack(FORMAT_VERSION, tmp_path)
