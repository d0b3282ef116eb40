"""Products of four rows with a float32 vector, in whole vector registers.

The compiler's own loops spend most of their time on remainders when rows are short. The rows are float32 or
16-bit integers, and as long as the vector, which is a multiple of ``LANES``.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from fastlin._kernels.jit import compiled_as, inline
from fastlin._kernels.matmul import LANES
from fastlin._kernels.prefetch import emit_prefetch
from fastlin._types import Array

_FLOATS, _LANE = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
_FACTORS = numba.types.UniTuple(numba.float32, 4)


@inline
def four_from(rows: Array, step: int, count: int) -> tuple[int, int, int, int]:
    """The last of ``count`` rows stands in for those past the end."""
    last = count - 1
    return rows[step], rows[min(step + 1, last)], rows[min(step + 2, last)], rows[min(step + 3, last)]


@compiled_as(lambda X, rows, v: _llvm_dots(X, rows, v))
def four_dots(X: Array, rows: tuple, v: Array) -> Any:
    return tuple(X[list(rows)] @ v)


@compiled_as(lambda X, rows, v, factors, ahead: _llvm_add(X, rows, v, factors, ahead))
def add_four(X: Array, rows: tuple, v: Array, factors: tuple, ahead: int) -> None:
    """v += the rows times their factors. Meanwhile, fetch what lies ``ahead`` values further on."""
    v += np.array(factors) @ X[list(rows)]


@compiled_as(lambda X, rows, v, factors: _llvm_add_to(X, rows, v, factors))
def add_to_four(X: Array, rows: tuple, v: Array, factors: tuple) -> None:
    """Each row += its factor times v."""
    for row, factor in zip(rows, factors, strict=True):
        X[row] += factor * v


class _Operands:
    """The addresses of the rows and of the vector, and their length, all counted in whole vectors."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        X, v = (context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 2))
        self._builder, self.element = builder, context.get_value_type(signature.args[0].dtype)
        self.count = builder.udiv(v.nitems, v.nitems.type(LANES))
        self._first = builder.bitcast(X.data, ir.VectorType(self.element, LANES).as_pointer())
        self._vector = builder.bitcast(v.data, _FLOATS.as_pointer())
        kind, rows = signature.args[1].dtype, cgutils.unpack_tuple(builder, arguments[1])
        self._starts = [builder.mul(context.cast(builder, row, kind, numba.intp), self.count) for row in rows]

    def at(self, step: Any) -> tuple[list[Any], Any]:
        builder = self._builder
        rows = [builder.gep(self._first, [builder.add(start, step)]) for start in self._starts]
        return rows, builder.gep(self._vector, [step])

    def load(self, address: Any) -> Any:
        values = self._builder.load(address, align=2)
        return values if values.type == _FLOATS else self._builder.sitofp(values, _FLOATS)


def _multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])


def _spread(builder: Any, factors: Any) -> list[Any]:
    firsts = [
        builder.insert_element(_FLOATS(None), f, _LANE(0)) for f in cgutils.unpack_tuple(builder, factors)
    ]
    return [builder.shuffle_vector(f, f, ir.VectorType(_LANE, LANES)(None)) for f in firsts]


def _fold(builder: Any, a: Any, b: Any, run: int) -> Any:
    """Add neighbouring runs of lanes, so that one vector holds the partial sums of two."""
    firsts = [lane for lane in range(2 * LANES) if lane // run % 2 == 0]
    masks = (ir.VectorType(_LANE, LANES)([lane + shift for lane in firsts]) for shift in (0, run))
    return builder.fadd(*(builder.shuffle_vector(a, b, mask) for mask in masks))


@intrinsic
def _llvm_dots(_: Any, X: Any, rows: Any, v: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _Operands(context, builder, signature, arguments)
        sums = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in range(4)]
        with cgutils.for_range(builder, operands.count) as loop:
            addresses, vector = operands.at(loop.index)
            factor = operands.load(vector)
            for address, total in zip(addresses, sums, strict=True):
                builder.store(
                    _multiply_add(builder, operands.load(address), factor, builder.load(total)), total
                )
        a, b, c, d = map(builder.load, sums)
        folded = _fold(
            builder, _fold(builder, a, b, LANES // 2), _fold(builder, c, d, LANES // 2), LANES // 4
        )
        for run in (2, 1):
            folded = _fold(builder, folded, folded, run)
        dots = [builder.extract_element(folded, _LANE(row)) for row in range(4)]
        return context.make_tuple(builder, _FACTORS, dots)

    return _FACTORS(X, rows, v), emit


@intrinsic
def _llvm_add(_: Any, X: Any, rows: Any, v: Any, factors: Any, ahead: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands, spread = _Operands(context, builder, signature, arguments), _spread(builder, arguments[3])
        with cgutils.for_range(builder, operands.count) as loop:
            (addresses, vector), total = operands.at(loop.index), _FLOATS(-0.0)
            for address, factor in zip(addresses, spread, strict=True):
                total = _multiply_add(builder, operands.load(address), factor, total)
                first = builder.bitcast(address, operands.element.as_pointer())
                emit_prefetch(builder, builder.gep(first, [arguments[4]]))
            builder.store(builder.fadd(operands.load(vector), total), vector, align=4)
        return context.get_dummy_value()

    return numba.void(X, rows, v, _FACTORS, numba.intp), emit


@intrinsic
def _llvm_add_to(_: Any, X: Any, rows: Any, v: Any, factors: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands, spread = _Operands(context, builder, signature, arguments), _spread(builder, arguments[3])
        with cgutils.for_range(builder, operands.count) as loop:
            addresses, vector = operands.at(loop.index)
            values = operands.load(vector)
            for address, factor in zip(addresses, spread, strict=True):
                builder.store(
                    _multiply_add(builder, values, factor, operands.load(address)), address, align=4
                )
        return context.get_dummy_value()

    return numba.void(X, rows, v, _FACTORS), emit
