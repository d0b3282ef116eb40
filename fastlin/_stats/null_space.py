"""The directions that a solver has set aside as rounding error, and checks that nothing was lost there."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.rows import take_rows, to_scipy, without_repeats
from fastlin._data.source import Source
from fastlin._kernels.rows import Csr
from fastlin._linalg.basis import LEAST_ROUNDING_SHARE, Basis
from fastlin._stats.drowning import CANCELLED
from fastlin._stats.sums import sum_over
from fastlin._types import Array, Floats, Integers

_TILE_VALUES = 1 << 20
# Of the rows that a direction touches.
_MOST_UNCANCELLED_SHARE = 0.05
# A chi-squared statistic that noise does not reach.
_SIGNIFICANT = 50


class NullSpace(NamedTuple):
    basis: Basis
    columns: Integers  # of the basis
    directions: Floats  # as columns, the weights of X that give each
    remainders: Floats  # the squares that are left along each
    term_squares: Floats  # and those of its terms, before they cancel

    def holds_signal(self, gradient: Floats, row_weight: float) -> bool:
        """Whether the labels depend on what is left, as on a short duration between times in nanoseconds.

        ``gradient`` is along each direction, at the optimum of the other ones, with a row for each score.
        """
        noise = LEAST_ROUNDING_SHARE**2 * self.term_squares
        is_clear = np.square(gradient) > _SIGNIFICANT * row_weight * (self.remainders + 4 * noise)
        return bool((is_clear & (self.remainders > noise)).any())

    def is_drowned(self, source: Source, is_counted: Callable[[Block], Array]) -> bool:
        """Whether a direction only seems null, beside rows so large that the others count for nothing.

        Where columns are truly collinear, as with a total and its parts, they cancel in each row.
        ``is_counted`` says which rows of a block matter to the fit.
        """
        columns, directions = self.basis.columns, self.directions

        def counts(block: Block) -> Floats:
            rows, total = np.flatnonzero(is_counted(block)), np.zeros((2, directions.shape[1]))
            step = max(_TILE_VALUES // directions.shape[1], 2)
            for start in range(0, len(rows), step):
                tile = without_repeats(take_rows(block.X, rows[start : start + step]))
                # A copy, since SciPy sorts the entries in place before it takes their sizes.
                X = to_scipy(tile).copy() if isinstance(tile, Csr) else tile
                X = X if columns is None else X[:, columns]
                sums, sizes = X @ directions, abs(X) @ np.abs(directions)
                # Differences between rows, since a direction may also take a constant.
                changes, sizes = np.abs(np.diff(sums, axis=0)), sizes[1:] + sizes[:-1]
                total += [(changes > CANCELLED * sizes).sum(axis=0), (sizes > 0).sum(axis=0)]
            return total

        uncancelled, touched = sum_over(source, counts, cost=2 + directions.shape[1])
        return bool((uncancelled > _MOST_UNCANCELLED_SHARE * touched).any())
