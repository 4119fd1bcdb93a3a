"""The three questions on `NeighborLoader` with pyg-lib, and on PyG's own layers.

Models, samples and estimators are Spillover's, so they are the same on both sides. Only sampling,
message passing and meta-path attention are swapped, in the driver and in every Ray worker. So this
side keeps Spillover's other kernels and its Ray settings, and is quicker than a wholly stock one.
"""

import sys
from contextlib import suppress

import numpy as np
import torch
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.utils import trim_to_layer

import spillover
from spillover_graphlib.errors import Unanswerable
from spillover_training.nn.encoder import GraphEncoder
from spillover_training.recommend.models.neural import attention
from spillover_training.runtime import ray_train

_graphs = {}


def _loader(graph, features, fanouts):
    """One copy of each graph as PyG's `Data`, and one loader on it for each fan-out."""
    key = id(graph), id(features)
    if key not in _graphs:
        data = Data(x=torch.tensor(features), edge_index=torch.from_numpy(graph.edge_index()))
        _graphs[key] = data, {}, graph, features
    data, loaders, *_ = _graphs[key]
    if fanouts not in loaders:
        loaders[fanouts] = NeighborLoader(data, list(fanouts), is_sorted=True)
    return loaders[fanouts]


def _forward(self, graph, features, request):
    nodes, fanouts, seed = request
    seeds, places = np.unique(nodes, return_inverse=True)
    # Validation must see the same sample each time, or noise would decide when training stops.
    with torch.random.fork_rng([], enabled=not self.training):
        if not self.training:
            torch.default_generator.manual_seed(seed)
        batch = _loader(graph, features, tuple(fanouts))(torch.as_tensor(seeds))
    hidden, edges = batch.x, batch.edge_index
    for layer, conv in enumerate(self.convs):
        if layer:
            hidden = functional.dropout(hidden.relu(), self.dropout, self.training)
        hops = batch.num_sampled_nodes, batch.num_sampled_edges
        hidden, edges, _ = trim_to_layer(layer, *hops, hidden, edges)
        hidden = conv(hidden, edges)
    return hidden[places]


def use_stock_layers() -> None:
    GraphEncoder.forward = _forward
    attention._Fused.apply = attention.attend_in_torch
    for name, module in list(sys.modules.items()):
        if name.startswith("spillover") and hasattr(module, "sample_neighbours"):
            module.sample_neighbours = lambda graph, *request: request


def answer(question: str, lake: str) -> None:
    on_ray = ray_train.train_on_ray

    def on_stock_workers(job, *rest):
        return on_ray(lambda worker: (use_stock_layers(), job(worker))[1], *rest)

    use_stock_layers()
    ray_train.train_on_ray = on_stock_workers
    with suppress(Unanswerable):
        getattr(spillover, question)(lake)
    ray_train.train_on_ray = on_ray
