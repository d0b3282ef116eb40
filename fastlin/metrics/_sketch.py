"""ROC AUC of a stream, in bounded memory, with limits that always hold.

Scores share a bin when their keys agree in all but the last ``level`` bits, and the level is the lowest at
which the occupied bins fit. Bins of different levels nest, so they depend on neither batches nor order.
Only pairs inside one bin have an unknown order, and not even those if the bin holds a single value.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from fastlin._data.streams.parts import Parts
from fastlin._data.vectors import as_array
from fastlin._runtime.threads import parallel_fold
from fastlin._store.pickles import restored, versioned
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _areas, _inputs, _parts
from fastlin.metrics._shards import shards
from fastlin.metrics._sorted import SortedScores

_EXACT = -1  # The level at which each distinct score has its own bin.
_BIN_BYTES = 32
_CHUNK_ROWS = 1 << 20
_ROUNDING = 1e-11


class _Bins(NamedTuple):
    """The least and greatest score, and each class's weight, of each occupied bin, in ascending order."""

    low: Floats
    high: Floats
    positive: Floats
    negative: Floats
    level: int


def _keys(scores: Floats) -> Array:
    """Integers that never fall as the score rises, with resolution on a log scale near 0 and just below 1."""
    bits = scores.view(np.int64)
    ordered = (bits ^ ((bits >> 63) | np.int64(-(2**63)))).view(np.uint64)
    closeness = np.float64(0.5).view(np.uint64) - np.clip(1 - scores, 2.0**-54, 0.5).view(np.uint64)
    return (ordered >> 1) + (closeness >> 1)


def _coarsened(bins: _Bins, capacity: int) -> _Bins:
    """Join the bins that their level does not tell apart, raising it until they fit."""
    level = bins.level
    if level == _EXACT:
        apart = bins.low[1:] != bins.low[:-1]
    if level != _EXACT or np.count_nonzero(apart) >= capacity:
        keys = _keys(bins.low)
        gaps = keys[1:] ^ keys[:-1]
        level = max(
            level, int(np.partition(gaps, -capacity)[-capacity]).bit_length() if len(gaps) >= capacity else 0
        )
        apart = gaps >> level != 0
    starts = np.r_[0, np.flatnonzero(apart) + 1]
    positive, negative = np.add.reduceat(bins.positive, starts), np.add.reduceat(bins.negative, starts)
    return _Bins(bins.low[starts], np.maximum.reduceat(bins.high, starts), positive, negative, level)


def _joined(first: _Bins | None, second: _Bins, capacity: int) -> _Bins:
    if first is None:
        return _coarsened(second, capacity)
    columns = [np.concatenate(pair) for pair in zip(first[:4], second[:4], strict=True)]
    order = np.argsort(columns[0], kind="stable")
    low, high, positive, negative = (column[order] for column in columns)
    return _coarsened(_Bins(low, high, positive, negative, max(first.level, second.level)), capacity)


def _columns_of(pos_label: Any, y_true: Input) -> list[int]:
    """The columns that could be the positive class's, of two in the classes' sorted order."""
    if pos_label is None:
        return [1]
    classes = _parts.all_classes(y_true)
    _inputs.require_same_kind(classes, np.array([pos_label]), "y_true", "pos_label")
    return [j for j, others in enumerate((classes < pos_label, classes > pos_label)) if not others.any()]


class RankingSketch:
    """A summary of labelled scores that bounds ROC AUC, for streams too long to keep.

    It needs no range for the scores. It is exact while the distinct scores fit; afterwards
    `roc_auc_bounds` says how much was lost. A batch that is refused leaves the sketch as it was.

    Parameters
    ----------
    max_bytes : int
        The most memory that the sketch keeps between calls; 1,024 or more.
    pos_label : label, optional
        Needed unless the labels are 0 and 1, or -1 and 1.
    """

    def __init__(self, max_bytes: int = 4_000_000, *, pos_label: Any = None) -> None:
        self._capacity = _inputs.check_count("max_bytes", max_bytes, 1024) // _BIN_BYTES
        self._pos_label = pos_label
        self._bins: _Bins | None = None

    @property
    def nbytes(self) -> int:
        """The memory that the bins take now."""
        return 0 if self._bins is None else sum(column.nbytes for column in self._bins[:4])

    def update(self, y_true: Input, y_score: Input = None, sample_weight: Input = None) -> Self:
        """Add a batch of labels and scores, which may be empty or hold one class.

        Parameters
        ----------
        y_true, y_score, sample_weight : array-like of shape (n_samples,), in memory or on Dask
            Or, alone, a `Dataset` whose X is the scores, or the two columns of
            ``dataset.map(model.predict_proba)``.
        """
        if (parts := _parts.stream_parts(y_true, y_score, sample_weight, "y_score")) is not None:
            return self.merge(self._of_parts(parts, takes_columns=y_score is None))
        if _inputs.is_empty_batch(y_true, y_score):
            return self
        weights = None if sample_weight is None else as_array(sample_weight, "sample_weight")
        # Rows without weight add nothing, but are still checked.
        if weights is not None and _parts.is_weightless(weights):
            RankingSketch(pos_label=self._pos_label).update(y_true, y_score, np.ones_like(weights))
            return self
        data = _inputs.binary_problem(y_true, y_score, self._pos_label, weights)
        if data.levels is not None:
            raise ValueError(
                "y_score is finer than float64, which the sketch stores. Convert or shift it first."
            )
        _inputs.refuse_non_finite(data.scores, "y_score")
        bins = self._bins

        def summarise(rows: slice) -> _Bins | None:
            weight = None if data.weight is None else data.weight[rows]
            chunk = data._replace(labels=data.labels[rows], scores=data.scores[rows], weight=weight)
            thresholds, tp, fp = SortedScores.of(chunk).new_counts()
            if len(tp) == 1:
                return None
            scores = thresholds[:0:-1].copy()
            return _coarsened(
                _Bins(scores, scores, np.diff(tp)[::-1], np.diff(fp)[::-1], _EXACT), self._capacity
            )

        def absorb(new: _Bins | None) -> None:
            nonlocal bins
            bins = bins if new is None else _joined(bins, new, self._capacity)

        parallel_fold(summarise, shards(len(data.scores), _CHUNK_ROWS), absorb)
        self._bins = bins
        return self

    def merge(self, other: "RankingSketch") -> Self:
        """Add the rows that ``other`` has seen. It does not change, and may have another size.

        Parameters
        ----------
        other : RankingSketch
            With the same ``pos_label``.
        """
        if not isinstance(other, RankingSketch):
            raise ValueError(f"A RankingSketch merges only with another; got {type(other).__name__}.")
        mine, theirs = (1 if sketch._pos_label is None else sketch._pos_label for sketch in (self, other))
        if mine != theirs:
            raise ValueError(f"The sketches have pos_label={mine!r} and {theirs!r}. Use the same in both.")
        if other._bins is not None:
            self._bins = _joined(self._bins, other._bins, self._capacity)
        return self

    def roc_auc(self) -> float:
        """The middle of `roc_auc_bounds`; NaN, with a warning, if a class is missing."""
        return _areas.defined(self._middle_and_reach()[0], roc=True)

    def roc_auc_bounds(self) -> tuple[float, float]:
        """Limits that contain the exact ROC AUC of all the rows seen, whatever they were."""
        middle, reach = self._middle_and_reach()
        low, high = np.clip(_areas.defined(middle, roc=True) + np.array([-1, 1]) * (reach + _ROUNDING), 0, 1)
        return float(low), float(high)

    def __repr__(self) -> str:
        if self._bins is None:
            return "<RankingSketch, empty>"
        middle, reach = self._middle_and_reach()
        return f"<RankingSketch of {self.nbytes:,} bytes: ROC AUC {middle:.6f} +/- {reach:.1e}>"

    def _of_parts(self, parts: Parts, takes_columns: bool) -> "RankingSketch":
        # A part with one class cannot tell which score column is the positive one, so it sketches each
        # candidate.
        Sketches = dict[int | None, RankingSketch]
        pos_label, empty = (
            self._pos_label,
            partial(RankingSketch, self._capacity * _BIN_BYTES, pos_label=self._pos_label),
        )

        def metric_of_part(true: Input, scores: Input, sample_weight: Input) -> Sketches:
            scores = _inputs.as_numbers(scores, "y_score")
            if not takes_columns or scores.shape[1:] != (2,):
                return {None: empty().update(true, scores, sample_weight)}
            return {
                j: empty().update(true, scores[:, j], sample_weight) for j in _columns_of(pos_label, true)
            }

        def combine(first: Sketches, second: Sketches) -> Sketches:
            return {j: first[j].merge(second[j]) for j in first if j in second}

        found = _parts.weighed(parts, metric_of_part, combine, lambda found: {j: empty() for j in found})[0]
        if found is not None and len(found) != 1:
            raise ValueError(
                f"The labels do not show which of the two columns belongs to pos_label={pos_label!r}. "
                "Pick it: dataset.map(lambda X: model.predict_proba(X)[:, 1])."
            )
        return empty() if found is None else found.popitem()[1]

    def __getstate__(self) -> dict[str, Any]:
        return versioned(
            vars(self),
            ("_capacity", "_pos_label", "_bins"),
            max_bins=self._capacity,
            pos_label=self._pos_label,
            bins=self._bins and tuple(self._bins),
        )

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        state = restored(self, pickled)
        self._capacity, self._pos_label = state["max_bins"], state["pos_label"]
        self._bins = state["bins"] and _Bins(*state["bins"])

    def _middle_and_reach(self) -> tuple[float, float]:
        if self._bins is None:
            raise ValueError("This RankingSketch has seen no rows. Call update first.")
        low, high, positive, negative, _ = self._bins
        if not (positive.any() and negative.any()):
            return np.nan, np.nan
        below = np.cumsum(negative)
        positive, total = positive / positive.sum(), below[-1]
        middle = (positive * ((below - negative / 2) / total)).sum()
        return min(float(middle), 1.0), float((positive * (negative / total))[low < high].sum() / 2)
