"""One of the processes that train together, or the only one."""

import itertools
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from torch import distributed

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
    _deals: Iterator[int] = field(default_factory=itertools.count, compare=False)

    def share(
        self, function: Callable[["Worker", Item], Value], items: Sequence[Item]
    ) -> list[Value]:
        """Deal independent jobs, such as folds, among the workers; all get all results, in order.

        A worker that is done takes the next, so put the longest first. Each job is handed a worker
        that stands alone. Results are copied between processes, so return arrays rather than
        models that hold their data.
        """
        alone, hand, refusal = replace(self, rank=0, count=1), {}, None
        place, counter = self.rank, f"dealt {next(self._deals) if self.count > 1 else 0}"
        try:
            while place < len(items):
                hand[place] = function(alone, items[place])
                place = place + 1 if self.count == 1 else self.count - 1 + _draw(counter)
        except InputError as error:
            refusal = place, error  # Raised below by all workers, so that none waits for this one.
        hands, refusals = zip(*self.gather((hand, refusal)), strict=True)
        if any(refusals):
            raise min(filter(None, refusals))[1]
        results = ChainMap(*hands)
        return [results[place] for place in range(len(items))]

    def run(self, jobs: Sequence[Callable[["Worker"], Value]]) -> list[Value]:
        """`share` for jobs of different kinds."""
        return self.share(lambda alone, job: job(alone), jobs)

    def gather(self, value: Value) -> list[Value]:
        """Every worker's value, by rank."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        distributed.all_gather_object(values, value)
        return values


def _draw(counter: str) -> int:
    """The next number, from 1, of a counter that all workers share."""
    return distributed.distributed_c10d._get_default_store().add(counter, 1)
