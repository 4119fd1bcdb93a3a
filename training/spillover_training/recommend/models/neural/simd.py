"""Vector instructions on short runs of float32, which Numba would otherwise unroll into scalars.

A run is a contiguous array and an offset into its elements. Its length is that of the tuple
`lanes`, which Numba knows when it compiles. Nothing checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_FAST = ("fast",)


def _run(context: Any, builder: Any, kinds: Any, values: Any, place: int) -> Any:
    """A pointer to the run that the arguments from `place` on describe."""
    data = context.make_array(kinds[place])(context, builder, values[place]).data
    vector = ir.VectorType(ir.FloatType(), len(kinds[0]))
    return builder.bitcast(builder.gep(data, [values[place + 1]]), vector.as_pointer())


@intrinsic
def dot(_typing: Any, lanes: Any, one: Any, _at: Any, other: Any, _other_at: Any) -> Any:
    """The inner product of two runs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        runs = (_run(context, builder, signature.args, values, place) for place in (1, 3))
        products = builder.fmul(*(builder.load(run, align=4) for run in runs), flags=_FAST)
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), products.type])
        name = f"llvm.vector.reduce.fadd.v{len(lanes)}f32"
        total = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(total, [ir.FloatType()(0), products], fastmath=_FAST)

    return types.float32(lanes, one, types.int64, other, types.int64), generate


@intrinsic
def add(_typing: Any, lanes: Any, total: Any, _at: Any, term: Any, _from: Any, _scale: Any) -> Any:
    """Add a multiple of the second run to the first."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, source = (_run(context, builder, signature.args, values, p) for p in (1, 3))
        vector, zero = builder.load(source, align=4), ir.IntType(32)(0)
        first = builder.insert_element(vector, values[5], zero)
        mask = ir.Constant(ir.VectorType(zero.type, len(lanes)), [zero] * len(lanes))
        scaled = builder.fmul(vector, builder.shuffle_vector(first, first, mask), flags=_FAST)
        builder.store(builder.fadd(builder.load(target, align=4), scaled, flags=_FAST), target, 4)

    return types.void(lanes, total, types.int64, term, types.int64, types.float32), generate
