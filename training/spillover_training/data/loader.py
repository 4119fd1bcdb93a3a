"""The Numba sampler behind PyG's loader interface, so that any PyG model trains on it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.loader import NodeLoader
from torch_geometric.loader.utils import get_input_nodes
from torch_geometric.sampler import BaseSampler, NodeSamplerInput, SamplerOutput

from spillover_graphlib.errors import InputError
from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.sampler import sample_neighbours


class NumbaSampler(BaseSampler):
    """Samples as PyG's `NeighborSampler` does, without pyg-lib. Seeded by `torch.manual_seed`."""

    def __init__(self, data: Data, fanouts: Sequence[int]) -> None:
        if not isinstance(data, Data):
            raise InputError("The loader takes `Data`; convert with `to_homogeneous()` first.")
        data.validate()
        sources, targets = data.edge_index.cpu().numpy()
        self.edge_ids = np.argsort(targets, kind="stable")
        indptr = np.r_[0, np.cumsum(np.bincount(targets, minlength=data.num_nodes))]
        self.graph, self.fanouts = Graph(indptr, sources[self.edge_ids]), fanouts

    def sample_from_nodes(self, index: NodeSamplerInput, **_: Any) -> SamplerOutput:
        seed = int(torch.randint(2**62, ()))
        sample = sample_neighbours(
            self.graph, index.node.numpy(), self.fanouts, seed, number_last_hop=True
        )
        counts = np.diff(sample.indptr)
        return SamplerOutput(
            node=torch.from_numpy(sample.nodes),
            row=torch.from_numpy(sample.local),
            col=torch.from_numpy(np.repeat(np.arange(len(counts)), counts)),
            edge=torch.from_numpy(self.edge_ids[sample.edges]),
            num_sampled_nodes=np.diff(sample.sizes, prepend=0).tolist(),
            num_sampled_edges=np.diff(sample.indptr[[0, *sample.sizes[:-1]]]).tolist(),
            metadata=(index.input_id, index.time),
        )

    def sample_from_edges(self, *_: Any, **__: Any) -> SamplerOutput:
        raise InputError("The sampler starts from nodes; pass both ends of your edges as seeds.")


def neighbor_loader(
    data: Data, num_neighbors: Sequence[int], input_nodes: Any = None, **options: Any
) -> NodeLoader:
    """A stand-in for `NeighborLoader`; `options` such as `batch_size` go to PyG's `NodeLoader`."""
    _, nodes, ids = get_input_nodes(data, input_nodes)
    return NodeLoader(data, NumbaSampler(data, num_neighbors), nodes, input_id=ids, **options)
