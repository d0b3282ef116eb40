"""``verbose=1`` prints the plan and its progress, and ``solver_`` names the solvers that ran."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from fastlin import LinearSVC, LogisticRegression, LogisticRegressionCV, reference
from tests.convex.helpers import text_like
from tests.support import classification

CASES = {
    "newton": (LogisticRegression(), lambda: classification(100, 3)),
    "sample+lbfgs": (LogisticRegression(), lambda: classification(100_000, 10)),
    "prox_newton": (LogisticRegression(l1_ratio=1), lambda: classification(100, 3)),
    "multipliers": (LinearSVC(loss="hinge"), lambda: classification(100, 3)),
    "dual_cd": (LinearSVC(), lambda: text_like(500, 5000)),
}


def printed(model, X, y, capsys):
    model.set_params(verbose=1).fit(X, y)
    out, err = capsys.readouterr()
    assert out == ""
    return err


@pytest.mark.parametrize("solver", CASES)
def test_the_log_follows_the_plan_and_changes_nothing(solver, capsys):
    model, (X, y) = clone(CASES[solver][0]), CASES[solver][1]()
    quiet = clone(model).fit(X, y)
    assert capsys.readouterr() == ("", "")
    log = printed(model, X, y, capsys)
    plan, *lines = (line.removeprefix(f"{type(model).__name__}: ") for line in log.splitlines())
    planned = re.fullmatch("plan: (.*), as far as is needed", plan)[1].split(", then ")
    ran = [line for line in lines if not line.startswith("step ")]
    assert ran == planned[: len(ran)]
    assert "+".join(ran) == model.solver_ == quiet.solver_ == solver
    assert lines[-1].startswith("step ")
    assert_array_equal(model.coef_, quiet.coef_)


def test_the_log_goes_from_the_null_model_to_the_optimum(capsys):
    X, y = classification(100, 3)
    values = re.findall(r"step \d+, objective (.*)", printed(LogisticRegression(), X, y, capsys))
    counts = np.bincount(y)
    best = reference.logistic_objective(X, y, *reference.logistic_regression(X, y))
    assert_allclose([float(values[0]), float(values[-1])], [-counts @ np.log(counts / 100), best], rtol=1e-6)


def test_each_class_against_the_rest_is_named(capsys):
    X, y = classification(100, 3, 3)
    log = printed(LinearSVC(), X, np.array(["a", "b", "c"])[y], capsys)
    assert sorted(re.findall(r"LinearSVC, class (\w): plan", log)) == ["a", "b", "c"]


def test_a_search_reports_each_fold_and_each_solver_once(capsys):
    model = LogisticRegressionCV(Cs=2, cv=2, l1_ratios=[0, 1])
    log = printed(model, *classification(100, 3), capsys)
    assert re.findall(r"Fold (\d), l1_ratio (\d)", log) == [("0", "0"), ("0", "1"), ("1", "0"), ("1", "1")]
    ran = re.findall(r"(?m)^LogisticRegressionCV: (\w+)$", log)
    assert sorted(model.solver_.split("+")) == sorted(set(ran))
    assert len(ran) > len(set(ran)) > 1
