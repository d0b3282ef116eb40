"""A table with every kind of column, and comparisons of encoders."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse as sp

from fastlin import TableEncoder

LIBRARIES = {
    "pandas": lambda table: table,
    "pandas-nullable": lambda table: table.convert_dtypes(),
    "pandas-arrow": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-object": lambda table: table.astype(object),
    "polars": pl.from_pandas,
    "arrow": lambda table: pa.concat_tables([pa.table(table)[:7], pa.table(table)[7:]]),
}


def mixed_table(n=600, seed=0):
    rng = np.random.default_rng(seed)
    words = np.array([f"w{k}" for k in range(300)])
    moments = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 500 * 86_400, n), unit="s")
    table = pd.DataFrame(
        {
            "income": 1e9 + rng.standard_normal(n),
            "age": pd.array(rng.integers(18, 90, n), "Int64"),
            "member": pd.array(rng.random(n) < 0.3, "boolean"),
            "city": rng.choice(["Oslo", "北京", "Lima", *words[:10]], n, p=[0.5, 0.3, 0.17, *[0.003] * 10]),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n), ["S", "M", "L", "unused"]),
            "user": [f"u{k}" for k in rng.zipf(1.3, n)],
            "note": [" ".join(rng.choice(words, 4)) for _ in range(n)],
            "seen": moments.tz_localize("UTC").tz_convert("America/New_York"),
            "born": moments.normalize(),
            "wait": pd.to_timedelta(rng.integers(0, 10**9, n), unit="ms"),
        }
    )
    gaps = rng.random(table.shape) < 0.05
    gaps[:40] = True
    return table.mask(gaps)


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def encoded(table, new=None, **parameters):
    """The output as a frame, from an encoder fitted on ``table``. Either may be a dict of columns."""
    table, new = (pd.DataFrame(t) if isinstance(t, dict) else t for t in (table, new))
    encoder = TableEncoder(**parameters).fit(table)
    values = dense(encoder.transform(table if new is None else new))
    return pd.DataFrame(values, columns=encoder.get_feature_names_out())


def assert_same(found, expected, table):
    assert (found.kinds_, found.sparse_, found.dtype_) == (expected.kinds_, expected.sparse_, expected.dtype_)
    assert found.get_feature_names_out().tolist() == expected.get_feature_names_out().tolist()
    np.testing.assert_allclose(dense(found.transform(table)), dense(expected.transform(table)), 0, 1e-12)
