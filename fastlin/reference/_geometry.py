"""The hard-margin support vector machine, by exhaustion."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def maximum_margin_plane(X: Array, target: Array, penalize_intercept: bool = False) -> Array | None:
    """The (w, b) of least |w| with target * (X w + b) >= 1, or None. Tries every set of support vectors.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    target : ndarray of +1 and -1
    penalize_intercept : bool
    """
    G = target[:, None] * np.column_stack([X, np.ones(len(X))])
    width = G.shape[1]
    H = np.diag([1.0] * (width - 1) + [float(penalize_intercept)])
    feasible = []
    for size in range(1, width + 1):
        for support in combinations(G, size):
            A = np.array(support)
            conditions = np.block([[H, A.T], [A, np.zeros((size, size))]])
            plane = np.linalg.lstsq(conditions, np.r_[np.zeros(width), np.ones(size)], None)[0][:width]
            if (G @ plane >= 1 - 1e-9).all():
                feasible.append(plane)
    return min(feasible, key=lambda plane: plane @ H @ plane, default=None)
