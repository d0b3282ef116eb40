"""The binary problems into which one-vs-rest turns classes or labels."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastlin._runtime.warn import warn
from fastlin._types import Array
from fastlin.estimators.multiclass.constant import ConstantPredictor


class BinaryTargets(NamedTuple):
    """The binary problems of a fit, by number."""

    size: int
    is_positive: Callable[[int], Array]
    problem: Callable[[int], str]  # its name in an error
    constants: Mapping[int, ConstantPredictor]  # the models of those that need no fit


def class_targets(classes: Array, codes: Array) -> BinaryTargets:
    """Two classes need only the problem of the second."""
    count = len(classes) if len(classes) > 2 else 1
    first = int(count == 1)
    return BinaryTargets(
        count,
        lambda k: codes == first + k,
        lambda k: f"class {classes[first + k]} (as 1) against the rest (as 0)",
        {},
    )


def label_targets(Y: sp.csc_array, labels: Array, has_tags: bool) -> BinaryTargets:
    """One for each column of Y. It warns of a label that every row has, or none."""
    n_rows, totals = Y.shape[0], np.diff(Y.indptr)
    constants = {
        int(k): ConstantPredictor(int(totals[k] > 0))
        for k in np.flatnonzero((totals == 0) | (totals == n_rows))
    }
    for k in constants:
        warn(f"Label {'' if totals[k] else 'not '}{labels[k]} is present in all training examples.")

    def is_positive(k: int) -> Array:
        column = np.zeros(n_rows, bool)
        column[Y.indices[Y.indptr[k] : Y.indptr[k + 1]]] = True
        return column

    def problem(k: int) -> str:
        return f"the tag {labels[k]}" if has_tags else f"column {k} of y"

    return BinaryTargets(len(labels), is_positive, problem, constants)
