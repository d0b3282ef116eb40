"""Models that are one mergeable statistic of their rows, and so have ``partial_fit`` and ``merge``."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from fastlin._data.classes import check_class_count, union
from fastlin._data.encoded import with_origin
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import Table
from fastlin._data.schema import joint_schema, schema_of
from fastlin._data.streams.part_rows import (
    Columns,
    checked_part,
    joint_classes,
    positions_among,
    require_weight,
)
from fastlin._data.streams.parts import Part, reduce_parts
from fastlin._data.streams.stream_set import as_parts
from fastlin._data.training_set import TrainingSet
from fastlin._runtime.blas import serial_blas
from fastlin._types import Array, Input
from fastlin.estimators._base import Classifier, Fitted
from fastlin.estimators._streaming import file_attributes


class OnePassClassifier(Classifier):
    """A model that is one statistic of its rows. A subclass supplies ``_summarise`` and ``_solve``.

    Beside ``update`` and ``merge``, the statistic has ``regrouped(positions, n_groups)``: a copy with that
    many classes, in which its class g has become class ``positions[g]``.
    """

    _statistic_: Any

    def partial_fit(self, X: Input, y: Input, classes: Input = None, sample_weight: Input = None) -> Self:
        """Add a batch of rows. Any batches, in any order, give the model of one ``fit`` on them all.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like of shape (n_classes,), optional
            Every label that will occur. The first call needs it.
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        self._check_parameters()
        self._check_incremental()
        table = self._table(X) if self.__sklearn_is_fitted__() else self._first_table(X)
        data = self._next_batch(table, y, classes, sample_weight)
        with serial_blas:
            statistic = self._summarise(data)
            if self.__sklearn_is_fitted__():
                statistic.merge(self._statistic_)
            return self._commit(data, self._solved(statistic, data.classes, data.source.names))

    def merge(self, other: Self) -> Self:
        """Add what another model has seen, as if this one had been fitted on the rows of both.

        Parameters
        ----------
        other : estimator
            A fitted model with the same type, parameters and columns; it is not changed. Its classes may
            differ: the result has those of both.

        Returns
        -------
        self
        """
        self._check_parameters()
        self._check_incremental()
        self._check_alike(other)
        classes = union(self.classes_, other.classes_)
        statistic, addition = (
            model._statistic_.regrouped(positions_among(classes, model.classes_), len(classes))
            for model in (self, other)
        )
        with serial_blas:
            statistic.merge(addition)
            schema = joint_schema(schema_of(self), schema_of(other))
            fitted = self._solved(statistic, classes, schema.names if schema else None)
        return self._replace_fit(fitted, classes, self.n_features_in_, schema)

    def _fit_stream(self, X: Input, y: Input, sample_weight: Input, **options: Any) -> Self:
        found = reduce_parts(as_parts(X, y, sample_weight), partial(_labelled_statistic, clone(self)))
        require_weight(0 if found is None else found.statistic.weight.sum())
        check_class_count(found.classes, found.n_rows, self._MOST_LONE_CLASSES)
        with serial_blas:
            fitted = self._solved_whole(found.statistic, found.classes, found.columns.names)
        fitted |= file_attributes(X)
        return self._replace_fit(
            fitted, found.classes, found.columns.count, with_origin(found.columns.schema, X)
        )

    def _table(self, X: Input) -> Table:
        """X in the form that a fitted model reads."""
        return as_table(X)

    def _first_table(self, X: Input) -> Table:
        return self._table(X)

    def _source(self, X: Input) -> ResidentSource:
        self._require_fitted()
        return super()._source(self._table(X))

    def _summarise(self, data: TrainingSet) -> Any:
        """A new statistic of these rows; raises if they are unfit."""
        raise NotImplementedError

    def _solve(self, statistic: Any, classes: Array, names: Array | None) -> Fitted:
        """The fitted attributes. Changes neither ``self`` nor the statistic; a class may have no weight."""
        raise NotImplementedError

    def _check_incremental(self) -> None:
        """Raise if the parameters ask for something that ``partial_fit`` and ``merge`` cannot do."""

    def _learn(self, data: TrainingSet) -> Fitted:
        return self._solved(self._summarise(data), data.classes, data.source.names)

    def _solved(self, statistic: Any, classes: Array, names: Array | None) -> Fitted:
        return self._solve(statistic, classes, names) | {"_statistic_": statistic}

    def _solved_whole(self, statistic: Any, classes: Array, names: Array | None) -> Fitted:
        """``_solved`` at the end of ``fit``, where too few rows are an error since no more will come."""
        return self._solved(statistic, classes, names)

    def _check_alike(self, other: Self) -> None:
        model = type(self).__name__
        if type(other) is not type(self):
            raise ValueError(
                f"A {model} can only be merged with another {model}; got {type(other).__name__}."
            )
        self._require_fitted()
        other._require_fitted()
        for name, value in self.get_params().items():
            if not _same(value, getattr(other, name)):
                raise ValueError(
                    f"Cannot merge models that differ in {name!r}: {value!r} and {getattr(other, name)!r}. "
                    "Fit both with the same parameters."
                )
        ours, theirs = _column_labels(self), _column_labels(other)
        if ours != theirs:
            pairs = (f"column {a!r} against {b!r}" for a, b in zip(ours, theirs, strict=False) if a != b)
            difference = next(pairs, f"{len(ours)} columns against {len(theirs)}")
            raise ValueError(
                f"Cannot merge models of different columns: {difference}. Fit both on the same columns."
            )


def _column_labels(model: Classifier) -> Sequence[Any]:
    """The columns' names, or else their numbers as a range: a list could be larger than a wide model."""
    return (
        list(model.feature_names_in_) if hasattr(model, "feature_names_in_") else range(model.n_features_in_)
    )


def _same(a: Any, b: Any) -> bool:
    return bool(np.array_equal(np.asarray(a, dtype=object), np.asarray(b, dtype=object)))


@dataclass
class _LabelledStatistic:
    """A one-pass model's statistic of a part, with the classes that it has met. So one read finds both."""

    statistic: Any
    classes: Array
    columns: Columns
    n_rows: int

    @serial_blas
    def merge(self, other: Self) -> None:
        classes = joint_classes(self, other)
        self.statistic, addition = (side._among(classes) for side in (self, other))
        self.classes, self.n_rows = classes, self.n_rows + other.n_rows
        self.statistic.merge(addition)

    def _among(self, classes: Array) -> Any:
        if len(classes) == len(self.classes):
            return self.statistic
        return self.statistic.regrouped(positions_among(classes, self.classes), len(classes))


@serial_blas
def _labelled_statistic(model: Any, part: Part) -> _LabelledStatistic | None:
    if (data := checked_part(part, model._first_table)) is None:
        return None
    source = data.source
    return _LabelledStatistic(model._summarise(data), data.classes, Columns.of(source.table), source.n_rows)
