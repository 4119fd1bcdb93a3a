"""Matrix products by oneDNN, which uses a processor's widest vectors where BLAS often does not."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

ROWS_AT_ONCE = 128
"""oneDNN compiles code for each new shape, so varying row counts are best padded to a multiple."""
_HAS_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise")


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear` for rows [R, I] and a weight [O, I]."""
    if _HAS_ONEDNN and rows.is_cpu and rows.dtype == torch.float32 and rows.numel():
        return _Linear.apply(rows, weight, bias)
    return functional.linear(rows, weight, bias)


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        ctx.save_for_backward(*inputs[:2])
        return _product(*inputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), (given,), needed = ctx.saved_tensors, gradients, ctx.needs_input_grad
        return (
            _product(given, weight.T.contiguous()) if needed[0] else None,
            _product(given.T.contiguous(), rows.T) if needed[1] else None,
            given.sum(0) if needed[2] else None,
        )
