"""Runs one function on every worker of a Ray Train group."""

import ipaddress
import logging
import tempfile
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import ray
import ray.train
from ray.train.backend import BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from spillover_graphlib import progress
from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.lake import storage
from spillover_graphlib.settings.training import TrainingSettings
from spillover_training.runtime.ray_session import ray_session

Value = TypeVar("Value")

_MOST_WORKERS_BY_DEFAULT = 4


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
    with ray_session(training), tempfile.TemporaryDirectory() as scratch:
        scaling = _scaling(training)
        # PyTorch's TCP rendezvous listens on every interface, so a lone node meets in a file.
        is_alone = len(ray.nodes()) == 1 and _is_loopback(ray.util.get_node_ip_address())
        meeting = scratch if is_alone else None
        bar = ray.remote(num_cpus=0)(_Bar).remote() if progress.is_live() else None
        system, path = storage.filesystem(f"{checkpoints}/ray")
        trainer = DataParallelTrainer(
            _work,
            train_loop_config={
                "job": ray.put(job),
                "meeting": meeting,
                "bar": bar,
                "threads": scaling.resources_per_worker["CPU"],
                "checkpoints": f"{checkpoints}/{scaling.num_workers}",
                "checkpoint_seconds": training.checkpoint_seconds,
            },
            backend_config=BackendConfig() if meeting else _torch_backend(),
            scaling_config=scaling,
            run_config=ray.train.RunConfig(
                name=uuid.uuid4().hex,
                storage_path=path,
                storage_filesystem=system,
                failure_config=ray.train.FailureConfig(max_failures=training.max_failures),
            ),
        )
        try:
            result = _fit(trainer, bar).return_value
        except ray.train.TrainingFailedError as error:
            raise OperationError(
                f"Training failed {training.max_failures + 1} times; the same command resumes "
                f"from its checkpoints. {error}"
            ) from None
    if isinstance(result, InputError):
        raise result
    return result


def _scaling(training: TrainingSettings) -> Any:
    resources = ray.cluster_resources()
    cores, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    gpus = 0 if training.device == "cpu" else gpus
    workers = training.workers or max(1, gpus or min(cores, _MOST_WORKERS_BY_DEFAULT))
    use_gpu = training.device == "cuda" or gpus >= workers
    if use_gpu and gpus < workers and not training.cluster:
        raise InputError(
            f"training.device is cuda, but {workers} workers have only {gpus} GPUs. "
            "Lower training.workers or set training.device to auto."
        )
    if cores < workers:
        progress.note(f"Waiting for the cluster to offer {workers} cores; it has {cores}.")
    # The most threads for each worker at which all workers still fit on the nodes.
    nodes = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    fitting = (n for n in range(max(nodes), 0, -1) if sum(c // n for c in nodes) >= workers)
    needs = {"CPU": next(fitting, 1)} | ({"GPU": 1} if use_gpu else {})
    return ray.train.ScalingConfig(num_workers=workers, use_gpu=use_gpu, resources_per_worker=needs)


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
