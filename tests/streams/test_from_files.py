"""Every streamable model gives its in-memory fit from real files, read in many batches."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastlin as fl
from tests.streams.support import by_label
from tests.streams.test_fits import CONVEX, ONE_PASS, ONLINE
from tests.support import classification, outputs

FORMATS = ["parquet", "csv", "libsvm", "npy"]
# Plain gradient descent would read the files thousands of times.
MODELS = ONE_PASS + [model for model in CONVEX if getattr(model, "solver", None) != "gd"] + ONLINE


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for name in (
        "_readers.parquet.BATCH_BYTES",
        "_readers.npy.BATCH_BYTES",
        "_readers.csv.reader.CHUNK_BYTES",
        "_readers.libsvm_blocks.BLOCK_BYTES",
    ):
        monkeypatch.setattr(f"fastlin.io.{name}", 2048)


def scanned(folder, format, X, y, weight):
    """The rows in two files. LIBSVM has no place for weights."""
    for number, rows in enumerate(np.array_split(np.arange(len(y)), 2)):
        path = folder / f"part-{number}.{format}"
        table = pd.DataFrame(X[rows], columns=list("abcde")).assign(label=y[rows], weight=weight[rows])
        if format == "parquet":
            table.to_parquet(path, row_group_size=70)
        elif format == "csv":
            table.to_csv(path, index=False)
        elif format == "npy":
            np.save(path, table.to_numpy(float))
        else:
            pairs = (" ".join(f"{j + 1}:{value}" for j, value in enumerate(row) if value) for row in X[rows])
            path.write_text("".join(f"{label} {row}\n" for label, row in zip(y[rows], pairs, strict=True)))
    roles = {} if format == "libsvm" else {"target": -2, "weight": -1}
    return fl.scan(folder / f"part-*.{format}", **roles)


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("classes, is_sorted", [(2, False), (2, True), (3, True)])
def test_each_model_matches_its_fit_in_memory(tmp_path, format, classes, is_sorted):
    X, y = classification(600, 5, classes)
    X, weight = np.abs(np.round(2 * X)), np.random.default_rng(1).integers(0, 4, len(y)) / 2
    X, y, weight = by_label(X, y, weight) if is_sorted else (X, y, weight)
    y = np.array(list("cba"[-classes:]))[y] if format in ("parquet", "csv") else 7 - 3 * y
    rows = scanned(tmp_path, format, X, y, weight)
    batches = list(rows.batches())
    assert len(batches) >= 4
    assert not is_sorted or len(set(batches[0].y)) == 1

    table = {"libsvm": sp.csr_array(X), "npy": X}.get(format, pd.DataFrame(X, columns=list("abcde")))
    for template in MODELS:
        if format == "libsvm" and isinstance(template, fl.NaiveBayes):
            continue  # It refuses sparse rows.
        model = clone(template)
        if isinstance(getattr(model, "class_weight", None), dict):
            model.set_params(class_weight={y[0].item(): 3})
        resident = clone(model).fit(table, y, sample_weight=None if format == "libsvm" else weight)
        streamed = model.fit(rows)
        assert_array_equal(streamed.classes_, resident.classes_)
        tolerance = 1e-7 if template in CONVEX else 1e-9
        assert_allclose(
            outputs(streamed, rows), outputs(resident, table), tolerance, tolerance, err_msg=repr(model)
        )
        if template in ONLINE:
            assert_array_equal(streamed.mistakes_, resident.mistakes_)


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize("model", [fl.LogisticRegression(), fl.BernoulliNB(), ONLINE[0]], ids=repr)
def test_a_pipeline_on_a_mixed_file_matches_pandas(tmp_path, format, model):
    rng, n = np.random.default_rng(0), 400
    y = np.sort(rng.integers(0, 2, n))
    words = np.array([f"w{number}" for number in range(300)])
    table = pd.DataFrame(
        {
            "amount": np.where(np.arange(n) < 120, np.nan, np.round(1e3 + y + rng.standard_normal(n), 2)),
            "town": np.array(["Oslo", "Lima", "Pune", None], object)[y + rng.integers(0, 3, n)],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "note": [" ".join(rng.choice(words[100 * label :][:200], 7)) for label in y],
        }
    )
    path, labelled = tmp_path / f"rows.{format}", table.assign(label=y)
    labelled.to_parquet(path) if format == "parquet" else labelled.to_csv(path, index=False)
    rows = fl.scan(path, target="label")
    assert len(list(rows.batches())) >= 4
    resident = make_pipeline(fl.TableEncoder(), clone(model)).fit(table, y)
    streamed = clone(resident).fit(rows)
    assert list(streamed[0].kinds_.values()) == ["number", "category", "date", "text"]
    assert_array_equal(streamed[0].get_feature_names_out(), resident[0].get_feature_names_out())
    tolerance = 1e-5 if isinstance(model, fl.LogisticRegression) else 1e-9
    assert_allclose(outputs(streamed, rows), outputs(resident, table), tolerance, tolerance)
    assert streamed.score(rows) == pytest.approx(resident.score(table, y))
