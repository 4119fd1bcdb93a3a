"""Taking a fair part of a shared cluster or a busy machine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import ray

from spillover_graphlib import IDLE_THREADS_SLEEP
from spillover_graphlib.errors import OperationError
from spillover_graphlib.settings.training import TrainingSettings
from spillover_training.runtime.ray_resources import choose_group, free_nodes
from tests.servers import wait_for
from tests.training import on_workers
from tests.training.test_launch import launched

RAY = """#!/bin/sh
echo "$2" >> "$0.calls"
for last; do :; done
[ "$2" != status ] || echo "Job '$last' $ENDING"
"""


@pytest.mark.parametrize(
    ("nodes", "given", "expected"),
    [
        ([{"CPU": 7}, {"CPU": 1}], {"workers": 2}, (2, False, 3)),
        ([{"CPU": 2.5}, {}], {}, (2, False, 1)),
        ([{"CPU": 64}, {"CPU": 8, "GPU": 2}], {}, (2, True, 4)),
        ([{"CPU": 64}, {"GPU": 2}], {}, (4, False, 16)),
        ([{"CPU": 8, "GPU": 1}], {"workers": 2}, (2, False, 4)),
        ([{"CPU": 8, "GPU": 1}], {"workers": 2, "device": "cuda"}, (2, True, 0)),
    ],
)
def test_workers_take_a_shape_that_the_nodes_have_free(nodes, given, expected):
    group = choose_group(TrainingSettings(ray_address="auto", **given), nodes)
    assert (*group, group.most_cores(nodes)) == expected


def test_training_beside_another_job_uses_what_is_left_or_gives_up(ray_cluster, lake, capsys):
    cores = ray.cluster_resources()["CPU"]
    other = ray.util.placement_group([{"CPU": cores - 1}])
    try:
        wait_for(lambda: other.wait(1) and free_nodes()[0].get("CPU") == 1)
        with pytest.raises(OperationError, match=r"no room for 2 workers .* 1 would fit"):
            launched(lake, {"training": {"workers": 2, "wait_seconds": 3}}, on_workers.threads)
        assert "Waiting up to" in capsys.readouterr().err
        assert launched(lake, {"training.workers": 1}, on_workers.threads) == 1
    finally:
        ray.util.remove_placement_group(other)


@pytest.mark.parametrize(
    ("ending", "status", "calls"),
    [("succeeded", 0, ["submit", "status"]), ("was stopped", 1, ["submit", "status", "stop"])],
)
def test_a_scheduler_sees_only_a_job_that_succeeded_as_a_success(tmp_path, ending, status, calls):
    (tmp_path / "ray").write_text(RAY)
    (tmp_path / "ray").chmod(0o755)
    script = Path(__file__).parents[2] / "infra/ray/submit.sh"
    environment = {"PATH": f"{tmp_path}:{os.defpath}", "ENDING": ending}
    done = subprocess.run([script, "http://127.0.0.1:8265", "effects"], env=environment)
    assert (done.returncode, (tmp_path / "ray.calls").read_text().split()) == (status, calls)


@pytest.mark.skipif(sys.platform != "linux", reason="asks GNU's OpenMP")
def test_idle_threads_sleep():
    environment = {k: v for k, v in os.environ.items() if k not in IDLE_THREADS_SLEEP}
    command = [sys.executable, "-c", "import spillover, torch"]
    environment["OMP_DISPLAY_ENV"] = "verbose"
    shown = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert "GOMP_SPINCOUNT = '0'" in shown
