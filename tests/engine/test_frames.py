"""Frames of every library and layout, and the nulls that their columns can hide."""

import datetime as dt

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import fastlin as F
from fastlin._data.inputs import as_table
from tests.support import peak_bytes

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Y = (X[:, 0] + RNG.normal(size=60) > 0) * 1
PLAIN = pd.DataFrame(X, columns=["e[0]", "e[1]", "a"])
MODELS = {
    "numeric": F.GaussianNB,
    "wrapper": lambda: F.OneVsRestClassifier(F.NaiveBayes()),
    "mixed": F.NaiveBayes,
    "encoder": F.TableEncoder,
}


class Streamed:
    """A frame that is known only by Arrow's protocol."""

    def __arrow_c_stream__(self, requested_schema=None):
        return pa.table(PLAIN).__arrow_c_stream__(requested_schema)


def vectors(values=X):
    lists = pa.FixedSizeListArray.from_arrays(values[:, :2].ravel(), 2)
    return pa.table({"e": lists, "a": values[:, 2]})


FORMS = {
    "record batch": lambda: pa.RecordBatch.from_pandas(PLAIN),
    "narwhals": lambda: nw.from_native(PLAIN),
    "stream": Streamed,
    "records": lambda: PLAIN.to_records(index=False),
    "lazy": lambda: pl.from_pandas(PLAIN).lazy(),
    "polars array": lambda: pl.DataFrame({"e": X[:, :2], "a": X[:, 2]}),
    "polars matrices": lambda: pl.DataFrame({"e": X[:, None, :2], "a": X[:, 2]}).lazy(),
    "arrow lists": lambda: pa.concat_tables([vectors()[:7], vectors()[7:]]),
    "arrow slice": lambda: vectors(np.r_[X + 1, X])[60:],
    "tensors": lambda: pa.table(
        {"e": pa.FixedShapeTensorArray.from_numpy_ndarray(X[:, :2].copy()), "a": X[:, 2]}
    ),
    "pandas lists": lambda: vectors().to_pandas(types_mapper=pd.ArrowDtype),
}


def answer(model, rows):
    return model.transform(rows) if hasattr(model, "transform") else model.predict_proba(rows)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", FORMS)
def test_every_frame_gives_the_model_of_its_named_columns(name, form):
    expected, model = MODELS[name]().fit(PLAIN, Y), MODELS[name]().fit(FORMS[form](), Y)
    assert model.feature_names_in_.tolist() == list(PLAIN)
    assert_allclose(answer(model, FORMS[form]()), answer(expected, PLAIN))


@pytest.mark.parametrize("model", [F.GaussianNB(), F.NaiveBayes(), F.LogisticRegression()])
def test_record_batches_in_another_order_are_refused(model):
    batches = [(pa.RecordBatch.from_pandas(part), Y) for part in (PLAIN, PLAIN[PLAIN.columns[::-1]])]
    with pytest.raises(ValueError, match="where a later one has 'a'"):
        model.fit(F.Dataset.from_batches(lambda: batches))


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_a_missing_vector_is_missing_in_every_place(frame):
    table = frame(pa.table({"e": pa.array([[1, 5], None, [3, None]], pa.list_(pa.int8(), 2))}))
    assert_array_equal(F.TableEncoder().fit_transform(table), [[-1, 0, 0, 0], [0, 1, 0, 1], [1, 0, 0, 1]])


@pytest.mark.parametrize(
    ("drop", "kept"), [("e", ["a"]), (0, ["a"]), (1, ["e[0]", "e[1]"]), ("e[0]", ["e[1]", "a"])]
)
def test_a_column_of_vectors_is_dropped_by_its_own_name_or_position(drop, kept):
    encoder = F.TableEncoder(drop=[drop]).fit(vectors()).partial_fit(vectors())
    assert_allclose(encoder.transform(vectors()), F.TableEncoder().fit_transform(PLAIN[kept]))


def test_a_lazy_frame_whose_rows_move_is_refused():
    shuffled = pl.from_pandas(PLAIN).lazy().map_batches(lambda frame: frame[RNG.permutation(len(frame))])
    with pytest.raises(ValueError, match=r"collect\(\) once"):
        F.GaussianNB().fit(shuffled, Y)


def test_a_sparse_frame_stays_sparse():
    matrix = sp.random_array((20_000, 200), density=1e-3, rng=0).tocsr()
    frame = pd.DataFrame.sparse.from_spmatrix(matrix).fillna(0).add_prefix("c").assign(dense=1.5)
    assert peak_bytes(lambda: as_table(frame)) < 20_000 * 200
    y = np.arange(20_000) % 2
    expected = F.MultinomialNB().fit(sp.hstack([matrix, np.full((20_000, 1), 1.5)]), y)
    assert_allclose(F.MultinomialNB().fit(frame, y).feature_count_, expected.feature_count_)


@pytest.mark.parametrize("n_zero_filled", [1, 8])
@pytest.mark.parametrize(
    "name",
    [
        "LogisticRegression",
        "GaussianNB",
        "CategoricalNB",
        "QuadraticDiscriminantAnalysis",
        "NaiveBayes",
        "TableEncoder",
    ],
)
def test_sparse_columns_mean_their_values_whatever_their_fill(name, n_zero_filled):
    dense = pd.DataFrame(np.random.default_rng(1).integers(3, size=(60, n_zero_filled + 2))).add_prefix("c")
    fills = dict.fromkeys(dense, pd.SparseDtype(int, 0)) | {"c0": pd.SparseDtype(float, 2.0), "c1": float}
    frame, make = dense.astype(fills), getattr(F, name)
    assert_allclose(answer(make().fit(frame, Y), frame), answer(make().fit(dense, Y), dense), atol=1e-5)


def test_a_fill_of_nan_is_no_zero():
    frame = pd.DataFrame({"a": pd.arrays.SparseArray([1.0, 2, np.nan, 4])})
    with pytest.raises(ValueError, match=r"NaN in column 'a' \(first at row 2\).*fillna"):
        F.GaussianNB().fit(frame, [0, 0, 1, 1])
    assert_array_equal(F.NaiveBayes().fit(frame, [0, 0, 1, 1]).tables_["a"]["mean"], [1.5, 4])


def coded(cells):
    return pa.chunked_array([pa.array(cells).dictionary_encode()])


HIDDEN_NULLS = {
    "strings": lambda: coded(["a", None, "b", "a"]),
    "integers": lambda: coded([0, None, 1, 1]),
    "dates": lambda: coded([dt.date(2020, 1, 1), None, dt.date(2020, 1, 2), dt.date(2020, 1, 2)]),
    "table": lambda: pa.table({"y": coded([0, None, 1, 1])}),
    "narwhals": lambda: nw.from_native(coded([0, None, 1, 1]), series_only=True),
    "pandas": lambda: pd.Series(pd.arrays.ArrowExtensionArray(coded([0, None, 1, 1]))),
    "bytes": lambda: [b"a", np.nan, b"b", b"a"],
}


@pytest.mark.parametrize("form", HIDDEN_NULLS)
def test_a_null_label_is_refused(form):
    labels = HIDDEN_NULLS[form]()
    for call in (
        lambda: F.GaussianNB().fit(X[:4], labels),
        lambda: F.metrics.accuracy_score(labels, labels),
        lambda: F.metrics.roc_auc_score(labels, X[:4, 0]),
    ):
        with pytest.raises(ValueError, match=r"missing label \(first at row 1"):
            call()


def test_a_null_weight_is_refused():
    weight = coded([1.0, None, 2, 2])
    with pytest.raises(ValueError, match=r"NaN \(first at row 1"):
        F.GaussianNB().fit(X[:4], [0, 1, 0, 1], weight)
    with pytest.raises(ValueError, match=r"NaN \(first at row 1"):
        F.metrics.accuracy_score([0, 1, 0, 1], [0, 1, 0, 1], sample_weight=weight)
