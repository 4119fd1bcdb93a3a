"""Graph neural baselines. They share Attention Fair's examples and loss, and differ in encoder."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spillover_graphlib.graph.csr import Graph, aggregate
from spillover_graphlib.graph.sampler import ALL, sample_neighbours
from spillover_training.recommend.data.corpus import NONE
from spillover_training.recommend.data.history import History
from spillover_training.recommend.evaluation.heldout import HeldOut
from spillover_training.recommend.models.base import Options
from spillover_training.recommend.models.links import Edges, edges_of, visible
from spillover_training.recommend.models.neural.examples import Batch
from spillover_training.recommend.models.neural.ranker import Ranker, array
from spillover_training.recommend.serving.scoring import Scorer


class GraphRanker(Ranker):
    """Tokens enter as their own vectors, and users as the sum of their traits but the group."""

    def __init__(self, history: History, options: Options, valid: HeldOut | None = None) -> None:
        super().__init__(history, options, valid)
        self.edges = edges_of(history)
        self.first_user = len(history.vocabulary)

    def encode(self, edges: Edges, nodes: np.ndarray, seed: int | None) -> tuple[Tensor, Tensor]:
        """The given users' nodes and all items; from sampled neighbours if there is a seed."""
        raise NotImplementedError

    def features(self) -> Tensor:
        users = self.trait_sums(self.history.corpus.user_traits[:, 1:])
        return torch.cat([self.token_vectors, users])

    def embed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        users, row = np.unique(batch.view.users, return_inverse=True)
        edges = visible(self.history, self.edges, batch)
        embedded, items = self.encode(edges, users + self.first_user, batch.view.salt)
        return embedded.index_select(0, self.tensor(row)), items

    def factors(self) -> Scorer:
        everyone = np.arange(self.first_user, self.edges.nodes)
        users, items = map(array, self.encode(self.edges, everyone, None))
        return Scorer(users.__getitem__, items)


class Gcn(GraphRanker):
    """Kipf and Welling, "Semi-Supervised Classification with Graph Convolutional Networks"."""

    architecture: Any = "gcn"
    fanouts: tuple[int, ...] = (20, 5)

    def __init__(self, history: History, options: Options, valid: HeldOut | None = None) -> None:
        from spillover_training.nn.encoder import GraphEncoder  # PyG is slow to import.

        super().__init__(history, options, valid)
        widths = [self.width] * (len(self.fanouts) + 1)
        self.encoder = GraphEncoder(self.architecture, widths, heads=2)
        self.first_hop = GraphEncoder(self.architecture, widths[:2], heads=2)

    def convolve(
        self, edges: Edges, features: Tensor, nodes: np.ndarray, seed: int | None
    ) -> Tensor:
        """One hop and two, added: in a bipartite graph either alone misses one side."""
        graph, hops = edges.graph(), []
        for encoder in (self.first_hop, self.encoder):
            fanouts = [ALL if seed is None else n for n in self.fanouts[: len(encoder.convs)]]
            hops.append(
                encoder(graph, features, sample_neighbours(graph, nodes, fanouts, seed or 0))
            )
        return hops[0] + hops[1] + features[self.tensor(nodes)]

    def encode(self, edges: Edges, nodes: np.ndarray, seed: int | None) -> tuple[Tensor, Tensor]:
        return self.convolve(edges, self.features(), nodes, seed), self.item_vectors


class Gat(Gcn):
    """Veličković et al., "Graph Attention Networks"."""

    architecture = "gat"
    fanouts = (20, 3)


class FairGnn(Gcn):
    """Dai and Wang, "Say No to the Discrimination: Learning Fair Graph Neural Networks with Limited
    Sensitive Attribute Information": an adversary on users, and a covariance penalty on scores."""

    def __init__(self, history: History, options: Options, valid: HeldOut | None = None) -> None:
        super().__init__(history, options, valid)
        self.adversary = nn.Linear(self.width, max(1, history.corpus.groups.max() + 1))

    def penalty(self, batch: Batch, users: Tensor, items: Tensor, losses: Tensor) -> Tensor | float:
        groups = self.history.groups[batch.view.users]
        if not (known := groups != NONE).any():
            return 0.0
        users, group = users[self.tensor(known)], self.tensor(groups[known])
        # The same values with the gradient reversed: the encoder works against the adversary.
        disguised = 2 * users.detach() - users
        detection = functional.cross_entropy(self.adversary(disguised), group)
        members = functional.one_hot(group, self.adversary.out_features).float()
        covariance = (members - members.mean(0)).T @ users @ items.T / len(users)
        return 0.1 * detection + covariance.abs().mean()


class DySat(GraphRanker):
    """Sankar et al., "DySAT: Deep Neural Representation Learning on Dynamic Graphs via
    Self-Attention Networks": one attention layer on each snapshot, then attention over time."""

    _SNAPSHOTS = 3

    def __init__(self, history: History, options: Options, valid: HeldOut | None = None) -> None:
        from spillover_training.nn.encoder import GraphEncoder  # PyG is slow to import.

        super().__init__(history, options, valid)
        self.structural = GraphEncoder("gat", [self.width] * 2, heads=2)
        self.positions = self.table(self._SNAPSHOTS)
        self.temporal = nn.MultiheadAttention(self.width, history.settings.heads)
        self.forward_layer = nn.Linear(self.width, self.width)

    def encode(self, edges: Edges, nodes: np.ndarray, seed: int | None) -> tuple[Tensor, Tensor]:
        shares = np.arange(1, self._SNAPSHOTS) / self._SNAPSHOTS
        ends = [*np.quantile(self.history.at, shares), np.inf]
        features, steps = self.features(), []
        for end, position in zip(ends, self.positions, strict=True):
            graph = edges.where(edges.at <= end).graph()
            subgraph = sample_neighbours(graph, nodes, [ALL if seed is None else 20], seed or 0)
            steps.append(functional.elu(self.structural(graph, features, subgraph)) + position)
        past = torch.stack(steps)
        latest = steps[-1] + self.temporal(past[-1:], past, past, need_weights=False)[0][0]
        return latest + self.forward_layer(latest).relu(), self.item_vectors


class LightGcn(GraphRanker):
    """He et al., "LightGCN: Simplifying and Powering Graph Convolution Network for
    Recommendation": the sum of a few rounds of smoothing along uses."""

    _LAYERS = 2
    learning_rate = 0.03

    def __init__(self, history: History, options: Options, valid: HeldOut | None = None) -> None:
        super().__init__(history, options, valid)
        self.edges = self.edges.where(self.edges.path == 0)
        self.user_vectors = nn.Parameter(torch.zeros(history.corpus.users, self.width))

    def encode(self, edges: Edges, nodes: np.ndarray, seed: int | None) -> tuple[Tensor, Tensor]:
        graph = edges.graph()
        total = layer = torch.cat([self.token_vectors, self.user_vectors * 0.1])
        for _ in range(self._LAYERS):
            layer = _Smooth.apply(layer, graph)
            total = total + layer
        return total[self.tensor(nodes)], total[: len(self.item_vectors)] + self.item_vectors


class _Smooth(torch.autograd.Function):
    """Multiplies by the normalised adjacency matrix, which is its own transpose."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, graph: Graph) -> Tensor:
        ctx.graph = graph
        scale = graph.degrees().clip(min=1).astype(np.float32)[:, None] ** -0.5
        smoothed = aggregate(array(features) * scale, graph.indptr, graph.indices) * scale
        return torch.as_tensor(smoothed, device=features.device)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _Smooth.apply(gradients[0], ctx.graph), None
