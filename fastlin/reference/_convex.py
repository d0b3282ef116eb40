"""Logistic and softmax regression, and the support vector machine.

``y`` holds class codes 0 .. K - 1. A model is ``(coef, intercept)``, with one row for two classes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlin.reference._projected_newton import projected_newton

Array = Any

_UNBOUNDED = (-np.inf, np.inf)


def _log_probabilities(scores: Array) -> Array:
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)


def _is_within(coef: Array, bounds: tuple[Array, Array]) -> bool:
    return not np.any((coef < bounds[0]) | (coef > bounds[1]))


def _is_uniform(penalty_factor: Array, bounds: tuple[Array, Array]) -> bool:
    return bool(np.all(penalty_factor == 1) and np.isinf(bounds[0]).all() and np.isinf(bounds[1]).all())


def _with_bias(for_columns: Array, X: Array, for_bias: float) -> Array:
    return np.append(np.broadcast_to(for_columns, X.shape[1]), for_bias)


def _logistic_hessian(A: Array, W: Array, sample_weight: Array, offset: Array) -> Array:
    p, K = logistic_proba(A, W, offset).T[-len(W) :], len(W)
    return np.block(
        [[A.T * (sample_weight * p[k] * ((k == j) - p[j])) @ A for j in range(K)] for k in range(K)]
    )


def logistic_proba(X: Array, coef: Array, intercept: Array) -> Array:
    """Each row's class probabilities.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    coef : ndarray of shape (n_scores, n_features)
    intercept : ndarray of shape (n_scores,)
    """
    return np.exp(_log_probabilities(X @ coef.T + intercept))


def logistic_objective(
    X: Array,
    y: Array,
    coef: Array,
    intercept: Array,
    C: float = 1.0,
    l1_ratio: float = 0.0,
    sample_weight: Array = 1.0,
    offset: Array = 0.0,
    penalty_factor: Array = 1.0,
    bounds: tuple[Array, Array] = _UNBOUNDED,
) -> float:
    """The weighted sum of cross-entropies, plus the penalty over C; infinite outside the bounds.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    coef : ndarray of shape (n_scores, n_features)
    intercept : ndarray of shape (n_scores,)
    C, l1_ratio : float
    sample_weight, offset : float or ndarray
    penalty_factor : float or ndarray of shape (n_features,)
    bounds : (lower, upper), each a float or an ndarray of shape (n_features,)
    """
    losses = -_log_probabilities(X @ coef.T + intercept + offset)[np.arange(len(y)), y]
    penalty = np.sum(penalty_factor * ((1 - l1_ratio) * coef**2 / 2 + l1_ratio * np.abs(coef)))
    return float(np.sum(sample_weight * losses) + penalty / C) if _is_within(coef, bounds) else np.inf


def logistic_gradient(
    X: Array, y: Array, coef: Array, intercept: Array, sample_weight: Array = 1.0, offset: Array = 0.0
) -> tuple[Array, Array]:
    """The gradient of the weighted sum of cross-entropies, for ``coef`` and for ``intercept``.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    coef : ndarray of shape (n_scores, n_features)
    intercept : ndarray of shape (n_scores,)
    sample_weight, offset : float or ndarray
    """
    errors = logistic_proba(X, coef, intercept + offset)
    errors[np.arange(len(y)), y] -= 1
    errors = (errors.T * sample_weight)[-len(coef) :]
    return errors @ X, errors.sum(axis=1)


def logistic_regression(
    X: Array,
    y: Array,
    C: float = 1.0,
    sample_weight: Array = 1.0,
    fit_intercept: bool = True,
    offset: Array = 0.0,
    penalty_factor: Array = 1.0,
    bounds: tuple[Array, Array] = _UNBOUNDED,
) -> tuple[Array, Array]:
    """The L2-penalised optimum by Newton's method on standardised columns, halving any step that fails.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    C : float
    sample_weight : float or ndarray
    fit_intercept : bool
    offset : float or ndarray
    penalty_factor : float or ndarray of shape (n_features,)
    bounds : (lower, upper), each a float or an ndarray of shape (n_features,)
    """
    if not _is_uniform(penalty_factor, bounds):
        return _logistic_by_column(X, y, C, 0.0, sample_weight, fit_intercept, offset, penalty_factor, bounds)
    K = y.max() + 1 if y.max() > 1 else 1
    mean = X.mean(axis=0) * fit_intercept
    scale = np.sqrt(np.mean((X - mean) ** 2, axis=0) + 1 / C) + (mean == X).all(axis=0)
    A = np.column_stack([(X - mean) / scale, np.full(len(X), float(fit_intercept))])
    ridge = np.tile(np.append(1 / C / scale**2, 0), K)

    def objective(theta: Array) -> float:
        loss = logistic_objective(A, y, theta.reshape(K, -1), 0, np.inf, 0, sample_weight, offset)
        return loss + ridge @ theta**2 / 2

    theta = np.zeros(len(ridge))
    for _ in range(200):
        W = theta.reshape(K, -1)
        gradient = logistic_gradient(A, y, W, 0, sample_weight, offset)[0].ravel() + ridge * theta
        H = _logistic_hessian(A, W, sample_weight, offset) + np.diag(ridge)
        # Softmax, and any repeated or constant column, leave H singular.
        step = np.linalg.solve(H + np.diag(1e-13 * H.diagonal() + 1e-300), gradient)
        value = objective(theta)
        if gradient @ step < 1e-13 * value:
            theta -= step
            break
        while objective(theta - step) > value:
            step /= 2
        theta -= step
    W = theta.reshape(K, -1)
    coef = W[:, :-1] / scale
    intercept = W[:, -1] - coef @ mean
    return (coef - coef.mean(axis=0), intercept - intercept.mean()) if K > 1 else (coef, intercept)


def _logistic_by_column(
    X: Array,
    y: Array,
    C: float,
    l1_ratio: float,
    sample_weight: Array,
    fit_intercept: bool,
    offset: Array,
    penalty_factor: Array,
    bounds: tuple[Array, Array],
) -> tuple[Array, Array]:
    K, mean = y.max() + 1 if y.max() > 1 else 1, X.mean(axis=0) * fit_intercept
    A, reach = np.column_stack([X - mean, np.ones(len(X))]), np.inf if fit_intercept else 0.0
    strength = np.tile(_with_bias(penalty_factor, X, 0) / C, K)
    W = projected_newton(
        lambda w: logistic_objective(A, y, w.reshape(K, -1), 0, np.inf, 0, sample_weight, offset),
        lambda w: logistic_gradient(A, y, w.reshape(K, -1), 0, sample_weight, offset)[0].ravel(),
        lambda w: _logistic_hessian(A, w.reshape(K, -1), sample_weight, offset),
        l1=l1_ratio * strength,
        l2=(1 - l1_ratio) * strength,
        lower=np.tile(_with_bias(bounds[0], X, -reach), K),
        upper=np.tile(_with_bias(bounds[1], X, reach), K),
    ).reshape(K, -1)
    intercept = W[:, -1] - W[:, :-1] @ mean
    return W[:, :-1], intercept - intercept.mean() * (K > 1)


def logistic_gradient_descent(
    X: Array, y: Array, rate: float, steps: int, C: float = np.inf
) -> tuple[Array, Array]:
    """From w = 0, repeat w -= rate * (the gradient of the mean objective).

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    rate : float
    steps : int
    C : float
    """
    K = y.max() + 1 if y.max() > 1 else 1
    coef, intercept = np.zeros((K, X.shape[1])), np.zeros(K)
    for _ in range(steps):
        for_coef, for_intercept = logistic_gradient(X, y, coef, intercept)
        coef, intercept = (
            coef - rate * (for_coef + coef / C) / len(y),
            intercept - rate * for_intercept / len(y),
        )
    return coef, intercept


def _accelerated(step: Callable[[Array], Array], x: Array) -> Array:
    """The fixed point of a proximal gradient step, with momentum that restarts when it points uphill."""
    ahead, age = x, 0
    for _ in range(200_000):
        new = step(ahead)
        if np.abs(new - ahead).max() < 1e-13:
            return new
        age = 0 if np.vdot(ahead - new, new - x) > 0 else age + 1
        x, ahead = new, new + age / (age + 3) * (new - x)
    return x


def _shrink(x: Array, amount: Array) -> Array:
    return np.sign(x) * np.maximum(np.abs(x) - amount, 0)


def elastic_net_logistic_regression(
    X: Array,
    y: Array,
    C: float = 1.0,
    l1_ratio: float = 1.0,
    sample_weight: Array = 1.0,
    fit_intercept: bool = True,
    penalty_factor: Array = 1.0,
    bounds: tuple[Array, Array] = _UNBOUNDED,
) -> tuple[Array, Array]:
    """The optimum with an L1 share in the penalty, by proximal gradient steps.

    With factors or bounds, or without an intercept, by projected Newton steps.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    C, l1_ratio : float
    sample_weight : float or ndarray
    fit_intercept : bool
    penalty_factor : float or ndarray of shape (n_features,)
    bounds : (lower, upper), each a float or an ndarray of shape (n_features,)
    """
    if not (fit_intercept and _is_uniform(penalty_factor, bounds)):
        return _logistic_by_column(
            X, y, C, l1_ratio, sample_weight, fit_intercept, 0.0, penalty_factor, bounds
        )
    A = np.column_stack([X, np.ones(len(X))])
    penalised = np.append(np.ones(X.shape[1]), 0) / C
    rate = 2 / np.linalg.norm(A.T * sample_weight @ A, 2)

    def step(W: Array) -> Array:
        moved = W - rate * logistic_gradient(A, y, W, 0, sample_weight)[0]
        return _shrink(moved, rate * l1_ratio * penalised) / (1 + rate * (1 - l1_ratio) * penalised)

    W = _accelerated(step, np.zeros((y.max() + 1 if y.max() > 1 else 1, A.shape[1])))
    return W[:, :-1], W[:, -1]


def svm_objective(
    X: Array,
    y: Array,
    coef: Array,
    intercept: Array,
    C: float = 1.0,
    loss: str = "squared_hinge",
    penalty: str = "l2",
    sample_weight: Array = 1.0,
    penalty_factor: Array = 1.0,
    bounds: tuple[Array, Array] = _UNBOUNDED,
) -> float:
    """For two classes: the weighted sum of losses, plus over C the penalty on weights and intercept alike.

    The factors and bounds are for the weights alone. Outside the bounds the objective is infinite.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    coef : ndarray of shape (n_scores, n_features)
    intercept : ndarray of shape (n_scores,)
    C : float
    loss : {"squared_hinge", "hinge"}
    penalty : {"l2", "l1"}
    sample_weight : float or ndarray
    penalty_factor : float or ndarray of shape (n_features,)
    bounds : (lower, upper), each a float or an ndarray of shape (n_features,)
    """
    if not _is_within(coef, bounds):
        return np.inf
    shortfall = np.maximum(1 - (2 * y - 1) * (X @ np.ravel(coef) + intercept), 0)
    w = np.append(coef, intercept)
    size = _with_bias(penalty_factor, X, 1) @ (w * w / 2 if penalty == "l2" else np.abs(w))
    return float(np.sum(sample_weight * shortfall ** (1 if loss == "hinge" else 2)) + size / C)


def linear_svm(
    X: Array,
    y: Array,
    C: float = 1.0,
    loss: str = "squared_hinge",
    penalty: str = "l2",
    sample_weight: Array = 1.0,
    fit_intercept: bool = True,
    penalty_factor: Array = 1.0,
    bounds: tuple[Array, Array] = _UNBOUNDED,
) -> tuple[Array, Array]:
    """The optimum of ``svm_objective``; the hinge through its dual, and only with the plain L2 penalty.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    C : float
    loss : {"squared_hinge", "hinge"}
    penalty : {"l2", "l1"}
    sample_weight : float or ndarray
    fit_intercept : bool
    penalty_factor : float or ndarray of shape (n_features,)
    bounds : (lower, upper), each a float or an ndarray of shape (n_features,)
    """
    A = np.column_stack([X, np.full(len(X), float(fit_intercept))]) * (2 * y - 1)[:, None]
    if loss == "hinge":
        rate = 1 / np.linalg.norm(A, 2) ** 2
        alpha = _accelerated(lambda a: np.clip(a + rate * (1 - A @ (a @ A)), 0, C * sample_weight), 0.0 * y)
        w = alpha @ A
    elif not _is_uniform(penalty_factor, bounds):
        strength = _with_bias(penalty_factor, X, 1) / C
        w = projected_newton(
            lambda w: np.sum(sample_weight * np.maximum(1 - A @ w, 0) ** 2),
            lambda w: -2 * (sample_weight * np.maximum(1 - A @ w, 0)) @ A,
            lambda w: 2 * A.T * (sample_weight * (A @ w < 1)) @ A,
            l1=strength * (penalty == "l1"),
            l2=strength * (penalty == "l2"),
            lower=_with_bias(bounds[0], X, -np.inf),
            upper=_with_bias(bounds[1], X, np.inf),
        )
    else:
        rate = 1 / np.linalg.norm(2 * A.T * sample_weight @ A, 2)

        def step(w: Array) -> Array:
            moved = w + 2 * rate * (sample_weight * np.maximum(1 - A @ w, 0)) @ A
            return moved / (1 + rate / C) if penalty == "l2" else _shrink(moved, rate / C)

        w = _accelerated(step, np.zeros(A.shape[1]))
    return w[None, :-1], w[-1:]
