"""Integer labels to class codes, without a sort."""

from fastlin._kernels.jit import kernel
from fastlin._types import Integers


@kernel
def offset_codes(labels: Integers, lowest: int, codes: Integers, present: Integers) -> None:
    """codes = labels - lowest; mark each code that occurs."""
    for i in range(len(labels)):
        code = labels[i] - lowest
        codes[i] = code
        present[code] = 1
