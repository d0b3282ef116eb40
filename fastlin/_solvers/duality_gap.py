"""The duality gap of a problem with an L1 penalty: a bound that holds however the columns are correlated."""

import numpy as np

from fastlin._objective.preconditioners import LEAST_CURVATURE_SHARE
from fastlin._objective.problem import Point, Problem
from fastlin._stats.terms import ColumnTerms
from fastlin._types import Integers

_EPSILON = float(np.finfo(np.float64).eps)


def duality_gap(
    problem: Problem, point: Point, diagonal: ColumnTerms, stiff: Integers, decrease: float
) -> float:
    """An upper limit on f - f*, from the tangent of the loss at ``point``.

    A gradient beyond l1 could gain its excess on each unit of weight, and the optimum's weights cannot add up
    to more than f / l1. An L2 term limits that gain to the excess squared.

    If there are ``stiff`` columns, their gradient's rounding is forgiven, and ``diagonal`` must be current.
    Those among them that have no penalty are judged by the ``decrease`` that their Newton step promises.
    """
    (W, b), (G, g) = problem.layout.split(point.theta), problem.layout.split(point.gradient)
    penalty, (weight, mean, scatter) = problem.penalty, diagonal
    l1, weight = np.broadcast_to(penalty.l1, W.shape[1]), np.maximum(weight, np.finfo(float).tiny)
    gap, bias_excess = 0.0, 0.0
    if penalty.has_free_bias:  # As if the biases had taken their Newton step.
        G, gap = G - mean * g[:, None], float(g @ (g / weight))
    elif penalty.has_bias:
        gap = float(penalty.bias_l1 * np.abs(b).sum() + g @ b)
        bias_excess = max(np.abs(g).max() / penalty.bias_l1 - 1, 0.0)
    G = penalty.projected_gradient(W, G).copy()
    if len(stiff):  # No step can bring a gradient nearer than the rounding of the scores lets it come.
        lengths = np.sqrt(scatter + weight[:, None] * mean * mean)
        scores = np.sum(np.abs(W) * lengths, axis=1) + np.sqrt(weight) * (1 + np.abs(b))
        noise = _EPSILON * lengths[:, stiff] * scores[:, None]
        G[:, stiff] -= np.clip(G[:, stiff] + l1[stiff] * np.sign(W[:, stiff]), -noise, noise)
    drift, has_l1 = np.zeros(1), l1 > 0
    if not has_l1.all():
        G[:, stiff[~has_l1[stiff]]] = 0
        least = penalty.l2 + np.maximum(LEAST_CURVATURE_SHARE * scatter, 1e-300)
        gap += decrease + float(np.sum(G * G / least, where=~has_l1)) / 2
        # That Newton step would change the other columns' gradients by at most this.
        G, W, drift = G * has_l1, W * has_l1, np.sqrt(decrease * scatter) * has_l1
    gap += float(np.sum((l1 + drift) * np.abs(W) + G * W))
    ratio = np.max((np.abs(G) + drift).max(axis=0)[has_l1] / l1[has_l1])
    linear, l2 = max(ratio - 1, bias_excess, 0.0) * point.value, np.where(has_l1, penalty.l2, 1.0)
    if not l2.all():
        return gap + linear
    excess = np.maximum(np.abs(G - l2 * W) + drift - l1, 0)
    return gap + min(linear, float(np.sum(excess * excess / l2) - np.sum(l2 * W * W)) / 2)
