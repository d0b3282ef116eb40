"""A few float64 numbers that live in one vector register, one for each label of a batch.

The compiler would keep a running sum of that many numbers in memory, since it may overlap the weights.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from fastlin._kernels.prefetch import CACHE_LINE
from fastlin._types import Floats

# A column's weights for a batch fill one cache line.
LANES = CACHE_LINE // 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INLINE = {"forceinline": True, "_nrt": False}


def zeros_in_lanes(n_rows: int) -> Floats:
    """An array of shape (n_rows, LANES) in which no row straddles two cache lines."""
    spare = np.zeros((n_rows + 1) * LANES)
    first = -spare.ctypes.data % CACHE_LINE // 8
    return spare[first : first + n_rows * LANES].reshape(n_rows, LANES)


def load(array: Floats, row: Any) -> Any:
    """A row of a C-ordered array of shape (rows, LANES)."""
    return array[row].copy()


def store(array: Floats, row: Any, lanes: Any) -> None:
    array[row] = lanes


def add_multiple(total: Any, factor: Any, lanes: Any) -> Any:
    return total + factor * lanes


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


@intrinsic
def _llvm_load(typing_context: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LanesType()(array, types.intp), emit


@intrinsic
def _llvm_store(typing_context: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(array, types.intp, lanes), emit


@intrinsic
def _llvm_add_multiple(typing_context: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors = ir.Constant(_VECTOR, ir.Undefined)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[1], ir.IntType(32)(lane))
        product = builder.fmul(factors, arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return total(total, types.float64, lanes), emit


@overload(load, jit_options=_INLINE)
def _compiled_load(array: Any, row: Any) -> Any:
    def implementation(array: Any, row: Any) -> Any:
        return _llvm_load(array, np.intp(row))

    return implementation


@overload(store, jit_options=_INLINE)
def _compiled_store(array: Any, row: Any, lanes: Any) -> Any:
    def implementation(array: Any, row: Any, lanes: Any) -> None:
        _llvm_store(array, np.intp(row), lanes)

    return implementation


@overload(add_multiple, jit_options=_INLINE)
def _compiled_add_multiple(total: Any, factor: Any, lanes: Any) -> Any:
    def implementation(total: Any, factor: Any, lanes: Any) -> Any:
        return _llvm_add_multiple(total, factor, lanes)

    return implementation
