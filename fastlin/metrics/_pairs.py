"""The one counting pass behind every metric of predicted labels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlin._data.dask.parts import any_dask, gathered
from fastlin._data.streams.parts import Parts
from fastlin._data.vectors import as_array, as_labels, sorted_distinct
from fastlin._ext import confusion as core
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.threads import parallel_map
from fastlin._types import Array, Floats, Input
from fastlin.metrics import _inputs, _parts
from fastlin.metrics._shards import SHARD_ROWS, shards
from fastlin.metrics._tallies import Indicators, LabelTotals, Pairs, Targets

_SMALL_LABELS = 64
_LARGEST_TABLE = 256
# Each task has a table of its own.
_MOST_TASKS = 64
_TRIAL_ROWS = 1024


def compare(
    y_true: Input, y_pred: Input, sample_weight: Input, names: tuple[str, str] = ("y_true", "y_pred")
) -> Targets:
    if not any_dask(y_true, y_pred, sample_weight):
        return _compare(y_true, y_pred, sample_weight, names)
    found = _parts.require_rows(
        compare_parts(_parts.on_dask(y_true, y_pred, sample_weight, names), names, _compare)
    )
    if isinstance(found, Pairs):
        return found

    def rows() -> Any:
        true, predicted, weight = gathered(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight)
        return _compare(true, predicted, weight, names)

    return found._replace(rows=rows)


def compare_parts(parts: Parts, names: tuple[str, str], count: Callable[..., Any]) -> Any:
    """The sum over the parts of ``count``, which is a ``compare``; None if there is no row."""

    def metric_of_part(true: Input, predicted: Input, sample_weight: Input) -> Pairs | LabelTotals:
        found = count(true, predicted, sample_weight, names)
        return found.compact() if isinstance(found, Pairs) else LabelTotals.of(found)

    return _parts.weighed(parts, metric_of_part, lambda a, b: a.plus(b), lambda found: found.weightless())[0]


def _compare(
    y_true: Input, y_pred: Input, sample_weight: Input, names: tuple[str, str]
) -> Pairs | Indicators:
    true, predicted = _target(y_true, names[0]), _target(y_pred, names[1])
    if true.shape[1:] != predicted.shape[1:]:
        raise ValueError(
            f"{names[0]} has shape {true.shape} and {names[1]} has shape {predicted.shape}. Give one label "
            "per sample in both, or 0/1 indicator matrices of one shape; cut probabilities into labels first."
        )
    _inputs.require_same_rows(true, predicted, *names)
    weight = _inputs.metric_weights(sample_weight, true.shape[0])
    if true.ndim == 1:
        return _count(true, predicted, weight, names)
    if _inputs.is_sparse(true) or _inputs.is_sparse(predicted):
        return Indicators(_sparse_indicators(true, names[0]), _sparse_indicators(predicted, names[1]), weight)
    return Indicators(
        _inputs.as_indicators(true, names[0]), _inputs.as_indicators(predicted, names[1]), weight
    )


def compare_labels(
    y_true: Input, y_pred: Input, sample_weight: Input, names: tuple[str, str] = ("y_true", "y_pred")
) -> Pairs:
    """``compare`` for one label per sample. Integer weights give integer cells."""
    if any_dask(y_true, y_pred, sample_weight):
        parts = _parts.on_dask(y_true, y_pred, sample_weight, names)
        return _parts.require_rows(compare_parts(parts, names, compare_labels))
    pairs = _compare(y_true, y_pred, sample_weight, names)
    if isinstance(pairs, Indicators):
        raise ValueError(
            "multilabel-indicator is not supported by this metric. Give one label per sample, or use "
            "multilabel_confusion_matrix."
        )
    whole = sample_weight is not None and as_array(sample_weight, "sample_weight").dtype.kind in "iub"
    return pairs._replace(weight=pairs.weight.astype(np.int64)) if whole and pairs.total() < 2**53 else pairs


def _target(values: Input, name: str) -> Any:
    if _inputs.is_sparse(values) and values.ndim == 2 and values.shape[0] and values.shape[1] > 1:
        return _inputs.checked_sparse(values, name)
    return _inputs.per_row(values, name)


def _sparse_indicators(matrix: Any, name: str) -> Any:
    from scipy.sparse import csr_array

    if not _inputs.is_sparse(matrix):
        return csr_array(_inputs.as_indicators(matrix, name))
    if not _inputs.is_zero_one(matrix.data):
        raise ValueError(f"{name} is sparse and has values other than 0 and 1. Give a 0/1 indicator matrix.")
    return matrix.astype(bool)


def _count(true: Array, predicted: Array, weight: Floats | None, names: tuple[str, str]) -> Pairs:
    if true.dtype.kind in "iubf" and predicted.dtype.kind in "iubf":
        # Small whole labels are counted as they are, and checked in the same pass.
        dtype = true.dtype if true.dtype.kind == "i" else np.result_type(true, predicted)
        small = np.arange(_SMALL_LABELS).astype(dtype)
        pairs = _count_zero_one(true, predicted, dtype) if weight is None else None
        if pairs := pairs or _count_in_table(true, predicted, weight, small, _unsigned):
            return pairs
    true, predicted = as_labels(true, names[0]), as_labels(predicted, names[1])
    _inputs.require_same_kind(true, predicted, *names)
    classes = sorted_distinct(_inputs.distinct(true), _inputs.distinct(predicted))
    if true.dtype.kind == "i" and classes.dtype.kind == "f" and np.abs(classes).max() < 2**53:
        classes = classes.astype(np.int64)  # Reports name the classes as y_true does.

    def encode(labels: Array) -> Array:
        return _inputs.positions(labels, classes)

    is_table_smaller = len(classes) <= _LARGEST_TABLE or _MOST_TASKS * len(classes) ** 2 <= len(true)
    if is_table_smaller and (
        pairs := _count_in_table(true, predicted, weight, classes, lambda a: _unsigned(encode(a)))
    ):
        return pairs
    require_room_for_table(true.shape, 6, "A list of all pairs of labels", "Add batches to a ConfusionMatrix")
    return Pairs(
        classes, encode(true), encode(predicted), np.ones(len(true), np.int64) if weight is None else weight
    )


def _unsigned(labels: Array) -> Array:
    """The same bits where possible. A negative or fractional label becomes one too large to count."""
    if labels.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = labels.astype(np.int32)
        return whole.view(np.uint32) if (whole == labels).all() else np.full(len(labels), 255, np.uint8)
    size = 4 if labels.itemsize == 2 else labels.itemsize
    if size != labels.itemsize or not (
        labels.dtype.isnative and labels.flags.c_contiguous and labels.flags.aligned
    ):
        return labels.astype(f"u{size}")
    return labels.view(f"u{size}")


def _all_shards(count: Callable[[slice], Any], n: int, size: int = SHARD_ROWS) -> Any:
    """The sums of the shards' counts, or None if one has none; the first few rows usually tell."""
    if n > 16 * _TRIAL_ROWS and count(slice(_TRIAL_ROWS)) is None:
        return None
    found = parallel_map(count, shards(n, size))
    if None in found:
        return None
    return [sum(column) for column in zip(*found, strict=True)]


def _count_zero_one(true: Array, predicted: Array, dtype: Any) -> Pairs | None:
    def count(part: slice) -> tuple[int, int, int] | None:
        return core.count_zero_one(_unsigned(true[part]), _unsigned(predicted[part]))

    if (found := _all_shards(count, len(true))) is None:
        return None
    ones, guessed, shared = found
    table = np.array([[len(true) - ones - guessed + shared, guessed - shared], [ones - shared, shared]])
    return _occupied(table, table, np.array([0, 1], dtype))


def _count_in_table(
    true: Array, predicted: Array, weight: Floats | None, classes: Array, encode: Callable[[Array], Array]
) -> Pairs | None:
    """Count labels that ``encode`` turns into positions in ``classes``; None if one falls outside."""
    shape = len(classes), len(classes)

    def count(part: slice) -> tuple[Array, Floats] | None:
        tables = np.zeros(shape, np.int64), np.zeros(shape)
        for start in range(part.start or 0, part.stop, SHARD_ROWS):
            rows = slice(start, min(start + SHARD_ROWS, part.stop))
            share = None if weight is None else weight[rows]
            if not core.count_pairs(encode(true[rows]), encode(predicted[rows]), share, *tables):
                return None
        return tables

    if (found := _all_shards(count, len(true), max(SHARD_ROWS, -(-len(true) // _MOST_TASKS)))) is None:
        return None
    return _occupied(found[0], found[weight is not None], classes)


def _occupied(rows: Any, weights: Any, classes: Array) -> Pairs:
    true, predicted = rows.nonzero()
    present = np.zeros(len(classes), bool)
    present[true] = present[predicted] = True
    place = present.cumsum() - 1
    return Pairs(classes[present], place[true], place[predicted], weights[true, predicted])
