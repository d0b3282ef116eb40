"""Scatter matrices that keep the differences between nearly equal columns. See ``_linalg/basis.py``."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from fastlin._data.rows import csr, slice_rows, to_scipy
from fastlin._data.source import Source
from fastlin._data.vectors import frozen
from fastlin._kernels.rows import Csr, Rows
from fastlin._linalg.basis import LEAST_PIVOT, ROUNDING_SHARE, Basis, Factors, factorise
from fastlin._linalg.cholesky import JITTER
from fastlin._stats.moments import ScatterMoments
from fastlin._stats.null_space import NullSpace
from fastlin._stats.terms import Curvature, Term
from fastlin._types import Floats

_TILE_VALUES = 1 << 20
# Each round gains about seven digits, and float64 has sixteen.
_MOST_ROUNDS = 5


def basis_width(basis: Basis, source: Source) -> int:
    return source.n_columns if basis.columns is None else len(basis.columns)


def tiles_in_basis(X: Rows, basis: Basis) -> Iterator[tuple[slice, Rows]]:
    """Runs of rows, with their values in the basis. A replaced column of sparse rows is full."""
    if basis.is_plain and basis.columns is None:
        yield slice(None), X
        return
    step = max(_TILE_VALUES // max(len(basis.replaced), 1), 1)
    for start in range(0, X.shape[0], step):
        rows, tile = slice(start, start + step), slice_rows(X, start, start + step)
        if not isinstance(X, Csr):
            yield (
                rows,
                frozen(basis.forward(tile if basis.columns is None else tile.take(basis.columns, axis=1))),
            )
            continue
        Z = to_scipy(tile) if basis.columns is None else to_scipy(tile)[:, basis.columns]
        if not basis.is_plain:
            new = sp.csr_array(Z @ basis.combinations)
            new = sp.csr_array((new.data, basis.replaced[new.indices], new.indptr), Z.shape)
            kept = np.where(np.isin(Z.indices, basis.replaced), 0.0, Z.data)
            Z = sp.csr_array((kept, Z.indices, Z.indptr), Z.shape) + new
        yield rows, csr(Z.data, Z.indices, Z.indptr, Z.shape[1])


def add_in_basis(moments: ScatterMoments, X: Rows, weight: Floats, basis: Basis) -> None:
    for rows, Z in tiles_in_basis(X, basis):
        moments.add_ungrouped(Z, weight[rows])


def is_resolved(
    terms: Sequence[Term], strength: Floats | float, *, about_zero: bool = False, rounding: float = JITTER
) -> bool:
    """Whether the curvature along every direction, with an L2 penalty's, stands clear of ``rounding``."""
    if _is_outweighed(terms, strength, about_zero, rounding):
        return True
    matrix = _pooled(terms, about_zero)
    np.einsum("jj->j", matrix)[:] += strength
    return not len(factorise(matrix, least_pivot=max(100 * rounding, LEAST_PIVOT)).blurred)


class Resolved(NamedTuple):
    basis: Basis
    terms: Sequence[Term]
    factors: Factors

    def term_squares(self) -> Floats:
        """For each null column, the squares of its terms before they cancel."""
        return self.basis.term_squares(_squares(self.terms))[self.factors.null]

    def null_space(self) -> NullSpace:
        basis, terms, (_, _, _, null, remainders) = self
        directions = basis.weights((np.arange(len(terms[0].mean)) == null[:, None]).astype(np.float64)).T
        parts = np.abs(directions) * basis.original_sizes(_squares(terms))[:, None]
        directions[parts <= ROUNDING_SHARE * parts.max(axis=0)] = 0
        return NullSpace(basis, null, directions, remainders, self.term_squares())


def resolve(
    terms_in: Callable[[Basis], Sequence[Term]],
    known: Basis,
    strength: Floats | float,
    *,
    counts_penalty: bool = True,
    about_zero: bool = False,
    rounding_share: float = ROUNDING_SHARE,
) -> tuple[Curvature, NullSpace | None]:
    """The terms in a basis that tells the columns apart, if the L2 penalty of ``strength`` does not.

    The basis that is ``known`` from other weights is tried first. Along a direction with no curvature but
    rounding error the gradient is noise too, and the floor keeps it from taking a step.
    """
    terms = terms_in(known)
    if known.is_plain and _is_outweighed(terms, strength, about_zero, JITTER):
        return Curvature(terms, known), None
    found = find_basis(terms_in, known, terms, strength * counts_penalty, about_zero, rounding_share)
    if not len(found.factors.null):
        return Curvature(found.terms, found.basis), None
    floor = np.zeros(found.factors.root.shape[1])
    floor[found.factors.null] = JITTER * found.term_squares() / len(terms)
    return Curvature(found.terms, found.basis, floor), found.null_space()


def find_basis(
    terms_in: Callable[[Basis], Sequence[Term]],
    basis: Basis,
    terms: Sequence[Term],
    strength: Floats | float,
    about_zero: bool,
    rounding_share: float,
) -> Resolved:
    """Refine ``basis``, in which ``terms`` are, until no column is blurred. Each round takes a pass."""
    for round_number in range(_MOST_ROUNDS + 1):
        matrix = _pooled(terms, about_zero)
        basis.add_penalty(matrix, strength)
        factors = factorise(matrix, rounding_share**2 * basis.term_squares(_squares(terms)))
        if not len(factors.blurred) or round_number == _MOST_ROUNDS:
            break
        if round_number and not np.isin(factors.blurred, basis.replaced).all():
            # The replaced columns are mostly the last regression's error, and have taken the pivots of whole
            # columns. To regress those on them gives huge weights, so they are regressed again instead.
            factors = factorise(matrix, 10 * matrix.diagonal() * np.isin(range(len(matrix)), basis.replaced))
            factors = factors._replace(blurred=np.union1d(factors.blurred, factors.null))
        is_outdated = round_number == 0 and not basis.is_plain  # Bases piled on each other lose digits.
        basis = Basis(basis.columns) if is_outdated else basis.refined(factors)
        terms = terms_in(basis)
    return Resolved(basis, terms, factors)


def _is_outweighed(
    terms: Sequence[Term], strength: Floats | float, about_zero: bool, rounding: float
) -> bool:
    squares = (t.scatter.diagonal() + about_zero * t.weight * t.mean * t.mean for t in terms)
    return all((strength >= rounding * square).all() for square in squares)


def _squares(terms: Sequence[Term]) -> Floats:
    return np.sum([t.scatter.diagonal() + t.weight * t.mean * t.mean for t in terms], axis=0)


def _pooled(terms: Sequence[Term], about_zero: bool) -> Floats:
    matrix = np.zeros_like(terms[0].scatter)
    for weight, mean, scatter in terms:
        matrix += scatter
        if about_zero:
            matrix += np.outer(weight * mean, mean)
    return matrix
