"""Whether a linear model still gives its answers for rows that are rounded to float32."""

from typing import Any

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.source import Source
from fastlin._kernels.rows import Csr
from fastlin._types import Floats

# float32 moves a term by up to 2^-24 of its size. A term this many times its score moves that by 1.5e-5.
MOST_CANCELLATION = 256.0


def cancels(terms: Floats, bias: Any) -> bool:
    """Whether some score, a row of ``terms`` plus its bias, is a small difference of large numbers."""
    # A cheap bound, which rules out cancellation in nearly every fit. BLAS would wake its threads for it.
    if abs(terms).max(initial=0) <= MOST_CANCELLATION:
        return False
    scores = np.abs(terms.sum(axis=-1) + bias).clip(1.0)
    return not (np.abs(terms).max(axis=-1) / scores <= MOST_CANCELLATION).all()


def needs_float64(weights: Floats, bias: Any, source: Source) -> bool:
    """Whether float32 would lose the scores. Only a row shows whether large terms cancel."""
    if not (source.is_sparse and isinstance(source, ResidentSource)):
        return cancels(weights * source.origin, bias)
    row = source.table.rows(0, 1)
    assert isinstance(row, Csr)
    stored = slice(row.indptr[0], row.indptr[1])
    return cancels(weights[..., row.indices[stored]] * row.data[stored], bias)
