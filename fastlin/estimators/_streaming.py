"""Prediction on rows that are not in memory, and their score."""

import operator
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastlin._data.dask.parts import is_dask, lazy_rows
from fastlin._data.inputs import is_stream
from fastlin._data.streams.dataset import Dataset
from fastlin._data.streams.part_rows import require_labels, require_weight
from fastlin._data.streams.parts import Part, reduce_parts
from fastlin._data.streams.stream_set import as_parts
from fastlin._data.vectors import as_floats
from fastlin._runtime.warn import warn
from fastlin._text import some
from fastlin._types import Array, Input
from fastlin.estimators._columns import check_origin

Method = TypeVar("Method", bound=Callable[..., Any])


def by_parts(like: Callable[[Any], Array], stays_lazy: bool = False) -> Callable[[Method], Method]:
    """Let a method of rows take a stream. ``like(model)`` is its result for no rows, which Dask must know."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def dispatch(self: Any, X: Input, **options: Any) -> Any:
            if type(X) is np.ndarray or not is_stream(X):
                return method(self, X, **options) if options else method(self, X)
            if given := [name for name, value in options.items() if value is not None]:
                raise ValueError(f"{given[0]} needs X in memory. Predict one batch at a time instead.")
            check_is_fitted(self)
            check_origin(self, X)
            function = partial(_as_declared(type(self), method), self)
            if is_dask(X):
                return lazy_rows(function, X, like(self))
            if isinstance(X, Dataset):
                X = X._fitted_to(self)
                if stays_lazy:
                    return X.map(function)
                X = X._to_predict()
            pieces = reduce_parts(X, partial(_predicted, function), operator.iadd)
            return np.concatenate(pieces) if pieces else like(self)

        return cast(Method, dispatch)

    return decorate


def _as_declared(cls: type, method: Callable[..., Any]) -> Callable[..., Any]:
    """The decorated ``method``, which pickles by name. A subclass's override has run already, so skip it."""
    owner, _, name = method.__qualname__.rpartition(".")
    return getattr(next(base for base in reversed(cls.__mro__) if base.__qualname__ == owner), name)


def _predicted(function: Callable[[Any], Any], part: Part) -> list[Array]:
    result = function(part.X)
    return [result.toarray() if hasattr(result, "toarray") else result]


def accuracy(model: Any, X: Input, y: Input, sample_weight: Input) -> float:
    """Of ``model.predict(X)``, wherever the rows are."""
    from fastlin.metrics import accuracy_score

    if not is_stream(X):
        return accuracy_score(y, model.predict(X), sample_weight=sample_weight)
    check_is_fitted(model)
    check_origin(model, X)
    parts = as_parts(X._fitted_to(model) if isinstance(X, Dataset) else X, y, sample_weight)
    matrix = reduce_parts(parts, partial(_confusion, model))
    require_weight(matrix is not None)
    accuracy, known = matrix.accuracy(), set(model.classes_.tolist())
    if unseen := [label for label in matrix.classes.tolist() if label not in known]:
        listed, classes = (some(map(repr, labels)) for labels in (unseen, model.classes_.tolist()))
        warn(
            f"The model never saw the label{'s' * (len(unseen) > 1)} {listed}, so those rows count as "
            f"wrong. Its classes are {classes}."
        )
    return accuracy


def _confusion(model: Any, part: Part) -> Any:
    from fastlin.metrics import ConfusionMatrix

    if part.weight is not None and not as_floats(part.weight, "sample_weight").any():
        return None
    require_labels(part)
    return ConfusionMatrix().update(part.y, model.predict(part.X), part.weight)


def file_attributes(X: Input) -> dict[str, Any]:
    """What a model keeps of its training file, since a test file may not show it."""
    is_libsvm = isinstance(X, Dataset) and X._for_model is not None and X.detected["format"] == "libsvm"
    return {"zero_based_": X.detected["zero_based"]} if is_libsvm else {}
