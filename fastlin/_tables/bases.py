"""Basis functions of a number: their plan, their names and their values.

Steps and ramps never fall, so weights of at least 0 give an effect that never falls. An L2 penalty on them
is one on the differences between neighbouring bins, which smooths the effect.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from fastlin._tables.histograms import bin_edges, float32_edges, knots, median
from fastlin._tables.moments import ColumnSummary
from fastlin._types import Floats

BASES = ("bins", "steps", "ramps", "splines")
DEGREE = 3

Basis = dict[str, Any]


def make_basis(found: ColumnSummary, shape: str, n_bins: int) -> Basis | None:
    """``points`` are the edges of bins and steps, and the knots of ramps and splines."""
    counted = found["histogram"]
    if len(counted["values"]) <= 2:  # The number itself can have any effect on two values.
        return None
    is_binned = shape in ("bins", "steps")
    points = bin_edges(counted, n_bins) if is_binned else knots(counted, n_bins, found["min"], found["max"])
    if is_binned and found.get("is_float32"):
        points = float32_edges(points)
    return {"shape": shape, "points": points, "fill": median(counted)}


def basis_width(basis: Basis) -> int:
    return len(basis["points"]) + {"bins": 1, "steps": 0, "ramps": -1, "splines": DEGREE - 1}[basis["shape"]]


def values_per_row(basis: Basis) -> float:
    return {"bins": 1, "splines": DEGREE + 1}.get(basis["shape"], basis_width(basis) / 2)


def basis_names(name: str, basis: Basis) -> list[str]:
    points = basis["points"].tolist()
    if basis["shape"] == "bins":
        return bin_names(name, points)
    if basis["shape"] == "steps":
        return [_from(name, edge) for edge in points]
    points, reach = (points, 1) if basis["shape"] == "ramps" else (padded_knots(points), DEGREE + 1)
    spans = zip(points, points[reach:], strict=False)
    return [f"{name}:{basis['shape'][:-1]}({number_text(low)}, {number_text(high)})" for low, high in spans]


def bin_names(name: str, edges: list[float]) -> list[str]:
    if not edges:
        return [f"{name}:any"]
    names = [_until(name, edges[0])]
    for low, high in pairwise(edges):
        bound, is_open = lower_bound(low)
        between = f"{number_text(bound)}{'<' if is_open else '<='}{_until(name, high)}"
        names.append(f"{name}={number_text(low)}" if high == math.nextafter(low, math.inf) else between)
    return [*names, _from(name, edges[-1])]


def _from(name: str, edge: float) -> str:
    bound, is_open = lower_bound(edge)
    return f"{name}{'>' if is_open else '>='}{number_text(bound)}"


def _until(name: str, edge: float) -> str:
    bound, is_open = lower_bound(edge)
    return f"{name}{'<=' if is_open else '<'}{number_text(bound)}"


def lower_bound(edge: float) -> tuple[float, bool]:
    """x >= 5.000000000000001 reads better as x > 5. Returns the number, and whether the bound is open."""
    below = math.nextafter(edge, -math.inf)
    return (below, True) if len(number_text(below)) + 3 < len(number_text(edge)) else (edge, False)


def number_text(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def padded_knots(points: list[float]) -> list[float]:
    return points[:1] * DEGREE + points + points[-1:] * DEGREE


def spline_values(x: Any, interval: Any, padded: Any) -> list[Any]:
    """The B-splines ``interval`` to ``interval + 3``, which alone are not 0 at x (Cox and de Boor).

    x is a float and the padded knots are a list, or both are arrays.
    """
    values = [1.0]
    for degree in range(1, DEGREE + 1):
        carried, raised = 0.0, []
        for j, value in enumerate(values):
            low, high = padded[interval + (DEGREE + 1 + j - degree)], padded[interval + (DEGREE + 1 + j)]
            share = (x - low) / (high - low)
            raised.append(carried + value * (1 - share))
            carried = value * share
        values = [*raised, carried]
    return values


def curves(basis: Basis, x: Floats) -> Floats:
    """Ramps or splines, one to a row. Both are level beyond the first and the last knot."""
    points = basis["points"]
    if basis["shape"] == "ramps":
        table = np.clip(x, points[:-1, None], points[1:, None])
        table -= points[:-1, None]
        table /= np.diff(points)[:, None]
        return table
    x = x.clip(points[0], points[-1])
    interval = points[1:-1].searchsorted(x, "right")
    table, rows = np.zeros((basis_width(basis), len(x))), np.arange(len(x))
    for j, values in enumerate(spline_values(x, interval, np.array(padded_knots(points.tolist())))):
        table[interval + j, rows] = values
    return table
