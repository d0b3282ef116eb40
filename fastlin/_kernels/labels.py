"""Integer labels to class codes, without a sort."""

import numpy as np

from fastlin._kernels.jit import kernel
from fastlin._types import Integers

SMALL_LABELS = 62


@kernel
def small_codes(labels: Integers, codes: Integers) -> int:
    """codes = labels. Returns a bit for each label; bit ``SMALL_LABELS`` stands for all others."""
    seen = np.uint64(0)
    for i in range(len(labels)):
        codes[i] = np.int32(labels[i])  # The cast wraps with the JIT off too, where a store would raise.
        seen |= np.uint64(1) << min(np.uint64(labels[i]), np.uint64(SMALL_LABELS))
    return np.int64(seen)  # type: ignore[return-value]


@kernel
def offset_codes(labels: Integers, lowest: int, codes: Integers, present: Integers) -> None:
    """codes = labels - lowest; mark each code that occurs."""
    for i in range(len(labels)):
        code = labels[i] - lowest
        codes[i] = code
        present[code] = 1
