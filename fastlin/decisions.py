"""Decisions from posterior probabilities: least expected cost, the reject option, and changed priors.

Each function takes what ``predict_proba`` returns, so none needs a new fit.
"""

import numbers

import numpy as np

from fastlin._data.vectors import as_array, as_floats
from fastlin._models.links import softmax
from fastlin._types import Array, Floats, Input

__all__ = ["adjust_priors", "expected_costs", "least_cost_decisions", "should_reject"]

# Loose enough for probabilities that were stored as float32.
_SUM_TOLERANCE = 1e-5


def expected_costs(proba: Input, cost: Input) -> Floats:
    """Return the expected cost of each action on each row.

    Parameters
    ----------
    proba : array-like of shape (n_samples, n_classes)
    cost : array-like of shape (n_classes, n_actions)
        ``cost[k, a]`` is the cost of action a when the truth is class k, laid out as a confusion matrix.
        The actions are usually the classes; a further column can be "ask a person".

    Returns
    -------
    ndarray of shape (n_samples, n_actions)
    """
    p, matrix = _posteriors(proba), as_floats(cost, "cost")
    if matrix.ndim != 2 or len(matrix) != p.shape[1] or not matrix.size:
        raise ValueError(
            f"cost has shape {matrix.shape}. Give it a row for each of the {p.shape[1]} classes, and a "
            "column for each action."
        )
    if not np.isfinite(matrix).all():
        raise ValueError("cost contains NaN or infinity. Give a forbidden outcome a large finite cost.")
    return p @ matrix


def least_cost_decisions(proba: Input, cost: Input, *, actions: Input = None) -> Array:
    """Return the action with the least expected cost for each row; a tie goes to the first.

    Parameters
    ----------
    proba : array-like of shape (n_samples, n_classes)
    cost : array-like of shape (n_classes, n_actions)
        As in ``expected_costs``.
    actions : array-like of shape (n_actions,), optional
        What to return for each column of ``cost``, such as ``model.classes_``. By default, its number.

    Returns
    -------
    ndarray of shape (n_samples,)
    """
    costs = expected_costs(proba, cost)
    names = np.arange(costs.shape[1]) if actions is None else as_array(actions, "actions")
    if names.shape != costs.shape[1:]:
        raise ValueError(
            f"actions has shape {names.shape}. Name each of the {costs.shape[1]} columns of cost."
        )
    return names[costs.argmin(axis=1)]


def should_reject(proba: Input, threshold: float) -> Array:
    """Return True for each row whose greatest probability is at most ``threshold``.

    Parameters
    ----------
    proba : array-like of shape (n_samples, n_classes)
    threshold : float
        From 0 to 1. If an error costs 1 and a rejection c, the best threshold is ``1 - c``.

    Returns
    -------
    ndarray of bool, of shape (n_samples,)
    """
    if not (isinstance(threshold, numbers.Real) and 0 <= float(threshold) <= 1):
        raise ValueError(f"threshold must be a probability from 0 to 1; got {threshold!r}.")
    return _posteriors(proba).max(axis=1) <= threshold


def adjust_priors(proba: Input, old_priors: Input, new_priors: Input) -> Floats:
    """Return the posteriors where the classes have other frequencies, but each looks as it did.

    Parameters
    ----------
    proba : array-like of shape (n_samples, n_classes)
    old_priors, new_priors : array-like of shape (n_classes,)
        The classes' frequencies in training (with any weights), and where the model is used. Counts will do.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
    """
    p = _posteriors(proba)
    old, new = _priors(old_priors, p.shape[1], "old_priors"), _priors(new_priors, p.shape[1], "new_priors")
    if not old.all():
        raise ValueError(
            f"old_priors is 0 for class {int(old.argmin())}, so proba says nothing of it. Leave it out."
        )
    with np.errstate(divide="ignore"):
        logs = np.log(p) + (np.log(new) - np.log(old))
    impossible = np.isneginf(logs).all(axis=1)
    if impossible.any():
        raise ValueError(
            f"new_priors rules out every class that row {int(impossible.argmax())} could be. Use a small "
            "prior instead of 0."
        )
    return softmax(logs)


def _posteriors(proba: Input) -> Floats:
    p = as_floats(proba, "proba")
    if p.ndim != 2 or not p.shape[1]:
        raise ValueError(
            f"proba has shape {p.shape}, but needs a column for each class. Pass all of predict_proba(X), or "
            "np.column_stack([1 - p, p])."
        )
    is_valid = ((p >= 0) & (p <= 1)).all(axis=1)
    if is_valid.all():
        is_valid = abs(p.sum(axis=1) - 1) <= _SUM_TOLERANCE
    if not is_valid.all():
        row = int(np.argmin(is_valid))
        raise ValueError(
            f"proba must hold probabilities that sum to 1 in each row, but row {row} is {p[row]}. "
            "Pass predict_proba(X), or the softmax of scores."
        )
    return p


def _priors(given: Input, n_classes: int, name: str) -> Floats:
    priors = as_floats(given, name)
    if priors.shape != (n_classes,) or not (np.isfinite(priors) & (priors >= 0)).all() or not priors.any():
        raise ValueError(f"{name} must be {n_classes} finite numbers of 0 or more, not all 0; got {priors}.")
    return priors
