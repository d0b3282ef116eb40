"""The values of C between which a penalty matters, found from the data."""

import math
from dataclasses import replace

import numpy as np

from fastlin._data.source import Source
from fastlin._objective.penalty import ByColumn
from fastlin._objective.problem import Problem
from fastlin._solvers.plan import find_optimum
from fastlin._solvers.stopping import Start, Stopping
from fastlin._stats.moments import UngroupedMoments
from fastlin._types import Floats

# At the end of an L2 range, the loss curves this many times as much as the penalty along a weak column.
_MOST_CURVATURE_RATIO = 1e4
# The weak column is at this quantile of the columns' spreads. The very weakest is often all but constant.
_WEAK_QUANTILE = 0.1
# An L1 range spans this factor. With fewer rows than columns, the fit is perfect much sooner.
_L1_SPAN, _WIDE_L1_SPAN = 1e4, 1e2
# At the very threshold, rounding would decide whether the first column is selected.
_MARGIN = 1 - 1e-6
_ROUNDING = 16 * float(np.finfo(np.float64).eps)


def l2_range(source: Source, curvature: float, factor: ByColumn, is_centred: bool) -> tuple[float, float]:
    """From where the penalty outweighs the loss along every direction, to where it hardly counts.

    ``curvature`` is the loss's second derivative for a row of weight 1, where there are no weights.
    """
    moments = UngroupedMoments.of(source, 1)
    factor = np.broadcast_to(factor, source.n_columns)
    with np.errstate(all="ignore"):
        of_mean = moments.weight[0] * moments.mean[0] ** 2
        squares = moments.scatter[0] if is_centred else moments.scatter[0] + of_mean
        varies = (squares > _ROUNDING**2 * of_mean) & (factor > 0)
        # n rows span at most n directions.
        curvatures = np.sort(curvature * squares[varies] / factor[varies])
        if not len(curvatures):
            return math.inf, math.inf
        weak = np.quantile(curvatures[-source.n_rows :], _WEAK_QUANTILE, method="lower")
        return float(1 / curvatures.sum()), float(_MOST_CURVATURE_RATIO / weak)


def l1_range(source: Source, threshold: float, l1_ratio: float) -> tuple[float, float]:
    """From the ``l1_threshold``. An elastic net starts earlier than the lasso, and ends at the same C."""
    span = _WIDE_L1_SPAN if source.n_rows < source.n_columns else _L1_SPAN
    return _MARGIN * threshold, span * threshold / l1_ratio


@np.errstate(all="ignore")
def l1_threshold(problem: Problem) -> float:
    """The greatest C that selects no penalised column, given the problem at C=1; infinity if none does."""
    penalty, layout = problem.penalty, problem.layout
    l1 = np.broadcast_to(penalty.l1, (layout.n_scores, layout.n_columns))
    held = np.clip(0.0, penalty.lower, penalty.upper)

    def first_violation(G: Floats, shift: Floats | float = 0.0) -> float:
        """The least C at which C G + shift exceeds an L1 strength, towards a side that the bounds allow."""
        may_move = (l1 > 0) & (((G < 0) & (held < penalty.upper)) | ((G > 0) & (held > penalty.lower)))
        return float(np.min((l1 - np.sign(G) * shift) / np.abs(G), where=may_move, initial=math.inf))

    G, _ = _null_gradient(problem, penalty.has_bias)
    if penalty.has_free_bias or not penalty.has_bias:
        return first_violation(G)
    # A penalised bias stays at 0 up to some C. From there on, its shortfall from the free bias goes as 1 / C,
    # and so does the gradient's, since the squared hinge is quadratic within the margin.
    without_bias, on_bias = _null_gradient(problem, False)
    bias_enters, early = penalty.bias_l1 / np.abs(on_bias).max(), first_violation(without_bias)
    return early if early <= bias_enters else first_violation(G, bias_enters * (without_bias - G))


def _null_gradient(problem: Problem, has_bias: bool) -> tuple[Floats, Floats]:
    """The loss's gradient where the penalised weights are nearest to 0, and the others at their best."""
    penalty = problem.penalty._replace(bias_l1=0.0, bias_l2=0.0, has_bias=has_bias)
    is_held, held = np.asarray(penalty.l1) > 0, np.clip(0.0, penalty.lower, penalty.upper)
    if is_held.all() and not np.any(held):
        theta = replace(problem, penalty=penalty).null_model()
        if has_bias and problem.loss.has_margin:  # The best constant score is the mean of the signs.
            theta[-1] = np.diff(problem.class_totals)[0] / problem.class_totals.sum()
    else:
        is_held = np.broadcast_to(is_held, problem.layout.n_columns)
        lower, upper = np.where(is_held, held, penalty.lower), np.where(is_held, held, penalty.upper)
        restricted = penalty._replace(l1=0.0, l2=is_held.astype(np.float64), lower=lower, upper=upper)
        theta = find_optimum(replace(problem, penalty=restricted), Start(), Stopping(1e-8, 100)).theta
    bare = replace(problem, penalty=penalty.scaled(0.0)._replace(has_bias=True))
    G, g = problem.layout.split(bare.evaluate_checked(theta).gradient)
    # What is left of a constant column's gradient is rounding.
    G[np.abs(G) <= _ROUNDING * problem.class_totals.sum() * np.abs(problem.source.origin)] = 0
    return G, g
