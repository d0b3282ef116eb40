"""What ten folds of a one-pass model cost, as a multiple of one fit."""

import pytest

import fastlin
from benchmarks import inputs, measure
from fastlin.model_selection import k_fold

_MOST_FITS = 3


@pytest.mark.parametrize("shuffle", [False, True], ids=["in-order", "shuffled"])
@pytest.mark.parametrize("name", ["LinearDiscriminantAnalysis", "GaussianNB"])
def test_ten_folds_against_one_fit(note, name, shuffle, quick, seconds):
    X, y = inputs.load("tall", quick)
    model = getattr(fastlin, name)()
    one = measure.best_time(lambda: model.fit(X, y), seconds / 2)
    ten = measure.best_time(lambda: k_fold(model, X, y, cv=10, shuffle=shuffle), seconds / 2)
    assert k_fold(model, X, y, cv=10, shuffle=shuffle).mean == pytest.approx(model.score(X, y), abs=0.01)
    what = f"10 {'shuffled ' * shuffle}folds of {name} on `tall`, scoring included"
    note(what, f"{ten / one:.1f} times one fit", f"{_MOST_FITS} times", ten <= _MOST_FITS * one)
