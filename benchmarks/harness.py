"""What the benchmarks share."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

import numpy as np

DATA = Path(os.environ.get("SPILLOVER_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Median seconds for each contender. They take turns, after one untimed call each."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            began = time.perf_counter()
            contender()
            seconds[name].append(time.perf_counter() - began)
    return {name: median(times[1:]) for name, times in seconds.items()}


def heavy_tailed_edges(
    nodes: int, edges: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Retweets by anyone of authors with Zipf popularity, scattered over the node numbers."""
    ranks = (nodes ** rng.random(edges)).astype(np.int64) - 1
    return rng.integers(0, nodes, edges, np.int32), (ranks * 2_654_435_761 % nodes).astype(np.int32)
