"""Products of four rows of 16-bit integers with a float32 vector, in whole vector registers.

The compiler's own loops spend most of their time on remainders when rows are short. A row's length must be a
multiple of ``LANES``.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload

from fastlin._kernels.matmul import LANES
from fastlin._kernels.prefetch import emit_prefetch
from fastlin._types import Array

_FLOATS, _SHORTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(16), LANES)
_INLINE = {"forceinline": True, "_nrt": False}


def four_dots(X: Array, rows: tuple, v: Array) -> Any:
    return tuple(X[list(rows)] @ v)


def add_four(X: Array, rows: tuple, factors: tuple, out: Array, ahead: int) -> None:
    """out += the rows times their factors. Meanwhile, fetch what lies ``ahead`` values further on."""
    out += np.array(factors) @ X[list(rows)]


def _operands(context: Any, builder: Any, types: Any, X: Any, rows: Any, vector: Any) -> tuple:
    """The rows' addresses, the vector's address, and their length, all in vectors."""
    matrix, array = (
        context.make_array(t)(context, builder, a) for t, a in zip(types, (X, vector), strict=True)
    )
    count = builder.udiv(array.nitems, array.nitems.type(LANES))
    first = builder.bitcast(matrix.data, _SHORTS.as_pointer())
    starts = [builder.gep(first, [builder.mul(row, count)]) for row in cgutils.unpack_tuple(builder, rows)]
    return starts, builder.bitcast(array.data, _FLOATS.as_pointer()), count


def _multiply_add(builder: Any, shorts: Any, factor: Any, total: Any) -> Any:
    values = builder.sitofp(builder.load(shorts, align=2), _FLOATS)
    return builder.fadd(total, builder.fmul(values, factor, flags=["contract"]), flags=["contract"])


@intrinsic
def _llvm_dots(_: Any, X: Any, rows: Any, v: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        starts, vector, count = _operands(context, builder, (X, v), *arguments)
        sums = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in starts]
        with cgutils.for_range(builder, count) as loop:
            factor = builder.load(builder.gep(vector, [loop.index]), align=4)
            for start, total in zip(starts, sums, strict=True):
                shorts = builder.gep(start, [loop.index])
                builder.store(_multiply_add(builder, shorts, factor, builder.load(total)), total)

        def fold(a: Any, b: Any, run: int) -> Any:
            """Add neighbouring runs of lanes, so that one vector holds the partial sums of two."""
            firsts = [lane for lane in range(2 * LANES) if lane // run % 2 == 0]
            masks = (
                ir.VectorType(ir.IntType(32), LANES)([lane + shift for lane in firsts]) for shift in (0, run)
            )
            return builder.fadd(*(builder.shuffle_vector(a, b, mask) for mask in masks))

        a, b, c, d = map(builder.load, sums)
        folded = fold(fold(a, b, LANES // 2), fold(c, d, LANES // 2), LANES // 4)
        for run in (2, 1):
            folded = fold(folded, folded, run)
        dots = [builder.extract_element(folded, ir.IntType(32)(row)) for row in range(4)]
        return context.make_tuple(builder, signature.return_type, dots)

    return numba.types.UniTuple(numba.float32, 4)(X, rows, v), emit


@intrinsic
def _llvm_add(_: Any, X: Any, rows: Any, factors: Any, out: Any, ahead: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        starts, vector, count = _operands(
            context, builder, (X, out), arguments[0], arguments[1], arguments[3]
        )
        index = ir.IntType(32)
        firsts = (
            builder.insert_element(_FLOATS(None), f, index(0))
            for f in cgutils.unpack_tuple(builder, arguments[2])
        )
        spread = [builder.shuffle_vector(f, f, ir.VectorType(index, LANES)(None)) for f in firsts]
        with cgutils.for_range(builder, count) as loop:
            total = _FLOATS(-0.0)
            for start, factor in zip(starts, spread, strict=True):
                shorts = builder.gep(start, [loop.index])
                total = _multiply_add(builder, shorts, factor, total)
                emit_prefetch(
                    builder,
                    builder.gep(builder.bitcast(shorts, _SHORTS.element.as_pointer()), [arguments[4]]),
                )
            place = builder.gep(vector, [loop.index])
            builder.store(builder.fadd(builder.load(place, align=4), total), place, align=4)
        return context.get_dummy_value()

    return numba.void(X, rows, numba.types.UniTuple(numba.float32, 4), out, numba.intp), emit


@overload(four_dots, jit_options=_INLINE)
def _compiled_dots(X: Any, rows: Any, v: Any) -> Any:
    def implementation(X: Any, rows: Any, v: Any) -> Any:
        return _llvm_dots(X, rows, v)

    return implementation


@overload(add_four, jit_options=_INLINE)
def _compiled_add(X: Any, rows: Any, factors: Any, out: Any, ahead: Any) -> Any:
    def implementation(X: Any, rows: Any, factors: Any, out: Any, ahead: Any) -> None:
        _llvm_add(X, rows, factors, out, ahead)

    return implementation
