"""The statistic and the evidence of a table in which each column has its own kind."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.columns.amounts import Notation, best_notation
from fastlin._data.columns.column import label
from fastlin._data.columns.numerals import MANY_VALUES, PADDED, are_amounts, least_common_count
from fastlin._data.memory.mixed import CATEGORICAL, GAUSSIAN
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels.evidence import add_present_gaussians
from fastlin._models.evidence import ColumnSum, GaussianSum
from fastlin._runtime.cached import cached_property
from fastlin._runtime.memory import require_room_for_table
from fastlin._stats.counts import TABLE_COPIES, CategoryCounts, pieces, starts_of
from fastlin._stats.magnitudes import refuse_overflow
from fastlin._stats.moments import ColumnMoments, spread_rows
from fastlin._types import Array, Floats, Integers


def columns_of(X: Array, columns: list[int]) -> Array:
    return X if len(columns) == X.shape[1] else frozen(X.take(columns, axis=1))


def _refuse_infinity(source: Source) -> None:
    source.refuse(np.isinf, "Input X contains {value} in {place}. Replace it, with NaN if it is unknown.")


@dataclass
class LevelCounts:
    """The weight of each level of one column, in each class."""

    levels: list[Any]
    counts: Floats

    def merge(self, other: "LevelCounts") -> None:
        position = {level: code for code, level in enumerate(dict.fromkeys(self.levels + other.levels))}
        self.counts = np.pad(self.counts, [(0, 0), (0, len(position) - len(self.levels))])
        self.counts[:, [position[level] for level in other.levels]] += other.counts
        self.levels = list(position)
        vars(self).pop("notation", None)

    def regrouped(self, positions: Integers, n_groups: int) -> Self:
        return replace(self, counts=spread_rows(self.counts, positions, n_groups))

    def lone_share(self) -> float:
        """The share of the weight in levels that occur once: the Good-Turing chance that the next is new."""
        totals = self.counts.sum(axis=0)
        return float(totals[totals <= 1].sum() / totals.sum()) if totals.any() else 1.0

    @cached_property
    def notation(self) -> Notation:
        return best_notation(self._texts())

    def _texts(self) -> list[str]:
        return [label(level) if isinstance(level, str | Real) else "" for level in self.levels]

    def as_amounts(self) -> ColumnMoments | None:
        """The moments of the numbers that the levels spell, if they are amounts rather than codes."""
        texts = [level for level in self.levels if isinstance(level, str)]
        if len(self.levels) < MANY_VALUES or not texts:
            return None
        values = self.notation.numbers(self._texts())
        (read,) = np.nonzero(values == values)
        values, counts = values[read], self.counts[:, read]
        totals = counts.sum(axis=0)
        rare = totals[totals < max(least_common_count(totals.sum()), 2)].sum() / (totals.sum() or 1)
        # Strings with a unit or a date did not become levels by the accident of a stray word.
        may_be_codes = self.notation != Notation() or any(map(PADDED.match, texts))
        if not are_amounts(len(read), len(self.levels) - len(read), may_be_codes, rare):
            return None
        moments = ColumnMoments(len(counts), 1)
        moments.weight[:] = counts.sum(axis=1)
        moments.mean[:, 0] = values[0] + counts @ (values - values[0]) / np.where(
            moments.weight, moments.weight, 1
        )
        moments.scatter[:, 0] = (counts * (values - moments.mean) ** 2).sum(axis=1)
        return moments


class _MixedStatistic:
    """Moments with a group for each class and Gaussian column, as gaps differ by column; and code counts."""

    def __init__(self, n_classes: int, gaussian: list[int], coded: list[int], sizes: Integers) -> None:
        self.gaussian, self.coded = gaussian, coded
        self.weight = np.zeros(n_classes)
        self.moments = ColumnMoments(n_classes * len(gaussian), 1)
        self.categories = CategoryCounts(n_classes, sizes)

    def update(self, block: Block) -> None:
        self.weight += np.bincount(block.y, block.weight, len(self.weight))
        for X, rows in pieces(block.X):
            if self.coded:
                self.categories.add(columns_of(X, self.coded), block.y[rows], block.weight[rows])
            if self.gaussian:
                self._add_measurements(columns_of(X, self.gaussian), block.y[rows], block.weight[rows])

    def _add_measurements(self, X: Array, y: Integers, weight: Floats) -> None:
        d, gaps = X.shape[1], np.isnan(X)
        if gaps.any():
            values = np.where(gaps, 0, X).reshape(-1, 1)
            groups = y[:, None] * d + np.arange(d, dtype=y.dtype)
            self.moments.add(
                frozen(values), frozen(groups.ravel()), frozen((weight[:, None] * ~gaps).ravel())
            )
            return
        part = ColumnMoments(len(self.weight), d)
        part.add(X, y, weight)
        part.weight = np.repeat(part.weight, d)
        part.mean, part.scatter = part.mean.reshape(-1, 1), part.scatter.reshape(-1, 1)
        self.moments.merge(part)

    def merge(self, other: "_MixedStatistic") -> None:
        self.weight += other.weight
        self.moments.merge(other.moments)
        self.categories.merge(other.categories)


@dataclass
class MixedSummary:
    """Each class's weight, and each column's statistic: None, like its kind, until it has had a value."""

    weight: Floats
    labels: list[Any]
    kinds: list[str | None]
    columns: list[Any]

    @classmethod
    def of(
        cls, source: Source, K: int, labels: list[Any], kinds: Sequence[str | None], levels: list[list[Any]]
    ) -> Self:
        """From rows that are encoded as in ``MixedTable``, for K classes; raises if a value is infinite."""
        gaussian = [j for j, kind in enumerate(kinds) if kind == GAUSSIAN]
        coded = [j for j, kind in enumerate(kinds) if kind not in (GAUSSIAN, None)]
        sizes = np.array([len(levels[j]) + 1 for j in coded], np.int64)
        size = K * (2 * len(gaussian) + int(sizes.sum()))
        advice = "Drop any column of identifiers, and check that y is not one"
        require_room_for_table((K, size // K), TABLE_COPIES, "A table of classes by categories", advice)
        found = source.reduce(lambda: _MixedStatistic(K, gaussian, coded, sizes), size=size)
        if not (np.isfinite(found.moments.mean).all() and np.isfinite(found.moments.scatter).all()):
            _refuse_infinity(source)
            refuse_overflow(source, allows_nan=True)
        columns: list[Any] = [None] * len(kinds)
        for place, j in enumerate(gaussian):
            part = columns[j] = ColumnMoments(K, 1)
            for name in ("weight", "mean", "scatter"):
                getattr(part, name)[:] = getattr(found.moments, name)[place :: len(gaussian)]
        for j, counts in zip(coded, np.split(found.categories.counts, starts_of(sizes)[1:], 1), strict=False):
            (seen,) = np.nonzero(counts[:, 1:].any(axis=0) | (kinds[j] != CATEGORICAL))
            columns[j] = LevelCounts([levels[j][code] for code in seen], counts[:, seen + 1])
        return cls(found.weight, labels, list(kinds), columns)

    def merge(self, other: "MixedSummary") -> None:
        self.weight += other.weight
        for j, (ours, theirs) in enumerate(zip(self.kinds, other.kinds, strict=True)):
            if ours is None:
                self.kinds[j], self.columns[j] = theirs, deepcopy(other.columns[j])
            elif ours == theirs:
                self.columns[j].merge(other.columns[j])
            elif theirs is not None:
                raise ValueError(
                    f"Column {self.labels[j]!r} is {ours} in one model and {theirs} in the other. "
                    "Give both the same kinds."
                )

    def with_amounts(self, candidates: Iterable[int]) -> "MixedSummary":
        """A copy, not for merging, in which the ``candidates`` that hold measurements are Gaussian."""
        kinds, columns = list(self.kinds), list(self.columns)
        for j in candidates:
            if kinds[j] == CATEGORICAL and (moments := columns[j].as_amounts()):
                kinds[j], columns[j] = GAUSSIAN, moments
        return replace(self, kinds=kinds, columns=columns)

    def regrouped(self, positions: Integers, n_groups: int) -> "MixedSummary":
        """A copy with ``n_groups`` classes, in which class g has become class ``positions[g]``."""
        columns = [column and column.regrouped(positions, n_groups) for column in self.columns]
        return MixedSummary(
            spread_rows(self.weight, positions, n_groups), self.labels, list(self.kinds), columns
        )


@dataclass
class MixedSum(ColumnSum):
    """A sum over the ``coded`` columns, and one over the values that are present in the ``gaussian`` ones."""

    coded: list[int]
    categories: ColumnSum
    gaussian: list[int]
    densities: GaussianSum

    def write(self, X: Array, out: Floats) -> bool:
        self.categories.write(columns_of(X, self.coded), out)
        if not self.gaussian:
            return True
        normal = self.densities
        add_present_gaussians(columns_of(X, self.gaussian), normal.mean, normal.scale, normal.peak, out)
        return bool(np.isfinite(out).all())

    def refuse(self, source: Source) -> None:
        _refuse_infinity(source)
