"""Whether a likelihood has no maximum, because the unpenalised columns separate some rows without error."""

from dataclasses import replace

import numpy as np

from fastlin._data.blocks import Block
from fastlin._objective.hessians import Hessians
from fastlin._objective.penalty import Penalty
from fastlin._objective.preconditioners import preconditioner
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._stats.sums import sum_over
from fastlin._types import Array, Floats

_LEAST_GAIN = 1e-9
_MOST_HARM = 0.02
# An L2 penalty that keeps a column out of Newton's step.
_HOLDING_STRENGTH = 1e100


@serial_blas
@np.errstate(all="ignore")
def is_separated(problem: Problem, theta: Floats) -> bool:
    """At a true optimum, Newton's next step helps some rows and harms others. Here it harms none.

    Or ``theta`` itself is such a step, which holds even where rounding has spoilt Newton's.
    """
    layout, bare = problem.layout, Penalty(has_bias=problem.penalty.has_bias)
    W, b = layout.split(theta)
    if not (is_free := _may_diverge(problem.penalty, W)).any():
        return False
    mask = layout.join(np.broadcast_to(is_free, W.shape), np.ones(len(b)))
    if _gain_and_harm(problem, theta, mask * theta)[1] < 0:
        return True
    holding = bare if is_free.all() else bare._replace(l2=np.where(is_free, 0.0, _HOLDING_STRENGTH))
    inverse = preconditioner(layout, holding, Hessians(replace(problem, penalty=holding)).estimate(theta, 50))
    step = -mask * inverse.solve(mask * replace(problem, penalty=bare).evaluate(theta).gradient)
    gain, harm = _gain_and_harm(problem, theta, step)
    return gain > _LEAST_GAIN and harm < _MOST_HARM * gain


def _may_diverge(penalty: Penalty, W: Floats) -> Array:
    """The columns whose weights neither a penalty nor a bound keeps from growing further."""
    has_floor, has_ceiling = np.isfinite(penalty.lower), np.isfinite(penalty.upper)
    if len(W) > 1:  # To raise one class is to lower the others, so one open side is enough.
        is_open = ~(has_floor & has_ceiling)
    else:
        is_open = (
            np.where(W[0] > 0, ~has_ceiling, ~has_floor) & (W[0] > penalty.lower) & (W[0] < penalty.upper)
        )
    return np.broadcast_to(is_open & (penalty.l1 + penalty.l2 == 0), W.shape[1])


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
