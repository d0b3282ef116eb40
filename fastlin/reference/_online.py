"""The perceptron and stochastic gradient descent, for targets of +1 and -1."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def perceptron(
    X: Array,
    target: Array,
    orders: Iterable[Iterable[int]],
    sample_weight: Array | None = None,
    rate: float = 1.0,
) -> tuple[Array, float, list[int], list[float]]:
    """Run an epoch for each order of the rows, until one has no mistake.

    Returns w, b, and each epoch's mistakes and mean criterion.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    target : ndarray of +1 and -1
    orders : iterable of sequences of row numbers
    sample_weight : ndarray of shape (n_samples,), optional
    rate : float
    """
    sample_weight = np.ones(len(X)) if sample_weight is None else sample_weight
    w, b, mistakes, criteria = np.zeros(X.shape[1]), 0.0, [], []
    for order in orders:
        mistakes.append(0)
        criteria.append(0.0)
        for i in order:
            margin = target[i] * (X[i] @ w + b)
            if margin <= 0 and sample_weight[i] > 0:
                w = w + rate * sample_weight[i] * target[i] * X[i]
                b = b + rate * sample_weight[i] * target[i]
                mistakes[-1] += 1
                criteria[-1] -= sample_weight[i] * margin / sample_weight.sum()
        if mistakes[-1] == 0:
            break
    return w, b, mistakes, criteria


def margin_loss(name: str, m: float, epsilon: float = 0.1) -> tuple[float, float]:
    """A loss and its derivative at the margin ``m = target * score``.

    Parameters
    ----------
    name : str
        A ``loss`` of ``SGDClassifier``.
    m, epsilon : float
    """
    r = 1 - m
    beyond = max(abs(r) - epsilon, 0)
    return {
        "perceptron": (max(-m, 0), -1 * (m <= 0)),
        "hinge": (max(r, 0), -1 * (m <= 1)),
        "squared_hinge": (max(r, 0) ** 2, -2 * max(r, 0)),
        "log_loss": (np.logaddexp(0, -m), -np.exp(-np.logaddexp(0, m))),
        "modified_huber": (max(r, 0) ** 2, -2 * max(r, 0)) if m >= -1 else (-4 * m, -4),
        "squared_error": (r**2 / 2, -r),
        "huber": ((r**2 - beyond**2) / 2, -np.clip(r, -epsilon, epsilon)),
        "epsilon_insensitive": (beyond, -np.sign(r) * (beyond > 0)),
        "squared_epsilon_insensitive": (beyond**2, -2 * np.sign(r) * beyond),
    }[name]


def sgd(
    X: Array,
    target: Array,
    order: Iterable[int],
    rate: Callable[[int], float],
    loss: str = "hinge",
    l1: float = 0.0,
    l2: float = 0.0,
    sample_weight: Array | None = None,
) -> Array:
    """Take a step of size ``rate(t)`` on the t-th row of ``order``; returns each iterate as a row (w, b).

    The L1 penalty accumulates, and is charged to a weight when a row has its column, never past 0.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    target : ndarray of +1 and -1
    order : iterable of row numbers
    rate : callable
    loss : str
        As in `margin_loss`.
    l1, l2 : float
    sample_weight : ndarray of shape (n_samples,), optional
    """
    sample_weight = np.ones(len(X)) if sample_weight is None else sample_weight
    w, b, owed, paid, iterates = np.zeros(X.shape[1]), 0.0, 0.0, np.zeros(X.shape[1]), []
    for t, i in enumerate(order, start=1):
        step = -rate(t) * sample_weight[i] * target[i] * margin_loss(loss, target[i] * (X[i] @ w + b))[1]
        w = max(1 - rate(t) * l2, 0) * w + step * X[i]
        b += step
        owed += rate(t) * l1
        truncated = np.sign(w) * np.maximum(abs(w) - owed - np.sign(w) * paid, 0)
        change = (truncated - w) * (X[i] != 0)
        w, paid = w + change, paid + change
        iterates.append([*w, b])
    return np.array(iterates)
