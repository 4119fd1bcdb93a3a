"""Building blocks for Numba kernels: random numbers keyed by content, and prefetching."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@njit(inline="always")
def keyed(seed: Any, key: Any) -> Any:
    """64 random bits that depend only on the seed and the key (SplitMix64).

    Feed the result back as a seed to get a stream for one node, whatever else is being drawn.
    """
    bits = np.uint64(seed) + (np.uint64(key) + np.uint64(1)) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@njit(inline="always")
def uniform(bits: Any) -> float:
    """Random bits as a number in [0, 1)."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@njit(inline="always")
def below(bits: Any, limit: Any) -> Any:
    """Random bits as an integer in [0, limit)."""
    return np.int64(uniform(bits) * limit)


@intrinsic
def prefetch(_typing: Any, _address: Any) -> Any:
    """Start loading the cache line at an address. A bad address is harmless."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, word = cgutils.voidptr_t, ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return types.void(types.int64), generate


def frozen(array: Any, dtype: Any) -> np.ndarray:
    """A contiguous read-only view, so that Numba compiles once for arrays and memory maps."""
    view = np.ascontiguousarray(array, dtype=dtype).view(np.ndarray)
    view.flags.writeable = False
    return view
