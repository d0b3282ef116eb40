"""Compiling ahead of time, by running each model on small data of the shapes that take different routes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import get_tags

import fastlin
from fastlin._data.inputs import as_table
from fastlin._data.training_set import TrainingSet
from fastlin._kernels import cache
from fastlin._kernels.interpreter import compile_from_now_on
from fastlin._objective.block_preconditioner import BlockPreconditioner
from fastlin._objective.class_preconditioners import ClassPreconditioner
from fastlin._objective.compact_rows import CompactRows
from fastlin._objective.curvature import CurvatureSampler, Request, diagonal_terms
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.pair_hessian import PairHessian
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.warn import warn
from fastlin._solvers.batch_dual_cd import batch_dual_cd
from fastlin._solvers.dual_cd import dual_cd
from fastlin._solvers.dual_strips import StripEpochs
from fastlin._solvers.least_squares.problem import LeastSquares
from fastlin._solvers.least_squares.sketch import solve_by_sketch
from fastlin._solvers.path import walk_path
from fastlin._solvers.stopping import Start, Stopping
from fastlin._stats.sums import row_norms
from fastlin._types import Array
from fastlin.estimators.multiclass.stack import WeightStack, top_k

_SEEDED = {"max_iter": 2, "tol": None, "random_state": 0}
# The settings that lead a model to other kernels.
_SETTINGS: dict[str, list[dict[str, Any]]] = {
    "LogisticRegression": [{}, {"l1_ratio": 1, "C": 0.5}],
    "LogisticRegressionCV": [{"Cs": [0.1, 1.0], "cv": 2}],
    "LinearSVC": [{"C": 0.1}, {"C": 0.1, "loss": "hinge"}, {"C": 0.1, "penalty": "l1"}],
    "Perceptron": [_SEEDED, _SEEDED | {"penalty": "l1"}],
    "SGDClassifier": [_SEEDED | {"loss": "log_loss"}, _SEEDED | {"penalty": "l1", "early_stopping": True}],
    "RidgeClassifier": [{}],
    "RidgeClassifierCV": [{}, {"alphas": [1.0], "cv": 2}],
    "LinearDiscriminantAnalysis": [{}, {"solver": "lsqr", "shrinkage": "auto"}],
    "QuadraticDiscriminantAnalysis": [{"reg_param": 0.5}],
    "FisherDiscriminant": [{"shrinkage": 0.5}],
    "GaussianNB": [{}],
    "BernoulliNB": [{}],
    "MultinomialNB": [{}],
    "ComplementNB": [{}],
    "CategoricalNB": [{}],
    "NaiveBayes": [{}, {"kinds": "categorical"}],
    "TableClassifier": [{}],
}
_METHODS = ("predict", "predict_proba", "decision_function", "transform")
# Rows, columns and the share of entries that are not zero: tiny, tall, middling and wide.
_SHAPES = ((60, 3, 0.9), (20_000, 12, 0.5), (600, 120, 0.1), (60, 3_000, 0.02))
# These are slow on wide data, and need no other kernels for it.
_NARROW, _MOST_NARROW_COLUMNS = ("QuadraticDiscriminantAnalysis", "NaiveBayes", "TableClassifier"), 200
_CONVEX = {"LogisticRegression", "LogisticRegressionCV", "LinearSVC"}
_RIDGE = {"RidgeClassifier", "RidgeClassifierCV"}
_DTYPES = ("float64", "float32")
_FORMATS = ("dense", "csr", "csr64")


def warmup(
    models: Any = None,
    *,
    dtypes: Any = _DTYPES,
    formats: Any = ("dense", "csr"),
    n_classes: Any = (2, 3),
) -> Path | None:
    """Compile kernels now and store them, so that later calls and later processes need not.

    With an empty cache the defaults take minutes. Each argument is one value or several.

    Parameters
    ----------
    models : str, estimator class or "metrics", optional
        The models whose fits and predictions to compile; by default all of them, and the metrics. For
        ``OneVsRestClassifier`` and the other wrappers, name the model inside.
    dtypes : {"float64", "float32"}, default=("float64", "float32")
        The type of X. Integers and bools are read as float64.
    formats : {"dense", "csr", "csr64"}, default=("dense", "csr")
        "dense" includes data frames, "csr" is any sparse matrix with 32-bit indices, and "csr64" any with
        64-bit indices.
    n_classes : int, default=(2, 3)
        Any number above 2 stands for all of them.

    Returns
    -------
    pathlib.Path or None
        The folder that holds the kernels. None, with a warning, if they could not be stored.
    """
    choices = (*_SETTINGS, "metrics")
    names = _chosen("models", choices if models is None else models, choices, _model_name)
    dtypes = _chosen("dtypes", dtypes, _DTYPES, lambda dtype: np.dtype(dtype).name)
    formats = _chosen("formats", formats, _FORMATS, str)
    n_classes = _chosen("n_classes", n_classes, (2, 3), lambda count: min(count, 3))
    compile_from_now_on()
    for shape, count, dtype in product(_SHAPES, n_classes, dtypes):
        values, y = _sample(shape, count)
        forms = [_stored(values.astype(dtype), form) for form in formats]
        for X in chain.from_iterable(map(_variants, forms)):
            for model in _models(names, X):
                # A model may meet another format, and a single row takes a route of its own.
                _predict(model.fit(X, y), [X, *(form[:n] for form in forms for n in (1, 50))])
            if _CONVEX.intersection(names) and X.shape[1] <= _MOST_NARROW_COLUMNS:
                _run_preconditioners(X, y)
                if count > 2 and not sp.issparse(X):
                    _run_many_classes(X, y)
            if _RIDGE.intersection(names) and not sp.issparse(X) and X.shape[1] <= _MOST_NARROW_COLUMNS:
                _run_sketch(X, y)
            if _CONVEX.intersection(names) and shape == _SHAPES[0]:
                _run_batch(X, y)
            if _CONVEX.intersection(names) and shape == _SHAPES[-1]:
                _run_l1_path(X, y)
            if names != ["metrics"] and shape == _SHAPES[0]:
                _run_stack(X)
    if "TableClassifier" in names:
        _run_search()
    if "metrics" in names:
        _run_metrics()
    if cache.unsaved:
        warn(
            f"The kernels could not be stored in {cache.cache_folder() or 'any folder'}, so the next process "
            "will compile them again. Set FASTLIN_CACHE_DIR to a folder that can be written."
        )
        return None
    return cache.cache_folder()


def _model_name(model: Any) -> str:
    return model if isinstance(model, str) else (model if isinstance(model, type) else type(model)).__name__


def _chosen(parameter: str, given: Any, choices: tuple, standard: Callable[[Any], Any]) -> list[Any]:
    chosen = []
    for value in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        try:
            chosen.append(choices[choices.index(standard(value))])
        except (TypeError, ValueError):
            raise ValueError(f"{parameter} must be one or more of {choices}; got {value!r}.") from None
    return list(dict.fromkeys(chosen))


def _sample(shape: tuple[int, int, float], n_classes: int) -> tuple[Array, Array]:
    """Small counts, which every model accepts, in classes that overlap."""
    (n, d, density), random = shape, np.random.default_rng(0)
    y = np.arange(n) % n_classes
    X = random.integers(1, 4, (n, d)) * (random.random((n, d)) < density)
    X[:, 0] += y
    return X, y


def _stored(X: Array, form: str) -> Any:
    if form == "dense":
        return X
    matrix, width = sp.csr_array(X), np.int64 if form == "csr64" else np.int32
    matrix.indices, matrix.indptr = matrix.indices.astype(width), matrix.indptr.astype(width)
    return matrix


def _variants(X: Any) -> Iterator[Any]:
    """X, and the same numbers in the order that needs a kernel to tidy it."""
    yield X
    if sp.issparse(X):
        flipped = X[:, ::-1].sorted_indices()
        flipped.indices = (X.shape[1] - 1 - flipped.indices).astype(X.indices.dtype)
        flipped.indptr, flipped.has_sorted_indices = X.indptr, False
        yield flipped
    else:
        yield np.asfortranarray(X)


def _models(names: list[str], X: Any) -> Iterator[Any]:
    for name in names:
        if name not in _NARROW or X.shape[1] <= _MOST_NARROW_COLUMNS:
            models = (getattr(fastlin, name)(**setting) for setting in _SETTINGS.get(name, ()))
            yield from (model for model in models if _reads(model, X))


def _reads(model: Any, X: Any) -> bool:
    return not sp.issparse(X) or get_tags(model).input_tags.sparse


def _predict(model: Any, forms: list[Any]) -> None:
    for X, method in product(forms, _METHODS):
        if hasattr(model, method) and _reads(model, X):
            getattr(model, method)(X)


@serial_blas
def _run_preconditioners(X: Any, y: Array) -> None:
    """A fit picks among these by their cost, and so needs some of them only on large data."""
    data = TrainingSet.of(X, y, None)
    problem = Problem(data.source, data.class_totals, LOGISTIC, Penalty(l2=1.0))
    theta = np.full(problem.layout.size, 0.01)
    sampler = CurvatureSampler(problem)
    for precision in (np.float64, np.float32):
        sampler.terms(Request(theta, by_pair=False), len(y) // 2, precision, seed=0)
    diagonal_terms(problem, theta, 0.0)
    if problem.layout.n_scores == 1:
        rows = CompactRows(problem)
        rows.evaluate(v := rows.to_places(theta))
        (block := BlockPreconditioner(rows, 0)).build(rows.moments(), rows.strengths(1.0), 0.0)
        block.solve(v)
    dual_cd(problem, Start(), Stopping(1e-4, 1))
    if problem.layout.n_scores == 1 and sp.issparse(X):
        strips, (W, b) = StripEpochs(problem, 8, 0.0, X.indices), problem.layout.split(theta)
        strips.sweep(
            next(problem.resident.walk(0)), ((1.0, 1.0), strips.norms, *np.zeros((2, len(y)))), W[0], b
        )


@serial_blas
@np.errstate(all="ignore")
def _run_many_classes(X: Array, y: Array) -> None:
    """The kernels that only many classes on dense rows reach."""
    data = TrainingSet.of(X, y, None)
    problem = Problem(data.source, data.class_totals, LOGISTIC, Penalty(l2=1.0))
    hessian, theta = PairHessian(problem), np.zeros(problem.layout.size)
    for is_exact in (False, True):
        hessian.advance(theta, 1.0, 0.0, is_exact)
    hessian.dot(theta.astype(np.float32))
    for products in (1, 1e9):
        preconditioner = ClassPreconditioner(hessian, 0)
        preconditioner.refresh(1.0, products)
        preconditioner.solve(theta.astype(np.float32))


@serial_blas
def _run_sketch(X: Array, y: Array) -> None:
    """Ridge samples its rows only on large data."""
    data, alpha = TrainingSet.of(X, y, None), np.ones(1)
    problem = LeastSquares(data.source, np.eye(len(data.classes), 1), data.class_totals, alpha[None])
    solve_by_sketch(problem, alpha, len(y) // 2, tol=1.0, max_iter=1)


def _run_batch(X: Any, y: Array) -> None:
    """Labels are fitted together only on large data."""
    data = TrainingSet.of(X, y > 0, None)
    problem = Problem(data.source, data.class_totals, LOGISTIC, Penalty(l2=1.0))
    with np.errstate(all="ignore"):
        for tol in (1.0, 0.0):  # Each has its own precision.
            batch_dual_cd([problem], row_norms(data.source), Stopping(tol, 1))


def _run_l1_path(X: Any, y: Array) -> None:
    """Only a path checks several points in one pass, and keeps a matrix for its held columns."""
    data = TrainingSet.of(X, y > 0, None)
    penalties = [Penalty(l1=strength) for strength in np.geomspace(20, 2, 10).tolist()]
    list(
        walk_path(
            Problem(data.source, data.class_totals, LOGISTIC, penalties[0]), penalties, Stopping(1e-4, 9)
        )
    )


def _run_stack(X: Any) -> None:
    """One-vs-rest's predictions, from dense and from sparse weights."""
    model = fastlin.LinearSVC()
    for W in (np.ones((1, X.shape[1])), sp.csr_matrix(np.ones((1, X.shape[1])))):
        model.coef_, model.intercept_ = W, 0.0
        stack = WeightStack.of([model])
        assert stack is not None
        stack.by_runs(as_table(X), lambda scores: top_k(scores, 1))


def _run_search() -> None:
    """A cross is tried only where one would pay."""
    X = np.random.default_rng(0).integers(3, size=(300, 2))
    fastlin.TableClassifier().fit(X, X.sum(axis=1) % 2)


def _run_metrics() -> None:
    y, score = np.arange(20) % 2, np.arange(20.0)
    ranking = fastlin.metrics.Ranking(y, score)
    ranking.precision_recall_curve(drop_intermediate=True)
    ranking.roc_curve()
    ranking.ks()
    ranking.best_fbeta()
    ranking.lowest_cost([[0, 1], [1, 0]])
    ranking.best_recall(0.5)
    ranking.best_precision(0.5)
    ranking.bootstrap(n_resamples=10, random_state=0)
