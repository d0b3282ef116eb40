"""SciPy sparse matrices and arrays as tables."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._data.memory.table import Table, is_kernel_ready, kernel_values
from fastlin._data.rows import csr, map_values, slice_rows, take_rows
from fastlin._data.vectors import packed
from fastlin._kernels.rows import Rows
from fastlin._runtime.memory import has_room, no_room
from fastlin._runtime.threads import parallel_map
from fastlin._types import Array, Integers

_INDICES_PER_TASK = 1 << 21


class SparseTable(Table):
    """CSR is read where it lies; any other format is converted to it, once."""

    is_sparse = True

    def __init__(self, X: Any) -> None:
        # SciPy's conversions trust the structure as blindly as our kernels do, so the check comes first.
        if X.format == "coo":
            for coordinates, limit in zip(X.coords, X.shape, strict=True):
                _check_indices(np.asarray(coordinates), limit, X.data)
        elif X.format in ("csc", "bsr"):
            _check_compressed(X)
        if X.format != "csr" and not has_room(size := 1.5 * X.nnz + X.shape[0]):
            what = f"Converting {X.format.upper()} of {X.shape[0]:,} rows and {X.nnz:,} entries to CSR"
            raise no_room(size, what, "Build X as CSR, or pass it in batches")
        X = X.tocsr()
        _check_compressed(X)
        index_type = np.int32 if X.indices.dtype == X.indptr.dtype == np.int32 else np.int64
        indices, indptr = (packed(part, index_type) for part in (X.indices, X.indptr))
        self.shape = (int(X.shape[0]), int(X.shape[1]))
        # Integers are converted a block at a time. Numba has no type for the rare other kinds.
        is_integer = X.data.dtype.kind in "biu" and X.data.dtype.isnative
        data = X.data if is_integer else kernel_values(X.data)
        self._stored = csr(data, indices, indptr, X.shape[1])
        if not is_integer:
            self.whole = self._stored

    @property
    def n_values(self) -> int:
        return int(self._stored.indptr[-1])

    def _convert(self, rows: slice | Integers) -> Rows:
        if isinstance(rows, slice):
            return map_values(slice_rows(self._stored, rows.start, rows.stop), kernel_values)
        return map_values(take_rows(self._stored, rows), kernel_values)


def lone_row(X: Any, n_columns: int) -> Rows | None:
    """One well-formed CSR row, as an encoder gives for a record. Anything else needs a `SparseTable`."""
    if type(X) not in (sp.csr_array, sp.csr_matrix) or X.shape != (1, n_columns):
        return None
    data, indices, indptr = X.data, X.indices, X.indptr
    is_packed = all(own.dtype == np.int32 and own.flags.carray for own in (indices, indptr))
    if not (is_packed and is_kernel_ready(data) and data.ndim == 1 and data.shape == indices.shape):
        return None
    if not len(data) or indptr.tolist() != [0, len(data)]:
        return None
    row = csr(data, indices, indptr, n_columns)
    # The indices are now unsigned, so a negative one is at least 2^31.
    return row if int(row.indices[row.indices.argmax()]) < min(n_columns, 2**31) else None


def _check_compressed(X: Any) -> None:
    block_rows, block_columns = X.blocksize if X.format == "bsr" else (1, 1)
    major, minor = X.shape[0] // block_rows, X.shape[1] // block_columns
    if X.format == "csc":
        major, minor = minor, major
    indptr = X.indptr
    if indptr.dtype.kind not in "iu" or indptr.shape != (major + 1,) or indptr[0] != 0:
        raise _malformed(f"indptr must be {major + 1} integers that start at 0")
    falls = indptr[1:] < indptr[:-1]
    if falls.any():
        raise _malformed(f"indptr falls after position {int(falls.argmax())}")
    if indptr[-1] > len(X.indices):
        raise _malformed(f"indptr ends at {indptr[-1]}, but there are {len(X.indices)} indices")
    _check_indices(X.indices[: indptr[-1]], minor, X.data)


def _check_indices(indices: Array, limit: int, data: Array) -> None:
    if indices.dtype.kind not in "iu" or indices.ndim != 1 or len(indices) > len(data):
        raise _malformed(f"it has {len(data)} values for indices of shape {indices.shape} ({indices.dtype})")
    # Seen as unsigned, a negative index is a huge one, so a single maximum checks both ends.
    unsigned = indices.view(indices.dtype.str.replace("i", "u"))
    limit = min(limit, np.iinfo(indices.dtype).max + 1)
    starts = range(0, len(indices), _INDICES_PER_TASK)
    greatest = parallel_map(lambda start: int(unsigned[start : start + _INDICES_PER_TASK].max()), starts)
    if max(greatest, default=-1) >= limit:
        position = int(np.argmax(unsigned >= limit))
        raise _malformed(f"index {indices[position]} at position {position} is outside 0 to {limit - 1}")


def _malformed(problem: str) -> ValueError:
    return ValueError(f"X is a malformed sparse matrix: {problem}. Build it again from its entries.")
