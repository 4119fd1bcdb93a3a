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

from spillover_graphlib.graph.kernels import prefetch
from spillover_training.recommend.models.neural.simd import add, dot
from spillover_training.recommend.models.neural.views import Instances

_SLOPE = np.float32(0.2)
_AHEAD = 12
"""How many tokens ahead vectors are fetched from memory."""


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
        self.read = nn.Linear(width, 16)
        self.judge = nn.Linear(16, 1, bias=False)
        self.prior = nn.Parameter(torch.zeros(paths + 1, 1))

    def forward(self, table: Tensor, profiles: Tensor, instances: Instances) -> Attended:
        """Shapes: table [vocabulary, D] of node vectors, profiles [B, D] of the users' own."""
        paths, heads, _ = self.key.shape
        query = self.query(profiles).view(-1, paths, heads).transpose(0, 1).reshape(-1, heads)
        attend = _Fused.apply if table.device.type == "cpu" else attend_in_torch
        pooled, within = attend(table, self.key, query, self.decay, instances)
        counts = torch.as_tensor(np.diff(instances.indptr), device=table.device).view(paths, -1)
        # A softmax forgets how much evidence there was, so a power of the count restores it.
        evidence = (counts[..., None].clamp(min=1).log() * self.growth).exp()
        pooled = pooled.view(paths, len(profiles), -1)
        # A path's view is evidence × pooled @ project. Multiplying in another order spares memory.
        gist = evidence * (pooled @ (self.project @ self.read.weight.T)) + self.read.bias
        logits = (
            self.judge(torch.cat([self.read(profiles)[None], gist]).tanh())[..., 0] + self.prior
        )
        is_empty = functional.pad(counts == 0, (0, 0, 1, 0))
        across = logits.masked_fill(is_empty, -torch.inf).softmax(0)
        own, weighed = across[0, :, None] * profiles, across[1:, :, None] * evidence * pooled
        return Attended(torch.addbmm(own, weighed, self.project), across, within)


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
        shape = (0,) * table.shape[1], (0,) * key.shape[2]  # The lanes of a vector, and of a head.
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
def _exp(power: np.float32) -> np.float32:
    """For powers up to 0, to five digits, in arithmetic that vectorises: exp(power / 32) ** 32."""
    small, value = max(power, np.float32(-30)) * np.float32(1 / 32), np.float32(1)
    for term in range(9, 0, -1):
        value = np.float32(1) + value * small * np.float32(1 / term)
    for _ in range(5):
        value *= value
    return value


@njit(inline="always")
def _encode(out, ws, table, bags, slots, shares, start, stop):  # type: ignore[no-untyped-def]
    width = len(ws)
    for place in range((stop - start) * width):
        out[place] = 0
    for instance in range(start, stop):
        for token in range(bags[instance], bags[instance + 1]):
            ahead = slots[min(token + _AHEAD, len(slots) - 1)] * width
            for line in range(0, width, 16):
                prefetch(table.ctypes.data + 4 * (ahead + line))
            add(ws, out, (instance - start) * width, table, slots[token] * width, shares[token])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _forward(ws, ds, table, key, indptr, bags, slots, shares, ages, query, decay):  # type: ignore[no-untyped-def]
    width, depth, heads, rows = len(ws), len(ds), len(ws) // len(ds), len(indptr) - 1
    pooled = np.zeros((rows, width), np.float32)
    weights = np.empty((len(ages), heads), np.float32)
    slopes = np.empty((len(ages), heads), np.float32)
    encoded, flat = np.empty(np.diff(indptr).max() * width, np.float32), weights.reshape(-1)
    for row in range(rows):
        start, stop, path = indptr[row], indptr[row + 1], row // (rows // len(key))
        _encode(encoded, ws, table, bags, slots, shares, start, stop)
        for head in range(heads):
            peak, part = np.float32(-1e30), head * depth
            bias, rate = query[row, head], decay[path, head]
            for place in range(stop - start):
                instance = np.uint64(start + place)
                logit = bias + dot(ds, key, path * width + part, encoded, place * width + part)
                slopes[instance, head] = slope = np.float32(1) if logit > 0 else _SLOPE
                weights[instance, head] = logit = logit * slope - rate * ages[instance]
                peak = max(peak, logit)
            for instance in range(np.uint64(start), np.uint64(stop)):
                weights[instance, head] -= peak
        for entry in range(np.uint64(start * heads), np.uint64(stop * heads)):
            flat[entry] = _exp(flat[entry])
        for head in range(heads):
            total, part = np.float32(0), head * depth
            for instance in range(np.uint64(start), np.uint64(stop)):
                total += weights[instance, head]
            for place in range(stop - start):
                instance = np.uint64(start + place)
                weights[instance, head] = weight = weights[instance, head] / total
                add(ds, pooled, row * width + part, encoded, place * width + part, weight)
    return pooled, weights, slopes


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _backward(ws, ds, table, key, indptr, bags, slots, shares, ages, weights, slopes, given):  # type: ignore[no-untyped-def]
    width, depth, heads, rows = len(ws), len(ds), len(ws) // len(ds), len(indptr) - 1
    to_table, to_key = np.zeros_like(table), np.zeros_like(key)
    to_query = np.zeros((rows, heads), np.float32)
    to_decay = np.zeros((len(key), heads), np.float32)
    gains = np.empty(np.diff(indptr).max(), np.float32)
    encoded = np.empty(len(gains) * width, np.float32)
    to_encoded = np.empty_like(encoded)
    for row in range(rows):
        start, stop, path = indptr[row], indptr[row + 1], row // (rows // len(key))
        _encode(encoded, ws, table, bags, slots, shares, start, stop)
        for place in range((stop - start) * width):
            to_encoded[place] = 0
        for head in range(heads):
            mean, to_bias, to_rate, part = np.float32(0), np.float32(0), np.float32(0), head * depth
            for place in range(stop - start):
                gains[place] = dot(ds, given, row * width + part, encoded, place * width + part)
                mean += gains[place] * weights[np.uint64(start + place), head]
            for place in range(stop - start):
                instance, own = np.uint64(start + place), place * width + part
                weight = weights[instance, head]
                to_logit = weight * (gains[place] - mean)
                to_rate -= to_logit * ages[instance]
                to_logit *= slopes[instance, head]
                to_bias += to_logit
                add(ds, to_key, path * width + part, encoded, own, to_logit)
                add(ds, to_encoded, own, given, row * width + part, weight)
                add(ds, to_encoded, own, key, path * width + part, to_logit)
            to_query[row, head] = to_bias
            to_decay[path, head] += to_rate
        for place in range(stop - start):
            for token in range(bags[start + place], bags[start + place + 1]):
                add(ws, to_table, slots[token] * width, to_encoded, place * width, shares[token])
    return to_table, to_key, to_query, to_decay
