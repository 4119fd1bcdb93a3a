"""One of the processes that train together, or the only one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from spillover_graphlib import progress
from spillover_graphlib.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class Worker:
    """Every worker runs the same function, and must call these methods in the same order.

    `Worker()` trains alone, on the CPU, without checkpoints.
    """

    rank: int = 0
    count: int = 1
    device: str = "cpu"
    checkpoints: str | None = None
    """A folder that belongs to these settings and this data alone."""
    checkpoint_seconds: float = 30
    report: Callable[[float, float, str], None] = progress.advance
    """Moves the progress bar: work done, total work, and a few words."""

    def share(
        self, function: Callable[["Worker", Item], Value], items: Sequence[Item]
    ) -> list[Value]:
        """Deal independent jobs, such as folds, among the workers; all get all results, in order.

        Each job is handed a worker that stands alone. Results are copied between processes, so
        return arrays rather than models that hold their data.
        """
        alone = replace(self, rank=0, count=1)
        hand: Any
        try:
            hand = [function(alone, item) for item in items[self.rank :: self.count]]
        except InputError as error:
            hand = error  # Raised below by all workers, so that none waits for this one.
        hands = self.gather(hand)
        for hand in hands:
            if isinstance(hand, InputError):
                raise hand
        return [hands[place % self.count][place // self.count] for place in range(len(items))]

    def gather(self, value: Value) -> list[Value]:
        """Every worker's value, by rank."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value)
        return values

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the workers, in one exchange."""
        if self.count > 1:
            flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, total in zip(
                tensors, flat.split([t.numel() for t in tensors]), strict=True
            ):
                tensor.copy_(total.view_as(tensor))
