"""The one training loop: mini-batches shared among workers, early stopping and checkpoints."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from spillover_training.runtime import checkpoint
from spillover_training.runtime.optimizer import AdamW
from spillover_training.runtime.worker import Worker


class Task(nn.Module):
    """A model with its training examples and its loss.

    Keep data in plain attributes or non-persistent buffers: the state dict is what is saved.
    Workers exchange gradients only, so buffers must not learn from batches.
    """

    examples: int

    def loss(self, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        """The mean loss over the examples numbered `rows`, this worker's part of a batch."""
        raise NotImplementedError

    def validate(self, worker: Worker) -> float | None:
        """A held-out loss, lower being better, or None to keep the last epoch.

        All workers call it together, in evaluation mode and without gradients.
        """
        return None

    def begin_epoch(self, done: float) -> None:
        """Called with the share of the epochs that has passed, for weights that ramp up."""


class _Loss(nn.Module):
    """A task's loss as a module's output, which is what `DistributedDataParallel` follows."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task

    def forward(self, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        return self.task.loss(rows, rng)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: int
    batch_size: int = 1024
    """Examples in a step, over all workers together."""
    learning_rate: float = 0.01
    weight_decay: float = 0
    """AdamW's decoupled decay."""
    anneal: bool = False
    """Whether the learning rate falls to zero along a cosine."""
    patience: int | None = None
    """Stop after this many epochs without a better validation loss."""
    validate_every: int = 1
    epoch_examples: int | None = None
    """The most examples in an epoch, drawn afresh for each, so that large data validates often."""


AnyTask = TypeVar("AnyTask", bound=Task)


@dataclass(frozen=True)
class Fitted(Generic[AnyTask]):
    task: AnyTask
    """In evaluation mode, with the weights that validated best."""
    epochs: int
    """How many epochs those weights had been trained for."""
    loss: float
    """Their validation loss; infinite without validation."""


def fit(
    worker: Worker, name: str, build: Callable[[], AnyTask], schedule: Schedule, seed: int
) -> Fitted[AnyTask]:
    """Train the task that `build` makes, resuming from the checkpoint of this name if there is one.

    Each fit of a command needs its own name. Every epoch is seeded afresh, so a resumed fit ends
    with the same weights as an undisturbed one.
    """
    torch.manual_seed(seed)
    task = build().to(worker.device)
    optimizer = AdamW(task.parameters(), schedule.learning_rate, schedule.weight_decay)
    location = worker.checkpoints and f"{worker.checkpoints}/{quote(name, safe='')}.safetensors"
    state = checkpoint.restore(location, task, optimizer)
    loss: nn.Module = _Loss(task)
    if worker.count > 1:
        loss = DistributedDataParallel(loss, broadcast_buffers=False, find_unused_parameters=True)
    saved_at = time.monotonic()
    while not state.finished and state.epochs < schedule.epochs:
        _train_epoch(worker, task, loss, optimizer, schedule, seed, state.epochs)
        state.epochs += 1
        if state.epochs % schedule.validate_every == 0 or state.epochs == schedule.epochs:
            _validate(worker, task, state)
            state.finished = state.epochs - state.best_epochs >= (schedule.patience or math.inf)
        worker.report(state.epochs, schedule.epochs, name)
        is_due = time.monotonic() - saved_at >= worker.checkpoint_seconds
        if location and worker.rank == 0 and is_due:
            checkpoint.save(location, state, task, optimizer)
            saved_at = time.monotonic()
    if state.best_weights:
        task.load_state_dict(state.best_weights)
    return Fitted(task.eval(), state.best_epochs, state.best_loss)


def _train_epoch(
    worker: Worker,
    task: Task,
    loss: nn.Module,
    optimizer: AdamW,
    schedule: Schedule,
    seed: int,
    epoch: int,
) -> None:
    size = min(task.examples, schedule.epoch_examples or task.examples)
    order = np.random.default_rng([seed, epoch]).choice(task.examples, size, replace=False)
    rng = np.random.default_rng([seed, epoch, worker.rank + 1])
    torch.manual_seed(int(rng.integers(2**63)))
    if schedule.anneal:
        fall = (1 + math.cos(math.pi * epoch / schedule.epochs)) / 2
        optimizer.learning_rate = schedule.learning_rate * fall
    task.train()
    task.begin_epoch(epoch / schedule.epochs)
    # All workers cut the same batches, so they take the same number of steps whatever the size.
    for batch in np.array_split(order, math.ceil(size / schedule.batch_size)) if size else ():
        rows = batch[worker.rank :: worker.count]
        # Gradients are averaged, so a worker without rows adds another's at a weight of zero.
        weight = worker.count * len(rows) / len(batch)
        (loss(rows if len(rows) else batch[:1], rng) * weight).backward()
        optimizer.step()


def _validate(worker: Worker, task: Task, state: checkpoint.FitState) -> None:
    with torch.no_grad():
        loss = worker.gather(task.eval().validate(worker))[0]
    if loss is None:
        state.best_epochs = state.epochs
    elif loss < state.best_loss:
        state.best_epochs, state.best_loss = state.epochs, float(loss)
        state.best_weights = checkpoint.copy_weights(task)
