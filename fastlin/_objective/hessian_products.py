"""Products of a problem's Hessian with vectors, one pass each, without the matrix."""

import numpy as np

from fastlin._data.blocks import Block
from fastlin._kernels.products import accumulate
from fastlin._objective.curvature import all_row_factors
from fastlin._objective.problem import Problem
from fastlin._stats.sums import sum_into
from fastlin._types import Floats


class HessianAt:
    """The Hessian of the smooth part at ``theta``. It keeps one number for each row and score."""

    def __init__(self, problem: Problem, theta: Floats) -> None:
        self.problem, self.theta, self.factors = problem, theta, all_row_factors(problem, theta)

    def dot(self, v: Floats) -> Floats:
        """For a problem without offsets. Without a bias, that part of v must be 0, and of the result is."""
        problem = self.problem

        def add(block: Block, total: Floats) -> None:
            n = block.X.shape[0]
            factors, R = self.factors[block.start : block.start + n].T, problem.block_scores(block, v)
            if len(R) > 1:  # Softmax has the curvature diag(p) - p p'.
                R -= np.einsum("ki,ki->i", factors, R)
            R *= factors
            R *= block.weight
            W, b = problem.layout.split(total)
            accumulate(block.X, 0, n, R, W)
            b += R.sum(axis=1)

        cost = 2 + problem.layout.n_scores / 4
        (product,) = sum_into(problem.source, lambda: [np.zeros(len(v))], add, size=len(v), cost=cost)
        return problem.penalised(v, 0.0, product).gradient
