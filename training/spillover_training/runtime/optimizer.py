"""AdamW on PyTorch's fused kernel.

PyTorch's optimiser classes import its compiler. That makes `effects` on a small table more than a
tenth slower (benchmarks/libraries.py), so this class calls the kernel's public function instead.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    def __init__(self, weights: Iterable[Tensor], learning_rate: float, decay: float) -> None:
        self.weights, self.learning_rate, self._decay = list(weights), learning_rate, decay
        self.state = [
            {
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
                "step": torch.zeros((), device=weight.device),
            }
            for weight in self.weights
        ]

    @torch.no_grad()
    def step(self) -> None:
        """Move each weight that has a gradient, and clear the gradients."""
        moved = [
            (weight, weight.grad, *state.values())
            for weight, state in zip(self.weights, self.state, strict=True)
            if weight.grad is not None
        ]
        if moved:
            weights, gradients, means, squares, steps = map(list, zip(*moved, strict=True))
            adamw(
                weights,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                maximize=False,
                beta1=0.9,
                beta2=0.999,
                eps=1e-8,
                lr=self.learning_rate,
                weight_decay=self._decay,
            )
        for weight in self.weights:
            weight.grad = None
