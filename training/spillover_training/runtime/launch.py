"""Runs a command's training: in this process when it is small, and on Ray Train otherwise."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import torch
import xxhash

import spillover_graphlib
import spillover_training
from spillover_graphlib.errors import InputError
from spillover_graphlib.lake.step import Step
from spillover_training.runtime.worker import Worker

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

_LARGE = 300_000
"""From this many examples on, more workers win back the time that Ray takes to start."""


def launch(
    step: Step,
    examples: int,
    function: Callable[Concatenate[Worker, Arguments], Value],
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Value:
    """Call `function(worker, *args)` on every worker, and return what the first one returns.

    Fit all of a command's models in one call, since Ray Train is slow to start. Every worker
    repeats whatever the function does outside `fit` and `Worker.share`, so prepare data before.
    NumPy arrays among the arguments, at any depth, reach each machine once and are mapped
    read-only by its workers; anything else, strings included, is copied to each.
    """
    training = step.settings.training

    def job(worker: Worker) -> Value:
        return function(worker, *args, **kwargs)

    checkpoints = f"{step.checkpoints}/{_fingerprint(step, (function, args, kwargs))}"
    if training.cluster or training.workers or examples >= _LARGE:
        from spillover_training.runtime.ray_train import train_on_ray

        return train_on_ray(job, training, checkpoints)
    has_gpu = torch.cuda.is_available()
    if training.device == "cuda" and not has_gpu:
        raise InputError("training.device is cuda, but there is no GPU here. Set it to auto.")
    device = "cuda" if has_gpu and training.device != "cpu" else "cpu"
    seconds = training.checkpoint_seconds
    return job(Worker(device=device, checkpoints=checkpoints, checkpoint_seconds=seconds))


def _fingerprint(step: Step, job: object) -> str:
    """Names the code, settings and data, so that no other run resumes these checkpoints."""
    shaping = step.settings.model_dump_json(exclude={"lake", "spark", "training"})
    digest = xxhash.xxh3_128(shaping.encode())
    for package in (spillover_graphlib, spillover_training):
        for source in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(source.read_bytes())
    digest.update(pickle.dumps(job, 5, buffer_callback=lambda buffer: digest.update(buffer.raw())))
    return digest.hexdigest()
