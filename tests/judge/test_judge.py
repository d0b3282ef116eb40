"""The judge itself: the swap takes hold, only calls count, and the list cannot drift."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.metrics
from sklearn.metrics import _classification

import fastlin
from tests.judge.plugin import any_wording, watching_calls
from tests.judge.suites import SUITES, swapped
from tests.judge.verdict import FAILED, KINDS, NOT_OURS, PASSED, Entry, objections, read_entries

ROOT = Path(__file__).parents[2]
SABOTAGE = """
import sys, fastlin
from tests.judge.__main__ import main
fastlin.GaussianNB.predict_proba = lambda self, X: self.predict_log_proba(X)
sys.exit(main(["tests/test_naive_bayes.py", "-k", "test_gnb_priors and not sum or test_gnb_neg_priors"]))
"""


@pytest.mark.slow
def test_a_fault_in_fastlin_fails_the_command():
    run = subprocess.run([sys.executable, "-c", SABOTAGE], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 1, run.stdout + run.stderr
    assert "New failure: tests/test_naive_bayes.py::test_gnb_priors" in run.stdout
    assert re.search(r" 1  passed\n +1  failed\n", run.stdout)


def test_a_running_test_finds_our_names_but_scikit_learn_keeps_its_own():
    theirs, names = sklearn.metrics.f1_score, SUITES["metrics/tests/test_common.py"]
    with swapped(names):
        assert sklearn.metrics.f1_score is fastlin.metrics.f1_score
        assert _classification.f1_score is theirs
    with swapped(names, at_home=True):
        assert _classification.f1_score is fastlin.metrics.f1_score
    assert sklearn.metrics.f1_score is _classification.f1_score is theirs


def test_only_a_call_of_fastlin_counts():
    model, ours = fastlin.GaussianNB, fastlin.metrics.accuracy_score
    with watching_calls() as calls:
        model()
        sklearn.metrics.accuracy_score([0, 1], [0, 1])
    assert calls == []
    with watching_calls() as calls:
        ours([0, 1], [0, 1])
    assert calls == ["accuracy_score"]


def test_the_type_of_an_error_is_judged_and_its_words_are_not():
    with any_wording(), pytest.raises(ValueError, match="other words"):
        int("x")
    with pytest.raises(ValueError), any_wording(), pytest.raises(TypeError, match="invalid literal"):
        int("x")


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ({"m::a[1]": FAILED, "m::a[2]": NOT_OURS, "m::ab": PASSED}, []),
        ({"m::a": FAILED, "m::ab": FAILED}, ["New failure: m::ab"]),
        ({"m::a[1]": FAILED, "m::a[2]": PASSED}, ["Listed, but passes: m::a[2]"]),
        ({"m::b": PASSED}, ["Listed, but never ran: m::a"]),
        ({"m::a": NOT_OURS, "n::a": PASSED}, ["No test called fastlin in m", "Listed, but never ran: m::a"]),
    ],
)
def test_objections(outcomes, expected):
    assert objections(outcomes, [Entry("m::a", "private", "_name")], ["m"]) == expected


def test_each_difference_in_the_list_is_a_row_of_the_docs():
    page = (ROOT / "docs" / "scikit-learn.md").read_text(encoding="utf-8")
    for entry in read_entries():
        assert entry.kind in KINDS and entry.pattern.partition("::")[0] in SUITES
        assert entry.kind != "difference" or f"\n| {entry.why} |" in page, entry
