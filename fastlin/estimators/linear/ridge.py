"""Least squares on class indicators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from fastlin import _sklearn_spellings as spellings
from fastlin._data.inputs import is_stream
from fastlin._data.label_sets import as_indicators, encode_sets
from fastlin._data.training_set import TrainingSet
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.memory import require_room_for_table
from fastlin._runtime.warn import warn
from fastlin._solvers.least_squares.ridge import Ridge, fit_ridge
from fastlin._types import Array, Floats, Input
from fastlin.estimators import _shapes as shapes
from fastlin.estimators._base import Fitted
from fastlin.estimators._linear import LinearClassifier
from fastlin.estimators._parameters import check_choice, check_flags, check_number, invalid
from fastlin.estimators._streaming import by_parts
from fastlin.estimators.linear.schemas import RidgeSchema

_DEFAULT_MAX_ITER = 15_000


class RidgeClassifier(LinearClassifier):
    """Least squares on targets of +1 for a row's class and -1 for the others.

    Each class minimises ``sum(weight * (target - X @ w - b) ** 2) + alpha * w @ w``.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The penalty, which may differ by class. At 0, collinear columns are fine: the direct methods return
        the shortest of the best weights.
    fit_intercept : bool, default=True
        The intercept is not penalised.
    copy_X : bool, default=True
        X is never changed, whatever this says.
    max_iter : int, optional
        The limit for the iterative methods; None means 15,000.
    tol : float, default=1e-4
        The iterative methods stop when ``sqrt((f - f*) / f)`` is estimated to be no more than this.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows; "balanced" counts rows, whatever their weights. For
        multilabel y: "balanced", or a list of dicts.
    solver : str, default="auto"
        scikit-learn's names are accepted, and all find the optimum. The shape of X decides how.
    positive : bool, default=False
        Keep the weights at 0 or more.
    random_state : optional
        Accepted for compatibility; no method here is random.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        For multilabel y, the numbers of its columns.
    coef_ : ndarray of shape (n_features,) for two classes, or else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,), or 0.0 without ``fit_intercept``
    n_iter_ : ndarray of shape (n_targets,)
        A direct solve counts as 1.
    solver_ : {"cholesky", "dual", "sparse_cg", "nnls", "lbfgs"}
        The method that ran.
    n_features_in_ : int
    feature_names_in_ : ndarray, if X had names
    """

    _stored_as = RidgeSchema("n_iter_", "solver_")
    # How multilabel y was stored, as an empty matrix; None for one label to a row.
    _label_form_: Any = None

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        class_weight: Any = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Input, y: Input = None, sample_weight: Input = None) -> Self:
        """Fit the model. If that fails, an earlier fit stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            One class for each row, or a 0 or 1 for each label.
        sample_weight : array-like of shape (n_samples,), optional
            Weights of zero or more.

        Returns
        -------
        self
        """
        indicators = None if is_stream(X) else as_indicators(y)
        if indicators is None:
            return super().fit(X, y, sample_weight)
        self._check_parameters()
        sets, codes = encode_sets(indicators)
        data = TrainingSet.of(X, codes, sample_weight)
        data = data.with_class_weight(self._set_weights(data, sets))
        with serial_blas:
            fitted = self._solve(data, np.where(sets, 1.0, -1.0))
        fitted["_label_form_"] = sp.csr_matrix((0, 0)) if sp.issparse(y) else np.empty((0, 0))
        return self._commit(replace(data, classes=np.arange(sets.shape[1])), fitted)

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

    def _check_parameters(self) -> None:
        check_flags(self, "fit_intercept", "copy_X", "positive")
        check_number(self, "max_iter", at_least=1, integer=True, or_none=True)
        check_number(self, "tol", at_least=0)
        check_choice(self, "solver", *spellings.RIDGE_SOLVERS)

    def _learn(self, data: TrainingSet) -> Fitted:
        if self.class_weight is not None:
            data = data.with_class_factors(data.unweighted().class_factors(self.class_weight))
        data.require_two_labels()
        K = len(data.classes)
        require_room_for_table((K, K), 4, "A target for each pair of classes", "Use LinearSVC or naive Bayes")
        targets = 2 * np.eye(K) - 1
        return self._solve(data, targets[:, 1:] if len(targets) == 2 else targets)

    def _solve(self, data: TrainingSet, targets: Floats) -> Fitted:
        if not data.class_totals.any():
            raise ValueError("class_weight leaves no row with any weight. Give some label a weight above 0.")
        max_iter = self.max_iter or _DEFAULT_MAX_ITER
        ridge = Ridge(self._alphas(targets.shape[1]), self.fit_intercept, self.positive, self.tol, max_iter)
        found = fit_ridge(data.source, targets, data.class_totals, ridge)
        if not found.converged:
            warn(
                f"RidgeClassifier stopped short of the optimum, with max_iter={max_iter}. "
                "Raise max_iter, or raise alpha, which makes the problem easier.",
                ConvergenceWarning,
            )
        return {
            "coef_": found.W[0] if len(found.W) == 1 else found.W,
            "intercept_": found.b if self.fit_intercept else 0.0,
            "n_iter_": found.iterations,
            "solver_": found.method,
        }

    def _alphas(self, n_targets: int) -> Floats:
        alpha = np.ravel(self.alpha)
        if not (
            alpha.dtype.kind in "iuf"
            and len(alpha) in (1, n_targets)
            and (np.isfinite(alpha) & (alpha >= 0)).all()
        ):
            raise invalid(self, "alpha", f"a number of 0 or more, or one for each of the {n_targets} targets")
        return np.broadcast_to(alpha, n_targets).astype(np.float64)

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
