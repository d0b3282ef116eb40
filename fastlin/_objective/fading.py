"""The check on which a small Newton decrement rests: that the curvature behind it is not about to vanish.

One far outlier, such as a code of 999999999, can supply nearly all the curvature along a direction
while adding nothing to the loss. The decrement is then tiny long before the optimum, which lies where the
outlier no longer counts.
"""

from collections.abc import Callable, Sequence

import numpy as np

from fastlin._data.blocks import Block
from fastlin._kernels import rows
from fastlin._objective.curvature import Request, has_faded, row_curvatures, row_factors, total_curvature
from fastlin._objective.problem import Point, Problem
from fastlin._stats.sums import sum_over
from fastlin._stats.terms import Term
from fastlin._types import Floats

# The other rows then keep a thirtieth of the curvature, which the stopping rule's margin of 200 covers.
_MOST_FADED_SHARE = 0.7
# A score whose terms are this large is rounded by about a quarter, and its row fades in steps of about 1.
_COARSE_TERMS = 1e15


def _any_row_fades(problem: Problem, before: Floats, after: Floats) -> bool:
    def count(block: Block) -> int:
        then, now = (
            row_curvatures(row_factors(problem, block, t), block.weight, False) for t in (before, after)
        )
        return int(any(has_faded(*pair).any() for pair in zip(then, now, strict=True)))

    return bool(sum_over(problem.source, count, cost=2))


def hides_fading(problem: Problem, point: Point) -> bool:
    """Whether a row holds curvature that matters, while its terms cancel too coarsely for it to fade."""
    theta, value = point.theta, point.value
    sizes = np.abs(problem.layout.split(theta)[0]).max(axis=0)

    def count(block: Block) -> int:
        squares = np.empty(len(block.weight))
        # Through its module, so that a pickle holds the kernel's name rather than its code.
        rows.scaled_norms(block.X, np.zeros(len(sizes)), sizes, squares)
        is_coarse = squares > _COARSE_TERMS**2
        if not is_coarse.any():
            return 0
        return int(np.any(is_coarse & (total_curvature(problem, theta, block) * squares > value)))

    return bool(sum_over(problem.source, count, cost=2))


def curvature_fades(
    problem: Problem,
    terms_of: Callable[[Request], list[Term]],
    request: Request,
    greatest_share: Callable[[Sequence[Term]], float],
    after: Floats,
) -> bool:
    """Whether the rows that fade by ``after`` held most of the curvature along any direction.

    ``greatest_share`` compares their terms with ``terms_of(request)``.
    """
    if not (request.damping or _any_row_fades(problem, request.theta, after)):
        return False
    return not greatest_share(terms_of(request._replace(faded_at=after))) <= _MOST_FADED_SHARE
