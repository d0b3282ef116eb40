"""How an answer is checked. A judge asserts, and returns the figures to record."""

import hashlib
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
import scipy.sparse as sp

from benchmarks import entries, inputs, objectives
from benchmarks.entries import DEFAULT, FITTED_ROWS, OURS, Entry

GAP = 1e-6
EPOCHS = 5
CHECKED_ROWS = 5_000
_BRACKET = 1e-7
# A peer that is further off than this was given the wrong objective, or a poor setting.
_PEER_GAP = 1e-2


@dataclass(frozen=True)
class Optimum:
    """The gap to the minimum of an objective from ``objectives.py``."""

    objective: type
    C: float = 1.0
    tight: Entry | None = None  # a much tighter solve, where Newton steps from fastlin's answer would be slow
    bracket: tuple = ()  # further arguments of the objective's method

    def __call__(self, case, entry, model, quick):
        ours = model if entry.package == OURS else None
        return {"gap": _checked_gap(entry, model, *self.with_minimum(case, quick, ours))}

    def with_minimum(self, case, quick, ours=None):
        """The objective on the case's workload, and f*. Giving fastlin's answer saves a fit."""
        X, y = inputs.load(case.workload, quick)
        objective = self.objective(X, y, self.C)
        key = f"{self.objective} {self.C} {_digest(X, y)} {inspect.getsource(objectives)}"
        least = inputs.stored(f"least-{case.name}", key, lambda: self._least(case, objective, X, y, ours))
        return objective, least

    def _least(self, case, objective, X, y, start):
        """A solver gives only the start: the bounds hold whatever that is."""
        if self.tight or start is None:
            # Should one warn that it stopped short, the bounds say whether that matters.
            with warnings.catch_warnings(action="ignore"):
                start = (self.tight or case.entries[0]).bind((X, y))()
        return _lower_bound(objective, start, *self.bracket)


def softmax_optimum(C):
    """On nearly separable data NumPy's Newton steps take hours, so the gradient's bound must do at once."""
    tight = entries.model("fastlin.LogisticRegression", C=C, tol=1e-5, max_iter=1_000)
    return Optimum(objectives.Softmax, C, tight, (_BRACKET / 2,))


def each_optimum(case, entry, scheme, quick):
    """The worst gap among the logistic regressions of a one-vs-rest or one-vs-one scheme."""
    X, y = inputs.load(case.workload, quick)
    classes = range(y.max() + 1)
    if len(scheme.estimators_) == len(classes):
        problems = [(slice(None), k) for k in classes]
    else:
        problems = [((y == j) | (y == k), k) for j, k in combinations(classes, 2)]
    gaps = []
    for model, (rows, positive) in zip(scheme.estimators_, problems, strict=True):
        objective = objectives.Logistic(X[rows], y[rows] == positive, C=1.0)
        gaps.append(certified_gap(entry, model, objective))
    return {"gap": max(gaps)}


def each_label(case, entry, scheme, quick):
    """The worst gap among the squared-hinge models of all labels.

    Each objective is 1-strongly convex, so its gradient at a much tighter solve bounds its minimum.
    """
    X, Y = inputs.load(case.workload, quick)
    problems = [objectives.SquaredHinge(X, y, C=1.0) for y in Y.T]

    def bounds():
        tight = entries.wrapped("fastlin.OneVsRestClassifier", entries.model("fastlin.LinearSVC", tol=1e-7))
        return list(map(_lower_bound, problems, tight.bind((X, Y))().estimators_))

    least = inputs.stored(f"least-{case.name}", _digest(X, Y) + inspect.getsource(objectives), bounds)
    each = zip(scheme.estimators_, problems, least, strict=True)
    return {"gap": max(_checked_gap(entry, *label) for label in each)}


def certified_gap(entry, model, objective):
    """The gap to a bound on the minimum that starts from the model itself."""
    return _checked_gap(entry, model, objective, _lower_bound(objective, model))


def _lower_bound(objective, start, *how):
    lower, upper = objective.bracket(objectives.parameters(start), *how)
    assert upper - lower <= _BRACKET * upper, f"the minimum is known only to {1 - lower / upper:.0e}"
    return float(lower)


def _checked_gap(entry, model, objective, least):
    gap = float(objective.value(objectives.parameters(model)) / least - 1)
    most = GAP if entry.package == OURS else np.inf if entry.name == DEFAULT else _PEER_GAP
    assert -1e-10 < gap <= most, f"{entry.name} is {gap:.1e} from the optimum"
    return gap


def procedure(case, entry, model, quick):
    """The perceptron and SGD have no optimum, and each library shuffles in its own way."""
    X, y = inputs.head(inputs.load(case.workload, quick), CHECKED_ROWS)
    accuracy = float(np.mean(model.predict(X) == y))
    assert model.n_iter_ == EPOCHS
    assert accuracy > np.bincount(y).max() / len(y) + 0.05
    return {"accuracy": accuracy}


@dataclass(frozen=True)
class Equal:
    """``view(answer, *arrays)`` must equal ``expected(*arrays)``."""

    expected: Callable
    view: Callable = lambda answer, *arrays: answer
    tolerance: float = 1e-9

    def __call__(self, case, entry, answer, quick):
        seen = self.view(answer, *inputs.load(case.workload, quick))
        expected = _expected(self.expected, case.workload, quick)
        pairs = zip(seen, expected, strict=True) if isinstance(expected, tuple) else [(seen, expected)]
        for ours, right in pairs:
            assert np.shape(ours) == np.shape(right)
            np.testing.assert_allclose(ours, right, rtol=self.tolerance, atol=self.tolerance)
        return {}


def same_model(fit):
    """A closed-form model must give the probabilities that ``fit`` gives."""

    def view(model, X, y):
        return model.predict_proba(X[:CHECKED_ROWS])

    # Smoothing a variance by one part in 1e9 moves a probability by about this much.
    return Equal(lambda X, y: view(fit(X, y), X, y), view, tolerance=1e-7)


def same_prediction(fit, rows, iterative):
    """The last probabilities must be those that ``fit`` gives, from the rows that the predictors get."""

    def expected(X, y):
        return fit(X[:FITTED_ROWS], y[:FITTED_ROWS]).predict_proba((X[:rows] if rows else X)[-CHECKED_ROWS:])

    # A gap of 1e-6 fixes a logistic model's probabilities to about 1e-3.
    return Equal(expected, lambda proba, X, y: proba[-CHECKED_ROWS:], tolerance=2e-3 if iterative else 1e-7)


@lru_cache(maxsize=1)
def _expected(compute, workload, quick):
    return compute(*inputs.load(workload, quick))


def _digest(X, y):
    """Of the labels and the first rows: enough to notice that a workload has changed."""
    values = X[:1_000].data if sp.issparse(X) else X[:1_000]
    return hashlib.sha256(values.tobytes() + y.tobytes() + repr(X.shape).encode()).hexdigest()
