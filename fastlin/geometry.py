"""The geometry of linear classifiers: planes, distances, margins and separability."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import norm
from sklearn.utils.validation import check_is_fitted

from fastlin._data.classes import encode, label_column
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import to_dense
from fastlin._data.training_set import TrainingSet
from fastlin._data.vectors import as_floats, frozen
from fastlin._models.margins import MarginProblem, scores_of
from fastlin._runtime.memory import require_room_for_table
from fastlin._types import Floats, Input

__all__ = ["Hyperplane", "hyperplane", "maximum_margin_plane", "mistake_bound", "separating_plane"]


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """The points x with ``weights . x + bias == 0``. A point on it counts as the negative class's.

    Parameters
    ----------
    weights : array-like of shape (n_features,)
        Finite, and not all 0.
    bias : float, default=0
    classes : pair of labels, optional
        The classes of the negative and the positive side, for ``margin``.
    """

    weights: Floats
    bias: float = 0.0
    classes: tuple[Any, Any] | None = None

    def __post_init__(self) -> None:
        weights, bias = as_floats(self.weights, "weights").copy(), float(self.bias)
        if weights.ndim != 1 or not (np.isfinite(weights).all() and math.isfinite(bias)):
            raise ValueError("A hyperplane needs a vector of finite weights and a finite bias.")
        if not weights.any():
            raise ValueError("All weights are 0, so every point has the same score and there is no plane.")
        object.__setattr__(self, "weights", frozen(weights))
        object.__setattr__(self, "bias", bias)
        if self.classes is not None:
            object.__setattr__(self, "classes", _pair(self.classes))

    @property
    def normal(self) -> Floats:
        """The unit vector that points to the positive side."""
        weights, _ = self._rescaled()
        return weights / norm(weights)

    @property
    def distance_from_origin(self) -> float:
        """``|bias| / |weights|``. The origin is on the side that has the sign of ``bias``."""
        weights, bias = self._rescaled()
        return abs(bias) / float(norm(weights))

    def signed_distance(self, X: Input) -> Floats:
        """Return each row's distance from the plane, positive on the positive side.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        """
        table = as_table(X)
        if table.shape[1] != len(self.weights):
            raise ValueError(
                f"X has {table.shape[1]} features, but the plane has {len(self.weights)}. Give it the same."
            )
        weights, bias = self._rescaled()
        return scores_of(ResidentSource(table), weights, bias) / norm(weights)

    def project(self, X: Input) -> Floats:
        """Return the point of the plane nearest to each row, as a dense array.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        """
        table = as_table(X)
        require_room_for_table(table.shape, 1, "The projection", "Take fewer rows at a time")
        points = np.outer(-self.signed_distance(table), self.normal)
        for block, *_ in ResidentSource(table).walk():
            points[block.start : block.start + block.X.shape[0]] += to_dense(block.X)
        return points

    def margin(self, X: Input, y: Input) -> float:
        """Return the least distance of a row on its own side: negative if any is on the wrong one.

        Rows of neither of ``classes`` are left out. Without ``classes``, y must have two labels, and the
        greater is the positive one.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        """
        distances = self.signed_distance(X)
        found, codes = encode(label_column(y, len(distances)))
        negative, positive = self.classes or _two_classes(found)
        signs = np.array([(label == positive) - (label == negative) for label in found.tolist()])[codes]
        if not signs.any():
            raise ValueError(
                f"y has no row of {negative!r} or {positive!r}. Spell its labels as the model's."
            )
        return float((signs * distances)[signs != 0].min())

    @np.errstate(over="ignore")
    def _rescaled(self) -> tuple[Floats, float]:
        """The same plane with weights near 1, so that a score is in range if the distance is; and exactly."""
        exponent = -math.frexp(np.abs(self.weights).max())[1]
        return np.ldexp(self.weights, exponent), float(np.ldexp(self.bias, exponent))


class _PlaneAmongFlags(Hyperplane):
    """That of a model which binarises its rows before it scores them."""

    def signed_distance(self, X: Input) -> Floats:
        table = as_table(X)
        ResidentSource(table).refuse(
            lambda values: (values != 0) & (values != 1),
            "This plane lies among the binarised columns, but X has {value} in {place}. Pass X > binarize, "
            "with the model's threshold.",
        )
        return super().signed_distance(table)


def hyperplane(model: Any, between: Any = None) -> Hyperplane:
    """Return the boundary between two classes of a fitted linear model.

    Parameters
    ----------
    model : estimator
        Has ``coef_``, ``intercept_`` and ``classes_``, or is a multiclass wrapper of such models.
    between : pair of labels, optional
        The class of the negative side, then that of the positive. Needed with more than two classes.

    Returns
    -------
    Hyperplane
    """
    check_is_fitted(model)
    if not hasattr(model, "classes_"):
        raise ValueError(
            f"{type(model).__name__} has no classes_. Build a Hyperplane(weights, bias) instead."
        )
    classes = model.classes_.tolist()
    if between is None and len(classes) != 2:
        raise ValueError(
            f"The model has the classes {classes}. Choose two, with between=(negative, positive)."
        )
    pair = _pair(classes if between is None else between)
    if not all(label in classes for label in pair):
        raise ValueError(f"between={pair} must name two of the model's classes, {classes}.")
    i, j = map(classes.index, pair)
    planes = _planes(model)
    # Such models hold a plane for each pair: one-versus-one wrappers, and scikit-learn's kernel SVMs.
    is_svc = hasattr(model, "decision_function_shape")
    if len(planes) == 1 or is_svc or hasattr(model, "pairwise_indices_"):
        plane = planes[list(combinations(range(len(classes)), 2)).index((min(i, j), max(i, j)))]
        earlier_is_positive = is_svc and len(classes) > 2
        plane = plane if (i < j) != earlier_is_positive else -plane
    else:
        plane = planes[j] - planes[i]
    binarises = getattr(getattr(model, "estimator", model), "binarize", None) is not None
    return (_PlaneAmongFlags if binarises else Hyperplane)(plane[:-1], plane[-1], pair)


def separating_plane(X: Input, y: Input) -> Hyperplane | None:
    """Test whether a plane has two classes strictly on its two sides.

    The answer does not depend on the columns' units or offsets. Classes closer than the rounding of their
    values count as touching.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
        Two labels; the greater is the positive one.

    Returns
    -------
    Hyperplane or None
        A plane that has been checked against every row, or None if the classes' convex hulls meet.
    """
    problem, classes = _problem(X, y)
    found = problem.any_plane()
    return None if found is None else Hyperplane(*found, classes)


def maximum_margin_plane(X: Input, y: Input) -> Hyperplane:
    """Return the separating plane farthest from its nearest row: the hard-margin SVM, with a free bias.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
        Two labels; the greater is the positive one.

    Returns
    -------
    Hyperplane
        Scaled so that the nearest rows score +1 and -1, which makes the margin ``1 / |weights|``.

    Raises
    ------
    ValueError
        If the classes are not linearly separable.
    """
    problem, classes = _separable_problem(X, y)
    if problem is None:
        raise ValueError("The classes are not linearly separable. Use LinearSVC, whose margin is soft.")
    weights, bias = _resolved(problem.widest_plane())
    return Hyperplane(weights, bias, classes)


def mistake_bound(X: Input, y: Input) -> float:
    """Return the most mistakes that the plain perceptron can make on these rows, in any order.

    Novikoff's bound is ``(R / margin)**2`` for the rows with a 1 appended: R is their greatest length, and
    the margin is that of their widest plane through the origin. It holds from a start at 0, at any rate.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
        Two labels.

    Returns
    -------
    float
        Infinity if the classes are not linearly separable.
    """
    problem, _ = _separable_problem(X, y)
    if problem is None:
        return math.inf
    w = _resolved(problem.shortest_augmented())
    return (problem.greatest_square() + 1) * float(w @ w)


def _problem(X: Input, y: Input) -> tuple[MarginProblem, tuple[Any, Any]]:
    data = TrainingSet.of(X, y)
    classes = _two_classes(data.classes)
    return MarginProblem(data), classes


def _separable_problem(X: Input, y: Input) -> tuple[MarginProblem | None, tuple[Any, Any]]:
    """Separability is settled first, in the units where rounding matters least."""
    problem, classes = _problem(X, y)
    return None if problem.any_plane() is None else problem, classes


def _resolved(answer: Any) -> Any:
    if answer is None:
        raise ValueError(
            "The classes are separable, but in these units their margin is lost in rounding. Centre and "
            "scale the columns."
        )
    return answer


def _two_classes(found: Any) -> tuple[Any, Any]:
    if len(found) != 2:
        raise ValueError(
            f"y has {len(found)} class(es), but a plane divides exactly 2. Select the rows of two, or "
            "pass y == label."
        )
    return _pair(found.tolist())


def _pair(labels: Any) -> tuple[Any, Any]:
    pair = [
        label.item() if isinstance(label, np.generic) else label
        for label in np.atleast_1d(np.array(labels, object))
    ]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(f"Two different labels are needed, the negative and the positive; got {labels!r}.")
    return pair[0], pair[1]


def _planes(model: Any) -> Floats:
    """A row (weights, bias) for each score of the model."""
    if hasattr(model, "multilabel_") or hasattr(model, "pairwise_indices_"):
        parts = [_planes(binary) for binary in model.estimators_]
        return np.array([part[0] if len(part) == 1 else part[1] - part[0] for part in parts])
    if not (hasattr(model, "coef_") and hasattr(model, "intercept_")):
        raise ValueError(
            f"{type(model).__name__} has no coef_ and intercept_, so its boundary may not be a plane. "
            "For a Pipeline, pass its last step, model[-1]."
        )
    W = np.atleast_2d(model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_)
    return np.column_stack([W, np.broadcast_to(np.ravel(model.intercept_), len(W))]).astype(np.float64)
