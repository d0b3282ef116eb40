import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

N = 600
# With sorted labels: empty partitions first, inside and last, one row alone, and several of one class.
HEIGHTS = (0, 90, 1, 0, 59, 150, 40, 60, 120, 80, 0)


def chunked(values, heights=HEIGHTS):
    return da.from_array(values, chunks=(heights, *values.shape[1:]), asarray=False)


def framed(values, heights=HEIGHTS):
    """A Dask data frame or series, whose partitions' lengths Dask does not know."""
    if isinstance(values, np.ndarray):
        values = pd.Series(values) if values.ndim == 1 else pd.DataFrame(values).add_prefix("x")
    starts = np.cumsum([0, *heights])
    pieces = [values.iloc[start:stop] for start, stop in zip(starts, starts[1:], strict=False)]
    return dd.from_map(lambda number: pieces[number], range(len(pieces)), meta=values.iloc[:0])


def sorted_rows(classes=2, d=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((N, d))
    y = (X @ rng.standard_normal((d, classes)) + 2 * rng.gumbel(size=(N, classes))).argmax(axis=1)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def weights():
    """All zero in one partition."""
    weight = np.random.default_rng(1).uniform(0.5, 2, N)
    weight[300:340] = 0
    return weight
