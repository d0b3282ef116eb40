"""Linear programs about the system B z > 0: which rows can hold, and a solution with few terms."""

from bisect import bisect_left
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlin._runtime.interrupts import interruptible_if_large
from fastlin._types import Array, Floats

# A smaller share of the largest term is the solver's rounding.
_LEAST_SHARE = 1e-9


def _minimise(cost: Floats, A: Any, limit: Floats, lower: Floats, upper: Floats) -> Floats | None:
    """Subject to A x <= limit. None if there is no solution."""
    from scipy.optimize import linprog  # Slow to import, and seldom needed.

    found = linprog(cost, sp.csr_array(A), limit, bounds=np.column_stack([lower, upper]))
    return found.x if found.success else None


@interruptible_if_large
def forced_zeros(B: Floats, tolerance: float) -> Array:
    """The rows in which B z is 0, to within ``tolerance`` times the size of z, for every z with B z >= 0.

    Maximises the sum of t subject to t <= B z and 0 <= t <= 1. Scaling z up brings every other t to 1.
    """
    n, m = B.shape
    A = sp.hstack([sp.csr_array(-B), sp.identity(n)])
    free, ones = np.full(m, 1 / tolerance), np.ones(n)
    x = _minimise(np.r_[np.zeros(m), -ones], A, 0 * ones, np.r_[-free, 0 * ones], np.r_[free, ones])
    return np.ones(n, bool) if x is None else x[m:] < 0.5


@interruptible_if_large
def sparse_solution(B: Floats, T: Floats) -> Floats | None:
    """A z with B z >= 1 for which T z has few entries other than 0; None if there is no such z.

    Minimises the L1 norm of T z, and then keeps as few of its largest entries as will do.
    """
    (n, m), terms = B.shape, sp.csr_array(T[T.any(axis=1)])
    p = terms.shape[0]
    A = sp.bmat([[sp.csr_array(-B), None], [terms, -sp.identity(p)], [-terms, -sp.identity(p)]])
    cost, limit = np.r_[np.zeros(m), np.ones(p)], np.r_[-np.ones(n), np.zeros(2 * p)]

    def using(kept: Array) -> Floats | None:
        upper = np.r_[np.full(m, np.inf), np.zeros(p)]
        upper[m + kept] = np.inf
        return _minimise(cost, A, limit, np.r_[np.full(m, -np.inf), np.zeros(p)], upper)

    if (x := using(np.arange(p))) is None:
        return None
    sizes = x[m:]
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > _LEAST_SHARE * sizes.max(initial=0))]
    solutions = {len(order): x}

    def will_do(count: int) -> bool:
        if (found := using(order[:count])) is not None:
            solutions[count] = found
        return found is not None

    return solutions[bisect_left(range(len(order)), True, key=will_do)][:m]
