"""The first pass of a fit, which reads only the labels and weights of Parquet files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastlin
from fastlin._data.streams.stream_set import stream_set

pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

X = np.random.default_rng(0).normal(size=(300, 2))
LABELS = np.array(["b", "a", "c"])[np.arange(300) % 2 + np.arange(300) // 250]
WEIGHT = np.where(np.arange(300) < 130, 0, np.arange(300) / 100)


@pytest.fixture
def rows(tmp_path):
    table = pa.table([*X.T, LABELS, WEIGHT], ["u", "v", "label", "w"])
    for k in range(3):
        parquet.write_table(table.slice(100 * k, 100), tmp_path / f"{k}.parquet")
    return fastlin.scan(tmp_path, target="label", weight="w")


def test_features_are_read_only_up_to_the_first_row_with_weight(rows, monkeypatch):
    asked, read = [], parquet.ParquetFile.iter_batches

    def recorded(file, size, columns, **options):
        asked.extend(columns)
        return read(file, size, columns=columns, **options)

    monkeypatch.setattr(parquet.ParquetFile, "iter_batches", recorded)
    with fastlin.num_threads(1), stream_set(rows, None, None) as data:
        assert asked.count("u") == 2
        assert data.classes.tolist() == ["a", "b", "c"]
        assert_allclose(data.class_totals, [WEIGHT[label == LABELS].sum() for label in "abc"])
        source = data.source
        assert (source.n_rows, source.n_values, source.names.tolist()) == (300, 600, ["u", "v"])
        assert source.origin.tolist() in X[130:].tolist()
        assert source.least_weight == 1.3


def test_a_mapped_dataset_is_surveyed_as_it_is_mapped(rows):
    with stream_set(rows.map(lambda table: np.ones((len(table), 5))), None, None) as data:
        assert data.source.n_values == 1_500
