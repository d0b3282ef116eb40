"""Ridge regression solved directly, from the moments of the rows. Row i has the targets ``targets[y_i]``."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import qr, solve_triangular
from scipy.optimize import nnls

from fastlin._data.blocks import Block
from fastlin._data.rows import csr, to_scipy
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels.rows import Csr
from fastlin._linalg.basis import LEAST_ROUNDING_SHARE, PLAIN, ROUNDING_SHARE, Basis
from fastlin._linalg.semidefinite import definite_solver, own_scale
from fastlin._runtime.cached import cached_property
from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._runtime.memory import require_room_for_model
from fastlin._stats.collinear import basis_width, find_basis, tiles_in_basis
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
    def __init__(self, n_classes: int, width: int, basis: Basis, precision: type) -> None:
        super().__init__(n_classes, width, pooled=True, precision=precision)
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
def centred_products(
    source: Source, targets: Floats, alpha: float, precision: type = np.float64, basis: Basis = PLAIN
) -> Products:
    """Of the columns of ``basis``, in one pass. ``alpha`` is the least."""
    d, (n_groups, n_targets) = basis_width(basis, source), targets.shape
    if n_groups > max(_MOST_GROUPS, n_targets):
        moments: ScatterMoments = source.reduce(
            lambda: _Joined(targets, d, basis), size=8 * (d + n_targets) ** 2, cost=1 + d / 16
        )
        found = Products(moments.mean[0, :d], moments.scatter[0, :d, :d], moments.scatter[0, :d, d:])
    else:
        require_room_for_model(n_groups, d, copies=10)
        cost = 1 + source.n_values / source.n_rows / 16
        moments = source.reduce(lambda: _ByClass(n_groups, d, basis, precision), size=8 * d * d, cost=cost)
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


class _Root(NamedTuple):
    """The loss is |R w - C|^2 and a constant, where R has independent rows."""

    R: Floats
    C: Floats
    independent: Integers  # columns of X that span the rest
    neglected: Floats  # the scores that R leaves out have about the length of w @ neglected


class NormalEquations:
    """For all columns, or only for ``columns``. ``totals`` is the weight of each row of ``targets``."""

    def __init__(
        self,
        source: Source,
        targets: Floats,
        totals: Floats,
        least_alpha: float,
        fit_intercept: bool,
        columns: Integers | None = None,
    ) -> None:
        self._source, self._targets, self._fit_intercept = source, targets, fit_intercept
        self._level, self._total = grand_mean(totals, targets), totals.sum()
        self._basis = PLAIN if columns is None else Basis(columns)
        self._products = centred_products(source, targets, least_alpha, basis=self._basis)

    def solve(self, alphas: Floats, positive: bool) -> tuple[Floats, Floats]:
        """The weights and intercepts, with an alpha for each target."""
        W = np.empty((len(alphas), len(self._products.mean)))
        for alpha in np.unique(alphas):
            (which,) = (alphas == alpha).nonzero()
            if positive:
                W[which] = _nonnegative(self._root.R, self._root.C[:, which], alpha)
            else:
                found = self._by_cholesky(alpha, which)
                W[which] = self._from_root(alpha, which) if found is None else found
        return W, self._level - W @ self._products.mean if self._fit_intercept else np.zeros(len(W))

    def _by_cholesky(self, alpha: float, which: Integers) -> Floats | None:
        mean, scatter, B = self._products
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
        R, C, independent, neglected = self._root
        W = _shortest(R, C[:, which], alpha)
        # Spreading a weight over collinear columns also spreads the errors by which they are not quite so.
        is_noisy = np.square(W @ neglected).sum(axis=1) > _MOST_NEGLECTED_LOSS * self._total
        if is_noisy.any():
            W[is_noisy] = 0
            W[np.ix_(is_noisy, independent)] = _shortest(R[:, independent], C[:, which[is_noisy]], alpha)
        return W

    @cached_property
    def _root(self) -> _Root:
        source, about_zero, products = self._source, not self._fit_intercept, self._products

        def terms_in(basis: Basis) -> Sequence[Term]:
            nonlocal products
            products = (
                self._products if basis.is_plain else centred_products(source, self._targets, 0, basis=basis)
            )
            return [Term(self._total, products.mean, products.scatter)]

        for rounding_share in ROUNDING_SHARE, LEAST_ROUNDING_SHARE:
            found = find_basis(terms_in, self._basis, terms_in(self._basis), 0.0, about_zero, rounding_share)
            (root, kept, *_), null = found.factors, found.null_space()
            B = products.with_targets + about_zero * self._total * np.outer(products.mean, self._level)
            C = solve_triangular(root[:, kept], B[kept], trans="T", check_finite=False)
            if not null.holds_signal((B - root.T @ C)[null.columns].T, self._total / source.n_rows):
                break
        if len(null.columns) and null.is_drowned(source, lambda block: block.weight):
            refuse_drowned(source)
        errors = np.sqrt(null.remainders + _EPSILON**2 * null.term_squares)
        neglected = found.basis.backward(np.eye(root.shape[1]))[null.columns].T * errors
        return _Root(found.basis.backward(root), C, kept, neglected)


@interruptible_if_large
def _shortest(R: Floats, C: Floats, alpha: float) -> Floats:
    """For each column c, the shortest w with the least |R w - c|^2 + alpha |w|^2.

    That is the shortest solution of R w + sqrt(alpha) s = c. With its rows sorted by size, Householder's
    QR with column pivoting is accurate whatever their units (Cox and Higham).
    """
    if not len(R):
        return np.zeros((C.shape[1], R.shape[1]))
    stacked = np.vstack([R.T, np.sqrt(alpha) * np.eye(len(R))])
    order = np.argsort(-np.abs(stacked).max(axis=1), kind="stable")
    Q, upper, pivots = qr(stacked[order], mode="economic", pivoting=True, check_finite=False)
    solution = np.empty((len(order), C.shape[1]))
    solution[order] = Q @ solve_triangular(upper, C[pivots], trans="T", check_finite=False)
    return solution[: R.shape[1]].T


@interruptible_if_large
def _nonnegative(R: Floats, C: Floats, alpha: float) -> Floats:
    """The same with w >= 0, by Lawson and Hanson's method on columns of unit length."""
    d = R.shape[1]
    factor, sides = np.vstack([R, np.sqrt(alpha) * np.eye(d)]), np.vstack([C, np.zeros((d, C.shape[1]))])
    scale = own_scale(np.square(factor).sum(axis=0))
    return np.array([nnls(factor / scale, side, maxiter=30 * d)[0] / scale for side in sides.T])
