"""The compiled side of ``fastlin.backend``: kernels that check their arguments, then call ours.

A user's ``@njit`` code calls these directly, with arrays of any type and layout. Their parameters are
public, and ``fastlin/backend/_kernels.py`` documents them.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import intrinsic, overload

from fastlin._kernels import counts, links, sgd, sweeps
from fastlin._kernels.elementary import exp_nonpositive
from fastlin._kernels.jit import inline, kernel, strict_kernel
from fastlin._kernels.losses import PERCEPTRON
from fastlin._kernels.rows import Csr, Rows
from fastlin._types import Array, Floats

Wrapper = TypeVar("Wrapper", bound=Callable[..., Any])


def compiled_as(compiled: Callable[..., Any]) -> Callable[[Wrapper], Wrapper]:
    """Make compiled code that calls the decorated Python function call ``compiled`` instead."""

    def mark(wrapper: Wrapper) -> Wrapper:
        # Numba then types the wrapper as the kernel. Unlike an overload, that keeps the disk cache. With the
        # JIT off the attribute is absent.
        wrapper._numba_type_ = getattr(compiled, "_numba_type_", None)  # type: ignore[attr-defined]
        return wrapper

    return mark


def _by_rank(complaint: str, bodies: dict[int, Callable[..., Any]]) -> Callable[..., Any]:
    """One function of several bodies, chosen by its first argument's dimensions; 0 for all but arrays."""

    def primitive(first: Any, *rest: Any) -> Any:  # Runs only with the JIT off.
        return bodies[getattr(first, "ndim", 0)](first, *rest)

    def choose(*arguments: Any) -> Any:
        rank = getattr(arguments[0], "ndim", 0)
        if rank not in bodies or isinstance(getattr(arguments[0], "dtype", None), types.Complex):
            raise TypingError(complaint)
        return bodies[rank]

    overload(primitive, strict=False)(choose)
    return primitive


def _frozen(array: Array) -> Array:
    """Typed as read-only, so that a call finds the machine code that the estimators use."""
    return array


@intrinsic
def _retyped(typing_context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, array, arguments[0])
        return arguments[0]

    return array.copy(readonly=True)(array), emit


overload(_frozen, strict=False)(lambda array: lambda array: _retyped(array))


def _unsigned(indices: Array) -> Array:
    """A view in which a negative index is huge, so that one comparison checks both bounds."""
    return indices.view(f"u{indices.itemsize}")


@overload(_unsigned, strict=False)
def _compiled_unsigned(indices: Any) -> Any:
    if indices.ndim != 1 or indices.dtype not in (types.int32, types.int64, types.uint32, types.uint64):
        raise TypingError("indices and indptr must be vectors of 32- or 64-bit integers.")
    unsigned = np.uint32 if indices.dtype.bitwidth == 32 else np.uint64
    return lambda indices: _frozen(np.ascontiguousarray(indices).view(unsigned))


def _holds(letters: str, kind: type) -> Callable[[Array], bool]:
    """A test of an array's type, as NumPy spells it and as Numba does."""

    def holds(array: Array) -> bool:
        return array.dtype.kind in letters

    def choose(array: Any) -> Any:
        return (lambda array: True) if isinstance(array.dtype, kind) else (lambda array: False)

    overload(holds, strict=False)(choose)
    return holds


_holds_floats, _holds_integers = _holds("f", types.Float), _holds("iu", types.Integer)
_vector = _by_rank("Expected a 1d array of real numbers.", {1: lambda values: values})


def _dense_rows(X: Array) -> Rows:
    if X.shape[1] == 0:
        raise ValueError("X has no columns. Give it at least one.")
    return _frozen(X)


def _sparse_rows(X: Any) -> Rows:
    data, indices, indptr, shape = X
    rows, columns = shape
    n, d, indices, indptr = np.int64(rows), np.int64(columns), _unsigned(indices), _unsigned(indptr)
    if n < 0 or d < 1 or len(indptr) != n + 1:
        raise ValueError("X is malformed: its shape needs a column, and one row less than indptr has items.")
    is_bad = np.uint64(indptr[n]) > np.uint64(min(len(_vector(data)), len(indices)))
    for i in range(n):
        is_bad |= indptr[i + 1] < indptr[i]
    if is_bad:
        raise ValueError("X is malformed: indptr must rise, and stay within data and indices.")
    used = indices[indptr[0] : indptr[n]]
    if len(used):
        greatest = used[0]
        for p in range(len(used)):
            greatest = max(greatest, used[p])
        if np.uint64(greatest) >= np.uint64(d):
            raise ValueError("X is malformed: an index lies outside its columns. Check its shape.")
    return Csr(_frozen(data), indices, indptr, (int(n), int(d)))


_rows = _by_rank(
    "X must be a 2d array, or a tuple (data, indices, indptr, shape).", {0: _sparse_rows, 2: _dense_rows}
)


def _unit_weights(absent: Any, n: int) -> Floats:
    if absent is not None:
        raise ValueError("sample_weight must be None, or an array with one weight for each row.")
    return _frozen(np.ones(n))


def _given_weights(given: Array, n: int) -> Floats:
    if len(given) != n:
        raise ValueError("sample_weight must have one weight for each row.")
    weight = np.empty(n)
    for i in range(n):
        weight[i] = given[i]
        if not 0 <= weight[i] < np.inf:
            raise ValueError("sample_weight must hold finite weights of 0 or more.")
    return _frozen(weight)


_weights = _by_rank("sample_weight must be None or a 1d array.", {0: _unit_weights, 1: _given_weights})


@kernel
def _codes(y: Array, n: int, lowest: int, n_classes: int, complaint: str) -> Array:
    """Whole numbers from ``lowest`` to ``n_classes - 1``, with those below 0 as 0."""
    if len(y) != n:
        raise ValueError("Found inconsistent numbers of samples. Give one label for each row.")
    if not 0 < n_classes < 2**31:
        raise ValueError("n_classes must be from 1 to 2**31 - 1.")
    codes = np.empty(n, np.int32)
    for i in range(n):
        label = np.float64(y[i])
        if not (lowest <= label < n_classes and label == np.floor(label)):
            raise ValueError(complaint)
        codes[i] = max(int(label), 0)
    return _frozen(codes)


_NOT_CODES = "Labels must be whole numbers from 0 to n_classes - 1. Encode them with np.unique."
_NOT_BINARY = "y must be 1 for a positive row, and 0 or -1 for a negative one."


@inline
def _sigmoid(z: float) -> float:
    e = exp_nonpositive(-abs(z))
    return (1.0 if z >= 0 else e) / (1.0 + e)


@kernel
def _fill_sigmoids(scores: Array, out: Floats) -> None:
    for i in range(len(scores)):
        out[i] = _sigmoid(np.float64(scores[i]))


def _sigmoid_of_array(scores: Array) -> Floats:
    out = np.empty(scores.shape)
    _fill_sigmoids(_frozen(scores.ravel()), out.ravel())
    return out


_any_sigmoid = _by_rank(
    "scores must be a real number or an array of them.",
    {rank: _sigmoid_of_array if rank else lambda score: _sigmoid(np.float64(score)) for rank in range(65)},
)


@kernel
def sigmoid(scores: Any) -> Any:
    return _any_sigmoid(scores)


def _listed_biases(intercept: Array, n_scores: int) -> Floats:
    if len(intercept) != n_scores:
        raise ValueError("intercept must be a number, or have one for each row of coef.")
    return intercept.astype(np.float64)


_biases = _by_rank(
    "intercept must be a number or a 1d array.",
    {0: lambda intercept, n_scores: np.full(n_scores, np.float64(intercept)), 1: _listed_biases},
)


def _score_matrix(coef: Array, intercept: Any, X: Rows) -> Floats:
    if coef.shape[1] != X.shape[1] or len(coef) == 0:
        raise ValueError("coef must have one weight for each column of X, in one row or more.")
    out = np.empty((X.shape[0], len(coef)))
    W, b = np.asarray(coef, np.float64), _biases(intercept, len(coef))
    if not links.predict_linear(X, W, b, links.SCORES, out):
        raise ValueError("A score is not finite. Check X, coef and intercept for NaN and huge values.")
    return out


def _score_vector(coef: Array, intercept: Any, X: Rows) -> Floats:
    return _scores(np.ascontiguousarray(coef).reshape((1, len(coef))), intercept, X).ravel()


_scores = _by_rank("coef must be a 1d or 2d array.", {1: _score_vector, 2: _score_matrix})


@kernel
def linear_scores(X: Any, coef: Array, intercept: Any = 0.0) -> Floats:
    return _scores(coef, intercept, _rows(X))


@kernel
def class_sums(X: Any, y: Array, n_classes: int, sample_weight: Array | None = None) -> Floats:
    rows = _rows(X)
    n, d = rows.shape
    codes, weight = _codes(_vector(y), n, 0, n_classes, _NOT_CODES), _weights(sample_weight, n)
    sums = np.zeros((n_classes, d))
    counts.sum_by_class(rows, codes, weight, np.inf, np.zeros(n_classes), sums)
    is_finite, flat = True, sums.ravel()
    for p in range(len(flat)):
        is_finite &= abs(flat[p]) < np.inf
    if not is_finite:
        raise ValueError("A sum is not finite. Check X for NaN and huge values.")
    return sums


@strict_kernel
def confusion_counts(
    y_true: Array, y_pred: Array, n_classes: int, sample_weight: Array | None = None
) -> Floats:
    n = len(_vector(y_true))
    true = _codes(y_true, n, 0, n_classes, _NOT_CODES)
    predicted = _codes(_vector(y_pred), n, 0, n_classes, _NOT_CODES)
    weight, table = _weights(sample_weight, n), np.zeros((n_classes, n_classes))
    for i in range(n):
        table[true[i], predicted[i]] += weight[i]
    return table


@strict_kernel
def _sweep_scores(positive: Array, scores: Floats, weight: Floats) -> Floats:
    n, is_descending = len(scores), True
    for i in range(n):
        if not abs(scores[i]) < np.inf:
            raise ValueError("y_score contains NaN or infinity. Replace it, or drop those rows.")
        is_descending &= scores[i] <= scores[max(i - 1, 0)]
    # Numba's default quicksort is slow on many ties; a merge sort has no bad case.
    ascending = np.empty(0, np.intp) if is_descending else np.argsort(scores, kind="mergesort")
    points = np.empty((3, n + 1))
    points[0, 0], points[1, 0], points[2, 0] = np.inf, 0.0, 0.0
    last, tp, fp = 0, 0.0, 0.0
    for rank in range(n):
        i = rank if is_descending else ascending[n - 1 - rank]
        if weight[i] > 0:
            last += scores[i] != points[0, last]
            tp += weight[i] * positive[i]
            fp += weight[i] * (1 - positive[i])
            points[0, last], points[1, last], points[2, last] = scores[i], tp, fp
    return points if last == n else points[:, : last + 1].copy()


@kernel
def threshold_sweep(y_true: Array, y_score: Array, sample_weight: Array | None = None) -> Floats:
    scores = _frozen(np.ascontiguousarray(np.asarray(_vector(y_score), np.float64)))
    n = len(scores)
    return _sweep_scores(_codes(_vector(y_true), n, -1, 2, _NOT_BINARY), scores, _weights(sample_weight, n))


@kernel
def best_fbeta(tp: Array, fp: Array, beta: float = 1.0) -> int:
    if len(_vector(tp)) != len(_vector(fp)) or len(tp) < 2:
        raise ValueError("tp and fp must have the same length, of 2 or more, as threshold_sweep gives them.")
    if not 0 <= beta < np.inf:
        raise ValueError("beta must be a finite number of 0 or more.")
    return sweeps.best_fbeta(tp, fp, np.float64(beta) ** 2)


def _natural_order(absent: Any, n: int) -> Array:
    if absent is not None:
        raise ValueError("order must be None, or an array of row numbers.")
    return _frozen(np.arange(n))


def _given_order(given: Array, n: int) -> Array:
    if not _holds_integers(given):
        raise ValueError("order must hold row numbers as integers. For a mask, use np.flatnonzero.")
    order = np.empty(len(given), np.intp)
    for p in range(len(given)):
        order[p] = given[p]
        if not 0 <= order[p] < n:
            raise ValueError("order must hold row numbers, from 0 to one less than the rows of X.")
    return _frozen(order)


_order = _by_rank("order must be None or a 1d array.", {0: _natural_order, 1: _given_order})


@kernel
def perceptron_sweep(
    X: Any,
    y: Array,
    coef: Floats,
    intercept: Floats | None = None,
    order: Array | None = None,
    sample_weight: Array | None = None,
    rate: float = 1.0,
) -> int:
    rows = _rows(X)
    n, d = rows.shape
    if len(_vector(coef)) != d or not _holds_floats(coef):
        raise ValueError("coef must be an array of floats, with one for each column of X.")
    if not 0 < rate < np.inf:
        raise ValueError("rate must be a finite number above 0.")
    # The steps work on copies, so that an error leaves the caller's model whole.
    V, state, unused = np.empty((1, d)), np.zeros((1, sgd.STATE_WIDTH)), np.empty((0, 0))
    for j in range(d):
        V[0, j] = coef[j]
    state[0, sgd.POSITIVE] = state[0, sgd.POSITIVE_FACTOR] = state[0, sgd.NEGATIVE_FACTOR] = 1.0
    state[0, sgd.SCALE], state[0, sgd.RATE] = 1.0, rate
    if intercept is not None:
        if len(_vector(intercept)) != 1 or not _holds_floats(intercept):
            raise ValueError("intercept must be None, or an array of one float.")
        state[0, sgd.BIAS] = intercept[0]
    rule = sgd.Rule(PERCEPTRON, sgd.CONSTANT, intercept is not None, 0.0, 0.0, 0.0, 0.0, 0.0, np.inf)
    codes, weight = _codes(_vector(y), n, -1, 2, _NOT_BINARY), _weights(sample_weight, n)
    only = np.zeros(1, np.intp)
    if not sgd.take_steps(rows, codes, weight, _order(order, n), 1.0, rule, only, V, unused, unused, state):
        raise ValueError("A score is not finite. Check X, coef and intercept for NaN and huge values.")
    for j in range(d):
        coef[j] = V[0, j]
    if intercept is not None:
        intercept[0] = state[0, sgd.BIAS]
    return int(state[0, sgd.MISTAKES])
