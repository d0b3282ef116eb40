"""Under separation the summary is that of the limiting model, which a plain linear program finds here."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space
from scipy.optimize import linprog
from scipy.special import expit, softmax

from benchmarks.workloads import data_file
from fastlin import Dataset, LogisticRegression, TableEncoder, reference
from tests.support import FORMS, classification

pytestmark = pytest.mark.filterwarnings("ignore:The classes are separable", "ignore:Constant or collinear")


def summary(X, y=None, *, model=None, options=None, **data):
    fitted = LogisticRegression(C=np.inf, **model or {}).fit(X, y, **data)
    return fitted.summary(X, y, **data, **options or {})


def separated_pairs(A, y):
    """For each row and class, whether a direction that lowers no margin raises that one."""
    K = y.max() + 1
    rows, wrong = np.nonzero(y[:, None] != np.arange(K))
    B = np.einsum("ik,ij->ikj", np.eye(K)[y[rows]] - np.eye(K)[wrong], A[rows]).reshape(len(rows), -1)
    n, m = B.shape
    bounds = [(None, None)] * m + [(0, 1)] * n
    found = linprog(
        np.r_[np.zeros(m), -np.ones(n)], sp.hstack([-B, sp.identity(n)]), np.zeros(n), bounds=bounds
    )
    is_separated = np.zeros((len(y), K), bool)
    is_separated[rows, wrong] = found.x[m:] > 0.5
    return is_separated


def assert_limiting_model(found, X, y, offset=0.0):
    """By the definitions, from the reference's fit without the separated outcomes."""
    A, K = np.c_[np.ones(len(X)), X], y.max() + 1
    gone = separated_pairs(A, y)
    assert found.n_separated == gone.any(axis=1).sum()
    shift = np.where(gone, -1e5, 0.0) + offset
    coef, intercept = reference.logistic_regression(X, y, 1e12, offset=shift if K > 2 else np.diff(shift))
    scores = X @ coef.T + intercept
    P = softmax((scores if K > 2 else np.c_[0 * scores, scores]) + shift, axis=1)

    def information(P):
        return sum(
            np.kron(np.diag(p) - np.outer(p, p), np.outer(a, a)) for p, a in zip(P[:, 1:], A, strict=True)
        )

    null = null_space(information(~gone / (~gone).sum(axis=1, keepdims=True)), 1e-11)
    is_known = np.linalg.norm(null, axis=1) < 1e-6
    inverse = np.linalg.inv(information(P) + null @ null.T)
    # Such errors rest on probabilities under 1e-4, which two fits of the same likelihood do not share.
    is_vague = is_known & (inverse.diagonal() > 100**2)
    gradients = np.einsum("ik,ij->ikj", (P - np.eye(K)[y])[:, 1:], A).reshape(len(y), -1)
    sandwich = inverse @ gradients.T @ gradients @ inverse
    for errors, covariance in ((found.std_error, inverse), (found.robust_std_error, sandwich)):
        right = np.sqrt(np.where(is_known, covariance.diagonal(), np.nan))
        assert_allclose(errors.ravel()[~is_vague], right[~is_vague], rtol=1e-3)
    assert not (found.std_error.ravel()[is_vague] < 50).any()


def with_rare_column(classes=2, n=400):
    X, y = classification(n, 3, classes)
    return np.c_[X, (y == 1) & (np.arange(n) < 40)], y


@pytest.mark.parametrize("robust", [False, True])
def test_the_other_errors_are_those_of_statsmodels_on_the_remaining_rows(robust):
    sm = pytest.importorskip("statsmodels.api")
    X, y = with_rare_column()
    found, remains = summary(X, y, options={"robust": robust}), X[:, 3] == 0
    right = sm.Logit(y[remains], sm.add_constant(X[remains, :3])).fit(
        disp=0, cov_type="HC0" if robust else "nonrobust"
    )
    assert (found.separating, found.n_separated) == (["x3"], np.count_nonzero(~remains))
    assert list(found.caveats) == ["separation"]
    assert f"by 'x3' in {found.n_separated} rows" in found.caveats["separation"]
    assert_allclose(found.coef[:4], right.params, atol=1e-4)
    assert_allclose(found.z, [*right.tvalues, np.nan], atol=1e-3)
    assert found.deviance == pytest.approx(-2 * right.llf)
    assert found.n_parameters == 5


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes", [2, 3])
def test_every_form_of_input(classes, form):
    X, y = with_rare_column(classes, 200)
    found = summary(FORMS[form](X), y)
    assert found.separating == ["x3"]
    assert_limiting_model(found, X, y)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_stream(classes):
    X, y = with_rare_column(classes)
    found = summary(Dataset.from_batches(lambda: [(X[k::3], y[k::3]) for k in range(3)]))
    assert found.separating == ["x3"]
    assert_limiting_model(found, X, y)


@pytest.mark.parametrize("shift", [0, 1e6])
def test_a_difference_of_columns_separates_though_neither_does(shift):
    X, y = with_rare_column()
    X[:, 3] += X[:, 2]
    found = summary(X + [0, 0, shift, shift], y)
    assert found.separating == ["x2", "x3"]
    assert_allclose(found.std_error[1:3], summary(X, y).std_error[1:3], rtol=1e-4)
    assert_limiting_model(summary(X, y), X, y)


def test_a_level_that_lacks_one_class_keeps_its_odds_between_the_others():
    X, y = classification(400, 3, 3)
    X = np.c_[X, (y != 2) & (np.arange(400) < 90)]
    found = summary(X, y)
    assert found.separating == ["x3"]
    assert_array_equal(np.isnan(found.std_error), [[False] * 5, [False] * 4 + [True]])
    assert_limiting_model(found, X, y)
    assert np.isnan(summary(X, y, options={"reference": 2}).std_error[:, 4]).all()


@pytest.mark.parametrize("classes", [2, 3])
def test_complete_separation_names_the_column_that_gives_the_label_away(classes):
    X, y = classification(600, 6, classes)
    X[:, 4] = y + np.random.default_rng(0).random(600)
    found = summary(X, y)
    assert (found.separating, found.n_separated) == (["x4"], 600)
    assert np.isnan(found.std_error).all()
    assert "there are no standard errors" in found.caveats["separation"]


def test_a_column_that_varies_only_in_separated_rows_is_lost_but_not_blamed():
    X, y = with_rare_column()
    X = np.c_[X, X[:, 3] * X[:, 0]]
    found = summary(X, y)
    assert found.separating == ["x3"]
    assert "leaves 'x4' undetermined" in found.caveats["separation"]
    assert_limiting_model(found, X, y)


def test_a_heavy_tail_hides_no_separated_row():
    X, y = with_rare_column()
    (rows,) = X[:, 3].nonzero()
    X[rows, 3] = np.logspace(0, 9, len(rows))
    found = summary(X, y)
    assert (found.separating, found.n_separated) == (["x3"], len(rows))


def test_rows_that_are_nearly_certain_but_disagree_are_not_separated():
    X, y = classification(400, 3)
    X, y = np.r_[np.c_[X, np.zeros(400)], [[0, 0, 0, 1]] * 2], np.r_[y, 0, 1]
    found = summary(X, y, offset=np.r_[np.zeros(400), -25, 25])
    assert (found.separating, found.n_separated) == ([], 0)
    assert "separation" not in found.caveats


def test_a_row_of_weight_zero_does_not_undo_separation():
    X, y = with_rare_column()
    weight = np.arange(400) % 3
    X[weight == 0, 3] = 1
    found = summary(X, y, sample_weight=weight)
    assert found.n_separated == X[weight > 0, 3].sum()
    repeated = summary(X.repeat(weight, 0), y.repeat(weight))
    assert_allclose(found.std_error, repeated.std_error, rtol=1e-4)
    assert_limiting_model(repeated, X.repeat(weight, 0), y.repeat(weight))


def test_trials_and_offsets_against_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(0)
    X, offset, trials = rng.standard_normal((80, 2)), rng.standard_normal(80), rng.integers(2, 9, 80)
    y = rng.binomial(trials, expit(X @ [1, -0.5] + offset))
    # The first five rows have no success. The next five have only one failure, which is enough to overlap.
    y[:5], y[5:10], y[5] = 0, trials[5:10], trials[5] - 1
    X = np.c_[X, np.arange(80) // 5 == 1, np.arange(80) < 5]
    found = summary(X, y, trials=trials, offset=offset)
    peer = sm.GLM(
        np.c_[y, trials - y][5:], sm.add_constant(X[5:, :3]), sm.families.Binomial(), offset=offset[5:]
    )
    assert (found.separating, found.n_separated) == (["x3"], 5)
    assert_allclose(found.std_error, [*peer.fit(tol=1e-13).bse, np.nan], rtol=1e-4)


def test_softmax_offsets():
    X, y = with_rare_column(3)
    offset = np.random.default_rng(0).standard_normal((400, 3))
    assert_limiting_model(summary(X, y, offset=offset), X, y, offset)


def test_without_an_intercept():
    X, y = with_rare_column()
    found = summary(np.c_[np.ones(400), X], y, model={"fit_intercept": False})
    assert found.separating == ["x4"]
    assert_limiting_model(found, X, y)


def test_an_unfinished_fit_still_shows_the_separation():
    X, y = with_rare_column()
    with warnings.catch_warnings(action="ignore"):
        found = summary(X, y, model={"solver": "gd", "max_iter": 1})
    assert list(found.caveats) == ["convergence", "separation"]
    assert (found.separating, found.n_separated) == (["x3"], X[:, 3].sum())


def random_table(seed):
    """Few rows for many one-hot levels, so that all kinds of separation come about by chance."""
    rng = np.random.default_rng(seed)
    n, classes = rng.integers(30, 150), rng.integers(2, 5)
    levels = [np.eye(m)[(m * rng.random(n) ** 2).astype(int)] for m in rng.integers(2, 9, rng.integers(1, 4))]
    X = np.column_stack([rng.standard_normal((n, 2)), *(block[:, seed % 2 :] for block in levels)])
    scores = X @ rng.normal(0, 1.2, (X.shape[1], classes)) + rng.gumbel(size=(n, classes))
    return X, np.r_[np.arange(classes), scores.argmax(axis=1)[classes:]]


@pytest.mark.parametrize("seed", [*range(12), 140])
def test_random_tables(seed):
    X, y = random_table(seed)
    found = summary(X, y, model={"tol": 1e-6})
    assert_limiting_model(found, X, y)
    named = np.c_[np.ones(len(X)), X[:, np.isin(found.terms[1:], found.separating)]]
    assert separated_pairs(named, y).any(axis=1).sum() == found.n_separated


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_full_set_of_one_hot_columns_blanks_only_itself(classes, dtype):
    X, y = classification(900, 2, classes)
    job = np.where((y == 1) & (np.arange(900) < 60), "pilot", np.array(["a", "b", "c"])[np.arange(900) % 3])
    table = pd.DataFrame(X.astype(dtype), columns=["age", "pay"]).assign(job=job)
    full, reduced = (summary(TableEncoder(drop_reference=b).fit_transform(table), y) for b in (False, True))
    assert full.separating == reduced.separating == ["job=pilot"]
    assert list(full.caveats) == ["separation", "collinearity"]
    assert_allclose(full.std_error[..., 1:3], reduced.std_error[..., 1:3], rtol=1e-4, equal_nan=False)
    assert np.isnan(full.std_error[..., 3:]).all()
    assert full.aic == pytest.approx(reduced.aic)


@pytest.mark.slow
@pytest.mark.parametrize("drop_reference", [True, False])
def test_adult(drop_reference):
    sm = pytest.importorskip("statsmodels.api")
    table = pd.read_csv(data_file("large/adult/adult.data"), header=None, skipinitialspace=True)
    table, y = table.iloc[:, :-1].add_prefix("c"), (table[14] == ">50K").to_numpy()
    X = TableEncoder(drop_reference=drop_reference, sparse=False).fit_transform(table)
    found = summary(X, y)
    names = np.array(found.terms[1:])
    is_pure = ((X == 0) | (X == 1)).all(axis=0) & (y @ X == 0)
    assert found.separating == names[is_pure].tolist()
    assert "c3=Preschool" in found.separating
    remains = ~X[:, is_pure].any(axis=1)
    assert found.n_separated == np.count_nonzero(~remains)
    A = sm.add_constant(X[remains])
    independent = np.abs(np.linalg.qr(A[:, A.any(axis=0)], mode="r").diagonal()) > 1e-6
    kept = np.flatnonzero(A.any(axis=0))[independent]
    right = np.full(A.shape[1], np.nan)
    right[kept] = sm.Logit(y[remains], A[:, kept]).fit(disp=0).bse
    is_known = np.isfinite(found.std_error)
    assert is_known.sum() >= (60 if drop_reference else 5)
    assert_allclose(found.std_error[is_known], right[is_known], rtol=1e-4)
