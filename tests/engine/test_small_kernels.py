"""Kernels whose faults a whole fit would hide or only slow down."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import GaussianNB
from fastlin._data.training_set import TrainingSet
from fastlin._kernels.shuffle import fill_permutation, fill_walk
from fastlin._training.least_squares import LeastSquares
from fastlin.metrics import Ranking
from tests.support import FORMS, classification


@pytest.mark.parametrize("fill", [fill_permutation, fill_walk])
def test_every_order_is_equally_likely(fill):
    order, seen = np.zeros(3, np.intp), Counter()
    for seed in range(1200):
        fill(order, seed)
        seen[tuple(order)] += 1
    assert_allclose(list(seen.values()), [200] * 6, atol=50)  # Four standard deviations.


@pytest.mark.parametrize("form", ["float64", "csr"])
def test_the_least_squares_pass_gives_the_weighted_loss_and_its_slope(form):
    X, y = classification(67, 5, 3)
    weight, targets, alpha = np.linspace(0, 3, 67), 2 * np.eye(3) - 1, np.array([0.5, 1, 2])
    data, W = TrainingSet.of(FORMS[form](X), y, weight), np.random.default_rng(0).normal(size=(3, 5))
    problem = LeastSquares(data.source, targets, data.class_totals, alpha, centred=False)
    loss, slope = problem.evaluate(W, np.arange(3))
    residuals = targets[y] - X @ W.T
    assert_allclose(loss, weight @ residuals**2 + alpha * (W**2).sum(axis=1))
    assert_allclose(slope, (weight * residuals.T) @ X - alpha[:, None] * W)


@pytest.mark.parametrize("row", range(6))
def test_gaussians_see_nan_in_each_row_of_a_group_of_four(row):
    X, y = classification(20)
    model, bad = GaussianNB().fit(X, y), X[:6].copy()
    bad[row, 2] = np.nan
    with pytest.raises(ValueError, match=f"first at row {row}"):
        model.predict(bad)


def test_of_equally_precise_thresholds_the_one_with_more_recall_wins():
    assert Ranking([1, 1, 0], [3, 2, 1]).best_precision(0.5).recall == 1
