"""Estimates of the loss's Hessian: from its diagonal up to the exact matrix, as far as is worth paying for.

Conditioning cannot be known in advance. So a fit may spend on its next estimate twice what it has spent so
far: an easy problem never pays for a dear one, and a hard one gets it at a constant factor of delay.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np

from fastlin._linalg.basis import LEAST_ROUNDING_SHARE, PLAIN, ROUNDING_SHARE, Basis
from fastlin._objective.costs import LEAST_ROWS_PER_COLUMN, Costs
from fastlin._objective.curvature import (
    CurvatureSampler,
    PartSampler,
    Request,
    Scatters,
    diagonal_terms,
    exact_terms,
    total_curvature,
)
from fastlin._objective.fading import curvature_fades, hides_fading
from fastlin._objective.problem import Point, Problem
from fastlin._runtime.cached import cached_property
from fastlin._runtime.memory import has_room
from fastlin._stats.collinear import is_resolved, resolve
from fastlin._stats.null_space import NullSpace
from fastlin._stats.terms import ColumnTerms, Curvature, Term
from fastlin._types import Floats, Integers

_MOST_BLOCK_ROWS_PER_COLUMN = 20
_FIRST_DAMPING = 0.1
_FLOAT32_ROUNDING = 1e-6
# A column is stiff if its curvature is this many times the penalty's, over the square of the passes spent:
# L-BFGS takes about the root of that ratio in steps to find a direction that a diagonal hides.
_STIFF = 1e9
_LEAST_BLOCK_COLUMNS = 32
# Each step solves with the block, at this many nanoseconds an entry. That may cost as much as a pass, and one
# more for each so many spent.
_SOLVE_COST, _PASSES_PER_SOLVE = 3.0, 1500
# A penalty or a loss under this share of the objective cannot matter to the gap.
_FAINT = 1e-9
# The share of the objective that the rounding of the scores may add.
_MOST_NOISE, _EPSILON = 1e-6, float(np.finfo(np.float64).eps)


class Hessian(NamedTuple):
    """An estimate, without the penalty. Whoever factorises it may overwrite its terms."""

    blocks: Curvature | None  # a matrix for each score, or for each pair of classes if it is complete
    diagonal: ColumnTerms | None  # for the columns that the blocks leave out
    cost: float  # in passes
    is_complete: bool  # it couples every pair of weights, so its Newton decrement estimates the gap
    # Whether much of its curvature is gone at another point, given a way to compare terms with it.
    fades: Callable[[Callable[[Sequence[Term]], float], Floats], bool]
    overstatement: float = np.inf  # the most by which it can exceed the true curvature, as a factor
    rounding: float = 0.0  # the relative error of its sums

    @property
    def is_exact(self) -> bool:
        return self.overstatement == 1


class Flaw(Enum):
    """What was wrong with the last estimate."""

    OVERSHOT = "its steps were far too long"
    BLOCKED = "its step met a steep row at once"
    FADED = "it counted curvature that does not last"


class Hessians:
    """The estimates for one fit. ``couplings`` says which may serve: complete ones, blocks, or both."""

    def __init__(self, problem: Problem, couplings: tuple[bool, ...] = (True, False)) -> None:
        self.problem, self.costs, self._couplings = problem, Costs(problem), couplings
        self._damping, self._basis, self._least_value = 0.0, PLAIN, problem.null_value()
        self._float32_resolves, self._rounding_share = True, ROUNDING_SHARE
        self._null: NullSpace | None = None
        # Where reading is most of a pass, Newton's method takes its Hessian along with each gradient.
        self._looks_ahead = False
        self._ahead: tuple[Request, Scatters] | None = None

    def evaluate(self, theta: Floats) -> Point:
        if self._looks_ahead:
            request = Request(theta, True, self._basis)
            self._ahead = request, Scatters.of(self.problem, request, with_loss=True)
            (total,) = self._ahead[1].losses
            point = self.problem.penalised(theta, total.loss, total.gradient)
        else:
            point = self.problem.evaluate(theta)
        self._least_value = min(self._least_value, point.value)
        return point

    def estimate(self, theta: Floats, spent: float, flaw: Flaw | None = None) -> Hessian:
        """The best that is worth its cost once ``spent`` passes have not been enough."""
        problem, costs = self.problem, self.costs
        layout, budget = problem.layout, costs.budget(spent)
        # On nearly separable data most rows have no curvature, yet stop any step that reaches them.
        if flaw in (Flaw.OVERSHOT, Flaw.BLOCKED):
            self._damping = min(max(4 * self._damping, _FIRST_DAMPING), 1.0)
        else:
            self._damping = 0.0 if flaw is Flaw.FADED else self._damping / 2
        for complete in self._couplings if layout.n_scores > 1 else (True,):
            rows, request = costs.rows_within(budget, complete), Request(theta, complete)
            if complete:
                exact = costs.exact(True) <= budget
                request = request._replace(damping=self._damping * (flaw is Flaw.BLOCKED))
            else:  # Blocks only approximate the Hessian, so more rows and more digits would be wasted.
                exact = costs.exact(False) <= costs.budget(0) and not self._damping
                rows = min(rows, _MOST_BLOCK_ROWS_PER_COLUMN * layout.n_columns)
                request = request._replace(damping=self._damping)
            enough = min(LEAST_ROWS_PER_COLUMN * layout.n_columns, problem.source.n_rows)
            if exact or self._couplings == (True,):
                return self._exact(request)
            if rows >= enough and self._can_sample():
                return self._sampled(request, int(min(rows, problem.source.n_rows)))
        return self._diagonal(theta, spent)

    def of_columns(self, theta: Floats, columns: Integers) -> Curvature:
        """The exact and complete Hessian of some columns."""
        return self._resolved(partial(exact_terms, self.problem), Request(theta, True, Basis(columns)))

    def is_lost_in_rounding(self, point: Point) -> bool:
        """Whether columns cancel beyond float64's digits, so that the last estimate proves nothing."""
        null, problem = self._null, self.problem
        if null is None and self._basis.is_plain:
            return False
        weight, mean, scatter = diagonal_terms(problem, point.theta)
        terms = np.square(problem.layout.split(point.theta)[0]) * (scatter + weight[:, None] * mean * mean)
        if _EPSILON**2 * terms.sum() > _MOST_NOISE * point.value or hides_fading(problem, point):
            return True
        # Rows far beyond the plane need not cancel along a null direction: they have no loss left to lose.
        theta, least = point.theta, _FAINT * point.value / problem.source.n_rows
        return null is not None and null.is_drowned(
            problem.source, lambda block: total_curvature(problem, theta, block) > least
        )

    def recover_signal(self, point: Point) -> bool:
        """If the labels depend on a direction that was set aside, keep it from now on and return True."""
        if (null := self._null) is None:
            return False
        problem, covered = self.problem, slice(None) if null.basis.columns is None else null.basis.columns
        G, g = problem.layout.split(point.gradient)
        if problem.penalty.has_bias:  # About the means, since a direction may also take a constant.
            G = G - diagonal_terms(problem, point.theta).mean * g[:, None]
        row_weight = problem.class_totals.sum() / problem.source.n_rows
        if not null.holds_signal(null.basis.forward(G[:, covered])[:, null.columns], row_weight):
            return False
        self._rounding_share = LEAST_ROUNDING_SHARE
        return True

    def _exact(self, request: Request) -> Hessian:
        costs, complete = self.costs, request.by_pair
        is_read_bound = not self.problem.is_resident and costs.exact(True) <= 3 * costs.one_pass
        self._looks_ahead |= complete and is_read_bound
        curvature = self._resolved(self._exact_terms, request)
        fades, cost = self._fading(partial(exact_terms, self.problem), request), costs.exact(complete)
        overstatement = 1.0 if complete and not request.damping else np.inf
        return Hessian(curvature, None, cost / costs.one_pass, complete, fades, overstatement)

    def _exact_terms(self, request: Request) -> list[Term]:
        ahead, self._ahead = self._ahead, None  # The caller overwrites the terms, so they serve once.
        is_plain = request.by_pair and not request.damping
        if ahead and is_plain and ahead[0].theta is request.theta and ahead[0].basis is request.basis:
            return ahead[1].terms(self.problem.source)
        return exact_terms(self.problem, request)

    def _sampled(self, request: Request, n_rows: int) -> Hessian:
        complete, seed = request.by_pair, int(self._random.integers(1 << 62))
        terms_of = partial(self._sampler.terms, n_rows=n_rows, precision=np.float32, seed=seed)
        is_by_score = not complete or (self.problem.layout.n_scores == 1 and self.problem.penalty.is_smooth)
        is_rough = is_by_score and self._float32_resolves and self._sampler.fits_float32
        if is_rough:
            curvature, self._basis, self._null = Curvature(terms_of(request)), PLAIN, None
            is_rough = is_resolved(curvature.terms, self.problem.penalty.l2, rounding=_FLOAT32_ROUNDING)
            self._float32_resolves = is_rough
        if not is_rough:
            terms_of = partial(terms_of, precision=np.float64)
            curvature = self._resolved(terms_of, request)
        cost = self.costs.sampled(n_rows, complete) / self.costs.one_pass
        fades = self._fading(terms_of, request)
        return Hessian(curvature, None, cost, complete, fades, rounding=is_rough * _FLOAT32_ROUNDING)

    def _diagonal(self, theta: Floats, spent: float) -> Hessian:
        """Each column's variance, and a full matrix for as many of the stiff columns as are affordable."""
        problem, diagonal = self.problem, diagonal_terms(self.problem, theta, self._damping)
        columns = self._stiff_columns(diagonal.scatter.max(axis=0), spent)
        if not len(columns):
            return Hessian(None, diagonal, 2, False, lambda *_: False)
        request = Request(theta, False, Basis(columns), self._damping)
        blocks = self._resolved(terms_of := partial(exact_terms, problem), request)
        cost = 2 + Costs(problem, len(columns)).exact(False) / self.costs.one_pass
        return Hessian(blocks, diagonal, cost, False, self._fading(terms_of, request))

    def _stiff_columns(self, curvature: Floats, spent: float) -> Integers:
        problem, costs = self.problem, self.costs
        stiffness = curvature / np.maximum(problem.penalty.l2, 1e-150)
        (columns,) = (stiffness > _STIFF / (1 + spent) ** 2).nonzero()
        entries = costs.one_pass * (1 + spent / _PASSES_PER_SOLVE) / _SOLVE_COST / problem.layout.n_scores
        count = min(len(columns), max(int(entries**0.5), _LEAST_BLOCK_COLUMNS))
        while count > _LEAST_BLOCK_COLUMNS and not Costs(problem, count).exact(False) <= costs.budget(spent):
            count = count * 3 // 4
        return np.sort(columns[np.argsort(-stiffness[columns], kind="stable")[:count]])

    def _resolved(self, terms_of: Callable[[Request], list[Term]], request: Request) -> Curvature:
        problem, known, columns = self.problem, self._basis, request.basis.columns
        penalty = problem.penalty.of_columns(columns)
        is_faint = problem.penalty_value(request.theta) <= _FAINT * self._least_value
        curvature, self._null = resolve(
            lambda basis: terms_of(request._replace(basis=basis)),
            known if known.covers(columns) else request.basis,
            penalty.least_curvature(self._least_value),
            counts_penalty=not (is_faint or penalty.has_l1),
            about_zero=request.by_pair and needs_sums_about_zero(problem),
            rounding_share=self._rounding_share,
        )
        self._basis = curvature.basis
        return curvature

    def _fading(self, terms_of: Callable[[Request], list[Term]], request: Request) -> Callable[..., bool]:
        return partial(curvature_fades, self.problem, terms_of, request._replace(basis=self._basis))

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(self.problem.seed)

    @cached_property
    def _sampler(self) -> CurvatureSampler | PartSampler:
        return (CurvatureSampler if self.problem.is_resident else PartSampler)(self.problem)

    def _can_sample(self) -> bool:
        """A sampler of resident rows holds every row's scores."""
        problem = self.problem
        return not problem.is_resident or has_room(problem.source.n_rows * (problem.layout.n_scores + 4))


def needs_sums_about_zero(problem: Problem) -> bool:
    """Whether a complete Hessian is factorised with the columns' means in it, which costs digits."""
    penalty = problem.penalty
    return not penalty.has_free_bias and (problem.layout.n_scores > 1 or not penalty.is_smooth)
