import numpy as np
from numpy.typing import NDArray

NO_QUERY: int
SPARE_BYTES: int

def count(text: bytearray, start: int, stop: int) -> tuple[int, int]: ...
def parse(
    text: bytearray,
    start: int,
    stop: int,
    least_index: int,
    greatest_index: int,
    largest_value: float,
    needs_label: bool,
    labels: NDArray[np.float64] | None = None,
    queries: NDArray[np.int64] | None = None,
    lengths: NDArray[np.int32] | None = None,
    indices: NDArray[np.int32] | None = None,
    values: NDArray[np.float64] | None = None,
) -> tuple[int, int, int, bool, int, int, str | None, int, int]: ...
