import numpy as np
import pytest
import torch

from spillover_training.runtime.loop import Schedule, Task, fit
from spillover_training.runtime.worker import Worker


class Line(Task):
    def __init__(self, losses=None, stop_at=None):
        super().__init__()
        self.x = torch.linspace(-1, 1, 101)[:, None]
        self.examples, self.losses, self.stop_at = 101, losses, stop_at
        self.line = torch.nn.Linear(1, 1)
        self.begun = []

    def begin_epoch(self, done):
        if done == self.stop_at:
            raise KeyboardInterrupt
        self.begun.append(done)

    def loss(self, rows, rng):
        noise = 0.01 * (torch.randn(len(rows), 1) + rng.normal())
        return (self.line(self.x[rows]) - (2 * self.x[rows] + 1) - noise).square().mean()

    def validate(self, worker):
        return self.losses and self.losses[len(self.begun) - 1]


def weights(fitted):
    return [fitted.task.line.weight.item(), fitted.task.line.bias.item()]


def test_the_loop_finds_a_known_line():
    schedule = Schedule(epochs=30, batch_size=16, learning_rate=0.1, anneal=True)
    assert weights(fit(Worker(), "line", Line, schedule, 0)) == pytest.approx([2, 1], abs=0.02)


def test_early_stopping_keeps_the_best_epoch():
    losses = [3.0, 1.0, 2.0, np.nan, 0.1]
    fitted = fit(Worker(), "line", lambda: Line(losses), Schedule(epochs=5, patience=2), 0)
    assert (fitted.epochs, fitted.loss, len(fitted.task.begun)) == (2, 1.0, 4)
    assert weights(fitted) == weights(fit(Worker(), "line", Line, Schedule(epochs=2), 0))


def test_a_resumed_fit_ends_like_an_undisturbed_one(tmp_path):
    worker = Worker(checkpoints=str(tmp_path), checkpoint_seconds=0)
    schedule = Schedule(epochs=8, batch_size=16, anneal=True)
    with pytest.raises(KeyboardInterrupt):
        fit(worker, "a/line", lambda: Line(stop_at=0.5), schedule, 0)
    resumed = fit(worker, "a/line", Line, schedule, 0)
    assert resumed.task.begun[0] == 0.5
    assert weights(resumed) == weights(fit(Worker(), "line", Line, schedule, 0))
