"""The duality gap of a problem with an L1 penalty: a bound that holds however the columns are correlated."""

import numpy as np

from fastlin._objective.problem import Problem
from fastlin._solvers.stopping import Point
from fastlin._stats.terms import ColumnTerms
from fastlin._types import Integers

_EPSILON = float(np.finfo(np.float64).eps)


def duality_gap(problem: Problem, point: Point, diagonal: ColumnTerms, stiff: Integers) -> float:
    """An upper limit on f - f*, from the tangent of the loss at ``point``, whose value includes the lasso.

    A gradient beyond the lasso could gain its excess on each unit of weight, and the optimum's weights
    cannot add up to more than f / lasso. An L2 share limits that gain to the excess squared.

    If there are ``stiff`` columns, their gradient's rounding is forgiven, and ``diagonal`` must be current.
    """
    (W, b), (G, g) = problem.layout.split(point.theta), problem.layout.split(point.gradient)
    (lasso, on_bias), ridge, (weight, mean, scatter) = problem.lasso, problem.ridge.weights, diagonal
    weight = np.maximum(weight, np.finfo(float).tiny)
    gap, bias_excess = 0.0, 0.0
    if problem.has_free_bias:  # As if the biases had taken their Newton step.
        G, gap = G - mean * g[:, None], float(g @ (g / weight))
    elif problem.has_bias:
        gap, bias_excess = float(on_bias * np.abs(b).sum() + g @ b), max(np.abs(g).max() / on_bias - 1, 0.0)
    if len(stiff):  # No step can bring a gradient nearer than the rounding of the scores lets it come.
        lengths = np.sqrt(scatter + weight[:, None] * mean * mean)
        scores = np.sum(np.abs(W) * lengths, axis=1) + np.sqrt(weight) * (1 + np.abs(b))
        noise, G = _EPSILON * lengths[:, stiff] * scores[:, None], G.copy()
        G[:, stiff] -= np.clip(G[:, stiff] + lasso * np.sign(W[:, stiff]), -noise, noise)
    gap += float(np.sum(lasso * np.abs(W) + G * W))
    linear = max(np.abs(G).max() / lasso - 1, bias_excess, 0.0) * point.value
    if ridge == 0:
        return gap + linear
    loss_slope = G - ridge * W
    squares = np.square(np.maximum(np.abs(loss_slope) - lasso, 0)).sum() / ridge - ridge * np.sum(W * W)
    return gap + min(linear, float(squares) / 2)
