import numpy as np
import psutil
import pytest

from spillover_graphlib.lake.step import begin
from spillover_graphlib.settings import Settings
from spillover_training.runtime.launch import launch
from spillover_training.runtime.worker import Worker
from tests.training import on_workers

DATA = np.random.default_rng(0).normal(size=(9, 3)).astype(np.float32)


def launched(lake, overrides, function, *args):
    with begin(lake, "effects", Settings().updated(overrides), "test") as step:
        return launch(step, len(DATA), function, *args)


def test_two_workers_resume_after_one_is_killed_and_end_like_one(ray_cluster, lake, tmp_path):
    settings = {"training.workers": 2, "training.checkpoint_seconds": 0}
    marker = tmp_path / "killed"
    weights, epochs, jobs, declined = launched(lake, settings, on_workers.train, DATA, str(marker))

    assert marker.exists()
    assert epochs == [3, 4, 5]
    assert weights == pytest.approx(on_workers.train(Worker(), DATA)[0], abs=1e-5)
    items, counts, processes = zip(*jobs, strict=True)
    assert (items, counts, len(set(processes))) == ((0, 1, 2), (1, 1, 1), 2)
    assert declined == "too thin"


def test_ray_listens_on_loopback_only(ray_cluster):
    family = {process.pid for process in psutil.Process().children(recursive=True)}
    hosts = {
        socket.laddr.ip.removeprefix("::ffff:")
        for socket in psutil.net_connections("tcp")
        if socket.status == psutil.CONN_LISTEN and socket.pid in family
    }
    assert hosts == {"127.0.0.1"}


def test_only_the_same_settings_and_data_share_checkpoints(lake):
    first, again, other_seed, other_data = (
        launched(lake, {"seed": seed}, on_workers.checkpoints, data)
        for seed, data in [(0, DATA), (0, DATA.copy()), (1, DATA), (0, DATA + 1)]
    )
    assert first == again
    assert len({first, other_seed, other_data}) == 3
