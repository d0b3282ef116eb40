"""Logistic and softmax regression, and the support vector machine.

``y`` holds class codes 0 .. K - 1. A model is ``(coef, intercept)``, with one row for two classes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any


def _log_probabilities(scores: Array) -> Array:
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)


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
) -> float:
    """The weighted sum of cross-entropies, plus the penalty over C.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    coef : ndarray of shape (n_scores, n_features)
    intercept : ndarray of shape (n_scores,)
    C, l1_ratio : float
    sample_weight, offset : float or ndarray
    """
    losses = -_log_probabilities(X @ coef.T + intercept + offset)[np.arange(len(y)), y]
    penalty = (1 - l1_ratio) * np.sum(coef**2) / 2 + l1_ratio * np.abs(coef).sum()
    return float(np.sum(sample_weight * losses) + penalty / C)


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
    """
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
        p = logistic_proba(A, W, offset).T[-K:]
        blocks = [[A.T * (sample_weight * p[k] * ((k == j) - p[j])) @ A for j in range(K)] for k in range(K)]
        H = np.block(blocks) + np.diag(ridge)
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
    X: Array, y: Array, C: float = 1.0, l1_ratio: float = 1.0, sample_weight: Array = 1.0
) -> tuple[Array, Array]:
    """The optimum with an L1 share in the penalty, by proximal gradient steps.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    C, l1_ratio : float
    sample_weight : float or ndarray
    """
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
) -> float:
    """For two classes: the weighted sum of losses, plus over C the penalty on weights and intercept alike.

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
    """
    shortfall = np.maximum(1 - (2 * y - 1) * (X @ np.ravel(coef) + intercept), 0)
    w = np.append(coef, intercept)
    size = w @ w / 2 if penalty == "l2" else np.abs(w).sum()
    return float(np.sum(sample_weight * shortfall ** (1 if loss == "hinge" else 2)) + size / C)


def linear_svm(
    X: Array,
    y: Array,
    C: float = 1.0,
    loss: str = "squared_hinge",
    penalty: str = "l2",
    sample_weight: Array = 1.0,
) -> tuple[Array, Array]:
    """The optimum of ``svm_objective``; the hinge through its dual, and only with the L2 penalty.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    C : float
    loss : {"squared_hinge", "hinge"}
    penalty : {"l2", "l1"}
    sample_weight : float or ndarray
    """
    A = np.column_stack([X, np.ones(len(X))]) * (2 * y - 1)[:, None]
    if loss == "hinge":
        rate = 1 / np.linalg.norm(A, 2) ** 2
        alpha = _accelerated(lambda a: np.clip(a + rate * (1 - A @ (a @ A)), 0, C * sample_weight), 0.0 * y)
        w = alpha @ A
    else:
        rate = 1 / np.linalg.norm(2 * A.T * sample_weight @ A, 2)

        def step(w: Array) -> Array:
            moved = w + 2 * rate * (sample_weight * np.maximum(1 - A @ w, 0)) @ A
            return moved / (1 + rate / C) if penalty == "l2" else _shrink(moved, rate / C)

        w = _accelerated(step, np.zeros(A.shape[1]))
    return w[None, :-1], w[-1:]
