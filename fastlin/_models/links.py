"""The functions between scores and probabilities, in forms that cannot overflow."""

import numpy as np
from scipy import special

from fastlin._data.vectors import as_floats
from fastlin._types import Floats, Input


def sigmoid(scores: Input) -> Floats:
    """Return ``1 / (1 + exp(-scores))``, with full relative precision in the lower tail.

    Parameters
    ----------
    scores : number or array-like

    Returns
    -------
    float64, in the shape of ``scores``
    """
    return special.expit(as_floats(scores, "scores"))


def logit(probabilities: Input) -> Floats:
    """Return the log-odds ``log(p / (1 - p))``, the inverse of ``sigmoid``; 0 and 1 give -inf and inf.

    Parameters
    ----------
    probabilities : number or array-like
        From 0 to 1.

    Returns
    -------
    float64, in the shape of ``probabilities``
    """
    p = as_floats(probabilities, "probabilities")
    outside = (p < 0) | (p > 1)
    if outside.any():
        raise ValueError(f"probabilities must lie from 0 to 1, but one is {p[outside][0]}. Clip them first.")
    return special.logit(p)


def softmax(scores: Input, axis: int = -1) -> Floats:
    """Return ``exp(scores)``, divided by its sum along an axis. Scores that tie at infinity share equally.

    Parameters
    ----------
    scores : array-like
    axis : int, default=-1
        The axis of the classes.

    Returns
    -------
    float64, in the shape of ``scores``
    """
    z = as_floats(scores, "scores")
    greatest = z.max(axis=axis, keepdims=True, initial=-np.inf)
    with np.errstate(over="ignore", under="ignore"):
        shares = np.exp(np.subtract(z, greatest, out=np.zeros(z.shape), where=z != greatest))
        return shares / shares.sum(axis=axis, keepdims=True)


def normalised_one_vs_rest(claims: Floats) -> Floats:
    """Each class's probability against the rest, over their sum; uniform where no class claims the row."""
    shares = np.where(claims.any(axis=1, keepdims=True), claims, 1.0)
    return shares / shares.sum(axis=1, keepdims=True)
