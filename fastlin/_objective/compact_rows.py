"""A problem of one score on a compact copy of its rows, over which a pass is several times as fast.

The copy is close to the rows, not equal: see ``_kernels/compact.py``. It has coordinates of its own, the
*places*: the common columns, standardised; the bias; and then the other columns, the most frequent first.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import stored_values
from fastlin._data.vectors import frozen
from fastlin._kernels import compact as kernels
from fastlin._kernels.matmul import LANES
from fastlin._kernels.rows import Rows
from fastlin._objective.problem import Problem
from fastlin._runtime.threads import parallel_fold
from fastlin._stats.products import aligned_zeros
from fastlin._stats.sums import sum_over
from fastlin._types import Array, Floats

# Centres, scales and frequencies come from a sample of the rows.
_SAMPLE_SHARE, _LEAST_SAMPLE_ROWS, _MOST_SAMPLE_VALUES = 1 / 32, 32, 1 << 16
# A vector of common columns costs about as much as two listed entries.
_COMMON_SHARE = 0.15
# Rough nanoseconds in a product: for a row, a common value and a listed entry; and the least for a task.
_ROW_COST, _VALUE_COST, ENTRY_COST, _LEAST_TASK = 6.0, 0.08, 0.8, 1.5e5
_MOST_TASKS = 32


class Moments(NamedTuple):
    """By curvature: its total, each place's mean (0 for the bias), and each place's sum of squares."""

    weight: float
    mean: Floats
    squares: Floats


def _sample_rows(source: ResidentSource, most_values: int = _MOST_SAMPLE_VALUES) -> Rows:
    rows = np.arange(source.n_rows) if source.weight is None else np.flatnonzero(source.weight)
    count = min(most_values * source.n_rows // max(source.n_values, 1), int(_SAMPLE_SHARE * len(rows)))
    if len(rows) > (count := max(count, _LEAST_SAMPLE_ROWS)):
        rows = np.sort(np.random.default_rng(0).choice(rows, count, replace=False))
    return source.table.take(rows)


def looks_encoded(source: ResidentSource) -> bool:
    """Whether most stored entries are ones or in columns that most rows have, as in an encoded table."""
    sample = _sample_rows(source, 1 << 10)
    _, column, counts = np.unique(sample.indices, return_inverse=True, return_counts=True)
    is_typical = (sample.data == 1) | (2 * counts[column] > sample.shape[0])
    return 2 * int(is_typical.sum()) > len(column)


class CompactRows:
    def __init__(self, problem: Problem) -> None:
        self._source = source = problem.resident
        self._loss, self.has_bias, n = problem.loss.code, problem.penalty.has_bias, source.n_rows
        self._choose_places(problem)
        self.bias, self.size = self.width - 1, max(self.width, int(self._place.max()) + 1)
        self.X = self._packed()
        # Its product with the first places is the problem's own bias.
        self.bias_row = np.append(-(self._centre * self._scale)[:-1], 1.0)
        offset = np.empty((0, 1)) if source.offset is None else source.offset
        self._labels = (
            source.y,
            frozen(np.ones(n)) if source.weight is None else source.weight,
            frozen(offset),
        )
        self.curvature = np.empty(n)  # of each row, at the weights of the last ``evaluate``
        self._moments: Moments | None = None
        self.cost = n * (_ROW_COST + _VALUE_COST * self.width) + ENTRY_COST * len(self.X.indices)
        most = min(self.cost / max(_LEAST_TASK, 10 * self.size), _MOST_TASKS, n)
        count = 1 << max(int(most).bit_length() - 1, 0)
        self._shards = list(pairwise(n * shard // count for shard in range(count + 1)))

    def _choose_places(self, problem: Problem) -> None:
        source, d = self._source, problem.layout.n_columns
        sample = _sample_rows(source)
        n_rows = sample.shape[0]
        order, n_common = np.arange(d), d
        if source.is_sparse:
            counts = np.bincount(sample.indices.astype(np.intp), minlength=d)
            order = np.argsort(~np.minimum(counts, 2**16 - 1).astype(np.uint16), kind="stable")
            n_common = int(np.sum(counts > _COMMON_SHARE * n_rows))
        self.width = width = (n_common // LANES + 1) * LANES
        self._common, self._place = order[: width - 1], np.empty(d, np.uint32)
        self._place[order] = np.arange(d) + (np.arange(d) >= width - 1)
        if source.is_sparse:
            places, dense = self._place[sample.indices], np.zeros((n_rows, width))
            row = np.repeat(np.arange(n_rows), np.diff(sample.indptr).astype(np.intp))
            dense[row, np.minimum(places, width - 1)] = stored_values(sample)
            sample = dense[:, : len(self._common)]
        self._centre, self._scale = np.zeros(width), np.ones(width)
        centre = self._centre[: len(self._common)] = sample.mean(axis=0, dtype=np.float64) * self.has_bias
        # A column that the sample saw constant gets the spread at which its curvature would be the penalty's.
        least = np.broadcast_to(problem.penalty.l2, d)[self._common] / problem.class_totals.sum()
        self._scale[: len(centre)] = 1 / np.sqrt(np.square(sample - centre).mean(axis=0) + least)

    def _packed(self) -> kernels.Compact:
        source, columns = self._source, (self._place, self._centre, self._scale)
        dense = aligned_zeros((source.n_rows, self.width), np.int16)
        row_scale, indptr = np.empty(source.n_rows, np.float32), np.zeros(source.n_rows + 1, np.uint32)

        def pack(block: Block) -> list[tuple[slice, Array, Array, Array]]:
            rows = slice(block.start, block.start + len(block.y))
            room = len(stored_values(block.X)) if source.is_sparse else 0
            lists = (
                np.empty(room, np.float32),
                np.empty(room, np.uint32),
                np.zeros(len(block.y) + 1, np.uint32),
            )
            kernels.pack(
                block.X,
                block.start,
                columns,
                self.has_bias,
                kernels.Compact(dense[rows], row_scale[rows], *lists),
            )
            data, indices, ends = lists
            return [(rows, data[: ends[-1]], indices[: ends[-1]], ends[1:])]

        spans, data, indices, all_ends = zip(*sum_over(source, pack, cost=2), strict=True)
        for rows, ends in zip(spans, all_ends, strict=True):
            indptr[rows.start + 1 : rows.stop + 1] = indptr[rows.start] + ends
        values = np.empty(0, np.float32) if all((part == 1).all() for part in data) else np.concatenate(data)
        return kernels.Compact(dense, row_scale, values, np.concatenate(indices), indptr)

    def to_places(self, theta: Floats) -> Floats:
        v = self.by_place(theta[:-1], 0.0)
        v[self.bias] = theta[-1] + v[: self.width] @ self._centre
        v[: self.width] /= self._scale
        return v

    def from_places(self, v: Floats) -> Floats:
        v = v.copy()
        v[: self.width] *= self._scale
        return np.append(v[self._place], v[self.bias] - v[: self.width] @ self._centre)

    def gradient_by_place(self, gradient: Floats) -> Floats:
        slope = self.by_place(gradient[:-1], 0.0)
        slope[: self.width] = (slope[: self.width] - gradient[-1] * self._centre) * self._scale
        slope[self.bias] = gradient[-1]
        return slope

    def by_place(self, by_column: Floats | float, elsewhere: float) -> Floats:
        v = np.full(self.size, elsewhere)
        v[self._place] = by_column
        return v

    def strengths(self, l2: Floats | float) -> Floats:
        """An L2 penalty on each place. The bias's and the spare ones get 1."""
        v = self.by_place(l2, 1.0)
        v[: self.width] *= self._scale**2
        return v

    def evaluate(self, v: Floats) -> tuple[float, Floats]:
        """The loss and its gradient. This also moves the Hessian to v."""
        total, self._moments = self._sum(self._pass(self._loss, v), self.size + 1), None
        return float(total[-1]), total[:-1]

    def dot(self, v: Floats) -> Floats:
        """The loss's Hessian times v."""
        return self._sum(self._pass(-1, v), self.size + 1)[:-1]

    def moments(self) -> Moments:
        """At the weights of the last ``evaluate``, for which one pass serves every call."""
        if self._moments is None:
            sums, squares = self._sum(
                lambda shard, out: kernels.column_moments(self.X, *shard, self.curvature, out), (2, self.size)
            )
            weight, sums[self.bias] = max(sums[self.bias], 1e-300), 0
            self._moments = Moments(weight, sums * (self.has_bias / weight), squares)
        return self._moments

    def _pass(self, loss: int, v: Floats) -> Callable[[tuple[int, int], Floats], None]:
        def add(shard: tuple[int, int], out: Floats) -> None:
            out[-1] = kernels.compact_pass(self.X, *shard, self._labels, loss, self.curvature, v, out)

        return add

    def _sum(self, add: Callable[[tuple[int, int], Floats], None], shape: int | tuple[int, int]) -> Floats:
        def part(shard: tuple[int, int]) -> Floats:
            add(shard, out := np.zeros(shape))
            return out

        if len(self._shards) == 1:
            return part(self._shards[0])
        parallel_fold(part, self._shards, (total := np.zeros(shape)).__iadd__)
        return total
