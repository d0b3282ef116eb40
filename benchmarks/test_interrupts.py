"""How soon Ctrl-C is answered."""

import os
import signal
import threading
import time
from functools import partial

import numpy as np
import pytest

import fastlin
from benchmarks import inputs
from benchmarks.test_resources import _in_new_process

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

_BEAT = 0.005


def longest_wait(call):
    """The longest stretch of the call in which Python could not have run a signal's handler."""
    beats = [time.perf_counter()]
    earlier = signal.signal(signal.SIGALRM, lambda *_: beats.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, _BEAT, _BEAT)
    try:
        call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
    return float(np.diff([*beats, time.perf_counter()]).max())


def _note(note, what, seconds):
    note(f"Ctrl-C: {what}", f"{seconds * 1e3:.0f} ms", "1 s", seconds <= 1)


def _square(quick):
    X = np.random.default_rng(0).standard_normal((300, 40) if quick else (12_000, 3_000))
    return X, np.arange(len(X)) % 3


@pytest.mark.parametrize(
    ("workload", "name", "setting"),
    [
        ("tall", "LogisticRegression", {}),
        ("wide", "LogisticRegression", {}),
        ("wide", "LogisticRegression", {"l1_ratio": 1}),
        ("tall", "Perceptron", {"max_iter": 5, "tol": None}),
        ("3,000 dense columns", "LinearDiscriminantAnalysis", {}),
        ("3,000 dense columns", "RidgeClassifier", {}),
    ],
    ids=["tall", "wide", "lasso", "perceptron", "lda", "ridge"],
)
def test_interrupt_of_fit(note, quick, workload, name, setting):
    X, y = inputs.load(workload, quick) if workload.isalpha() else _square(quick)
    model = getattr(fastlin, name)(**setting)
    wait = longest_wait(partial(model.fit, X, y))
    assert model.score(X[:5_000], y[:5_000]) > 0.4
    place = f"`{workload}`" if workload.isalpha() else workload
    _note(note, f"longest wait in {'L1 ' * ('l1_ratio' in setting)}{name} fit, {place}", wait)


def test_interrupt_of_auc(note, quick):
    y, score = inputs.load("scores", quick)
    auc = fastlin.metrics.roc_auc_score
    assert auc(y, score) == pytest.approx(0.856, abs=0.02)
    _note(note, "longest wait in `roc_auc_score`, `scores`", longest_wait(partial(auc, y, score)))


def test_interrupt_of_compilation(note, tmp_path):
    before = "from benchmarks.test_interrupts import longest_wait\nfrom fastlin import GaussianNB"
    timed = "answer = longest_wait(lambda: GaussianNB().fit([[0], [1], [5], [6]], [0, 0, 1, 1]))"
    _, wait, _ = _in_new_process(before, timed, FASTLIN_CACHE_DIR=str(tmp_path), FASTLIN_INTERPRET="0")
    assert any(tmp_path.glob("*/*"))
    _note(note, "longest wait in a first compilation", wait)


def test_interrupt_of_threads(note, quick, request):
    """From a real signal to the exception, while each thread is in an endless fit of its own."""
    # A shell's background job starts with SIGINT ignored, and this fit would then never end.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    X, y = inputs.load("tall", quick)
    fastlin.SGDClassifier(max_iter=1, tol=None).fit(X, y)
    model, sent = fastlin.OneVsRestClassifier(fastlin.SGDClassifier(max_iter=10**9, tol=None)), []

    def press():
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.5, press).start()
        model.fit(X, np.arange(len(y)) % 4)
    _note(note, "one-vs-rest fits on all threads, `tall`", time.perf_counter() - sent[0])
    assert not hasattr(model, "classes_")
