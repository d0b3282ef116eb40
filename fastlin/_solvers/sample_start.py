"""A start and a first Hessian for a tall problem, from a sample of its rows. Full passes decide the rest."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.streams.stream_source import StreamSource
from fastlin._objective.costs import Costs
from fastlin._objective.curvature import Request, Scatters
from fastlin._objective.hessians import Hessian, Hessians, needs_sums_about_zero
from fastlin._objective.preconditioners import preconditioner
from fastlin._objective.problem import Problem
from fastlin._objective.sample import draw_sample, stand_in
from fastlin._solvers.stopping import Outcome, Solution, Solver, Start, Stopping
from fastlin._stats.collinear import is_resolved
from fastlin._stats.terms import Curvature, Term
from fastlin._types import Floats

# A sample's own error dwarfs this tolerance.
_ROUGHLY = Stopping(tol=0.03, max_iter=12)
# The parts' mean curvature may end a fit if it is at most this many times that of each of a few of them.
_SPOT_CHECKS, _MOST_DISAGREEMENT = 2, 8
# In passes: about what the Hessian of all rows would cost instead.
_FULL_COST = 8


def sample_start(
    solve: Solver, n_rows: int, fewest: int, problem: Problem, start: Start, stop: Stopping
) -> Solution:
    """From about ``n_rows`` rows; on a cluster, each part draws at least ``fewest``."""
    if isinstance(problem.source, StreamSource) and problem.source.is_remote:
        start = _start_by_parts(problem, solve, n_rows, fewest)
    else:
        sample, factor = draw_sample(problem, n_rows)
        # The first full pass finds a bad value again, and can name its row.
        with suppress(ValueError):
            if start.theta is None:
                start = Start(solve(replace(problem, source=sample), start, _ROUGHLY).theta)
            start = start._replace(hessian=partial(_sample_hessian, sample, factor))
    return Solution(
        problem.null_model() if start.theta is None else start.theta, Outcome.HANDED_OVER, 0, [], start
    )


def _sample_hessian(
    sample: ResidentSource, factor: float, problem: Problem, theta: Floats, couplings: tuple[bool, ...]
) -> Hessian:
    small = Hessians(replace(problem, source=sample), couplings)
    hessian = small.estimate(theta, Costs(problem).one_pass / small.costs.one_pass)
    return hessian._replace(cost=_FULL_COST, overstatement=max(factor, 2) * hessian.overstatement)


def _start_by_parts(problem: Problem, solve: Solver, n_rows: int, fewest: int) -> Start:
    """The same without moving a row: each part solves a sample of its own, and the answers are averaged."""
    layout, penalty = problem.layout, problem.penalty
    with_terms = Costs(problem).affords_complete()
    found = problem.source.over_parts(partial(_PartSolutions, problem, solve, n_rows, fewest, with_terms))
    if not found.n_rows:
        return Start()
    theta = problem.feasible(found.theta / found.n_rows)
    # Parts that lack a class have no solution, and the curvature of the others need not be theirs.
    if found.scatters is None or found.n_rows < 0.9 * problem.source.n_rows:
        return Start(theta)
    terms = [
        Term(w / found.n_rows, mean, S / found.n_rows) for w, mean, S in found.scatters.terms(problem.source)
    ]
    if not is_resolved(terms, penalty.l2, about_zero=needs_sums_about_zero(problem)):
        return Start(theta)

    def hessian(terms: list[Term]) -> Hessian:
        return Hessian(Curvature(terms), None, _FULL_COST, True, lambda *_: not is_agreed)

    # An outlier in one sample adds curvature that the others lack, and that may not last.
    is_agreed: bool = len(found.spot_checks) == _SPOT_CHECKS and all(
        preconditioner(layout, penalty, hessian(own)).greatest_share(terms) <= _MOST_DISAGREEMENT
        for own in found.spot_checks
    )
    # It holds for this problem alone, and only where a complete Hessian may serve.
    return Start(
        theta,
        None,
        lambda asked, _, couplings: hessian(terms) if asked is problem and True in couplings else None,
    )


class _PartSolutions:
    """Sums over parts of the solution of a sample and of its curvature, each times the part's rows."""

    def __init__(
        self,
        problem: Problem,
        solve: Solver,
        n_rows: int,
        fewest: int,
        with_terms: bool,
        part: ResidentSource,
        number: int,
    ) -> None:
        self.n_rows, self.theta = 0, np.zeros(problem.layout.size)
        self.scatters: Scatters | None = None
        self.spot_checks: list[list[Term]] = []  # the terms of the first few samples that converged
        size = min(max(n_rows * part.n_rows // problem.source.n_rows, fewest), part.n_rows // 5)
        if size < fewest / 10 or (small := stand_in(problem, part, size, number)) is None:
            return
        try:
            theta, outcome, *_ = solve(small, Start(), _ROUGHLY)
        except ValueError:
            return  # As for any sample.
        self.n_rows, self.theta = part.n_rows, part.n_rows * theta
        if with_terms:
            self.scatters = Scatters.of(small, Request(theta, by_pair=True))
            if outcome is Outcome.CONVERGED:
                self.spot_checks = [deepcopy(self.scatters.terms(small.source))]
            for moments in self.scatters.moments:
                moments.weight *= part.n_rows
                moments.scatter *= part.n_rows

    def merge(self, other: Self) -> None:
        self.n_rows += other.n_rows
        self.theta += other.theta
        self.spot_checks = (self.spot_checks + other.spot_checks)[:_SPOT_CHECKS]
        if self.scatters is None:
            self.scatters = other.scatters
        elif other.scatters is not None:
            self.scatters.merge(other.scatters)
