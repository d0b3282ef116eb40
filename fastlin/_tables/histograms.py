"""How a column's numbers are distributed, in a summary of bounded size that merges exactly.

Each distinct value is counted until there are too many. Then values share a *cell* if their floats differ
only in the last ``shift`` bits. The shift is the least that leaves few enough cells, so it depends on the
values alone and not on their order. A cell also counts its roundest value, which is the likeliest to be
one that many rows share, and makes a readable edge.
"""

from typing import Any

import numpy as np

from fastlin._tables.moments import ColumnSummary
from fastlin._types import Array, Floats

MOST_CELLS = 1 << 13
_DECIMALS = (6, 4, 3, 2, 1, 0, -1, -2, -3)
_LOWEST = np.finfo(float).min


def _ordered(bits: Array) -> Array:
    """Turn the bits of floats into integers that are in the floats' order, or turn them back."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def cell_starts(values: Floats, shift: int) -> Floats:
    """The least float of each value's cell."""
    cells = _ordered(values.view(np.int64)) >> shift
    return np.fmax(_ordered(cells << shift).view(np.float64), _LOWEST)


def least_shift(values: Floats, most_cells: int) -> int:
    """For sorted values."""
    if len(values) <= most_cells:
        return 0
    keys = _ordered(values.view(np.int64))
    # Two neighbours are in different cells until the highest bit in which they differ is shifted away.
    differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
    return int(np.partition(differences, -most_cells)[-most_cells]).bit_length()


def histogram(values: Floats) -> ColumnSummary:
    """For each cell, its ``counts``, its roundest of the ``values``, and the ``ties`` at that value."""
    # Adding 0 turns -0.0 into 0.0.
    distinct, counts = np.unique(values[values == values] + 0.0, return_counts=True)
    return coarse_histogram(distinct, counts.astype(np.int64), counts.astype(np.int64), 0)


def merged_histogram(a: ColumnSummary, b: ColumnSummary) -> ColumnSummary:
    values, places = np.unique(np.concatenate([a["values"], b["values"]]), return_inverse=True)
    counts, ties = (
        np.bincount(places, np.concatenate([a[key], b[key]])).astype(np.int64) for key in ("counts", "ties")
    )
    return coarse_histogram(values, counts, ties, max(a["shift"], b["shift"]))


def coarse_histogram(values: Floats, counts: Array, ties: Array, shift: int) -> ColumnSummary:
    if shift := max(shift, least_shift(values, MOST_CELLS)):
        starts = cell_starts(values, shift)
        (firsts,) = np.nonzero(np.append(True, starts[1:] != starts[:-1]))
        decimals = np.full(len(values), _DECIMALS[0] + 1)
        with np.errstate(over="ignore", invalid="ignore", under="ignore"):
            for places in _DECIMALS:
                decimals[values.round(places) == values] = places
        roundest = np.minimum.reduceat(decimals * len(values) + np.arange(len(values)), firsts) % len(values)
        values, counts, ties = values[roundest], np.add.reduceat(counts, firsts), ties[roundest]
    return {"values": values, "counts": counts, "ties": ties, "shift": shift}


def _cuts(counts: Array, n_bins: int) -> tuple[Array, Array]:
    """The cells that would fill a bin alone, and those that begin each equal share of the other rows."""
    order = np.argsort(-counts, kind="stable")[:n_bins]
    largest = counts[order]
    rows_left = counts.sum() - largest.cumsum() + largest
    fills_a_bin = largest * (n_bins - np.arange(len(order))) >= rows_left
    heavy = order[np.logical_and.accumulate(fills_a_bin)]
    light = counts.copy()
    light[heavy] = 0
    (cells,) = np.nonzero(light)
    shares = (light.cumsum() - light)[cells] * (n_bins - len(heavy)) // max(light.sum(), 1)
    return heavy, cells[1:][shares[1:] > shares[:-1]]


def bin_edges(found: ColumnSummary, n_bins: int) -> Floats:
    """The least value of each bin but the first. A value that many rows share is set apart on both sides."""
    values, counts, ties, shift = (found[key] for key in ("values", "counts", "ties", "shift"))
    heavy, cuts = _cuts(counts, n_bins)
    starts = cell_starts(values, shift)
    edges = values[cuts].tolist()
    for cell in heavy.tolist():
        is_tied = 2 * ties[cell] > counts[cell]
        if is_tied and ties[cell] < counts[cell]:
            edges += [values[cell], np.nextafter(values[cell], np.inf)]
        else:
            edges += [values[cell] if is_tied else starts[cell]] * (cell > 0)
            edges += starts[cell + 1 : cell + 2].tolist()
    return np.unique(np.array(edges, float))


def as_typed(values: Floats) -> Floats:
    """The shortest decimals that float32 rounds to the same, such as 0.1 for 0.10000000149."""
    with np.errstate(over="ignore", under="ignore"):
        return values.astype(np.float32).astype(str).astype(float)


@np.errstate(over="ignore", under="ignore")
def float32_edges(edges: Floats) -> Floats:
    """Moved so that a float32 and its decimal, as a record or a database gives it later, share a bin."""
    near, typed = edges.astype(np.float32).astype(float), as_typed(edges)
    is_after = edges == np.nextafter(near, np.inf)
    above = np.where(is_after, np.nextafter(np.maximum(near, typed), np.inf), edges)
    return np.where(edges == near, np.minimum(near, typed), above)


def knots(found: ColumnSummary, n_bins: int, low: float, high: float) -> Floats:
    """The ends, and between them quantiles and the values that many rows share."""
    inner = found["values"][np.concatenate(_cuts(found["counts"], n_bins))]
    return np.unique(np.concatenate([[low, high], inner])) + 0.0


def quantiles(found: ColumnSummary, shares: Any) -> Array:
    totals = found["counts"].cumsum()
    return np.array(found["values"][totals.searchsorted(np.multiply(shares, totals[-1]))])


def median(found: ColumnSummary) -> float:
    return float(quantiles(found, 0.5))
