"""From columns to rows."""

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
