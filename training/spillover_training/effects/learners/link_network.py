"""GNN embeddings, from a network that learns to tell neighbours from strangers.

This is the unsupervised loss of Hamilton, Ying and Leskovec, "Inductive Representation Learning on
Large Graphs". It sees no treatment or outcome, so it needs no cross-fitting.
"""

import numpy as np
from torch import Tensor
from torch.nn import functional

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.sampler import sample_neighbours
from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.nn.encoder import GraphEncoder
from spillover_training.runtime.loop import Schedule, Task, fit
from spillover_training.runtime.worker import Worker


class LinkNetwork(Task):
    def __init__(self, graph: Graph, features: np.ndarray, settings: EffectsSettings) -> None:
        super().__init__()
        self.graph, self.features, self.fanouts = graph, features, settings.fanouts
        self.examples = len(graph.indices)
        hidden = [settings.width] * (len(settings.fanouts) - 1)
        widths = [features.shape[1], *hidden, settings.embedding_size]
        self.encoder = GraphEncoder(settings.encoder, widths)

    def loss(self, rows: np.ndarray, rng: np.random.Generator) -> Tensor:
        targets = np.searchsorted(self.graph.indptr, rows, side="right") - 1
        strangers = self.graph.indices[rng.integers(self.examples, size=len(rows))]
        seeds = np.concatenate([targets, self.graph.indices[rows], strangers])
        subgraph = sample_neighbours(self.graph, seeds, self.fanouts, int(rng.integers(2**63)))
        own, near, far = self.encoder(self.graph, self.features, subgraph).chunk(3)
        near, far = (own * near).sum(dim=1), (own * far).sum(dim=1)
        return (functional.softplus(-near) + functional.softplus(far)).mean()


def gnn_embeddings(
    worker: Worker, graph: Graph, features: np.ndarray, settings: EffectsSettings, seed: int
) -> np.ndarray:
    """float32 [N, embedding_size]."""
    schedule = Schedule(
        epochs=8, batch_size=256, learning_rate=settings.learning_rate, epoch_examples=4096
    )
    fitted = fit(
        worker, "GNN embeddings", lambda: LinkNetwork(graph, features, settings), schedule, seed
    )
    return fitted.task.encoder.embed(graph, features, np.arange(graph.nodes)).cpu().numpy()
