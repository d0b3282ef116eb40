"""The first fit and prediction of every model, each in a new process with an empty kernel cache."""

import pytest

import fastlin
from benchmarks.test_resources import _in_new_process

_WRAPPED = {
    "EMClassifier": "GaussianNB",
    "OneVsOneClassifier": "LinearSVC",
    "OneVsRestClassifier": "LinearSVC",
}
_SETTINGS = {"QuadraticDiscriminantAnalysis": "reg_param=0.1", "SGDClassifier": "random_state=0"}
_MODELS = [
    name for name in fastlin.__all__ if name[0].isupper() and hasattr(getattr(fastlin, name), "predict")
]


def first_call(name, folder):
    """On the README's 426 rows, beyond imports."""
    inner = _WRAPPED.get(name)
    before = f"""
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from fastlin import {name}, {inner or name}
X, X_new, y, y_new = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
"""
    arguments = f"{inner}()" if inner else _SETTINGS.get(name, "")
    timed = f"answer = {name}({arguments}).fit(X, y).predict(X_new).tolist()"
    seconds, answer, _ = _in_new_process(before, timed, FASTLIN_CACHE_DIR=str(folder), FASTLIN_INTERPRET="1")
    exec(before + timed, compiled := {})
    assert answer == compiled["answer"]
    return seconds


# The columns are not scaled, and GaussianNB rightly says so.
@pytest.mark.filterwarnings("ignore:Column .* var_smoothing drowns")
@pytest.mark.parametrize("name", _MODELS)
def test_first_call(note, quick, tmp_path, name):
    if quick and name != "LogisticRegression":
        pytest.skip("one model checks the benchmark")
    seconds = first_call(name, tmp_path)
    note(
        f"First `{name}` on 426 rows, beyond imports, empty cache",
        f"{seconds:.2f} s",
        "1.5 s",
        seconds <= 1.5,
    )
