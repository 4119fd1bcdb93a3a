"""Where and how models are trained."""

import os
from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from spillover_graphlib.settings.section import Section


class TrainingSettings(Section):
    """Where and how models are trained."""

    workers: PositiveInt | None = None
    """Ray Train workers. Unset, a small job trains in this process, and a large one gets a worker
    for each free GPU, or else for each free core, four at most."""
    ray_address: str | None = None
    """A running Ray cluster (`auto` or `host:port`). Unset, a Ray job uses its own cluster and
    anything else starts a private one on loopback."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` uses GPUs if there is one for each worker."""
    wait_seconds: NonNegativeFloat = 300
    """How long to wait for a Ray cluster to have room for the workers before the command fails."""
    max_failures: NonNegativeInt = 2
    """How often training resumes after a worker has died."""
    checkpoint_seconds: NonNegativeFloat = 30
    """The least time between two checkpoints of a model."""

    @property
    def cluster(self) -> str | None:
        """The address of the Ray cluster to join, if there is one."""
        return self.ray_address or os.environ.get("RAY_ADDRESS")
