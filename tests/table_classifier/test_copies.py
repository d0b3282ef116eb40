"""Copies of a row must not reward a model for memorising it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from fastlin import LogisticRegression, TableClassifier, TableEncoder
from fastlin._search.copies import observations
from fastlin.metrics import log_loss


def linear(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"a": rng.normal(size=n), "b": rng.exponential(size=n), "job": rng.choice(list("pqr"), n)}
    )
    return X, (X.a - X.b + rng.logistic(size=n) > 1.5).to_numpy()


@pytest.mark.parametrize("how", ["twice", "oversampled", "resampled"])
def test_copies_leave_it_as_good_as_the_plain_pipeline(how):
    (X, y), (X_new, y_new) = linear(1_500, 0), linear(10_000, 1)
    times = {
        "twice": 2,
        "oversampled": np.where(y, 6, 1),
        "resampled": np.random.default_rng(2).poisson(1.5, len(y)),
    }
    rows = np.repeat(np.arange(len(y)), times[how])
    found, plain = (
        log_loss(y_new, model.fit(X.iloc[rows], y[rows]).predict_proba(X_new))
        for model in (TableClassifier(), make_pipeline(TableEncoder(), LogisticRegression()))
    )
    assert found <= 1.01 * plain


def test_the_copies_are_found_exactly():
    X, y = linear(300, 0)
    rows = np.random.default_rng(0).integers(0, 300, 900)
    found = observations(TableEncoder().fit_transform(X.iloc[rows]), y[rows].astype(int))
    assert ((found == found[:, None]) == (rows == rows[:, None])).all()


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("levels", [(2, 2), (200,), (5, 6, 7, 8)])
def test_rows_that_recur_by_chance_are_separate_observations(levels, noise):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, levels, (3_000, len(levels)))
    y = (codes.sum(axis=1) + (rng.random(len(codes)) < noise)) % 2
    X = pd.DataFrame(codes).astype("category").rename(columns="c{}".format)
    assert observations(TableEncoder().fit_transform(X), y) is None
