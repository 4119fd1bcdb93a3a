"""Runs one function on every worker of a Ray Train group."""

import ipaddress
import logging
import os
import tempfile
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar
from unittest.mock import patch

import ray
import ray.train
from ray.train.backend import BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from spillover_graphlib import IDLE_THREADS_SLEEP, progress
from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake import storage
from spillover_graphlib.settings.training import TrainingSettings
from spillover_training.runtime.ray_resources import Group, choose_group, free_nodes, wait_for_room
from spillover_training.runtime.ray_session import ray_session

Value = TypeVar("Value")

_START_SECONDS = "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"


class _Bar:
    """Carries the first worker's progress to the driver."""

    def __init__(self) -> None:
        self.state: tuple[float, float, str] = (0, 1, "starting workers")

    def set(self, *state: Any) -> None:
        self.state = state

    def get(self) -> tuple[float, float, str]:
        return self.state


def train_on_ray(
    job: Callable[[Any], Value], training: TrainingSettings, checkpoints: str
) -> Value:
    """The first worker's result. A group that loses a worker starts again, from its checkpoints."""
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    # Another job may take the room between the look and the start.
    patience = {_START_SECONDS: os.environ.get(_START_SECONDS, str(max(training.wait_seconds, 60)))}
    with ray_session(training), patch.dict(os.environ, patience):
        group, shared = choose_group(training, free_nodes()), ray.put(job)
        # Ray Train would retry with workers of the same size, which a lost node may rule out.
        for tries in range(1, training.max_failures + 2):
            try:
                result = _train_once(shared, group, training, checkpoints)
                break
            except ray.train.TrainingFailedError as error:
                if tries > training.max_failures:
                    raise OperationError(
                        f"Training failed {tries} times; the same command resumes from its "
                        f"checkpoints. {error}"
                    ) from None
                progress.note("Training was cut short, and resumes from its checkpoints.")
    if isinstance(result, InputError):
        raise result
    return result


def _train_once(job: Any, group: Group, training: TrainingSettings, checkpoints: str) -> Any:
    cores = wait_for_room(group, training.wait_seconds)
    # PyTorch's TCP rendezvous listens on every interface, so a lone node meets in a file.
    is_alone = len(ray.nodes()) == 1 and _is_loopback(ray.util.get_node_ip_address())
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    bars = ray.remote(num_cpus=0, scheduling_strategy=here)(_Bar)
    bar = bars.remote() if progress.is_live() else None
    system, path = storage.filesystem(f"{checkpoints}/ray")
    with tempfile.TemporaryDirectory() as scratch:
        trainer = DataParallelTrainer(
            _work,
            train_loop_config={
                "job": job,
                "meeting": scratch if is_alone else None,
                "bar": bar,
                "threads": cores,
                "checkpoints": f"{checkpoints}/{group.workers}",
                "checkpoint_seconds": training.checkpoint_seconds,
            },
            backend_config=BackendConfig() if is_alone else _torch_backend(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=group.workers,
                use_gpu=group.use_gpu,
                resources_per_worker=group.needs(cores),
            ),
            run_config=ray.train.RunConfig(
                name=uuid.uuid4().hex,
                storage_path=path,
                storage_filesystem=system,
                failure_config=ray.train.FailureConfig(
                    max_failures=0, controller_failure_limit=0, max_preemption_failures=0
                ),
                worker_runtime_env={"env_vars": {k: os.environ[k] for k in IDLE_THREADS_SLEEP}},
            ),
        )
        return _fit(trainer, bar).return_value


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def _torch_backend() -> Any:
    from ray.train.torch import TorchConfig

    # A worker may wait at an exchange for as long as another one trains a whole fold.
    return TorchConfig(timeout_s=24 * 3600)


def _fit(trainer: Any, bar: Any) -> Any:
    """Fit off the main thread, where Ray Train would turn Ctrl-C into a successful exit."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], timeout=0.5).done:
        if bar:
            progress.advance(*ray.get(bar.get.remote()))
    return outcome.result()


def _work(config: dict[str, Any]) -> Any:
    # Imported here so that Ray Train's controller, which loads this module, starts without torch.
    from datetime import timedelta

    import torch
    from ray.train.collective import broadcast_from_rank_zero
    from ray.train.torch import get_device

    from spillover_training.runtime.worker import Worker

    context = ray.train.get_context()
    rank, count, device = context.get_world_rank(), context.get_world_size(), get_device()
    torch.set_num_threads(config["threads"])
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if config["meeting"] and count > 1:
        attempt = broadcast_from_rank_zero(uuid.uuid4().hex)
        torch.distributed.init_process_group(
            "nccl" if device.type == "cuda" else "gloo",
            f"file://{config['meeting']}/{attempt}",
            timedelta(days=1),
            world_size=count,
            rank=rank,
        )
    bar = config["bar"] if rank == 0 else None
    worker = Worker(
        rank=rank,
        count=count,
        device=str(device),
        checkpoints=config["checkpoints"],
        checkpoint_seconds=config["checkpoint_seconds"],
        report=bar.set.remote if bar else progress.advance,
    )
    try:
        result = ray.get(config["job"])(worker)
    except InputError as error:
        result = error
    return result if rank == 0 else None
