"""The summary against statsmodels, against its definition, and against itself on the same data restated."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, softmax

from fastlin import LogisticRegression, num_threads
from tests.support import FORMS, classification


@pytest.fixture(scope="module")
def sm():
    return pytest.importorskip("statsmodels.api")


def summary(X, y, *, model=None, options=None, **data):
    return (
        LogisticRegression(C=np.inf, **model or {}).fit(X, y, **data).summary(X, y, **data, **options or {})
    )


def assert_same_errors(found, expected, rtol=1e-6):
    assert_allclose(found.std_error, expected.std_error, rtol=rtol)
    assert_allclose(found.robust_std_error, expected.robust_std_error, rtol=rtol)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 4])
def test_statsmodels(sm, classes, intercept, robust):
    X, y = classification(400, 3, classes)
    X += [1, -2, 0]
    found = summary(X, y, model={"fit_intercept": intercept}, options={"robust": robust, "confidence": 0.9})
    peer = (sm.Logit if classes == 2 else sm.MNLogit)(y, sm.add_constant(X) if intercept else X)
    right = peer.fit(disp=0, cov_type="HC0" if robust else "nonrobust")
    assert_allclose(found.coef, right.params.T, atol=1e-6)
    assert_allclose(found.robust_std_error if robust else found.std_error, right.bse.T, rtol=1e-6)
    assert_allclose(found.robust_covariance if robust else found.covariance, right.cov_params(), atol=1e-7)
    assert_allclose(found.z, right.tvalues.T, atol=1e-5)
    assert_allclose(found.pvalue, right.pvalues.T, rtol=1e-4)
    limits = right.conf_int(0.1)
    assert_allclose(np.stack([found.low, found.high], axis=-1), limits, atol=1e-6)
    assert_allclose(
        np.stack([found.odds_ratio_low, found.odds_ratio_high], axis=-1), np.exp(limits), rtol=1e-5
    )
    assert_allclose(found.odds_ratio, np.exp(right.params.T), rtol=1e-5)
    assert_allclose([found.log_likelihood, found.deviance], [right.llf, -2 * right.llf], rtol=1e-10)
    assert found.aic == pytest.approx(2 * (right.params.size - right.llf))
    assert found.null_deviance == pytest.approx(-2 * right.llnull if intercept else 800 * np.log(classes))


def test_trials_and_offsets_against_statsmodels(sm):
    rng = np.random.default_rng(0)
    X, offset, trials = rng.standard_normal((80, 2)), rng.standard_normal(80), rng.integers(1, 9, 80)
    y = rng.binomial(trials, expit(X @ [1, -0.5] + offset))
    found = summary(X, y, trials=trials, offset=offset)
    peer = sm.GLM(np.c_[y, trials - y], sm.add_constant(X), sm.families.Binomial(), offset=offset)
    right = peer.fit(tol=1e-13)
    assert_allclose(found.std_error, right.bse, rtol=1e-6)
    assert_allclose(found.robust_std_error, peer.fit(tol=1e-13, cov_type="HC0").bse, rtol=1e-6)
    assert_allclose(
        [found.deviance, found.null_deviance, found.log_likelihood, found.aic],
        [right.deviance, right.null_deviance, right.llf, right.aic],
    )


@pytest.mark.parametrize("density", [1.0, 0.1])
def test_weighted_softmax_with_offsets_by_definition(density):
    X, y = classification(900, 4, 3, density=density)
    rng = np.random.default_rng(1)
    data = {"sample_weight": rng.uniform(0, 3, 900), "offset": rng.standard_normal((900, 3))}
    model = LogisticRegression(C=np.inf).fit(X, y, **data)
    found = model.summary(sp.csr_array(X), y, **data, robust=True, reference=1)
    A, w = np.c_[np.ones(900), X], data["sample_weight"]
    P = softmax(X @ model.coef_.T + model.intercept_ + data["offset"], axis=1)[:, [0, 2]]
    information = sum(
        wi * np.kron(np.diag(p) - np.outer(p, p), np.outer(a, a)) for wi, p, a in zip(w, P, A, strict=True)
    )
    gradients = np.einsum("i,ik,ij->ikj", w, P - (y[:, None] == [0, 2]), A).reshape(900, -1)
    inverse = np.linalg.inv(information)
    assert_allclose(found.covariance, inverse, atol=1e-12)
    assert_allclose(found.robust_covariance, inverse @ gradients.T @ gradients @ inverse, atol=1e-12)
    assert_allclose(found.coef[:, 1:], model.coef_[[0, 2]] - model.coef_[1])
    assert (found.classes.tolist(), found.reference) == ([0, 2], 1)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_whole_weight_is_repetition_for_classical_errors(classes):
    X, y = classification(200, 3, classes)
    weight = np.arange(200) % 4
    found, repeated = summary(X, y, sample_weight=weight), summary(X.repeat(weight, 0), y.repeat(weight))
    assert_allclose(found.std_error, repeated.std_error, rtol=1e-6)
    assert_allclose([found.aic, found.null_deviance], [repeated.aic, repeated.null_deviance])
    assert_allclose(
        summary(X, y, sample_weight=7 * weight).robust_std_error, found.robust_std_error, rtol=1e-6
    )


def test_class_weight_is_a_sample_weight():
    X, y = classification(200, 3)
    found = summary(X, y, model={"class_weight": {0: 1, 1: 3}}, options={"robust": True})
    assert_same_errors(found, summary(X, y, sample_weight=1 + 2 * y))


def test_the_other_reference_negates_two_classes():
    X, y = classification()
    found, usual = summary(X, y, options={"reference": 1}), summary(X, y)
    assert_array_equal([found.coef, found.low, found.pvalue], [-usual.coef, -usual.high, usual.pvalue])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input(form):
    X, y = classification(200, 4, 3)
    assert_same_errors(summary(FORMS[form](X), y), summary(X, y))


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_units_and_offsets_change_no_test(classes, form):
    X, y = classification(3000, 20, classes, density=0.05)
    scale, shift = 2.0 ** np.linspace(-60, 60, 20).round(), np.r_[1e7, -1e6, np.zeros(18)]
    found, plain = summary(form((X + shift) * scale), y), summary(X, y)
    assert_allclose(found.std_error[..., 1:] * scale, plain.std_error[..., 1:], rtol=1e-4)
    assert_allclose(found.robust_std_error[..., 1:] * scale, plain.robust_std_error[..., 1:], rtol=1e-4)
    assert found.n_parameters == plain.n_parameters


def test_many_rows_need_no_copy_and_give_the_same_bits_on_any_threads():
    X, y = classification(200_000, 30)
    model = LogisticRegression(C=np.inf).fit(X, y)
    with num_threads(2):
        together = model.summary(X, y)
    with num_threads(1):
        tracemalloc.start()
        alone = model.summary(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < X.nbytes / 5
    assert_array_equal(alone.robust_covariance, together.robust_covariance)


def test_the_table():
    X, y = classification(200, 2, 3)
    found = summary(pd.DataFrame(X, columns=["age", "dose"]), np.array(["a", "b", "c"])[y])
    lines = str(found).splitlines()
    assert lines[lines.index("Log-odds of 'c' against 'a'") + 4].split()[:3] == [
        "dose",
        f"{found.coef[1, 2]:#.4g}",
        f"{found.std_error[1, 2]:#.4g}",
    ]
    assert f"AIC {found.aic:.2f}" in str(found)
    row = pl.DataFrame(found.to_dict()).row(4, named=True)
    assert (row["class"], row["term"], row["pvalue"]) == ("c", "age", found.pvalue[1, 1])


@pytest.mark.parametrize("intercept", [True, False])
def test_the_null_model_keeps_softmax_offsets(intercept):
    X, y = classification(200, 2, 3)
    offset = np.random.default_rng(0).standard_normal((200, 3))

    def deviance(b):
        return -2 * np.log(softmax(offset + [0, *b], axis=1)[np.arange(200), y]).sum()

    least = minimize(deviance, [0, 0]).fun if intercept else deviance([0, 0])
    found = summary(X, y, offset=offset, model={"fit_intercept": intercept})
    assert found.null_deviance == pytest.approx(least, rel=1e-9)
