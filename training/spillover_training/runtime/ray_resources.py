"""Sizing Ray Train's workers from what is free on each node, and waiting until they fit."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ray._private.state import available_resources_per_node
from ray.util.placement_group import placement_group, remove_placement_group

from spillover_graphlib import progress
from spillover_graphlib.errors import InputError, OperationError
from spillover_graphlib.settings.training import TrainingSettings

Nodes = Sequence[Mapping[str, float]]
"""The free resources of each node, by Ray's names for them."""

_MOST_WORKERS_BY_DEFAULT = 4
_NOTE_SECONDS = 60


class Group(NamedTuple):
    """How many workers train, and whether each has a GPU."""

    workers: int
    use_gpu: bool

    def needs(self, cores: int) -> dict[str, int]:
        return {"CPU": cores} | ({"GPU": 1} if self.use_gpu else {})

    def room(self, nodes: Nodes, cores: int) -> int:
        """How many workers of so many cores fit. All that one needs must be on one node."""
        needs = self.needs(cores).items()
        return sum(min(int(node.get(key, 0) // each) for key, each in needs) for node in nodes)

    def most_cores(self, nodes: Nodes) -> int:
        """The most cores for each worker at which all of them fit; 0 if they cannot."""
        widest = int(max((node.get("CPU", 0) for node in nodes), default=0))
        return next((n for n in range(widest, 0, -1) if self.room(nodes, n) >= self.workers), 0)


def free_nodes() -> Nodes:
    return list(available_resources_per_node().values())


def choose_group(training: TrainingSettings, nodes: Nodes) -> Group:
    on_gpus = 0 if training.device == "cpu" else Group(1, True).room(nodes, 1)
    on_cores = min(Group(1, False).room(nodes, 1), _MOST_WORKERS_BY_DEFAULT)
    workers = training.workers or on_gpus or (training.device != "cuda" and on_cores) or 1
    if training.device == "cuda" and on_gpus < workers and not training.cluster:
        raise InputError(
            f"training.device is cuda, but {workers} workers have only {on_gpus} GPUs. "
            "Lower training.workers or set training.device to auto."
        )
    return Group(workers, training.device == "cuda" or on_gpus >= workers)


def wait_for_room(group: Group, seconds: float) -> int:
    """The cores that each worker can have, once all of them fit."""
    if cores := group.most_cores(free_nodes()):
        return cores
    wanted = f"{group.workers} workers with a core{' and a GPU' * group.use_gpu} each"
    # A pending request also tells an autoscaler to add nodes.
    request = placement_group([group.needs(1)] * group.workers)
    deadline = time.monotonic() + seconds
    try:
        while not request.wait(1):
            room, left = group.room(free_nodes(), 1), deadline - time.monotonic()
            if left <= 0:
                raise OperationError(
                    f"For {seconds:g} s the Ray cluster had no room for {wanted}; {room} would "
                    "fit now. Lower training.workers, raise training.wait_seconds, or try later. "
                    "The same command resumes from its checkpoints."
                )
            progress.note(f"Waiting up to {left:.0f} s for room for {wanted}; {room} would fit.")
            request.wait(min(left, _NOTE_SECONDS))
    finally:
        remove_placement_group(request)
    time.sleep(1)  # Nodes report what they have freed a moment later.
    return group.most_cores(free_nodes()) or 1
