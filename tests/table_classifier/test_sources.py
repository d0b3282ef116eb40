"""The same model from every form of the rows, and the same answer by every route."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin import Dataset, TableClassifier
from fastlin._data.streams.parts import Part
from fastlin._search import sample
from tests.table_classifier.support import crossed_columns, labels, mixed_table, normal_table

X, Y = mixed_table()


@pytest.fixture(scope="module")
def model():
    return TableClassifier().fit(X, Y)


def assert_alike(other, model):
    assert (other.bases_, other.crosses_, other.C_) == (model.bases_, model.crosses_, model.C_)
    assert_allclose(other.predict_proba(X), model.predict_proba(X), atol=2e-3)


def in_batches(table, y, size):
    return Dataset.from_batches(
        lambda: ((table[i : i + size], y[i : i + size]) for i in range(0, len(y), size))
    )


def test_it_is_a_plain_pair_of_an_encoder_and_a_model(model):
    assert (list(model.bases_), crossed_columns(model)) == (["size"], [{"shop", "member"}])
    again = make_pipeline(clone(model.encoder_), clone(model.model_)).fit(X, Y)
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("threads", [1, 3])
def test_the_threads_change_no_bit(model, threads):
    with fastlin.num_threads(threads):
        assert_array_equal(TableClassifier().fit(X, Y).predict_proba(X), model.predict_proba(X))


@pytest.mark.slow
@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow", "records"])
def test_every_library_whole_and_in_batches(model, library):
    if library in ("polars", "pyarrow"):
        module = pytest.importorskip(library)
        table = module.from_pandas(X) if library == "polars" else module.table(X)
    else:
        table = X if library == "pandas" else X.to_dict("records")
    assert_alike(TableClassifier().fit(table, Y), model)
    assert_alike(TableClassifier().fit(in_batches(table, Y, 700)), model)


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_a_file(model, tmp_path, name):
    pytest.importorskip("pyarrow")
    getattr(X.assign(y=Y), f"to_{name[5:]}")(tmp_path / name, index=False)
    rows = fastlin.scan(tmp_path / name, target="y")
    assert_alike(streamed := TableClassifier().fit(rows), model)
    assert_allclose(streamed.predict_proba(rows), streamed.predict_proba(X))
    assert streamed.score(rows) == streamed.score(X, Y)


def test_dask(model):
    dd = pytest.importorskip("dask.dataframe")
    rows = dd.from_pandas(X.assign(y=Y), npartitions=3)
    assert_alike(streamed := TableClassifier().fit(rows[list(X)], rows["y"]), model)
    assert_allclose(streamed.predict_proba(rows[list(X)]).compute(), streamed.predict_proba(X))


def test_texts_in_batches():
    rng = np.random.default_rng(0)
    words = rng.integers(500, size=(1_500, 40))
    texts, y = [" ".join(f"w{k}" for k in row) for row in words], (words < 8).any(axis=1)
    whole, streamed = TableClassifier().fit(texts, y), TableClassifier().fit(in_batches(texts, y, 400))
    assert np.ptp(whole.model_.penalty_factor) > 0
    assert_allclose(streamed.predict_proba(texts), whole.predict_proba(texts), atol=5e-3)


def test_the_sample_is_bounded_and_ignores_how_the_rows_are_cut(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 200)
    rows, kept = np.arange(5_000), []
    for size in (5_000, 70):
        parts = [
            Part(rows[i : i + size, None], rows[i : i + size], first_row=i) for i in range(0, 5_000, size)
        ]
        total = sample.Sample.of_part(parts[0])
        for part in parts[1:]:
            total.merge(sample.Sample.of_part(part))
            assert total.n_kept <= 3 * 200
        kept.append(total.rows())
        assert_array_equal(kept[-1].columns["x0"], kept[-1].y)
    assert_array_equal(kept[0].y, kept[1].y)
    assert len(kept[0].y) == 200
    assert np.bincount(kept[0].y // 1_000).min() > 20


def test_after_a_search_on_a_sample_it_fits_all_rows(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 1_500)
    table = normal_table(6_000, 3).to_numpy()
    y = np.where(np.arange(6_000) == 1, 2, labels(2 * np.sign(table[:, 0] * table[:, 2])))
    model = TableClassifier().fit(table, y)
    assert crossed_columns(model) == [{"x0", "x2"}]
    assert (model.encoder_.n_samples_seen_, model.classes_.tolist()) == (6_000, [0, 1, 2])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba", "decision_function"])
def test_a_dict_gets_the_answer_of_its_row(method, n_classes, monkeypatch):
    model = TableClassifier().fit(X, Y + (n_classes - 2) * (X["visits"] > 4))
    new = X[:40].assign(size=X["size"][:40] ** 9, shop=["new", None, *X["shop"][2:40]])
    expected = getattr(model, method)(new)
    monkeypatch.setattr(fastlin.TableEncoder, "transform", None)
    found = np.concatenate([getattr(model, method)(record) for record in new.to_dict("records")])
    assert_allclose(found, expected, rtol=1e-10, strict=True)


def test_a_bad_record_is_named(model):
    record = X[:1].to_dict("records")[0]
    with pytest.raises(ValueError, match="'size'"):
        model.predict(record | {"size": np.inf})
    with pytest.raises(ValueError, match="lacks the column 'shop'"):
        model.predict({name: value for name, value in record.items() if name != "shop"})


def test_scikit_learns_setting_for_frames_plays_no_part(model):
    with sklearn.config_context(transform_output="pandas"):
        assert_alike(TableClassifier().fit(X, Y), model)


@pytest.mark.parametrize("n", [100, 2_000])
def test_awkward_columns(n):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(n)
    table = pd.DataFrame(
        {
            "huge": x * 1e300,
            "tiny": rng.random(n) * 1e-300,
            "same": 1.5,
            "empty": np.nan,
            "nearly empty": np.where(np.arange(n) < 3, np.arange(n), np.nan),
            "id": [f"u{i}" for i in range(n)],
            "amount": [f"${v:,.2f}" if v > 100 else "?" for v in rng.uniform(0, 5_000, n)],
            "day": (np.datetime64("2020-01-01") + rng.integers(900, size=n)).astype(str),
            "wait": pd.to_timedelta(rng.integers(900, size=n), "s"),
            "clock": (pd.Timestamp(0) + pd.to_timedelta(rng.integers(86_400, size=n), "s")).time,
            "single": rng.random(n).astype(np.float32),
            "note": [" ".join(rng.choice(["red", "green", "blue", "dark"], 7)) for _ in range(n)],
        }
    )
    y = abs(x) > 0.7
    model = TableClassifier().fit(table, y, rng.uniform(0.5, 2, n))
    assert "huge" in model.bases_
    assert model.score(table, y) > 0.9
