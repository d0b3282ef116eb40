"""Whether an unpenalised likelihood has no maximum, because a plane separates some rows without error."""

import numpy as np

from fastlin._data.source import Block
from fastlin._training.ladder import Ladder
from fastlin._training.problem import Problem
from fastlin._training.sums import sum_over
from fastlin._types import Floats

_LEAST_GAIN = 1e-9
_MOST_HARM = 0.02


def is_separated(problem: Problem, theta: Floats) -> bool:
    """At a true optimum, Newton's next step helps some rows and harms others. Here it harms none."""
    step = -Ladder(problem).preconditioner(theta, 50).inverse.solve(problem.evaluate(theta).gradient)

    def extremes(block: Block) -> list[tuple[float, float]]:
        Z = problem.block_scores(block, theta)
        moves = problem.block_scores(block._replace(offset=block.offset[:0]), step)
        if len(Z) > 1:
            own = (block.y, np.arange(len(block.y)))
            gains = (moves[own] - moves) / (1 + np.abs(Z[own] - Z))
        else:  # A row with both successes and failures is harmed by a move either way.
            gains = np.array([block.y > 0, -1.0 * (block.y < 1)]) * moves / (1 + np.abs(Z))
        gains = gains[:, block.weight > 0]
        return [(gains.max(initial=0), -gains.min(initial=0))]

    gain, harm = np.max(sum_over(problem.source, extremes), axis=0)
    return bool(gain > _LEAST_GAIN and harm < _MOST_HARM * gain)
