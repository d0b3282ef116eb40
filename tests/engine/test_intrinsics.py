"""The functions that are written in LLVM's own terms. Run these first on a new kind of processor."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastlin
from fastlin._kernels import lanes
from fastlin._kernels.atomic import increment, poll, raise_to
from fastlin._kernels.four_rows import add_four, add_to_four, four_dots
from fastlin._kernels.matmul import LANES, add_product
from fastlin._kernels.prefetch import prefetch
from fastlin._runtime.threads import parallel_map


def whole_numbers(*shape, dtype=np.float32):
    """Their sums and products are exact, in any order."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


def test_threads_lose_no_count_and_each_round_has_one_winner():
    @numba.njit(nogil=True)
    def race(counters, n_rounds):
        wins = 0
        for number in range(n_rounds):
            increment(counters, 0)
            wins += raise_to(counters, 1, number + 1) == number
        return wins, poll(counters, 1)

    counters, n_rounds = np.zeros(2, np.int64), 200_000
    race(counters, 0)
    with fastlin.num_threads(3):
        wins, seen = zip(*parallel_map(lambda _: race(counters, n_rounds), range(3)), strict=True)
    assert (counters[0], sum(wins), set(seen)) == (3 * n_rounds, n_rounds, {n_rounds})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_product_covers_partial_tiles(dtype):
    A, B, C = (whole_numbers(*shape, dtype=dtype) for shape in [(13, 200), (200, 3 * LANES), (13, 3 * LANES)])
    expected = C + A @ B
    add_product(A, B, C, False)
    assert_array_equal(C, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lanes_add_a_multiple_in_the_precision_of_the_total(dtype):
    @numba.njit
    def add(totals, rows):
        prefetch(rows, 1 << 40)
        total = lanes.add_multiple(lanes.load(totals, 0), totals[0, 0], lanes.load(rows, 2))
        lanes.store(totals, 1, total)

    totals, rows = whole_numbers(2, LANES, dtype=dtype), whole_numbers(3, LANES)
    totals[0, 0] = 3
    add(totals, rows)
    assert_array_equal(totals[1], totals[0] + 3 * rows[2])


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_four_rows_at_once(dtype):
    @numba.njit
    def products(X, rows, v, factors, out):
        dots = four_dots(X, rows, v)
        add_to_four(out, rows, v, factors)
        add_four(X, rows, v, factors, 64)
        return dots

    X, v = whole_numbers(6, 2 * LANES, dtype=dtype), whole_numbers(2 * LANES)
    rows, factors, out = [5, 0, 3, 2], np.float32([2, -1, 4, 3]), np.zeros(X.shape, np.float32)
    summed = v.copy()
    assert_array_equal(products(X, tuple(rows), summed, tuple(factors), out), X[rows] @ v)
    assert_array_equal(out[rows], np.outer(factors, v))
    assert_array_equal(summed, v + factors @ X[rows])
