"""The smooth losses in public: as a statistic of rows, and as an objective for any optimiser."""

import math
import numbers

import numpy as np

from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_floats, as_weights
from fastlin._objective.hessian_products import HessianAt
from fastlin._objective.loss import LOGISTIC, SQUARED_HINGE
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._store.pickles import public
from fastlin._types import Array, Floats, Input
from fastlin.backend._statistics import StatisticBase, Totals, codes_among, sorted_classes

_LOSSES = {"logistic": LOGISTIC, "squared_hinge": SQUARED_HINGE}


def _count_scores(loss: str, classes: Array) -> int:
    if not isinstance(loss, str) or loss not in _LOSSES:
        raise ValueError(
            f"loss must be 'logistic' (softmax for 3 classes or more) or 'squared_hinge'; got {loss!r}."
        )
    if len(classes) < 2:
        raise ValueError(f"A loss needs at least 2 classes; got {classes.tolist()}. List all in `classes`.")
    if len(classes) > 2 and loss != "logistic":
        raise ValueError(f"loss={loss!r} takes 2 classes; got {len(classes)}. Set each against the rest.")
    return len(classes) if len(classes) > 2 else 1


def _finite(values: Input, name: str, shape: tuple[int, ...]) -> Floats:
    """A copy in this shape, of which a leading 1 may be left out."""
    array = as_floats(values, name)
    if array.shape != shape and (1, *array.shape) != shape:
        raise ValueError(f"{name} has shape {array.shape}, but this problem needs {shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity. Give finite numbers.")
    return np.array(array.reshape(shape), order="C")


@public("fastlin.backend")
class LossGradient(StatisticBase):
    """The weighted sum of losses at given coefficients, and its gradient. Add any penalty after merging.

    Parameters
    ----------
    classes : array-like
        Every label that may occur.
    coef : array-like of shape (n_scores, n_features)
        As an estimator's ``coef_``: two classes have one score, which favours the second.
    intercept : array-like of shape (n_scores,), optional
    loss : {"logistic", "squared_hinge"}, default="logistic"
        With three classes or more, the logistic loss is softmax. The squared hinge takes two.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        Sorted.
    weight : ndarray of shape (n_classes,)
    value : float
    coef_gradient : ndarray of shape (n_scores, n_features)
    intercept_gradient : ndarray of shape (n_scores,)
    feature_names : ndarray or None
        The columns of the first data frame. Later ones must have the same.
    """

    _SETTINGS = (*StatisticBase._SETTINGS, "loss", "coef", "intercept")
    _TOTALS = ("weight", "value", "coef_gradient", "intercept_gradient")

    def __init__(
        self, classes: Input, coef: Input, intercept: Input = None, *, loss: str = "logistic"
    ) -> None:
        coef = as_floats(coef, "coef")
        super().__init__(classes, max(coef.shape[-1:] + (1,)))
        K = _count_scores(loss, self.classes)
        self.loss, self.coef = loss, _finite(coef, "coef", (K, self.n_features))
        self.intercept = np.zeros(K) if intercept is None else _finite(intercept, "intercept", (K,))
        self.value = 0.0
        self.coef_gradient: Floats = np.zeros(self.coef.shape)
        self.intercept_gradient: Floats = np.zeros(K)

    def _summarise(self, source: ResidentSource) -> Totals:
        weight = TrainingSet(source, self.classes).class_totals
        problem = Problem(source, weight, _LOSSES[self.loss], Penalty())
        point = problem.evaluate_checked(problem.layout.join(self.coef, self.intercept))
        return dict(
            zip(self._TOTALS, (weight, point.value, *problem.layout.split(point.gradient)), strict=True)
        )


@public("fastlin.backend")
class Objective:
    """``sum(weight * loss) + |coef|^2 / (2 C)`` as a function of one flat vector, for ``scipy.optimize``.

    The vector holds ``coef`` row by row, and then the intercepts, if there are any. X is read where it lies,
    on fastlin's threads, so do not change it while the objective is in use.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), optional
    loss : {"logistic", "squared_hinge"}, default="logistic"
        With three classes or more, the logistic loss is softmax. The squared hinge takes two.
    C : float, default=1.0
        Infinity leaves out the penalty.
    fit_intercept : bool, default=True
    penalize_intercept : bool, default=False
        Whether the intercepts count among the coefficients in the penalty, as in ``LinearSVC``.
    classes : array-like, optional
        Every label, if y may lack some.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        Sorted.
    size : int
        The length of the vector.
    """

    def __init__(
        self,
        X: Input,
        y: Input,
        sample_weight: Input = None,
        *,
        loss: str = "logistic",
        C: float = 1.0,
        fit_intercept: bool = True,
        penalize_intercept: bool = False,
        classes: Input = None,
    ) -> None:
        if not (isinstance(C, numbers.Real) and C > 0 and 1 / float(C) < math.inf):
            raise ValueError(f"C must be a number above 0, or infinity for no penalty; got {C!r}.")
        if classes is None:
            data = TrainingSet.of(X, y, sample_weight)
        else:
            table, known = as_table(X), sorted_classes(classes)
            n = table.shape[0]
            data = TrainingSet(
                ResidentSource(table, codes_among(y, n, known), as_weights(sample_weight, n)), known
            )
        K, l2 = _count_scores(loss, data.classes), 1 / float(C)
        penalty = Penalty(l2=l2, bias_l2=l2 if penalize_intercept else 0.0, has_bias=bool(fit_intercept))
        self._problem: Problem = Problem(data.source, data.class_totals, _LOSSES[loss], penalty)
        self._shape: tuple[int, int] = (K, data.source.n_columns)
        self._hessian: HessianAt | None = None
        self.classes: Array = data.classes
        self.size: int = K * (data.source.n_columns + bool(fit_intercept))
        with serial_blas:
            self._problem.evaluate_checked(np.zeros(self._problem.layout.size))

    def loss_and_gradient(self, w: Input) -> tuple[float, Floats]:
        """Return the objective and its gradient from one pass: ``minimize``'s ``fun`` with ``jac=True``.

        Parameters
        ----------
        w : array-like of shape (size,)
        """
        with serial_blas, np.errstate(invalid="ignore", over="ignore"):
            point = self._problem.evaluate(self._inner(w, "w"))
        return point.value, self._outer(point.gradient)

    def loss(self, w: Input) -> float:
        """Return the objective. It costs as much as `loss_and_gradient`.

        Parameters
        ----------
        w : array-like of shape (size,)
        """
        return self.loss_and_gradient(w)[0]

    def gradient(self, w: Input) -> Floats:
        """Return the gradient. It costs as much as `loss_and_gradient`.

        Parameters
        ----------
        w : array-like of shape (size,)
        """
        return self.loss_and_gradient(w)[1]

    def hessian_dot(self, w: Input, v: Input) -> Floats:
        """Return the Hessian at ``w`` times ``v``: ``minimize``'s ``hessp``.

        Each row's curvature at the last ``w`` is kept, so further products there take one pass each.

        Parameters
        ----------
        w, v : array-like of shape (size,)
        """
        theta, direction, hessian = self._inner(w, "w"), self._inner(v, "v"), self._hessian
        with serial_blas, np.errstate(invalid="ignore", over="ignore"):
            if hessian is None or not np.array_equal(hessian.theta, theta):
                hessian = self._hessian = HessianAt(self._problem, theta)
            return self._outer(hessian.dot(direction))

    def unpack(self, w: Input) -> tuple[Floats, Floats]:
        """Return copies of ``coef`` and ``intercept``, shaped as an estimator's; zeros for no intercept.

        Parameters
        ----------
        w : array-like of shape (size,)
        """
        return self._split(w, "w")

    def pack(self, coef: Input, intercept: Input = None) -> Floats:
        """Return the vector for these coefficients: the inverse of `unpack`.

        Parameters
        ----------
        coef : array-like of shape (n_scores, n_features)
        intercept : array-like of shape (n_scores,), optional
        """
        K = self._shape[0]
        b = np.zeros(K) if intercept is None else _finite(intercept, "intercept", (K,))
        if b.any() and not self._problem.penalty.has_bias:
            raise ValueError("intercept is not 0, but fit_intercept is False. Leave it out.")
        return self._join(_finite(coef, "coef", self._shape), b)

    def _split(self, w: Input, name: str) -> tuple[Floats, Floats]:
        flat, (K, d) = _finite(w, name, (self.size,)), self._shape
        return flat[: K * d].reshape(K, d), flat[K * d :] if self._problem.penalty.has_bias else np.zeros(K)

    def _join(self, coef: Floats, intercept: Floats) -> Floats:
        return np.concatenate([coef.ravel(), intercept])[: self.size]

    def _inner(self, w: Input, name: str) -> Floats:
        """The solvers' own layout, which depends on how X is stored."""
        return self._problem.layout.join(*self._split(w, name))

    def _outer(self, theta: Floats) -> Floats:
        return self._join(*self._problem.layout.split(theta))
