"""Tables of category codes, whose integers are read where they lie."""

import numpy as np

from fastlin._data.inputs import as_table, check_shape
from fastlin._data.memory.table import DenseTable, Table
from fastlin._data.vectors import frozen
from fastlin._types import Input

_CODE_TYPES = (np.dtype(np.int64), np.dtype(np.int32), np.dtype(np.uint8))


def as_code_table(X: Input) -> Table:
    """Like ``as_table``, but blocks may hold integers: converting them would cost as much as counting."""
    if not (type(X) is np.ndarray and X.dtype in _CODE_TYPES and X.flags.c_contiguous and X.flags.aligned):
        return as_table(X)
    check_shape(X.shape)
    table = DenseTable(X)
    table.whole = frozen(X)
    return table
