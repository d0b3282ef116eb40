"""A confusion matrix that grows batch by batch."""

from typing import Any, Self

import numpy as np

from fastlin._types import Array, Input
from fastlin.metrics import _inputs
from fastlin.metrics._agreement import normalized
from fastlin.metrics._pairs import Pairs, compare_labels
from fastlin.metrics._precision_recall import MEASURES, averager
from fastlin.metrics._report import report


class ConfusionMatrix:
    """Counts of true and predicted labels over a stream. Classes may turn up in any batch.

    Any split into batches, in any order, gives the counts of one call on all the rows. A batch that is
    refused leaves the counts as they were.

    Examples
    --------
    >>> ConfusionMatrix().update([0, 1], [0, 0]).update([2], [2]).matrix().tolist()
    [[1, 0, 0], [1, 0, 0], [0, 0, 1]]
    """

    def __init__(self) -> None:
        self._pairs: Pairs | None = None

    def update(self, y_true: Input, y_pred: Input, sample_weight: Input = None) -> Self:
        """Add a batch of labels, which may be empty."""
        if not _inputs.is_empty_batch(y_true, y_pred):
            self._add(compare_labels(y_true, y_pred, sample_weight))
        return self

    def merge(self, other: "ConfusionMatrix") -> Self:
        """Add the counts of ``other``, which does not change."""
        if not isinstance(other, ConfusionMatrix):
            raise ValueError(f"A ConfusionMatrix merges only with another; got {type(other).__name__}.")
        if other._pairs is not None:
            self._add(other._pairs)
        return self

    @property
    def classes(self) -> Array:
        """The sorted classes seen so far."""
        return self._seen().classes.copy()

    def matrix(self, *, labels: Input = None, normalize: str | None = None) -> Array:
        """See `confusion_matrix`."""
        return normalized(self._seen().matrix(labels), normalize)

    def accuracy(self) -> float:
        """See `accuracy_score`."""
        right, wrong = self._seen().right_and_wrong()
        return right / (right + wrong)

    def precision_recall_fscore_support(
        self,
        *,
        beta: float = 1.0,
        labels: Input = None,
        pos_label: Any = 1,
        average: str | None = None,
        zero_division: Any = "warn",
    ) -> tuple[Any, Any, Any, Array | None]:
        """See `fastlin.metrics.precision_recall_fscore_support`."""
        scores = averager(self._seen(), labels, pos_label, average, zero_division)
        return *scores.all_three(beta, MEASURES), scores.tallies.true if average is None else None

    def report(
        self,
        *,
        labels: Input = None,
        target_names: Input = None,
        digits: int = 2,
        output_dict: bool = False,
        zero_division: Any = "warn",
    ) -> Any:
        """See `classification_report`."""
        return report(self._seen(), labels, target_names, digits, output_dict, zero_division)

    def __repr__(self) -> str:
        if self._pairs is None:
            return "<ConfusionMatrix, empty>"
        size = f"{len(self.classes):,} classes, total {self._pairs.total():,}"
        return f"<ConfusionMatrix of {size}: accuracy {self.accuracy():.4f}>"

    def _seen(self) -> Pairs:
        if self._pairs is None:
            raise ValueError("This ConfusionMatrix has seen no rows. Call update first.")
        return self._pairs

    def _add(self, new: Pairs) -> None:
        both = [new] if self._pairs is None else [self._pairs, new]
        _inputs.require_same_kind(both[0].classes, new.classes, "the stream", "this batch")
        classes = np.union1d(both[0].classes, new.classes)
        k, places = len(classes), [_inputs.positions(pairs.classes, classes) for pairs in both]
        listed = [
            place[pairs.true] * k + place[pairs.predicted] for place, pairs in zip(places, both, strict=True)
        ]
        cells, which = np.unique(np.concatenate(listed), return_inverse=True)
        weight = np.concatenate([pairs.weight for pairs in both])
        self._pairs = Pairs(classes, cells // k, cells % k, np.bincount(which, weight).astype(weight.dtype))
