"""The innermost loops of small fits as NumPy expressions, which the interpreter runs in their place.

Each has the parameters and the effect of the function that it stands for.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import cho_solve

from fastlin._types import Array, Floats, Integers


def _row_axpy(X: Array, i: int, a: float, w: Floats) -> None:
    w[: X.shape[1]] += a * X[i]


def _logistic_slopes(z: Floats, y: Array, weight: Floats) -> float:
    z, weight = z[: len(y)], weight[: len(y)]
    positive, size = z > 0, abs(z)
    against, e = np.where(positive, 1.0 - y, y), np.exp(-size)
    z[:] = np.where(positive, weight, -weight) * (against - e / (1 + e))
    return float(weight @ (np.log1p(e) + against * size))


def _logistic_curvatures(z: Floats, out: Floats) -> None:
    e = np.exp(-abs(z))
    out[: len(z)] = e / (1 + e) ** 2


def _transpose(X: Array, is_centred: bool, mean: Floats, A: Floats) -> None:
    d = X.shape[1]
    mean[:d] = X.mean(axis=0) if is_centred else 0
    A[:d], A[d] = (X - mean[:d]).T, 1


def _products(A: Floats, curvature: Floats, scaled: Floats, out: Floats) -> None:
    np.copyto(out, A * curvature @ A.T, where=np.tri(len(A), dtype=bool))


def _factorise(H: Floats, least_pivot: float) -> bool:
    try:
        factor = np.linalg.cholesky(H)
    except np.linalg.LinAlgError:
        return False
    is_sound = np.all(factor.diagonal() ** 2 > least_pivot * H.diagonal())
    np.copyto(H, factor, where=np.tri(len(H), dtype=bool))
    np.fill_diagonal(H, 1 / factor.diagonal())
    return bool(is_sound)


def _solve(H: Floats, x: Floats) -> None:
    x[:] = cho_solve((np.tril(H, -1) + np.diag(1 / H.diagonal()), True), x)


def _cross_cells(codes: Array, sizes: Integers, factors: Integers, cells: Array) -> int:
    (a, b, c), (size_a, size_b, size_c) = codes[factors].astype(np.int64), sizes[factors]
    keys, count = (a * size_b + b) * size_c + c, size_a * size_b * size_c
    if count > len(cells):
        _, first_rows, ranks = np.unique(keys, return_index=True, return_inverse=True)
        keys, count = first_rows.argsort().argsort()[ranks], len(first_rows)
    cells[:] = keys
    return count


def _add_by_cell(cells: Array, is_held: Array, slopes: Array, sums: Array) -> None:
    places = 2 * cells + is_held
    for k in range(slopes.shape[1]):
        sums[:, :, k] += np.bincount(places, slopes[:, k], 2 * len(sums)).reshape(-1, 2)


def _add_gains(sums: Array, strengths: Floats, gains: Floats) -> None:
    K = sums.shape[2] // 2
    residuals, curvatures = sums[:, :, :K].swapaxes(0, 1), sums[:, :, K:].swapaxes(0, 1)
    on_both_sides = (curvatures > 0).all(axis=0)
    residual, held_residual = residuals[:, on_both_sides]
    curvature, held_curvature = curvatures[:, on_both_sides]
    steps = residual / (curvature + strengths[:, None])
    gains += steps @ held_residual - steps**2 @ held_curvature / 2


# By module and name. For a primitive of ``by_storage``, this stands for the dense body.
VECTORISED: dict[str, Callable[..., Any]] = {
    "cells.add_by_cell": _add_by_cell,
    "cells.add_gains": _add_gains,
    "cells.cross_cells": _cross_cells,
    "elementary.exp_nonpositive": math.exp,
    "elementary.log1p_nonnegative": math.log1p,
    "losses._logistic_curvatures": _logistic_curvatures,
    "losses._logistic_slopes": _logistic_slopes,
    "rows.row_axpy": _row_axpy,
    "rows.row_dot": lambda X, i, w: X[i] @ w[: X.shape[1]],
    "small_newton._factorise": _factorise,
    "small_newton._products": _products,
    "small_newton._solve": _solve,
    "small_newton._transpose": _transpose,
}
