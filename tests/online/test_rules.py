"""The details of stepping and stopping, on data chosen so that each one decides the result."""

import numpy as np
import pytest
from sklearn.model_selection import StratifiedShuffleSplit

from fastlin import SGDClassifier
from tests.support import classification, col


def epochs_to_plateau(costs, tol, patience):
    best, stalled = np.inf, 0
    for epoch, cost in enumerate(costs, 1):
        best, stalled = min(best, cost), stalled + 1 if cost > best - tol else 0
        if stalled == patience:
            return epoch
    return None


def test_a_row_exactly_on_the_hinge_takes_a_step():
    rule = {"penalty": None, "learning_rate": "constant", "eta0": 1, "fit_intercept": False, "shuffle": False}
    # The margins are 0, 1 and 2.
    assert SGDClassifier(**rule).partial_fit(col([1, 1, -1]), [1, 1, 0], classes=[0, 1]).coef_ == 2


@pytest.mark.parametrize("tol", [1e-2, 3e-3, 1e-3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_the_plateau_is_that_of_the_loss_plus_the_penalty(l1_ratio, tol):
    X, y = classification(40, 3)
    rule = {"loss": "log_loss", "penalty": "elasticnet", "alpha": 0.05, "l1_ratio": l1_ratio}
    rule |= {"learning_rate": "constant", "eta0": 0.03, "shuffle": False}
    model = SGDClassifier(**rule, tol=tol, n_iter_no_change=2).fit(X, y)
    planes = [SGDClassifier(**rule, tol=None, max_iter=e + 1).fit(X, y).coef_ for e in range(model.n_iter_)]
    penalties = [0.05 * (l1_ratio * abs(w).sum() + (1 - l1_ratio) * (w**2).sum() / 2) for w in planes]
    assert epochs_to_plateau(model.loss_curve_ + penalties, tol, 2) == model.n_iter_


@pytest.mark.parametrize("seed", range(4))
def test_early_stopping_weighs_the_held_out_rows(seed):
    X, y = classification(80, 3, seed=seed)
    weight = np.where(np.arange(80) % 3, 0.1, 1)
    rule = {"learning_rate": "constant", "eta0": 0.3, "shuffle": False}
    stopping = {"early_stopping": True, "validation_fraction": 0.5, "n_iter_no_change": 3, "tol": 1e-4}
    model = SGDClassifier(**rule, **stopping, random_state=1).fit(X, y, sample_weight=weight)
    kept, held = map(np.sort, next(StratifiedShuffleSplit(test_size=0.5, random_state=1).split(X, y)))
    plain, errors = SGDClassifier(**rule), []
    for _ in range(model.n_iter_):
        plain.partial_fit(X[kept], y[kept], classes=[0, 1], sample_weight=weight[kept])
        errors.append(np.average(plain.predict(X[held]) != y[held], weights=weight[held]))
    assert epochs_to_plateau(errors, 1e-4, 3) == model.n_iter_
