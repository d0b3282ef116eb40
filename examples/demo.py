"""Fit and evaluate a logistic regression with fastlin, then race scikit-learn to the same answer."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.linear_model
import sklearn.metrics
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import fastlin
from fastlin import LogisticRegression, metrics


def real_data() -> None:
    X, benign = load_breast_cancer(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, 1 - benign, stratify=benign, random_state=0)
    print(
        f"1. Breast cancer (Wolberg et al.): {len(X)} rows to fit, {len(X_test)} to test, 30 unscaled columns"
    )
    print("   The first call compiles fastlin's kernels, which takes seconds. They are then kept on disk.")

    model, first = timed(lambda: LogisticRegression().fit(X, y))
    _, second = timed(lambda: LogisticRegression().fit(X, y))
    print(f"   First fit {spell(first)}, second fit {spell(second)}.\n")

    score, malignant = model.predict_proba(X_test)[:, 1], model.predict(X_test)
    show("AUC", f"{metrics.roc_auc_score(y_test, score):.4f}")
    show("Precision", f"{metrics.precision_score(y_test, malignant):.4f}")
    show("Recall", f"{metrics.recall_score(y_test, malignant):.4f}")
    show("F1", f"{metrics.f1_score(y_test, malignant):.4f}")
    show("Break-even point", f"{metrics.break_even_point(y_test, score):.4f}")


def race(n_rows: int) -> None:
    X, y = generate(2 * n_rows)
    X, X_test, y, y_test = X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]
    print(f"\n2. Generated: {n_rows:,} rows to fit, as many to test, 50 correlated columns")
    print(f"   {fastlin.get_num_threads()} threads. Each call is timed after one warm-up call.\n")
    show("", "fastlin", "scikit-learn", "speed-up")

    # newton-cholesky is scikit-learn's fastest solver for such data.
    models = LogisticRegression(), sklearn.linear_model.LogisticRegression(solver="newton-cholesky")
    compare("fit", [partial(model.fit, X, y) for model in models])
    probabilities = compare("predict_proba", [partial(model.predict_proba, X_test) for model in models])
    scores = [np.ascontiguousarray(both[:, 1]) for both in probabilities]
    sides = list(zip((metrics, sklearn.metrics), scores, strict=True))
    aucs = compare("roc_auc_score", [partial(side.roc_auc_score, y_test, s) for side, s in sides])
    f1s = compare("f1_score", [partial(side.f1_score, y_test, (s > 0.5).astype(int)) for side, s in sides])

    tight = sklearn.linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    least = objective(tight, X, y)
    gaps = [objective(model, X, y) / least - 1 for model in models]
    print()
    show("Objective gap", *(f"{gap:.0e}" for gap in gaps))
    show("AUC", *(f"{auc:.5f}" for auc in aucs))
    show("F1", *(f"{f1:.5f}" for f1 in f1s))
    show("Break-even point", *(f"{metrics.break_even_point(y_test, score):.5f}" for score in scores))
    print("\n   The gap is (f - f*) / f*, where f* comes from a much tighter solve by scikit-learn.")
    print("   scikit-learn has no break-even point, so fastlin computes it for both models.")
    if gaps[0] > 1e-6:
        raise SystemExit("fastlin did not reach the optimum. Please report this.")


def generate(n_rows: int, n_columns: int = 50) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    columns = np.arange(n_columns)
    correlation = 0.8 ** np.abs(columns[:, None] - columns)
    X = rng.standard_normal((n_rows, n_columns)) @ np.linalg.cholesky(correlation).T
    return X, (X @ rng.normal(scale=0.3, size=n_columns) + rng.logistic(size=n_rows) > 1).astype(int)


def objective(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """What both libraries minimise, computed by neither."""
    w, b = model.coef_[0], model.intercept_[0]
    return np.logaddexp(0, (1 - 2 * y) * (X @ w + b)).sum() + w @ w / 2


def compare(label: str, calls: list[Callable[[], Any]]) -> list[Any]:
    """Print the times of fastlin's call and scikit-learn's; return their answers."""
    results = []
    for call in calls:
        call()
        results.append(timed(call))
    (ours, our_time), (theirs, their_time) = results
    show(label, spell(our_time), spell(their_time), f"{their_time / our_time:.1f}x")
    return [ours, theirs]


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def spell(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.1f} ms"


def show(label: str, *cells: str) -> None:
    print(f"   {label:<18}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows to fit; a million take 1.6 GB")
    rows = parser.parse_args().rows
    if rows < 1_000:
        parser.error("--rows must be 1000 or more")
    real_data()
    race(rows)
