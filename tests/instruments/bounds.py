"""``./run test --bounds``: the suite with every array index in the kernels checked."""

import os
import subprocess
import sys

# One overrun in a kernel, and one in a primitive that is inlined. Each stays inside a larger array.
OVERRUNS = """
import numpy as np, pytest
from fastlin._kernels import labels, rows
with pytest.raises(IndexError):
    labels.offset_codes(np.array([7, 5]), 5, np.zeros(9, np.int32)[:1], np.zeros(3, np.int32))
with pytest.raises(IndexError):
    rows.scaled_norms(np.ones((1, 4)), np.ones(4), np.ones(9)[:3], np.ones(1))
"""


def main(arguments):
    # The setting is part of the kernel cache's key, so checked and plain code never mix.
    os.environ["NUMBA_BOUNDSCHECK"] = "1"
    if subprocess.call([sys.executable, "-c", OVERRUNS]):
        sys.exit("A deliberate overrun went unnoticed, so a pass would prove nothing.")
    return subprocess.call([sys.executable, "-m", "pytest", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
