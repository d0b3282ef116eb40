"""One binary model for each class, or for each label of a multilabel problem."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import MultiOutputMixin, clone
from sklearn.utils.metaestimators import available_if

from fastlin._data.vectors import as_array
from fastlin._kernels.jit import filters_lock
from fastlin._runtime.warn import warn
from fastlin._types import Array, Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_number
from fastlin.estimators._streaming import by_parts
from fastlin.estimators.multiclass.constant import ConstantPredictor
from fastlin.estimators.multiclass.reduction import (
    BinaryInput,
    BinaryReduction,
    confidence,
    inner_has,
    threshold,
)
from fastlin.estimators.multiclass.schemas import OneVsRestSchema


class OneVsRestClassifier(MultiOutputMixin, BinaryReduction):
    """Fit a binary model for each class against all the others, and predict the most confident.

    fastlin's models share one checked X, and train side by side on fastlin's threads. Any other estimator,
    a ``Pipeline`` included, gets X as it is. If y is a matrix of 0 and 1, each column is a label of its own.

    Parameters
    ----------
    estimator : estimator
        Needs ``decision_function`` or ``predict_proba``, or is a regressor.
    n_jobs : int, optional
        For fastlin's models, the most threads to use (by default all); for others, joblib's ``n_jobs``.
    verbose : int, default=0
        Print a line as each binary model is fitted.

    Attributes
    ----------
    estimators_ : list of estimators
        One for each class; a single one for two classes.
    classes_ : ndarray of shape (n_classes,)
    n_classes_ : int
    multilabel_ : bool
    label_binarizer_ : LabelBinarizer
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only when the inner models have it.
    """

    _stored_as = OneVsRestSchema()
    multilabel_: bool
    _sparse_labels_: bool

    def __init__(self, estimator: Any, *, n_jobs: int | None = None, verbose: int = 0) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Input, y: Input = None, sample_weight: Input = None, **fit_params: Any) -> Self:
        """Fit the binary models. If one fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : whatever ``estimator`` takes
        y : array-like of shape (n_samples,), or an indicator matrix of shape (n_samples, n_labels)
        sample_weight : array-like of shape (n_samples,), optional
        **fit_params
            Handed to each binary model's ``fit``.

        Returns
        -------
        self
        """
        batch = self._batch(X, sample_weight, fit_params, is_partial=False)
        shape = (y if sp.issparse(y) else as_array(y, "y")).shape
        if len(shape) == 2 and shape[1] > 1:
            return self._commit(batch, self._learn_labels(batch, y))
        return self._fit_labels(batch, y)

    @available_if(inner_has("partial_fit"))
    def partial_fit(
        self, X: Input, y: Input, classes: Input = None, sample_weight: Input = None, **fit_params: Any
    ) -> Self:
        """Update each binary model with these rows. The first call must list every label in ``classes``.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like of shape (n_classes,), optional
        sample_weight : array-like of shape (n_samples,), optional
        **fit_params : dict
            Passed on to each binary model.
        """
        if getattr(self, "multilabel_", False):
            raise ValueError("partial_fit does not support multilabel models. Use fit.")
        return self._fit_labels(self._batch(X, sample_weight, fit_params, is_partial=True), y, classes)

    @by_parts(shapes.labels)
    def predict(self, X: Input) -> Any:
        """Return the most confident class for each row (the first in a tie), or the matrix of labels.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        scores = self._confidences(X)
        if self.multilabel_:
            claims = self._claims(scores).astype(np.int64)
            return sp.csr_array(claims) if self._sparse_labels_ else claims
        best = scores.argmax(axis=1) if len(self.classes_) > 2 else self._claims(scores)[:, 0].astype(np.intp)
        return self.classes_[best]

    @available_if(inner_has("decision_function"))
    @by_parts(shapes.scores)
    def decision_function(self, X: Input) -> Floats:
        """Return each binary model's score: shape (n_samples, n_classes), or (n_samples,) for two classes.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        scores = self._confidences(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(inner_has("predict_proba"))
    @by_parts(shapes.per_class)
    def predict_proba(self, X: Input) -> Floats:
        """Return each binary model's probability; unless the model is multilabel, divided by their sum.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        X = self._checked_rows(X)
        if len(self.estimators_) == 1:
            return self.estimators_[0].predict_proba(X)
        self._require_room_for_scores(X, copies=3)
        shares = np.column_stack([model.predict_proba(X)[:, 1] for model in self.estimators_])
        if self.multilabel_:
            return shares
        totals = shares.sum(axis=1, keepdims=True)
        return shares / np.where(totals > 0, totals, 1)

    @by_parts(shapes.flags)
    def ambiguous(self, X: Input) -> Array:
        """Return True for each row that several binary models claim, or none; never with two classes.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        """
        claims = self._claims(self._confidences(X))
        if self.multilabel_:
            raise ValueError("A multilabel model may give a row any number of labels, so none is ambiguous.")
        return (claims.sum(axis=1) != 1) & (len(self.classes_) > 2)

    @property
    def label_binarizer_(self) -> Any:
        """A scikit-learn ``LabelBinarizer`` that turns y into the binary models' targets."""
        from sklearn.preprocessing import LabelBinarizer

        # Given each label only once, it would take many classes for a regression target.
        example = np.eye(len(self.classes_), dtype=int) if self.multilabel_ else self.classes_.repeat(3)
        with filters_lock:
            return LabelBinarizer(sparse_output=True).fit(
                sp.csr_array(example) if self._sparse_labels_ else example
            )

    def _learn(self, batch: BinaryInput, classes: Array, codes: Array) -> Fitted:
        count = len(classes) if len(classes) > 2 else 1
        batch.require_room(count, "Check that y holds classes, not identifiers")
        earlier = getattr(self, "estimators_", None) if batch.is_partial else None
        starts = earlier or [clone(self.estimator) for _ in range(count)]

        def solve(k: int) -> Any:
            code = k + (count == 1)
            problem = f"class {classes[code]} (as 1) against the rest (as 0)"
            return self._announced(batch.fit_binary(starts[k], codes == code, problem), k, count)

        return {
            "estimators_": self._solve(batch, solve, count),
            "multilabel_": False,
            "_sparse_labels_": False,
        }

    def _learn_labels(self, batch: BinaryInput, y: Input) -> Fitted:
        batch.require_room(np.shape(y)[1], "Drop the empty columns of y")
        Y = _indicator(y, batch.n_rows)
        count, totals = Y.shape[1], Y.sum(axis=0)
        is_constant = (totals == 0) | (totals == batch.n_rows)
        for k in np.flatnonzero(is_constant):
            warn(f"Label {'' if totals[k] else 'not '}{k} is present in all training examples.")

        def solve(k: int) -> Any:
            if is_constant[k]:
                return ConstantPredictor(int(totals[k] > 0))
            model = batch.fit_binary(clone(self.estimator), Y[:, [k]].toarray()[:, 0], f"column {k} of y")
            return self._announced(model, k, count)

        models = self._solve(batch, solve, count)
        return {
            "estimators_": models,
            "classes_": np.arange(count),
            "multilabel_": True,
            "_sparse_labels_": sp.issparse(y),
        }

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.verbose, bool | np.bool_):
            check_number(self, "verbose", at_least=0, integer=True)

    def _announced(self, model: Any, k: int, count: int) -> Any:
        if self.verbose:
            print(f"Fitted binary model {k + 1} of {count}")
        return model

    def _confidences(self, X: Input) -> Floats:
        X = self._checked_rows(X)
        self._require_room_for_scores(X, copies=2)
        scores = self._linear_scores(X, self.estimators_)
        return (
            np.column_stack([confidence(model, X) for model in self.estimators_])
            if scores is None
            else scores
        )

    def _claims(self, scores: Floats) -> Array:
        return scores > [threshold(model) for model in self.estimators_]


def _indicator(y: Input, n_rows: int) -> Any:
    values = y if sp.issparse(y) else as_array(y, "y")
    if values.shape[0] != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, but y has {values.shape[0]}. "
            "Give one row of labels for each."
        )
    if values.dtype.kind in "biuf":
        Y = sp.csc_array(values, dtype=np.float64, copy=True)
        Y.sum_duplicates()
        if np.isin(Y.data, (0, 1)).all():
            return Y
    raise ValueError(
        "y has several columns, so it must be an indicator matrix of 0 and 1 with nothing missing. Encode "
        "sets of labels with MultiLabelBinarizer; for several multiclass targets, use MultiOutputClassifier."
    )
