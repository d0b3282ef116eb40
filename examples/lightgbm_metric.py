"""fastlin's AUC as LightGBM's evaluation function, timed beside the built-in metric and scikit-learn's.

Usage: python examples/lightgbm_metric.py [validation rows]
"""

import sys
import time
from collections.abc import Callable

import lightgbm
import numpy as np
import sklearn.metrics

import fastlin.metrics


def evaluation(roc_auc_score: Callable) -> Callable:
    def evaluate(predictions: np.ndarray, data: lightgbm.Dataset) -> tuple[str, float, bool]:
        value = roc_auc_score(data.get_label(), predictions, sample_weight=data.get_weight())
        return "auc", value, True  # Higher is better.

    return evaluate


def learning_curve(train: lightgbm.Dataset, valid: lightgbm.Dataset, feval: Callable | None) -> list[float]:
    """The validation AUC after each of 20 rounds; by the built-in metric if ``feval`` is None."""
    history = {}
    parameters = {"objective": "binary", "metric": "None" if feval else "auc", "verbosity": -1}
    record = lightgbm.record_evaluation(history)
    lightgbm.train(parameters, train, 20, valid_sets=[valid], feval=feval, callbacks=[record])
    return history["valid_0"]["auc"]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5_000 + (int(sys.argv[1]) if sys.argv[1:] else 500_000), 10))
    y = X.sum(axis=1) > rng.logistic(size=len(X))
    train = lightgbm.Dataset(X[:5_000], y[:5_000], params={"verbosity": -1}).construct()
    valid = train.create_valid(X[5_000:], y[5_000:]).construct()

    curves = {}
    for name, feval in [
        ("fastlin", evaluation(fastlin.metrics.roc_auc_score)),
        ("built in", None),
        ("scikit-learn", evaluation(sklearn.metrics.roc_auc_score)),
    ]:
        start = time.perf_counter()
        curves[name] = learning_curve(train, valid, feval)
        print(f"{name:13} AUC {curves[name][-1]:.6f}, training took {time.perf_counter() - start:.2f} s")
