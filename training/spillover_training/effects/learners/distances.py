"""How far apart the arms lie in a representation, as a loss."""

import torch
from torch import Tensor

_MOST_POINTS = 128
"""Of each arm in a batch, since both distances cost the square of it."""


def imbalance(kind: str, representation: Tensor, treated: Tensor) -> Tensor:
    """The `mmd` or `wasserstein` distance, at a fixed scale so that shrinking gains nothing."""
    # Uncentred, a representation that barely varies has distances that are all rounding error.
    representation = representation - representation.mean(dim=0).detach()
    spread = (representation.var(dim=0, correction=0).sum() + 1e-8).sqrt()
    firsts = (arm.nonzero()[:_MOST_POINTS, 0] for arm in (treated, ~treated))
    one, other = (representation.index_select(0, rows) / spread for rows in firsts)
    if min(len(one), len(other)) < 2:
        return representation.new_zeros(())
    return mmd(one, other) if kind == "mmd" else wasserstein(one, other)


def mmd(one: Tensor, other: Tensor) -> Tensor:
    """Squared maximum mean discrepancy under the kernel exp(−d²/2). Shapes [A, D] and [B, D]."""
    points = torch.cat([one, other])
    signs = torch.cat(
        [one.new_full((len(arm),), sign / len(arm)) for sign, arm in ((1, one), (-1, other))]
    )
    return signs @ torch.exp(-0.5 * _squared_distances(points, points)) @ signs


def wasserstein(one: Tensor, other: Tensor, blur: float = 0.1, rounds: int = 10) -> Tensor:
    """The cost of an entropic transport plan (Cuturi, "Sinkhorn Distances")."""
    costs = (_squared_distances(one, other).clamp(min=0) + 1e-8).sqrt()
    with torch.no_grad():
        plan = -costs / blur
        for _ in range(rounds):
            plan = plan.log_softmax(dim=0).log_softmax(dim=1)
    return (plan.exp() * costs).sum() / len(one)


def _squared_distances(one: Tensor, other: Tensor) -> Tensor:
    lengths = one.square().sum(dim=1, keepdim=True) + other.square().sum(dim=1)
    return torch.addmm(lengths, one, other.T, alpha=-2)
