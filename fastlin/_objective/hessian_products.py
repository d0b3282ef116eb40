"""Products of a problem's Hessian with vectors, one pass each, without the matrix."""

from typing import Self

import numpy as np

from fastlin._data.blocks import Block
from fastlin._kernels.products import accumulate
from fastlin._objective.curvature import all_row_factors
from fastlin._objective.problem import Problem
from fastlin._types import Floats


class HessianAt:
    """The Hessian of the smooth part at ``theta``. It keeps one number for each row and score."""

    def __init__(self, problem: Problem, theta: Floats) -> None:
        self.problem, self.theta, self.factors = problem, theta, all_row_factors(problem, theta)

    def dot(self, v: Floats) -> Floats:
        """For a problem without offsets. Without a bias, that part of v must be 0, and of the result is."""
        problem = self.problem
        cost = 2 + problem.layout.n_scores / 4
        product = problem.source.reduce(lambda: _Product(self, v), size=len(v), cost=cost).total
        return problem.penalised(v, 0.0, product).gradient


class _Product:
    def __init__(self, hessian: HessianAt, v: Floats) -> None:
        self._hessian, self._v, self.total = hessian, v, np.zeros(len(v))

    def update(self, block: Block) -> None:
        problem, n = self._hessian.problem, block.X.shape[0]
        factors = self._hessian.factors[block.start : block.start + n].T
        R = problem.block_scores(block, self._v)
        if len(R) > 1:  # Softmax has the curvature diag(p) - p p'.
            R -= np.einsum("ki,ki->i", factors, R)
        R *= factors
        R *= block.weight
        W, b = problem.layout.split(self.total)
        accumulate(block.X, 0, n, R, W)
        b += R.sum(axis=1)

    def merge(self, other: Self) -> None:
        self.total += other.total
