"""GraphSAGE, GCN and GAT on sampled subgraphs, with PyG's own layers holding the weights."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

from spillover_graphlib.graph.csr import Graph, aggregate
from spillover_graphlib.graph.kernels import frozen
from spillover_graphlib.graph.sampler import ALL, Subgraph, sample_neighbours

Architecture = Literal["sage", "gcn", "gat"]
Features = np.ndarray | Tensor
"""[N, F]: a fixed float32 table, which may be a memory map, or a tensor that is being learned."""

_EDGES_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class _Block:
    """Some rows of a layer: `targets` and `sources` index its input, and the ids the graph."""

    targets: np.ndarray
    indptr: np.ndarray
    sources: np.ndarray
    target_ids: np.ndarray
    source_ids: np.ndarray


_Inputs = tuple[Any, ...]
"""What a layer has gathered for one block, before any of its weights are applied."""


@dataclass(frozen=True)
class _Batch:
    graph: Graph
    subgraph: Subgraph
    inputs: Iterable[_Inputs]
    """The first layer's."""


class GraphEncoder(nn.Module):
    """Message passing that computes each layer only for the nodes that the next one needs.

    With every neighbour kept, the output equals that of `convs` on the full graph, with ReLU and
    dropout between layers and nothing after the last.
    """

    def __init__(
        self,
        architecture: Architecture,
        widths: Sequence[int],
        *,
        heads: int = 2,
        dropout: float = 0,
    ) -> None:
        """`widths` starts with the number of features and has one more entry for each layer."""
        super().__init__()
        self.dropout = dropout
        self.convs = nn.ModuleList(
            GATConv(width, out, heads, concat=False)
            if architecture == "gat"
            else {"sage": SAGEConv, "gcn": GCNConv}[architecture](width, out)
            for width, out in pairwise(widths)
        )

    def forward(self, graph: Graph, features: Features, subgraph: Subgraph) -> Tensor:
        """Embeddings [seeds, widths[-1]], from a subgraph with one hop for each layer."""
        return self.encode(_Batch(graph, subgraph, self._gather(0, graph, features, subgraph)))

    def load(self, graph: Graph, features: Features, subgraph: Subgraph) -> _Batch:
        """The first half of `forward`: all reading from the feature table."""
        return _Batch(graph, subgraph, list(self._gather(0, graph, features, subgraph)))

    def encode(self, batch: _Batch) -> Tensor:
        """The second half of `forward`."""
        hidden = _convolve(self.convs[0], batch.inputs)
        for layer in range(1, len(self.convs)):
            hidden = functional.dropout(hidden.relu_(), self.dropout, self.training)
            inputs = self._gather(layer, batch.graph, hidden, batch.subgraph)
            hidden = _convolve(self.convs[layer], inputs)
        return hidden

    def embed(self, graph: Graph, features: Features, nodes: np.ndarray) -> Tensor:
        """Exact embeddings, from all neighbours. Pass all nodes at once, for linear time."""
        subgraph = sample_neighbours(graph, nodes, [ALL] * len(self.convs), 0)
        with torch.no_grad():
            return self(graph, features, subgraph)

    def _gather(
        self, layer: int, graph: Graph, table: Features, subgraph: Subgraph
    ) -> Iterator[_Inputs]:
        conv = self.convs[layer]
        device = next(conv.parameters()).device
        rows = subgraph.sizes[len(self.convs) - layer - 1]
        for block in _blocks(subgraph, rows, first_layer=layer == 0):
            if isinstance(conv, SAGEConv):
                yield _own_and_means(table, block, device)
                continue
            own = _take(table, block.targets, device)
            if isinstance(conv, GCNConv):
                yield (_normalised_sums(graph, table, block, own),)
            else:
                yield _attention_inputs(table, block, own)


def _convolve(conv: nn.Module, inputs: Iterable[_Inputs]) -> Tensor:
    """A layer's rows."""
    parts: list[Tensor] = []
    for tensors in inputs:
        if isinstance(conv, SAGEConv):
            weight = torch.cat([conv.lin_r.weight, conv.lin_l.weight], dim=1)
            parts.append(functional.linear(tensors[0], weight, conv.lin_l.bias))
        elif isinstance(conv, GCNConv):
            parts.append(conv.lin(*tensors) + conv.bias)
        else:
            parts.append(conv(tensors[:2], tensors[2]))
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def _own_and_means(table: Features, block: _Block, device: torch.device) -> _Inputs:
    """[rows, 2F]: each target's own features, and the mean of its sources'.

    A node is the mean of itself, so both halves come of one pass, and a table gets one gradient.
    """
    given = frozen(block.targets, np.int64), frozen(block.indptr, np.int64)
    indptr, sources = _alternate(*given, frozen(block.sources, np.int32))
    both = _aggregate(table, replace(block, indptr=indptr, sources=sources), None, device)
    return (both.view(-1, 2 * table.shape[1]),)


@njit(cache=True, nogil=True)
def _alternate(
    targets: np.ndarray, indptr: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A CSR table with two rows for each target: itself, and its sources."""
    entries = np.empty(len(targets) + len(sources), np.int32)
    starts = np.full(2 * len(targets) + 1, len(entries))
    for row, target in enumerate(targets):
        start = indptr[row] + row
        starts[2 * row], starts[2 * row + 1], entries[start] = start, start + 1, target
        for edge in range(indptr[row], indptr[row + 1]):
            entries[edge + row + 1] = sources[edge]
    return starts, entries


def _normalised_sums(graph: Graph, table: Features, block: _Block, own: Tensor) -> Tensor:
    """GCN's mix of a node and its neighbours, for whom the sample stands, by their true degrees."""
    counts, degrees = np.diff(block.indptr), graph.degrees(block.target_ids)
    scale = degrees / np.maximum(counts, 1) / np.sqrt(degrees + 1)
    weights = np.repeat(scale, counts) / np.sqrt(graph.degrees(block.source_ids) + 1)
    sums = _aggregate(table, block, weights.astype(np.float32), own.device)
    return sums + own * own.new_tensor(1 / (degrees[:, None] + 1))


def _attention_inputs(table: Features, block: _Block, own: Tensor) -> _Inputs:
    """Sources, targets and edges for GAT. The targets lead the sources, for its self-loops."""
    distinct, places = np.unique(block.sources, return_inverse=True)
    edges = np.stack([len(own) + places, np.repeat(np.arange(len(own)), np.diff(block.indptr))])
    sources = torch.cat([own, _take(table, distinct, own.device)])
    return sources, own, torch.as_tensor(edges, device=own.device)


def _blocks(subgraph: Subgraph, rows: int, *, first_layer: bool) -> Iterator[_Block]:
    """The first `rows` rows, in pieces small enough that a whole graph costs no memory spike."""
    indptr = subgraph.indptr[: rows + 1]
    work = indptr + np.arange(rows + 1)
    cuts = np.searchsorted(work, np.arange(_EDGES_AT_ONCE, work[-1], _EDGES_AT_ONCE))
    bounds = [0, *np.unique(cuts[cuts < rows]), rows]
    for start, stop in pairwise(bounds):
        edges = slice(indptr[start], indptr[stop])
        ids = subgraph.nodes[start:stop], subgraph.sources[edges]
        targets, sources = ids if first_layer else (np.arange(start, stop), subgraph.local[edges])
        yield _Block(targets, indptr[start : stop + 1] - indptr[start], sources, *ids)


def _take(table: Features, rows: np.ndarray, device: torch.device) -> Tensor:
    if isinstance(table, np.ndarray):
        return torch.as_tensor(table.take(rows, axis=0), dtype=torch.float32, device=device)
    return table.index_select(0, torch.tensor(rows, device=device))


def _aggregate(
    table: Features, block: _Block, weights: np.ndarray | None, device: torch.device
) -> Tensor:
    """Each row's weighted sum over its sources, or their mean without weights."""
    if isinstance(table, np.ndarray):
        sums = aggregate(table, block.indptr, block.sources, weights, mean=weights is None)
        return torch.as_tensor(sums, device=device)
    return functional.embedding_bag(
        torch.as_tensor(block.sources, dtype=torch.int64, device=device),
        table,
        torch.as_tensor(block.indptr, device=device),
        mode="mean" if weights is None else "sum",
        per_sample_weights=None if weights is None else torch.as_tensor(weights, device=device),
        include_last_offset=True,
    )
