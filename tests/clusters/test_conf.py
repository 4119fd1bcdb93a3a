import pytest

from spillover_graphlib.settings import Settings, load_settings
from tests.clusters.common import ROOT


@pytest.mark.parametrize("name", ["laptop", "election", "cluster"])
def test_the_example_settings_load(name):
    assert load_settings(ROOT / "conf" / f"{name}.yaml") != Settings()
