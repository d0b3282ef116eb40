"""LDA and QDA against Bayes' rule, and against scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn import discriminant_analysis as theirs
from sklearn.covariance import OAS
from sklearn.utils.estimator_checks import estimator_checks_generator

from fastlin import LinearDiscriminantAnalysis as LDA
from fastlin import QuadraticDiscriminantAnalysis as QDA
from fastlin import reference
from tests.support import FORMS, blobs, classification, col, needs_sklearn, peak_bytes

both = pytest.mark.parametrize("Model", [LDA, QDA])


def bayes(Model, X, y, weight=None, ddof=0):
    """Priors, means and covariances."""
    totals, means, scatter = reference.class_moments(X, y, weight)
    if Model is LDA:
        return totals / totals.sum(), means, [scatter.sum(axis=0) / (totals - ddof).sum()] * len(totals)
    return totals / totals.sum(), means, scatter / (totals - ddof)[:, None, None]


@both
@pytest.mark.parametrize("classes, ddof", [(2, 0), (4, 0), (4, 1)])
def test_the_joint_distribution_is_the_textbook_one(Model, classes, ddof):
    X, y = classification(300, classes=classes)
    weight = np.random.default_rng(0).integers(0, 4, len(y)) / 2
    model = Model(ddof=ddof).fit(X, y, weight)
    joint = reference.gaussian_log_joint(X, *bayes(Model, X, y, weight, ddof))
    assert_allclose(model.predict_joint_log_proba(X), joint, rtol=1e-11)
    assert_allclose(model.score_samples(X), logsumexp(joint, axis=1), rtol=1e-11)
    assert_allclose(model.predict_proba(X), softmax(joint, axis=1), atol=1e-12)
    assert_allclose(model.predict_log_proba(X), joint - logsumexp(joint, axis=1)[:, None], atol=1e-11)
    assert_array_equal(model.predict(X), joint.argmax(axis=1))


@both
@pytest.mark.parametrize("form", FORMS)
def test_input_forms_give_one_model(Model, form):
    X, y = classification(classes=3)
    found = Model().fit(FORMS[form](X), y).predict_joint_log_proba(FORMS[form](X))
    assert_allclose(found, reference.gaussian_log_joint(X, *bayes(Model, X, y)), rtol=1e-11)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {"store_covariance": True},
        {"solver": "lsqr"},
        {"solver": "eigen"},
        {"solver": "lsqr", "shrinkage": 0.3},
        {"solver": "eigen", "shrinkage": "auto"},
        {"solver": "lsqr", "covariance_estimator": OAS()},
    ],
    ids=str,
)
@needs_sklearn(1, 9)  # Older versions divide the scatter by fewer rows.
def test_lda_matches_scikit_learn(options, classes):
    X, y = classification(classes=classes)
    X = np.c_[X, X[:, 0] + X[:, 1] ** 2] * [1, 2, 3, 4, 5, 6] + 3
    ours, other = LDA(**options).fit(X, y), theirs.LinearDiscriminantAnalysis(**options).fit(X, y)
    for name in ("coef_", "intercept_", "means_", "priors_", "covariance_"):
        assert_allclose(getattr(ours, name), getattr(other, name), atol=1e-10, strict=True)
    if ours.solver != "lsqr" and ours.shrinkage is None:
        Z, expected = ours.transform(X), other.transform(X)
        assert_allclose(Z * np.sign(Z[0] * expected[0]), expected, atol=1e-10)
        assert_allclose(ours.explained_variance_ratio_, other.explained_variance_ratio_)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reg_param": 0.2},
        {"solver": "eigen", "shrinkage": 0.3},
        {"solver": "eigen", "shrinkage": "auto"},
        {"solver": "eigen", "covariance_estimator": OAS()},
    ],
    ids=str,
)
@needs_sklearn(1, 9)
def test_qda_matches_scikit_learn(options, classes):
    X, y = classification(classes=classes)
    X = np.c_[X, X[:, 0] + X[:, 1] ** 2] * [1, 2, 3, 4, 5, 6] + 3
    ours = QDA(store_covariance=True, **options).fit(X, y)
    other = theirs.QuadraticDiscriminantAnalysis(store_covariance=True, **options).fit(X, y)
    for name in ("means_", "priors_", "covariance_", "scalings_"):
        assert_allclose(getattr(ours, name), getattr(other, name), atol=1e-10)
    assert_allclose(np.abs(ours.rotations_), np.abs(other.rotations_), atol=1e-9)
    assert_allclose(ours.decision_function(X), other.decision_function(X), atol=1e-10, strict=True)


def test_automatic_shrinkage_counts_a_weight_as_repeated_rows():
    X, y = classification()
    X[:, 1] += X[:, 0]
    weight = np.arange(len(y)) % 3
    model = QDA(shrinkage="auto", store_covariance=True).fit(sp.csr_array(X), y, weight)
    for k in range(2):
        rows = X[y == k].repeat(weight[y == k], axis=0)
        assert_allclose(model.covariance_[k], reference.ledoit_wolf_covariance(rows), atol=1e-12)


@pytest.mark.parametrize("solver", ["svd", "lsqr"])
def test_priors_move_only_the_bias(solver):
    X, y = classification(classes=3)
    plain, tilted = (LDA(solver, priors=priors).fit(X, y) for priors in (None, [0.7, 0.2, 0.1]))
    assert_array_equal(tilted.coef_, plain.coef_)
    assert_allclose(tilted.intercept_ - plain.intercept_, np.log(tilted.priors_ / plain.priors_))


@both
@pytest.mark.parametrize("priors", [[0, 1], [1, 0], [0.5, 0, 0.5]])
def test_a_class_with_no_prior_is_impossible(Model, priors):
    X, y = classification(classes=len(priors))
    model, never = Model(priors=priors).fit(X, y), priors.index(0)
    assert (model.predict_proba(X)[:, never] == 0).all()
    assert (model.predict_joint_log_proba(X)[:, never] == -np.inf).all()
    assert never not in model.predict(X) and never not in model.sample(50, 0)[1]


@both
def test_priors_are_checked(Model):
    X, y = classification()
    with pytest.warns(UserWarning, match="do not sum to 1"):
        assert_allclose(Model(priors=[1, 3]).fit(X, y).priors_, [0.25, 0.75])
    for priors in ([1.0], [-0.5, 1.5], [0, 0], [np.nan, 1]):
        with pytest.raises(ValueError, match="priors must"):
            Model(priors=priors).fit(X, y)


@pytest.mark.parametrize("model", [LDA(), LDA("lsqr"), LDA("eigen"), QDA()], ids=str)
@pytest.mark.parametrize("redundant", [False, True])
def test_units_offsets_and_redundant_columns_change_nothing(model, redundant):
    X, y = classification(classes=3)
    moved = X + [1e8, 0, -1e6, 0, 0]
    moved *= [1, 1e-100, 1, 1e100, 1e-9]
    if redundant:
        moved = np.c_[moved, X[:, 1] - 2 * X[:, 3], moved[:, 4], np.full(len(y), 0.1)]
    joint = reference.gaussian_log_joint(X, *bayes(type(model), X, y))
    assert_allclose(model.fit(moved, y).predict_proba(moved), softmax(joint, axis=1), atol=1e-6)
    assert np.ptp(model.predict_joint_log_proba(moved) - joint) < 1e-5


@both
def test_collinear_columns_have_a_density_and_samples_on_their_subspace(Model):
    X, y = classification()
    X = np.c_[X, 10 * X[:, 0] - X[:, 1]]
    model = Model().fit(X, y)
    prior, mean, covariance = (part[0] for part in bayes(Model, X, y))
    density = multivariate_normal(mean, covariance, allow_singular=True).logpdf(X)
    assert_allclose(model.predict_joint_log_proba(X)[:, 0], np.log(prior) + density)
    rows, _ = model.sample(20, 0)
    assert_allclose(rows[:, -1], 10 * rows[:, 0] - rows[:, 1], atol=1e-10)


@both
def test_samples_follow_the_model(Model):
    X, y = classification(d=3, classes=3)
    X[:, 1] += X[:, 0] * y
    model = Model().fit(X, np.array(list("abc"))[y])
    rows, labels = model.sample(100_000, random_state=0)
    drawn = bayes(Model, rows, model.classes_.searchsorted(labels))
    for found, expected in zip(drawn, bayes(Model, X, y), strict=True):
        assert_allclose(found, expected, atol=0.02, rtol=0.02)
    assert_array_equal(model.sample(5, 1)[0], model.sample(5, 1)[0])


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize("shrinkage", [pytest.param(None, marks=needs_sklearn(1, 9)), 0.2, "auto"])
def test_lda_with_more_columns_than_rows(shrinkage, store):
    X, y = classification(60, 300, 3)
    X, new, y = X[:40], X[40:], y[:40]
    ours = LDA(shrinkage=shrinkage, store_covariance=True).fit(store(X), y)
    other = theirs.LinearDiscriminantAnalysis(
        "lsqr" if shrinkage else "svd", shrinkage, store_covariance=True
    )
    assert_allclose(ours.predict_proba(new), other.fit(X, y).predict_proba(new), atol=1e-9)
    assert_allclose(ours.covariance_, other.covariance_, atol=1e-12)
    if shrinkage:
        joint = reference.gaussian_log_joint(new, other.priors_, other.means_, [other.covariance_] * 3)
        assert_allclose(ours.predict_joint_log_proba(new), joint)


def test_very_wide_data_works_or_is_refused_before_a_large_allocation():
    X, y = classification(20, 20_000)

    def refused(model, X, y):
        with pytest.raises(ValueError, match="too many columns"):
            model.fit(X, y)

    assert peak_bytes(lambda: LDA("lsqr", shrinkage=0.5).fit(X, y).score_samples(X)) < 10 * X.nbytes
    assert peak_bytes(lambda: refused(QDA(reg_param=0.1), X, y)) < X.nbytes
    assert peak_bytes(lambda: refused(LDA(), sp.eye_array(20_000, format="csr"), np.arange(20_000) % 2)) < 1e6


def test_qda_predicts_many_rows_without_a_copy_of_them():
    X, y = classification(100_000, 40)
    model = QDA().fit(X, y)
    assert peak_bytes(lambda: model.predict_proba(X)) < X.nbytes / 4
    assert_allclose(model.predict_joint_log_proba(X), reference.gaussian_log_joint(X, *bayes(QDA, X, y)))


def test_qda_refuses_a_column_that_only_tells_the_classes_apart():
    X, y = classification()
    for column in (1e-20 * y, X[:, 0] + y):
        with pytest.raises(np.linalg.LinAlgError, match="not full rank"):
            QDA().fit(np.c_[X, column], y)


@both
def test_unfit_values_are_located(Model):
    X, y = classification()
    model = Model().fit(X, y)
    X[7, 3] = np.inf
    for call in (lambda: model.fit(X, y), lambda: model.predict(X), lambda: model.score_samples(X)):
        with pytest.raises(ValueError, match=r"infinity in column 3 \(first at row 7\)"):
            call()
    with pytest.raises(ValueError, match="overflow"):
        model.score_samples(np.full((1, 5), 1e200))


@both
@pytest.mark.parametrize(
    "option", [{"shrinkage": "lw"}, {"shrinkage": 2}, {"ddof": 500}, {"solver": "qr"}, {"tol": -1}], ids=str
)
def test_bad_parameters_are_named(Model, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Model(**option).fit(*classification())


def test_regularised_qda_passes_the_checks_of_weights_whose_tables_are_singular():
    checks = estimator_checks_generator(QDA(reg_param=0.1))
    of_weights = [(model, check) for model, check in checks if "sample_weight" in check.func.__name__]
    assert len(of_weights) >= 4
    for model, check in of_weights:
        check(model)


# https://github.com/scikit-learn/scikit-learn/issues/8212
@pytest.mark.parametrize("solver", ["svd", "lsqr", "eigen"])
def test_lda_solvers_agree_on_the_maximum_likelihood_rule(solver):
    # Means 1 and 5, pooled variance 4/4: w = 4, b = -12.
    lda = LDA(solver=solver).fit(col([0, 2, 4, 6]), [0, 0, 1, 1])
    assert_allclose([lda.coef_[0, 0], lda.intercept_[0]], [4, -12])


# https://github.com/scikit-learn/scikit-learn/issues/6848
def test_lda_multiclass_probabilities_are_the_bayes_posterior():
    X, y = blobs([9, 5, 1])  # the last class has one sample
    got = LDA().fit(X, y).predict_proba(X)
    assert_allclose(got, softmax(reference.gaussian_log_joint(X, *bayes(LDA, X, y)), axis=1), atol=1e-9)


# https://github.com/scikit-learn/scikit-learn/issues/25662 (solver disagreement; priors are our trigger)
@pytest.mark.parametrize("solver", ["svd", "lsqr"])
def test_lda_priors_move_the_intercept_only(solver):
    # Pooled by counts: means 1 and 8, pooled variance (2 + 18) / 4 = 5.
    lda = LDA(solver=solver, priors=[0.9, 0.1])
    lda.fit(col([0, 2, 5, 11]), [0, 0, 1, 1])
    assert_allclose([lda.coef_[0, 0], lda.intercept_[0]], [7 / 5, -6.3 - np.log(9)])


# https://github.com/scikit-learn/scikit-learn/issues/18671
def test_lda_with_no_within_class_spread_refuses():
    with pytest.raises(ValueError, match="no spread within its classes"):
        LDA().fit(col([3, 3, 3, 8, 8]), [0, 0, 0, 1, 1])


# https://github.com/scikit-learn/scikit-learn/issues/14997
def test_qda_on_a_rank_deficient_class_refuses_until_regularised():
    X = np.array([[0.0, 1], [1, 1], [3, 1], [4, 3], [5, 6], [7, 4]])
    y = np.repeat([0, 1], 3)
    with pytest.raises(ValueError, match="not full rank"):
        QDA().fit(X, y)
    got = QDA(reg_param=0.25).fit(X, y).predict_proba(X)
    priors, means, covariances = bayes(QDA, X, y)
    joint = reference.gaussian_log_joint(X, priors, means, 0.75 * covariances + 0.25 * np.eye(2))
    assert_allclose(got, softmax(joint, axis=1), atol=1e-9)
