"""Tensors go in wherever arrays do, and without a copy."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_equal

import fastlin
from fastlin import backend, geometry, metrics, model_selection
from fastlin._data.inputs import as_table
from fastlin._data.vectors import as_array
from tests.support import classification


class DLPack:
    """Like the others, it has no shape, length or indexing to fall back on."""

    def __init__(self, array, device=1):
        self._array, self._device = array, device

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._device, 0


class OldDLPack(DLPack):
    def __dlpack__(self, stream=None):
        return self._array.__dlpack__()


class ArrayMethod:
    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return (np.array if copy else np.asarray)(self._array, dtype)


class Interface:
    def __init__(self, array):
        self._array, self.__array_interface__ = array, array.__array_interface__


EXPORTERS = [DLPack, OldDLPack, ArrayMethod, Interface, memoryview]
X, Y = classification()
X, WEIGHT = abs(X), 1.0 + np.arange(len(Y)) % 3
SCORE = 1 / (1 + X[:, 0] + X[:, 1])
GUESS = (SCORE > 0.5).astype(int)


@pytest.mark.parametrize("export", EXPORTERS)
def test_kernels_read_the_exporters_own_memory(export):
    for array in (X, X.astype(np.float32)):
        assert np.shares_memory(as_table(export(array)).whole, array)
    for array in (X.T, X[::2, 1], Y, Y > 0):
        found = as_array(export(array), "X")
        assert np.shares_memory(found, array) and found.dtype == array.dtype
        assert_equal(found, array)


def _peak(call, *arguments):
    call(*arguments)
    tracemalloc.start()
    try:
        call(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("export", EXPORTERS)
def test_calls_allocate_no_more_than_for_arrays(export):
    X, y = classification(n=20_000)
    weight, score = np.ones(len(y)), X[:, 0].copy()
    calls = [
        (fastlin.GaussianNB().fit, X, y, weight),
        (fastlin.LogisticRegression().fit(X, y).predict_proba, X),
        (lambda y, score, weight: metrics.roc_auc_score(y, score, sample_weight=weight), y, score, weight),
        (metrics.f1_score, y, 1 - y),
    ]
    with fastlin.num_threads(1):
        for call, *arrays in calls:
            assert _peak(call, *map(export, arrays)) < _peak(call, *arrays) + y.nbytes / 4


ESTIMATORS = {
    name: getattr(fastlin, name)
    for name in (
        *("BernoulliNB", "CategoricalNB", "GaussianNB", "MultinomialNB", "NaiveBayes", "FisherDiscriminant"),
        *("LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis", "RidgeClassifier"),
        *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifierCV"),
    )
} | {
    "LinearSVC": lambda: fastlin.LinearSVC(random_state=0),
    "Perceptron": fastlin.Perceptron,
    "SGDClassifier": lambda: fastlin.SGDClassifier(random_state=0),
    "EMClassifier": lambda: fastlin.EMClassifier(fastlin.GaussianNB()),
    "OneVsOneClassifier": lambda: fastlin.OneVsOneClassifier(fastlin.GaussianNB()),
    "OneVsRestClassifier": lambda: fastlin.OneVsRestClassifier(fastlin.GaussianNB()),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimators(name):
    def outputs(wrap):
        model = ESTIMATORS[name]().fit(wrap(X), wrap(Y), sample_weight=wrap(WEIGHT))
        methods = [
            m for m in ("predict", "predict_proba", "decision_function", "transform") if hasattr(model, m)
        ]
        found = [getattr(model, method)(wrap(X)) for method in methods]
        found.append(model.score(wrap(X), wrap(Y), wrap(WEIGHT)))
        if hasattr(model, "partial_fit"):
            model = ESTIMATORS[name]().partial_fit(wrap(X), wrap(Y), classes=wrap(np.arange(2)))
            found.append(model.predict(X))
        return found

    assert_equal(outputs(DLPack), outputs(np.asarray))


def _metric(name, second):
    return lambda t: getattr(metrics, name)(t(Y), t(second), sample_weight=t(WEIGHT))


def _estimated(estimate, model, **setting):
    return lambda t: estimate(model, t(X), t(Y), sample_weight=t(WEIGHT), random_state=0, **setting).scores


CALLS = {
    **{n: _metric(n, GUESS) for n in ("accuracy_score", "confusion_matrix", "f1_score", "matthews_corrcoef")},
    **{n: _metric(n, SCORE) for n in ("average_precision_score", "log_loss", "roc_auc_score", "roc_curve")},
    "Ranking": lambda t: metrics.Ranking(t(Y), t(SCORE)).roc_auc_interval(),
    "scores_by_group": lambda t: metrics.scores_by_group(t(Y), t(SCORE), t(np.arange(120) % 2)).roc_auc,
    "k_fold": _estimated(model_selection.k_fold, fastlin.GaussianNB(), shuffle=True),
    "hold_out": _estimated(model_selection.hold_out, fastlin.GaussianNB()),
    "bootstrap": _estimated(model_selection.bootstrap, fastlin.GaussianNB(), n_resamples=3),
    "ConfusionMatrix": lambda t: metrics.ConfusionMatrix().update(t(Y), t(GUESS)).matrix(),
    "summary": lambda t: fastlin.LogisticRegression(C=np.inf).fit(X, Y).summary(t(X), t(Y)).std_error,
    "margin": lambda t: geometry.hyperplane(fastlin.LogisticRegression().fit(X, Y)).margin(t(X), t(Y)),
    "sigmoid": lambda t: fastlin.sigmoid(t(SCORE)),
    "class_sums": lambda t: backend.class_sums(t(X), t(Y), 2, t(WEIGHT)),
    "ClassMoments": lambda t: backend.ClassMoments([0, 1], 5).update(t(X), t(Y), t(WEIGHT)).mean,
    "Objective": lambda t: backend.Objective(t(X), t(Y), t(WEIGHT)).gradient(t(np.ones(6))),
}


@pytest.mark.parametrize("name", CALLS)
def test_functions(name):
    assert_equal(CALLS[name](DLPack), CALLS[name](np.asarray))


class Refusing(DLPack):
    def __dlpack__(self, **options):
        raise BufferError("it requires a gradient")


class RefusingArray:
    def __array__(self, dtype=None, copy=None):
        raise TypeError("its type is unsupported")


class Cuda:
    __cuda_array_interface__ = None


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (DLPack(X, device=2), r"another device .*\.cpu\(\)"),
        (Cuda(), "another device"),
        (Refusing(X), r"cannot be read as an array: it requires a gradient\. .*\.detach\(\)"),
        (RefusingArray(), "cannot be read as an array: its type is unsupported"),
    ],
)
def test_unreadable_tensors_are_named(tensor, message):
    with pytest.raises(ValueError, match=f"^X .*{message}"):
        fastlin.GaussianNB().fit(tensor, Y)
    with pytest.raises(ValueError, match=f"^y_score .*{message}"):
        metrics.roc_auc_score(Y, tensor)


def test_the_array_protocol_serves_where_dlpack_cannot():
    class Both(Refusing, ArrayMethod):
        pass

    assert np.shares_memory(as_array(Both(X), "X"), X)


def test_batches_and_foreign_models():
    from sklearn.naive_bayes import GaussianNB

    def outputs(wrap):
        rows = fastlin.Dataset.from_batches(lambda: [(wrap(X), wrap(Y), wrap(WEIGHT))])
        model = fastlin.LogisticRegression().fit(rows)
        folds = fastlin.model_selection.k_fold(GaussianNB(), wrap(X), wrap(Y), cv=2)
        return model.predict_proba(rows), model.score(rows), folds.scores

    assert_equal(outputs(DLPack), outputs(np.asarray))
