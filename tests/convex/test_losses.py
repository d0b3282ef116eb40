"""Losses have one numbering, and a kernel refuses a code that it does not know."""

import pytest

from fastlin import LinearSVC, SGDClassifier
from fastlin._kernels import losses as kernels
from fastlin._objective.loss import Loss
from fastlin.estimators.linear import svm
from fastlin.estimators.online import base
from tests.convex.helpers import text_like
from tests.support import classification

CODES = {name: code for name, code in vars(kernels).items() if name.isupper() and type(code) is int}
del CODES["TILE_ROWS"]


def test_each_loss_has_a_code_of_its_own():
    assert sorted(CODES.values()) == list(range(len(CODES)))
    of_objects = [loss.code for loss in Loss.__subclasses__() if loss.__module__ == Loss.__module__]
    assert len(set(of_objects)) == len(of_objects) >= 4
    assert set(of_objects) <= set(CODES.values())


class Unknown(Loss):
    code, has_dual_step = len(CODES), True


@pytest.mark.parametrize(
    ("data", "penalty", "match"),
    [
        (lambda: classification(50, 3), "l2", "no loss with this code"),
        (lambda: classification(5000, 50), "l2", "no loss with this code"),
        (lambda: classification(5000, 50), "l1", "no loss with this code"),
        (lambda: text_like(500, 5000), "l1", "no loss with this code"),
        (lambda: text_like(500, 5000), "l2", "this code has no dual step"),
    ],
    ids=["newton", "lbfgs", "prox_newton", "orthant", "dual_cd"],
)
def test_a_solver_refuses_an_unknown_code(data, penalty, match, monkeypatch):
    monkeypatch.setitem(svm._LOSSES, "squared_hinge", Unknown())
    with pytest.raises(ValueError, match=match):
        LinearSVC(penalty).fit(*data())


def test_sgd_refuses_an_unknown_code(monkeypatch):
    monkeypatch.setitem(base.LOSSES, "hinge", Unknown.code)
    with pytest.raises(ValueError, match="SGD has no loss with this code"):
        SGDClassifier().fit(*classification())
