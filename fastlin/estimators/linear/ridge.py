"""Least squares on class indicators."""

from collections.abc import Iterator
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastlin import _sklearn_spellings as spellings
from fastlin._data.training_set import TrainingSet
from fastlin._models.penalty_range import l2_range
from fastlin._runtime.warn import warn
from fastlin._solvers.least_squares.problem import LeastSquares
from fastlin._solvers.plan_ridge import ridge_path
from fastlin._types import Floats, Input
from fastlin.estimators._base import Fitted
from fastlin.estimators._parameters import check_choice, check_flags, check_number, invalid
from fastlin.estimators.linear.least_squares import LeastSquaresClassifier
from fastlin.estimators.linear.schemas import RidgeSchema

DEFAULT_TOL, DEFAULT_MAX_ITER = 1e-4, 15_000


class RidgeClassifier(LeastSquaresClassifier):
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
        The limit for the iterative methods; None means 15,000. An iteration of "lbfgs" is many steps.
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

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = DEFAULT_TOL,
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
        return self._fit_labels(X, y, sample_weight)

    def _check_parameters(self) -> None:
        check_flags(self, "fit_intercept", "copy_X", "positive")
        check_number(self, "max_iter", at_least=1, integer=True, or_none=True)
        check_number(self, "tol", at_least=0)
        check_choice(self, "solver", *spellings.RIDGE_SOLVERS)

    def _solve(self, data: TrainingSet, targets: Floats, **options: Any) -> Fitted:
        return next(self._fits(data, targets, self._alphas(targets.shape[1])[None]))

    def _with_C(self, C: float) -> Self:
        twin = copy(self)
        twin.alpha = 1 / C
        return twin

    def _range_of_C(self, data: TrainingSet) -> tuple[float, float]:
        return l2_range(self._with_targets(data)[0].source, 1.0, 1.0, self.fit_intercept)

    def _learn_path(self, data: TrainingSet, Cs: Floats) -> Iterator[Fitted]:
        data, targets = self._with_targets(data)
        yield from self._fits(data, targets, np.repeat(1 / Cs[:, None], targets.shape[1], axis=1))

    def _fits(self, data: TrainingSet, targets: Floats, alphas: Floats) -> Iterator[Fitted]:
        """The attributes at each row of ``alphas``, on demand."""
        max_iter = self.max_iter or DEFAULT_MAX_ITER
        problem = LeastSquares(
            data.source, targets, data.class_totals, alphas, self.fit_intercept, self.positive
        )
        for fit in ridge_path(problem, self.tol, max_iter):
            if not fit.is_solved.all():
                warn(
                    f"RidgeClassifier stopped short of the optimum, with max_iter={max_iter}. "
                    "Raise max_iter, or raise alpha, which makes the problem easier.",
                    ConvergenceWarning,
                )
            yield self._weights_of(fit) | {"n_iter_": np.maximum(fit.iterations, 1), "solver_": fit.solver}

    def _alphas(self, n_targets: int) -> Floats:
        alpha = np.ravel(self.alpha)
        if not (
            alpha.dtype.kind in "iuf"
            and len(alpha) in (1, n_targets)
            and (np.isfinite(alpha) & (alpha >= 0)).all()
        ):
            raise invalid(self, "alpha", f"a number of 0 or more, or one for each of the {n_targets} targets")
        return np.broadcast_to(alpha, n_targets).astype(np.float64)
