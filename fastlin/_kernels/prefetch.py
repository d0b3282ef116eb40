"""A hint that asks the CPU to start loading an array element that will be needed soon."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastlin._kernels.jit import compiled_as
from fastlin._types import Array

CACHE_LINE = 64


@compiled_as(lambda array, position: _llvm_prefetch(array, position))
def prefetch(array: Array, position: Any) -> None:
    """Fetch element ``position``, counted in memory order. Past the end is harmless: nothing is read."""


def emit_prefetch(builder: Any, address: Any) -> None:
    int32 = cgutils.int32_t
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for_reading, keep_in_all_levels, data_cache = int32(0), int32(3), int32(1)
    builder.call(
        function, [builder.bitcast(address, cgutils.voidptr_t), for_reading, keep_in_all_levels, data_cache]
    )


@intrinsic
def _llvm_prefetch(typing_context: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        emit_prefetch(builder, builder.gep(data, [arguments[1]]))
        return context.get_dummy_value()

    return types.void(array, types.intp), emit
