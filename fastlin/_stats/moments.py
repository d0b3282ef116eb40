"""Each group's weight, mean and centred scatter: the statistic behind every Gaussian model and Hessian."""

import math
from copy import copy
from typing import Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.rows import slice_rows, stored_values, to_dense, without_repeats
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels import moments as kernels
from fastlin._kernels.matmul import move_mirrored
from fastlin._kernels.rows import Csr, Rows
from fastlin._runtime.memory import require_room_for_model
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._stats.products import add_gram, aligned_zeros, padded_width
from fastlin._types import Floats, Integers

_TILE_VALUES = 1 << 15
# Fewer rows than this leave the product waiting on the d x d result.
_LEAST_TILE_ROWS = 512
# Up to this many columns, a fused kernel beats the general product.
_NARROW = 100
# Above this share of stored entries, the product of a filled-in tile beats the sparse products.
DENSE_SHARE = 0.2


def spread_rows(values: Floats, positions: Integers, n_rows: int) -> Floats:
    """Zeros, but for ``values[g]`` in row ``positions[g]``."""
    require_room_for_model(n_rows, math.prod(values.shape[1:]), copies=3)
    spread = np.zeros((n_rows, *values.shape[1:]))
    spread[positions] = values
    return spread


class _Moments:
    weight: Floats  # (groups,)
    mean: Floats  # (groups, columns)
    scatter: Floats
    pooled = False

    def update(self, block: Block) -> None:
        """Add a block, grouped by class."""
        self.add(block.X, block.y, block.weight)

    def add(self, X: Rows, group: Integers, weight: Floats) -> None:
        raise NotImplementedError

    def add_ungrouped(self, X: Rows, weight: Floats) -> None:
        self.add(X, frozen(np.zeros(len(weight), np.int32)), frozen(np.ascontiguousarray(weight)))

    def require_finite(self, source: Source) -> None:
        if not (np.isfinite(self.mean).all() and np.isfinite(self.scatter).all()):
            refuse_overflow(source)

    def regrouped(self, positions: Integers, n_groups: int) -> Self:
        """A copy with ``n_groups`` groups, in which group g has become group ``positions[g]``."""
        other = copy(self)
        other.weight, other.mean = (spread_rows(v, positions, n_groups) for v in (self.weight, self.mean))
        other.scatter = self.scatter.copy() if self.pooled else spread_rows(self.scatter, positions, n_groups)
        return other

    def _totals(self, group: Integers, weight: Floats) -> Floats:
        return np.asarray(np.bincount(group, weight, len(self.weight)), np.float64)

    def _merge_means(self, weight: Floats, mean: Floats) -> tuple[Floats, Floats]:
        """Returns each mean's distance from the other, and the weight with which it adds to the scatter."""
        total = self.weight + weight
        share = np.divide(weight, total, out=np.zeros_like(total), where=total > 0)
        spread, distance = share * self.weight, mean - self.mean
        self.weight = total
        self.mean += share[:, None] * distance
        return distance, spread


class ColumnMoments(_Moments):
    """``scatter[g, j]`` is the weighted sum of squared deviations of column j in group g."""

    def __init__(self, n_groups: int, n_columns: int) -> None:
        self.weight = np.zeros(n_groups)
        self.mean, self.scatter = np.zeros((n_groups, n_columns)), np.zeros((n_groups, n_columns))

    @classmethod
    def of(cls, source: Source, n_groups: int) -> Self:
        """The moments of each class; raises if X is not finite."""
        d = source.n_columns
        require_room_for_model(n_groups, d, copies=12)
        moments = source.reduce(lambda: cls(n_groups, d), size=2 * n_groups * d)
        moments.require_finite(source)
        return moments

    def add(self, X: Rows, group: Integers, weight: Floats) -> None:
        if not isinstance(X, Csr):
            kernels.dense_column_moments(X, group, weight, self.weight, self.mean, self.scatter)
            return
        part, stored = ColumnMoments(*self.mean.shape), np.zeros(self.mean.shape)
        kernels.stored_column_moments(without_repeats(X), group, weight, stored, part.mean, part.scatter)
        # The entries that are not stored are a second sample, with mean 0 and no scatter.
        part.weight = self._totals(group, weight)
        share = np.divide(stored, part.weight[:, None], out=np.zeros_like(stored), where=stored > 0)
        with np.errstate(invalid="ignore", over="ignore"):
            part.scatter += stored * (1 - share) * part.mean * part.mean
            part.mean *= share
        self.merge(part)

    @np.errstate(invalid="ignore", over="ignore")
    def merge(self, other: "ColumnMoments") -> None:
        distance, spread = self._merge_means(other.weight, other.mean)
        self.scatter += other.scatter + spread[:, None] * distance * distance

    def overall(self) -> "ColumnMoments":
        """The moments of all groups together."""
        combined = ColumnMoments(1, self.mean.shape[1])
        for g in range(len(self.weight)):
            part = ColumnMoments(1, 0)
            part.weight, part.mean, part.scatter = (
                v[g : g + 1] for v in (self.weight, self.mean, self.scatter)
            )
            combined.merge(part)
        return combined


class UngroupedMoments(ColumnMoments):
    """The moments of all rows as one group, whatever their classes."""

    def update(self, block: Block) -> None:
        self.add_ungrouped(block.X, block.weight)


class ScatterMoments(_Moments):
    """``scatter[g]`` is group g's d x d scatter about its mean; if ``pooled``, ``scatter[0]`` is their sum.

    Use it inside ``serial_blas``.
    """

    def __init__(
        self, n_groups: int, n_columns: int, pooled: bool = False, precision: type = np.float64
    ) -> None:
        self._precision = precision  # of the products within a tile
        self.weight, self.mean = np.zeros(n_groups), np.zeros((n_groups, n_columns))
        self.scatter, self.pooled = np.zeros((1 if pooled else n_groups, n_columns, n_columns)), pooled

    @classmethod
    def of(cls, source: Source, n_groups: int, pooled: bool = False, precision: type = np.float64) -> Self:
        """The moments of each class; raises if X is not finite."""
        d = source.n_columns
        require_room_for_model(n_groups, d, copies=10)
        size = (1 if pooled else n_groups) * d * d
        cost = 1 + source.n_values / source.n_rows / 16
        moments = source.reduce(lambda: cls(n_groups, d, pooled, precision), size=8 * size, cost=cost)
        moments.require_finite(source)
        return moments

    @np.errstate(invalid="ignore", over="ignore")
    def add(self, X: Rows, group: Integers, weight: Floats) -> None:
        n, d = X.shape
        if isinstance(X, Csr) and len(stored_values(X)) < DENSE_SHARE * n * d:
            self._add_sparse(without_repeats(X), group, weight)
            return
        step = max(_LEAST_TILE_ROWS, 4 * d, 64 * len(self.scatter))
        if d <= _NARROW and not isinstance(X, Csr):
            kernels.narrow_scatter(X, group, weight, step, self.weight, self.mean, self.scatter)
            return
        step = max(step, _TILE_VALUES // d)
        centred = aligned_zeros((min(step, n) + len(self.weight), padded_width(d)), self._precision)
        lower = aligned_zeros((d, padded_width(d)), self._precision)
        ends = np.empty(len(self.weight), np.intp)
        for start in range(0, n, step):
            tile, rows = to_dense(slice_rows(X, start, start + step)), slice(start, start + step)
            kernels.centre_by_group(tile, group[rows], weight[rows], self.weight, self.mean, centred, ends)
            first = 0
            for scatter, last in zip(self.scatter, ends[-len(self.scatter) :].tolist(), strict=True):
                if last > first:
                    add_gram(lower, centred[first:last])
                    move_mirrored(lower, scatter)
                first = last

    def _add_sparse(self, X: Csr, group: Integers, weight: Floats) -> None:
        totals, means = self._totals(group, weight), np.zeros(self.mean.shape)
        for g in np.flatnonzero(np.bincount(group)):
            half = np.zeros(self.scatter.shape[1:])
            kernels.sparse_products(X, frozen(np.flatnonzero(group == g)), weight, means[g], half)
            self.scatter[g % len(self.scatter)] += half + half.T
        self._add_distances(*self._merge_means(totals, means))

    @np.errstate(invalid="ignore", over="ignore")
    def merge(self, other: "ScatterMoments") -> None:
        self.scatter += other.scatter
        self._add_distances(*self._merge_means(other.weight, other.mean))

    def _add_distances(self, distance: Floats, spread: Floats) -> None:
        if spread.any():
            scaled = np.sqrt(spread)[:, None] * distance
            rows = scaled.reshape(len(self.scatter), -1, scaled.shape[1])
            self.scatter += rows.transpose(0, 2, 1) @ rows
