"""Least squares, Fisher's discriminant and Gaussian classes. ``y`` holds the codes 0, 1, ..."""

import numpy as np
from numpy.typing import NDArray


def ridge(
    X: NDArray,
    targets: NDArray,
    alpha: float,
    sample_weight: NDArray | None = None,
    fit_intercept: bool = True,
) -> tuple[NDArray, NDArray]:
    """The shortest W, and b, with the least sum(weight * (targets - X W' - b)^2) + alpha |W|^2.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    targets : ndarray of shape (n_samples, n_scores)
    alpha : float
    sample_weight : ndarray of shape (n_samples,), optional
    fit_intercept : bool
    """
    sample_weight = np.ones(len(X)) if sample_weight is None else sample_weight
    x_mean, t_mean = (np.average(A, axis=0, weights=sample_weight) * fit_intercept for A in (X, targets))
    root = np.sqrt(sample_weight)[:, None]
    U, s, Vt = np.linalg.svd(root * (X - x_mean), full_matrices=False)
    gain = np.divide(s, s * s + alpha, out=np.zeros_like(s), where=s > 1e-12 * s[0])
    W = (root * (targets - t_mean)).T @ U * gain @ Vt
    return W, t_mean - W @ x_mean


def class_moments(
    X: NDArray, y: NDArray, sample_weight: NDArray | None = None
) -> tuple[NDArray, NDArray, NDArray]:
    """Each class's total weight, mean, and scatter about that mean.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    sample_weight = np.ones(len(X)) if sample_weight is None else sample_weight
    members = [sample_weight * (y == k) for k in range(y.max() + 1)]
    means = np.array([w @ X / w.sum() for w in members])
    scatter = np.array([(X - m).T * w @ (X - m) for w, m in zip(members, means, strict=True)])
    return np.sum(members, axis=1), means, scatter


def gaussian_log_joint(X: NDArray, priors: NDArray, means: NDArray, covariances: NDArray) -> NDArray:
    """log p(x, k) = log prior_k + log N(x; mean_k, covariance_k). LDA repeats one covariance.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    priors : ndarray of shape (n_classes,)
    means : ndarray of shape (n_classes, n_features)
    covariances : ndarray of shape (n_classes, n_features, n_features)
    """
    columns = []
    for prior, mean, covariance in zip(priors, means, covariances, strict=True):
        distance = np.sum((X - mean) * np.linalg.solve(covariance, (X - mean).T).T, axis=1)
        columns.append(np.log(prior) - (distance + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2)
    return np.column_stack(columns)


def fisher_directions(
    X: NDArray, y: NDArray, sample_weight: NDArray | None = None
) -> tuple[NDArray, NDArray]:
    """The K - 1 leading unit eigenvectors of Sw^-1 Sb, as rows and up to sign, and their eigenvalues.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
    sample_weight : ndarray of shape (n_samples,), optional
    """
    totals, means, scatter = class_moments(X, y, sample_weight)
    offsets = means - totals @ means / totals.sum()
    values, vectors = np.linalg.eig(np.linalg.solve(scatter.sum(axis=0), offsets.T * totals @ offsets))
    best = np.argsort(-values.real)[: len(means) - 1]
    return vectors.real.T[best], values.real[best]


def ledoit_wolf_covariance(X: NDArray) -> NDArray:
    """The covariance of X, with its correlations shrunk by Ledoit and Wolf's share.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    """
    scale = X.std(axis=0)
    Z, identity = (X - X.mean(axis=0)) / scale, np.eye(X.shape[1])
    C = Z.T @ Z / len(Z)
    error = sum(np.sum((np.outer(z, z) - C) ** 2) for z in Z) / len(Z) ** 2
    share = min(error / np.sum((C - identity) ** 2), 1)
    return ((1 - share) * C + share * identity) * np.outer(scale, scale)
