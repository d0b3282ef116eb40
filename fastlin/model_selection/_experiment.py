"""Fitting a model on each split, by the cheapest route that gives what a fit on a copy would."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils import get_tags

from fastlin._data.classes import encode, label_column
from fastlin._data.columns.frames import eager
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.memory.table import Table
from fastlin._data.memory.views import copy_rows, covering_run, view_rows
from fastlin._data.streams.parts import count_rows
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_weights, frozen
from fastlin._runtime.blas import serial_blas
from fastlin._types import Floats, Input, Integers
from fastlin.estimators._linear import LinearClassifier
from fastlin.estimators._one_pass import OnePassClassifier
from fastlin.estimators._selection.scoring import Metric, call_scorer, is_engine_model, responses_of
from fastlin.estimators._selection.splits import Round, Split
from fastlin.estimators.generative.count_nb import BernoulliNB, ComplementNB, MultinomialNB
from fastlin.estimators.generative.gaussian_nb import GaussianNB
from fastlin.estimators.linear.logistic import LogisticRegression
from fastlin.estimators.linear.svm import LinearSVC
from fastlin.estimators.multiclass.one_vs_one import OneVsOneClassifier
from fastlin.estimators.multiclass.one_vs_rest import OneVsRestClassifier
from fastlin.model_selection._merging import complements, cut_by_group

# These keep a few numbers for each class and column, so a group for each fold and class costs nothing more
# while they stay in the cache. Scatter matrices and tables of categories are cheaper a fold at a time.
_BY_COLUMN = (BernoulliNB, ComplementNB, GaussianNB, MultinomialNB)
_MOST_GROUPED_VALUES = 1 << 16


class Experiment:
    """An estimator and checked data."""

    def __init__(self, estimator: Any, X: Input, y: Input, sample_weight: Input) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise ValueError(f"estimator must be an instance with a fit method; got {estimator!r}.")
        X = eager(X)
        self.estimator, self.X = estimator, X
        self.table: Table | None = None
        if is_engine_model(estimator) or _wraps_linear_model(estimator):
            estimator._check_parameters()
            self.table = (estimator._first_table if isinstance(estimator, OnePassClassifier) else as_table)(X)
            self.n_rows = self.table.shape[0]
        else:
            self.X = X.tocsr() if sp.issparse(X) else X
            self.n_rows = count_rows(X)
        self.labels = label_column(y, self.n_rows)
        self.classes, self.codes = encode(self.labels)
        self.weight = as_weights(sample_weight, self.n_rows)

    def models(self, splits: Round) -> Iterator[Any]:
        """A fitted model for each split."""
        if len(splits) == 1 or not self._merges():
            yield from map(self._fit, splits)
            return
        assert self.table is not None
        whole = TrainingSet(ResidentSource(self.table, self.codes, self.weight), self.classes)
        statistics = complements([split.test for split in splits], self._summarise)
        for split in splits:
            with serial_blas:
                model = self._solve(next(statistics), whole)
            yield self._fit(split) if model is None else model

    def scores(self, model: Any, split: Split, scorers: list[Any]) -> list[float]:
        test, weight = split.test, self._weights(split.test)
        if weight is not None and not weight.any():
            raise ValueError("A test set has only rows of weight 0. Drop those rows, or use fewer folds.")
        needs_copy = self.table is None or not all(isinstance(scorer, Metric) for scorer in scorers)
        copy = self._copy(test, split) if needs_copy else None
        rows, wanted = (copy, slice(None)) if self.table is None else covering_run(self.table, test)
        responses, codes = responses_of(model, rows, self.classes), self.codes[test]
        return [
            scorer(lambda response: responses(response)[wanted], codes, weight, len(self.classes))
            if isinstance(scorer, Metric)
            else call_scorer(scorer, model, copy, self.labels[test], weight)
            for scorer in scorers
        ]

    def _merges(self) -> bool:
        if self.table is None or not isinstance(self.estimator, OnePassClassifier) or len(self.classes) < 2:
            return False
        try:
            self.estimator._check_incremental()
        except ValueError:
            return False
        return True

    def _summarise(self, parts: list[Integers]) -> list[Any]:
        """The statistic of each part, reading each row once."""
        assert self.table is not None
        K, n_groups = len(self.classes), len(parts) * len(self.classes)
        if (
            type(self.estimator) not in _BY_COLUMN
            or n_groups * self.table.shape[1] > _MOST_GROUPED_VALUES
            or sum(map(len, parts)) < self.n_rows
        ):
            return [self._summarise_part(rows) for rows in parts]
        first_group = np.empty(self.n_rows, np.int32)
        for number, rows in enumerate(parts):
            first_group[rows] = number * K
        source = ResidentSource(self.table, frozen(first_group + self.codes), self.weight)
        return cut_by_group(self.estimator._summarise(TrainingSet(source, np.arange(n_groups))), len(parts))

    def _summarise_part(self, rows: Integers) -> Any:
        assert self.table is not None
        source = ResidentSource(view_rows(self.table, rows), frozen(self.codes[rows]), self._weights(rows))
        return self.estimator._summarise(TrainingSet(source, self.classes))

    def _solve(self, statistic: Any, whole: TrainingSet) -> Any:
        """None where a fit would differ from a merge: it drops an absent class, and refuses too few rows."""
        if not statistic.weight.all():
            return None
        model = clone(self.estimator)
        fitted = model._solved(statistic, self.classes, whole.source.table.names)
        return None if fitted.get("_unsolved_") else model._commit(whole, fitted)

    def _fit(self, split: Split) -> Any:
        model = clone(self.estimator)
        # A solver that takes many passes would gather a selection's rows again in each.
        if self.table is not None and type(model) in (LogisticRegression, LinearSVC):
            counts = split.train_counts(self.n_rows)
            if 2 * counts.sum() >= self.n_rows and np.bincount(self.codes, counts).all():
                return model.fit(
                    self.table, self.labels, counts if self.weight is None else counts * self.weight
                )
        rows = split.train_rows(self.n_rows)
        X = self._copy(rows, split) if self.table is None else view_rows(self.table, rows)
        options = {} if self.weight is None else {_weight_parameter(model): self.weight[rows]}
        model.fit(X, self.labels[rows], **options)
        return model

    def _weights(self, rows: Integers) -> Floats | None:
        return None if self.weight is None else frozen(self.weight[rows])

    def _copy(self, rows: Integers, split: Split) -> Any:
        X = copy_rows(self.X, rows)
        if hasattr(self.estimator, "__sklearn_tags__") and get_tags(self.estimator).input_tags.pairwise:
            # A precomputed kernel has a column for each row.
            return (X if sp.issparse(X) else np.asarray(X))[:, split.train_rows(self.n_rows)]
        return X


def _wraps_linear_model(model: Any) -> bool:
    """The multiclass wrappers hand a ``Table`` on to fastlin's linear models."""
    is_wrapper = type(model) in (OneVsOneClassifier, OneVsRestClassifier)
    return is_wrapper and isinstance(model.estimator, LinearClassifier) and is_engine_model(model.estimator)


def _weight_parameter(model: Any) -> str:
    """A Pipeline's weights go to its last step, unless scikit-learn's metadata routing directs them."""
    if hasattr(model, "steps") and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    return "sample_weight"
