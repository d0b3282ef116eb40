"""skl2onnx, eli5 and shap on our models."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fastlin as F
from tests.support import SKLEARN

pytestmark = pytest.mark.slow

LINEAR = {
    "logistic": F.LogisticRegression,
    "bounded": lambda: F.LogisticRegression(bounds=(0, None), fit_intercept=False),
    "logistic-cv": lambda: F.LogisticRegressionCV(Cs=2, cv=2, use_legacy_attributes=False),
    "svm": F.LinearSVC,
    "ridge": F.RidgeClassifier,
    "ridge-cv": F.RidgeClassifierCV,
    "sgd": lambda: F.SGDClassifier("log_loss", alpha=0.1, random_state=0),
    "perceptron": F.Perceptron,
    "lda": F.LinearDiscriminantAnalysis,
    "fisher": F.FisherDiscriminant,
}
OTHERS = {
    "gaussian": F.GaussianNB,
    "bernoulli": F.BernoulliNB,
    "multinomial": lambda: make_pipeline(MinMaxScaler(), F.MultinomialNB()),
    "rest": lambda: F.OneVsRestClassifier(F.LogisticRegression()),
    "calibrated": lambda: CalibratedClassifierCV(F.LinearSVC(), cv=2),
}
each_count = pytest.mark.parametrize("n_classes", [2, 3])


def tool(name):
    """skl2onnx 1.20 and eli5 0.16 fail to import beside scikit-learn 1.10, with or without fastlin."""
    return pytest.importorskip(name, exc_type=ImportError if SKLEARN >= (1, 10) else ModuleNotFoundError)


def rows(n_classes):
    X, y = make_classification(120, 5, n_informative=5, n_redundant=0, n_classes=n_classes, random_state=0)
    return X, np.array([*"abc"])[y]


def in_onnx(model, X, **options):
    graph = tool("skl2onnx").to_onnx(model, X[:1].astype(np.float32), **options)
    session = pytest.importorskip("onnxruntime").InferenceSession(graph.SerializeToString())
    return session.run(None, {"X": X.astype(np.float32)})


@each_count
@pytest.mark.parametrize("name", LINEAR | OTHERS)
def test_skl2onnx_converts_a_pipeline(name, n_classes):
    X, y = rows(n_classes)
    model = make_pipeline(StandardScaler(), (LINEAR | OTHERS)[name]()).fit(X, y)
    labels, answers = in_onnx(model, X)
    assert_array_equal(labels, model.predict(X))
    answers = pd.DataFrame(answers).to_numpy()
    if hasattr(model, "predict_proba"):
        assert_allclose(answers, model.predict_proba(X), atol=1e-4)
    else:
        scores = model.decision_function(X).reshape(len(X), -1)
        assert_allclose(answers[:, -scores.shape[1] :], scores, atol=1e-4)


@pytest.mark.parametrize("key", [id, type])
def test_skl2onnx_takes_its_options(key):
    X, y = rows(3)
    model = F.LogisticRegression().fit(X, y).sparsify()
    scores = in_onnx(model, X, options={key(model): {"zipmap": False, "raw_scores": True}})[1]
    assert_allclose(scores, model.decision_function(X), atol=1e-4)


def weights_of(target):
    return {own.feature: own.weight for own in target.feature_weights.pos + target.feature_weights.neg}


@each_count
@pytest.mark.parametrize("name", LINEAR)
def test_eli5_shows_the_weights_and_a_prediction(name, n_classes):
    eli5, (X, y) = tool("eli5"), rows(n_classes)
    model = LINEAR[name]().fit(X, y)
    targets = eli5.explain_weights(model).targets
    assert [target.target for target in targets] == (["b"] if n_classes == 2 else [*"abc"])
    for target, w in zip(targets, np.atleast_2d(model.coef_), strict=True):
        assert_allclose([weights_of(target).get(f"x{j}", 0) for j in range(5)], w)
    sums = [sum(weights_of(target).values()) for target in eli5.explain_prediction(model, X[0]).targets]
    scores = model.decision_function(X[:1]).ravel()
    assert_allclose(sums, abs(scores) if n_classes == 2 else scores)


def test_eli5_on_a_pipeline_and_a_wrapper():
    eli5, (X, y) = tool("eli5"), rows(3)
    table = pd.DataFrame({"size": X[:, 0], "town": np.where(X[:, 1] > 0, "Oslo", "Bonn")})
    model = make_pipeline(F.TableEncoder(), F.LogisticRegression()).fit(table, y)
    assert weights_of(eli5.explain_weights(model).targets[2])["town=Oslo"] == model[1].coef_[2, 2]
    wrapper = OneVsRestClassifier(F.LinearSVC()).fit(X, y)
    assert weights_of(eli5.explain_weights(wrapper).targets[1])["x3"] == wrapper.estimators_[1].coef_[0, 3]


@each_count
@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")
def test_shap_takes_a_linear_model_as_it_is(name, n_classes):
    shap, (X, y) = pytest.importorskip("shap"), rows(n_classes)
    model = LINEAR[name]().fit(X, y)
    explainer = shap.Explainer(model, X[:50])
    assert isinstance(explainer, shap.LinearExplainer)
    expected = (X - X[:50].mean(axis=0))[:, :, None] * np.atleast_2d(model.coef_).T
    assert_allclose(explainer(X).values, expected.squeeze(), atol=1e-10)


def python(script, **options):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("tools_first", [False, True])
def test_either_may_be_imported_first_and_neither_imports_the_other(tools_first):
    tool("eli5"), tool("skl2onnx")
    ours = "from fastlin import LinearSVC\n"
    start = (
        f"import eli5, skl2onnx, fastlin\nassert 'fastlin.estimators' not in sys.modules\n{ours}"
        if tools_first
        else f"{ours}assert not {{'eli5', 'skl2onnx', 'shap'}} & set(sys.modules)\nimport eli5, skl2onnx\n"
    )
    checks = """
assert skl2onnx.get_model_alias(LinearSVC) == "FastlinLinearSVC"
assert eli5.explain_weights(LinearSVC().fit([[0], [1]], [0, 1])).error is None
assert type(eli5.__loader__).__name__ == type(eli5.__spec__.loader).__name__ == "SourceFileLoader"
"""
    python(f"import sys\n{start}{checks}")


def test_a_tool_that_has_changed_still_imports(tmp_path):
    (tmp_path / "eli5.py").write_text("value = 3\n")
    done = python("from fastlin import LinearSVC; import eli5; print(eli5.value)", cwd=tmp_path)
    assert done.stdout == "3\n" and "cannot register its models with this eli5" in done.stderr
