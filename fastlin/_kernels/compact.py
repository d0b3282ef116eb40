"""Passes over a compact copy of the rows, for one score.

The common columns come first, standardised, as 16-bit integers with a scale for each row. The other entries
are a list of places for each row, and need no values if all are 1.
"""

from typing import Any, NamedTuple

import numpy as np

from fastlin._kernels.four_rows import add_four, four_dots, four_from
from fastlin._kernels.jit import by_storage, inline, kernel
from fastlin._kernels.losses import binary_curvatures, binary_slopes
from fastlin._kernels.prefetch import prefetch
from fastlin._kernels.rows import Rows, entries
from fastlin._types import Array, Floats

_GREATEST = 32767.0
# An entry's low bits are its place, and the others its row's number, modulo the tags.
MOST_PLACES, _TAGS = 1 << 25, 128
_MOST_TILE_ROWS, _TILE_VALUES = _TAGS, 1 << 12
# Sums move from float32 to float64 after this many rows.
_FLUSH_ROWS = 256


class Compact(NamedTuple):
    dense: Array  # int16, (rows, width)
    row_scale: Array  # float32
    data: Array  # float32; empty if every value is 1
    indices: Array  # uint32
    indptr: Array  # uint32


@inline
def _listed(X: Any, i: Any) -> range:
    return entries(X, i)


def _sparse_split(X: Rows, i: int, columns: tuple, x: Array, data: Array, indices: Array, end: int) -> int:
    place, centre, scale = columns
    for j in range(len(x)):
        x[j] = -centre[j] * scale[j]
    for p in entries(X, i):
        j = place[X.indices[p]]
        if j < len(x):
            x[j] += X.data[p] * scale[j]
        else:
            data[end], indices[end] = X.data[p], j
            end += 1
    return end


@by_storage(sparse=_sparse_split)
def _split(X: Rows, i: int, columns: tuple, x: Array, data: Array, indices: Array, end: int) -> int:
    """Put the common columns of row i in x, and list the others from ``end`` on. Returns the list's end."""
    (_, centre, scale), row = columns, X[i]
    for j in range(len(row)):
        x[j] = (row[j] - centre[j]) * scale[j]
    return end


@kernel
def pack(X: Rows, first: int, columns: tuple, has_bias: bool, out: Compact) -> None:
    """``columns`` is each column's place, and the common places' centres and scales. The bias is last."""
    x, end = np.zeros(out.dense.shape[1], np.float32), 0
    bits = x.view(np.int32)
    for i in range(X.shape[0]):
        out.indptr[i + 1] = end = _split(X, i, columns, x, out.data, out.indices, end)
        for p in _listed(out, i):
            out.indices[p] += (first + i) % _TAGS * MOST_PLACES
        x[len(x) - 1] = has_bias
        # Compared as integers, which vectorises and lets NaN win.
        greatest = np.int32(1 << 23)
        for j in range(len(x)):
            greatest = max(greatest, np.int32(bits[j] & 0x7FFFFFFF))
        peak = max(np.int32(greatest).view(np.float32), np.float32(1e-30))
        out.row_scale[i], factor, row = peak / _GREATEST, np.float32(_GREATEST / peak), out.dense[i]
        for j in range(len(x)):
            row[j] = np.int16(np.int32(np.rint(x[j] * factor)))


@inline
def _place(X: Compact, p: Any) -> Any:
    return np.uint64(X.indices[p] & (MOST_PLACES - 1))


@inline
def _value(X: Compact, p: int) -> float:
    return X.data[p] if len(X.data) else 1.0


@inline
def _row_in_tile(X: Compact, p: int, start: Any) -> Any:
    return np.uint64((np.int64(X.indices[p] // MOST_PLACES) - start) & (_TAGS - 1))


@inline
def _scores(X: Compact, rows: Array, count: int, v: Floats, v32: Array, z: Floats) -> None:
    for step in range(0, count, 4):
        z[step], z[step + 1], z[step + 2], z[step + 3] = four_dots(X.dense, four_from(rows, step, count), v32)
    for step in range(np.uint64(count)):
        z[step] *= X.row_scale[rows[step]]
    # One loop over the tile's entries: the end of each short row would be a branch that nothing predicts.
    start = np.int64(rows[0])
    for p in range(np.uint64(X.indptr[start]), np.uint64(X.indptr[start + count])):
        z[_row_in_tile(X, p, start)] += _value(X, p) * v[_place(X, p)]


@inline
def _accumulate(
    X: Compact, rows: Array, count: int, r: Floats, r32: Array, out32: Array, out: Floats
) -> None:
    start = np.int64(rows[0])
    for p in range(np.uint64(X.indptr[start]), np.uint64(X.indptr[start + count])):
        out[_place(X, p)] += _value(X, p) * r[_row_in_tile(X, p, start)]
    for step in range(np.uint64(count)):
        r32[step] = r[step] * X.row_scale[rows[step]]
    r32[count] = r32[count + 1] = r32[count + 2] = 0
    for step in range(0, count, 4):
        factors = r32[step], r32[step + 1], r32[step + 2], r32[step + 3]
        add_four(X.dense, four_from(rows, step, count), out32, factors, count * len(out32))


@inline
def _flush(out32: Array, out: Floats) -> None:
    for j in range(len(out32)):
        out[j] += out32[j]
        out32[j] = 0


@kernel
def compact_pass(
    X: Compact, first: int, last: int, labels: tuple, loss: int, curvature: Floats, v: Floats, out: Floats
) -> float:
    """Return the loss of some rows at v, add its gradient to ``out``, and write the rows' ``curvature``.

    ``labels`` is y, the weights and the offsets. With a ``loss`` of -1, add the Hessian times v instead.
    """
    (y, weight, offset), width = labels, X.dense.shape[1]
    v32, out32 = np.empty(width, np.float32), np.zeros(width, np.float32)
    for j in range(width):
        v32[j] = v[j]
    rows, Z = np.empty(_MOST_TILE_ROWS, np.uint64), np.empty((1, _MOST_TILE_ROWS + 3))
    r32 = np.empty(_MOST_TILE_ROWS + 3, np.float32)
    tile, total, z, i, unflushed = (
        min(4 + _TILE_VALUES // width // 4 * 4, _MOST_TILE_ROWS),
        0.0,
        Z[0],
        first,
        0,
    )
    takes_all = loss >= 0 or len(X.indices) > 0
    while i < last:
        start, count = i, 0
        while i < last and count < tile:
            stop = min(i + tile - count, last)
            for row in range(np.uint64(i), np.uint64(stop)):
                rows[np.uint64(count)] = row
                count += takes_all | (curvature[row] > 0)
            i = stop
        _scores(X, rows, count, v, v32, z)
        if loss < 0:
            for step in range(count):
                z[step] *= curvature[rows[step]]
        else:
            for step in range(count if len(offset) else 0):
                z[step] += offset[start + step, 0]
            h, weights = curvature[start:i], weight[start:i]
            binary_curvatures(z[:count], y[start:i], loss, 0.0, h)
            for step in range(count):
                h[step] *= weights[step]
            total += binary_slopes(Z, y, weight, start, count, loss, 0.0)
        _accumulate(X, rows, count, z, r32, out32, out)
        if (unflushed := unflushed + count) >= _FLUSH_ROWS or i == last:
            _flush(out32, out)
            unflushed = 0
    return total


@kernel
def column_moments(X: Compact, first: int, last: int, curvature: Floats, out: Floats) -> None:
    """Add each place's sum and sum of squares, by curvature, to the two rows of ``out``."""
    width = X.dense.shape[1]
    sums, squares = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for i in range(first, last):
        h, scale, x = np.float32(curvature[i]), X.row_scale[i], X.dense[i]
        for j in range(width):
            value = np.float32(x[j]) * scale
            sums[j] += h * value
            squares[j] += h * value * value
        for p in _listed(X, i):
            out[0, _place(X, p)] += h * _value(X, p)
            out[1, _place(X, p)] += h * _value(X, p) ** 2
        if i % _FLUSH_ROWS == 0 or i == last - 1:
            _flush(sums, out[0])
            _flush(squares, out[1])


@kernel
def unpack(X: Compact, rows: Array, weight: Floats, out: Array) -> None:
    """The common columns of some rows in float32, each times the root of its weight."""
    for step in range(len(rows)):
        x, factor = X.dense[rows[step]], np.float32(np.sqrt(weight[step]) * X.row_scale[rows[step]])
        for j in range(len(x)):
            out[step, j] = factor * np.float32(x[j])


@inline
def _add_rows(X: Compact, i: Any, span: tuple[int, int], row: tuple, out: Array, first: int) -> None:
    x, places, values, count = row
    for p in _listed(X, i):
        if span[0] <= np.int64(_place(X, p)) < span[1]:
            k, factor = np.uint64(np.int64(_place(X, p)) - first), out.dtype.type(_value(X, p))
            for j in range(np.uint64(len(x))):
                out[k, j] += factor * x[j]
            for q in range(count):
                out[k, places[q]] += factor * values[q]


@kernel
def cross_table(X: Compact, curvature: Floats, low: int, high: int, matrix: Floats, table: Array) -> None:
    """Add the Hessian's rows for the listed places from ``low`` to ``high``, in the columns of ``matrix``.

    The rows past those of ``matrix`` go to ``table``.
    """
    (n, width), block = X.dense.shape, len(matrix)
    x, places, values = np.empty(width, np.float32), np.empty(block + 1, np.uint64), np.empty(block + 1)
    for i in range(np.uint64(n)):
        count, scale = np.uint64(0), np.float32(curvature[i] * X.row_scale[i])
        for j in range(np.uint64(width)):
            x[j] = scale * np.float32(X.dense[i, j])
        for p in _listed(X, np.int64(i)):
            places[count], values[count] = _place(X, p), curvature[i] * _value(X, p)
            count += np.uint64((np.int64(_place(X, p)) < block) & (np.int64(count) < block))
            later = np.int64(_place(X, min(np.int64(p) + 32, len(X.indices) - 1)))
            prefetch(table, (later - block) * block * ((later >= max(low, block)) & (later < high)))
        _add_rows(X, np.int64(i), (low, min(high, block)), (x, places, values, count), matrix, 0)
        _add_rows(X, np.int64(i), (max(low, block), high), (x, places, values, count), table, block)


@kernel
def sweep_table(table: Array, u: Array, inverse: Floats, z: Floats, out: Array) -> None:
    """z = (z - table u) * inverse, and out += table' z: a Gauss-Seidel sweep, with one read of the table."""
    for place in range(len(table)):
        row, total = table[place], np.float32(0)
        for j in range(len(u)):
            total += row[j] * u[j]
        z[place] = (z[place] - total) * inverse[place]
        factor = np.float32(z[place])
        for j in range(len(u)):
            out[j] += factor * row[j]
