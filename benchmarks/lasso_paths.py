"""The rows for L1 paths: 50 values of C, from the one that selects nothing to a multiple of it."""

from functools import partial
from types import SimpleNamespace

import numpy as np

import fastlin
from benchmarks import inputs, workloads
from benchmarks.entries import OURS, Entry, model
from benchmarks.judges import GAP, Optimum
from benchmarks.objectives import L1Logistic, parameters

_POINTS = 50
_LASSO = {"l1_ratio": 1.0}

inputs.register("genotypes", lambda quick: workloads.genotypes(*((200, 1_500) if quick else ())))
inputs.register(
    "tall(100000, 200)", lambda quick: workloads.tall(*((5_000, 30) if quick else (100_000, 200)))
)


def _grid(X, y, span):
    return np.geomspace(1, span, _POINTS) / np.abs(X.T @ (y - y.mean())).max()


def _with_grid(span, target, X, y):
    return target, _grid(X, y, span)


def _ours(prepared, X, y):
    penalty_path, Cs = prepared
    return penalty_path(fastlin.LogisticRegression(**_LASSO), X, y, Cs=Cs, progress=False)


def _glmnet(prepared, X, y, tol):
    cls, Cs = prepared
    fit = cls(lambda_path=1 / (len(y) * Cs), standardize=False, n_splits=0, tol=tol, max_iter=10**7).fit(X, y)
    points = zip(fit.coef_path_.T, fit.intercept_path_.T, strict=True)
    return [SimpleNamespace(coef_=W.T, intercept_=b) for W, b in points]


def _worst_gap(span, case, entry, models, quick):
    X, y = inputs.load(case.workload, quick)
    gaps = []
    for C, fitted in zip(_grid(X, y, span), models, strict=True):
        tight = model("fastlin.LogisticRegression", C=C, tol=1e-7, max_iter=1_000, **_LASSO)
        objective, least = Optimum(L1Logistic, C, tight).with_minimum(case, quick)
        gaps.append(float(objective.value(parameters(fitted)) / least - 1))
    assert min(gaps) > -1e-10
    assert max(gaps) <= (GAP if entry.package == OURS else 1e-2), f"{max(gaps):.1e} from an optimum"
    return {"gap": max(gaps)}


def _row(name, workload, span, *targets):
    prepare = partial(_with_grid, span)
    entries = [
        Entry("fastlin.model_selection.penalty_path", _ours, {}, prepare=prepare),
        Entry("glmnet.LogitNet", _glmnet, {"tol": 1e-7}, prepare=prepare),
    ]
    return name, f"L1 path, to {span:,} times", workload, partial(_worst_gap, span), entries, *targets


def rows():
    """The fields of each ``Case``."""
    return [
        _row("l1_path_genotypes", "genotypes", 20, 2, 5),
        _row("l1_path_imdb", "imdb", 100, 2, 5),
        _row("l1_path_tall", "tall(100000, 200)", 1000, 10, 25),
    ]
