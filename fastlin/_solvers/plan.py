"""The choice of solver. Every threshold for it is here, with the reason; no solver calls this module."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.source import Source
from fastlin._kernels.compact import MOST_PLACES
from fastlin._kernels.matmul import LANES
from fastlin._objective.compact_rows import looks_encoded
from fastlin._objective.costs import Costs
from fastlin._objective.curvature import count_terms
from fastlin._objective.loss import LOGISTIC, SQUARED_HINGE
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.memory import has_room, require_room_for_table
from fastlin._solvers.batch_dual_cd import batch_dual_cd
from fastlin._solvers.compact_newton import compact_newton
from fastlin._solvers.continuation import continuation
from fastlin._solvers.corrected_gap import CorrectedGap
from fastlin._solvers.dual_cd import dual_cd
from fastlin._solvers.interior_point import interior_point
from fastlin._solvers.lbfgs import lbfgs
from fastlin._solvers.least_squares.conjugate_gradients import conjugate_gradients
from fastlin._solvers.least_squares.dual import DualEquations
from fastlin._solvers.least_squares.leave_one_out import LeaveOneOut, leave_out_by_dual, leave_out_by_leverage
from fastlin._solvers.least_squares.normal_equations import NormalEquations
from fastlin._solvers.least_squares.problem import LeastSquares, RidgeFit
from fastlin._solvers.least_squares.sketch import solve_by_sketch
from fastlin._solvers.least_squares.two_classes import as_two_classes, solve_each_target
from fastlin._solvers.multipliers import multipliers
from fastlin._solvers.newton import newton
from fastlin._solvers.newton_cg import newton_cg
from fastlin._solvers.orthant import OrthantWise
from fastlin._solvers.prox_newton import prox_newton
from fastlin._solvers.row_space import row_space
from fastlin._solvers.sample_start import sample_start
from fastlin._solvers.screening import screened_path
from fastlin._solvers.stopping import Outcome, Solution, Solver, Start, Stopping
from fastlin._solvers.working_set import working_set
from fastlin._stats.sums import row_norms
from fastlin._types import Floats

# Up to about this many products for a Hessian, one compiled call beats BLAS driven from Python.
_TINY = 4e6
# Where a pass takes fewer nanoseconds than this, more digits are nearly free. The solvers that gain them
# only at a steady rate need a pass three times as cheap.
_CHEAP_PASS = 3e5
# With more rows to a column, rows interact so much that the dual needs more epochs than L-BFGS needs passes.
_MOST_DUAL_ROWS_PER_COLUMN = 2
# The rows' products, at this many nanoseconds for each pair and column, may cost as much as a short fit does.
_LEAST_COLUMNS_PER_ROW, _GRAM_COST, _GRAM_PASSES = 2, 0.025, 12
# In a smaller product of X with the weights, Newton-CG spends most of its time in Python.
_LEAST_NEWTON_CG_PRODUCT = 4e5
# Within these classes, columns and product, L-BFGS is up to six times as fast, unless it needs more
# iterations than this.
_SMALL_SOFTMAX, _SMALL_SOFTMAX_ITERATIONS = (24, 256, 5e6), 6
# A compact copy pays on dense rows from this width, where a Hessian is dear, and on sparse rows up to
# this length. Sparse rows need the first number of values; the second makes a dense copy of 512 MB.
_LEAST_COMPACT_COLUMNS, _MOST_COMPACT_ENTRIES, _COMPACT_VALUES = 128, 64, (1 << 17, 1 << 28)
_MOST_NEWTON_STEPS = 50
# L-BFGS that needs more iterations is being stopped by one margin after another, and would take thousands of
# passes. Forty interior-point steps then pay, if the Hessian of each costs no more than this many.
_UNHINDERED_ITERATIONS, _INTERIOR_HESSIAN_PASSES = 15, 500
# Duals take a number for each row and class, which should be little beside the row itself.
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
# Their duality gap needs the Hessian of the weights without a penalty.
_MOST_SPARED_WEIGHTS = 300
# A Hessian pays for one fit from this many rows to a column.
_MATRIX_ROWS_PER_COLUMN = 50
# Along a path it also saves about this many passes at each of the next few penalties.
_MATRIX_PASSES_PER_PENALTY = 25

_UNFINISHED = frozenset({Outcome.HANDED_OVER, Outcome.EXHAUSTED, Outcome.STALLED})


class Stage(NamedTuple):
    name: str
    solve: Solver
    stop: Stopping
    follows: frozenset[Outcome] = _UNFINISHED  # it runs if the stage before it ended so


def find_optimum(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """The one entry to the solvers of penalised linear models."""
    if _is_tiny(problem):  # It would notice the cost of a plan.
        solution = newton(problem, start, stop)
        if solution.outcome is Outcome.CONVERGED:
            return solution
    if screens(problem, 1):
        return next(screened_path(solver_for_held, problem, [problem.penalty], start, stop))
    return _follow(plan(problem, start, stop), problem, start, stop)


def screens(problem: Problem, n_penalties: int) -> bool:
    """Whether to solve on a copy of the columns that may be in use."""
    if not problem.penalty.has_l1:
        return False
    if not _has_hessian(problem):
        return True
    if not problem.is_resident:
        is_wide = problem.layout.n_columns > _NARROW_STREAM
        return is_wide or (n_penalties > 1 and problem.source.n_values <= _MOST_HELD_VALUES)
    return n_penalties > 1 and problem.layout.n_scores == 1 and Costs(problem).one_pass >= _CHEAP_PASS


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
        return _follow(stages, problem, start, stop)

    return solve


def _has_hessian(problem: Problem) -> bool:
    costs = Costs(problem)
    return costs.exact(True) <= max(costs.budget(0), _HESSIAN_PASSES * costs.one_pass)


def _follow(stages: Iterable[Stage], problem: Problem, start: Start, stop: Stopping) -> Solution:
    if stop.log:
        stages = list(stages)
        stop.log(f"plan: {', then '.join(stage.name for stage in stages)}, as far as is needed")
    return _run(stages, problem, start)


def plan(problem: Problem, start: Start, stop: Stopping) -> Iterator[Stage]:
    """The solvers to try, in order."""
    one_pass = Costs(problem).one_pass
    finer = stop._replace(tol=stop.tol / 100) if one_pass < _CHEAP_PASS else stop
    for stage in _stages(problem, start, finer):
        is_dear = stage.name in ("dual_cd", "newton_cg", "compact_newton") and one_pass >= _CHEAP_PASS / 3
        yield stage._replace(stop=stage.stop._replace(tol=stop.tol)) if is_dear else stage
    if problem.loss.has_margin and not problem.penalty.is_zero:
        yield Stage("continuation", partial(continuation, _solve), finer, frozenset({Outcome.VANISHED}))


def _stages(problem: Problem, start: Start, stop: Stopping) -> Iterator[Stage]:
    costs, penalty, has_corner = Costs(problem), problem.penalty, problem.loss.width > 0
    has_hessian = _has_hessian(problem)
    if penalty.has_l1 and not has_hessian:
        yield Stage("working_set", working_set, stop)
        return
    K, d, _ = problem.layout
    if stop.max_iter and _suits_row_space(problem, costs):
        yield Stage("row_space", partial(row_space, _solve), stop)
    elif stop.max_iter and _suits_newton_cg(problem, costs):
        most_classes, most_columns, most_product = _SMALL_SOFTMAX
        if most_classes >= K and d <= most_columns and problem.source.n_values * K <= most_product:
            yield Stage("lbfgs", lbfgs, stop._replace(max_iter=min(stop.max_iter, _SMALL_SOFTMAX_ITERATIONS)))
        yield Stage("newton_cg", partial(newton_cg, max(_FEW_DUALS, d / _COLUMNS_PER_DUAL) >= K), stop)
    elif stop.max_iter and _suits_compact_newton(problem):
        yield Stage(
            "compact_newton", compact_newton, stop._replace(max_iter=min(stop.max_iter, _MOST_NEWTON_STEPS))
        )
    elif stop.max_iter and not costs.affords_complete() and suits_dual(problem, start):
        yield Stage("dual_cd", dual_cd, stop)
    elif stop.max_iter and start.hessian is None and (n_rows := _sample_rows(problem, start)):
        fewest = _START_ROWS_PER_WEIGHT * problem.layout.size
        yield Stage("sample", partial(sample_start, lbfgs if has_corner else _solve, n_rows, fewest), stop)
    if has_corner:
        yield Stage("multipliers", multipliers, stop)
    elif penalty.is_smooth or not has_hessian:
        if stop.max_iter > _UNHINDERED_ITERATIONS and _suits_interior_point(problem, costs):
            yield Stage("lbfgs", lbfgs, stop._replace(max_iter=_UNHINDERED_ITERATIONS))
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
    """It visits rows at random, and cannot use a start. The hinge's other solver is slow enough to try it."""
    penalty, layout = problem.penalty, problem.layout
    if not (problem.is_resident and problem.loss.has_dual_step and penalty.is_smooth):
        return False
    source = problem.resident
    has_classes = source.y is not None and source.y.dtype.kind == "i" and source.offset is None
    is_wide = source.n_rows <= _MOST_DUAL_ROWS_PER_COLUMN * source.n_columns
    return (
        (problem.loss.width > 0 or (is_wide and start.theta is None))
        and has_classes
        and np.ndim(penalty.l2) == 0
        and not penalty.is_zero
        and has_room(source.n_rows * layout.n_scores + 2 * layout.size)
    )


def _suits_row_space(problem: Problem, costs: Costs) -> bool:
    source, penalty = problem.source, problem.penalty
    n, d = source.n_rows, source.n_columns
    if not problem.is_resident or source.is_sparse or d < _LEAST_COLUMNS_PER_ROW * n:
        return False
    has_penalty = penalty.is_smooth and np.ndim(penalty.l2) == 0 and not penalty.is_zero
    return has_penalty and _GRAM_COST * n * n * d <= _GRAM_PASSES * costs.one_pass and has_room(2 * n * d)


def _suits_interior_point(problem: Problem, costs: Costs) -> bool:
    if problem.loss is not SQUARED_HINGE or not problem.is_resident or problem.source.offset is not None:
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
    is_tall = _MOST_DUAL_ROWS_PER_COLUMN * d < n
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


def _solve(problem: Problem, start: Start, stop: Stopping) -> Solution:
    """For a sample, or for a step of the continuation."""
    return _run(_stages(problem, start, stop), problem, start)


def _run(stages: Iterable[Stage], problem: Problem, start: Start) -> Solution:
    solution = None
    for name, solve, stop, follows in stages:
        if solution and solution.outcome not in follows:
            continue
        if stop.log:
            stop.log(name)
        found = _guarded(solve, problem, start, stop)
        name = f"{name}+{found.solver}" if found.solver else name  # It ran others in its turn.
        if solution:
            name, found = f"{solution.solver}+{name}", found._replace(values=solution.values + found.values)
        solution = found._replace(solver=name)
        if solution.outcome is Outcome.CONVERGED:
            break
        start = solution.start
    assert solution is not None
    return solution


@serial_blas
# A trial step may overflow; the solvers see that in the objective and step back.
@np.errstate(all="ignore")
def _guarded(solve: Solver, problem: Problem, start: Start, stop: Stopping) -> Solution:
    return solve(problem, start, stop)


# Many labels on the same rows.

# A batch costs about as much as two problems alone.
_FEWEST_LABELS = 4
# However many rows there are, the dual needs few epochs while C times a row's squared length is below this.
_MOST_DUAL_GAIN = 10
# A label that needs more epochs is better off alone.
_MOST_BATCH_EPOCHS = 100

BatchSolver = Callable[[Sequence[Problem], Stopping], list[Solution]]


def plan_labels(problem: Problem, n_labels: int, stop: Stopping) -> BatchSolver | None:
    """The solver for up to ``LANES`` binary problems like this one, or None if each is better off alone."""
    penalty, costs = problem.penalty, Costs(problem)
    if n_labels < _FEWEST_LABELS or stop.log or not stop.max_iter or not problem.is_resident:
        return None
    if not (problem.loss in (LOGISTIC, SQUARED_HINGE) and penalty.is_smooth and np.ndim(penalty.l2) == 0):
        return None
    source = problem.resident
    if penalty.is_zero or costs.one_pass < _CHEAP_PASS or costs.affords_complete():
        return None
    if not has_room(LANES * (8 * source.n_rows + 3 * source.n_columns)):
        return None
    norms = row_norms(source)
    with np.errstate(all="ignore"):
        gain = float(np.mean(norms if source.weight is None else norms * source.weight) / penalty.l2)
    is_wide = source.n_rows <= _MOST_DUAL_ROWS_PER_COLUMN * source.n_columns
    if not (0 < gain < math.inf and (is_wide or gain <= _MOST_DUAL_GAIN)):
        return None
    return partial(_solve_batch, norms)


@serial_blas
def _solve_batch(norms: Floats, problems: Sequence[Problem], stop: Stopping) -> list[Solution]:
    if not all(problem.class_totals.all() for problem in problems):  # The bias would have no start.
        return [find_optimum(problem, Start(), stop) for problem in problems]
    with np.errstate(all="ignore"):
        found = batch_dual_cd(problems, norms, stop._replace(max_iter=min(stop.max_iter, _MOST_BATCH_EPOCHS)))

    def finished(problem: Problem, solution: Solution) -> Solution:
        if solution.outcome is Outcome.CONVERGED:
            return solution._replace(solver="batch_dual_cd")
        is_useful = solution.values[-1] < problem.class_totals.sum()
        rest = find_optimum(problem, Start(solution.theta if is_useful else None), stop)
        return rest._replace(solver=f"batch_dual_cd+{rest.solver}")

    return list(map(finished, problems, found))


# Ridge regression.

# A square matrix with a side up to the first is always cheap; one beyond the second is never formed.
_SMALL_SIDE, _LARGEST_SIDE = 512, 4096
# The dual holds a stream's rows in memory.
_MOST_GATHERED_VALUES = 1 << 23
# Nanoseconds for each n d^2 of a scatter in float32 and in float64; and for each value of a dense pass, and
# each target of it.
_FLOAT32_SCATTER, _FLOAT64_SCATTER, _PASS_VALUE, _PASS_TARGET = 0.014, 0.04, 0.15, 0.12
# Refining a float32 solve takes this many passes, and in the dual that pays from this many rows to a target.
_REFINING_PASSES, _DUAL_ROWS_PER_TARGET = 5, 100
# With m sampled rows, each pass cuts the gap by about m / d, and it must fall by this much in all.
_GAP_REDUCTION = 1e8
# On text, dual coordinate descent is up to twenty times as fast as conjugate gradients, or fails this soon.
_MOST_RIDGE_EPOCHS = 40
# Conjugate gradients give way to a solver that can see correlated columns once they have spent what its
# Hessian would cost, within these numbers of steps. If this many Hessians do not help, more will not.
_GRADIENT_STEPS, _MOST_RIDGE_HESSIANS = (200, 5000), 100

# From a penalty for each target and the best fit so far, a better one; or None if it cannot help.
RidgeStage = Callable[[Floats, RidgeFit | None], RidgeFit | None]


def ridge_path(problem: LeastSquares, tol: float, max_iter: int) -> Iterator[RidgeFit]:
    """The fit at each row of ``problem.alphas``, in order and on demand. Call it inside ``serial_blas``.

    They share one scatter or Gram matrix, or else each starts from the last.
    """
    stages, fit = list(plan_ridge(problem, tol, max_iter)), None
    for alpha in problem.alphas:
        fit = fit and RidgeFit.direct(fit.W, fit.b, "", is_solved=False)
        for stage in stages:
            if (fit := stage(alpha, fit) or fit) and fit.is_solved.all():
                break
        assert fit is not None
        yield fit


def plan_ridge(problem: LeastSquares, tol: float, max_iter: int) -> Iterator[RidgeStage]:
    """The solvers to try at each alpha, in order."""
    source, alphas = problem.source, problem.alphas
    n, d, is_resident = source.n_rows, source.n_columns, not source.read_cost
    # A float32 matrix needs passes of its own for each alpha, and a penalty to keep it from being singular.
    may_round = len(alphas) == 1 and 0 < alphas.min() == alphas.max() and not source.is_sparse
    # Passes over sparse rows in memory are cheap, and few of them are needed if there is a penalty.
    passes_are_cheaper = source.is_sparse and is_resident and alphas.all()
    if d <= _SMALL_SIDE or (_is_within_x(d, source) and not passes_are_cheaper):
        if d > _SMALL_SIDE and may_round and is_resident and not problem.positive:
            yield from _sketch_stage(problem, tol, max_iter)
        normal = cache(partial(NormalEquations, problem))
        yield lambda alpha, _: normal().solve(alpha)
        return
    if not problem.positive:
        if source.is_sparse and is_resident and n > _SMALL_SIDE and problem.targets.tolist() == [[-1], [1]]:
            yield partial(_ridge_dual_cd, problem, Stopping(tol / 10, min(max_iter, _MOST_RIDGE_EPOCHS)))
        has_few_rows = n < d and (n <= _SMALL_SIDE or (not source.is_sparse and _is_within_x(n, source)))
        if has_few_rows and (is_resident or source.n_values <= _MOST_GATHERED_VALUES):
            dual = cache(partial(DualEquations, problem))
            rounds = may_round and n >= _DUAL_ROWS_PER_TARGET * (problem.n_targets + 2)
            yield lambda alpha, _: (dual().solve_in_float32(alpha) if rounds else None) or dual().solve(alpha)
        yield partial(_ridge_gradients, problem, tol, max_iter)
    yield partial(
        solve_each_target, problem, _solve if problem.positive else _ridge_lbfgs, Stopping(tol, max_iter)
    )


def leave_one_out(problem: LeastSquares, keep_rows: bool) -> LeaveOneOut:
    """By the smaller of the two square matrices. Call it inside ``serial_blas``."""
    source, advice = problem.source, "Give cv a number of folds, with X in memory"
    weight = source.weight if isinstance(source, ResidentSource) else None
    n, d = source.n_rows if weight is None else int(np.count_nonzero(weight)), source.n_columns
    # With no more rows than weights, every leverage is near 1, and only the dual keeps their digits.
    if n > d + problem.fit_intercept:
        require_room_for_table((d, d), 8, "Leave-one-out's scatter matrix", advice)
        if found := leave_out_by_leverage(problem, keep_rows):
            return found
    # The matrix, the threads' shares of it, and its factors; and the solutions.
    require_room_for_table(
        (min(n, d + 1), min(n, d + 1) + problem.alphas.size), 8, "Leave-one-out's Gram matrix", advice
    )
    if source.read_cost:
        require_room_for_table((source.n_values,), 3, "A copy of the stream, for leave-one-out", advice)
    return leave_out_by_dual(DualEquations(problem))


def _is_within_x(side: int, source: Source) -> bool:
    """Whether a square matrix is no larger than X."""
    return side <= _LARGEST_SIDE and side * side <= source.n_values


def _sketch_stage(problem: LeastSquares, tol: float, max_iter: int) -> Iterator[RidgeStage]:
    """The sample that costs least, if that beats the float64 scatter. At worst it costs as much again."""
    n, d = problem.source.n_rows, problem.source.n_columns
    one_pass, exact = n * d * (_PASS_VALUE + _PASS_TARGET * problem.n_targets), n * d * d * _FLOAT64_SCATTER
    # A sample of over a third of the rows would save too little to be worth the digits that it gives up.
    passes = {
        m * d: 3 + math.log(_GAP_REDUCTION, m) for m in (4, 6, 8, 12, 16, 32, 64, 128) if 3 * m * d <= n
    }
    costs = {
        m: m * d * d * _FLOAT32_SCATTER + count * one_pass
        for m, count in (passes | {n: _REFINING_PASSES}).items()
    }
    rows = min(costs, key=costs.__getitem__)
    # Below four rows to a column, the scatter is often too close to singular for float32.
    if costs[rows] < exact and rows >= 4 * d:
        yield lambda alpha, _: solve_by_sketch(
            problem, alpha, rows, tol, min(max_iter, int(exact / one_pass))
        )


def _ridge_gradients(
    problem: LeastSquares, tol: float, max_iter: int, alpha: Floats, fit: RidgeFit | None
) -> RidgeFit:
    costs = Costs(as_two_classes(problem, alpha, 0))
    steps = min(max_iter, int(np.clip(costs.exact(True) / costs.one_pass, *_GRADIENT_STEPS)))
    found = conjugate_gradients(problem, alpha, fit.W if fit else None, tol, steps)
    # With no step to take, they have only checked the dual's answer.
    return found._replace(solver=fit.solver) if fit and fit.solver and not found.iterations.any() else found


def _ridge_lbfgs(problem: Problem, start: Start, stop: Stopping) -> Solution:
    return lbfgs(problem, start, stop._replace(max_iter=min(stop.max_iter, _MOST_RIDGE_HESSIANS)))


def _ridge_dual_cd(
    problem: LeastSquares, stop: Stopping, alpha: Floats, _: RidgeFit | None
) -> RidgeFit | None:
    if not suits_dual(binary := as_two_classes(problem, alpha, 0), Start()):
        return None
    found = _guarded(dual_cd, binary, Start(), stop)
    if found.outcome is not Outcome.CONVERGED:
        return None
    fit = RidgeFit.direct(*binary.layout.split(found.theta), "dual")
    return fit._replace(iterations=np.array([found.iterations], np.int32))
