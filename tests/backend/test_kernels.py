"""The public kernels, from Python and from a user's own compiled code."""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fastlin
from fastlin import backend, metrics, reference
from fastlin.backend import linear_scores, perceptron_sweep, sigmoid
from tests.support import FORMS, classification

pytestmark = pytest.mark.slow

X, Y = classification()
WEIGHT = np.arange(len(Y)) % 4 / 2
COEF = np.linspace(-1, 1, 15).reshape(3, 5)
CSR = sp.csr_array(X)
PARTS = (CSR.data, CSR.indices, CSR.indptr, CSR.shape)
ROWS = {"dense": X, "scipy": CSR}


@pytest.mark.parametrize("form", ["float64", "fortran", "list", "csr", "csr-repeats", "pandas"])
def test_scores(form):
    assert_allclose(linear_scores(FORMS[form](X), COEF, [1.0, 2, 3]), X @ COEF.T + [1, 2, 3], atol=1e-14)


def test_one_score_of_a_slice_of_sparse_rows():
    some = (CSR.data, CSR.indices, CSR.indptr[10:21], (10, 5))
    assert_allclose(linear_scores(some, COEF[0], 2), X[10:20] @ COEF[0] + 2, atol=1e-14)
    assert linear_scores(X[:0], COEF, np.zeros(3)).shape == (0, 3)


def test_sigmoid_keeps_its_digits_in_both_tails():
    z = np.r_[np.linspace(-700, 700, 1001), -np.inf, np.inf, np.nan].reshape(4, -1)
    assert_allclose(sigmoid(z), expit(z), rtol=1e-15)
    assert sigmoid(0) == 0.5


@pytest.mark.parametrize("rows", ROWS)
def test_class_sums(rows):
    assert_array_equal(backend.class_sums(ROWS[rows], Y, 3, WEIGHT), (np.eye(3)[Y].T * WEIGHT) @ X)


def test_confusion_counts():
    guess = (X[:, 0] > 0).astype(int)
    expected = (np.eye(2)[Y].T * WEIGHT) @ np.eye(2)[guess]
    assert_array_equal(backend.confusion_counts(Y, guess, 2, WEIGHT), expected)


@pytest.mark.parametrize("order", [np.arange(len(Y)), np.argsort(-X[:, 0])], ids=["unsorted", "descending"])
def test_threshold_sweep(order):
    score = X[:, 0]
    thresholds, tp, fp = backend.threshold_sweep(Y[order], score[order], WEIGHT[order])
    assert_array_equal(thresholds, [np.inf, *np.unique(score[WEIGHT > 0])[::-1]])
    above = score >= thresholds[:, None]
    assert_array_equal([tp, fp], [above @ (WEIGHT * Y), above @ (WEIGHT * (1 - Y))])
    f2 = [metrics.fbeta_score(Y, guess, beta=2, sample_weight=WEIGHT) for guess in above[1:]]
    assert backend.best_fbeta(tp, fp, beta=2) == 1 + np.argmax(f2)


@pytest.mark.parametrize("rows", ROWS)
def test_perceptron_sweeps_follow_the_reference(rows):
    orders = [np.random.default_rng(seed).permutation(len(Y))[:100] for seed in range(3)]
    w, b, mistakes, _ = reference.perceptron(X, 2 * Y - 1, orders, WEIGHT, rate=0.5)
    coef, intercept = np.zeros(5), np.zeros(1)
    assert [perceptron_sweep(ROWS[rows], Y, coef, intercept, o, WEIGHT, 0.5) for o in orders] == mistakes
    assert_array_equal([*coef, *intercept], [*w, b])


def test_a_failed_sweep_changes_nothing():
    coef, intercept, spoilt = np.ones(5), np.ones(1), X.copy()
    spoilt[-1] = np.nan
    with pytest.raises(ValueError, match="not finite"):
        perceptron_sweep(spoilt, Y, coef, intercept, np.arange(len(Y)), WEIGHT)
    assert_array_equal([*coef, *intercept], np.ones(6))


def _sweep(**changes):
    usual = {"X": X, "y": Y, "coef": np.zeros(5), "intercept": np.zeros(1), "order": np.arange(9)}
    return perceptron_sweep(**usual | {"sample_weight": WEIGHT} | changes)


def _score_parts(position, part):
    return linear_scores((*PARTS[:position], part, *PARTS[position + 1 :]), COEF[0], 0.0)


MISUSES = [
    ("each column", lambda: linear_scores(X, COEF[:, :4].copy(), np.zeros(3))),
    ("each row of coef", lambda: linear_scores(X, COEF, np.zeros(2))),
    ("2d array", lambda: linear_scores(X[0], COEF)),
    ("Complex", lambda: linear_scores(X + 0j, COEF)),
    ("not finite", lambda: linear_scores(X * np.nan, COEF, np.zeros(3))),
    ("tuple for X", lambda: linear_scores(PARTS[:3], COEF)),
    ("within data", lambda: _score_parts(0, CSR.data[:-1])),
    ("outside its columns", lambda: _score_parts(1, CSR.indices + 1)),
    ("outside its columns", lambda: _score_parts(1, CSR.indices - 1)),
    ("Give integers", lambda: _score_parts(1, CSR.indices / 1)),
    ("must rise", lambda: _score_parts(2, CSR.indptr[::-1])),
    ("must rise", lambda: _score_parts(2, CSR.indptr - 1)),
    ("one row less", lambda: _score_parts(3, (121, 5))),
    ("0 to n_classes", lambda: backend.class_sums(X, Y, 1, WEIGHT)),
    ("0 to n_classes", lambda: backend.class_sums(X, -Y, 2, WEIGHT)),
    ("inconsistent", lambda: backend.class_sums(X, Y[1:], 2, WEIGHT)),
    ("one weight for each", lambda: backend.class_sums(X, Y, 2, WEIGHT[1:])),
    ("0 or more", lambda: backend.class_sums(X, Y, 2, -WEIGHT)),
    ("not finite", lambda: backend.class_sums(X * np.nan, Y, 2, WEIGHT)),
    ("n_classes must", lambda: backend.confusion_counts(Y, Y, 0, WEIGHT)),
    ("inconsistent", lambda: backend.confusion_counts(Y, Y[1:], 2, WEIGHT)),
    ("NaN", lambda: backend.threshold_sweep(Y, Y * np.nan, WEIGHT)),
    ("positive row", lambda: backend.threshold_sweep(Y + 1, WEIGHT, WEIGHT)),
    ("same length", lambda: backend.best_fbeta(WEIGHT, WEIGHT[1:])),
    ("each column", lambda: _sweep(coef=np.zeros(4))),
    ("in place", lambda: _sweep(coef=np.zeros(5, int))),
    ("in place", lambda: _sweep(intercept=0.0)),
    ("one float", lambda: _sweep(intercept=np.zeros(0))),
    ("row numbers", lambda: _sweep(order=np.array([120]))),
    ("row numbers", lambda: _sweep(order=np.array([-1]))),
    ("mask", lambda: _sweep(order=Y > 0)),
    ("rate", lambda: _sweep(rate=0)),
]


@pytest.mark.parametrize(("message", "call"), MISUSES, ids=[message for message, _ in MISUSES])
def test_misuse_raises(message, call):
    with pytest.raises(ValueError, match=message):
        call()


@numba.njit
def _train_and_judge(rows, y, coef):
    intercept = np.zeros(1)
    mistakes = perceptron_sweep(rows, y, coef, intercept, rate=0.5)
    scores = backend.linear_scores(rows, coef, intercept)
    thresholds, tp, fp = backend.threshold_sweep(y, scores)
    table = backend.confusion_counts(y, scores >= thresholds[backend.best_fbeta(tp, fp)], 2)
    return mistakes, sigmoid(scores), sigmoid(scores[0]), table, backend.class_sums(rows, y, n_classes=2)


@pytest.mark.parametrize("rows", [X, PARTS], ids=["dense", "csr"])
def test_compiled_code_calls_every_kernel(rows):
    coef = np.zeros(5)
    mistakes, proba, first, table, sums = _train_and_judge(rows, Y, coef)
    w, b, expected, _ = reference.perceptron(X, 2 * Y - 1, [range(len(Y))], rate=0.5)
    scores = X @ w + b
    assert [mistakes] == expected
    assert_array_equal(coef, w)
    assert_allclose([first, *proba], expit([scores[0], *scores]), rtol=1e-15)
    best = max(metrics.f1_score(Y, scores >= threshold) for threshold in scores)
    assert 2 * table[1, 1] / (table[1].sum() + table[:, 1].sum()) == pytest.approx(best)
    assert_array_equal(sums, np.eye(2)[Y].T @ X)
    with pytest.raises(ValueError, match="each column"):
        _train_and_judge(rows, Y, np.zeros(4))


CLIENT = """
import numba, numpy as np
from fastlin.backend import linear_scores, perceptron_sweep, sigmoid

@numba.njit(cache=True, parallel=True)
def one_against_rest(X, targets):
    coef, first = np.zeros((len(targets), X.shape[1])), np.empty(len(targets))
    for k in numba.prange(len(targets)):
        perceptron_sweep(X, targets[k], coef[k])
        first[k] = sigmoid(linear_scores(X, coef[k])[0])
    return coef, first

coef, first = one_against_rest(np.eye(3), np.eye(3, dtype=np.int64))
assert (coef == 2 * np.eye(3) - 1).all() and np.allclose(first, 1 / (1 + np.exp([-1, 1, 1])))
print(len(getattr(getattr(one_against_rest, "stats", None), "cache_hits", ())))
"""


def _run_client(folder, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(fastlin.__file__).parents[1])} | variables
    command = [sys.executable, "-W", "error::UserWarning", folder / "client.py"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


def test_a_parallel_client_is_cached(tmp_path):
    (tmp_path / "client.py").write_text(CLIENT)
    assert [_run_client(tmp_path, NUMBA_DISABLE_JIT="0") for _ in range(2)] == [0, 1]


def test_a_client_runs_with_the_jit_off(tmp_path):
    (tmp_path / "client.py").write_text(CLIENT)
    assert _run_client(tmp_path, NUMBA_DISABLE_JIT="1") == 0
