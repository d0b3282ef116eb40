"""Memory, growth and start-up. Each test checks an answer and records a figure beside its target."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import fastlin
from benchmarks import inputs, measure
from benchmarks.objectives import Logistic, parameters

_MODELS = {
    "tall": [
        "LogisticRegression",
        "LinearSVC",
        "Perceptron",
        "RidgeClassifier",
        "GaussianNB",
        "LinearDiscriminantAnalysis",
        "QuadraticDiscriminantAnalysis",
    ],
    "wide": ["LogisticRegression", "LinearSVC", "Perceptron", "MultinomialNB"],
}
_WITHOUT_PROBABILITIES = ("LinearSVC", "Perceptron", "RidgeClassifier")
_FITS = [(workload, name) for workload, names in _MODELS.items() for name in names]


def _model(name):
    setting = {"max_iter": 5, "tol": None, "random_state": 0} if name == "Perceptron" else {}
    return getattr(fastlin, name)(**setting)


def _warm_memory(call):
    call()  # Compiling takes memory too.
    return measure.extra_memory(call)


def _note_memory(note, what, memory, X):
    share = memory / measure.n_bytes(X)
    note(f"Memory: {what}", f"{share:.1%} of X ({memory / 1e6:.1f} MB)", "10% of X", share <= 0.1)


def _assert_learned(model, X, y):
    assert model.score(X[:5_000], y[:5_000]) > 0.55


def test_memory_is_seen():
    """The gauge itself: it must see a temporary, and leave out the result."""
    _, memory = measure.extra_memory(lambda: np.ones(5_000_000).sum() * np.ones(1_000_000))
    assert 30e6 < memory < 45e6


@pytest.mark.parametrize(("workload", "name"), _FITS)
def test_memory_of_fit(note, quick, workload, name):
    X, y = inputs.load(workload, quick)
    model, memory = _warm_memory(lambda: _model(name).fit(X, y))
    _assert_learned(model, X, y)
    _note_memory(note, f"{name} fit, `{workload}`", memory, X)


@pytest.mark.parametrize(("workload", "name"), [fit for fit in _FITS if fit[1] not in _WITHOUT_PROBABILITIES])
def test_memory_of_predict_proba(note, quick, workload, name):
    X, y = inputs.load(workload, quick)
    model = _model(name).fit(X[:20_000], y[:20_000])
    proba, memory = _warm_memory(lambda: model.predict_proba(X))
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    _note_memory(note, f"{name} `predict_proba`, `{workload}`", memory, X)


@pytest.fixture(params=["float32", "Fortran order", "memory map"])
def layout(request, quick, tmp_path):
    X, _ = inputs.load("tall", quick)
    if request.param == "memory map":
        np.save(tmp_path / "X.npy", X)
        yield request.param, np.load(tmp_path / "X.npy", mmap_mode="r")
        with suppress(OSError):  # Windows keeps a file that is still mapped.
            (tmp_path / "X.npy").unlink()
    else:
        yield request.param, X.astype(np.float32) if request.param == "float32" else np.asfortranarray(X)


def test_memory_of_fit_by_layout(note, quick, layout):
    (X, y), (form, held) = inputs.load("tall", quick), layout
    model, memory = _warm_memory(lambda: _model("LogisticRegression").fit(held, y))
    objective, usual = Logistic(X, y, C=1.0), _model("LogisticRegression").fit(X, y)
    assert objective.value(parameters(model)) == pytest.approx(objective.value(parameters(usual)), rel=1e-6)
    _note_memory(note, f"LogisticRegression fit, `tall`, {form}", memory, held)


def test_memory_of_predict_proba_by_layout(note, quick, layout):
    (X, y), (form, held) = inputs.load("tall", quick), layout
    model = _model("LogisticRegression").fit(X, y)
    proba, memory = _warm_memory(lambda: model.predict_proba(held))
    np.testing.assert_allclose(proba, model.predict_proba(X), atol=1e-5)
    _note_memory(note, f"LogisticRegression `predict_proba`, `tall`, {form}", memory, held)


def test_memory_of_auc(note, quick):
    y, score = inputs.load("scores", quick)
    auc, memory = _warm_memory(lambda: fastlin.metrics.roc_auc_score(y, score))
    assert auc == pytest.approx(0.856, abs=0.02)
    ratio = memory / score.nbytes
    note("Memory: `roc_auc_score`, `scores`", f"{ratio:.2f} times the scores", "1.1", ratio <= 1.1)


@pytest.mark.parametrize(
    ("workload", "name"),
    [("tall", "LogisticRegression"), ("tall", "GaussianNB"), ("wide", "LogisticRegression")],
)
def test_growth_of_fit(note, quick, seconds, workload, name):
    X, y = inputs.load(workload, quick)
    tenth, model = inputs.head((X, y), len(y) // 10), _model(name)
    small = measure.best_time(lambda: model.fit(*tenth), seconds)
    ratio = measure.best_time(lambda: model.fit(X, y), seconds) / small
    _assert_learned(model, X, y)
    note(f"Ten times the rows: {name}, `{workload}`", f"{ratio:.1f} times the time", "11", ratio <= 11)


def test_growth_of_auc(note, quick, seconds):
    whole, auc = inputs.load("scores", quick), fastlin.metrics.roc_auc_score
    tenth = inputs.head(whole, len(whole[0]) // 10)
    ratio = measure.best_time(lambda: auc(*whole), seconds) / measure.best_time(lambda: auc(*tenth), seconds)
    assert auc(*tenth) == pytest.approx(auc(*whole), abs=0.05)
    note("Ten times the rows: `roc_auc_score`, `scores`", f"{ratio:.1f} times the time", "13", ratio <= 13)


@pytest.mark.parametrize(
    ("name", "workload"),
    [
        ("LogisticRegression", "tall"),
        ("LogisticRegression", "imdb"),
        ("GaussianNB", "tall"),
        ("QuadraticDiscriminantAnalysis", "tall"),
    ],
)
def test_two_threads(note, quick, seconds, name, workload):
    if fastlin.get_num_threads() < 2:
        pytest.skip("needs two cores")
    X, y = inputs.load(workload, quick)
    model, times, answers = _model(name), [], []
    for threads in (1, 2):
        with fastlin.num_threads(threads):
            times.append(measure.best_time(lambda: model.fit(X, y), seconds))
            answers.append(model.predict_proba(X[:1_000]))
    np.testing.assert_array_equal(*answers)

    with fastlin.num_threads(2):
        _, passes = measure.count_passes(lambda: model.fit(X, y), len(y))
        reads = times[1] / passes / measure.read_of_all([X], seconds / 5)
    gain = times[0] / times[1]
    measured, met = f"{gain:.2f}x; a pass takes {reads:.1f} reads", gain >= 1.7 or reads <= 1.25
    what = f"Two threads against one: {name}, `{workload}`"
    note(what, measured, "1.7x, or memory-bound (1.25 reads)", met)


def _in_new_process(before, timed, **environment):
    """Seconds taken by the statement ``timed``, the ``answer`` that it sets, and the modules loaded."""
    script = f"""
import json, sys, time
answer = None
{before}
start = time.perf_counter()
{timed}
print(json.dumps([time.perf_counter() - start, answer, list(sys.modules)]))
"""
    options = {"cwd": Path(__file__).parents[1], "env": os.environ | environment}
    return json.loads(subprocess.check_output([sys.executable, "-c", script], **options))


def test_start_of_import(note):
    duration, _, modules = min(_in_new_process("", "import fastlin") for _ in range(3))
    assert not {"numba", "sklearn"} & set(modules)
    note("`import fastlin`", f"{duration * 1e3:.1f} ms", "50 ms", duration <= 0.05)


def test_start_of_auc(note):
    timed = "import fastlin; answer = fastlin.metrics.roc_auc_score([0, 1, 0, 1], [0.1, 0.4, 0.5, 0.8])"
    duration, auc, modules = _in_new_process("import numpy", timed)
    assert auc == 0.75
    assert not {"numba", "sklearn"} & set(modules)
    measured = f"{duration * 1e3:.0f} ms beyond importing NumPy; neither is imported"
    note("First AUC in a new process", measured, "without Numba or scikit-learn", True)


@pytest.fixture(scope="module")
def first_fits(tmp_path_factory, quick):
    before = f"""
from benchmarks.workloads import tall
from fastlin import LogisticRegression
X, y = tall({2_000 if quick else 1_000_000})
"""
    timed = "answer = LogisticRegression().fit(X, y).coef_.tolist()"
    cache = str(tmp_path_factory.mktemp("kernels"))
    variables = {"FASTLIN_CACHE_DIR": cache, "FASTLIN_INTERPRET": "0"}
    return {state: _in_new_process(before, timed, **variables) for state in ("empty", "warm")}


@pytest.mark.parametrize(("cache", "target"), [("empty", 10), ("warm", 1)])
def test_start_of_fit(note, first_fits, cache, target):
    assert first_fits["warm"][1] == first_fits["empty"][1]
    duration = first_fits[cache][0]
    what = f"First logistic fit on `tall` in a new process, beyond imports, {cache} cache"
    note(what, f"{duration:.2f} s", f"{target} s", duration <= target)
