"""The choice of solver for a convex fit. Every threshold is here, with its reason; no solver calls this."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.source import Source
from fastlin._kernels.compact import MOST_PLACES
from fastlin._objective.compact_rows import looks_encoded
from fastlin._objective.costs import Costs
from fastlin._objective.curvature import count_terms
from fastlin._objective.loss import LOGISTIC, SQUARED_HINGE
from fastlin._objective.problem import Problem
from fastlin._runtime.memory import has_room
from fastlin._solvers.compact_newton import compact_newton
from fastlin._solvers.continuation import continuation
from fastlin._solvers.corrected_gap import CorrectedGap
from fastlin._solvers.dual_cd import dual_cd
from fastlin._solvers.interior_point import interior_point
from fastlin._solvers.lbfgs import lbfgs
from fastlin._solvers.multipliers import multipliers
from fastlin._solvers.newton import newton
from fastlin._solvers.newton_cg import newton_cg
from fastlin._solvers.orthant import OrthantWise
from fastlin._solvers.prox_newton import prox_newton
from fastlin._solvers.row_space import row_space
from fastlin._solvers.sample_start import sample_start
from fastlin._solvers.screening import screened_path
from fastlin._solvers.stages import Stage, log_and_run, run_stages
from fastlin._solvers.stopping import Outcome, Solution, Solver, Start, Stopping
from fastlin._solvers.working_set import working_set

# Up to about this many products for a Hessian, one compiled call beats BLAS driven from Python.
_TINY = 4e6
# Where a pass takes fewer nanoseconds than this, more digits are nearly free. The solvers that gain them
# only at a steady rate need a pass three times as cheap.
_CHEAP_PASS = 3e5
# With more rows to a column, rows interact so much that the dual needs more epochs than L-BFGS needs passes.
_MOST_DUAL_ROWS_PER_COLUMN = 2
# Long rows slow L-BFGS until it has a Hessian, but not the dual. So an iteration of the dual may take an
# epoch for each so many passes that a Hessian costs, up to the second number.
_HESSIAN_PASSES_PER_EPOCH, _MOST_EPOCHS = 100, 30
# On tall rows the dual's early pace does not last, so its first epochs must leave no greater relative gap.
_TALL_TRIAL_GAP = 10
# The rows' products, at this many nanoseconds for each pair and column, may cost as much as a short fit does.
_LEAST_COLUMNS_PER_ROW, _GRAM_COST, _GRAM_PASSES = 2, 0.025, 12
# In a smaller product of X with the weights, Newton-CG spends most of its time in Python.
_LEAST_NEWTON_CG_PRODUCT = 4e5
# Within these classes, columns and product, L-BFGS is up to six times as fast, unless it needs more
# iterations than this.
_SMALL_SOFTMAX, _SMALL_SOFTMAX_ITERATIONS = (24, 256, 5e6), 6
# A compact copy pays on dense rows from this width, where a Hessian is dear; on sparse, up to this length.
_LEAST_COMPACT_COLUMNS, _MOST_COMPACT_ENTRIES = 128, 64
# Fewer sparse values do not repay the copy. More dense ones would make it over 512 MB.
_COMPACT_VALUES = 1 << 17, 1 << 28
_MOST_NEWTON_STEPS = 50
# L-BFGS that needs more iterations is being stopped by one margin after another, and would take thousands of
# passes. Forty interior-point steps then pay, if the Hessian of each costs no more than this many.
# The logistic loss falls by a factor of about e in a step, so it takes more even where nothing is in the way.
_UNHINDERED_ITERATIONS, _INTERIOR_HESSIAN_PASSES = {SQUARED_HINGE: 15, LOGISTIC: 40}, 500
# Newton-CG's duals take a number for each row and class, which should be little beside the row itself.
_FEW_DUALS, _COLUMNS_PER_DUAL = 16, 8
# Proximal Newton takes about ten Hessians. Beyond this many passes for each, other methods finish sooner.
_HESSIAN_PASSES = 40
# A sample of one row in 25 costs about a pass to solve, and then saves three or four. It needs 100 rows for
# each weight to give a start and 20 to give a Hessian, and gains nothing beyond 2,000.
_SAMPLE_RATIO = 25
_START_ROWS_PER_WEIGHT, _HESSIAN_ROWS_PER_WEIGHT, _MOST_ROWS_PER_WEIGHT = 100, 20, 2000
_LEAST_SAMPLE_ROWS = 2000
# A stream's sample is held in memory.
_MOST_STREAM_SAMPLE_VALUES, _MOST_STREAM_SAMPLE_ROWS = 1 << 23, 1 << 20
# A path holds a narrow stream's columns up to this many values. Beyond, each penalty takes its own passes.
_NARROW_STREAM, _MOST_HELD_VALUES = 500, 1 << 26
# Orthant-wise steps give way after this many iterations: sooner, where Newton steps are affordable.
_ORTHANT_ITERATIONS, _ORTHANT_ITERATIONS_BEFORE_NEWTON = 50, 4
# From this many nanoseconds for a pass, a tighter gap repays its own work and the digits that it gives up.
_DEAR_PASS = 2e6
# The duality gap of orthant-wise steps needs the Hessian of the weights without a penalty.
_MOST_SPARED_WEIGHTS = 300
# A Hessian pays for one fit from this many rows to a column.
_MATRIX_ROWS_PER_COLUMN = 50
# Along a path it also saves about this many passes at each of the next few penalties.
_MATRIX_PASSES_PER_PENALTY = 25


def find_optimum(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """The one entry to the solvers of penalised linear models."""
    if _is_tiny(problem):  # Making a plan would take as long as the fit.
        solution = newton(problem, start, stop)
        if solution.outcome is Outcome.CONVERGED:
            return solution
    if screens(problem, 1):
        return next(screened_path(solver_for_held, problem, [problem.penalty], start, stop))
    return log_and_run(plan(problem, start, stop), problem, start, stop)


def screens(problem: Problem, n_penalties: int) -> bool:
    """Whether to solve on a copy of the columns that may be in use."""
    if not problem.penalty.has_l1:
        return False
    if not _has_hessian(problem):
        return True
    if not problem.is_resident:
        is_narrow = problem.layout.n_columns <= _NARROW_STREAM
        return not is_narrow or (n_penalties > 1 and problem.source.n_values <= _MOST_HELD_VALUES)
    return n_penalties > 1 and problem.layout.n_scores == 1 and not is_cheap(Costs(problem))


def solver_for_held(held: Problem, n_penalties: int, is_rough: bool, is_whole: bool) -> Solver:
    """The solver for one set of held columns, under any strength. A rough one need not converge."""
    (K, d, _), has_hessian = held.layout, _has_hessian(held)
    costs = Costs(held)
    is_tall = has_hessian and held.source.n_values >= _MATRIX_ROWS_PER_COLUMN * d * d
    is_repaid = costs.exact(True) <= min(n_penalties - 1, 8) * _MATRIX_PASSES_PER_PENALTY * costs.one_pass
    iterations = _ORTHANT_ITERATIONS_BEFORE_NEWTON if has_hessian else _ORTHANT_ITERATIONS
    has_matrix = K == 1 and not is_rough and (is_tall or is_repaid)
    n_spared = np.count_nonzero(np.broadcast_to(held.penalty.l1, d) == 0)
    # The check of the columns that are not held takes the plain slopes as its dual point.
    may_correct = has_matrix and is_whole and is_tall and held.loss is LOGISTIC and not n_spared
    corrected = CorrectedGap(held) if may_correct and costs.one_pass >= _DEAR_PASS else None
    orthant = OrthantWise(has_matrix, 1 if is_rough else iterations, corrected)
    is_provable = n_spared < d and K * n_spared <= _MOST_SPARED_WEIGHTS

    def solve(problem: Problem, start: Start, stop: Stopping) -> Solution:
        first = [Stage("orthant", orthant, stop)] if is_provable else []
        stages = first if first and is_rough and stop.max_iter else chain(first, plan(problem, start, stop))
        return log_and_run(stages, problem, start, stop)

    return solve


def is_cheap(costs: Costs) -> bool:
    return costs.one_pass < _CHEAP_PASS


def is_wide(source: Source) -> bool:
    return source.n_rows <= _MOST_DUAL_ROWS_PER_COLUMN * source.n_columns


def _has_hessian(problem: Problem) -> bool:
    costs = Costs(problem)
    return costs.exact(True) <= max(costs.budget(0), _HESSIAN_PASSES * costs.one_pass)


def plan(problem: Problem, start: Start, stop: Stopping) -> Iterator[Stage]:
    """The solvers to try, in order."""
    costs = Costs(problem)
    finer = stop._replace(tol=stop.tol / 100) if is_cheap(costs) else stop
    yield from _stages(problem, start, finer, finer if 3 * costs.one_pass < _CHEAP_PASS else stop)
    if problem.loss.has_margin and not problem.penalty.is_zero:
        yield Stage("continuation", partial(continuation, solve_inner), finer, frozenset({Outcome.VANISHED}))


def _stages(problem: Problem, start: Start, stop: Stopping, steady: Stopping) -> Iterator[Stage]:
    """``steady`` is for the solvers that converge linearly, to which every further digit costs the same."""
    costs, penalty, has_corner = Costs(problem), problem.penalty, problem.loss.width > 0
    has_hessian = _has_hessian(problem)
    if penalty.has_l1 and not has_hessian:
        yield Stage("working_set", working_set, stop)
        return
    K, d, _ = problem.layout
    if stop.max_iter and _suits_row_space(problem, costs):
        yield Stage("row_space", partial(row_space, solve_inner), stop)
    elif stop.max_iter and _suits_newton_cg(problem, costs):
        most_classes, most_columns, most_product = _SMALL_SOFTMAX
        if most_classes >= K and d <= most_columns and problem.source.n_values * K <= most_product:
            yield Stage("lbfgs", lbfgs, stop.within(_SMALL_SOFTMAX_ITERATIONS))
        yield Stage("newton_cg", partial(newton_cg, max(_FEW_DUALS, d / _COLUMNS_PER_DUAL) >= K), steady)
    elif stop.max_iter and _suits_compact_newton(problem):
        yield Stage("compact_newton", compact_newton, steady.within(_MOST_NEWTON_STEPS))
    elif stop.max_iter and not costs.affords_complete() and suits_dual(problem, start):
        yield Stage("dual_cd", _dual_solver(problem, costs), steady)
    elif stop.max_iter and start.hessian is None and (n_rows := _sample_rows(problem, start)):
        fewest = _START_ROWS_PER_WEIGHT * problem.layout.size
        yield Stage(
            "sample", partial(sample_start, lbfgs if has_corner else solve_inner, n_rows, fewest), stop
        )
    if has_corner:
        yield Stage("multipliers", multipliers, stop)
    elif penalty.is_smooth or not has_hessian:
        unhindered = _UNHINDERED_ITERATIONS.get(problem.loss, stop.max_iter)
        if stop.max_iter > unhindered and _suits_interior_point(problem, costs):
            yield Stage("lbfgs", lbfgs, stop.within(unhindered))
            yield Stage("interior_point", interior_point, stop, frozenset({Outcome.EXHAUSTED}))
        yield Stage("lbfgs", lbfgs, stop)
    # Among correlated columns, projected steps can fail to find which bounds bind.
    if not penalty.is_smooth and costs.exact(True) < np.inf:
        yield Stage("prox_newton", prox_newton, stop)


def _is_tiny(problem: Problem) -> bool:
    source, (K, d, _) = problem.source, problem.layout
    if (
        not isinstance(source, ResidentSource)
        or source.is_sparse
        or source.offset is not None
        or problem.loss.width
    ):
        return False
    products = count_terms(K, by_pair=True) * source.n_rows * (d + 8) ** 2 + d * (K * (d + 8)) ** 2
    return products <= _TINY and problem.penalty.has_bias and problem.penalty.is_smooth


def suits_dual(problem: Problem, start: Start) -> bool:
    """The dual needs wide rows and no start. Under the hinge, whose other solver is slow, it always tries."""
    penalty, layout = problem.penalty, problem.layout
    if not (problem.is_resident and problem.loss.has_dual_step and penalty.is_smooth):
        return False
    source = problem.resident
    has_classes = source.y is not None and source.y.dtype.kind == "i" and source.offset is None
    return (
        (problem.loss.width > 0 or (is_wide(source) and start.theta is None))
        and has_classes
        and np.ndim(penalty.l2) == 0
        and not penalty.is_zero
        and has_room(source.n_rows * layout.n_scores + 2 * layout.size)
    )


def _dual_solver(problem: Problem, costs: Costs) -> Solver:
    if not is_wide(problem.source):
        return partial(dual_cd, trial_gap=_TALL_TRIAL_GAP)
    epochs = costs.exact(True) / costs.one_pass / _HESSIAN_PASSES_PER_EPOCH
    return partial(dual_cd, most_epochs=int(np.clip(epochs, 1, _MOST_EPOCHS)))


def _suits_row_space(problem: Problem, costs: Costs) -> bool:
    source, penalty = problem.source, problem.penalty
    n, d = source.n_rows, source.n_columns
    if not problem.is_resident or source.is_sparse or d < _LEAST_COLUMNS_PER_ROW * n:
        return False
    has_penalty = penalty.is_smooth and np.ndim(penalty.l2) == 0 and not penalty.is_zero
    return has_penalty and _GRAM_COST * n * n * d <= _GRAM_PASSES * costs.one_pass and has_room(2 * n * d)


def _suits_interior_point(problem: Problem, costs: Costs) -> bool:
    if problem.layout.n_scores > 1 or not problem.is_resident or problem.source.offset is not None:
        return False
    if problem.loss is LOGISTIC and problem.penalty.spares_a_column:  # There may be no optimum.
        return False
    return problem.penalty.is_smooth and costs.exact(True) <= _INTERIOR_HESSIAN_PASSES * costs.one_pass


def _suits_newton_cg(problem: Problem, costs: Costs) -> bool:
    """Many classes on dense rows, unless there are so many rows that a whole Hessian is cheap."""
    penalty, source = problem.penalty, problem.source
    if problem.layout.n_scores == 1 or not problem.is_resident or source.is_sparse:
        return False
    has_penalty = penalty.is_smooth and not penalty.spares_a_column and penalty.bias_l2 == 0
    is_large = source.n_values * problem.layout.n_scores >= _LEAST_NEWTON_CG_PRODUCT
    return has_penalty and is_large and not costs.affords_complete() and has_room(20 * source.n_rows)


def _suits_compact_newton(problem: Problem) -> bool:
    """One score, unless there are so many rows that a sample's Hessian leaves only a few passes."""
    penalty, source, (fewest, most) = problem.penalty, problem.source, _COMPACT_VALUES
    if problem.layout.n_scores > 1 or problem.loss.width or not isinstance(source, ResidentSource):
        return False
    if not penalty.is_smooth or penalty.spares_a_column or _sample_rows(problem, Start()):
        return False
    (n, d), size = source.table.shape, source.n_values
    if size > most or not has_room(size if source.is_sparse else size // 4):
        return False
    is_tall = not is_wide(source)
    if not source.is_sparse:  # Few rows keep crossing a margin, which the dual follows better.
        return d >= _LEAST_COMPACT_COLUMNS and (is_tall or not problem.loss.has_margin)
    is_short = fewest <= size <= _MOST_COMPACT_ENTRIES * n
    return is_tall and is_short and d < MOST_PLACES // 2 and looks_encoded(source)


def _sample_rows(problem: Problem, start: Start) -> int:
    """How many rows to draw, or 0 unless there are rows to spare."""
    source, size, is_cold = problem.source, problem.layout.size, start.theta is None
    if not (is_cold or (problem.is_resident and Costs(problem).affords_complete())):
        return 0
    fewest = size * (_START_ROWS_PER_WEIGHT if is_cold else _HESSIAN_ROWS_PER_WEIGHT)
    most = size * _MOST_ROWS_PER_WEIGHT
    n_rows = max(min(source.n_rows // _SAMPLE_RATIO, most), fewest, _LEAST_SAMPLE_ROWS)
    if not problem.is_resident:  # Reading dwarfs solving, so both a larger and a smaller sample pay.
        room = _MOST_STREAM_SAMPLE_VALUES * source.n_rows // max(source.n_values, 1)
        n_rows = min(max(n_rows, min(most, source.n_rows // 5)), room, _MOST_STREAM_SAMPLE_ROWS)
    return n_rows if source.n_rows >= 5 * n_rows and n_rows >= fewest / 10 else 0


def solve_inner(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """For a problem within another solver, such as a sample: at the given tolerance, and no continuation."""
    return run_stages(_stages(problem, start, stop, stop), problem, start)
