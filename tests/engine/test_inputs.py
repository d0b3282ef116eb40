"""Every kind of input gives the same model, and bad input a clear error that costs nothing."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import fastlin
from fastlin import LogisticRegression
from fastlin._data.classes import encode
from tests.support import FORMS, classification, peak_bytes

MODELS = [
    "LogisticRegression",
    "LinearSVC",
    "Perceptron",
    "SGDClassifier",
    "RidgeClassifier",
    "FisherDiscriminant",
    "GaussianNB",
    "BernoulliNB",
    "MultinomialNB",
    "ComplementNB",
    "CategoricalNB",
    "LinearDiscriminantAnalysis",
    "QuadraticDiscriminantAnalysis",
]


def counts(n=90):
    X, y = classification(n, 4)
    return np.round(np.abs(3 * X)), y


OTHER_FORMS = {
    "int64": lambda X: X.astype(np.int64),
    "uint8": lambda X: X.astype(np.uint8),
    "float16": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "reversed": lambda X: X[::-1].copy()[::-1],
    "masked": np.ma.masked_array,
    "coo": sp.coo_array,
    "lil": sp.lil_matrix,
    "bsr": sp.bsr_array,
    "csr-int": lambda X: sp.csr_array(X.astype(np.int16)),
    "pandas-mixed": lambda X: pd.DataFrame(X).astype(
        {0: "Int64", 1: "float32", 2: "int8", 3: "double[pyarrow]"}
    ),
    "polars-int": lambda X: pl.DataFrame(X.astype(np.int32)),
}


@pytest.mark.parametrize("form", OTHER_FORMS)
def test_other_types_and_formats_give_the_same_fit(form):
    X, y = counts()
    expected = LogisticRegression().fit(X, y)
    model = LogisticRegression().fit(OTHER_FORMS[form](X), y)
    assert_allclose(model.predict_proba(OTHER_FORMS[form](X)), expected.predict_proba(X), atol=1e-8)


def test_bools_and_memory_maps_give_the_same_fit(tmp_path):
    X, y = counts()
    np.save(tmp_path / "X.npy", 1.0 * (X > 1))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_array_equal(LogisticRegression().fit(mapped, y).coef_, LogisticRegression().fit(X > 1, y).coef_)


@pytest.mark.parametrize(
    "column",
    [pd.Series, pd.Categorical, pl.Series, pa.array, lambda y: pl.Series(y, dtype=pl.Categorical), tuple],
)
def test_labels_may_come_in_any_column(column):
    X, y = counts()
    model = LogisticRegression().fit(X, column(np.array(["b", "a"])[y].tolist()))
    assert model.classes_.tolist() == ["a", "b"]
    assert_allclose(model.coef_, -LogisticRegression().fit(X, y).coef_, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["float32", "fortran", "pandas", "polars", "arrow", "csr"])
def test_a_fit_does_not_copy_x(form):
    X, y = classification(300_000, 50, density=1)
    given = FORMS[form](X)
    with fastlin.num_threads(2):
        peak = peak_bytes(lambda: LogisticRegression().fit(given, y).predict_proba(given))
    assert peak < X.nbytes / 4


def public_state(model, X):
    attributes = {name: pickle.dumps(value) for name, value in vars(model).items() if name[0] != "_"}
    return attributes, model.predict(X).tolist()


def with_value(X, value):
    X = X.copy()
    X[41, 2] = X[60, 0] = value
    return X


def broken_csr(X, part, position, value):
    X = sp.csr_array(X)
    getattr(X, part)[position] = value
    return X


BAD = {
    "NaN in column 2 .first at row 41": lambda X, y: (with_value(X, np.nan), y),
    "infinity in column 2 .first at row 41": lambda X, y: (sp.csr_array(with_value(X, np.inf)), y),
    "NaN in column 'x2' .first at row 41": lambda X, y: (FORMS["polars"](with_value(X, np.nan)), y),
    "NaN in column 2 .first at row 41.*Impute": lambda X, y: (with_value(X, np.nan), y, np.arange(90) < 30),
    "0 sample": lambda X, y: (X[:0], y[:0]),
    "0 feature": lambda X, y: (X[:, :0], y),
    "Reshape your data": lambda X, y: (X[:, 0], y),
    "different lengths": lambda X, y: ([[1, 2], [3]], [0, 1]),
    "column 'city'": lambda X, y: (pd.DataFrame({"age": X[:, 0], "city": "Oslo"}), y),
    "X has 90 rows, but y has 89": lambda X, y: (X, y[1:]),
    "sample_weight has shape": lambda X, y: (X, y, [1, 2]),
    "sample_weight.*row 3": lambda X, y: (X, y, 1 - 2.0 * (np.arange(90) == 3)),
    "missing label .first at row 5": lambda X, y: (X, ["a", "b"] * 2 + ["a", None] + ["b"] * 84),
    "missing label .first at row 41": lambda X, y: (X, with_value(X, np.nan)[:, 2]),
    "continuous": lambda X, y: (X, y + 0.5),
    "index 4 at position 7": lambda X, y: (broken_csr(X, "indices", 7, 4), y),
    "index -1 at position 7": lambda X, y: (broken_csr(X, "indices", 7, -1), y),
    "indptr falls": lambda X, y: (broken_csr(X, "indptr", 20, 0), y),
    "indptr ends at": lambda X, y: (broken_csr(X, "indptr", -1, 10**6), y),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
def test_bad_input_is_named_and_leaves_the_earlier_model_whole(name):
    X, y = counts()
    model = getattr(fastlin, name)().fit(X, y)
    before = public_state(model, X)
    for message, spoil in BAD.items():
        with pytest.raises(ValueError, match=message):
            model.fit(**dict(zip(("X", "y", "sample_weight"), spoil(X, y), strict=False)))
    for message in list(BAD)[:2]:
        with pytest.raises(ValueError, match=message):
            model.predict(BAD[message](X, y)[0])
    with pytest.raises(ValueError, match="X has 3 features"):
        model.predict(X[:, :3])
    assert public_state(model, X) == before


@pytest.mark.parametrize("shape", [(60_000, 20), (100, 3000)])
@pytest.mark.parametrize("settings", [{}, {"l1_ratio": 1}, {"solver": "gd"}])
def test_nan_is_found_whichever_solver_runs(shape, settings):
    X, y = classification(*shape)
    X[:, 7][77::2] = np.nan
    with pytest.raises(ValueError, match=r"NaN in column 7 \(first at row 77\)"):
        LogisticRegression(**settings).fit(X, y)


@pytest.mark.parametrize("name", MODELS[:6])
def test_a_discriminative_fit_needs_two_classes(name):
    with pytest.raises(ValueError, match="class"):
        getattr(fastlin, name)().fit(counts()[0], np.ones(90))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", MODELS)
def test_the_callers_arrays_are_never_changed(name):
    X, y = counts()
    given = (FORMS["csr-repeats"](X), y, np.linspace(0.5, 2, len(y)))
    before = pickle.dumps(given)
    getattr(fastlin, name)().fit(*given[:2], sample_weight=given[2]).predict(given[0])
    assert pickle.dumps(given) == before


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
@pytest.mark.parametrize("last", [0, 3, 61, 62, 63, 64, 127])
def test_labels_are_coded_as_numpy_codes_them(dtype, last, monkeypatch):
    monkeypatch.setattr("fastlin._data.classes._LABELS_PER_TASK", 2)
    for labels in (np.array([5, 0, 1, 5, last], dtype), np.array([1, -last]).astype(dtype)):
        (classes, codes), expected = encode(labels), np.unique(labels, return_inverse=True)
        assert classes.dtype == dtype
        assert (classes.tolist(), codes.tolist()) == (expected[0].tolist(), expected[1].tolist())
