"""The shapes of the sweep, and the search for the fastest scikit-learn setting that reaches the gap."""

import math
import time
import warnings
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import linear_model, svm

from benchmarks import measure, objectives, workloads
from benchmarks.judges import GAP

# A peer is followed until it has taken this many times as long as fastlin.
PATIENCE = 3
_SECONDS = 0.1
_CLEARLY = 1.2
_MOST_HESSIAN_PRODUCTS = 3e11
_FORMS = {
    "float64": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "Fortran": np.asfortranarray,
    "frame": lambda X: pd.DataFrame({f"x{j}": column for j, column in enumerate(X.T)}),
}


class Shape(NamedTuple):
    rows: int
    columns: int
    classes: int = 2
    C: float = 1.0
    form: str = "float64"
    model: str = "LogisticRegression"

    def __str__(self):
        return f"{self.model}-{self.rows}x{self.columns}x{self.classes}-C{self.C:g}-{self.form}"

    def shrunk(self):
        return self._replace(
            rows=min(self.rows, 300), columns=min(self.columns, 30), classes=min(self.classes, 3)
        )

    def data(self):
        if self.form != "sparse":
            X, y = workloads.tall(self.rows, self.columns, self.classes)
            return _FORMS[self.form](X), np.unique(y, return_inverse=True)[1]
        X, y = workloads.wide(self.rows, self.columns, 40)
        if self.classes > 2:
            rng = np.random.default_rng(1)
            scores = X @ (4 * rng.standard_normal((self.columns, self.classes)))
            y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
        return X, np.unique(y, return_inverse=True)[1]

    def setting(self):
        return {"alpha": 1 / self.C} if self.model == "RidgeClassifier" else {"C": self.C}

    def objective(self, X, y):
        X = X if self.form == "sparse" else np.asarray(X)
        if self.model == "RidgeClassifier":
            return objectives.Squared(X, y, self.C / 2)
        if self.model == "LinearSVC":
            return objectives.SquaredHinge(X, y, self.C)
        return (objectives.Softmax if self.classes > 2 else objectives.Logistic)(X, y, self.C)

    def peers(self):
        """By name, functions from a number of iterations to a model that stops at nothing else."""

        def peer(cls, **setting):
            return lambda steps: cls(**self.setting(), **setting, tol=1e-15, max_iter=steps, random_state=0)

        if self.model == "LinearSVC":
            return {"dual": peer(svm.LinearSVC, dual=True), "primal": peer(svm.LinearSVC, dual=False)}
        weights = self.columns * (self.classes if self.classes > 2 else 1)
        factorises = weights <= 6_000 and self.rows * weights**2 <= _MOST_HESSIAN_PRODUCTS
        if self.model == "RidgeClassifier":
            solvers = ["lsqr", "sparse_cg"] + ["cholesky"] * (self.form != "sparse")
            return {solver: peer(linear_model.RidgeClassifier, solver=solver) for solver in solvers}
        solvers = ["lbfgs", "newton-cg", "sag"] + ["newton-cholesky"] * factorises
        return {solver: peer(linear_model.LogisticRegression, solver=solver) for solver in solvers}


SHAPES = [
    Shape(100, 2),
    Shape(100, 20, C=1e4),
    Shape(100, 5_000),
    Shape(150, 4, 3),
    Shape(100, 20, 5, form="frame"),
    Shape(500, 200, C=1e-3),
    Shape(1_000, 50, form="float32"),
    Shape(1_000, 20, 10),
    Shape(1_000, 1_000),
    Shape(1_000, 1_000, C=1e4),
    Shape(1_000, 1_000, C=1e-3, form="Fortran"),
    Shape(2_000, 5_000, form="float32"),
    Shape(5_000, 100, 3, C=1e-3),
    Shape(10_000, 10, form="frame"),
    Shape(10_000, 500),
    Shape(10_000, 500, C=1e-3),
    Shape(10_000, 2_000, C=0.1),
    Shape(10_000, 20, 100),
    Shape(10_000, 200, 20, C=0.01, form="float32"),
    Shape(50_000, 1_000, form="float32"),
    Shape(100_000, 5, 3, C=1e4, form="Fortran"),
    Shape(100_000, 50, 10),
    Shape(500_000, 50, form="Fortran"),
    Shape(500_000, 50, C=1e-3, form="frame"),
    Shape(10_000_000, 2),
    Shape(10_000_000, 10, C=1e4, form="float32"),
    Shape(300, 1_000, form="sparse"),
    Shape(5_000, 2_000, 5, form="sparse"),
    Shape(100_000, 100, form="sparse"),
    Shape(100_000, 20_000, C=1e-3, form="sparse"),
    Shape(100_000, 20_000, C=1e4, form="sparse"),
    Shape(50_000, 20_000, 10, form="sparse"),
    Shape(50_000, 500_000, C=1e-3, form="sparse"),
    Shape(50_000, 500_000, C=100, form="sparse"),
    Shape(100_000, 10_000_000, form="sparse"),
    Shape(100, 10, model="LinearSVC"),
    Shape(1_000, 1_000, C=0.01, model="LinearSVC"),
    Shape(10_000, 100, model="LinearSVC"),
    Shape(2_000, 5_000, form="sparse", model="LinearSVC"),
    Shape(50_000, 200_000, form="sparse", model="LinearSVC"),
    Shape(100_000, 20_000, C=1e-3, form="sparse", model="LinearSVC"),
    Shape(100, 10, model="RidgeClassifier"),
    Shape(1_000, 2_000, model="RidgeClassifier"),
    Shape(20_000, 1_000, C=1e-3, form="float32", model="RidgeClassifier"),
    Shape(100_000, 20_000, form="sparse", model="RidgeClassifier"),
    Shape(50_000, 200_000, form="sparse", model="RidgeClassifier"),
]


def timed(make, X, y):
    """The best of a few fits if they are short, and the model."""
    start = time.perf_counter()
    model = make().fit(X, y)
    first = time.perf_counter() - start
    return min([first, *islice(measure.rounds(lambda: make().fit(X, y), _SECONDS - first), 19)]), model


def time_to_gap(peer, X, y, gap_of, most_seconds):
    """The time of the fewest iterations that reach the gap, as if an oracle stopped the peer; or infinity.

    The peer runs on one thread and on all, until one of those is clearly the faster.
    """
    counts = None

    def attempt(steps):
        nonlocal counts
        with warnings.catch_warnings(action="ignore"):
            timings = measure.on_each_thread_count(
                lambda threads: lambda: peer(steps).fit(X, y), min(_SECONDS, 20 * most_seconds), counts
            )
        fastest = timings[0]
        if steps > 1:  # A single iteration is mostly the checks of the input.
            counts = sorted(
                (t.threads for t in timings if t.seconds <= _CLEARLY * fastest.seconds), reverse=True
            )
        return fastest.seconds, gap_of(fastest.answer) <= GAP

    too_few, steps, best = 0, 1, math.inf
    while True:
        seconds, is_reached = attempt(steps)
        if is_reached:
            best, enough = seconds, steps
            break
        if seconds > most_seconds or steps > 1e5:
            return math.inf
        too_few, steps = steps, math.ceil(steps * min(max(1.2 * most_seconds / seconds, 1.3), 8))
    while enough - too_few > max(enough // 8, 1):
        steps = (too_few + enough) // 2
        seconds, is_reached = attempt(steps)
        if is_reached:
            best, enough = min(best, seconds), steps
        elif seconds > most_seconds:
            break
        else:
            too_few = steps
    return best
