"""Naive Bayes. Each model returns log p(x, class) for the rows of ``queries``; labels are 0, 1, ..."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]


def _memberships(y: Codes, sample_weight: Floats | None) -> Floats:
    """Each row's weight in each class."""
    return np.eye(y.max() + 1)[y] * (1.0 if sample_weight is None else sample_weight[:, None])


def _log_prior(R: Floats) -> Floats:
    return np.log(R.sum(axis=0) / R.sum())


def _log_normal(x: Floats, mean: Floats, variance: Floats) -> Floats:
    return -0.5 * (np.log(2 * np.pi * variance) + (x - mean) ** 2 / variance)


def _variance(X: Floats, sample_weight: Floats) -> Floats:
    return np.average((X - np.average(X, 0, sample_weight)) ** 2, 0, sample_weight)


def bayes_posterior(log_joint: Floats) -> Floats:
    """p(class | x) = p(x, class) / p(x).

    Parameters
    ----------
    log_joint : ndarray of shape (n_samples, n_classes)
    """
    joint = np.exp(log_joint - log_joint.max(axis=1, keepdims=True))
    return joint / joint.sum(axis=1, keepdims=True)


def gaussian_nb(
    X: Floats, y: Codes, queries: Floats, sample_weight: Floats | None = None, var_smoothing: float = 1e-9
) -> Floats:
    """A normal distribution for each class and column.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    queries : ndarray of shape (n_queries, n_features)
    sample_weight : ndarray of shape (n_samples,), optional
    var_smoothing : float
    """
    R = _memberships(y, sample_weight)
    epsilon = var_smoothing * _variance(X, R.sum(axis=1)).max()
    densities = [_log_normal(queries, np.average(X, 0, r), _variance(X, r) + epsilon) for r in R.T]
    return _log_prior(R) + np.sum(densities, axis=2).T


def multinomial_nb(
    X: Floats, y: Codes, queries: Floats, sample_weight: Floats | None = None, alpha: float = 1.0
) -> Floats:
    """A distribution over words for each class.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    queries : ndarray of shape (n_queries, n_features)
    sample_weight : ndarray of shape (n_samples,), optional
    alpha : float
    """
    R = _memberships(y, sample_weight)
    counts = R.T @ X + alpha
    return _log_prior(R) + queries @ np.log(counts / counts.sum(axis=1, keepdims=True)).T


def complement_nb(
    X: Floats, y: Codes, queries: Floats, sample_weight: Floats | None = None, alpha: float = 1.0
) -> Floats:
    """Not a density: minus the log-likelihood under the words of all other classes.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    queries : ndarray of shape (n_queries, n_features)
    sample_weight : ndarray of shape (n_samples,), optional
    alpha : float
    """
    R = _memberships(y, sample_weight)
    counts = (R.sum(axis=1, keepdims=True) - R).T @ X + alpha
    return -queries @ np.log(counts / counts.sum(axis=1, keepdims=True)).T


def bernoulli_nb(
    X: Floats, y: Codes, queries: Floats, sample_weight: Floats | None = None, alpha: float = 1.0
) -> Floats:
    """A probability of being above 0 for each class and column.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    queries : ndarray of shape (n_queries, n_features)
    sample_weight : ndarray of shape (n_samples,), optional
    alpha : float
    """
    R = _memberships(y, sample_weight)
    p = (R.T @ (X > 0) + alpha) / (R.sum(axis=0)[:, None] + 2 * alpha)
    return _log_prior(R) + (queries > 0) @ np.log(p).T + (queries <= 0) @ np.log(1 - p).T


def categorical_nb(
    X: Floats, y: Codes, queries: Floats, sample_weight: Floats | None = None, alpha: float = 1.0
) -> Floats:
    """A distribution over the codes 0 to the greatest for each class and column; others are left out.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    queries : ndarray of shape (n_queries, n_features)
    sample_weight : ndarray of shape (n_samples,), optional
    alpha : float
    """
    R = _memberships(y, sample_weight)
    joint = np.tile(_log_prior(R), (len(queries), 1))
    for x, query in zip(X.T, queries.T, strict=True):
        codes = np.arange(x[R.any(axis=1)].max() + 1)
        counts = (x == codes[:, None]) @ R + alpha
        joint += (query[:, None] == codes) @ np.log(counts / counts.sum(axis=0))
    return joint


def mixed_nb(
    X: Floats,
    y: Codes,
    queries: Floats,
    categorical: list[int],
    sample_weight: Floats | None = None,
    alpha: float = 1.0,
    var_smoothing: float = 1e-9,
) -> Floats:
    """Normal columns beside the ``categorical`` ones. NaN, and a level that X lacks, are left out.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    queries : ndarray of shape (n_queries, n_features)
    categorical : list of column numbers
    sample_weight : ndarray of shape (n_samples,), optional
    alpha, var_smoothing : float
    """
    everyone = _memberships(y, sample_weight)
    joint = np.tile(_log_prior(everyone), (len(queries), 1))
    for j, query in enumerate(queries.T):
        x, R = X[~np.isnan(X[:, j]), j], everyone[~np.isnan(X[:, j])]
        if j in categorical:
            levels = np.unique(x[R.any(axis=1)])
            counts = (x == levels[:, None]) @ R + alpha
            joint += (query[:, None] == levels) @ np.log(counts / counts.sum(axis=0))
        else:
            epsilon = var_smoothing * _variance(x, R.sum(axis=1))
            densities = [_log_normal(query, np.average(x, 0, r), _variance(x, r) + epsilon) for r in R.T]
            joint += np.nan_to_num(densities).T
    return joint
