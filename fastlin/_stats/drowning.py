"""Rows so much larger than the rest that a sum of squares keeps nothing of the others."""

from typing import NoReturn

import numpy as np

from fastlin._data.memory.resident import ResidentSource
from fastlin._data.rows import to_dense
from fastlin._data.source import Source
from fastlin._stats.magnitudes import refuse_largest
from fastlin._types import Floats

# Terms whose sum is under this share of their sizes have cancelled.
CANCELLED = 1e-3
# This many rows, spread through X, show how far apart typical rows are.
_GLANCE = 9
# Of a correlation matrix. Below it, rounding leaves a direction's variance hardly a digit.
_LEAST_EIGENVALUE = 1e-13


def refuse_drowned(source: Source) -> NoReturn:
    refuse_largest(
        source,
        "A few rows of X are so much larger than the rest, in several columns at once, that float64 cannot "
        "hold both. The largest value is {value}, in {place}: drop or clip such rows.",
    )


def row_differences(source: Source) -> Floats | None:
    """Between a few rows; None unless they are at hand."""
    n = source.n_rows
    if not isinstance(source, ResidentSource) or n < _GLANCE:
        return None
    rows = to_dense(source.table.take(np.arange(_GLANCE) * (n // _GLANCE))).astype(np.float64, copy=False)
    return rows[1:] - rows[:-1]


def typical_gaps(differences: Floats) -> Floats:
    """How far apart two rows usually are in each column, where they differ at all."""
    gaps = np.sort(np.abs(differences), axis=0)
    n_equal = np.count_nonzero(gaps == 0, axis=0)
    return gaps[np.minimum((n_equal + len(gaps)) // 2, len(gaps) - 1), np.arange(gaps.shape[1])]


@np.errstate(all="ignore")
def require_undrowned(source: Source, scatters: Floats, total: float) -> None:
    """For a model of one pass: raise where huge rows make columns look collinear in the summed scatters."""
    if (differences := row_differences(source)) is None:
        return
    typical, spread = typical_gaps(differences), np.sqrt(np.einsum("kjj->j", scatters))
    (columns,) = ((typical > 0) & (typical < spread * (100 * _LEAST_EIGENVALUE / total) ** 0.5)).nonzero()
    if len(columns) < 2 or not np.isfinite(spread := spread[columns]).all():
        return
    correlations = scatters[:, columns[:, None], columns].sum(axis=0) / spread / spread[:, None]
    variances, axes = np.linalg.eigh(correlations)
    lost, steps = axes[:, variances < _LEAST_EIGENVALUE], differences[:, columns] / spread
    # Where typical rows are collinear too, as with a total and its parts, the model loses nothing.
    if (np.abs(steps @ lost) > CANCELLED * (np.abs(steps) @ np.abs(lost))).any():
        refuse_drowned(source)
