"""Serial kernels that release the GIL, for Python and for a user's ``@njit`` code.

From Python, each function converts its arguments and calls its twin in ``_kernels/checked.py``, which holds
the checks of shapes and values. Compiled code calls the twin directly.
"""

import numbers
from typing import Any, overload

import numpy as np

from fastlin._data.inputs import as_table
from fastlin._data.memory.table import KERNEL_TYPES
from fastlin._data.vectors import as_array, as_floats, frozen, packed
from fastlin._kernels import checked
from fastlin._kernels.checked import compiled_as
from fastlin._kernels.rows import Csr
from fastlin._types import Array, Floats, Input


def _numbers(values: Input, name: str, *ranks: int) -> Array:
    """Real numbers in a type that Numba knows, in any layout; a copy only if they were not."""
    array = as_array(values, name)
    if not (array.dtype.isnative and (array.dtype.kind in "biu" or array.dtype in KERNEL_TYPES)):
        array = as_floats(array, name)
    if ranks and array.ndim not in ranks:
        wanted = " or ".join(f"{rank}d" for rank in ranks)
        raise ValueError(f"{name} has shape {array.shape}, but a {wanted} array is needed. Reshape it.")
    return frozen(array if array.flags.aligned else array.copy())


def _optional(values: Input, name: str) -> Array | None:
    return None if values is None else _numbers(values, name, 1)


def _whole(value: Any, name: str) -> int:
    if not isinstance(value, numbers.Integral) or abs(int(value)) >= 2**63:
        raise ValueError(f"{name} must be an integer; got {value!r}.")
    return int(value)


def _indices(values: Input, name: str) -> Array:
    array = _numbers(values, name, 1)
    if array.dtype.kind not in "iu":
        raise ValueError(f"X is malformed: {name} has dtype {array.dtype}. Give integers.")
    return packed(array, array.dtype if array.itemsize >= 4 else np.int64)


def _rows(X: Input) -> Any:
    if isinstance(X, np.ndarray):
        return _numbers(X, "X", 2)
    if isinstance(X, tuple):
        if len(X) != 4 or np.shape(X[3]) != (2,):
            raise ValueError("A tuple for X must be (data, indices, indptr, shape). Give rows as an array.")
        shape = tuple(_whole(side, "Each side of X's shape") for side in X[3])
        return _numbers(X[0], "data", 1), _indices(X[1], "indices"), _indices(X[2], "indptr"), shape
    table = as_table(X)
    rows = table.rows(0, table.shape[0])
    return tuple(rows) if isinstance(rows, Csr) else rows


def _changeable(array: Any, name: str) -> Floats:
    if not (
        isinstance(array, np.ndarray)
        and array.ndim == 1
        and array.dtype in KERNEL_TYPES
        and array.flags.writeable
        and array.flags.aligned
    ):
        raise ValueError(f"{name} is changed in place, so it must be a writable 1d NumPy array of floats.")
    return np.asarray(array)


@overload
def sigmoid(scores: float) -> float: ...
@overload
def sigmoid(scores: Array) -> Floats: ...
@compiled_as(checked.sigmoid)
def sigmoid(scores: Input) -> Any:
    """Return ``1 / (1 + exp(-scores))``, without overflow. Below -708 it may be 0; NaN gives NaN.

    Parameters
    ----------
    scores : number or array

    Returns
    -------
    float, or a new float64 array in the shape of ``scores``
    """
    array = _numbers(scores, "scores")
    return checked.sigmoid(array) if array.ndim else float(checked.sigmoid(array.reshape(1))[0])


@compiled_as(checked.linear_scores)
def linear_scores(X: Input, coef: Input, intercept: Input = 0.0) -> Floats:
    """Return ``X @ coef.T + intercept``. A score that is not finite is an error.

    Parameters
    ----------
    X : array of shape (n_samples, n_features), or CSR as ``(data, indices, indptr, shape)``
    coef : array of shape (n_features,) or (n_scores, n_features)
        For several scores, C order is the fast one with dense X, and Fortran order with CSR.
    intercept : number or array of shape (n_scores,), default=0.0

    Returns
    -------
    float64 array of shape (n_samples,) or (n_samples, n_scores)
    """
    b = _numbers(intercept, "intercept", 0, 1)
    return checked.linear_scores(_rows(X), _numbers(coef, "coef", 1, 2), b if b.ndim else float(b))


@compiled_as(checked.class_sums)
def class_sums(X: Input, y: Input, n_classes: int, sample_weight: Input = None) -> Floats:
    """Return the weighted sum of each class's rows: the counting pass of naive Bayes.

    Parameters
    ----------
    X : array of shape (n_samples, n_features), or CSR as ``(data, indices, indptr, shape)``
    y : array of shape (n_samples,)
        Class codes, from 0 to ``n_classes - 1``.
    n_classes : int
    sample_weight : array of shape (n_samples,), optional

    Returns
    -------
    float64 array of shape (n_classes, n_features)
    """
    weight = _optional(sample_weight, "sample_weight")
    return checked.class_sums(_rows(X), _numbers(y, "y", 1), _whole(n_classes, "n_classes"), weight)


@compiled_as(checked.confusion_counts)
def confusion_counts(y_true: Input, y_pred: Input, n_classes: int, sample_weight: Input = None) -> Floats:
    """Return the weight of each pair of classes, with the true class by row and the predicted by column.

    Parameters
    ----------
    y_true, y_pred : array of shape (n_samples,)
        Class codes, from 0 to ``n_classes - 1``.
    n_classes : int
    sample_weight : array of shape (n_samples,), optional

    Returns
    -------
    float64 array of shape (n_classes, n_classes)
    """
    return checked.confusion_counts(
        _numbers(y_true, "y_true", 1),
        _numbers(y_pred, "y_pred", 1),
        _whole(n_classes, "n_classes"),
        _optional(sample_weight, "sample_weight"),
    )


@compiled_as(checked.threshold_sweep)
def threshold_sweep(y_true: Input, y_score: Input, sample_weight: Input = None) -> Floats:
    """Return the weight of each class at or above each distinct score.

    Parameters
    ----------
    y_true : array of shape (n_samples,)
        1 for a positive row, and 0 or -1 for a negative one.
    y_score : array of shape (n_samples,)
        Finite scores, compared as float64. They are sorted first, unless they descend already.
    sample_weight : array of shape (n_samples,), optional
        A row of weight 0 gives no threshold.

    Returns
    -------
    float64 array of shape (3, n_thresholds)
        It unpacks as ``thresholds, tp, fp``. The thresholds descend, and the first point is (inf, 0, 0).
    """
    weight = _optional(sample_weight, "sample_weight")
    return checked.threshold_sweep(_numbers(y_true, "y_true", 1), _numbers(y_score, "y_score", 1), weight)


@compiled_as(checked.best_fbeta)
def best_fbeta(tp: Input, fp: Input, beta: float = 1.0) -> int:
    """Return the position of the point with the highest F-beta; of equal ones, the first after point 0.

    Parameters
    ----------
    tp, fp : array of shape (n_thresholds,)
        As `threshold_sweep` returns them.
    beta : float, default=1.0

    Returns
    -------
    int
    """
    return checked.best_fbeta(_numbers(tp, "tp", 1), _numbers(fp, "fp", 1), float(beta))


@compiled_as(checked.perceptron_sweep)
def perceptron_sweep(
    X: Input,
    y: Input,
    coef: Floats,
    intercept: Floats | None = None,
    order: Input = None,
    sample_weight: Input = None,
    rate: float = 1.0,
) -> int:
    """Run one epoch of the perceptron, changing ``coef`` and ``intercept`` in place.

    A row with the sign t is a mistake if ``t * (coef @ x + intercept) <= 0``. It then adds
    ``rate * weight * t * x`` to ``coef``. After an error, both arrays are as they were.

    Parameters
    ----------
    X : array of shape (n_samples, n_features), or CSR as ``(data, indices, indptr, shape)``
    y : array of shape (n_samples,)
        1 for a positive row, and 0 or -1 for a negative one.
    coef : float array of shape (n_features,)
    intercept : float array of shape (1,), optional
        Without it, the plane goes through the origin.
    order : integer array, optional
        The rows to visit, which may repeat. The default is all, in order.
    sample_weight : array of shape (n_samples,), optional
    rate : float, default=1.0

    Returns
    -------
    int
        The number of mistakes among the rows with any weight.
    """
    return checked.perceptron_sweep(
        _rows(X),
        _numbers(y, "y", 1),
        _changeable(coef, "coef"),
        None if intercept is None else _changeable(intercept, "intercept"),
        _optional(order, "order"),
        _optional(sample_weight, "sample_weight"),
        float(rate),
    )
