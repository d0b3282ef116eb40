"""Scatter matrices that keep the differences between nearly equal columns. See ``_solvers/basis.py``."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from fastlin._data.rows import csr, slice_rows, take_rows, to_scipy
from fastlin._data.source import Block, Source
from fastlin._data.vectors import frozen
from fastlin._kernels.rows import Csr, Rows
from fastlin._solvers.basis import LEAST_PIVOT, ROUNDING_SHARE, Basis, Factors, factorise
from fastlin._solvers.hessians import JITTER, Curvature, Term
from fastlin._training.drowning import CANCELLED
from fastlin._training.moments import ScatterMoments
from fastlin._training.sums import sum_over
from fastlin._types import Floats, Integers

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
    terms: Sequence[Term], strength: float, *, about_zero: bool = False, rounding: float = JITTER
) -> bool:
    """Whether the curvature along every direction, with an L2 penalty's, stands clear of ``rounding``."""
    if _is_outweighed(terms, strength, about_zero, rounding):
        return True
    matrix = _pooled(terms, about_zero)
    np.einsum("jj->j", matrix)[:] += strength
    return not len(factorise(matrix, least_pivot=max(100 * rounding, LEAST_PIVOT)).blurred)


def resolve(
    terms_in: Callable[[Basis], Sequence[Term]],
    known: Basis,
    strength: float,
    *,
    counts_penalty: bool = True,
    about_zero: bool = False,
) -> Curvature:
    """The terms in a basis that tells the columns apart, if the L2 penalty of ``strength`` does not.

    The basis that is ``known`` from other weights is tried first. Along a direction with no curvature but
    rounding error the gradient is noise too, and the floor keeps it from taking a step.
    """
    terms = terms_in(known)
    if known.is_plain and _is_outweighed(terms, strength, about_zero, JITTER):
        return Curvature(terms, known)
    basis, terms, factors = find_basis(terms_in, known, terms, strength * counts_penalty, about_zero)
    floor = np.zeros(factors.root.shape[1])
    floor[factors.null] = JITTER * basis.term_squares(_squares(terms))[factors.null] / len(terms)
    return Curvature(terms, basis, floor)


def find_basis(
    terms_in: Callable[[Basis], Sequence[Term]],
    basis: Basis,
    terms: Sequence[Term],
    strength: float,
    about_zero: bool,
) -> tuple[Basis, Sequence[Term], Factors]:
    """Refine ``basis``, in which ``terms`` are, until no column is blurred. Each round takes a pass."""
    for round_number in range(_MOST_ROUNDS + 1):
        matrix = _pooled(terms, about_zero)
        basis.add_penalty(matrix, strength)
        factors = factorise(matrix, ROUNDING_SHARE**2 * basis.term_squares(_squares(terms)))
        if not len(factors.blurred) or round_number == _MOST_ROUNDS:
            break
        is_outdated = round_number == 0 and not basis.is_plain  # Bases piled on each other lose digits.
        basis = Basis(basis.columns) if is_outdated else basis.refined(factors)
        terms = terms_in(basis)
    return basis, terms, factors


def null_directions(basis: Basis, terms: Sequence[Term], null: Integers) -> Floats:
    """As columns, the weights of X that give the ``null`` columns of the basis, without rounding errors."""
    if not len(null):
        return np.empty((0, 0))
    directions = basis.weights((np.arange(len(terms[0].mean)) == null[:, None]).astype(np.float64)).T
    parts = np.abs(directions) * basis.original_sizes(_squares(terms))[:, None]
    return np.where(parts > ROUNDING_SHARE * parts.max(axis=0), directions, 0.0)


def is_drowned(source: Source, basis: Basis, directions: Floats, weights: Callable[[Block], Floats]) -> bool:
    """Whether a direction only seems null, beside a few rows so large that the others count for nothing.

    Where columns are truly collinear, as with a total and its parts, they cancel in each row.
    """
    if not directions.size:
        return False

    def votes(block: Block) -> Floats:
        rows, total = np.flatnonzero(weights(block) > 0), np.zeros(directions.shape[1])
        step = max(_TILE_VALUES // len(total), 2)
        for start in range(0, len(rows), step):
            tile = take_rows(block.X, rows[start : start + step])
            X = to_scipy(tile) if isinstance(tile, Csr) else tile
            X = X if basis.columns is None else X[:, basis.columns]
            sums, sizes = X @ directions, abs(X) @ np.abs(directions)
            # Differences between rows, since a direction may also take a constant.
            changes, sizes = np.abs(np.diff(sums, axis=0)), sizes[1:] + sizes[:-1]
            total += np.sign(changes - CANCELLED * sizes).sum(axis=0)
        return total

    return bool((sum_over(source, votes, cost=2 + directions.shape[1]) > 0).any())


def _is_outweighed(terms: Sequence[Term], strength: float, about_zero: bool, rounding: float) -> bool:
    greatest = max((t.scatter.diagonal() + about_zero * t.weight * t.mean * t.mean).max() for t in terms)
    return bool(strength >= rounding * greatest)


def _squares(terms: Sequence[Term]) -> Floats:
    return np.sum([t.scatter.diagonal() + t.weight * t.mean * t.mean for t in terms], axis=0)


def _pooled(terms: Sequence[Term], about_zero: bool) -> Floats:
    matrix = np.zeros_like(terms[0].scatter)
    for weight, mean, scatter in terms:
        matrix += scatter
        if about_zero:
            matrix += np.outer(weight * mean, mean)
    return matrix
