"""An approximate inverse of the Hessian of ``CompactRows``: a symmetric Gauss-Seidel sweep over two blocks.

The first places get their whole matrix, and the others only a diagonal, which is exact among the levels of
one category. The table between the two shows how rare levels nest within common ones, as a flight does within
its carrier. Without it, conjugate gradients take three times as many steps on encoded tables.
"""

from itertools import pairwise

import numpy as np

from fastlin._kernels import compact as kernels
from fastlin._linalg.cholesky import Cholesky
from fastlin._objective.compact_rows import ENTRY_COST, CompactRows, Moments
from fastlin._objective.curvature import draw_rows
from fastlin._runtime.threads import get_num_threads, parallel_map
from fastlin._stats.products import add_gram, aligned_zeros, padded_width
from fastlin._types import Floats

# Rough nanoseconds: for each n d^2 of a Gram matrix, d^3 of its factor, and entry of a matrix or the table.
_GRAM_COST, _FACTOR_COST, _ENTRY_COST = 0.008, 0.012, 4.0
# Odd numbers of cache lines, or the table's rows would compete for a few sets of the cache.
_BLOCK_SIZES, _MOST_BLOCK, _MOST_TABLE_ENTRIES = (48, 112, 240), 4096, 1 << 22
_SAMPLE_ROWS_PER_COLUMN, _TILE_VALUES = 8, 1 << 17
_FLOAT32_JITTER = 1e-7


class BlockPreconditioner:
    """Until a matrix is worth its cost, the first block is the bias alone."""

    def __init__(self, rows: CompactRows, seed: int) -> None:
        self._rows, self._random = rows, np.random.default_rng(seed)
        self._factor: Cholesky | None = None
        (n, width), listed = rows.X.dense.shape, len(rows.X.indices)
        # A solve should cost less than a product.
        sizes = [size for size in _BLOCK_SIZES if 0.4 * size * size + 0.1 * size * rows.size <= rows.cost]
        self._block = block = min(max([width, *sizes]), rows.size)
        self._n_places = min(rows.size - width, max(_MOST_TABLE_ENTRIES // block, block))
        # The matrix and the table must be of the same rows, so only a matrix alone can be of a sample.
        self._n_rows = n if listed else min(n, _SAMPLE_ROWS_PER_COLUMN * width)
        matrix = _GRAM_COST * self._n_rows * width * (width + 100) + _FACTOR_COST * block**3
        table = listed * (0.2 * width + ENTRY_COST * listed / n)
        total = matrix + table + _ENTRY_COST * block * (block + self._n_places)
        self.cost = total / rows.cost if block <= _MOST_BLOCK else np.inf  # of a matrix, in products

    @property
    def has_matrix(self) -> bool:
        return self._factor is not None

    def centre(self, moments: Moments, strengths: Floats, bias_l2: float) -> None:
        weight, mean, squares = moments
        self._weight = weight + bias_l2
        self._mean = mean * (weight / self._weight)
        self._inverse = 1 / (np.maximum(squares - weight * mean * self._mean, 1e-6 * squares) + strengths)

    def build(self, moments: Moments, strengths: Floats, bias_l2: float) -> None:
        """The matrix and the table, for the Hessian as it is now."""
        rows, block, width = self._rows, self._block, self._rows.width
        self._inverse = 1 / (moments.squares + strengths)
        matrix = np.zeros((block, block))
        matrix[:width, :width] = self._gram()
        self._table = table = aligned_zeros((width + self._n_places - block, block), np.float32)
        # Each entry is summed by one task in the order of the rows, so the number of tasks changes no bit.
        spans = [(low, high) for low, high in pairwise(self._even_edges(get_num_threads())) if low < high]
        parallel_map(lambda span: kernels.cross_table(rows.X, rows.curvature, *span, matrix, table), spans)
        matrix[:width, width:] = matrix[width:, :width].T
        # A sample may miss a rare column, whose size is known.
        diagonal = np.maximum(matrix.diagonal(), moments.squares[:block] / 2) + strengths[:block]
        np.fill_diagonal(matrix, np.where(diagonal > 0, diagonal, 1.0))
        if bias_l2:
            matrix[:width, :width] += bias_l2 * np.outer(rows.bias_row, rows.bias_row)
        self._factor = Cholesky(matrix, _FLOAT32_JITTER)

    def solve(self, vector: Floats) -> Floats:
        bias, block = self._rows.bias, self._block
        if not self._factor:
            z = (vector - vector[bias] * self._mean) * self._inverse
            z[bias] = vector[bias] / self._weight - self._mean @ z
            return z
        z, end = vector.copy(), block + len(self._table)
        z[:block] = self._factor.solve(vector[:block])
        if len(self._table):
            u, back = z[:block].astype(np.float32), np.zeros(block, np.float32)
            kernels.sweep_table(self._table, u, self._inverse[block:], z[block:], back)
            z[:block] -= self._factor.solve(back.astype(np.float64))
        z[end:] *= self._inverse[end:]
        return z

    def _even_edges(self, count: int) -> list[int]:
        """Runs of the table's rows with about as many entries each."""
        indices, end = self._rows.X.indices, self._rows.width + self._n_places
        sample = np.sort(indices[:: len(indices) // 1000 | 1] % kernels.MOST_PLACES)
        inner = sample[len(sample) * np.arange(1, count) // count] if len(sample) else sample
        return [self._rows.width, *np.minimum(inner, end).tolist(), end]

    def _gram(self) -> Floats:
        rows, width = self._rows, self._rows.width
        if self._n_rows < len(rows.curvature):
            taken, chance = draw_rows(rows.curvature, self._n_rows, self._random)
            weight = rows.curvature[taken] / chance
        else:
            weight = rows.curvature[taken := np.flatnonzero(rows.curvature)]

        def half(start: int) -> Floats:
            step = max(_TILE_VALUES // width, 192)
            tile = aligned_zeros((step, padded_width(width)), np.float32)
            lower = aligned_zeros((width, tile.shape[1]), np.float32)
            # Narrow rows are many, and need the digits: their levels sum to the bias's column.
            total = np.zeros(lower.shape) if width < step else lower
            for first in range(start * step, len(taken), 2 * step):
                part = slice(first, first + step)
                kernels.unpack(rows.X, taken[part], weight[part], tile)
                add_gram(lower, tile[: len(taken[part])])
                if total is not lower:
                    total += lower
                    lower.fill(0)
            return total[:, :width]

        lower = np.tril(np.add(*parallel_map(half, range(2))))
        return lower + np.tril(lower, -1).T
