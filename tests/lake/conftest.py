import pytest

from tests.lake.lakes import VERSIONS, unpack


@pytest.fixture
def sample(tmp_path):
    """A copy of a tiny simulated lake on which every stage has been run."""
    return unpack(VERSIONS[-1], tmp_path)
