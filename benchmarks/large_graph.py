"""Trains GraphSAGE on 20M nodes and 200M edges from the memory map, with the product's loop.

Each node's label is the mean of its neighbours' first feature, which only the graph can tell.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import torch
from torch.nn import functional

from benchmarks.harness import heavy_tailed_edges
from spillover_graphlib.graph.csr import Graph, aggregate
from spillover_graphlib.graph.sampler import ALL, sample_neighbours
from spillover_training.nn.encoder import GraphEncoder
from spillover_training.runtime.loop import Schedule, Task, fit
from spillover_training.runtime.worker import Worker

FANOUTS, WIDTH, BATCH, STEPS, CHUNK = [15, 10], 16, 1024, 1000, 5_000_000


class NeighbourMean(Task):
    def __init__(self, graph: Graph, features: np.ndarray) -> None:
        super().__init__()
        self.graph, self.features, self.examples = graph, features, len(features)
        self.encoder = GraphEncoder("sage", [WIDTH, 64, 1])

    def labels(self, rows: np.ndarray) -> torch.Tensor:
        near = sample_neighbours(self.graph, rows, [ALL], 0)
        means = aggregate(self.features, near.indptr, near.sources, mean=True)
        return torch.tensor(means[:, :1])

    def loss(self, rows: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        subgraph = sample_neighbours(self.graph, rows, FANOUTS, int(rng.integers(2**63)))
        guesses = self.encoder(self.graph, self.features, subgraph)
        return functional.mse_loss(guesses, self.labels(rows))


def write(folder: Path, nodes: int, edges: int) -> None:
    def batches():
        for start in range(0, edges // 2, CHUNK):
            size = min(CHUNK, edges // 2 - start)
            yield heavy_tailed_edges(nodes, size, np.random.default_rng(start))

    Graph.from_batches(batches, nodes).save(folder)
    features = np.lib.format.open_memmap(folder / "features.npy", "w+", np.float32, (nodes, WIDTH))
    np.random.default_rng(0).standard_normal(dtype=np.float32, out=features)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=20_000_000)
    parser.add_argument("--edges", type=int, default=210_000_000, help="before repeats collapse")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, began = Path(scratch), time.perf_counter()
        write(folder, options.nodes, options.edges)
        graph, features = Graph.load(folder), np.load(folder / "features.npy", mmap_mode="r")
        print(
            f"{len(graph.indices):,} directed edges, written in {time.perf_counter() - began:.0f} s"
        )
        schedule = Schedule(epochs=1, batch_size=BATCH, epoch_examples=STEPS * BATCH)
        began = time.perf_counter()
        task = fit(Worker(), "sage", lambda: NeighbourMean(graph, features), schedule, 0).task
        seconds, memory = time.perf_counter() - began, psutil.Process().memory_info()
        steps, rng = min(STEPS, math.ceil(options.nodes / BATCH)), np.random.default_rng(1)
        rows = rng.integers(options.nodes, size=5000)
        explained = 1 - task.loss(rows, rng).item() / task.labels(rows).var().item()
        print(
            f"{1000 * seconds / steps:.1f} ms a step; R² {explained:.2f}; "
            f"{(memory.rss - memory.shared) / 1e9:.1f} GB beside the mapped files"
        )


if __name__ == "__main__":
    main()
