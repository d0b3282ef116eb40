"""Where a solver starts: at the caller's point, at the null model, or at the solution of a sample."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.streams.stream_source import StreamSource
from fastlin._objective.curvature import Request, Scatters
from fastlin._objective.preconditioners import Ladder, inverse_of
from fastlin._objective.problem import Problem
from fastlin._objective.sample import draw_sample, stand_in
from fastlin._solvers.stopping import Outcome, Point, Preconditioner, Solution
from fastlin._stats.collinear import is_resolved
from fastlin._stats.terms import Curvature, Term
from fastlin._types import Floats

# A tall problem starts from the solution of one row in this many, within these rows for each weight.
_SAMPLE_RATIO = 25
_SAMPLE_ROWS_PER_WEIGHT = (100, 2000)
_LEAST_SAMPLE_ROWS = 2000
_MOST_STREAM_SAMPLE_VALUES, _MOST_STREAM_SAMPLE_ROWS = 1 << 23, 1 << 20
_SAMPLE_TOL = 0.03
_SAMPLE_MAX_ITER = 12
# The parts' mean curvature may end a fit if it is at most this many times that of each of a few of them.
_WITNESSES, _MOST_DISAGREEMENT = 2, 8
# In passes: about what a preconditioner from all rows would cost.
_BORROWED_COST = 8

Minimiser = Callable[..., Solution]
Proposal = tuple[Floats | None, Preconditioner | None]


def starting_point(problem: Problem, warm: Floats | None) -> Point:
    """``warm``, unless it is worse than knowing nothing: far from the optimum, curvature misleads."""
    point = problem.evaluate_checked(problem.null_model()) if warm is None else problem.evaluate(warm)
    if warm is not None and not (
        point.value <= problem.null_value() and np.isfinite(point.gradient @ point.gradient)
    ):
        null = problem.evaluate_checked(problem.null_model())
        point = point if point.value < null.value else null
    problem.require_curvature(point)
    return point


def proposed_start(ladder: Ladder, minimiser: Minimiser) -> Proposal:
    """A start and a preconditioner from a sample, if there are rows to spare. It decides nothing else."""
    problem = ladder.problem
    fewest, most = (rows * problem.layout.size for rows in _SAMPLE_ROWS_PER_WEIGHT)
    n_rows = max(min(problem.source.n_rows // _SAMPLE_RATIO, most), fewest, _LEAST_SAMPLE_ROWS)
    if not problem.is_resident:  # Here a smaller sample still pays, and memory must stay bounded.
        room = _MOST_STREAM_SAMPLE_VALUES * problem.source.n_rows // max(problem.source.n_values, 1)
        n_rows = min(max(n_rows, min(most, problem.source.n_rows // 5)), room, _MOST_STREAM_SAMPLE_ROWS)
    if problem.source.n_rows < 5 * n_rows or n_rows < fewest / 10:
        return None, None
    solve = partial(minimiser, warm=None, tol=_SAMPLE_TOL, max_iter=_SAMPLE_MAX_ITER)
    if isinstance(problem.source, StreamSource) and problem.source.is_remote:
        return _proposed_by_parts(ladder, solve, n_rows, fewest)
    small = Ladder(replace(problem, source=draw_sample(problem, n_rows)))
    try:
        theta = solve(small.problem).theta
        preconditioner = small.preconditioner(theta, ladder.costs.one_pass / small.costs.one_pass)
    except ValueError:
        return None, None  # The first full pass finds the bad value again, and can name its row.
    return theta, preconditioner._replace(exact=False, cost=_BORROWED_COST)


def _proposed_by_parts(ladder: Ladder, solve: Minimiser, n_rows: int, fewest: int) -> Proposal:
    """The same without moving a row: each part solves a sample of its own, and the answers are averaged."""
    problem = ladder.problem
    with_terms = ladder.costs.affords_complete()
    found = problem.source.over_parts(partial(_Proposals, problem, solve, n_rows, fewest, with_terms))
    if not found.n_rows:
        return None, None
    theta = found.theta / found.n_rows
    # Parts that lack a class propose nothing, and the curvature of the others need not be theirs.
    if found.scatters is None or found.n_rows < 0.9 * problem.source.n_rows:
        return theta, None
    terms = [
        Term(w / found.n_rows, mean, S / found.n_rows) for w, mean, S in found.scatters.terms(problem.source)
    ]
    about_zero = problem.layout.n_scores > 1 and not problem.has_free_bias
    if not is_resolved(terms, problem.ridge.weights, about_zero=about_zero):
        return theta, None
    # An outlier in one sample adds curvature that the others lack, and that may not last.
    is_agreed = len(found.witnesses) == _WITNESSES and all(
        inverse_of(problem, Curvature(own)).greatest_share(terms) <= _MOST_DISAGREEMENT
        for own in found.witnesses
    )
    inverse = inverse_of(problem, Curvature(terms))
    return theta, Preconditioner(inverse, _BORROWED_COST, True, False, lambda _: not is_agreed)


class _Proposals:
    """Sums over parts of the solution of a sample and of its curvature, each times the part's rows."""

    def __init__(
        self,
        problem: Problem,
        solve: Minimiser,
        n_rows: int,
        fewest: int,
        with_terms: bool,
        part: ResidentSource,
        number: int,
    ) -> None:
        self.n_rows, self.theta = 0, np.zeros(problem.layout.size)
        self.scatters: Scatters | None = None
        self.witnesses: list[list[Term]] = []  # the terms of the first few samples that converged
        size = min(max(n_rows * part.n_rows // problem.source.n_rows, fewest), part.n_rows // 5)
        if size < fewest / 10 or (small := stand_in(problem, part, size, number)) is None:
            return
        try:
            theta, outcome, *_ = solve(small)
        except ValueError:
            return  # As for any sample.
        self.n_rows, self.theta = part.n_rows, part.n_rows * theta
        if with_terms:
            self.scatters = Scatters.of(small, Request(theta, by_pair=True))
            if outcome is Outcome.CONVERGED:
                self.witnesses = [deepcopy(self.scatters.terms(small.source))]
            for moments in self.scatters.moments:
                moments.weight *= part.n_rows
                moments.scatter *= part.n_rows

    def merge(self, other: Self) -> None:
        self.n_rows += other.n_rows
        self.theta += other.theta
        self.witnesses = (self.witnesses + other.witnesses)[:_WITNESSES]
        if self.scatters is None:
            self.scatters = other.scatters
        elif other.scatters is not None:
            self.scatters.merge(other.scatters)
