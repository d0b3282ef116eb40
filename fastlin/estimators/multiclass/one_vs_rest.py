"""One binary model for each class, or for each label of a multilabel problem."""

from collections.abc import Callable
from copy import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import MultiOutputMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fastlin._data.inputs import require_resident
from fastlin._data.memory.sparse import SparseTable
from fastlin._data.memory.table import Table
from fastlin._data.streams.dataset import Dataset
from fastlin._data.tags import (
    gather_tagged,
    is_tagged_dataset,
    is_tags,
    known_tags,
    label_matrix,
    sparse_flags,
)
from fastlin._data.vectors import as_array, as_weights
from fastlin._kernels.jit import filters_lock
from fastlin._types import Array, Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import Fitted
from fastlin.estimators._columns import check_columns
from fastlin.estimators._jobs import thread_limit
from fastlin.estimators._parameters import check_number
from fastlin.estimators._routing import length
from fastlin.estimators._streaming import by_parts, file_attributes
from fastlin.estimators.multiclass.pruning import prune
from fastlin.estimators.multiclass.reduction import (
    BinaryInput,
    BinaryReduction,
    confidence,
    inner_has,
    threshold,
)
from fastlin.estimators.multiclass.schemas import OneVsRestSchema
from fastlin.estimators.multiclass.stack import WeightStack, top_k
from fastlin.estimators.multiclass.targets import BinaryTargets, class_targets, label_targets
from fastlin.estimators.multiclass.together import fit_together


class OneVsRestClassifier(MultiOutputMixin, BinaryReduction):
    """Fit a binary model for each class against all the others, and predict the most confident.

    fastlin's models share one checked X, and train side by side on fastlin's threads. Any other estimator,
    a ``Pipeline`` included, gets X as it is. If y is a matrix of 0 and 1, each column is a label of its own.
    On wide data, ``LinearSVC`` and ``LogisticRegression`` fit several labels in each read of a row.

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
    pruning_ : dict
        After `sparsify`: ``threshold``, ``weights_before``, ``weights_after``, ``bytes_before``,
        ``bytes_after``, and ``score_change_bound``, the most that a score can move for a row of length 1.
        With X, also ``largest_score_change`` and ``changed_rows``, the share whose prediction changed.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only when the inner models have it.
    """

    _stored_as = OneVsRestSchema()
    multilabel_: bool
    _sparse_labels_: bool
    _stack_: WeightStack | None = None

    def __init__(self, estimator: Any, *, n_jobs: int | None = None, verbose: int = 0) -> None:
        self.estimator = estimator
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Input, y: Input = None, sample_weight: Input = None, **fit_params: Any) -> Self:
        """Fit the binary models. If one fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : whatever ``estimator`` takes
            Or a `Dataset` of multilabel LIBSVM files, which is read into memory.
        y : array-like of shape (n_samples,), or an indicator matrix of shape (n_samples, n_labels)
            The matrix may be sparse. Or a set or list of tags for each row, which become ``classes_``.
        sample_weight : array-like of shape (n_samples,), optional
        **fit_params
            Handed to each binary model's ``fit``.

        Returns
        -------
        self
        """
        of_file = {}
        if is_tagged_dataset(X):
            self._check_parameters()
            of_file = file_attributes(X)
            X, y, sample_weight = gather_tagged(X, y, sample_weight)
        batch = self._batch(X, sample_weight, fit_params, is_partial=False)
        shape = () if is_tags(y) else (y if sp.issparse(y) else as_array(y, "y")).shape
        if is_tags(y) or (len(shape) == 2 and shape[1] > 1):
            return self._commit(batch, self._learn_labels(batch, y) | of_file)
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
        X, stack = self._checked_rows(X), self._current_stack()
        cuts = self._thresholds(stack)
        if self.multilabel_ and self._sparse_labels_:
            runs = self._by_runs(X, stack, lambda scores: sparse_flags(scores > cuts))
            return runs[0] if len(runs) == 1 else sp.vstack(runs, format="csr")
        if self.multilabel_:
            self._require_room_for_scores(X, copies=1.25)
            return np.concatenate(self._by_runs(X, stack, lambda scores: scores > cuts), dtype=np.int64)
        if len(self.classes_) > 2:
            best = self._by_runs(X, stack, lambda scores: scores.argmax(axis=1))
        else:
            best = self._by_runs(X, stack, lambda scores: (scores > cuts)[:, 0])
        return self.classes_[np.concatenate(best, dtype=np.intp)]

    def predict_top_k(self, X: Input, k: int = 5) -> tuple[Array, Floats]:
        """Return each row's k most confident labels and their scores, best first (the earlier in a tie).

        Over fastlin's linear models, only a few rows' scores exist at a time.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        k : int, default=5
            At most the number of labels.

        Returns
        -------
        labels : ndarray of shape (n_samples, k)
            Values of ``classes_``.
        scores : ndarray of shape (n_samples, k)
            As from ``decision_function``, or else the binary models' probabilities.
        """
        check_is_fitted(self)
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= k <= len(self.classes_):
            raise ValueError(
                f"k must be an integer from 1 to {len(self.classes_)}, the number of labels; got {k!r}."
            )
        if isinstance(X, Dataset):
            parts: Any = (batch.X for batch in X._fitted_to(self)._to_predict().batches() if length(batch.X))
        else:
            require_resident(X, "predict_top_k", "Call it on each partition")
            parts = [X]
        stack = self._current_stack()

        def keep(scores: Floats) -> tuple[Array, Floats]:
            if scores.shape[1] < len(self.classes_):  # One model serves two classes.
                scores = np.hstack([2 * self._thresholds(stack) - scores, scores])
            return top_k(scores, k)

        runs = [run for part in parts for run in self._by_runs(self._checked_rows(part), stack, keep)]
        best, scores = map(np.concatenate, zip(*runs or [keep(shapes.per_class(self))], strict=True))
        return self.classes_[best], scores

    def score(self, X: Input, y: Input = None, sample_weight: Input = None) -> float:
        """Return the accuracy of ``predict(X)``; a multilabel row counts only if all its labels are right.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dataset of shape (n_samples, n_features)
        y : whatever ``fit`` takes
            Left out if X is a `Dataset`.
        sample_weight : array-like of shape (n_samples,), optional
        """
        if getattr(self, "multilabel_", False):
            if is_tagged_dataset(X):
                X, y, sample_weight = gather_tagged(X._fitted_to(self), y, sample_weight)
            if is_tags(y):
                Y, has_unseen = known_tags(y, length(X), self.classes_)
                is_right = ((sp.csr_array(self.predict(X)) != Y).sum(axis=1) == 0) & ~has_unseen
                return float(np.average(is_right, weights=as_weights(sample_weight, len(is_right))))
        return super().score(X, y, sample_weight)

    def sparsify(self, threshold: float = 0.0, X: Input = None) -> Self:
        """Drop the small weights of linear binary models, store the rest sparsely, and set ``pruning_``.

        Parameters
        ----------
        threshold : float, default=0.0
            Weights of this size or less become 0. The default changes no score.
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features), optional
            Rows on which to measure the change.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 <= threshold < np.inf:
            raise ValueError(f"threshold must be a finite number of 0 or more; got {threshold!r}.")
        stack = self._current_stack() or WeightStack.of([copy(model) for model in self.estimators_])
        if stack is None or not hasattr(self.estimator, "sparsify"):
            raise ValueError(
                f"sparsify needs one of fastlin's linear models that has sparsify itself, such as LinearSVC "
                f"or LogisticRegression; this holds {type(self.estimator).__name__}."
            )
        rows = None if X is None else self._checked_rows(X)
        pruned, report = prune(stack, float(threshold), rows, self.multilabel_)
        vars(self).update(estimators_=list(pruned.models), _stack_=pruned, pruning_=report)
        return self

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
        stack = self._current_stack()
        if stack is not None and stack.is_logistic and isinstance(X, Table):
            shares = stack.probabilities(X)
        else:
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
        claims = self._confidences(X) > self._thresholds(None)
        if self.multilabel_:
            raise ValueError("A multilabel model may give a row any number of labels, so none is ambiguous.")
        return (claims.sum(axis=1) != 1) & (len(self.classes_) > 2)

    @property
    def coef_(self) -> Any:
        """After `sparsify`, a copy of all the weights: a CSR matrix with a row for each binary model."""
        return self._sparse_stack().weights.T.tocsr()

    @property
    def intercept_(self) -> Floats:
        """After `sparsify`, a copy of the binary models' intercepts."""
        return self._sparse_stack().biases.copy()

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
        targets = class_targets(classes, codes)
        batch.require_room(targets.size, "Check that y holds classes, not identifiers")
        return self._fit_each(batch, targets) | {"multilabel_": False, "_sparse_labels_": False}

    def _learn_labels(self, batch: BinaryInput, y: Input) -> Fitted:
        if not (has_tags := is_tags(y)):
            batch.require_room(np.shape(y)[1], "Drop the empty columns of y")
        Y, classes = label_matrix(y, batch.n_rows)
        batch.require_room(len(classes), "Drop the rarest tags")
        return self._fit_each(batch, label_targets(Y, classes, has_tags)) | {
            "classes_": classes,
            "multilabel_": True,
            "_sparse_labels_": has_tags or sp.issparse(y),
        }

    def _fit_each(self, batch: BinaryInput, targets: BinaryTargets) -> Fitted:
        earlier = getattr(self, "estimators_", None) if batch.is_partial else None

        def solve(k: int) -> Any:
            if k in targets.constants:
                return targets.constants[k]
            start = earlier[k] if earlier else clone(self.estimator)
            model = batch.fit_binary(start, targets.is_positive(k), targets.problem(k))
            return self._announced(model, k, targets.size)

        with thread_limit(self.n_jobs if isinstance(batch.X, Table) else None):
            stack = fit_together(self.estimator, batch, targets, self._announced)
        if stack is not None:
            return {"estimators_": list(stack.models), "_stack_": stack}
        models = self._solve(batch, solve, targets.size)
        return {"estimators_": models, "_stack_": WeightStack.of(models)}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.verbose, bool | np.bool_):
            check_number(self, "verbose", at_least=0, integer=True)

    def _announced(self, model: Any, k: int, count: int) -> Any:
        if self.verbose:
            print(f"Fitted binary model {k + 1} of {count}")
        return model

    def _checked_rows(self, X: Input) -> Any:
        if (
            self._stack_ is None
            or not sp.issparse(X)
            or X.ndim != 2
            or not X.shape[0]
            or "_schema_" in vars(self)
        ):
            return super()._checked_rows(X)
        # Asking what else X might be would take longer than scoring a row.
        check_columns(self, None, X.shape[1])
        return SparseTable(X)

    def _current_stack(self) -> WeightStack | None:
        """None if there is none, or if the user has replaced a binary model or its weights since."""
        stack = self._stack_
        return stack if stack is not None and stack.holds(self.estimators_) else None

    def _confidences(self, X: Input) -> Floats:
        return self._scores_of(self._checked_rows(X), self._current_stack())

    def _scores_of(self, X: Any, stack: WeightStack | None) -> Floats:
        if stack is not None and isinstance(X, Table):
            self._require_room_for_scores(X, copies=1)
            return stack.scores(X)
        self._require_room_for_scores(X, copies=2)
        scores = self._linear_scores(X, self.estimators_)
        return (
            np.column_stack([confidence(model, X) for model in self.estimators_])
            if scores is None
            else scores
        )

    def _by_runs(self, X: Any, stack: WeightStack | None, keep: Callable[[Floats], Any]) -> list[Any]:
        """What ``keep`` takes from the scores of each run of rows. With a stack, few exist at once."""
        if stack is not None and isinstance(X, Table):
            return stack.by_runs(X, keep)
        return [keep(self._scores_of(X, None))]

    def _thresholds(self, stack: WeightStack | None) -> Any:
        return 0.0 if stack is not None else np.array([threshold(model) for model in self.estimators_])

    def _sparse_stack(self) -> WeightStack:
        stack = self._current_stack()
        if stack is None or not sp.issparse(stack.weights):
            raise AttributeError("Only sparsify sets coef_ and intercept_. Read those of estimators_.")
        return stack
