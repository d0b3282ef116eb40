"""Ridge regression on few columns: the normal equations (Z'Z + alpha I) w = Z't, for centred Z and t.

One pass finds Z'Z for every alpha, and Cholesky's method solves them (Hoerl and Kennard, "Ridge regression:
biased estimation for nonorthogonal problems", 1970). Nearly collinear columns take a root of Z'Z and QR
instead; w >= 0 takes the active-set method (Lawson and Hanson, "Solving Least Squares Problems", 1974).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from fastlin._data.blocks import Block
from fastlin._data.rows import csr, to_scipy
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels.rows import Csr
from fastlin._linalg.basis import LEAST_ROUNDING_SHARE, PLAIN, ROUNDING_SHARE, Basis
from fastlin._linalg.graded import shortest_solution
from fastlin._linalg.semidefinite import definite_solver, own_scale
from fastlin._runtime.cached import cached_property
from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._runtime.memory import require_room_for_model
from fastlin._solvers.least_squares.problem import LeastSquares, RidgeFit
from fastlin._stats.collinear import find_basis, tiles_in_basis
from fastlin._stats.drowning import refuse_drowned
from fastlin._stats.magnitudes import require_in_range
from fastlin._stats.means import grand_mean
from fastlin._stats.moments import ScatterMoments
from fastlin._stats.terms import Term
from fastlin._types import Floats, Integers

_MOST_GROUPS = 64
# Below this, Cholesky's rounding errors could show in the gap.
_LEAST_RECIPROCAL_CONDITION = 1e-10
# For each unit of row weight.
_MOST_NEGLECTED_LOSS = 1e-10
_EPSILON = float(np.finfo(np.float64).eps)


class Products(NamedTuple):
    mean: Floats
    scatter: Floats
    with_targets: Floats  # centred, with a column for each target


class _ByClass(ScatterMoments):
    def __init__(self, n_classes: int, width: int, basis: Basis) -> None:
        super().__init__(n_classes, width, pooled=True)
        self._basis = basis

    def update(self, block: Block) -> None:
        for rows, Z in tiles_in_basis(block.X, self._basis):
            self.add(Z, block.y[rows], block.weight[rows])


class _Joined(ScatterMoments):
    """The moments of each row followed by its targets, for when few rows share theirs."""

    def __init__(self, targets: Floats, width: int, basis: Basis) -> None:
        super().__init__(1, width + targets.shape[1])
        self._targets, self._basis = targets, basis

    def update(self, block: Block) -> None:
        for rows, Z in tiles_in_basis(block.X, self._basis):
            targets, weight = self._targets[block.y[rows]], block.weight[rows]
            if isinstance(Z, Csr):
                both = sp.hstack([to_scipy(Z), sp.csr_array(targets)], format="csr")
                self.add_ungrouped(csr(both.data, both.indices, both.indptr, both.shape[1]), weight)
            else:
                self.add_ungrouped(frozen(np.hstack([Z, targets])), weight)


@np.errstate(over="ignore", invalid="ignore")
def _centred_products(source: Source, targets: Floats, alpha: float, basis: Basis = PLAIN) -> Products:
    """Of the columns of ``basis``, in one pass. ``alpha`` is the least."""
    d, (n_groups, n_targets) = source.n_columns, targets.shape
    if n_groups > max(_MOST_GROUPS, n_targets):
        moments: ScatterMoments = source.reduce(
            lambda: _Joined(targets, d, basis), size=8 * (d + n_targets) ** 2, cost=1 + d / 16
        )
        found = Products(moments.mean[0, :d], moments.scatter[0, :d, :d], moments.scatter[0, :d, d:])
    else:
        require_room_for_model(n_groups, d, copies=10)
        cost = 1 + source.n_values / source.n_rows / 16
        moments = source.reduce(lambda: _ByClass(n_groups, d, basis), size=8 * d * d, cost=cost)
        mean, root = grand_mean(moments.weight, moments.mean), np.sqrt(moments.weight)[:, None]
        between = root * (moments.mean - mean)
        spread = root * (targets - grand_mean(moments.weight, targets))
        found = Products(mean, moments.scatter[0] + between.T @ between, between.T @ spread)
    moments.require_finite(source)
    if basis is PLAIN:
        require_in_range(
            found.scatter.diagonal(), moments.weight.sum(), moments.mean[:, :d], source.names, alpha
        )
    return found


class Root(NamedTuple):
    """The loss is |R w - C|^2 and a constant, where R has independent rows."""

    R: Floats
    C: Floats
    independent: Integers  # columns of X that span the rest
    neglected: Floats  # the scores that R leaves out have about the length of w @ neglected
    whitening: Floats  # the centred, weighted rows times this are the orthonormal columns Q of Q R


class NormalEquations:
    def __init__(self, problem: LeastSquares) -> None:
        self._source, self._targets, self._level = problem.source, problem.targets, problem.target_means
        self._fit_intercept, self._positive = problem.fit_intercept, problem.positive
        self._total = problem.totals.sum()
        self.products = _centred_products(problem.source, problem.targets, problem.alphas.min())

    def solve(self, alphas: Floats) -> RidgeFit:
        """With an alpha for each target."""
        W = np.empty((len(alphas), len(self.products.mean)))
        for alpha in np.unique(alphas):
            (which,) = (alphas == alpha).nonzero()
            if self._positive:
                W[which] = _nonnegative(self.root.R, self.root.C[:, which], alpha)
            else:
                found = self._by_cholesky(alpha, which)
                W[which] = self._from_root(alpha, which) if found is None else found
        b = self._level - W @ self.products.mean if self._fit_intercept else np.zeros(len(W))
        return RidgeFit.direct(W, b, "nnls" if self._positive else "cholesky")

    def _by_cholesky(self, alpha: float, which: Integers) -> Floats | None:
        mean, scatter, B = self.products
        A = scatter + alpha * np.eye(len(mean))
        if (solve := definite_solver(A, own_scale(A.diagonal()), _LEAST_RECIPROCAL_CONDITION)) is None:
            return None
        if self._fit_intercept:
            return solve(B[:, which]).T
        # The loss gains total * (level - mean . w)^2. Added to A, a large mean would drown the scatter.
        both = solve(np.c_[B[:, which], mean])
        free, pull = both[:, :-1].T, both[:, -1]
        return free + np.outer(self._level[which] - free @ mean, pull / (1 / self._total + mean @ pull))

    def _from_root(self, alpha: float, which: Integers) -> Floats:
        R, C, independent, neglected, _ = self.root
        W = shortest_solution(R, C[:, which], alpha)
        # Spreading a weight over collinear columns also spreads the errors by which they are not quite so.
        is_noisy = np.square(W @ neglected).sum(axis=1) > _MOST_NEGLECTED_LOSS * self._total
        if is_noisy.any():
            W[is_noisy] = 0
            W[np.ix_(is_noisy, independent)] = shortest_solution(
                R[:, independent], C[:, which[is_noisy]], alpha
            )
        return W

    @cached_property
    def root(self) -> Root:
        source, about_zero, products = self._source, not self._fit_intercept, self.products

        def terms_in(basis: Basis) -> Sequence[Term]:
            nonlocal products
            products = (
                self.products if basis.is_plain else _centred_products(source, self._targets, 0, basis=basis)
            )
            return [Term(self._total, products.mean, products.scatter)]

        for rounding_share in ROUNDING_SHARE, LEAST_ROUNDING_SHARE:
            found = find_basis(terms_in, PLAIN, terms_in(PLAIN), 0.0, about_zero, rounding_share)
            (root, kept, *_), null = found.factors, found.null_space()
            B = products.with_targets + about_zero * self._total * np.outer(products.mean, self._level)
            C = solve_triangular(root[:, kept], B[kept], trans="T", check_finite=False)
            if not null.holds_signal((B - root.T @ C)[null.columns].T, self._total / source.n_rows):
                break
        if len(null.columns) and null.is_drowned(source, lambda block: block.weight > 0):
            refuse_drowned(source)
        errors = np.sqrt(null.remainders + _EPSILON**2 * null.term_squares)
        neglected = found.basis.backward(np.eye(root.shape[1]))[null.columns].T * errors
        inverse = np.zeros(root.shape)
        inverse[:, kept] = solve_triangular(root[:, kept], np.eye(len(kept)), check_finite=False).T
        return Root(found.basis.backward(root), C, kept, neglected, found.basis.weights(inverse).T)


@interruptible_if_large
def _nonnegative(R: Floats, C: Floats, alpha: float) -> Floats:
    """For each column c, the w >= 0 with the least |R w - c|^2 + alpha |w|^2."""
    d = R.shape[1]
    factor, sides = np.vstack([R, np.sqrt(alpha) * np.eye(d)]), np.vstack([C, np.zeros((d, C.shape[1]))])
    scale = own_scale(np.square(factor).sum(axis=0))
    return np.array([nnls(factor / scale, side, maxiter=30 * d)[0] / scale for side in sides.T])
