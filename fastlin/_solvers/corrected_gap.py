"""A duality gap for logistic L1 fits that falls as the square of the gradient's error, as the true gap does.

The plain gap takes the rows' slopes as its dual point, and so asks for twice the digits. Here each slope
moves by h0 * delta: its curvature at the last Hessian, times its score under that Hessian's Newton step.
The Hessian gives the gradient of the new slopes without a pass. Each adds at most (h0 * delta)^2 / h to the
gap, and h0 / h is at most exp of the distance that the row's score has moved since.
"""

import math

import numpy as np

from fastlin._data.blocks import Block
from fastlin._data.rows import without_repeats
from fastlin._kernels.rows import scaled_norms
from fastlin._linalg.cholesky import Cholesky
from fastlin._objective.problem import Point, Problem
from fastlin._solvers.duality_gap import duality_gap
from fastlin._stats.sums import sum_over
from fastlin._stats.terms import ColumnTerms, Term
from fastlin._types import Floats


class CorrectedGap:
    """For one score and rows in memory, under any penalty that has L1 on every column."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._radius = problem, -1.0

    def take(self, theta: Floats, hessian: Term) -> None:
        """The loss's exact Hessian at ``theta``."""
        self._origin, self._hessian, self._factor = theta, hessian, Cholesky(hessian.scatter.copy())
        # A step, and the most that it moves any score.
        self._known = np.zeros(len(theta)), 0.0
        if self._radius < 0:
            weight, mean, scatter = hessian
            self._centre = mean * (not self._problem.source.is_sparse)
            self._spread = np.sqrt(scatter.diagonal() / weight + (mean - self._centre) ** 2) + 1e-150
            self._radius = math.sqrt(np.max(sum_over(self._problem.source, self._farthest)))

    def is_within(self, limit: float, problem: Problem, point: Point, slope: Floats) -> bool:
        """Whether f - f* is at most ``limit``, at a point whose least subgradient is ``slope``."""
        weight, mean, scatter = self._hessian
        step, shift = -self._factor.solve(slope[:-1] - mean * slope[-1]), -slope[-1] / weight
        change = scatter @ step
        gradient = point.gradient + np.append(change + mean * weight * shift, weight * shift)
        diagonal = ColumnTerms(np.array([weight]), mean[None], scatter.diagonal()[None])
        left = limit - duality_gap(
            problem, point._replace(gradient=gradient), diagonal, np.empty(0, int), 0.0
        )
        cost, delta = step @ change + weight * shift**2, self._reach(np.append(step, shift - mean @ step))
        # The most that h0 / h may be. The second limit keeps each probability from 0 to 1.
        ratio = np.minimum(left / np.abs(cost), 1 / np.float64(delta))
        return bool(ratio > 1) and self._moves_within(point.theta - self._origin, math.log(ratio))

    def _moves_within(self, step: Floats, limit: float) -> bool:
        """Whether no score moves further. A pass is needed only if the step differs much from the last."""
        (known, moved), unit = self._known, np.append(self._spread, 0) ** 2
        share = step @ (unit * known) / max(known @ (unit * known), 1e-300)
        if abs(share) * moved + self._reach(step - share * known) <= limit:
            return True
        if abs(share) * moved > limit:  # It is unlikely, and one more step is a better use of the pass.
            return False

        def furthest(block: Block) -> list[float]:
            scores = self._problem.block_scores(block._replace(offset=block.offset[:0]), step)
            return [np.abs(scores).max()]

        self._known = step, float(np.max(sum_over(self._problem.source, furthest)))
        return self._known[1] <= limit

    def _reach(self, step: Floats) -> float:
        """A limit on any score of a step, by Cauchy and Schwarz."""
        length = np.linalg.norm(step[:-1] * self._spread)
        return float(self._radius * length + abs(step[-1] + self._centre @ step[:-1]))

    def _farthest(self, block: Block) -> list[float]:
        scaled_norms(without_repeats(block.X), self._centre, 1 / self._spread, out := np.empty(len(block.y)))
        return [out.max()]
