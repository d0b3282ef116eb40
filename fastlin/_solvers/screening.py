"""Solve L1 problems on a copy of the few columns that may be in use, and check the rest in one pass.

A pass checks the KKT conditions of several points of a path at once, and ranks the columns for the next copy.
Where no other column violates them, the bound on the copy's gap holds for the whole problem.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from fastlin._objective.held_columns import FEWEST_LANES, HeldColumns, column_sizes
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._runtime.blas import serial_blas
from fastlin._solvers.descent import starting_point
from fastlin._solvers.stopping import Outcome, Solution, Solver, Start, Stopping
from fastlin._types import Array, Floats, Integers

# The columns to hold: so many, and so many for each that is in use. A stream's passes are dearer.
_RESIDENT_ROOM, _STREAM_ROOM = (200, 2.0), (500, 4.0)
# A copy is used up once this share of its spare columns has come into use.
_USED_UP = 0.4
# The numbers in the gradients that one pass works out.
_MOST_GRADIENT_VALUES = 1 << 23
# While violators are left out, the optimum only serves to rank the columns.
_ROUGH_TOL = 1e-2
# The points through which the next is extrapolated.
_EXTRAPOLATED_POINTS = 3


def screened_path(
    solver_for: Callable[[Problem, int, bool, bool], Solver],
    problem: Problem,
    penalties: Sequence[Penalty],
    start: Start,
    stop: Stopping,
) -> Iterator[Solution]:
    """The optimum under each penalty, on demand. ``solver_for`` gives the solver for one set of columns."""
    problem, layout = replace(problem, penalty=penalties[0]), problem.layout
    layout.require_room(copies=7)
    with serial_blas, np.errstate(all="ignore"):
        first = starting_point(problem, start)
        violations = problem.penalty.violation(layout.split(first.theta)[0], layout.split(first.gradient)[0])
    # The last optima that passed the check. Drafts are those that did not, and each starts another try.
    accepted: list[tuple[Penalty, Floats]] = []
    drafts, step = [Solution(first.theta, Outcome.HANDED_OVER, 0, [])], 0
    kept: Integers = np.empty(0, np.intp)
    most_points = max(_MOST_GRADIENT_VALUES // layout.size, 1)
    sizes = cache(partial(column_sizes, problem.source))
    while step < len(penalties):
        columns = _choose(problem, violations, kept)
        is_whole = len(columns) == layout.n_columns
        is_rough = int(np.count_nonzero(violations > 1)) > len(columns)
        held, used = HeldColumns(problem, columns), np.count_nonzero(np.isinf(violations))
        solve, found = solver_for(held.problem, len(penalties) - step, is_rough, is_whole), list[Solution]()
        earlier = [(penalty, held.narrow(theta)) for penalty, theta in accepted]
        for penalty in penalties[step : None if is_whole else step + (1 if is_rough else most_points)]:
            small = replace(held.problem, penalty=penalty.of_columns(columns))
            draft = drafts.pop(0) if drafts else None
            theta = held.narrow(draft.theta) if draft else _extrapolated(small, earlier, penalty)
            solution = solve(small, Start(theta), stop._replace(tol=max(stop.tol, _ROUGH_TOL * is_rough)))
            solution = _after(draft, solution)._replace(handover=None)
            earlier = [*earlier, (penalty, solution.theta)][-_EXTRAPOLATED_POINTS:]
            if is_whole:
                yield solution
                continue
            found.append(solution)
            if _in_use(small, solution.theta).sum() - used > _USED_UP * (len(columns) - used):
                break
        if is_whole:
            return
        n_passed, violations = _check(problem, held, penalties[step:], found, sizes)
        n_passed *= not is_rough or found[0].outcome is Outcome.EXHAUSTED
        drafts = [solution._replace(theta=held.widen(solution.theta)) for solution in found]
        del held, small, solve
        for solution in drafts[:n_passed]:
            accepted, step = [*accepted, (penalties[step], solution.theta)][-_EXTRAPOLATED_POINTS:], step + 1
            yield solution
        # Without progress the copy only grows, so that the search must end.
        drafts, kept = drafts[n_passed:], columns[: 0 if n_passed else None]


def _in_use(problem: Problem, theta: Floats) -> Array:
    return np.asarray(problem.layout.split(theta)[0].any(axis=0))


def _choose(problem: Problem, violations: Floats, kept: Integers) -> Integers:
    """The columns in use, those to be ``kept``, and the others that most violate the KKT conditions."""
    least, ratio = _RESIDENT_ROOM if problem.is_resident else _STREAM_ROOM
    used, violators = np.count_nonzero(np.isinf(violations)), np.count_nonzero(violations > 1)
    room, n_columns = int(least + max(ratio * used, min(violators, 8 * used))), len(violations)
    columns = np.arange(n_columns)
    if room < n_columns:
        columns = np.union1d(np.argpartition(-violations, room)[:room], kept)
    # Rows in memory need no copy of most of themselves.
    return np.arange(n_columns) if problem.is_resident and 2 * len(columns) > n_columns else columns


def _after(draft: Solution | None, solution: Solution) -> Solution:
    if draft is None:
        return solution
    iterations = max(draft.iterations, solution.iterations)
    return solution._replace(iterations=iterations, values=draft.values + solution.values)


@np.errstate(all="ignore")
def _extrapolated(problem: Problem, earlier: list[tuple[Penalty, Floats]], penalty: Penalty) -> Floats:
    """The polynomial through the last optima, in the logarithm of the strength. No weight changes sign."""
    last = earlier[-1][1]
    *knots, at = np.log([np.max(p.l1) for p in (*(p for p, _ in earlier), penalty)])
    shares = [np.prod([(at - b) / (a - b) for b in knots[:i] + knots[i + 1 :]]) for i, a in enumerate(knots)]
    if not np.abs(shares).sum() < 20:  # The steps are too uneven.
        return last
    thetas = np.array([theta for _, theta in earlier])
    # A weight that has just come into use has just left a kink, and goes straight on.
    straight = last + (last - thetas[-2]) * (at - knots[-1]) / (knots[-1] - knots[-2]) if knots[1:] else last
    guess = np.where(thetas.all(axis=0), shares @ thetas, straight)
    return problem.feasible(np.where(guess * last > 0, guess, 0.0))


@serial_blas
@np.errstate(all="ignore")
def _check(
    problem: Problem,
    held: HeldColumns,
    penalties: Sequence[Penalty],
    found: list[Solution],
    sizes: Callable[[], Floats],
) -> tuple[int, Floats]:
    """How many of the first solutions are optimal for all columns, and the violations of the rest."""
    thetas, columns = [solution.theta for solution in found], None
    if (
        problem.is_resident
        and problem.source.is_sparse
        and len(found) * problem.layout.n_scores >= FEWEST_LANES
    ):
        # Most sparse columns are too small for any slopes to bring them into use.
        columns = np.flatnonzero(sizes() * held.steepest_slope(thetas) > penalties[len(found) - 1].l1)
    read = np.arange(problem.layout.n_columns) if columns is None else columns
    n_passed, violations = len(found), np.zeros(problem.layout.n_columns)
    is_outside = np.isin(read, held.columns, invert=True)
    for step, (G, solution) in enumerate(zip(held.gradients(thetas, columns), found, strict=True)):
        violation = penalties[step].of_columns(columns).violation(np.zeros((1, 1)), G)
        if (violation[is_outside] > 1).any() and solution.outcome is not Outcome.EXHAUSTED:
            n_passed = min(n_passed, step)
        if step >= min(n_passed, len(found) - 1):
            # The held columns without a weight are at their limit at most, whatever rounding says.
            violations[read] = np.maximum(
                violations[read], np.where(is_outside, violation, np.minimum(violation, 1))
            )
            violations[held.columns[_in_use(held.problem, solution.theta)]] = np.inf
    return n_passed, violations
