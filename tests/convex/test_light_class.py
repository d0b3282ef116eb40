"""A start that overrates a light class gives its bias a curvature that does not last."""

import numpy as np
import pytest
from scipy.special import softmax

from fastlin import reference
from fastlin._data.training_set import TrainingSet
from fastlin._objective.loss import LOGISTIC
from fastlin._objective.penalty import Penalty
from fastlin._objective.problem import Problem
from fastlin._solvers.lbfgs import lbfgs
from fastlin._solvers.stopping import Outcome, Start, Stopping
from tests.convex.helpers import text_like


@pytest.mark.parametrize(("light", "excess"), [(1, 2), (0.01, 5), (0.001, 5)])
def test_no_bias_is_left_trailing(light, excess):
    X, y = text_like(600, 3000, 3)
    y, weight = np.r_[2, np.minimum(y[1:], 1)], np.r_[light, np.ones(599)]
    data = TrainingSet.of(X, y, weight)
    problem = Problem(data.source, data.class_totals, LOGISTIC, Penalty(l2=10.0))
    start = lbfgs(problem, Start(), Stopping(1e-8, 300)).theta
    start[-1] += excess
    found = lbfgs(problem, Start(start), Stopping(1e-4, 300))
    assert found.outcome is Outcome.CONVERGED
    W, b = problem.layout.split(found.theta)
    # At the optimum, each class's probabilities add up to its weight.
    better = b + np.log(np.bincount(y, weight) / (weight @ softmax(X @ W.T + b, axis=1)))
    value, lower = (reference.logistic_objective(X, y, W, bias, 0.1, 0, weight) for bias in (b, better))
    assert value <= lower * (1 + 1e-6)
