from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp

from fastlin import reference
from fastlin._data.memory.resident import ResidentSource
from fastlin._data.streams.stream_source import StreamSource
from fastlin._objective.compact_rows import CompactRows


def objective(model, X, y, **settings):
    return reference.logistic_objective(
        X, y, model.coef_, model.intercept_, model.C, model.l1_ratio, **settings
    )


def logistic_gap(model, X, y, **settings):
    """(f - f*) / f* against the reference's Newton solve."""
    X = X.toarray() if sp.issparse(X) else np.asarray(X, float)
    optimum = reference.logistic_regression(X, y, model.C, fit_intercept=model.fit_intercept, **settings)
    best = reference.logistic_objective(X, y, *optimum, model.C, **settings)
    return objective(model, X, y, **settings) / best - 1


def certified_gap(model, X, y):
    """A limit on (f - f*) / f* of an L2 fit, from f* >= f - C |gradient|^2 / 2 at any point.

    That is loose unless the point is very near the optimum, so the point comes from a much tighter fit.
    """
    tight = type(model)(C=model.C, tol=1e-7, warm_start=True, max_iter=1000)
    tight.coef_, tight.intercept_ = model.coef_, model.intercept_
    tight.fit(X, y)
    X = X.astype(np.float64)
    for_coef, for_intercept = reference.logistic_gradient(X, y, tight.coef_, tight.intercept_)
    squares = np.sum((for_coef + tight.coef_ / model.C) ** 2) + np.sum(for_intercept**2)
    return objective(model, X, y) / (objective(tight, X, y) - model.C * squares / 2) - 1


def encoded_table(n=20_000, levels=(3, 12, 60, 600), seed=0):
    """Three numbers, of which one is the sum of the others; nested categories; and one that crosses them."""
    rng = np.random.default_rng(seed)
    finest, numbers = rng.integers(0, levels[-1], n), rng.standard_normal((n, 2))
    codes = [finest * count // levels[-1] for count in levels] + [rng.zipf(1.5, n) % 200]
    ones = [sp.csr_array((np.ones(n), code, np.arange(n + 1))) for code in codes]
    X = sp.hstack([np.c_[numbers, numbers.sum(axis=1)], *ones], format="csr")
    return X, (X @ rng.normal(0, 0.5, X.shape[1]) + rng.logistic(size=n) > 1).astype(int)


def text_like(n, d, classes=2, seed=0, per_row=30):
    """Sparse rows of unit length with a few common columns and many rare ones."""
    rng = np.random.default_rng(seed)
    columns = (d * rng.random(n * per_row) ** 3).astype(int)
    X = sp.csr_array((rng.exponential(size=n * per_row), (np.repeat(np.arange(n), per_row), columns)), (n, d))
    X = sp.csr_array(X / np.sqrt((X * X).sum(axis=1))[:, None])
    return X, (X @ rng.normal(0, 3, (d, classes)) + rng.gumbel(size=(n, classes))).argmax(axis=1)


@contextmanager
def count_passes():
    """Counts the rows that statistics and row-by-row solvers read, in units of the largest source."""
    count, rows, largest = SimpleNamespace(passes=0.0), [], [1]

    def counting(method, rows_of):
        def counted(source, *arguments, **keywords):
            rows.append(rows_of(source, *arguments))
            largest.append(source.n_rows)
            return method(source, *arguments, **keywords)

        return counted

    def counting_copy(copy, *arguments, method=CompactRows._sum):
        rows.append(len(copy.curvature))
        return method(copy, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("reduce", "map"):
            patch.setattr(
                ResidentSource, name, counting(getattr(ResidentSource, name), lambda s, *_: s.n_rows)
            )
        patch.setattr(ResidentSource, "visit", counting(ResidentSource.visit, lambda _, order: len(order)))
        patch.setattr(StreamSource, "reduce", counting(StreamSource.reduce, lambda *_: 0))
        patch.setattr(CompactRows, "_sum", counting_copy)
        yield count
    count.passes = sum(rows) / max(largest)
