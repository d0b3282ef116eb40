"""What the ridge classifiers share: targets of +1 and -1, for one label to a row or for several."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from fastlin._data.inputs import is_stream
from fastlin._data.label_sets import as_indicators, encode_sets
from fastlin._data.training_set import TrainingSet
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.memory import require_room_for_table
from fastlin._solvers.least_squares.problem import RidgeFit
from fastlin._types import Array, Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import Fitted
from fastlin.estimators._linear import LinearClassifier
from fastlin.estimators._parameters import invalid
from fastlin.estimators._streaming import by_parts


class LeastSquaresClassifier(LinearClassifier):
    """A subclass supplies ``_check_parameters`` and ``_solve``, and its ``fit`` calls ``_fit_labels``."""

    class_weight: Any
    fit_intercept: bool
    # How multilabel y was stored, as an empty matrix; None for one label to a row.
    _label_form_: Any = None

    @by_parts(shapes.labels)
    def predict(self, X: Input) -> Array:
        """Return the class with the greatest score; after multilabel y, a 1 for each positive score.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        if self._label_form_ is None:
            return super().predict(X)
        indicators = (self.decision_function(X) > 0).astype(np.int64)
        return sp.csr_matrix(indicators) if sp.issparse(self._label_form_) else indicators

    def score(self, X: Input, y: Input = None, sample_weight: Input = None) -> float:
        """Return the accuracy of ``predict(X)``; a multilabel row counts only if all its labels are right.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Left out if X is a `Dataset`.
        sample_weight : array-like of shape (n_samples,), optional
        """
        if self._label_form_ is None:
            return super().score(X, y, sample_weight)
        from fastlin.metrics import accuracy_score

        truth, guess = as_indicators(y), self.decision_function(X) > 0
        if truth is None or truth.shape != guess.shape:
            raise ValueError(f"y must have shape {guess.shape}: a 0 or 1 for each row and label of the fit.")
        return accuracy_score(truth, guess, sample_weight=sample_weight)

    def _fit_labels(self, X: Input, y: Input, sample_weight: Input, **options: Any) -> Self:
        """``options`` go to ``_solve``."""
        self._check_parameters()
        if is_stream(X):
            return self._fit_stream(X, y, sample_weight, **options)
        if (indicators := as_indicators(y)) is None:
            data = self._training_set(X, y, sample_weight)
            with serial_blas:
                return self._commit(data, self._learn(data, **options))
        sets, codes = encode_sets(indicators)
        data = TrainingSet.of(X, codes, sample_weight)
        data = data.with_class_weight(self._set_weights(data, sets))
        if not data.class_totals.any():
            raise ValueError("class_weight leaves no row with any weight. Give some label a weight above 0.")
        data = replace(data, classes=np.where(sets, 1, 0))
        with serial_blas:
            fitted = self._solve(data, np.where(sets, 1.0, -1.0), **options)
        fitted["_label_form_"] = sp.csr_matrix((0, 0)) if sp.issparse(y) else np.empty((0, 0))
        return self._commit(replace(data, classes=np.arange(sets.shape[1])), fitted)

    def _learn(self, data: TrainingSet, **options: Any) -> Fitted:
        return self._solve(*self._with_targets(data), **options)

    def _with_targets(self, data: TrainingSet) -> tuple[TrainingSet, Floats]:
        """The rows under their class weights, and the targets of each class."""
        if self.class_weight is not None:
            data = data.with_class_factors(data.unweighted().class_factors(self.class_weight))
        data.require_two_labels()
        K = len(data.classes)
        require_room_for_table((K, K), 4, "A target for each pair of classes", "Use LinearSVC or naive Bayes")
        targets = 2 * np.eye(K) - 1
        return data, targets[:, 1:] if len(targets) == 2 else targets

    def _solve(self, data: TrainingSet, targets: Floats, **options: Any) -> Fitted:
        """``targets`` has a row for each class. For multilabel y, a class is a row of indicators."""
        raise NotImplementedError

    def _weights_of(self, fit: RidgeFit) -> Fitted:
        return {
            "coef_": fit.W[0] if len(fit.W) == 1 else fit.W,
            "intercept_": fit.b if self.fit_intercept else 0.0,
        }

    def _set_weights(self, data: TrainingSet, sets: Array) -> dict[int, float] | None:
        """The weight of each set of labels: the product of the class weights of its columns."""
        if self.class_weight is None:
            return None
        each = [self.class_weight] * sets.shape[1] if self.class_weight == "balanced" else self.class_weight
        if isinstance(each, str | Mapping) or not isinstance(each, Sequence) or len(each) != sets.shape[1]:
            raise invalid(self, "class_weight", "'balanced' or a list with a dict for each label of y")
        factors = np.ones(len(sets))
        for present, class_weight in zip(sets.T.astype(np.int32), each, strict=True):
            label = TrainingSet(replace(data.source, y=present[data.codes]), np.arange(2))
            factors *= label.unweighted().class_factors(class_weight)[present]
        return dict(enumerate(factors.tolist()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
