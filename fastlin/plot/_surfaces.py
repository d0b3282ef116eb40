"""The boundaries between the regions of any classifier of three columns, as quadrilaterals (surface nets)."""

from collections.abc import Callable

import numpy as np

from fastlin._types import Floats, Integers

_BISECTIONS = 12


def boundary_quads(
    classify: Callable[[Floats], Integers], nodes: Floats, codes: Integers
) -> tuple[Floats, Integers]:
    """Corners of shape (quads, 4, 3), and the two regions that each quad parts, in ascending order.

    ``nodes`` is a grid of shape (n, n, n, 3), and ``codes`` its regions. Each crossed cell gets one
    corner, at the mean of the crossings on its edges; each crossed edge joins its four cells' corners.
    """
    steps = np.eye(3, dtype=np.intp)
    starts = [np.argwhere(np.diff(codes, axis=axis) != 0) for axis in range(3)]
    start, axis = np.concatenate(starts), np.repeat(np.arange(3), [len(s) for s in starts])
    if not len(start):
        return np.empty((0, 4, 3)), np.empty((0, 2), np.intp)
    first, last = tuple(start.T), tuple((start + steps[axis]).T)
    inside, outside = nodes[first], nodes[last]
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        is_inside = (classify(middle) == codes[first])[:, None]
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)

    # A layer of cells beyond the grid sees only crossings on its faces, which gives the surface a clean rim.
    u, v = steps[(axis + 1) % 3], steps[(axis + 2) % 3]
    cells = np.stack([start + 1, start + 1 - u, start + 1 - u - v, start + 1 - v])
    numbers = np.ravel_multi_index(tuple(cells.T), np.add(codes.shape, 1))
    corner = np.unique(numbers, return_inverse=True)[1].reshape(-1, 4)
    sums = np.zeros((corner.max() + 1, 3))
    np.add.at(sums, corner, ((inside + outside) / 2)[:, None])
    corners = sums / np.bincount(corner.ravel())[:, None]
    return corners[corner], np.sort(np.column_stack([codes[first], codes[last]]))
