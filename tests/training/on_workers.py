"""Functions that Ray's workers import."""

import os
import signal
from pathlib import Path

import numpy as np
import torch

from spillover_graphlib.errors import Unanswerable
from spillover_training.runtime.loop import Schedule, Task, fit

# Nine examples in batches of at most two leave the second worker nothing in each last step.
SCHEDULE = Schedule(epochs=6, batch_size=2, learning_rate=0.1)


class Regression(Task):
    def __init__(self, data, on_epoch):
        super().__init__()
        self.data, self.examples, self.begin_epoch = torch.tensor(data), len(data), on_epoch
        self.line = torch.nn.Linear(2, 1)

    def loss(self, rows, rng):
        return (self.line(self.data[rows, :2]) - self.data[rows, 2:]).square().mean()


def train(worker, data, marker=None):
    """The weights, the epochs that this attempt ran, and which process took each shared job."""
    epochs = []

    def on_epoch(done):
        epochs.append(round(done * SCHEDULE.epochs))
        if marker and worker.rank == 1 and epochs[-1] == 3 and not Path(marker).exists():
            Path(marker).touch()
            worker.gather(None)
            os.kill(os.getpid(), signal.SIGKILL)
        worker.gather(None)

    line = fit(worker, "line", lambda: Regression(data, on_epoch), SCHEDULE, 0).task.line
    jobs = worker.share(lambda alone, item: (item, alone.count, os.getpid()), range(3))
    arrays = worker.share(lambda _, size: {size: numbered(size)}, [7, 0, 300, 5])
    assert all((held == numbered(size)).all() for found in arrays for size, held in found.items())
    try:
        worker.share(_decline_second, range(2))
    except Unanswerable as reason:
        declined = str(reason)
    return line.weight[0].tolist(), epochs, jobs, declined


def numbered(size):
    """Arrays of several widths and layouts, to be carried between workers."""
    return np.arange(3 * size, dtype=np.int8 if size % 2 else float).reshape(size, 3).T


def _decline_second(worker, item):
    if item:
        raise Unanswerable("too thin")


def checkpoints(worker, data):
    return worker.checkpoints


def threads(worker):
    return torch.get_num_threads()
