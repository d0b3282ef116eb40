"""Data, input forms and measures that many tests share."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import sklearn

SKLEARN = tuple(map(int, sklearn.__version__.split(".")[:2]))


def needs_sklearn(*version):
    """For a comparison with something that older versions lack."""
    return pytest.mark.skipif(version > SKLEARN, reason="needs scikit-learn {}.{}".format(*version))


def classification(n=120, d=5, classes=2, seed=0, density=0.6):
    """Overlapping classes on values that float32 holds exactly, so that every form is the same data."""
    rng = np.random.default_rng(seed)
    X = np.round(8 * rng.standard_normal((n, d))) / 8 * (rng.random((n, d)) < density)
    scores = X @ rng.standard_normal((d, classes)) * (2 / np.sqrt(d))
    return X, (scores + rng.gumbel(size=(n, classes))).argmax(axis=1)


def _read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def _wide_indices(X):
    X = sp.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def _repeated_entries(X):
    """Each entry stored twice, as halves, with the columns out of order."""
    doubled = sp.csr_array(np.hstack([X, X]) / 2)
    return sp.csr_array((doubled.data, doubled.indices % X.shape[1], doubled.indptr), shape=X.shape)


def _columns(X):
    return {f"x{j}": X[:, j].copy() for j in range(X.shape[1])}


def _chunked_arrow(X):
    table = pa.table(_columns(X))
    return pa.concat_tables([table[: len(X) // 3], table[len(X) // 3 :]])


# Each takes a float64 array and holds the same numbers.
FORMS = {
    "float64": np.array,
    "float32": lambda X: X.astype(np.float32),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": _read_only,
    "list": np.ndarray.tolist,
    "csr": sp.csr_matrix,
    "csr-int64": _wide_indices,
    "csr-repeats": _repeated_entries,
    "csc": sp.csc_array,
    "pandas": lambda X: pd.DataFrame(_columns(X)),
    "polars": lambda X: pl.DataFrame(_columns(X)),
    "arrow": _chunked_arrow,
}


def col(values):
    return np.array(values, dtype=float)[:, None]


def blobs(sizes, d=2):
    """Overlapping classes; RandomState's stream is frozen, so the data is fixed."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.RandomState(11).normal(size=(len(y), d))
    X[np.arange(len(y)), y % d] += 0.7 * (1 + y)
    return X, y


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)


def plane(model):
    return np.column_stack([model.coef_, model.intercept_])


def peak_bytes(call):
    call()  # Compiling allocates too.
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
