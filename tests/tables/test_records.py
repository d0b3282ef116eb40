"""One row as a dict gives what it gives in a table."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import fastlin
import fastlin as F
from tests.tables.support import dense, mixed_table

TABLE, NEW = (mixed_table(seed=seed).drop(columns="note").assign(empty=None) for seed in (0, 1))
CROSSES = [("city", "member"), ("income", "size"), ("user", "empty"), ("age", "size")]
CROSSES += [(f"seen:{part}", "size") for part in ("date", "month", "day", "weekday", "hour")]


@pytest.mark.parametrize(
    "settings",
    [
        {"sparse": False},
        {"bases": "bins", "crosses": CROSSES, "min_count": 1},
        {"bases": "steps", "non_negative": True, "drop_reference": True},
        {"bases": "ramps", "kinds": {"age": "category", "member": "category"}, "crosses": CROSSES},
        {"bases": "splines", "max_categories": 20, "sparse": True},
    ],
)
def test_plain_records_take_the_short_route_to_the_same_row(settings):
    encoder = F.TableEncoder(**settings).fit(TABLE)
    table = encoder.transform(NEW)
    for record, expected in zip(pl.from_pandas(NEW).to_dicts(), dense(table), strict=True):
        spelt = record | {name: record[name] and record[name].isoformat() for name in ("seen", "born")}
        for row in record, spelt:
            assert encoder._encoding().records.entries(row) is not None
            found = encoder.transform(row)
            assert (type(found), found.dtype) == (type(table), table.dtype)
            assert_allclose(dense(found)[0], expected, rtol=0, atol=1e-15)
    if encoder.sparse_:
        found.check_format()
        assert found.has_canonical_format


def test_other_cells_are_read_or_refused_as_in_a_table():
    encoder = F.TableEncoder(crosses=CROSSES).fit(TABLE)
    record = TABLE.dropna(subset=TABLE.columns[:-1]).iloc[0].to_dict()
    for change in (
        {},
        {"seen": pd.NaT},
        {"age": pd.NA},
        {"age": np.int8(3)},
        {"member": "true"},
        {"city": " oslo"},
    ):
        assert_allclose(
            *(dense(encoder.transform(X)) for X in (record | change, [record | change])), 0, 1e-15
        )
    for change, message in [
        ({"income": np.inf}, "inf in column 'income'"),
        ({"age": "old"}, "'age' holds string values"),
        ({"city": 3}, "'city' holds number values"),
        ({"seen": dt.datetime(2021, 1, 1)}, "'seen' holds datetime values"),
    ]:
        with pytest.raises(ValueError, match=message):
            encoder.transform(record | change)
    with pytest.raises(ValueError, match="lacks the column 'age'"):
        encoder.transform({name: cell for name, cell in record.items() if name != "age"})


def test_a_model_takes_one_sparse_row_as_it_does_many():
    rows = sp.csr_array(np.random.default_rng(0).poisson(0.5, (30, 8)).astype(float))
    model = fastlin.LogisticRegression().fit(rows, np.arange(30) % 3)
    alone = [model.predict_proba(rows[[i]]) for i in range(30)]
    np.testing.assert_allclose(np.vstack(alone), model.predict_proba(rows), rtol=1e-13)
    row = sp.csr_array(np.ones((1, 8)))
    for index in (8, -1):
        row.indices[3] = index
        with pytest.raises(ValueError, match="malformed"):
            model.predict(row)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(sp.csr_array(np.full((1, 8), np.nan)))
