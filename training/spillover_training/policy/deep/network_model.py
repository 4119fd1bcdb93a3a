"""The outcome model of DeepNetTMLE: a backbone for each step, a temporal module and two heads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spillover_graphlib.graph.csr import Graph
from spillover_graphlib.graph.sampler import ALL, sample_neighbours
from spillover_graphlib.settings.policy import DeepSettings

_FANOUTS = (15, 10)


@dataclass(frozen=True, eq=False)
class Histories:
    """The last T steps of some units, observed or under a policy."""

    covariates: np.ndarray
    """float32 [rows, F]: a row for each unit and step; for a GNN, for each node and step."""
    places: np.ndarray
    """[units, T]: each unit's rows in `covariates`."""
    treatments: np.ndarray
    """float32 [units, T, K]: own and neighbours' treatment, and what it does to the edges."""
    graph: Graph | None
    """For a GNN, the steps' graphs side by side, over the rows of `covariates`."""


class ReverseGradient(torch.autograd.Function):
    """Ganin and Lempitsky, "Unsupervised Domain Adaptation by Backpropagation"."""

    @staticmethod
    def forward(context: Any, values: Tensor, weight: float) -> Tensor:
        context.weight = weight
        return values.view_as(values)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return -context.weight * gradients[0], None


class Temporal(nn.Module):
    """Linear layers along time that widen and narrow again, with a skip across the U."""

    def __init__(self, steps: int, width: int) -> None:
        super().__init__()
        self.enter, self.leave = nn.Linear(steps, width // 2), nn.Linear(width // 2, 1)
        self.bend = _mlp(width // 2, width, width // 2)

    def forward(self, steps: Tensor) -> Tensor:
        """[B, T, width] to [B, width]."""
        entered = self.enter(steps.transpose(1, 2)).relu()
        return self.leave(entered + self.bend(entered)).squeeze(2)


class OutcomeNetwork(nn.Module):
    """The adversary sees the covariates' representation alone; the treatments join after it.

    If it saw them too, making observed and policy rows alike would erase the effect.
    """

    def __init__(self, like: Histories, settings: DeepSettings) -> None:
        super().__init__()
        width, inputs = settings.width, like.covariates.shape[1]
        _, steps, treatments = like.treatments.shape
        self.backbone: nn.Module
        if like.graph is None:
            self.backbone = _mlp(inputs, width, width)
        else:
            from spillover_training.nn.encoder import GraphEncoder

            self.backbone = GraphEncoder("sage", [inputs, width, width])
        self.join = nn.Linear(width + treatments, width)
        self.temporal = Temporal(steps, width) if steps > 1 else nn.Flatten()
        self.head = _mlp(width, width // 2, 1)
        self.adversary = _mlp(steps * width, width // 2, 1)

    def represent(
        self, histories: Histories, units: np.ndarray, rng: np.random.Generator | None = None
    ) -> Tensor:
        """[units, T, width]. A GNN samples neighbours with a generator, and else takes all."""
        rows = histories.places[units].ravel()
        if histories.graph is None:
            hidden = self.backbone(self.tensor(histories.covariates[rows]))
        else:
            fanouts, seed = ((ALL, ALL), 0) if rng is None else (_FANOUTS, rng.integers(2**62))
            subgraph = sample_neighbours(histories.graph, rows, fanouts, int(seed))
            hidden = self.backbone(histories.graph, histories.covariates, subgraph)
        return hidden.relu().view(len(units), -1, hidden.shape[1])

    def outcome(self, representation: Tensor, treatments: np.ndarray) -> Tensor:
        """Logits [units]."""
        joined = self.join(torch.cat([representation, self.tensor(treatments)], dim=2)).relu()
        return self.head(self.temporal(joined)).squeeze(1)

    def is_policy(self, representation: Tensor, reversal: float) -> Tensor:
        """The adversary's logits [units]."""
        reversed_ = ReverseGradient.apply(representation, reversal)
        return self.adversary(reversed_.flatten(1)).squeeze(1)

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.join.weight.device)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
