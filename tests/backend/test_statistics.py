"""Statistics of batches merge into those of all rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import reference
from fastlin.backend import ClassCounts, ClassMoments, LossGradient
from tests.support import FORMS, classification

X, CODES = classification(classes=3)
X, NAMES = abs(X), np.array(["a", "b", "c"])
Y, WEIGHT = NAMES[CODES], np.arange(len(X)) % 4 / 2
COEF, INTERCEPT = np.linspace(-1, 1, 15).reshape(3, 5), np.array([0.5, 0, -1])
MEMBERS = np.eye(3)[CODES].T * WEIGHT
MEANS = MEMBERS @ X / MEMBERS.sum(axis=1, keepdims=True)
SCATTERS = np.array([(X - mean).T * w @ (X - mean) for w, mean in zip(MEMBERS, MEANS, strict=True)])
GRADIENTS = reference.logistic_gradient(X, CODES, COEF, INTERCEPT, WEIGHT)

KINDS = {
    "counts": (lambda: ClassCounts(NAMES[::-1], 5), {"counts": MEMBERS @ X}),
    "diagonal": (lambda: ClassMoments(NAMES, 5), {"mean": MEANS, "scatter": np.einsum("kjj->kj", SCATTERS)}),
    "full": (lambda: ClassMoments(NAMES, 5, full=True), {"mean": MEANS, "scatter": SCATTERS}),
    "loss": (
        lambda: LossGradient(NAMES, COEF, INTERCEPT),
        {
            "value": reference.logistic_objective(X, CODES, COEF, INTERCEPT, np.inf, 0, WEIGHT),
            "coef_gradient": GRADIENTS[0],
            "intercept_gradient": GRADIENTS[1],
        },
    ),
}


@pytest.mark.parametrize("form", ["float64", "csr", "pandas"])
@pytest.mark.parametrize("kind", KINDS)
def test_batches_merge_into_the_whole(kind, form):
    new, expected = KINDS[kind]
    # Sorted by class, so that batches lack some; one batch is empty, and one has no weight.
    order = np.argsort(np.where(WEIGHT > 0, CODES, -1), kind="stable")
    total, streamed = new(), new()
    for rows in np.split(order, [0, 20, 50, 51, 90]):
        batch = FORMS[form](X[rows]), Y[rows], WEIGHT[rows]
        total.merge(pickle.loads(pickle.dumps(new().update(*batch))))
        streamed.update(*batch)
    for name, value in (expected | {"weight": MEMBERS.sum(axis=1)}).items():
        assert_allclose(getattr(total, name), value, rtol=1e-12, atol=1e-12)
        assert_allclose(getattr(streamed, name), value, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_a_merge_shares_no_array_and_a_pickle_names_no_private_module(kind):
    total, other = KINDS[kind][0](), KINDS[kind][0]().update(X, Y)
    before = pickle.dumps(other)
    total.merge(other)
    total.update(X, Y)
    total.merge(total)
    assert pickle.dumps(other) == before
    assert_array_equal(total.weight, 4 * other.weight)
    assert b"fastlin.backend" in before and b"fastlin._" not in before and b"backend._" not in before


def test_a_large_mean_costs_the_variance_nothing():
    total = ClassMoments([0], 1)
    for value in (-1, 1):
        total.merge(ClassMoments([0], 1).update([[1e9 + value]], [0]))
    assert total.scatter[0, 0] == 2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("message", "batch"),
    [
        ("NaN in column 0", (X * np.nan, Y)),
        ("4 columns", (X[:, :4], Y)),
        ("List every class in `classes`", (X, np.char.upper(Y))),
        ("inconsistent", (X, Y[1:])),
        ("inconsistent", (X[:0], Y)),
        ("Negative", (X, Y, -WEIGHT)),
        ("one order", (pd.DataFrame(X, columns=list("edcba")), Y)),
    ],
)
def test_a_bad_batch_changes_nothing(kind, message, batch):
    statistic = KINDS[kind][0]().update(pd.DataFrame(X, columns=list("abcde")), Y)
    before = pickle.dumps(statistic)
    with pytest.raises(ValueError, match=message):
        statistic.update(*batch)
    assert pickle.dumps(statistic) == before


@pytest.mark.parametrize(
    ("message", "first", "second"),
    [
        ("own kind", ClassCounts([0, 1], 2), ClassMoments([0, 1], 2)),
        ("classes", ClassCounts([0, 1], 2), ClassCounts(["0", "1"], 2)),
        ("n_features", ClassCounts([0, 1], 2), ClassCounts([0, 1], 1)),
        ("full", ClassMoments([0, 1], 2), ClassMoments([0, 1], 2, full=True)),
        ("coef", LossGradient([0, 1], [1, 2]), LossGradient([0, 1], [1, 3])),
        ("loss", LossGradient([0, 1], [1, 2]), LossGradient([0, 1], [1, 2], loss="squared_hinge")),
    ],
)
def test_unlike_statistics_do_not_merge(message, first, second):
    with pytest.raises(ValueError, match=message):
        first.merge(second)
