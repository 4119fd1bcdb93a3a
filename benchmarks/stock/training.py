"""The three questions on `NeighborLoader` with pyg-lib, and on PyG's own layers.

Models, samples and estimators are Spillover's, so they are the same on both sides. Only sampling,
message passing and meta-path attention are swapped, in the driver and in every Ray worker.
"""

import sys

import numpy as np
import torch
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.utils import trim_to_layer

from spillover_training import ray_train
from spillover_training.encoder import GraphEncoder
from spillover_training.recommend.models import attention

_loaders = {}


def _loader(graph, features, fanouts):
    key = id(graph), id(features), tuple(fanouts)
    if key not in _loaders:
        data = Data(x=torch.tensor(features), edge_index=torch.tensor(graph.edge_index()))
        _loaders[key] = NeighborLoader(data, list(fanouts), is_sorted=True), graph, features
    return _loaders[key][0]


def _forward(self, graph, features, request):
    seeds, places = np.unique(request[0], return_inverse=True)
    batch = _loader(graph, features, request[1])(torch.as_tensor(seeds))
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
            module.sample_neighbours = lambda graph, seeds, fanouts, seed: (seeds, fanouts)


def answer(question: str, lake: str) -> None:
    import spillover

    on_ray = ray_train.train_on_ray

    def on_stock_workers(job, *rest):
        return on_ray(lambda worker: (use_stock_layers(), job(worker))[1], *rest)

    use_stock_layers()
    ray_train.train_on_ray = on_stock_workers
    getattr(spillover, question)(lake)
    ray_train.train_on_ray = on_ray
