"""The same encoder, whichever library holds the rows and however they are cut."""

import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import fastlin
from fastlin import Dataset, TableEncoder
from tests.tables.support import LIBRARIES, assert_same, dense, encoded, mixed_table

TABLE = mixed_table()
# Low enough that "user" and "note" outgrow their levels, and "user" its ids, only as batches merge.
LIMIT = {"max_categories": 100, "n_buckets": 16}
WHOLE = TableEncoder(**LIMIT).fit(TABLE)


def batches(seed):
    """The first has nothing but gaps, some are empty, and each is in a library of its own."""
    rng = np.random.default_rng(seed)
    cuts = [0, 0, 40, 41, 41, *np.sort(rng.integers(41, len(TABLE), 8)), len(TABLE)]
    parts = [TABLE[start:stop] for start, stop in zip(cuts[:-1], cuts[1:], strict=True)]
    parts = [list(LIBRARIES.values())[rng.integers(len(LIBRARIES))](part) for part in parts]
    return [parts[k] for k in rng.permutation(len(parts))] if seed else parts


def test_the_table_has_every_method():
    assert [plan["method"] for plan in WHOLE.plans_.values()] == [
        *["scale"] * 3, "one-hot", "one-hot", "hash", "tokens", *["scale"] * 3
    ]  # fmt: skip


@pytest.mark.parametrize("library", LIBRARIES)
def test_libraries_agree(library):
    convert, expected = LIBRARIES[library], dense(WHOLE.transform(TABLE))
    assert_array_equal(dense(TableEncoder(**LIMIT).fit_transform(convert(TABLE))), expected)
    for rows in (slice(0, 0), slice(0, 1), slice(50, 51), slice(35, 60)):
        assert_array_equal(dense(WHOLE.transform(convert(TABLE[rows]))), expected[rows])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_any_split_and_order_give_the_same_encoder(seed):
    parts = batches(seed)
    assert_same(TableEncoder(**LIMIT).fit(Dataset.from_batches(lambda: parts)), WHOLE, TABLE)
    stepped = TableEncoder(**LIMIT)
    for part in parts:
        stepped.partial_fit(part)
    assert_same(stepped, WHOLE, TABLE)
    tree = [TableEncoder(**LIMIT).partial_fit(part) for part in parts]
    while len(tree) > 1:
        tree = [*tree[2:], tree[1].merge(tree[0])]
    assert_same(tree[0], WHOLE, TABLE)


def test_merge_leaves_the_other_alone():
    other = TableEncoder(**LIMIT).fit(TABLE)
    TableEncoder(**LIMIT).merge(other).merge(other).partial_fit(TABLE[50:90])
    assert_same(other, WHOLE, TABLE)


def test_a_failed_batch_changes_nothing():
    encoder = TableEncoder(**LIMIT).fit(TABLE)
    for bad, message in [
        (TABLE.assign(wait="long"), "'wait' holds duration values in some rows and string"),
        (TABLE.assign(wait=np.inf), "inf in column 'wait'"),
        (TABLE.drop(columns="wait"), "lacks the column 'wait'"),
    ]:
        with pytest.raises(ValueError, match=message):
            encoder.partial_fit(bad)
    with pytest.raises(ValueError, match="max_categories, 100 and 1000"):
        encoder.merge(TableEncoder(n_buckets=16).fit(TABLE))
    with pytest.raises(ValueError, match="'age' is in some batches"):
        encoder.merge(TableEncoder(drop=["age"], **LIMIT).fit(TABLE))
    with pytest.raises(ValueError, match="no rows"):
        encoder.fit(Dataset.from_batches(list))
    assert_same(encoder, WHOLE, TABLE)


def test_numbers_that_turn_into_strings_need_an_override():
    parts = [pd.DataFrame({"c": [1, 2]}), pd.DataFrame({"c": ["2", "x"]})]
    with pytest.raises(ValueError, match="kinds={'c': 'category'}"):
        TableEncoder().fit(Dataset.from_batches(lambda: parts))
    encoder = TableEncoder({"c": "category"}).fit(Dataset.from_batches(lambda: parts))
    assert encoder.statistics_["c"]["levels"] == {"1": 1, "2": 2, "x": 1}


@pytest.mark.parametrize("nulls", ["mask", "encode"])
def test_arrow_chunks_with_their_own_dictionaries(nulls):
    chunks = [pa.array(cells).dictionary_encode(nulls) for cells in (["b", None], ["a", "b"])]
    assert_array_equal(encoded(pa.table({"c": pa.chunked_array(chunks)})), np.eye(3)[[1, 2, 0, 1]])


def test_a_dataset_is_transformed_lazily_by_the_encoder_of_that_moment():
    reads = []

    def read():
        reads.append(1)
        return [(TABLE[:0], np.zeros(0)), (TABLE, np.arange(len(TABLE)))]

    encoder = TableEncoder(**LIMIT)
    lazy = encoder.fit_transform(Dataset.from_batches(read))
    encoder.fit(TABLE[["age"]])
    assert len(reads) == 1
    *_, last = lazy.batches()
    assert_array_equal(dense(last.X), dense(WHOLE.transform(TABLE)))
    assert_array_equal(last.y, np.arange(len(TABLE)))


@pytest.mark.parametrize("sparse", [False, True])
def test_dask(sparse):
    frame, whole = dd.from_pandas(TABLE, npartitions=15), TableEncoder(sparse=sparse, **LIMIT).fit(TABLE)
    encoder = TableEncoder(sparse=sparse, **LIMIT).fit(frame)
    assert_same(encoder, whole, TABLE)
    lazy = whole.transform(frame)
    assert isinstance(lazy, da.Array)
    rows = lazy.compute()
    assert sp.issparse(rows) == sparse
    assert_array_equal(dense(rows), dense(whole.transform(TABLE)))
    with pytest.raises(ValueError, match="lacks the column 'age'"):
        whole.transform(frame.drop(columns="age"))


@pytest.mark.parametrize("sparse", [False, True])
def test_many_rows_on_threads(sparse):
    encoder = TableEncoder(
        sparse=sparse, drop=["note", "user"], bases="ramps", crosses=[("age", "size")]
    ).fit(TABLE)
    rows = np.random.default_rng(0).integers(len(TABLE), size=40_000)
    with fastlin.num_threads(2):
        found = encoder.transform(TABLE.iloc[rows])
    assert_array_equal(dense(found), dense(encoder.transform(TABLE))[rows])


@pytest.mark.slow
def test_pandas_and_polars_need_no_pyarrow():
    script = """
import datetime as dt, sys
sys.modules["pyarrow"] = None
import pandas as pd, polars as pl
from fastlin import TableEncoder
when = dt.datetime(2020, 1, 1, tzinfo=dt.UTC)
cells = {"c": ["a", "b", None], "n": [1, 2, None], "b": [True, False, None], "t": [when, when, None]}
cells = {name: values * 50 for name, values in cells.items()}
first, second = (TableEncoder().fit_transform(frame(cells)) for frame in (pd.DataFrame, pl.DataFrame))
assert first.shape == (150, 9) and (first == second).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=100)
