"""A confusion matrix that grows batch by batch."""

from typing import Any, Self

import numpy as np

from fastlin._data.vectors import as_array
from fastlin._store.pickles import restored, versioned
from fastlin._types import Array, Input
from fastlin.metrics import _inputs, _parts
from fastlin.metrics._agreement import normalized
from fastlin.metrics._pairs import compare_labels, compare_parts
from fastlin.metrics._precision_recall import MEASURES, averager
from fastlin.metrics._report import report
from fastlin.metrics._tallies import Pairs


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

    def update(self, y_true: Input, y_pred: Input = None, sample_weight: Input = None) -> Self:
        """Add a batch of labels, which may be empty or have no weight.

        Parameters
        ----------
        y_true, y_pred, sample_weight : array-like of shape (n_samples,), in memory or on Dask
            Or, alone, a `Dataset` whose X is the predictions: ``dataset.map(model.predict)``.
        """
        if (parts := _parts.stream_parts(y_true, y_pred, sample_weight, "y_pred")) is not None:
            if (pairs := compare_parts(parts, ("y_true", "y_pred"), compare_labels)) is not None:
                self._add(pairs)
        elif not _inputs.is_empty_batch(y_true, y_pred):
            weight = None if sample_weight is None else as_array(sample_weight, "sample_weight")
            if weight is not None and _parts.is_weightless(weight):
                self._add(compare_labels(y_true, y_pred, np.ones_like(weight)).weightless())
            else:
                self._add(compare_labels(y_true, y_pred, weight))
        return self

    def merge(self, other: "ConfusionMatrix") -> Self:
        """Add the counts of ``other``, which does not change.

        Parameters
        ----------
        other : ConfusionMatrix
        """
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
        """The weight of each true class (row) and predicted class (column).

        Parameters
        ----------
        labels, normalize
            As in `confusion_matrix`.
        """
        return normalized(self._seen().matrix(labels), normalize)

    def accuracy(self) -> float:
        """The share of samples predicted exactly."""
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
        """Precision, recall, F-beta and the true weight of each class.

        Parameters
        ----------
        beta, labels, pos_label, average, zero_division
            As in `fastlin.metrics.precision_recall_fscore_support`.
        """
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
        """A table of precision, recall, F1 and support for each class, followed by their averages.

        Parameters
        ----------
        labels, target_names, digits, output_dict, zero_division
            As in `classification_report`.
        """
        return report(self._seen(), labels, target_names, digits, output_dict, zero_division)

    def __repr__(self) -> str:
        if self._pairs is None or not self._pairs.total():
            return "<ConfusionMatrix, empty>"
        size = f"{len(self.classes):,} classes, total {self._pairs.total():,}"
        return f"<ConfusionMatrix of {size}: accuracy {self.accuracy():.4f}>"

    def __getstate__(self) -> dict[str, Any]:
        cells = self._pairs and (
            self._pairs.classes,
            self._pairs.true,
            self._pairs.predicted,
            self._pairs.weight,
        )
        return versioned(vars(self), ("_pairs",), cells=cells)

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        cells = restored(self, pickled)["cells"]
        self._pairs = cells and Pairs(*cells)

    def _seen(self) -> Pairs:
        if self._pairs is None or not self._pairs.total():
            raise ValueError("This ConfusionMatrix has seen no rows with any weight. Call update first.")
        return self._pairs

    def _add(self, new: Pairs) -> None:
        self._pairs = new.compact() if self._pairs is None else self._pairs.plus(new)
