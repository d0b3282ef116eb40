"""The check on which a small Newton decrement rests: that the curvature behind it is not about to vanish.

One far outlier, such as a code of 999999999, can supply nearly all of a column's curvature while adding
nothing to the loss. The decrement is then tiny long before the optimum, which lies where the outlier no
longer counts.
"""

import numpy as np

from fastlin._data.rows import stored_values, take_rows, to_scipy
from fastlin._data.source import Block
from fastlin._training.curvature import row_curvatures, row_factors
from fastlin._training.problem import Problem
from fastlin._training.sums import sum_over
from fastlin._types import Floats

_FADED = 1 / 3


def _faded_curvature(problem: Problem, block: Block, before: Floats, after: Floats) -> Floats:
    """With shape (scores, rows): the curvature at ``before`` of the rows that have lost most of it."""
    then, now = (
        np.array(list(row_curvatures(row_factors(problem, block, theta), block.weight, False)))
        for theta in (before, after)
    )
    return np.where(now < _FADED * then, then, 0.0)


def any_row_fades(problem: Problem, before: Floats, after: Floats) -> bool:
    return bool(
        sum_over(problem.source, lambda block: int(_faded_curvature(problem, block, before, after).any()))
    )


def any_column_fades(
    problem: Problem, before: Floats, after: Floats, centre: Floats, diagonal: Floats
) -> bool:
    """Whether fading rows held half of any entry of ``diagonal``, the curvature about ``centre``."""

    def lost(block: Block) -> Floats | float:
        curvature = _faded_curvature(problem, block, before, after)
        rows = np.flatnonzero(curvature.any(axis=0))
        X, curvature = take_rows(block.X, rows), curvature[:, rows]
        if stored_values(X).size == 0:
            return 0.0
        if not problem.source.is_sparse:
            return np.array([h @ np.square(X - mean) for h, mean in zip(curvature, centre, strict=True)])
        X = to_scipy(X).astype(np.float64)
        return curvature @ X.power(2) - centre * (2 * curvature @ X - centre * curvature.sum(axis=1)[:, None])

    return bool(np.any(sum_over(problem.source, lost, size=diagonal.size, cost=2) > diagonal / 2))
