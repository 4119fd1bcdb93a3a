"""Loading batches and training steps, beside PyG's NeighborLoader with pyg-lib and GraphSAGE.

PyPI has no pyg-lib, so both sides run in a conda-forge environment: `make bench-sampler`.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE

from benchmarks.harness import heavy_tailed_edges, race
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.sampler import sample_neighbours
from spillover_training.nn.encoder import GraphEncoder

FANOUTS, BATCH, WIDTH, BATCHES = [15, 10], 1024, 64, 40


def trainer(
    model: torch.nn.Module, forward: Callable[[Any], torch.Tensor], batches: Iterable[Any]
) -> Callable[[], None]:
    """Steps with the same optimiser and loss, whichever side's model it is."""
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    target = torch.randn(BATCH, WIDTH)

    def train() -> None:
        for batch in batches:
            optimizer.zero_grad()
            functional.mse_loss(forward(batch), target).backward()
            optimizer.step()

    return train


def compare(nodes: int, edges: int, folder: Path) -> None:
    rng = np.random.default_rng(0)
    Graph.from_edges(*heavy_tailed_edges(nodes, edges // 2, rng), nodes).save(folder)
    np.save(folder / "features.npy", rng.standard_normal((nodes, WIDTH), np.float32))
    graph, features = Graph.load(folder), np.load(folder / "features.npy", mmap_mode="r")
    seeds = rng.choice(nodes, (BATCHES, BATCH), replace=False)
    data = Data(x=torch.tensor(features), edge_index=torch.tensor(graph.edge_index()))
    loader = NeighborLoader(
        data, FANOUTS, torch.tensor(seeds.ravel()), batch_size=BATCH, is_sorted=True
    )
    ours = GraphEncoder("sage", [WIDTH] * 3)
    theirs = GraphSAGE(WIDTH, WIDTH, num_layers=2)

    def load() -> Iterable[Any]:
        for number, batch in enumerate(seeds):
            yield ours.load(graph, features, sample_neighbours(graph, batch, FANOUTS, number))

    def trimmed(batch: Any) -> torch.Tensor:
        hops = {
            "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
            "num_sampled_edges_per_hop": batch.num_sampled_edges,
        }
        return theirs(batch.x, batch.edge_index, **hops)[:BATCH]

    seconds = race(
        {
            "load": lambda: sum(1 for _ in load()),
            "their load": lambda: sum(1 for _ in loader),
            "step": trainer(ours, ours.encode, list(load())),
            "their step": trainer(theirs, trimmed, list(islice(loader, BATCHES))),
        },
        rounds=5,
    )
    print(f"{nodes:,} nodes, {len(graph.indices):,} edges, largest hub {graph.degrees().max():,}")
    # Spillover averages the first layer's neighbours while loading, and GraphSAGE in its step.
    for side in ("", "their "):
        seconds[f"{side}both"] = seconds[f"{side}load"] + seconds[f"{side}step"]
    for job, peer in (("load", "NeighborLoader"), ("step", "trimmed GraphSAGE"), ("both", "PyG")):
        mine, other = (1000 * seconds[name] / BATCHES for name in (job, f"their {job}"))
        print(f"  {job}: {mine:.2f} ms a batch; {peer} {other:.2f} ms; {other / mine:.1f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2_187_334)
    parser.add_argument("--edges", type=int, nargs="+", default=[4_800_000, 39_000_000])
    options = parser.parse_args()
    torch.set_num_threads(1)
    for count in options.edges:
        with tempfile.TemporaryDirectory() as scratch:
            compare(options.nodes, count, Path(scratch))
