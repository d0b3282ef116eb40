"""Exported graphs, run by ONNX Runtime, answer as the models do."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression as TheirLogisticRegression
from sklearn.linear_model import RidgeClassifier as TheirRidge
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin.io import from_sklearn, to_onnx
from tests.exports.cases import SHARED, rows
from tests.streams.support import dataset

MODELS = [*SHARED, ("FisherDiscriminant", {}), ("NaiveBayes", {}), ("SGDClassifier", {"random_state": 0})]


def run(exported, feed):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    return session.run(None, feed if isinstance(feed, dict) else {"X": feed})


def check(model, X, dtype=np.float64, feed=None, tolerance=1e-11):
    exported = to_onnx(model, dtype=dtype)
    label, values = run(exported, X.astype(dtype) if feed is None else feed)
    has_proba = hasattr(model, "predict_proba")
    expected = model.predict_proba(X) if has_proba else model.decision_function(X)
    assert [o.name for o in exported.graph.output] == ["label", "probabilities" if has_proba else "scores"]
    assert label.tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(values, expected, rtol=tolerance, atol=tolerance, strict=True)
    return label


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("name", "options"), MODELS)
def test_each_model_answers_alike(name, options, classes):
    model = getattr(fastlin, name)(**options).fit(*rows(name, classes))
    X, _ = rows(name, classes, seed=1)
    for dtype in (np.float32, np.float64):
        check(model, X, dtype)
    check(model, X[:1] * 50)
    assert [len(output) for output in run(to_onnx(model), X[:0].astype(np.float32))] == [0, 0]


@pytest.mark.parametrize(
    "labels",
    [["a", "é", "猫"], np.array(["x", "y", "z"], object), [False, True], [-5, 2**62 + 1], [1.0, 4.0]]
    + [np.array([3, 7], np.uint8), np.array([1, 2**63 + 1], np.uint64)],
    ids=str,
)
def test_labels_keep_their_kind(labels):
    X, y = rows(classes=len(labels))
    label = check(fastlin.GaussianNB().fit(X, np.array(labels)[y]), X)
    assert type(label.tolist()[0]) is type(np.array(labels).tolist()[0])


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 2.0**18), (np.float64, 2.0**26)])
@pytest.mark.parametrize(
    "name",
    ["GaussianNB", "NaiveBayes", "QuadraticDiscriminantAnalysis", "LinearDiscriminantAnalysis"]
    + ["LogisticRegression"],
)
def test_offset_columns_cost_no_accuracy(name, dtype, offset):
    X, y = rows()
    centred = getattr(fastlin, name)().fit(X, y).predict_proba(X)
    model = getattr(fastlin, name)().fit(X + offset, y)
    check(model, X + offset, dtype, tolerance=1e-7)
    shifted = run(to_onnx(model, dtype=dtype), (X + offset).astype(dtype))[1]
    np.testing.assert_allclose(shifted, centred, atol=1e-4)


def default_type(model):
    return onnx.helper.tensor_dtype_to_np_dtype(to_onnx(model).graph.input[0].type.tensor_type.elem_type)


def times(kind):
    """Classes that lie some seconds apart: in one time, or in the gap between a start and an end."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    seconds = 100 * (rng.normal(size=2000) + 2 * y)
    if kind == "timestamp":
        return np.c_[1.7e9 + seconds, rng.normal(size=2000)], y
    start = 1.7e9 + 1e5 * rng.normal(size=2000)
    return np.c_[start, start + seconds], y


@pytest.mark.parametrize(
    ("name", "kind"),
    [(name, "timestamp") for name in ("GaussianNB", "NaiveBayes")]
    + [
        (name, kind)
        for name in ("LogisticRegression", "RidgeClassifier", "FisherDiscriminant")
        + ("LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis")
        for kind in ("timestamp", "start and end")
    ],
)
def test_the_default_input_carries_times(name, kind):
    X, y = times(kind)
    model = getattr(fastlin, name)().fit(X, y)
    assert (model.predict(X.astype(np.float32)) != model.predict(X)).mean() > 0.01
    assert run(to_onnx(model), X)[0].tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("form", ["dense", "sparse", "stream"])
def test_columns_that_cancel_are_known_to_a_loaded_model(tmp_path, form):
    start, y = 1.7e9 + 1e4 * np.arange(2000).repeat(2), np.arange(4000) % 2
    X = np.c_[start, start + 2000 * y]
    data = {"dense": (X, y), "sparse": (sp.csr_array(X), y), "stream": (dataset(X, y, rows=1000),)}[form]
    model = fastlin.RidgeClassifier().fit(*data)
    assert abs(model.intercept_[0]) < 2
    fastlin.save(model, tmp_path / "model")
    assert default_type(fastlin.load(tmp_path / "model")) == np.float64


def test_the_default_input_carries_other_values_that_float32_lacks():
    X, y = times("timestamp")
    for model in (
        from_sklearn(TheirRidge().fit(X, y)),
        fastlin.OneVsRestClassifier(fastlin.GaussianNB(var_smoothing=0)).fit(X, y),
        fastlin.BernoulliNB(binarize=1.7e9 + 100).fit(X, y),
        fastlin.NaiveBayes(kinds="categorical").fit([[2**24], [2**24 + 1]], [0, 1]),
        fastlin.RidgeClassifier().fit(1e60 * (X[:, 1:] + y[:, None]), y),
        fastlin.GaussianNB().fit(1e-60 * (X[:, 1:] + y[:, None]), y),
    ):
        assert default_type(model) == np.float64, model


@pytest.mark.parametrize("name", ["LogisticRegression", "Perceptron", "GaussianNB", "FisherDiscriminant"])
def test_the_default_input_is_float32_for_ordinary_measurements(name):
    assert default_type(getattr(fastlin, name)().fit(*load_wine(return_X_y=True))) == np.float32


@pytest.mark.parametrize("name", ["BernoulliNB", "CategoricalNB", "ComplementNB", "MultinomialNB"])
def test_probabilities_of_zero(name):
    X = np.array([[1, 0, 0], [2, 1, 0], [0, 1, 0], [0, 2, 1], [0, 0, 2.0]])
    grid = np.indices((4, 4, 4)).reshape(3, -1).T + 0.0
    check(getattr(fastlin, name)(alpha=0).fit(X, [0, 0, 1, 1, 2]), grid)
    check(getattr(fastlin, name)(alpha=0, class_prior=[0, 0.5, 0.5]).fit(X, [0, 0, 1, 1, 2]), grid)


def test_a_float32_value_does_not_exceed_the_threshold_that_it_rounds_from():
    model = fastlin.BernoulliNB(binarize=0.1).fit([[0.0], [1.0]], [0, 1])
    assert run(to_onnx(model), np.float32([[0.1], [0.11]]))[0].tolist() == [0, 1]


def test_a_tie_goes_to_the_first_class():
    model = fastlin.LinearSVC(fit_intercept=False).fit(*rows(classes=2))
    assert check(model, np.zeros((1, 5))).tolist() == [0]


@pytest.mark.parametrize(
    "name", ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis", "GaussianNB"]
)
def test_a_class_with_no_rows_and_a_constant_column(name):
    X, y = rows(classes=2)
    X[:, 0] = 3
    check(getattr(fastlin, name)().partial_fit(X, y, classes=[0, 1, 2]), X)


@pytest.mark.parametrize(("name", "options"), [case for case in MODELS if case[0] != "NaiveBayes"])
def test_a_row_with_nan_gets_nan(name, options):
    X, y = rows(name)
    model = getattr(fastlin, name)(**options).fit(X, y)
    X[0, 1] = np.nan
    values = run(to_onnx(model, dtype=np.float64), X)[1]
    assert np.isnan(values[0]).all() and np.isfinite(values[1:]).all()


def test_a_negative_category_gets_nan():
    model = fastlin.CategoricalNB().fit([[0], [1]], [0, 1])
    assert np.isnan(run(to_onnx(model), np.float32([[-1], [-1e30], [np.inf]]))[1]).all()


@pytest.mark.parametrize("alpha", [0, 1])
def test_mixed_numbers_with_gaps_and_unseen_levels(alpha):
    X, y = rows()
    X[:, 1], X[:, 2], X[:, 3], X[::7, :3] = X[:, 1] > 0, np.round(X[:, 2] * 2) / 2, np.nan, np.nan
    model = fastlin.NaiveBayes(kinds={1: "bernoulli", 2: "categorical"}, alpha=alpha).fit(X, y)
    X[1:4, 2] = -99, 0.25, 99
    check(model, X)
    check(model, X, np.float32)


@pytest.mark.parametrize("wrap", [lambda model: model, fastlin.OneVsRestClassifier])
def test_text_columns_are_inputs_of_their_own(wrap):
    X, y = rows()
    town = np.array(["Oslo", "Åre", "Rome", None])[(y + (X[:, 1] > 0)) % 4]
    table = pd.DataFrame({"t0_Cast": X[:, 0], "town": town, "flag": X[:, 2] > 0})
    model = wrap(fastlin.NaiveBayes()).fit(table, y)
    table.loc[0, "town"], table.loc[1, "t0_Cast"] = "Bern", np.nan
    feed = {name: table[name].to_numpy(float) for name in ("t0_Cast", "flag")}
    check(model, table, feed=feed | {"town": table["town"].fillna("").to_numpy(object)})


def test_levels_that_the_input_cannot_hold_are_refused():
    model = fastlin.NaiveBayes(kinds="categorical")
    with pytest.raises(ValueError, match=r"Column 0 has the level 0.1.*dtype=np.float64"):
        to_onnx(model.fit([[0.1], [0.5]], [0, 1]), dtype=np.float32)
    with pytest.raises(ValueError, match="neither all numbers nor all strings"):
        to_onnx(model.fit([["a"], [1]], [0, 1]))
    with pytest.raises(ValueError, match="column named 'label'"):
        to_onnx(model.fit(pd.DataFrame({"label": ["a", "b"]}), [0, 1]))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("inner", ["LogisticRegression", "LinearSVC", "GaussianNB"])
@pytest.mark.parametrize("wrapper", ["OneVsRestClassifier", "OneVsOneClassifier"])
def test_wrappers(wrapper, inner, classes):
    X, y = rows(classes=classes)
    check(getattr(fastlin, wrapper)(getattr(fastlin, inner)()).fit(X, y), X)


def test_multilabel_models():
    X, y = rows()
    Y = np.column_stack([y == 0, X[:, 0] > 0, y >= 0]).astype(int)
    check(fastlin.RidgeClassifier().fit(X, Y[:, :2]), X)
    for inner in (fastlin.LinearSVC(), fastlin.GaussianNB()):
        with pytest.warns(UserWarning, match="present in all"):
            model = fastlin.OneVsRestClassifier(inner).fit(X, Y)
        check(model, X)


def test_models_from_elsewhere():
    X, y = rows()
    check(fastlin.EMClassifier(fastlin.GaussianNB(), missing_label=2).fit(X, y), X)
    check(from_sklearn(TheirLogisticRegression().fit(X, y).sparsify()), X)


def test_the_file_and_its_versions(tmp_path):
    X, y = rows(classes=2)
    model = fastlin.GaussianNB().fit(pd.DataFrame(X, columns=list("abcde")), np.array(["no", "yes"])[y])
    exported = to_onnx(model, tmp_path / "model.onnx")
    assert onnx.load(tmp_path / "model.onnx") == exported
    assert (exported.ir_version, [(o.domain, o.version) for o in exported.opset_import]) == (7, [("", 13)])
    properties = {entry.key: json.loads(entry.value) for entry in exported.metadata_props}
    assert properties == {"classes": ["no", "yes"], "feature_names": list("abcde")}


def test_refusals(monkeypatch):
    X, y = rows()
    model = fastlin.GaussianNB().fit(X, y)
    with pytest.raises(NotFittedError):
        to_onnx(fastlin.GaussianNB())
    with pytest.raises(ValueError, match="dtype must be"):
        to_onnx(model, dtype=np.int32)
    with pytest.raises(ValueError, match="Pipeline.*last step"):
        to_onnx(make_pipeline(fastlin.FisherDiscriminant().fit(X, y), model))
    with pytest.raises(ValueError, match=r"sklearn\..*LogisticRegression.*from_sklearn"):
        to_onnx(fastlin.OneVsRestClassifier(TheirLogisticRegression()).fit(X, y))
    with pytest.raises(ValueError, match="give no model"):
        to_onnx(fastlin.QuadraticDiscriminantAnalysis().partial_fit(X[:3], y[:3], classes=[0, 1, 2]))
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="'onnx' extra"):
        to_onnx(model)
