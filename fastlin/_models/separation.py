"""Whether an unpenalised likelihood has no maximum, because a plane separates some rows without error."""

import numpy as np

from fastlin._data.blocks import Block
from fastlin._objective.hessians import Hessians
from fastlin._objective.preconditioners import preconditioner
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._stats.sums import sum_over
from fastlin._types import Floats

_LEAST_GAIN = 1e-9
_MOST_HARM = 0.02


@serial_blas
@np.errstate(all="ignore")
def is_separated(problem: Problem, theta: Floats) -> bool:
    """At a true optimum, Newton's next step helps some rows and harms others. Here it harms none.

    Or ``theta`` itself is such a step, which holds even where rounding has spoilt Newton's.
    """
    if _gain_and_harm(problem, theta, theta)[1] < 0:
        return True
    inverse = preconditioner(problem.layout, problem.penalty, Hessians(problem).estimate(theta, 50))
    step = -inverse.solve(problem.evaluate(theta).gradient)
    gain, harm = _gain_and_harm(problem, theta, step)
    return gain > _LEAST_GAIN and harm < _MOST_HARM * gain


def _gain_and_harm(problem: Problem, theta: Floats, step: Floats) -> tuple[float, float]:
    """The greatest relative rise and fall of a row's margin; the fall is negative if every margin rises."""

    def extremes(block: Block) -> list[tuple[float, float]]:
        Z = problem.block_scores(block, theta)
        moves = problem.block_scores(block._replace(offset=block.offset[:0]), step)
        if len(Z) > 1:
            own = (block.y, np.arange(len(block.y)))
            gains = (moves[own] - moves) / (1 + np.abs(Z[own] - Z))
            counts = block.y != np.arange(len(Z))[:, None]
        else:  # A row with both successes and failures is harmed by a move either way.
            gains = np.array([[1], [-1]]) * moves / (1 + np.abs(Z))
            counts = np.array([block.y > 0, block.y < 1])
        gains = gains[counts & (block.weight > 0)]
        return [(gains.max(initial=0), -gains.min(initial=np.inf))]

    gain, harm = np.max(sum_over(problem.source, extremes), axis=0)
    return float(gain), float(harm)
