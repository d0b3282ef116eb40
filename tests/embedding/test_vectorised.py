"""Each NumPy expression that the interpreter uses does what the compiled loop does."""

from copy import deepcopy
from importlib import import_module

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin._kernels.vectorised import VECTORISED

rng = np.random.default_rng(0)
X, z, y, weight = rng.normal(size=(9, 3)), 30 * rng.normal(size=9), np.arange(9) % 2, rng.random(9)
CODES, SIZES = rng.integers(0, 3, (4, 40)).astype(np.int32), np.array([3, 3, 3, 90])
SUMS = rng.random((6, 2, 4)) * (rng.random((6, 2, 4)) < 0.8)

ARGUMENTS = {
    "cells.add_by_cell": [(CODES[0], CODES[1].astype(np.uint8) % 2, rng.random((40, 4)), SUMS)],
    "cells.add_gains": [(SUMS, np.array([0.5, 4.0]), np.ones(2))],
    "cells.cross_cells": [(CODES, SIZES, np.array([0, 2, c]), np.zeros(40, np.int32)) for c in (1, 3)],
    "elementary.exp_nonpositive": [(-3.5,)],
    "elementary.log1p_nonnegative": [(1e-12,)],
    "losses._logistic_curvatures": [(z, np.zeros(12))],
    "losses._logistic_slopes": [(z, y[:7], weight)],
    "rows.row_axpy": [(X, 2, 0.5, z)],
    "rows.row_dot": [(X, 2, z)],
    "small_newton._factorise": [(X.T @ X, 1e-10), (np.array([[1, 0], [1, 1 + 1e-12]]), 1e-10)],
    "small_newton._products": [(X.T.copy(), weight, np.zeros(9), np.ones((3, 3)))],
    "small_newton._solve": [(rng.random((3, 3)), z[:3])],
    "small_newton._transpose": [(X, centred, np.ones(4), np.zeros((4, 9))) for centred in (True, False)],
}
SCRATCH = {"small_newton._products": 2}


@pytest.mark.parametrize("name", VECTORISED)
def test_it_returns_and_writes_the_same(name):
    module, function = name.split(".")
    loop = getattr(import_module(f"fastlin._kernels.{module}"), function)
    compiled = numba.njit(lambda *arguments: loop(*arguments))
    for arguments in ARGUMENTS[name]:
        ours, expected = deepcopy(arguments), deepcopy(arguments)
        result = compiled(*expected)
        assert_allclose(VECTORISED[name](*ours) or 0, result or 0, rtol=1e-12)
        if result is not False:  # A factorisation that fails leaves its matrix half done.
            for position in set(range(len(ours))) - {SCRATCH.get(name)}:
                assert_allclose(ours[position], expected[position], rtol=1e-12)
