"""Joining a Ray cluster, or starting a private one that stays on loopback."""

import logging
import os
import secrets
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants
from ray.exceptions import AuthenticationError

from spillover_graphlib.cores import usable_cores
from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.reuse import owner
from spillover_graphlib.settings.training import TrainingSettings

# Ray remembers the first token that it sees, so all of this process's clusters share one.
_TOKEN = secrets.token_hex(32)
_QUIET = {"log_to_driver": False, "logging_level": logging.CRITICAL}


@contextmanager
def ray_session(training: TrainingSettings) -> Iterator[None]:
    """Use the cluster that this process or the settings name, or else start and stop one."""
    if ray.is_initialized():
        yield
        return
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with ExitStack() as own:
        stack = owner(own)
        if training.cluster:
            _join(stack, training.cluster)
        else:
            _start_private(stack, training.workers or 1)
        if callable(on_sigterm):  # Ray's own handler prints a native stack and exits with 15.
            with suppress(ValueError):  # Off the main thread, Ray has set none either.
                signal.signal(signal.SIGTERM, on_sigterm)
        yield


def loopback_environment(home: Path) -> dict[str, str]:
    """Variables under which Ray neither listens on nor asks anything of the outside."""
    # Without this file Ray asks cloud metadata addresses about its host, usage reports or not.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "NCCL_SOCKET_IFNAME": "lo",
    }


def _join(stack: ExitStack, address: str) -> None:
    if address.startswith(("http://", "https://")):
        raise InputError(
            f"{address} is a Ray dashboard. Send the command there with `ray job submit` (see "
            "docs/clusters.md), or unset RAY_ADDRESS and training.ray_address to train here."
        )
    stack.callback(ray.shutdown)
    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError, RuntimeError, AuthenticationError) as error:
        raise OperationError(f"Cannot join Ray at {address}: {error}") from None


def _start_private(stack: ExitStack, workers: int) -> None:
    # Ray's sockets live here, and a socket's path may be about 100 characters at most.
    folder = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)
    )
    environment = loopback_environment(Path(folder))
    quick = {
        "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
        "RAY_TRAIN_METRICS_ENABLED": "0",
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
    }
    stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
    stack.callback(_stop_private, folder)
    with patch.dict(os.environ, environment | quick):
        ray.init(
            "local",
            num_cpus=max(workers, usable_cores()),
            include_dashboard=False,
            _temp_dir=folder,
            _system_config={"enable_metrics_collection": False},
            **_QUIET,
        )
    script = Path(__file__).with_name("ray_reaper.py")
    command = [sys.executable, "-P", str(script), folder, *(str(p.pid) for p in _family(folder))]
    reaper = stack.enter_context(Popen(command, stdin=PIPE, start_new_session=True))
    stack.callback(reaper.kill)


def _family(folder: str) -> list[psutil.Process]:
    """The processes of the private Ray that lives in this folder."""
    started = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(folder in argument for argument in child.cmdline()):
                started += [child, *child.children(recursive=True)]
    return started


def _stop_private(folder: str) -> None:
    """Stop Ray, and then those of its workers that would outlive it by a few seconds."""
    started = _family(folder)
    ray.shutdown(wait_for_processes=True)
    for process in started:
        with suppress(psutil.Error):
            process.kill()
