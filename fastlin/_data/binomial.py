"""The extra inputs of logistic regression: successes out of trials, and offsets."""

from dataclasses import replace

import numpy as np

from fastlin._data.errors import RowError
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_floats, as_row_values, as_weights, frozen, packed, require_summable
from fastlin._types import Floats, Input


def binomial_training_set(X: Input, y: Input, trials: Input, sample_weight: Input) -> TrainingSet:
    """Each row's label is its share of successes, and its weight counts its trials."""
    table = as_table(X)
    n = table.shape[0]
    successes, counts = as_row_values(y, n, "y"), as_weights(trials, n, "trials")
    assert counts is not None
    impossible = (successes < 0) | (successes > counts)
    if impossible.any():
        row = int(impossible.argmax())
        raise RowError(
            f"y has {successes[row]:g} successes in {counts[row]:g} trials (first ",
            row,
            "). With trials, y must count the successes, from 0 to trials.",
        )
    weight = as_weights(sample_weight, n)
    shares = np.divide(successes, counts, out=np.zeros(n), where=counts > 0)
    if weight is not None:
        with np.errstate(over="ignore"):
            counts = frozen(counts * weight)
        require_summable(counts, "sample_weight times trials")
    source = ResidentSource(table, frozen(shares), counts)
    return TrainingSet(source, np.arange(2))


def with_offset(data: TrainingSet, offset: Input) -> TrainingSet:
    if offset is None:
        return data
    checked = as_offset(offset, data.source.n_rows, len(data.classes))
    return replace(data, source=replace(data.source, offset=checked))


def as_offset(values: Input, n_rows: int, n_classes: int) -> Floats:
    """Finite offsets with one column for each score."""
    offset = as_floats(values, "offset")
    if n_classes == 2:
        return as_row_values(offset[:, 0] if offset.shape[1:] == (1,) else offset, n_rows, "offset")[:, None]
    if offset.shape != (n_rows, n_classes):
        raise ValueError(
            f"offset has shape {offset.shape}, but softmax needs {(n_rows, n_classes)}: one for each row and "
            "class, since adding the same to every class changes nothing."
        )
    for column in offset.T:
        as_row_values(column, n_rows, "offset")
    return packed(offset, np.float64)
