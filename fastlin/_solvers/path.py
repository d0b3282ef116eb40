"""The optima of one loss under a sequence of penalties, each found from the nearest that is known."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from fastlin._data.blocks import Block, S
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import slice_rows
from fastlin._kernels.links import SCORES, predict_linear
from fastlin._objective.curvature import Request, exact_terms
from fastlin._objective.fading import curvature_fades
from fastlin._objective.preconditioners import Costs, Ladder, inverse_of
from fastlin._objective.problem import Problem
from fastlin._objective.sample import even_sample
from fastlin._solvers.lbfgs import LOOK_AHEAD, minimise
from fastlin._solvers.plan import find_optimum
from fastlin._solvers.start import starting_point
from fastlin._solvers.stopping import Flaw, Outcome, Point, Preconditioner, Solution, gap_target
from fastlin._stats.collinear import is_resolved
from fastlin._stats.terms import Curvature, Term
from fastlin._types import Floats

# A step on the sample's Hessian divides the decrement by about this much.
_STEP_GAIN = 300
# Two fair estimates of one decrement differ by less than this factor.
_RECHECK_SLACK = 3
# A Hessian serves until some row's log-odds have moved this far.
_MOST_DRIFT = 0.5


@np.errstate(all="ignore")
def walk_path(
    problem: Problem,
    penalties: Sequence[tuple[float, float]],
    neighbour: Sequence[Floats] | None,
    *,
    tol: float,
    max_iter: int,
) -> list[Solution]:
    """Solve ``problem`` under each pair of L2 and L1 strengths, which should descend.

    ``neighbour`` holds the optima under the same penalties for nearly the same rows, as in another fold.
    """
    tall = _TallPath.of(problem) if any(l2 and not l1 for l2, l1 in penalties) else None
    solutions: list[Solution] = []
    for step, (l2, l1) in enumerate(penalties):
        problem = replace(problem, ridge=problem.ridge._replace(weights=l2), lasso=(l1, 0.0))
        guess = None if neighbour is None else neighbour[step]
        warm = solutions[-1].theta if solutions else guess
        if tall is not None and warm is not None and l2 and not l1:
            if neighbour is not None and step:  # Two folds' optima differ alike under similar penalties.
                guess = neighbour[step] + (warm - neighbour[step - 1])
            solution = tall.solve(problem, warm, guess, tol, max_iter)
        else:
            solution = find_optimum(problem, warm, tol=tol, max_iter=max_iter)
        solutions.append(solution)
    return solutions


class _Sparing(ResidentSource):
    """Does not read a block without weight, as most of those of an unshuffled test fold are."""

    def reduce(self, new: Callable[[], S], *, size: int = 0, cost: float = 1.0) -> S:
        return super().reduce(lambda: _SparingStatistic(new()), size=size, cost=cost).inner


class _SparingStatistic:
    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def update(self, block: Block) -> None:
        if block.weight[0] == 0 and not block.weight.any():
            block = Block(slice_rows(block.X, 0, 1), block.y[:1], block.weight[:1], block.offset[:1], 0)
        self.inner.update(block)

    def merge(self, other: Self) -> None:
        self.inner.merge(other.inner)


class _TallPath:
    """An ``Objective`` that spares passes where the rows are many for each weight.

    A new L2 penalty changes the value, gradient and Hessian at the last point without a pass. So the first
    step is free, and where the optimum has barely moved, so is the whole solve.
    """

    def __init__(self, sample: ResidentSource) -> None:
        self._sample = sample
        self._last: tuple[Point, float] | None = None  # with the L2 strength that it includes
        self._terms: tuple[Floats, list[Term]] | None = None  # with the weights that they belong to
        self._checked: Floats | None = None  # the last weights that they were found fit for

    @classmethod
    def of(cls, problem: Problem) -> "_TallPath | None":
        sample = even_sample(problem) if Costs(problem).affords_complete() else None
        return None if sample is None else cls(sample)

    def solve(
        self, problem: Problem, warm: Floats, guess: Floats | None, tol: float, max_iter: int
    ) -> Solution:
        source = problem.resident
        self._ladder = Ladder(problem)
        self._problem = replace(
            problem, source=_Sparing(source.table, source.y, source.weight, source.offset)
        )
        point, enough = self._repenalised(), gap_target(tol) / 100
        if point is None:
            point = starting_point(problem, warm if guess is None else guess)
        elif guess is not None and self._newton_step(point, self._factorised())[1] > _STEP_GAIN * enough:
            guessed = self._problem.evaluate(guess)
            point = guessed if guessed.value < point.value else point
        self._last = point, problem.ridge.weights
        if self._is_optimal(point, enough):
            return Solution(point.theta, Outcome.CONVERGED, min(max_iter, 1), [point.value])
        solution, point = minimise(self, point, tol=tol, max_iter=max_iter), self._last[0]
        # The solver's verdict also rests on its memory of past steps, which may overstate the curvature.
        if self._is_optimal(point, _RECHECK_SLACK * enough):
            return solution._replace(theta=point.theta, outcome=Outcome.CONVERGED)
        return find_optimum(problem, point.theta, tol=tol, max_iter=max_iter)

    def _is_optimal(self, point: Point, enough: float) -> bool:
        """Whether the sample's curvature alone leaves next to nothing to gain; other rows only add to it."""
        preconditioner = self._sampled(point.theta)
        step, decrement = self._newton_step(point, preconditioner)
        inverse, ahead = preconditioner.inverse, point.theta + LOOK_AHEAD * step
        sample = replace(self._problem, source=self._sample)
        assert self._terms is not None
        about_zero = sample.layout.n_scores > 1 and not sample.has_free_bias
        if not (
            decrement <= enough and is_resolved(self._terms[1], sample.ridge.weights, about_zero=about_zero)
        ):
            return False
        if self._drift(ahead) <= 2 * _MOST_DRIFT:
            return True
        request = Request(self._terms[0], by_pair=True)
        return not curvature_fades(sample, inverse, partial(exact_terms, sample), request, ahead)

    def _drift(self, theta: Floats) -> float:
        """The most that a sampled row's log-odds differ from those at which the Hessian was taken.

        Its curvature has changed by a factor of at most exp of this.
        """
        if self._terms is None:
            return np.inf
        W, b = self._problem.layout.split(theta - self._terms[0])
        Z = self._sample.map(lambda block, out: predict_linear(block.X, W, b, SCORES, out), len(b))
        return float(np.abs(Z).max()) * min(len(b), 2)

    def evaluate(self, theta: Floats) -> Point:
        point = self._problem.evaluate(theta)
        if self._last is not None and point.value <= self._last[0].value:
            self._last = point, self._last[1]
        return point

    def preconditioner(self, theta: Floats, spent: float, flaw: Flaw | None) -> Preconditioner:
        return self._ladder.preconditioner(theta, spent, flaw) if spent else self._sampled(theta)

    def _repenalised(self) -> Point | None:
        if self._last is None:
            return None
        (theta, value, gradient), strength = self._last
        change, weights = self._problem.ridge.weights - strength, theta.copy()
        weights[-self._problem.layout.n_scores :] = 0
        return Point(theta, value + change * float(weights @ weights) / 2, gradient + change * weights)

    @staticmethod
    def _newton_step(point: Point, preconditioner: Preconditioner) -> tuple[Floats, float]:
        """The step, and its decrement relative to the value."""
        step = -preconditioner.inverse.solve(point.gradient)
        return step, float(-point.gradient @ step) / point.value

    def _sampled(self, theta: Floats) -> Preconditioner:
        if theta is not self._checked and not self._drift(theta) <= _MOST_DRIFT:
            self._terms = (
                theta,
                exact_terms(replace(self._problem, source=self._sample), Request(theta, True)),
            )
        self._checked = theta
        return self._factorised()

    def _factorised(self) -> Preconditioner:
        """The latest Hessian of the sample, under the present penalty."""
        assert self._terms is not None
        terms = [term._replace(scatter=term.scatter.copy()) for term in self._terms[1]]
        inverse = inverse_of(self._problem, Curvature(terms))
        # _is_optimal checks for fading.
        return Preconditioner(inverse, cost=8, complete=True, exact=False, fades_at=lambda theta: False)
