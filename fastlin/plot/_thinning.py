"""The few points of a long curve that decide how it looks."""

from itertools import pairwise

import numpy as np

from fastlin._types import Floats

_COLUMNS = 4_096
# More cuts, by the number of points from either end, keep a logarithmic or magnified axis true.
_END_CUTS = 512
_MOST_UNTHINNED = 20_000


def thin(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The first, last, lowest and highest point in each column narrower than a pixel; x must ascend.

    A line through them covers the same pixels as the whole curve, however that zigzags.
    """
    n = len(x)
    if n <= _MOST_UNTHINNED:
        return x, y
    from_end = np.geomspace(1, n, _END_CUTS).astype(np.intp)
    shares = np.linspace(0, 1, _COLUMNS + 1)
    even = np.searchsorted(x, x[0] * (1 - shares) + x[-1] * shares)
    cuts = np.unique(np.concatenate([even, from_end, n - from_end, [0, n]])).tolist()
    kept = [(a, a + y[a:b].argmin(), a + y[a:b].argmax(), b - 1) for a, b in pairwise(cuts)]
    rows = np.unique(kept)
    return x[rows], y[rows]
