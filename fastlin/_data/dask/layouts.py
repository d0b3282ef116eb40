"""One copy of a partition in place of a conversion on every pass."""

from typing import Any

import numpy as np


def needs_copy(rows: Any) -> bool:
    """Whether every pass would convert these floats. An array that has crossed the network is unaligned."""
    if hasattr(rows, "columns") and hasattr(rows, "iloc"):
        types = set(rows.dtypes)
        is_wide = all(
            isinstance(dtype, np.dtype) and dtype.kind in "if" and dtype.itemsize >= 4 for dtype in types
        )
        return is_wide and any(dtype.kind == "f" for dtype in types)
    if getattr(rows, "format", None) == "csr" and hasattr(rows, "indptr"):
        return not (rows.data.flags.aligned and rows.indices.flags.aligned)
    is_floats = type(rows) is np.ndarray and rows.dtype.kind == "f"
    return is_floats and not (rows.flags.aligned and rows.flags.c_contiguous)


def by_rows(rows: Any) -> Any:
    """The same partition, laid out so that kernels read it where it lies."""
    if not needs_copy(rows):
        return rows
    if not hasattr(rows, "iloc"):
        return rows.copy()
    return type(rows)(np.array(rows.to_numpy(), order="C"), columns=rows.columns, copy=False)
