"""Operations on the rows of one block, dense or CSR."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from fastlin._data.vectors import frozen
from fastlin._kernels import structure
from fastlin._kernels.rows import Csr, Rows
from fastlin._types import Array, Integers


def csr(data: Array, indices: Array, indptr: Array, n_columns: int) -> Csr:
    """Read-only rows over these arrays; ``indices`` and ``indptr`` share a width."""
    unsigned = f"u{indices.itemsize}"
    shape = (len(indptr) - 1, int(n_columns))
    return Csr(frozen(data), frozen(indices.view(unsigned)), frozen(indptr.view(unsigned)), shape)


def stored_values(X: Rows) -> Array:
    return X.data[X.indptr[0] : X.indptr[-1]] if isinstance(X, Csr) else X


def slice_rows(X: Rows, start: int, stop: int) -> Rows:
    if isinstance(X, Csr):
        indptr = X.indptr[start : stop + 1]
        return Csr(X.data, X.indices, indptr, (len(indptr) - 1, X.shape[1]))
    return X[start:stop]


def take_rows(X: Rows, rows: Integers) -> Rows:
    """A copy of the given rows."""
    if not isinstance(X, Csr):
        return frozen(X.take(rows, axis=0))
    indptr = np.zeros(len(rows) + 1, X.indptr.dtype)
    np.cumsum(X.indptr[rows + 1] - X.indptr[rows], out=indptr[1:])
    data, indices = np.empty(indptr[-1], X.data.dtype), np.empty(indptr[-1], X.indices.dtype)
    structure.gather_entries(X, frozen(np.ascontiguousarray(rows, np.intp)), data, indices)
    return csr(data, indices, indptr, X.shape[1])


def stack_rows(parts: Sequence[Rows]) -> Rows:
    if not isinstance(parts[0], Csr):
        return frozen(np.concatenate(parts))
    stacked = sp.vstack([to_scipy(part) for part in parts], format="csr")
    return csr(stacked.data, stacked.indices, stacked.indptr, stacked.shape[1])


def map_values(X: Rows, function: Callable[[Array], Array]) -> Rows:
    """Rows with ``function`` applied to the stored values."""
    if not isinstance(X, Csr):
        return frozen(function(X))
    first, last = X.indptr[0], X.indptr[-1]
    return csr(function(X.data[first:last]), X.indices[first:last], X.indptr - first, X.shape[1])


def without_repeats(X: Rows) -> Rows:
    """Rows in which no column repeats, as anything that is not linear in the values needs."""
    if not isinstance(X, Csr) or structure.is_sorted_without_repeats(X):
        return X
    data = np.empty_like(stored_values(X))
    indices, indptr = np.empty(len(data), X.indices.dtype), np.empty_like(X.indptr)
    structure.sum_repeats(X, data, indices, indptr)
    return csr(data, indices, indptr, X.shape[1])


def to_scipy(X: Csr) -> sp.csr_array:
    rebased = map_values(X, np.asarray)
    signed = f"i{X.indices.itemsize}"
    return sp.csr_array((rebased.data, rebased.indices.view(signed), rebased.indptr.view(signed)), X.shape)


def to_dense(X: Rows) -> Array:
    return frozen(to_scipy(X).toarray()) if isinstance(X, Csr) else X


def locate(X: Rows, position: int) -> tuple[int, int]:
    """The row and column of an element of ``stored_values(X)``, counted in C order."""
    if not isinstance(X, Csr):
        return divmod(position, X.shape[1])
    position += int(X.indptr[0])
    return int(np.searchsorted(X.indptr, position, side="right")) - 1, int(X.indices[position])
