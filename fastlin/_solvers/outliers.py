"""Values so far beyond the rest, such as a code of 1e30, that a fit only seems to have converged."""

import numpy as np

from fastlin._objective.problem import Problem
from fastlin._stats.drowning import row_differences, typical_gaps
from fastlin._types import Floats

# A smaller change of score is none.
_IDLE = 1e-9


def is_pinned(problem: Problem, theta: Floats) -> bool:
    """Whether one huge row holds all weights near 0, while the gradient is far from it."""
    sizes = np.abs(problem.layout.split(theta)[0])
    if not 0 < sizes.max() < _IDLE or problem.layout.n_columns < 2:
        return False
    differences = row_differences(problem.source)
    if differences is None or (sizes * (typical := typical_gaps(differences))).max() >= _IDLE:
        return False
    share = 0.03
    if problem.loss.width:  # It has no gradient at its optimum, so only the row's pull at 0 can show.
        theta, share = np.zeros_like(theta), 1e9
    gradient = problem.evaluate(theta).gradient
    slopes = np.abs(problem.layout.split(gradient)[0]) - problem.penalty.l1
    return bool((slopes > share * problem.class_totals.sum() * typical)[:, typical > 0].any())
