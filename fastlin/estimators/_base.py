"""What all classifiers share: the order of a fit, the checks before a prediction, and its forms."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError

from fastlin._data.classes import check_class_count, classes_of_batches
from fastlin._data.encoded import with_origin
from fastlin._data.inputs import as_table, is_stream
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import Table
from fastlin._data.schema import Schema
from fastlin._data.streams.stream_set import StreamSet, stream_set
from fastlin._data.tags import is_tagged_dataset
from fastlin._data.training_set import TrainingSet
from fastlin._kernels.links import BEST, LOG_PROBABILITIES, PROBABILITIES
from fastlin._runtime.blas import serial_blas
from fastlin._types import Array, Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._columns import check_table, continued_schema, schema_attributes
from fastlin.estimators._storable import Storable
from fastlin.estimators._streaming import accuracy, by_parts, file_attributes

# The attributes that a fit produces, by name.
Fitted = dict[str, Any]


class Classifier(ClassifierMixin, Storable):
    """A subclass supplies ``_check_parameters``, ``_learn`` and ``_predict``."""

    classes_: Array
    n_features_in_: int
    # The most classes that a fit takes if they have under two rows each.
    _MOST_LONE_CLASSES = 5_000

    def fit(self, X: Input, y: Input = None, sample_weight: Input = None) -> Self:
        """Fit the model. If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
            It may be a Dask collection. A `Dataset` holds its own labels and weights.
        y : array-like of shape (n_samples,)
            Integers, strings, bools or categoricals.
        sample_weight : array-like of shape (n_samples,), optional
            Weights of zero or more.

        Returns
        -------
        self
        """
        self._check_parameters()
        if is_stream(X):
            return self._fit_stream(X, y, sample_weight)
        return self._fit(self._training_set(self._first_table(X), y, sample_weight))

    @by_parts(shapes.labels)
    def predict(self, X: Input) -> Array:
        """Return the class with the greatest score for each row; a tie goes to the first in ``classes_``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        best = self._predict(X, BEST)
        return self.classes_[best[:, 0].astype(np.intp)]

    def score(self, X: Input, y: Input = None, sample_weight: Input = None) -> float:
        """Return the accuracy of ``predict(X)`` against ``y``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Left out if X is a `Dataset`.
        sample_weight : array-like of shape (n_samples,), optional
        """
        return accuracy(self, X, y, sample_weight)

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _learn(self, data: TrainingSet) -> Fitted:
        """The fitted attributes. Changes nothing on ``self``, so that an error loses nothing."""
        raise NotImplementedError

    def _predict(self, X: Input, link: int) -> Floats:
        """One of the links in ``_kernels.links``, with a row for each row of X."""
        raise NotImplementedError

    def _training_set(self, X: Input, y: Input, sample_weight: Input) -> TrainingSet:
        data = TrainingSet.of(X, y, sample_weight)
        check_class_count(data.classes, data.source.n_rows, self._MOST_LONE_CLASSES)
        return data

    def _fit(self, data: TrainingSet) -> Self:
        with serial_blas:
            return self._commit(data, self._learn(data))

    def _fit_stream(self, X: Input, y: Input, sample_weight: Input, **options: Any) -> Self:
        with self._stream_set(X, y, sample_weight) as data, serial_blas:
            data.source.schema = with_origin(data.source.schema, X)
            fitted = self._learn(data, **options)
        return self._commit(data, fitted | file_attributes(X))

    @contextmanager
    def _stream_set(self, X: Input, y: Input, sample_weight: Input) -> Iterator[StreamSet]:
        self._check_streamable()
        if is_tagged_dataset(X):
            raise ValueError(
                f"These rows have several labels. Fit OneVsRestClassifier({type(self).__name__}())."
            )
        with stream_set(X, y, sample_weight, bool(getattr(self, "verbose", False))) as data:
            check_class_count(data.classes, data.source.n_rows, self._MOST_LONE_CLASSES)
            yield data

    def _check_streamable(self) -> None:
        """Raise if the parameters ask for a solver that needs all rows in memory."""

    def _first_table(self, X: Input) -> Table:
        """X in the form that a model reads when it starts afresh."""
        return as_table(X)

    def _commit(self, data: TrainingSet, fitted: Fitted) -> Self:
        return self._replace_fit(fitted, data.classes, data.source.n_columns, data.source.schema)

    def _replace_fit(self, fitted: Fitted, classes: Array, n_columns: int, schema: Schema | None) -> Self:
        fitted = fitted | {"classes_": classes, "n_features_in_": n_columns}
        return self._replace_fitted(fitted | schema_attributes(schema))

    def _next_batch(self, X: Input, y: Input, classes: Input, sample_weight: Input) -> TrainingSet:
        """The data of a ``partial_fit`` call, checked against what earlier calls saw."""
        known = classes_of_batches(classes, getattr(self, "classes_", None))
        if not self.__sklearn_is_fitted__():
            return TrainingSet.of(X, y, sample_weight, known)
        table = self._later_table(X)
        table.schema = continued_schema(self, table)
        return TrainingSet.of(table, y, sample_weight, known)

    def _later_table(self, X: Input) -> Table:
        """X in the form that a fitted model learns more from."""
        return self._source(X).table

    def _source(self, X: Input) -> ResidentSource:
        """Rows to predict, checked against the columns of the fit."""
        self._require_fitted()
        table = as_table(X)
        check_table(self, table)
        return ResidentSource(table)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class ProbabilisticClassifier(Classifier):
    """A classifier whose scores are log-probabilities, up to a constant for each row."""

    @by_parts(shapes.per_class)
    def predict_proba(self, X: Input) -> Floats:
        """Return probabilities of shape (n_samples, n_classes), in the order of ``classes_``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        return self._predict(X, PROBABILITIES)

    @by_parts(shapes.per_class)
    def predict_log_proba(self, X: Input) -> Floats:
        """Return the logarithm of ``predict_proba(X)``, finite even where that underflows to 0.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        return self._predict(X, LOG_PROBABILITIES)
