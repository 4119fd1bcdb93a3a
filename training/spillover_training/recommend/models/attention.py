"""Attention within and across meta-paths.

Instances are encoded by the mean of their nodes, as in Fu et al., "MAGNN: Metapath Aggregated Graph
Neural Network for Heterogeneous Graph Embedding". Paths are weighed as in Wang et al.,
"Heterogeneous Graph Attention Network", but for each user, so that no batch average enters a list.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor, nn
from torch.nn import functional

from spillover_training.recommend.models.views import Instances

_SLOPE = np.float32(0.2)


class Attended(NamedTuple):
    users: Tensor
    """[B, D]"""
    across: Tensor
    """[1 + P, B]: the weights of the user's profile and of each meta-path."""
    within: Tensor
    """[E, H]: each instance's weight within its row, for each head."""


class MetapathAttention(nn.Module):
    def __init__(self, paths: int, width: int, heads: int) -> None:
        super().__init__()
        self.key = nn.Parameter(torch.zeros(paths, heads, width // heads))
        self.query = nn.Linear(width, paths * heads)
        self.decay = nn.Parameter(torch.zeros(paths, heads))
        self.growth = nn.Parameter(torch.full((paths, 1, 1), 0.4))
        self.project = nn.Parameter(torch.eye(width).repeat(paths, 1, 1))
        self.judge = nn.Sequential(nn.Linear(width, 16), nn.Tanh(), nn.Linear(16, 1, bias=False))
        self.prior = nn.Parameter(torch.zeros(paths + 1, 1))

    def forward(self, table: Tensor, profiles: Tensor, instances: Instances) -> Attended:
        """Shapes: table [vocabulary, D] of node vectors, profiles [B, D] of the users' own."""
        paths, heads, _ = self.key.shape
        query = self.query(profiles).view(-1, paths, heads).transpose(0, 1).reshape(-1, heads)
        attend = _Fused.apply if table.device.type == "cpu" else attend_in_torch
        pooled, within = attend(table, self.key, query, self.decay, instances)
        counts = torch.as_tensor(np.diff(instances.indptr), device=table.device).view(paths, -1)
        # A softmax forgets how much evidence there was, so a power of the count restores it.
        pooled = (
            pooled.view(paths, len(profiles), -1) * counts[..., None].clamp(min=1) ** self.growth
        )
        views = torch.cat([profiles[None], pooled @ self.project])
        is_empty = functional.pad(counts == 0, (0, 0, 1, 0))
        across = (
            (self.judge(views)[..., 0] + self.prior).masked_fill(is_empty, -torch.inf).softmax(0)
        )
        return Attended((across[..., None] * views).sum(0), across, within)


def attend_in_torch(
    table: Tensor, key: Tensor, query: Tensor, decay: Tensor, instances: Instances
) -> tuple[Tensor, Tensor]:
    """For GPUs: each row's weighted mean of its instances [R, D], and the weights [E, H].

    An instance h of age t has the logit LeakyReLU(query + key·h) − decay·t in each head.
    """
    from torch_geometric.utils import scatter, softmax

    indptr, bags, slots, shares, ages = (torch.tensor(a, device=key.device) for a in instances[:5])
    row = torch.repeat_interleave(indptr.diff())
    path = row // (len(query) // len(key))
    encoded = functional.embedding_bag(
        slots.long(), table, bags, mode="sum", per_sample_weights=shares, include_last_offset=True
    ).view(len(row), *key.shape[1:])
    logits = functional.leaky_relu(query[row] + (encoded * key[path]).sum(-1), float(_SLOPE))
    weights = softmax(logits - decay[path] * ages[:, None], row, num_nodes=len(query))
    return scatter(weights[..., None] * encoded, row, dim_size=len(query)).flatten(1), weights


class _Fused(torch.autograd.Function):
    """`attend_in_torch` for the CPU, a row at a time, so that nothing of size [E, D] is written."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        table, key, query, decay = (tensor.detach().contiguous().numpy() for tensor in inputs[:4])
        # Numba knows the length of a tuple when it compiles, and so unrolls the inner loops.
        shape = (0,) * key.shape[1], (0,) * key.shape[2]
        given = (*shape, table, key.reshape(len(key), -1), *inputs[4][:5])
        pooled, weights, slopes = _forward(*given, query, decay)
        ctx.given = (*given, weights, slopes)
        outputs = torch.from_numpy(pooled), torch.from_numpy(weights)
        ctx.mark_non_differentiable(outputs[1])
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        table, key, query, decay = map(
            torch.from_numpy, _backward(*ctx.given, gradients[0].contiguous().numpy())
        )
        return table, key.view(*decay.shape, -1), query, decay, None


@njit(inline="always")
def _encode(out, width, table, bags, slots, shares, start, stop):  # type: ignore[no-untyped-def]
    for instance in range(start, stop):
        place = np.uint64(instance - start)
        for d in range(width):
            out[place, d] = 0
        for token in range(bags[instance], bags[instance + 1]):
            slot, share = np.uint64(slots[token]), shares[token]
            for d in range(width):
                out[place, d] += share * table[slot, d]


@njit(cache=True, nogil=True, fastmath=True)
def _forward(hs, ds, table, key, indptr, bags, slots, shares, ages, query, decay):  # type: ignore[no-untyped-def]
    heads, depth, rows = len(hs), len(ds), len(indptr) - 1
    pooled = np.zeros((rows, heads * depth), np.float32)
    weights, slopes = (
        np.empty((len(ages), heads), np.float32),
        np.empty((len(ages), heads), np.float32),
    )
    encoded = np.empty((np.diff(indptr).max(), heads * depth), np.float32)
    for row in range(rows):
        start, stop, path = indptr[row], indptr[row + 1], np.uint64(row // (rows // len(key)))
        _encode(encoded, heads * depth, table, bags, slots, shares, start, stop)
        for head in range(heads):
            peak, total = np.float32(-1e30), np.float32(0)
            for place in range(stop - start):
                instance, logit = np.uint64(start + place), query[row, head]
                for d in range(depth):
                    logit += key[path, head * depth + d] * encoded[place, head * depth + d]
                slopes[instance, head] = slope = np.float32(1) if logit > 0 else _SLOPE
                weights[instance, head] = logit * slope - decay[path, head] * ages[instance]
                peak = max(peak, weights[instance, head])
            for instance in range(np.uint64(start), np.uint64(stop)):
                weights[instance, head] = np.exp(
                    max(weights[instance, head] - peak, np.float32(-30))
                )
                total += weights[instance, head]
            for place in range(stop - start):
                weight = weights[np.uint64(start + place), head] / total
                weights[np.uint64(start + place), head] = weight
                for d in range(depth):
                    pooled[row, head * depth + d] += weight * encoded[place, head * depth + d]
    return pooled, weights, slopes


@njit(cache=True, nogil=True, fastmath=True)
def _backward(hs, ds, table, key, indptr, bags, slots, shares, ages, weights, slopes, given):  # type: ignore[no-untyped-def]
    heads, depth, rows = len(hs), len(ds), len(indptr) - 1
    to_table, to_key = np.zeros_like(table), np.zeros_like(key)
    to_query, to_decay = (
        np.zeros((rows, heads), np.float32),
        np.zeros((len(key), heads), np.float32),
    )
    encoded = np.empty((np.diff(indptr).max(), heads * depth), np.float32)
    gains = np.empty(len(encoded), np.float32)
    for row in range(rows):
        start, stop, path = indptr[row], indptr[row + 1], np.uint64(row // (rows // len(key)))
        _encode(encoded, heads * depth, table, bags, slots, shares, start, stop)
        for head in range(heads):
            mean = np.float32(0)
            for place in range(stop - start):
                gain = np.float32(0)
                for d in range(depth):
                    gain += given[row, head * depth + d] * encoded[place, head * depth + d]
                gains[place] = gain
                mean += gain * weights[np.uint64(start + place), head]
            for place in range(stop - start):
                instance = np.uint64(start + place)
                weight = weights[instance, head]
                to_logit = weight * (gains[place] - mean)
                to_decay[path, head] -= to_logit * ages[instance]
                to_logit *= slopes[instance, head]
                to_query[row, head] += to_logit
                for step in range(depth):
                    d = head * depth + step
                    to_key[path, d] += to_logit * encoded[place, d]
                    # From here on, `encoded` holds its own gradient.
                    encoded[place, d] = weight * given[row, d] + to_logit * key[path, d]
        for place in range(stop - start):
            for token in range(bags[start + place], bags[start + place + 1]):
                slot, share = np.uint64(slots[token]), shares[token]
                for d in range(heads * depth):
                    to_table[slot, d] += share * encoded[place, d]
    return to_table, to_key, to_query, to_decay
