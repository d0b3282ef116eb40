"""Checks shared by the metrics. They need NumPy alone, and copy nothing in the usual cases."""

import numbers
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from fastlin._data.dask.parts import any_dask, gathered
from fastlin._data.errors import RowError
from fastlin._data.streams.parts import is_parts
from fastlin._data.vectors import as_array, as_floats, as_labels, as_weights, sorted_distinct
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.threads import parallel_map
from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats, Input
from fastlin.metrics._shards import SHARD_ROWS, shards

_ALL = slice(None)
_KINDS = {"O": "strings", "U": "strings", "S": "bytes", "M": "dates", "m": "durations"}


class Scored(NamedTuple):
    """Rows of a two-class problem. The sort checks that the scores are finite, as it reads them."""

    labels: Array
    pos_label: Any
    scores: Array
    weight: Floats | None = None
    levels: Array | None = None  # If set, the scores are positions in it: float64 could not tell them apart.
    name: str = "y_score"

    def flags(self, rows: slice = _ALL) -> Array:
        """1 for each positive row."""
        return np.equal(self.labels[rows], self.pos_label).view(np.uint8)


def warn_undefined(message: str) -> None:
    from sklearn.exceptions import UndefinedMetricWarning

    warn(message, UndefinedMetricWarning)


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    if not (value is None or isinstance(value, (str, numbers.Real, np.bool_))) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_number(name: str, value: Any, low: float, high: float, ends: str = "[]") -> float:
    """A real number in an interval whose brackets are ``ends``."""
    if not (
        isinstance(value, (float, numbers.Real))
        and (
            low < float(value) < high
            or (value == low and ends[0] == "[")
            or (value == high and ends[1] == "]")
        )
    ):
        raise ValueError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}; got {value!r}.")
    return float(value)


def check_count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of {least} or more; got {value!r}.")
    return int(value)


def is_sparse(values: Input) -> bool:
    return hasattr(type(values), "tocsr")


def checked_sparse(matrix: Input, name: str) -> Any:
    """A CSR copy without duplicates. SciPy would read out of bounds if the indices were malformed."""
    from scipy.sparse import csr_array

    copy = matrix.copy()
    if hasattr(copy, "check_format"):
        try:
            copy.check_format(full_check=True)
        except ValueError as error:
            raise ValueError(f"{name} is a malformed sparse matrix: {error}. Build it again.") from error
    copy = csr_array(copy)
    copy.sum_duplicates()
    return copy


def per_row(values: Input, name: str) -> Array:
    """A vector, or a matrix of two or more columns, with at least one row."""
    if type(values) is not np.ndarray:
        if is_sparse(values):
            copies = values.dtype.itemsize / 8
            require_room_for_table(values.shape, copies, f"A dense copy of {name}", "Drop its empty columns")
        values = as_array(checked_sparse(values, name).toarray() if is_sparse(values) else values, name)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if not 1 <= values.ndim <= 2:
        if values.ndim == 0 and is_parts(values.item()):
            raise ValueError(
                f"{name} is a Dataset, which only the streaming metrics take. Use "
                "ConfusionMatrix().update(dataset.map(model.predict)), or RankingSketch."
            )
        raise ValueError(
            f"{name} has shape {values.shape}. Give one value, or one row of values, per sample."
        )
    if values.size == 0:
        raise ValueError(f"{name} is empty (shape {values.shape}). A metric needs at least one sample.")
    return values


def is_empty_batch(*columns: Input) -> bool:
    return all(as_array(column, "A batch").shape[:1] == (0,) for column in columns)


def require_vector(values: Array, name: str) -> Array:
    if values.ndim != 1:
        raise ValueError(
            f"{name} has shape {values.shape}, but a 1d array with one value per sample is needed here. "
            "Pass one column; of predict_proba, that is the positive class's: [:, 1]."
        )
    return values


def require_same_rows(first: Array, second: Array, first_name: str, second_name: str) -> None:
    if first.shape[0] != second.shape[0]:
        raise ValueError(
            f"Found inconsistent numbers of samples: {first_name} has {first.shape[0]} rows and "
            f"{second_name} has {second.shape[0]}. Give one of each for every sample."
        )


def as_numbers(values: Input, name: str) -> Array:
    """Like ``per_row``, for real numbers. They keep their type."""
    array = per_row(values, name)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} must hold numbers, not {array.dtype}. Convert the times first.")
    try:
        return as_floats(array, name)
    except TypeError as error:
        raise ValueError(f"{name} must hold one number in each cell: {error}.") from error


def refuse_non_finite(values: Array, name: str) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        place = tuple(np.argwhere(~finite)[0])
        found = "NaN" if np.isnan(values[place]) else "infinity"
        raise RowError(f"{name} contains {found} (first ", place[0], "). Replace it, or drop the rows.")


def finite_numbers(values: Input, name: str) -> Array:
    array = as_numbers(values, name)
    refuse_non_finite(array, name)
    return array


def metric_weights(sample_weight: Input, n: int) -> Floats | None:
    """``as_weights``, which also takes a column, and refuses a total that overflows."""
    if sample_weight is None:
        return None
    array = as_array(sample_weight, "sample_weight")
    weight = as_weights(array[:, 0] if array.shape == (n, 1) else array, n)
    with np.errstate(over="ignore"):
        if weight is not None and weight.sum() > 1e300:
            raise ValueError("sample_weight sums to more than 1e300. Divide the weights by a constant.")
    return weight


def is_zero_one(labels: Array) -> bool:
    """Whether every label is the number 0 or 1."""
    kind = labels.dtype.kind
    if kind not in "iuf":
        return kind == "b"
    if len(labels) > SHARD_ROWS:
        return all(parallel_map(lambda rows: is_zero_one(labels[rows]), shards(len(labels))))
    return bool(np.count_nonzero(labels == 1) == np.count_nonzero(labels != 0 if kind == "f" else labels))


def as_indicators(values: Array, name: str) -> Array:
    """A multilabel matrix as bools."""
    if not is_zero_one(values):
        values = as_labels(values, name)
        if not is_zero_one(values):
            raise ValueError(
                f"{name} has {values.shape[1]} columns and values other than 0 and 1: multiclass-multioutput "
                "is not supported. Give one label per sample, or a 0/1 indicator matrix."
            )
    return values.astype(bool, copy=False)


def _short_span(labels: Array, longest: int) -> range | None:
    """The range of integer labels, if it is short enough for a lookup table to beat a search."""
    if labels.dtype.kind not in "iu" or not np.can_cast(labels.dtype, np.intp):
        return None
    low, high = int(labels.min()), int(labels.max())
    return range(low, high + 1) if high - low < longest else None


def distinct(labels: Array) -> Array:
    """The sorted classes of a vector of checked labels."""
    if labels.dtype.kind == "O":
        return np.array(sorted(set(labels.tolist())), dtype=object)
    if len(labels) > SHARD_ROWS:
        return sorted_distinct(*parallel_map(lambda rows: distinct(labels[rows]), shards(len(labels))))
    if (span := _short_span(labels, 4 * len(labels))) is not None:
        present = np.full(len(span), len(span) <= 2)
        if len(span) > 2:
            present[np.subtract(labels, span.start, dtype=np.intp)] = True
        return (np.flatnonzero(present) + span.start).astype(labels.dtype)
    others = labels != labels[0]
    second = others.argmax()
    if not (others & (labels != labels[second])).any():
        return np.unique(labels[[0, second]])
    return sorted_distinct(labels)


def is_text(labels: Array) -> bool:
    return labels.dtype.kind in "OUS"


def require_same_kind(first: Array, second: Array, first_name: str, second_name: str) -> None:
    kinds = [_KINDS.get(a.dtype.kind, "numbers") for a in (first, second)]
    if kinds[0] != kinds[1]:
        raise ValueError(
            f"Mix of label input types: {first_name} holds {kinds[0]} and {second_name} holds {kinds[1]}. "
            "Use one kind of label in both."
        )


def positions(labels: Array, classes: Array) -> Array:
    """Each label's position in ``classes``, which need not be sorted; -1 if it is not there."""
    if labels.dtype.kind == "O":
        place = dict.fromkeys(values := labels.tolist(), -1) | {c: i for i, c in enumerate(classes.tolist())}
        return np.fromiter(map(place.__getitem__, values), np.intp, len(values))
    if len(labels) > (size := max(SHARD_ROWS, len(classes))):  # Each shard sorts the classes.
        found = np.empty(len(labels), np.intp)
        parallel_map(
            lambda rows: np.copyto(found[rows], positions(labels[rows], classes)), shards(len(labels), size)
        )
        return found
    if len(classes) == 2 and classes[0] != classes[1]:
        return (labels == classes[0]).view(np.int8) + 2 * (labels == classes[1]).view(np.int8) - np.intp(1)
    if (span := _short_span(labels, len(labels) // 2)) is not None:
        table = positions(np.arange(len(span)) + span.start, classes)
        return table.take(np.subtract(labels, span.start, dtype=np.intp))
    order = np.argsort(classes, kind="stable")
    found = order.take(np.searchsorted(classes[order], labels), mode="clip")
    return np.where(classes[found] == labels, found, -1)


def listed_labels(labels: Input, like: Array) -> Array:
    """The ``labels`` parameter, checked against the kind of label in the data."""
    listed = as_array(labels, "labels")
    if listed.ndim != 1 or not len(listed):
        raise ValueError(f"labels should contain at least one label, in a flat list; got {labels!r}.")
    listed = as_labels(listed, "labels")
    require_same_kind(like, listed, "y_true", "labels")
    return listed


def labels_and_classes(y_true: Array) -> tuple[Array, list[Any] | None]:
    """Checked labels and their sorted classes. None stands for 0, 1 or both, the case worth a short cut."""
    if is_zero_one(y_true):
        return y_true, None
    labels = as_labels(y_true, "y_true")
    classes = distinct(labels)
    if is_zero_one(classes):
        return labels, None
    return labels, list(classes) if classes.dtype.kind in "mM" else classes.tolist()


def positive_class(classes: list[Any] | None, pos_label: Any) -> Any:
    """``pos_label``, or 1 where the classes leave no doubt."""
    if pos_label is not None:
        return pos_label
    if classes is None or set(classes) <= {-1, 1}:
        return 1
    raise ValueError(
        f"y_true takes the values {classes[:10]} and pos_label is not specified. Pass pos_label, or use "
        "the labels 0 and 1, or -1 and 1."
    )


def scored(
    labels: Array, pos_label: Any, y_score: Input, sample_weight: Input, name: str = "y_score"
) -> Scored:
    """Join checked labels to their scores and weights."""
    scores = require_vector(as_numbers(y_score, name), name)
    require_same_rows(labels, scores, "y_true", name)
    if not isinstance(pos_label, str | bytes | numbers.Real | np.generic):
        raise ValueError(f"pos_label must be one label, a number or a string; got {pos_label!r}.")
    if labels.dtype.kind != "O" and is_text(labels) != isinstance(pos_label, str | bytes):
        labels, pos_label = np.broadcast_to(False, len(labels)), True  # No label can equal it.
    levels = None
    if _finer_than_float64(scores):
        refuse_non_finite(scores, name)
        levels, scores = np.unique(scores, return_inverse=True)
    return Scored(labels, pos_label, scores, metric_weights(sample_weight, len(labels)), levels, name)


def _finer_than_float64(scores: Array) -> bool:
    if scores.dtype.kind == "f":
        return scores.itemsize > 8
    return scores.itemsize == 8 and max(int(scores.max()), -int(scores.min())) > 2**53


def binary_problem(
    y_true: Input, y_score: Input, pos_label: Any, sample_weight: Input, name: str = "y_score"
) -> Scored:
    """The rows of ``pos_label`` against all the others."""
    if any_dask(y_true, y_score, sample_weight):
        y_true, y_score, sample_weight = gathered(y_true=y_true, y_score=y_score, sample_weight=sample_weight)
    labels, classes = labels_and_classes(require_vector(per_row(y_true, "y_true"), "y_true"))
    return scored(labels, positive_class(classes, pos_label), y_score, sample_weight, name)
