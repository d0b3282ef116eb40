"""The choice of preconditioner: from the diagonal up to the exact Hessian, as far as is worth paying for.

Conditioning cannot be known in advance. So a fit may spend on its next preconditioner twice what it has spent
so far: an easy problem never pays for a dear one, and a hard one gets it at a constant factor of delay.
"""

import numpy as np

from fastlin._cached import cached_property
from fastlin._kernels.losses import SQUARED_HINGE
from fastlin._runtime.memory import has_room
from fastlin._runtime.threads import parallel_map
from fastlin._solvers.hessians import Blocks, Diagonal, Joint, Term
from fastlin._solvers.objective import Inverse, Point, Preconditioner
from fastlin._training.curvature import CurvatureSampler, PartSampler, Scatters, count_terms, diagonal_terms
from fastlin._training.fading import any_column_fades, any_row_fades
from fastlin._training.moments import DENSE_SHARE
from fastlin._training.problem import Problem
from fastlin._types import Floats

# The first budget, in passes, and the nanoseconds that are always affordable.
_FIRST_BUDGET = 8.0
_FREE_TIME = 2e6
_MOST_MATRIX_ENTRIES = 1 << 26
_LEAST_ROWS_PER_COLUMN = 4
_MOST_BLOCK_ROWS_PER_COLUMN = 20
_FIRST_DAMPING = 0.1
_FLOAT32_ROUNDING = 1e-6


class Costs:
    """Rough nanoseconds on one core, from the shape alone, so that a fit never depends on a clock."""

    def __init__(self, problem: Problem) -> None:
        source, (K, d, _) = problem.source, problem.layout
        self._n, self._K, self._d = source.n_rows, K, d
        stored = source.n_values / source.n_rows
        per_value = 1.5 + 0.5 * K if source.is_sparse else 0.35 + 0.12 * K
        self.one_pass = 4e4 + self._n * (4 + 6 * K + stored * per_value) + 15 * K * d + source.read_cost
        self._read = source.read_cost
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


class Ladder:
    """A problem as the ``Objective`` of a solver."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.costs = problem, Costs(problem)
        self._damping = 0.0
        # Where reading is most of a pass, Newton's method takes its Hessian along with each gradient.
        self._ahead: tuple[Floats, Scatters] | None = None

    def evaluate(self, theta: Floats) -> Point:
        if self._ahead is None:
            return self.problem.evaluate(theta)
        self._ahead = theta, Scatters.of(self.problem, theta, by_pair=True, with_loss=True)
        return self.problem.penalised(theta, self._ahead[1].losses[0])

    def _exact_terms(self, theta: Floats, complete: bool) -> list[Term]:
        if complete and self._ahead is not None and self._ahead[0] is theta:
            scatters = self._ahead[1]
        else:
            scatters = Scatters.of(self.problem, theta, complete)
        if complete and not self.problem.is_resident and self.costs.exact(True) <= 3 * self.costs.one_pass:
            self._ahead = theta.copy(), scatters  # A copy matches no later call: its terms are spent.
        return scatters.terms(self.problem.source)

    @cached_property
    def _sampler(self) -> CurvatureSampler | PartSampler:
        return (CurvatureSampler if self.problem.is_resident else PartSampler)(self.problem)

    def _can_sample(self) -> bool:
        """A sampler of resident rows holds every row's scores."""
        problem = self.problem
        return not problem.is_resident or has_room(problem.source.n_rows * (problem.layout.n_scores + 4))

    def preconditioner(self, theta: Floats, spent: float, overshot: bool = False) -> Preconditioner:
        problem, costs = self.problem, self.costs
        layout, ridge, budget = problem.layout, problem.ridge, costs.budget(spent)
        # On nearly separable data most rows have no curvature, yet stop any step that reaches them.
        self._damping = min(max(4 * self._damping, _FIRST_DAMPING), 1.0) if overshot else self._damping / 2
        for complete in (True, False) if layout.n_scores > 1 else (True,):
            rows, damping, rough = costs.rows_within(budget, complete), 0.0, False
            if complete:
                exact = costs.exact(True) <= budget
            else:  # Blocks only approximate the Hessian, so more rows and more digits would be wasted.
                exact, damping = costs.exact(False) <= costs.budget(0) and not self._damping, self._damping
                rows = min(rows, _MOST_BLOCK_ROWS_PER_COLUMN * layout.n_columns)
            if exact:
                terms, cost = self._exact_terms(theta, complete), costs.exact(complete)
            elif (
                rows >= min(_LEAST_ROWS_PER_COLUMN * layout.n_columns, problem.source.n_rows)
                and self._can_sample()
            ):
                rough = not complete and self._sampler.fits_float32
                rows = min(rows, problem.source.n_rows)
                terms = self._sampler.terms(
                    theta, complete, int(rows), np.float32 if rough else np.float64, damping
                )
                cost = costs.sampled(rows, complete)
            else:
                continue
            inverse: Inverse
            if complete and layout.n_scores > 1:
                inverse = Joint(layout, ridge, terms)
            else:
                inverse = Blocks(layout, ridge, terms, rough * _FLOAT32_ROUNDING, parallel_map)
            is_frail = exact and self._rests_on_few_rows(terms[0])
            return self._made(inverse, theta, cost / costs.one_pass, complete, complete and exact, is_frail)
        return self._made(
            Diagonal(layout, ridge, *diagonal_terms(problem, theta, self._damping)), theta, 2, False, False
        )

    def borrowed(self, terms: list[Term], is_agreed: bool) -> Preconditioner:
        """From an estimate of the complete Hessian, made of samples at other points.

        ``is_agreed`` says that several samples each found this curvature, and found that it lasts.
        """
        layout, ridge = self.problem.layout, self.problem.ridge
        inverse: Inverse = (
            Joint(layout, ridge, terms)
            if layout.n_scores > 1
            else Blocks(layout, ridge, terms, 0.0, parallel_map)
        )

        def fades_at(other: Floats) -> bool:
            """Whether the estimate overstates a column's curvature, as an outlier in a sample makes it."""
            if is_agreed:
                return False
            weight, mean, scatter = diagonal_terms(self.problem, other)
            found = scatter + weight[:, None] * (mean - inverse.centre) ** 2 + ridge.weights
            return bool((found < inverse.diagonal / 4).any())

        return Preconditioner(inverse, _FIRST_BUDGET, True, False, fades_at)

    def _rests_on_few_rows(self, term: Term) -> bool:
        """Whether one row that leaves the squared hinge's margin could take a direction's whole curvature."""
        problem = self.problem
        mean_weight = problem.class_totals.sum() / problem.source.n_rows
        return problem.loss == SQUARED_HINGE and term.weight / 2 <= 2 * problem.layout.size * mean_weight

    def _made(
        self,
        inverse: Inverse,
        theta: Floats,
        cost: float,
        complete: bool,
        exact: bool,
        is_frail: bool = False,
    ) -> Preconditioner:
        def fades_at(other: Floats) -> bool:
            if is_frail:
                return any_row_fades(self.problem, theta, other)
            return any_column_fades(self.problem, theta, other, inverse.centre, inverse.diagonal)

        return Preconditioner(inverse, cost, complete, exact, fades_at)
