"""Counts for each class: the statistics of discrete naive Bayes."""

from collections.abc import Iterator
from copy import copy
from typing import Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.rows import map_values, slice_rows, stored_values, without_repeats
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels import counts as kernels
from fastlin._kernels.rows import Csr, Rows
from fastlin._runtime.memory import has_room, require_room_for_model
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._stats.moments import spread_rows
from fastlin._types import Array, Floats, Integers

# Temporaries of this many values stay in the cache.
_PIECE_VALUES = 1 << 17
# When a table of categories is too small, it grows to fit this many more rows.
_ROWS_AHEAD = 256
_MOST_COUNTS = 1 << 27
# How many copies of a table of categories exist at once, on the way from counts to probabilities.
TABLE_COPIES = 8


def pieces(X: Rows, width: int = 1) -> Iterator[tuple[Rows, slice]]:
    """Runs of rows that are small enough to copy, or to give ``width`` results each."""
    n = X.shape[0]
    step = max(1, _PIECE_VALUES // max(stored_values(X).size // n, width))
    for start in range(0, n, step):
        yield slice_rows(X, start, start + step), slice(start, start + step)


def binarized(X: Rows, threshold: float) -> Rows:
    """1 where X exceeds a threshold of 0 or more, and 0 elsewhere."""

    def mark(values: Array) -> Array:
        out = np.empty_like(values)
        # Rounding the threshold as the values were keeps a float32 0.1 from exceeding 0.1.
        limit = values.dtype.type(min(threshold, float(np.finfo(values.dtype).max)))
        kernels.exceeds(frozen(values.reshape(-1)), limit, out.reshape(-1))
        return out

    return map_values(without_repeats(X), mark)


def refuse_negative(source: Source, what: str) -> None:
    source.refuse(
        lambda values: values < 0,
        f"Negative values in data: X has {{value}} in {{place}}, but {what} are 0 or more. "
        "Use GaussianNB for measurements.",
    )


class _Counts:
    weight: Floats  # (classes,)
    counts: Floats  # (classes, columns or categories)

    def regrouped(self, positions: Integers, n_groups: int) -> Self:
        """A copy with ``n_groups`` classes, in which class g has become class ``positions[g]``."""
        other = copy(self)
        other.weight, other.counts = (spread_rows(v, positions, n_groups) for v in (self.weight, self.counts))
        return other


class FeatureCounts(_Counts):
    """``counts[k, j]`` is the weighted sum of column j over class k.

    ``binary`` values lie from 0 to 1; with a ``threshold``, each counts as whether it exceeds that.
    """

    def __init__(self, n_classes: int, n_columns: int, binary: bool, threshold: float | None) -> None:
        self.weight, self.counts = np.zeros(n_classes), np.zeros((n_classes, n_columns))
        self.binary, self.threshold = binary, threshold
        self.out_of_range = False

    @classmethod
    def of(cls, source: Source, n_classes: int, binary: bool = False, threshold: float | None = None) -> Self:
        """The counts of each class; raises if a value is unfit."""
        d = source.n_columns
        require_room_for_model(n_classes, d, copies=7 if binary else 4)
        summary = source.reduce(lambda: cls(n_classes, d, binary, threshold), size=n_classes * d)
        # The bound leaves room for the sums over columns and batches.
        if not (summary.counts.min() >= -1e300 and summary.counts.max() <= 1e300):
            refuse_overflow(source, "sums")
        if summary.out_of_range and binary:
            source.refuse(
                lambda values: (values < 0) | (values > 1),
                "X has {value} in {place}, but binarize=None needs values from 0 to 1. Give a threshold.",
            )
        elif summary.out_of_range:
            refuse_negative(source, "counts")
        return summary

    def update(self, block: Block) -> None:
        if self.threshold is None:
            self._add(without_repeats(block.X) if self.binary else block.X, block.y, block.weight)
            return
        for X, rows in pieces(block.X):
            self._add(binarized(X, self.threshold), block.y[rows], block.weight[rows])

    def _add(self, X: Rows, y: Integers, weight: Floats) -> None:
        ceiling = 1.0 if self.binary else np.inf
        self.out_of_range |= bool(kernels.sum_by_class(X, y, weight, ceiling, self.weight, self.counts))

    @np.errstate(invalid="ignore", over="ignore")
    def merge(self, other: "FeatureCounts") -> None:
        self.weight += other.weight
        self.counts += other.counts
        self.out_of_range |= other.out_of_range


def starts_of(sizes: Integers) -> Integers:
    """Where each column begins in a flat table of categories, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)])


def moved_categories(table: Floats, sizes: Integers, new_sizes: Integers) -> Floats:
    """A flat table with each column cut, or padded with zeros, to its new size."""
    kept = np.minimum(sizes, new_sizes)
    ends = starts_of(kept)
    source, target = (
        np.arange(ends[-1]) + np.repeat((starts_of(s) - ends)[:-1], kept) for s in (sizes, new_sizes)
    )
    moved = np.zeros((len(table), int(new_sizes.sum())))
    moved[:, target] = table[:, source]
    return moved


class CategoryCounts(_Counts):
    """The weight of each category in each class, as a flat table with ``sizes[j]`` entries for column j."""

    def __init__(self, n_classes: int, sizes: Integers) -> None:
        self.weight, self.counts = np.zeros(n_classes), np.zeros((n_classes, int(sizes.sum())))
        self.sizes = sizes
        # A code that was too great for a table, or NaN for a value that is no code at all.
        self.refused: float | None = None

    @classmethod
    def of(cls, source: Source, n_classes: int) -> Self:
        """The counts of each class, up to the last category with any weight; raises if a value is unfit."""
        # Each column also gets arrays of its own, whose headers are as large as 56 numbers.
        require_room_for_model(n_classes, source.n_columns, TABLE_COPIES + 56 / n_classes)
        sizes = np.ones(source.n_columns, np.int64)
        summary = source.reduce(lambda: cls(n_classes, sizes), size=64 * n_classes * len(sizes))
        if summary.refused is not None:
            source.require_finite()
            refuse_negative(source, "category codes")
            source.refuse(
                lambda values: values >= summary.refused,
                "X has the category {value} in {place}, and a table of all codes up to it would be too "
                "large. Number the categories from 0 (with OrdinalEncoder, say), or use NaiveBayes.",
            )
        starts = starts_of(summary.sizes)[:-1]
        reach = np.arange(1, summary.counts.shape[1] + 1) * summary.counts.any(axis=0)
        summary._resize(np.maximum(np.maximum.reduceat(reach, starts) - starts, 1))
        return summary

    def update(self, block: Block) -> None:
        self.add(block.X, block.y, block.weight)

    def add(self, X: Rows, y: Integers, weight: Floats) -> None:
        X, is_sparse = without_repeats(X), isinstance(X, Csr)
        count = kernels.count_stored_categories if is_sparse else kernels.count_dense_categories
        totals = np.zeros((len(self.weight), len(self.sizes))) if is_sparse else self.weight
        row, ahead = 0, _ROWS_AHEAD
        while self.refused is None:
            row = count(X, row, y, weight, starts_of(self.sizes), totals, self.counts)
            if row == X.shape[0]:
                break
            self._make_room(slice_rows(X, row, row + ahead))
            ahead *= 4  # Codes that keep rising then cost few moves of the table.
        if is_sparse:  # What is not stored is category 0.
            added = np.bincount(y, weight, len(self.weight))
            self.weight += added
            self.counts[:, starts_of(self.sizes)[:-1]] += np.maximum(added[:, None] - totals, 0)

    def merge(self, other: "CategoryCounts") -> None:
        if self.refused is None:
            self.refused = other.refused
        sizes = np.maximum(self.sizes, other.sizes)
        self._resize(sizes)
        self.weight += other.weight
        self.counts += other.padded(sizes)

    def padded(self, sizes: Integers) -> Floats:
        return (
            self.counts if (sizes == self.sizes).all() else moved_categories(self.counts, self.sizes, sizes)
        )

    def _resize(self, sizes: Integers) -> None:
        self.counts, self.sizes = self.padded(sizes), sizes

    def _make_room(self, X: Rows) -> None:
        values = stored_values(X)
        if not (values.min() >= 0 and values.max() < np.inf):
            self.refused = np.nan
            return
        greatest = self.sizes - 1.0
        if isinstance(X, Csr):
            np.maximum.at(greatest, X.indices[X.indptr[0] : X.indptr[-1]], values)
        else:
            greatest = np.maximum(greatest, X.max(axis=0))
        size = np.minimum(greatest + 1, 2 * _MOST_COUNTS).sum() * len(self.weight)
        if size > _MOST_COUNTS or not has_room(TABLE_COPIES * size):
            self.refused = values.max()
        else:
            self._resize(greatest.astype(np.int64) + 1)
