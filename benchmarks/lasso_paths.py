"""The rows for L1 paths: 50 values of C, from the one that selects nothing to a multiple of it."""

import inspect
from functools import partial
from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp

import fastlin
from benchmarks import inputs, objectives, workloads
from benchmarks.entries import OURS, THREADS, Entry
from benchmarks.judges import GAP, _digest, _lower_bound
from benchmarks.objectives import L1Logistic, parameters
from fastlin.model_selection import penalty_path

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
    walk, Cs = prepared
    return walk(fastlin.LogisticRegression(**_LASSO), X, y, Cs=Cs, progress=False)


def _glmnet(prepared, X, y, tol):
    cls, Cs = prepared
    fit = cls(lambda_path=1 / (len(y) * Cs), standardize=False, n_splits=0, tol=tol, max_iter=10**7).fit(X, y)
    points = zip(fit.coef_path_.T, fit.intercept_path_.T, strict=True)
    return [SimpleNamespace(coef_=W.T, intercept_=b) for W, b in points]


def _adelie(prepared, X, y, tol, n_jobs):
    from adelie import glm, matrix

    grpnet, Cs = prepared
    # It reads columns, so the copy is part of its time, as it is of glmnet's.
    if sp.issparse(X):
        columns = matrix.sparse(X.tocsc(), n_threads=n_jobs)
    else:
        columns = matrix.dense(np.asfortranarray(X), n_threads=n_jobs)
    setting = {"tol": tol, "irls_tol": tol, "n_threads": n_jobs, "early_exit": False, "progress_bar": False}
    fit = grpnet(columns, glm.binomial(y.astype(float)), lmda_path=1 / (len(y) * Cs), **setting)
    return [SimpleNamespace(coef_=w, intercept_=b) for w, b in zip(fit.betas, fit.intercepts, strict=True)]


def _worst_gap(span, case, entry, models, quick):
    X, y = inputs.load(case.workload, quick)
    Cs = _grid(X, y, span)
    problems = [L1Logistic(X, y, C) for C in Cs]

    def bounds():
        tight = fastlin.LogisticRegression(tol=1e-7, max_iter=1_000, **_LASSO)
        return list(map(_lower_bound, problems, penalty_path(tight, X, y, Cs, progress=False)))

    least = inputs.stored(
        f"least-{case.name}", f"{Cs} {_digest(X, y)} {inspect.getsource(objectives)}", bounds
    )
    gaps = []
    for problem, fitted, bound in zip(problems, models, least, strict=True):
        coef = fitted.coef_.toarray() if sp.issparse(fitted.coef_) else fitted.coef_
        W = parameters(SimpleNamespace(coef_=coef, intercept_=fitted.intercept_))
        gaps.append(float(problem.value(W) / bound - 1))
    assert min(gaps) > -1e-10
    assert max(gaps) <= (GAP if entry.package == OURS else 1e-2), f"{max(gaps):.1e} from an optimum"
    return {"gap": max(gaps)}


def _row(name, workload, span, glmnet_tol, adelie_tol, *targets):
    """Each peer's tolerance is the greatest power of ten at which all its points are within ``GAP``."""
    prepare = partial(_with_grid, span)
    entries = [
        Entry("fastlin.model_selection.penalty_path", _ours, {}, prepare=prepare),
        Entry("glmnet.LogitNet", _glmnet, {"tol": glmnet_tol}, prepare=prepare),
        Entry("adelie.grpnet", _adelie, {"tol": adelie_tol, "n_jobs": THREADS}, prepare=prepare),
    ]
    return name, f"L1 path, to {span:,} times", workload, partial(_worst_gap, span), entries, *targets


def rows():
    """The fields of each ``Case``."""
    return [
        _row("l1_path_genotypes", "genotypes", 20, 1e-7, 1e-6, 2, 5),
        _row("l1_path_imdb", "imdb", 100, 1e-6, 1e-6, 2, 5),
        _row("l1_path_tall", "tall(100000, 200)", 1000, 1e-8, 1e-7, 10, 25),
    ]
