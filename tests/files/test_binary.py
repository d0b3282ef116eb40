"""Parquet and .npy."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

import fastlin
from tests.files.support import gather, overrides, read


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("fastlin.io._readers.parquet.BATCH_BYTES", 1024)
    monkeypatch.setattr("fastlin.io._readers.npy.BATCH_BYTES", 1024)


def save(folder, columns, name="data.parquet", **options):
    parquet.write_table(pa.table(columns), folder / name, **options)
    return folder / name


def test_parquet_keeps_values_and_float32(tmp_path, small_batches):
    x, labels = np.arange(500, dtype=np.float32) / 3, np.arange(500) % 3
    path = save(tmp_path, {"y": labels, "x": x, "w": labels + 1}, row_group_size=170)
    dataset = fastlin.scan(path, target=0, weight="w")
    X, y, weight = gather(dataset)
    assert X.schema == pa.schema({"x": pa.float32()}) and X["x"].num_chunks > 5
    assert_array_equal(X["x"], x)
    assert_array_equal(y, labels, strict=True)
    assert_array_equal(weight, labels + 1.0, strict=True)
    assert gather(fastlin.scan(path, target=0, weight="w", **overrides(dataset)))[0] == X


def test_parquet_types_that_need_converting(tmp_path):
    columns = {
        "kind": pa.array(["a", None]).dictionary_encode(),
        "price": [Decimal("0.30"), None],
        "v": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
        "gappy": [None, [5.0]],
        "nothing": [None, None],
        "y": pa.array(["no", "yes"], pa.large_string()),
    }
    X, y, _ = gather(fastlin.scan(save(tmp_path, columns), target="y"))
    assert X.to_pydict() == {
        "kind": ["a", None],
        "price": [0.3, None],
        "v[0]": [1, 3],
        "v[1]": [2, 4],
        "gappy[0]": [None, 5],
        "nothing": [None, None],
    }
    assert X["v[0]"].type == pa.float32() and y.tolist() == ["no", "yes"]


def test_parquet_takes_types(tmp_path):
    path = save(tmp_path, {"a": [1, 2], "b": ["1.5", "NA"], "c": ["2024-01-31", None], "d": ["1", "x"]})
    table = read(path, types={"a": "text", "b": "number", "c": "date"}, columns=["a", "b", "c"])
    assert table == {"a": ["1", "2"], "b": [1.5, None], "c": [datetime(2024, 1, 31), None]}
    with pytest.raises(ValueError, match="row 1, column 'd': 'x' is not a number"):
        read(path, types={"d": "number"})


@pytest.mark.parametrize("name", [None, "id"])
def test_a_pandas_index_is_no_feature(tmp_path, name):
    pd.DataFrame({"x": [1.0, 2, 3], "y": [0, 1, 0]}, pd.Index([7, 3, 4], name=name)).to_parquet(
        tmp_path / "a"
    )
    assert read(tmp_path / "a", target=-1) == {"x": [1, 2, 3]}
    assert read(tmp_path / "a", columns=[index := name or "__index_level_0__"]) == {index: [7, 3, 4]}


def test_partition_folders_are_columns(tmp_path):
    table = pa.table({"x": [1.0, 2, 3], "town": ["a b", "a b", None], "y": [10, 2, 2]})
    parquet.write_to_dataset(table, tmp_path / "run=1", partition_cols=["y", "town"])
    X, y, _ = gather(fastlin.scan(tmp_path / "run=1", target="y"))
    assert sorted(zip(*X.to_pydict().values(), y, strict=True)) == [
        (1, "a b", 10),
        (2, "a b", 2),
        (3, None, 2),
    ]


def test_parquet_files_get_one_schema(tmp_path):
    save(tmp_path, {"a": [1], "b": [None]}, "1.parquet")
    save(tmp_path, {"b": ["word"], "a": [2.5]}, "2.parquet")
    save(tmp_path, {"b": pa.array([], pa.string()), "a": pa.array([], pa.int8())}, "3.parquet")
    assert read(tmp_path) == {"a": [1, 2.5], "b": [None, "word"]}
    save(tmp_path, {"a": ["x"], "b": ["y"]}, "4.parquet")
    with pytest.raises(ValueError, match="'a' is string in .*4.parquet and"):
        fastlin.scan(tmp_path)


def test_parquet_faults_are_located(tmp_path, small_batches):
    columns = {
        "x": [1.0] * 301,
        "v": [[1.0]] * 300 + [[1.0, 2]],
        "s": [{"a": 1}] * 301,
        "y": [1] * 300 + [None],
    }
    path = save(tmp_path, columns)
    with pytest.raises(ValueError, match="column 's': struct.*columns="):
        fastlin.scan(path)
    with pytest.raises(ValueError, match="row 300, column 'v': the list has 2 values"):
        read(path, columns="v")
    with pytest.raises(ValueError, match="row 300, column 'y': the label is missing"):
        read(path, columns="x", target="y")
    with pytest.warns(UserWarning, match="1 of 301 rows"):
        assert gather(fastlin.scan(path, columns="x", target="y", skip_unlabeled=True))[1].dtype == "int64"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="data.parquet is damaged"):
        fastlin.scan(path)


def test_parquet_memory_does_not_grow_with_the_row_group(tmp_path, monkeypatch):
    monkeypatch.setattr("fastlin.io._readers.parquet.BATCH_BYTES", 1 << 18)
    x = np.random.default_rng(0).random(4_000_000)
    path = save(tmp_path, {"x": x}, row_group_size=len(x), use_dictionary=False, compression=None)
    before = pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() for _ in fastlin.scan(path).batches()) - before < x.nbytes / 8


def test_a_dictionary_does_not_hide_long_text(tmp_path, small_batches):
    path = save(tmp_path, {"t": ["a" * 200] * 100})
    assert max(batch.X.nbytes for batch in fastlin.scan(path).batches()) <= 1100


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f8", "u1"])
def test_npy(tmp_path, small_batches, order, dtype):
    data = (np.arange(2000).reshape(400, 5) % 251).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", data)
    X, y, weight = gather(fastlin.scan(tmp_path / "a.npy", target=-1, weight=1))
    assert_array_equal(X, data[:, [0, 2, 3]])
    assert_array_equal(y, data[:, -1])
    assert_array_equal(weight, data[:, 1])
    assert X.dtype == np.dtype(dtype).newbyteorder("=")


def test_npy_labels_in_files_of_their_own(tmp_path, small_batches):
    data, labels = np.arange(600.0).reshape(300, 2), ["no"] * 200 + ["yes"] * 100
    for i, rows in enumerate([slice(200), slice(200, None)]):
        np.save(tmp_path / f"X{i}.npy", data[rows])
        np.save(tmp_path / f"y{i}.npy", labels[rows])
    X, y, _ = gather(fastlin.scan(tmp_path / "X*.npy", target=tmp_path / "y*.npy"))
    assert_array_equal(X, data)
    assert y.tolist() == labels
    with pytest.raises(ValueError, match="y1.npy has shape .* 200 rows"):
        fastlin.scan(tmp_path / "X0.npy", target=tmp_path / "y1.npy")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[None]]), "only unpickling"),
        (np.ones((2, 2), complex), "holds complex128"),
        (np.ones((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.ones(2), r"shape \(2,\)"),
        (np.array([[1, 0], [1, np.nan]]), "row 1, column 1: the label is missing"),
    ],
)
def test_npy_faults(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=f"a.npy.*{message}"):
        gather(fastlin.scan(tmp_path / "a.npy", target=-1))


@pytest.mark.parametrize(("shape", "message"), [((10**12, 2), "cut short"), ((0, 10**12), "limit")])
def test_a_false_npy_header_allocates_nothing(tmp_path, shape, message):
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})
    with pytest.raises(ValueError, match=message):
        fastlin.scan(tmp_path / "a.npy")
