"""Metrics of rows in parts: the in-memory code judges each part, and the results merge."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from fastlin._data.dask.parts import DaskParts, any_dask, is_dask
from fastlin._data.streams.parts import Part, Parts, count_rows, is_parts, reduce_parts
from fastlin._data.vectors import as_array, as_labels
from fastlin._types import Array, Input
from fastlin.metrics import _inputs
from fastlin.metrics._columns import FoundClasses

PartMetric = Callable[..., Any]  # Takes y_true, a model's output, and sample_weight by name.


def on_dask(y_true: Input, output: Input, weight: Input, names: tuple[str, str]) -> Parts:
    """Parts whose X is a model's output."""
    return DaskParts({names[1]: output, names[0]: y_true, "sample_weight": weight}, keep=False)


def stream_parts(y_true: Input, output: Input, weight: Input, name: str) -> Parts | None:
    """The arguments of an ``update`` as parts; None if they are one batch in memory."""
    if is_parts(y_true):
        if output is not None or weight is not None:
            raise ValueError(
                f"A Dataset brings its own labels and weights, and its X serves as {name}. Pass it alone, "
                "as in update(dataset.map(model.predict))."
            )
        return y_true
    if output is None:
        raise ValueError(f"{name} is missing. Give one of shape (n_samples,), or pass a Dataset alone.")
    return on_dask(y_true, output, weight, ("y_true", name)) if any_dask(y_true, output, weight) else None


def weighed(
    parts: Parts,
    metric_of_part: PartMetric,
    combine: Callable[[Any, Any], Any],
    weightless: Callable[[Any], Any],
) -> tuple[Any, float]:
    """The combined results of ``metric_of_part``, None if there is no row; and the total weight.

    A part whose weights are all zero is checked with weights of one, and ``weightless`` zeroes its result.
    """

    def summarise(part: Part) -> tuple[Any, float]:
        if part.y is None:
            raise ValueError("These rows have no labels. Pass target= to scan, or yield (X, y) batches.")
        if part.weight is None:
            return metric_of_part(part.y, part.X, sample_weight=None), count_rows(part.X)
        weight = as_array(part.weight, "sample_weight")
        if is_weightless(weight):
            return weightless(metric_of_part(part.y, part.X, sample_weight=np.ones_like(weight))), 0
        return metric_of_part(part.y, part.X, sample_weight=weight), total_weight(weight, count_rows(part.X))

    found = reduce_parts(parts, summarise, lambda a, b: (combine(a[0], b[0]), a[1] + b[1]))
    if found is None:
        return None, 0
    _inputs.metric_weights(found[1], 1)
    return found


def is_weightless(weight: Array) -> bool:
    return weight.dtype.kind in "biuf" and not (weight.flat[:1].any() or weight.any())


def total_weight(sample_weight: Input, n_rows: int) -> float:
    weight = _inputs.metric_weights(sample_weight, n_rows)
    return n_rows if weight is None else float(weight.sum())


def require_rows(found: Any, name: str = "y_true") -> Any:
    if found is None:
        raise ValueError(f"{name} is empty. A metric needs at least one sample.")
    return found


def row_sum(
    metric_of_part: PartMetric, y_true: Input, output: Input, weight: Input, name: str, normalize: bool
) -> Any:
    """The sum of ``metric_of_part`` over the partitions; with ``normalize``, divided by the total weight."""
    parts = on_dask(y_true, output, weight, ("y_true", name))
    total, weight = weighed(parts, metric_of_part, operator.add, np.zeros_like)
    return require_rows(total) / (weight if normalize else 1)


def row_average(metric: PartMetric, y_true: Input, output: Input, weight: Input, name: str) -> Any:
    """A metric that is a weighted mean over rows, from its value on each partition."""

    def metric_of_part(true: Input, given: Input, sample_weight: Input) -> Any:
        return metric(true, given, sample_weight=sample_weight) * total_weight(
            sample_weight, count_rows(given)
        )

    mean = row_sum(metric_of_part, y_true, output, weight, name, normalize=True)
    return mean if np.ndim(mean) else float(mean)


def is_vector(values: Input) -> bool:
    """Whether there is one value for each row. It computes nothing."""
    shape = values.shape if hasattr(values, "shape") else as_array(values, "An input").shape
    return len(shape) == 1 or shape[1:] == (1,)


def column_summary(
    values: Input, name: str, summarise: Callable[[Input], Any], combine: Callable[[Any, Any], Any]
) -> Any:
    if not is_dask(values):
        return summarise(values)
    parts = DaskParts({name: values}, keep=False)
    return require_rows(reduce_parts(parts, lambda part: summarise(part.X), combine), name)


def all_classes(y_true: Input) -> Array:
    """The sorted classes of a vector of labels, which one partition alone may not show."""

    def classes(labels: Input) -> Array:
        vector = _inputs.require_vector(_inputs.per_row(labels, "y_true"), "y_true")
        return _inputs.distinct(as_labels(vector, "y_true"))

    def union(first: Array, second: Array) -> Array:
        _inputs.require_same_kind(first, second, "one partition of y_true", "another")
        return np.union1d(first, second)

    return column_summary(y_true, "y_true", classes, union)


def shared_labels(y_true: Input, labels: Input) -> Any:
    """The ``labels`` under which each partition reads the columns of its scores as the whole would."""
    return FoundClasses(all_classes(y_true)) if labels is None and is_vector(y_true) else labels
