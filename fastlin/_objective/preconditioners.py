"""The choice of preconditioner: from the diagonal up to the exact Hessian, as far as is worth paying for.

Conditioning cannot be known in advance. So a fit may spend on its next preconditioner twice what it has spent
so far: an easy problem never pays for a dear one, and a hard one gets it at a constant factor of delay.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastlin._linalg.basis import LEAST_ROUNDING_SHARE, PLAIN, ROUNDING_SHARE, Basis
from fastlin._objective.curvature import (
    CurvatureSampler,
    PartSampler,
    Request,
    Scatters,
    count_terms,
    diagonal_terms,
    exact_terms,
    total_curvature,
)
from fastlin._objective.fading import curvature_fades
from fastlin._objective.hessians import ByScore, Joint
from fastlin._objective.problem import Problem
from fastlin._runtime.cached import cached_property
from fastlin._runtime.memory import has_room
from fastlin._runtime.threads import parallel_map
from fastlin._solvers.stopping import Flaw, Inverse, Point, Preconditioner
from fastlin._stats.collinear import is_resolved, resolve
from fastlin._stats.moments import DENSE_SHARE
from fastlin._stats.null_space import NullSpace
from fastlin._stats.terms import Curvature, Term
from fastlin._types import Floats, Integers

# The first budget, in passes, and the nanoseconds that are always affordable.
_FIRST_BUDGET = 8.0
_FREE_TIME = 2e6
_MOST_MATRIX_ENTRIES = 1 << 26
_LEAST_ROWS_PER_COLUMN = 4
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
# A penalty under this share of the objective cannot matter to the gap.
_FAINT_PENALTY = 1e-9


class Costs:
    """Rough nanoseconds on one core, from the shape alone, so that a fit never depends on a clock."""

    def __init__(
        self, problem: Problem, block_columns: int | None = None, block_stored: float = np.inf
    ) -> None:
        """With ``block_columns``, the matrices cover only those, of which a row stores ``block_stored``."""
        source, (K, d, _) = problem.source, problem.layout
        stored = source.n_values / source.n_rows
        per_value = 1.5 + 0.5 * K if source.is_sparse else 0.35 + 0.12 * K
        self.one_pass = 4e4 + source.n_rows * (4 + 6 * K + stored * per_value) + 15 * K * d + source.read_cost
        if block_columns is not None:
            d, stored = block_columns, min(stored, block_columns, block_stored)
        self._n, self._K, self._d, self._read = source.n_rows, K, d, source.read_cost
        self._row_scatter = 8 * stored + 0.8 * stored**2 if stored < DENSE_SHARE * d else 2 * d + 0.04 * d * d

    def _fixed(self, by_pair: bool) -> float:
        """All but the rows' products: their curvatures, the merges and the factorisations."""
        K, d = self._K, self._d
        order, count = (K * (d + 1), 1) if by_pair else (d, K)
        if count * order**2 * (4 if by_pair and K > 1 else 1) > _MOST_MATRIX_ENTRIES:  # Pairs need copies.
            return np.inf
        per_term = 6e4 + 10 * self._n + 10 * d * d
        return count_terms(K, by_pair) * per_term + count * (0.015 * order + 15) * order**2

    def exact(self, by_pair: bool) -> float:
        products = count_terms(self._K, by_pair) * self._n * self._row_scatter
        return (self.one_pass + self._read) / 2 + self._fixed(by_pair) + products

    def sampled(self, rows: float, by_pair: bool) -> float:
        products = count_terms(self._K, by_pair) * rows * (self._row_scatter + 20)
        return self.one_pass + self._fixed(by_pair) + products

    def rows_within(self, budget: float, by_pair: bool) -> float:
        """How many sampled rows each term can have."""
        return (budget - self.sampled(0, by_pair)) / (
            count_terms(self._K, by_pair) * (self._row_scatter + 20)
        )

    def affords_complete(self) -> bool:
        """Whether a fit can start with a preconditioner that couples all weights."""
        budget = self.budget(0)
        return (
            self.exact(True) <= budget or self.rows_within(budget, True) >= _LEAST_ROWS_PER_COLUMN * self._d
        )

    def budget(self, spent: float) -> float:
        return max(max(_FIRST_BUDGET, 2 * spent) * self.one_pass, _FREE_TIME)


def inverse_of(
    problem: Problem, curvature: Curvature, complete: bool = True, rounding: float = 0.0
) -> Inverse:
    """Of a curvature over all columns, whose terms it overwrites."""
    if complete and problem.layout.n_scores > 1:
        return Joint(problem.layout, problem.ridge, curvature)
    return ByScore(problem.layout, problem.ridge, curvature, None, rounding, parallel_map)


class Ladder:
    """A problem as the ``Objective`` of a solver."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.costs = problem, Costs(problem)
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
            point = self.problem.penalised(theta, self._ahead[1].losses[0])
        else:
            point = self.problem.evaluate(theta)
        self._least_value = min(self._least_value, point.value)
        return point

    def preconditioner(self, theta: Floats, spent: float, flaw: Flaw | None = None) -> Preconditioner:
        problem, costs = self.problem, self.costs
        layout, budget = problem.layout, costs.budget(spent)
        # On nearly separable data most rows have no curvature, yet stop any step that reaches them.
        if flaw in (Flaw.OVERSHOT, Flaw.BLOCKED):
            self._damping = min(max(4 * self._damping, _FIRST_DAMPING), 1.0)
        else:
            self._damping = 0.0 if flaw is Flaw.FADED else self._damping / 2
        for complete in (True, False) if layout.n_scores > 1 else (True,):
            rows, request = costs.rows_within(budget, complete), Request(theta, complete)
            if complete:
                exact = costs.exact(True) <= budget
                request = request._replace(damping=self._damping * (flaw is Flaw.BLOCKED))
            else:  # Blocks only approximate the Hessian, so more rows and more digits would be wasted.
                exact = costs.exact(False) <= costs.budget(0) and not self._damping
                rows = min(rows, _MOST_BLOCK_ROWS_PER_COLUMN * layout.n_columns)
                request = request._replace(damping=self._damping)
            if exact:
                return self._exact(request)
            enough = min(_LEAST_ROWS_PER_COLUMN * layout.n_columns, problem.source.n_rows)
            if rows >= enough and self._can_sample():
                return self._sampled(request, int(min(rows, problem.source.n_rows)))
        return self._diagonal(theta, spent)

    def is_drowned(self, theta: Floats) -> bool:
        """Whether the last preconditioner lost directions to a few huge rows, and so proves nothing."""
        null, problem = self._null, self.problem
        return null is not None and null.is_drowned(problem.source, partial(total_curvature, problem, theta))

    def recover_signal(self, theta: Floats) -> bool:
        """If the labels depend on a direction that was set aside, keep it from now on and return True."""
        if (null := self._null) is None:
            return False
        problem, covered = self.problem, slice(None) if null.basis.columns is None else null.basis.columns
        G, g = problem.layout.split(problem.evaluate(theta).gradient)
        if problem.has_bias:  # About the means, since a direction may also take a constant.
            G = G - diagonal_terms(problem, theta).mean * g[:, None]
        row_weight = problem.class_totals.sum() / problem.source.n_rows
        if not null.holds_signal(null.basis.forward(G[:, covered])[:, null.columns], row_weight):
            return False
        self._rounding_share = LEAST_ROUNDING_SHARE
        return True

    def _exact(self, request: Request) -> Preconditioner:
        costs, complete = self.costs, request.by_pair
        is_read_bound = not self.problem.is_resident and costs.exact(True) <= 3 * costs.one_pass
        self._looks_ahead |= complete and is_read_bound
        curvature = self._resolved(self._exact_terms, request)
        inverse = inverse_of(self.problem, curvature, complete)
        fades_at = self._fading(inverse, partial(exact_terms, self.problem), request)
        cost = costs.exact(complete) / costs.one_pass
        return Preconditioner(inverse, cost, complete, complete and not request.damping, fades_at)

    def _exact_terms(self, request: Request) -> list[Term]:
        ahead, self._ahead = self._ahead, None  # The caller overwrites the terms, so they serve once.
        is_plain = request.by_pair and not request.damping
        if ahead and is_plain and ahead[0].theta is request.theta and ahead[0].basis is request.basis:
            return ahead[1].terms(self.problem.source)
        return exact_terms(self.problem, request)

    def _sampled(self, request: Request, n_rows: int) -> Preconditioner:
        complete, seed = request.by_pair, int(self._random.integers(1 << 62))
        terms_of = partial(self._sampler.terms, n_rows=n_rows, precision=np.float32, seed=seed)
        is_rough = not complete and self._float32_resolves and self._sampler.fits_float32
        if is_rough:
            curvature, self._basis, self._null = Curvature(terms_of(request)), PLAIN, None
            is_rough = is_resolved(curvature.terms, self.problem.ridge.weights, rounding=_FLOAT32_ROUNDING)
            self._float32_resolves = is_rough
        if not is_rough:
            terms_of = partial(terms_of, precision=np.float64)
            curvature = self._resolved(terms_of, request)
        inverse = inverse_of(self.problem, curvature, complete, is_rough * _FLOAT32_ROUNDING)
        cost = self.costs.sampled(n_rows, complete) / self.costs.one_pass
        return Preconditioner(inverse, cost, complete, False, self._fading(inverse, terms_of, request))

    def _diagonal(self, theta: Floats, spent: float) -> Preconditioner:
        """Each column's variance, and a full matrix for as many of the stiff columns as are affordable."""
        problem = self.problem
        layout, ridge, diagonal = problem.layout, problem.ridge, diagonal_terms(problem, theta, self._damping)
        columns = self._stiff_columns(diagonal.scatter.max(axis=0), spent)
        if not len(columns):
            return Preconditioner(ByScore(layout, ridge, None, diagonal), 2, False, False, lambda _: False)
        request, terms_of = (
            Request(theta, False, Basis(columns), self._damping),
            partial(exact_terms, problem),
        )
        inverse = ByScore(layout, ridge, self._resolved(terms_of, request), diagonal, each=parallel_map)
        cost = 2 + Costs(problem, len(columns)).exact(False) / self.costs.one_pass
        return Preconditioner(inverse, cost, False, False, self._fading(inverse, terms_of, request))

    def _stiff_columns(self, curvature: Floats, spent: float) -> Integers:
        (columns,) = (curvature > self.problem.ridge.weights * _STIFF / (1 + spent) ** 2).nonzero()
        entries = (
            self.costs.one_pass * (1 + spent / _PASSES_PER_SOLVE) / _SOLVE_COST / self.problem.layout.n_scores
        )
        count, budget = (
            min(len(columns), max(int(entries**0.5), _LEAST_BLOCK_COLUMNS)),
            self.costs.budget(spent),
        )
        while count > _LEAST_BLOCK_COLUMNS and not Costs(self.problem, count).exact(False) <= budget:
            count = count * 3 // 4
        return np.sort(columns[np.argsort(-curvature[columns], kind="stable")[:count]])

    def _resolved(self, terms_of: Callable[[Request], list[Term]], request: Request) -> Curvature:
        problem, known, columns = self.problem, self._basis, request.basis.columns
        is_faint = problem.ridge_value(request.theta) <= _FAINT_PENALTY * self._least_value
        curvature, self._null = resolve(
            lambda basis: terms_of(request._replace(basis=basis)),
            known if known.covers(columns) else request.basis,
            problem.ridge.weights,
            counts_penalty=not is_faint,
            about_zero=request.by_pair and problem.layout.n_scores > 1 and not problem.has_free_bias,
            rounding_share=self._rounding_share,
        )
        self._basis = curvature.basis
        return curvature

    def _fading(
        self, inverse: Inverse, terms_of: Callable[[Request], list[Term]], request: Request
    ) -> Callable[[Floats], bool]:
        return partial(curvature_fades, self.problem, inverse, terms_of, request._replace(basis=self._basis))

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
