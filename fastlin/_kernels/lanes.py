"""``LANES`` numbers of either precision that live in vector registers, one for each model of a batch.

The compiler would keep a running sum of that many numbers in memory, since it may overlap the weights.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from fastlin._kernels.jit import compiled_as
from fastlin._kernels.matmul import LANES
from fastlin._types import Array


@compiled_as(lambda array, row: _llvm_load(array, np.intp(row)))
def load(array: Array, row: Any) -> Any:
    """A row of a C-ordered array of shape (rows, LANES)."""
    return array[row].copy()


@compiled_as(lambda array, row, lanes: _llvm_store(array, np.intp(row), lanes))
def store(array: Array, row: Any, lanes: Any) -> None:
    array[row] = lanes


@compiled_as(lambda total, factor, lanes: _llvm_add_multiple(total, factor, lanes))
def add_multiple(total: Any, factor: Any, lanes: Any) -> Any:
    """total + factor * lanes, in the precision of ``total``."""
    return total + total.dtype.type(factor) * lanes


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    vector = context.get_value_type(_LanesType(signature.args[0].dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [arguments[1]])


@intrinsic
def _llvm_load(typing_context: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LanesType(array.dtype)(array, types.intp), emit


@intrinsic
def _llvm_store(typing_context: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.void(array, types.intp, _LanesType(array.dtype)), emit


@intrinsic
def _llvm_add_multiple(typing_context: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, index = arguments[0].type, ir.IntType(32)
        factors = builder.insert_element(vector(None), arguments[1], index(0))
        factors = builder.shuffle_vector(factors, factors, ir.VectorType(index, LANES)(None))
        values = arguments[2] if lanes == total else builder.fpext(arguments[2], vector)
        product = builder.fmul(factors, values, flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return total(total, total.dtype, lanes), emit
