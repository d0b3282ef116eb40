"""Keeps Arrow's readers within fastlin's number of threads.

A reader takes either one thread or all of Arrow's pool, whose size belongs to the whole process. So where
that pool is too large, we divide the work ourselves among readers of one thread each.
"""

import pyarrow as pa

from fastlin._runtime.threads import get_num_threads


def arrow_pool_fits() -> bool:
    """The value for a reader's ``use_threads``."""
    return 1 < pa.cpu_count() <= get_num_threads()


def reader_count(n_pieces: int) -> int:
    """How many readers should share the work, if it can be cut into so many pieces."""
    return 1 if arrow_pool_fits() else max(min(get_num_threads(), n_pieces), 1)
