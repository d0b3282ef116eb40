"""Pickles and copies."""

import copy
import io
import pickle
import threading

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier

import fastlin as F
from fastlin._store import pickles
from tests.storage.cases import CASES, FIRST, assert_same, build, inputs, life
from tests.storage.results import RESULTS

X, y = inputs("dense", FIRST)


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module.partition(".")[0] in ("fastlin", "sklearn"):
            assert "._" not in f"{module}.{name}"
            assert name in __import__(module, fromlist=["__all__"]).__all__
        return super().find_class(module, name)


def repickled(value):
    return PublicOnly(io.BytesIO(pickle.dumps(value))).load()


@pytest.mark.parametrize("name", CASES)
def test_a_pickle_names_public_paths_and_restores_every_attribute(name):
    model, kind = build(name), CASES[name][0]
    if name != "pipeline":
        assert [key for key in model.__getstate__() if key.startswith("_")] == ["__fastlin__"]
    twins = repickled(model), copy.deepcopy(model)
    for twin in twins:
        assert_same(model, twin)
    found = [life(twin, kind) for twin in twins]
    assert_same(found, [life(model, kind)] * 2)


@pytest.mark.parametrize("name", RESULTS)
def test_results_name_public_paths(name):
    make, read = RESULTS[name]
    assert type(make()).__name__ == name
    assert_same(read(make()), read(repickled(make())))


def test_a_metric_inside_a_model_is_named_by_its_public_path():
    assert repickled(F.LogisticRegressionCV(scoring=F.metrics.f1_score)).scoring is F.metrics.f1_score
    everything = [getattr(F.metrics, name) for name in F.metrics.__all__]
    assert repickled(everything) == everything


@pytest.mark.parametrize("cls", [F.metrics.ConfusionMatrix, F.metrics.RankingSketch])
def test_an_empty_stream(cls):
    assert repr(repickled(cls()).update([0, 1], [0, 1])) == repr(cls().update([0, 1], [0, 1]))


def test_metadata_requests():
    with sklearn.config_context(enable_metadata_routing=True):
        model = F.GaussianNB().set_fit_request(sample_weight="w")
    assert repickled(model).get_metadata_routing().fit.requests == {"sample_weight": "w"}


@pytest.mark.parametrize("name", ["gaussian", "lda", "mixed", "sgd", "encoder"])
def test_joblib_with_memory_maps(name, path):
    model = build(name)
    joblib.dump(model, path)
    assert_same(life(joblib.load(path, mmap_mode="c"), CASES[name][0]), life(model, CASES[name][0]))


class Annotated(F.GaussianNB):
    def __init__(self, note=None):
        super().__init__()
        self.note, self._own = note, [1]

    def fit(self, X, y):
        super().fit(X, y).rows_ = len(X)
        return self


class Locked(F.GaussianNB):
    def __getstate__(self):
        state = super().__getstate__()
        del state["lock"]
        return state

    def __setstate__(self, state):
        self.__dict__.update(state, lock=threading.Lock())


def test_subclasses():
    model = pickle.loads(pickle.dumps(Annotated(len).fit(X, y)))
    assert (type(model), model.note, model._own, model.rows_) == (Annotated, len, [1], len(X))
    locked = Locked().fit(X, y)
    locked.lock = threading.Lock()
    assert_same(model.predict_proba(X), pickle.loads(pickle.dumps(locked)).predict_proba(X))
    assert copy.copy(locked).lock is not locked.lock is not copy.deepcopy(locked).lock
    assert b"fastlin.estimators" not in pickle.dumps(model)
    assert b"fastlin._" not in pickle.dumps(model)


def test_other_libraries_models_inside():
    model = F.OneVsRestClassifier(RidgeClassifier()).fit(X, y)
    assert_same(model.decision_function(X), pickle.loads(pickle.dumps(model)).decision_function(X))


def test_a_model_that_was_bent_by_hand_is_pickled_as_it_is():
    model = F.GaussianNB().fit(X, y)
    model.theta_ = np.zeros((1, 1))
    assert_same(model, pickle.loads(pickle.dumps(model)))


def test_a_plain_dict_is_accepted():
    model, twin = build("mixed"), F.NaiveBayes.__new__(F.NaiveBayes)
    twin.__setstate__(dict(vars(model)))
    assert_same(model, twin)


def test_a_parameter_that_is_newer_than_the_pickle_takes_its_default():
    model = F.LogisticRegression(C=2.0)
    del model.tol
    assert repickled(model).get_params() == F.LogisticRegression(C=2.0).get_params()


@pytest.mark.parametrize("cls", [F.GaussianNB, F.metrics.ConfusionMatrix])
def test_a_newer_pickle_is_refused(cls, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(pickles, "FORMAT_VERSION", 99)
        pickled = pickle.dumps(cls())
    with pytest.raises(ValueError, match=f"{cls.__name__}.*format version 99.*Upgrade fastlin"):
        pickle.loads(pickled)


def test_a_deep_copy_of_a_frozen_model_is_still_frozen():
    X, y = np.eye(4), [0, 0, 1, 1]
    frozen = copy.deepcopy(FrozenEstimator(F.LogisticRegression().fit(X, y)))
    assert frozen.fit(X, y[::-1]).predict(X).tolist() == y
