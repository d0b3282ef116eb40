"""Copies into the form that kernels read: from columns to rows, from float16, and standardised."""

import numpy as np

from fastlin._kernels.jit import kernel
from fastlin._types import Array

_TILE_ROWS = 256


@kernel
def copy_by_columns(X: Array, out: Array) -> None:
    """out[:] = X, for X whose columns are contiguous and a C-ordered ``out``.

    It reads four columns at a time, which the hardware can prefetch, into rows that stay in the cache.
    """
    n, d = X.shape
    for start in range(0, n, _TILE_ROWS):
        rows, tile = X[start : start + _TILE_ROWS], out[start : start + _TILE_ROWS]
        for j in range(0, d - 3, 4):
            for i in range(len(rows)):
                for k in range(4):
                    tile[i, j + k] = rows[i, j + k]
        for j in range(d - d % 4, d):
            for i in range(len(rows)):
                tile[i, j] = rows[i, j]


@kernel
def widen_halves(bits: Array, out: Array) -> None:
    """out[:] = the float16 values with these bits, as float32. NumPy's own cast is ten times slower."""
    for i in range(len(bits)):
        half = np.uint32(bits[i])
        size = np.uint32(half & 0x7FFF)
        # Moving the exponent is exact, but for infinity and NaN, and for subnormals, which are whole numbers
        # of 2^-24.
        moved = np.uint32((size << 13) + (0x70000000 if size >= 0x7C00 else 0x38000000))
        small = np.float32(np.float32(np.int32(size)) * np.float32(2.0**-24)).view(np.uint32)
        out[i] = np.uint32((small if size < 0x400 else moved) | (half & 0x8000) << 16).view(np.float32)


@kernel
def standardise(X: Array, centre: Array, scale: Array, out: Array) -> None:
    for i in range(len(X)):
        x, row = X[i], out[i]
        for j in range(len(x)):
            row[j] = (x[j] - centre[j]) * scale[j]
