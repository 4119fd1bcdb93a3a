import subprocess
import sys

JOIN = """
from spillover_graphlib.errors import InputError
from spillover_graphlib.settings.training import TrainingSettings
from spillover_training.runtime.ray_session import ray_session
try:
    ray_session(TrainingSettings(ray_address="http://127.0.0.1:8265")).__enter__()
except InputError as error:
    print(error)
"""


def test_a_dashboards_address_gets_one_message():
    # In a process of its own, since the suite may have a Ray running already.
    said = subprocess.run([sys.executable, "-c", JOIN], capture_output=True, text=True).stdout
    assert "is a Ray dashboard. Send the command there with `ray job submit`" in said
