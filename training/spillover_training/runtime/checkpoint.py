"""A fit's state between epochs, as one safetensors file."""

from dataclasses import dataclass, field
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from spillover_graphlib.lake import storage
from spillover_training.runtime.optimizer import AdamW


@dataclass
class FitState:
    epochs: int = 0
    best_epochs: int = 0
    best_loss: float = float("inf")
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    finished: bool = False


def copy_weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in model.state_dict().items()}


def save(location: str, state: FitState, model: nn.Module, optimizer: AdamW) -> None:
    counters = [state.epochs, state.best_epochs, state.best_loss, state.finished]
    groups = {
        "fit": {"counters": torch.tensor(counters, dtype=torch.float64)},
        "model": copy_weights(model),
        "best": state.best_weights,
        **{str(index): moments for index, moments in enumerate(optimizer.state)},
    }
    tensors = {
        f"{group}/{name}": tensor.contiguous().cpu()
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    storage.write_bytes(location, safetensors.torch.save(tensors))


def restore(location: str | None, model: nn.Module, optimizer: AdamW) -> FitState:
    """Load the model and optimizer in place, if there is a checkpoint."""
    content = location and storage.read_bytes(location)
    if not content:
        return FitState()
    groups: dict[str, Any] = {"model": {}, "best": {}}
    for key, tensor in safetensors.torch.load(content).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    model.load_state_dict(groups["model"])
    for index, moments in enumerate(optimizer.state):
        for name, tensor in moments.items():
            tensor.copy_(groups[str(index)][name])
    epochs, best_epochs, best_loss, finished = groups["fit"]["counters"].tolist()
    return FitState(int(epochs), int(best_epochs), best_loss, groups["best"], bool(finished))
