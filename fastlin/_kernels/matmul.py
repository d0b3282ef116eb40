"""A matrix product at the processor's full vector width, in float32 or float64.

It keeps six rows by two vectors of the result in registers, as in Goto and van de Geijn (2008). Unlike BLAS,
it has no threads of its own.
"""

from itertools import chain
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from fastlin._kernels.jit import compiled_as, kernel
from fastlin._types import Array

# The rows of B and C must have a multiple of this many entries: the widest vector.
LANES = 16
_ROWS = 6
# Steps of the inner dimension for which a panel of B stays in the first cache, and rows of A that then stay
# in the second.
_DEPTH, _BLOCK_ROWS = 192, 192


def _lanes(context: Any, array: Any) -> int:
    features = context.codegen().magic_tuple()[2]
    return (512 if "+avx512f" in features else 256 if "+avx" in features else 128) // array.dtype.bitwidth


def _emit_tile(context: Any, builder: Any, types: Any, arguments: Any, n_vectors: int) -> None:
    A, B, C = (
        context.make_array(t)(context, builder, a) for t, a in zip(types[:3], arguments[:3], strict=True)
    )
    (i, j, first, last), lanes = arguments[3:], _lanes(context, types[2])
    vector = ir.VectorType(context.get_value_type(types[2].dtype), lanes)
    multiply_add = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(vector, [vector] * 3),
        f"llvm.fmuladd.v{lanes}f{types[2].dtype.bitwidth}",
    )

    def address(array: Any, row: Any, column: Any, pointee: Any) -> Any:
        by_row, by_column = cgutils.unpack_tuple(builder, array.strides)
        offset = builder.add(builder.mul(row, by_row), builder.mul(column, by_column))
        start = builder.bitcast(array.data, cgutils.voidptr_t)
        return builder.bitcast(builder.gep(start, [offset]), pointee.as_pointer())

    # The last row stands in for those past the end, and so gets the same value twice.
    end = builder.sub(cgutils.unpack_tuple(builder, C.shape)[0], i.type(1))
    rows = [builder.add(i, i.type(r)) for r in range(_ROWS)]
    rows = [builder.select(builder.icmp_signed("<", row, end), row, end) for row in rows]
    columns = [builder.add(j, j.type(v * lanes)) for v in range(n_vectors)]
    places = [address(C, row, column, vector) for row in rows for column in columns]
    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in columns] for _ in rows]
    with cgutils.for_range(builder, last, start=first) as loop:
        panel = [builder.load(address(B, loop.index, column, vector), align=4) for column in columns]
        for row, row_sums in zip(rows, sums, strict=True):
            a = builder.insert_element(
                vector(None), builder.load(address(A, row, loop.index, vector.element)), ir.IntType(32)(0)
            )
            a = builder.shuffle_vector(a, a, ir.VectorType(ir.IntType(32), lanes)(None))
            for b, total in zip(panel, row_sums, strict=True):
                builder.store(builder.call(multiply_add, [a, b, builder.load(total)]), total)
    results = [
        (builder.fadd(builder.load(place, align=4), builder.load(total)), place)
        for place, total in zip(places, chain.from_iterable(sums), strict=True)
    ]
    for result, place in results:
        builder.store(result, place, align=4)


@intrinsic
def _compiled_tile(_: Any, A: Any, B: Any, C: Any, i: Any, j: Any, first: Any, last: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        j, width = arguments[4], 2 * _lanes(context, C)
        columns = cgutils.unpack_tuple(builder, context.make_array(C)(context, builder, arguments[2]).shape)[
            1
        ]
        with builder.if_else(builder.icmp_signed("<=", builder.add(j, j.type(width)), columns)) as branches:
            for branch, n_vectors in zip(branches, (2, 1), strict=True):
                with branch:
                    _emit_tile(context, builder, signature.args, arguments, n_vectors)
        return j.type(width)

    return (numba.intp(A, B, C, *[numba.intp] * 4), emit) if A.dtype == B.dtype == C.dtype else None


@compiled_as(lambda A, B, C, i, j, first, last: _compiled_tile(A, B, C, i, j, first, last))
def _tile(A: Array, B: Array, C: Array, i: int, j: int, first: int, last: int) -> int:
    """Add steps ``first`` to ``last`` of the product to the tile of C at (i, j), and return its width."""
    C[i : i + _ROWS, j : j + LANES] += A[: len(C)][i : i + _ROWS, first:last] @ B[first:last, j : j + LANES]
    return LANES


@kernel
def add_product(A: Array, B: Array, C: Array, is_lower: bool) -> None:
    """C += A B; if it ``is_lower``, only up to the diagonal and a little beyond.

    B and C are C-ordered, with the same number of columns. A has either order, and may have spare rows and
    columns.
    """
    if B.shape[1] != C.shape[1] or C.shape[1] % LANES or len(A) < len(C) or A.shape[1] < len(B):
        raise ValueError("The shapes of a product do not match.")
    for top in range(0, len(C), _BLOCK_ROWS):
        bottom = min(top + _BLOCK_ROWS, len(C))
        for first in range(0, len(B), _DEPTH):
            last, j, width = min(first + _DEPTH, len(B)), 0, 0
            while j < (bottom if is_lower else C.shape[1]):
                for i in range(max(top, j - j % _ROWS) if is_lower else top, bottom, _ROWS):
                    width = _tile(A, B, C, i, j, first, last)
                j += width


@kernel
def move_mirrored(lower: Array, total: Array) -> None:
    """Add the symmetric matrix with this lower triangle to ``total``, and leave zeros behind."""
    for top in range(0, len(total), LANES):
        for j in range(min(top + LANES, len(total))):
            for i in range(max(top, j), min(top + LANES, len(total))):
                total[i, j] += lower[i, j]
                total[j, i] = total[i, j]
    for i in range(len(lower)):
        for j in range(lower.shape[1]):
            lower[i, j] = 0
