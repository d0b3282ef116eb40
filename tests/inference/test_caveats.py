"""What the summary says when its figures are not valid, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from fastlin import LogisticRegression
from tests.support import classification


def fit(X, y, **parameters):
    return LogisticRegression(**{"C": np.inf, **parameters}).fit(X, y)


def warned(caveat, match, model, *data):
    with pytest.warns(UserWarning, match=match) as caught:
        found = model.summary(*data)
    assert list(found.caveats) == [caveat]
    assert caught[0].filename == __file__
    assert found.caveats[caveat] in " ".join(str(found).split()).replace("- ", "-")
    return found


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_penalty(l1_ratio):
    X, y = classification()
    found = warned("penalty", "C=np.inf", fit(X, y, C=1, l1_ratio=l1_ratio), X, y)
    assert np.isfinite(found.std_error).all()


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
def test_separation(classes, whole):
    X, y = classification(classes=classes)
    X = np.c_[X, y if whole else (y == 1) & (np.arange(len(y)) < 20)]
    with pytest.warns(ConvergenceWarning):
        model = fit(X, y)
    found = warned("separation", "separable by 'x5'", model, X, y)
    is_nan = np.isnan([found.std_error, found.robust_std_error, found.pvalue, found.low])
    assert (is_nan == np.r_[[whole] * 6, True]).all()


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("extra", "tangled"),
    [
        (lambda X: 1e6 * X[:, 1], ["x1", "x12"]),
        (lambda X: X[:, 1] / 3 - X[:, 2], ["x1", "x2", "x12"]),
        (lambda X: 1 - X[:, 3], ["intercept", "x3", "x12"]),
        (lambda X: np.full(len(X), 0.1), ["intercept", "x12"]),
        (lambda X: np.zeros(len(X)), ["x12"]),
    ],
)
def test_collinearity_spoils_only_the_columns_involved(extra, tangled, classes, form):
    X, y = classification(1500, 12, classes, density=0.1)
    wider = form(np.c_[X, extra(X)])
    found = warned("collinearity", ", ".join(map(repr, tangled)) + " undetermined", fit(wider, y), wider, y)
    plain, is_known = fit(X, y).summary(X, y), ~np.isin(found.terms, tangled)
    for name in ("std_error", "robust_std_error"):
        errors = getattr(found, name)
        assert np.isnan(errors[..., ~is_known]).all()
        assert_allclose(errors[..., is_known], getattr(plain, name)[..., is_known[:-1]], rtol=1e-4)
    assert found.aic == pytest.approx(plain.aic)


def test_close_columns_are_valid_with_wide_errors():
    X, y = classification(500, 3)
    close = np.c_[X[:, :2], X[:, 1] + 1e-4 * X[:, 2]]
    assert fit(close, y).summary(close, y).z[3] == pytest.approx(fit(X, y).summary(X, y).z[3], rel=1e-4)


def test_a_constant_column_may_be_the_intercept():
    X, y = classification()
    ones = np.c_[np.ones(len(X)), X]
    found = fit(ones, y, fit_intercept=False).summary(ones, y)
    assert_allclose(found.std_error, fit(X, y).summary(X, y).std_error, rtol=1e-6)


def test_other_rows_or_an_unfinished_fit():
    X, y = classification(400)
    warned("convergence", "rows, weights, offset and trials", fit(X[:200], y[:200]), X[200:], y[200:])
    with pytest.warns(ConvergenceWarning):
        model = fit(X, y, solver="gd", max_iter=1)
    warned("convergence", "max_iter", model, X, y)


def test_weights_that_are_not_counts():
    X, y = classification()
    warned("weights", "class_weight", fit(X, y, class_weight="balanced"), X, y)
    halves = np.full(len(y), 0.5)
    warned("weights", "fractions", fit(X, y), X, y, halves)
    assert fit(X, y).summary(X, y, halves, robust=True).caveats == {}


@pytest.mark.parametrize(
    ("change", "match"),
    [
        (lambda X, y: {"X": X[:, :2]}, "expecting 5 features"),
        (lambda X, y: {"X": np.where(X[7, 2] == X, np.nan, X)}, "NaN in column"),
        (lambda X, y: {"y": y[1:]}, "119"),
        (lambda X, y: {"y": y + 1}, "3"),
        (lambda X, y: {"y": y % 2}, "no row of class 2"),
        (lambda X, y: {"sample_weight": -y}, "sample_weight"),
        (lambda X, y: {"offset": y}, "offset has shape"),
        (lambda X, y: {"trials": y + 1}, "2 classes"),
        (lambda X, y: {"confidence": 95}, "confidence"),
        (lambda X, y: {"robust": "HC3"}, "robust"),
        (lambda X, y: {"reference": "cat"}, "reference"),
    ],
)
def test_bad_input(change, match):
    X, y = classification(classes=3)
    with pytest.raises(ValueError, match=match):
        fit(X, y).summary(**{"X": X, "y": y, **change(X, y)})


def test_an_unfitted_model_and_reordered_columns():
    X, y = classification(d=2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(NotFittedError):
        LogisticRegression().summary(frame, y)
    with pytest.raises(ValueError, match="same order"):
        fit(frame, y).summary(frame[["b", "a"]], y)


def test_a_matrix_too_large_to_hold_is_refused():
    X, y = sp.eye_array(20, 100_000, format="csr"), np.arange(20) % 2
    with pytest.raises(ValueError, match="100,001 x 100,001 matrices, of 80.0 GB"):
        fit(X, y, C=1).summary(X, y)
