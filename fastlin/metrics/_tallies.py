"""What a comparison of true and predicted labels leaves for the metrics to read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.vectors import sorted_distinct
from fastlin._runtime.memory import has_room, no_room, require_room_for_table
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _inputs


class Tallies(NamedTuple):
    """For each class, or each sample: the weight rightly predicted, predicted, and true."""

    hits: Array
    predicted: Array
    true: Array


class Pairs(NamedTuple):
    """A confusion matrix as a list of cells, which may repeat; it never has more than there are rows."""

    classes: Array
    true: Array
    predicted: Array
    weight: Array

    def total(self) -> Any:
        return self.weight.sum()

    def right_and_wrong(self) -> tuple[float, float]:
        right = self.true == self.predicted
        return float(self.weight[right].sum()), float(self.weight[~right].sum())

    def listed(self, labels: Input) -> Array:
        return self.classes if labels is None else _inputs.listed_labels(labels, self.classes)

    def tallies(self, labels: Input = None) -> Tallies:
        right = self.weight * (self.true == self.predicted)
        # A listed label that never occurs has position -1: the spare zero at the end.
        place = slice(-1) if labels is None else _inputs.positions(self.listed(labels), self.classes)
        columns = (self.true, right), (self.predicted, self.weight), (self.true, self.weight)
        size = len(self.classes) + 1
        return Tallies(*(np.bincount(c, w, size)[place].astype(self.weight.dtype) for c, w in columns))

    def among(self, labels: Input) -> "Pairs":
        """The cells of these labels alone, numbered in their order."""
        listed = self.listed(labels)
        if len(_inputs.distinct(listed)) < len(listed):
            raise ValueError(f"labels lists a class twice: {listed.tolist()}. List each once.")
        place = _inputs.positions(self.classes, listed)
        rows, columns = place[self.true], place[self.predicted]
        kept = (rows >= 0) & (columns >= 0)
        return Pairs(listed, rows[kept], columns[kept], self.weight[kept])

    def matrix(self, labels: Input = None) -> Array:
        listed, rows, columns, weight = self.among(labels)
        k = len(listed)
        if not has_room(size := 2 * k * k):
            advice = "Check that they are classes; then pass labels, or use multilabel_confusion_matrix"
            raise no_room(size, f"A confusion matrix of {k:,} classes", advice)
        cells = np.bincount(rows * k + columns, weight, k * k)
        return cells.reshape(k, k).astype(self.weight.dtype, copy=False)

    def compact(self) -> "Pairs":
        """The same counts, with no cell twice."""
        return _summed(self)

    def plus(self, other: "Pairs") -> "Pairs":
        _inputs.require_same_kind(self.classes, other.classes, "the stream", "this batch")
        return _summed(self, other)

    def weightless(self) -> "Pairs":
        return self._replace(weight=np.zeros_like(self.weight))


class Indicators(NamedTuple):
    """Multilabel targets: two bool matrices, both dense or both sparse."""

    true: Any
    predicted: Any
    weight: Floats | None

    @property
    def classes(self) -> Array:
        self._require_room()
        return np.arange(self.true.shape[1])

    def total(self) -> Any:
        return self.true.shape[0] if self.weight is None else self.weight.sum()

    def right_and_wrong(self) -> tuple[float, float]:
        right = (self.true != self.predicted).sum(axis=1) == 0
        weight = np.ones(len(right)) if self.weight is None else self.weight
        return float(weight[right].sum()), float(weight[~right].sum())

    def listed(self, labels: Input) -> Array:
        return _listed_columns(labels, self.classes)

    def by_sample(self) -> "Indicators":
        return self

    def tallies(self, labels: Input = None, samplewise: bool = False) -> Tallies:
        """Samplewise tallies leave the weights out."""
        self._require_room()
        true, predicted = self.true, self.predicted
        if labels is not None:
            true, predicted = true[:, self.listed(labels)], predicted[:, self.listed(labels)]
        matrices = true * predicted, predicted, true
        if samplewise or self.weight is None:
            return Tallies(*(matrix.sum(axis=int(samplewise)) for matrix in matrices))
        if isinstance(true, np.ndarray):
            return Tallies(*(np.einsum("i,ij->j", self.weight, matrix) for matrix in matrices))
        return Tallies(*(self.weight @ matrix for matrix in matrices))

    def _require_room(self) -> None:
        require_room_for_table(self.true.shape[1:], 8, "A tally of each label", "Drop the empty columns")


class LabelTotals(NamedTuple):
    """Multilabel targets that lie on a cluster, summed over the rows."""

    sums: Array  # The three tallies, by label.
    right: float
    wrong: float
    # Only the samplewise metrics need the rows, which this fetches.
    rows: Callable[[], Indicators] | None = None

    @classmethod
    def of(cls, rows: Indicators) -> "LabelTotals":
        return cls(np.array(rows.tallies()), *rows.right_and_wrong())

    @property
    def classes(self) -> Array:
        return np.arange(self.sums.shape[1])

    def total(self) -> Any:
        return self.sums.dtype.type(self.right + self.wrong)

    def right_and_wrong(self) -> tuple[float, float]:
        return self.right, self.wrong

    def listed(self, labels: Input) -> Array:
        return _listed_columns(labels, self.classes)

    def tallies(self, labels: Input = None) -> Tallies:
        return Tallies(*self.sums[:, self.listed(labels)])

    def by_sample(self) -> Indicators:
        assert self.rows is not None
        return self.rows()

    def plus(self, other: "LabelTotals") -> "LabelTotals":
        return LabelTotals(self.sums + other.sums, self.right + other.right, self.wrong + other.wrong)

    def weightless(self) -> "LabelTotals":
        return LabelTotals(np.zeros_like(self.sums), 0.0, 0.0)


Targets = Pairs | Indicators | LabelTotals


def _listed_columns(labels: Input, columns: Array) -> Array:
    if labels is None:
        return columns
    listed = _inputs.listed_labels(labels, columns)
    if listed.min() < 0 or listed.max() >= len(columns):
        raise ValueError(
            f"For multilabel targets, labels are column numbers from 0 to {len(columns) - 1}; "
            f"got {listed.tolist()}."
        )
    return listed.astype(np.intp)


def _summed(*all_pairs: Pairs) -> Pairs:
    classes = sorted_distinct(*(pairs.classes for pairs in all_pairs))
    k, places = len(classes), [_inputs.positions(pairs.classes, classes) for pairs in all_pairs]
    listed = [
        place[pairs.true] * k + place[pairs.predicted] for place, pairs in zip(places, all_pairs, strict=True)
    ]
    cells, which = np.unique(np.concatenate(listed), return_inverse=True)
    weight = np.concatenate([pairs.weight for pairs in all_pairs])
    return Pairs(classes, cells // k, cells % k, np.bincount(which, weight).astype(weight.dtype))
