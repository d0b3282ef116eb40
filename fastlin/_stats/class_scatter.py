"""The statistic of the discriminant models, which needs no d x d matrix while the rows are few."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.rows import slice_rows, to_dense
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels.rows import Rows
from fastlin._runtime.memory import require_room_for_table
from fastlin._stats.moments import ColumnMoments, ScatterMoments
from fastlin._stats.sums import gather_blocks
from fastlin._types import Array, Floats, Integers

_SMALL_SIDE = 256
# 1 GiB of float64. Factorising a matrix takes several more of its size.
_MOST_NUMBERS, _COPIES = 1 << 27, 8
_TILE_VALUES = 1 << 16
_LEAST_TILE_ROWS = 64


def require_room(shape: tuple[int, ...], allowance: int = 0) -> None:
    """Refuse an array that is larger than both our limit and ``allowance`` numbers, or than memory allows."""
    size = np.prod(shape, dtype=float)
    if size > max(_MOST_NUMBERS, allowance):
        raise ValueError(
            f"X has too many columns for this model: it would need a dense array of shape {shape} "
            f"({size * 8 / 2**30:.1f} GiB). Reduce the columns (with TruncatedSVD, say), or use "
            "RidgeClassifier or naive Bayes, which need no covariance matrix."
        )
    require_room_for_table(
        shape, _COPIES, "A covariance", "Reduce the columns, or use RidgeClassifier or naive Bayes"
    )


def tile_rows(width: int) -> int:
    """How many rows of this width stay in the cache, and still keep BLAS busy."""
    return max(_TILE_VALUES // width, min(_LEAST_TILE_ROWS, _LEAST_TILE_ROWS * _TILE_VALUES // width), 1)


def dense_tiles(X: Rows, step: int) -> Iterator[tuple[slice, Array]]:
    for start in range(0, X.shape[0], step):
        yield slice(start, start + step), to_dense(slice_rows(X, start, start + step))


def _joined(blocks: list[Block]) -> Block:
    """One dense float64 copy of the blocks."""
    X = np.concatenate([to_dense(block.X) for block in blocks], dtype=np.float64)
    y, weight = np.concatenate([b.y for b in blocks]), np.concatenate([b.weight for b in blocks])
    return Block(X, y, weight, np.empty(0), 0)


@dataclass
class ClassScatter:
    """Scatter matrices; or, with fewer rows than columns, the rows themselves and their column moments."""

    moments: ScatterMoments | ColumnMoments
    rows: Block | None = None

    @classmethod
    def of(cls, source: Source, n_classes: int, pooled: bool, may_keep_rows: bool) -> Self:
        n, d = source.n_rows, source.n_columns
        if may_keep_rows and d > max(n, _SMALL_SIDE):
            require_room((n, d), source.n_values)
            return cls(ColumnMoments.of(source, n_classes), _joined(gather_blocks(source)))
        require_room((d, d) if pooled else (n_classes, d, d), source.n_values)
        return cls(ScatterMoments.of(source, n_classes, pooled))

    @property
    def weight(self) -> Floats:
        return self.moments.weight

    @property
    def mean(self) -> Floats:
        return self.moments.mean

    def centred_rows(self) -> Floats:
        """B such that B'B is the pooled scatter."""
        assert self.rows is not None
        centred = self.rows.X - self.mean[self.rows.y]
        centred *= np.sqrt(self.rows.weight)[:, None]
        return centred

    def pool(self) -> None:
        """Forget how the scatter divides among the classes."""
        if self.rows is None:
            self.moments.scatter, self.moments.pooled = self.moments.scatter.sum(axis=0, keepdims=True), True

    def regrouped(self, positions: Integers, n_groups: int) -> "ClassScatter":
        rows = self.rows and self.rows._replace(y=positions.astype(np.int32)[self.rows.y])
        return ClassScatter(self.moments.regrouped(positions, n_groups), rows)

    def merge(self, other: "ClassScatter") -> None:
        if self.rows and other.rows and len(self.rows.y) + len(other.rows.y) < self.mean.shape[1]:
            assert isinstance(self.moments, ColumnMoments) and isinstance(other.moments, ColumnMoments)
            require_room((len(self.rows.y) + len(other.rows.y), self.mean.shape[1]))
            self.moments.merge(other.moments)
            self.rows = _joined([self.rows, other.rows])
        else:
            moments = self._square()
            moments.merge(other._square())
            self.moments, self.rows = moments, None

    def _square(self) -> ScatterMoments:
        if isinstance(self.moments, ScatterMoments):
            return self.moments
        assert self.rows is not None
        K, d = self.mean.shape
        require_room((d, d))
        moments = ScatterMoments(K, d, pooled=True)
        moments.add(frozen(self.rows.X), frozen(self.rows.y), frozen(self.rows.weight))
        return moments
