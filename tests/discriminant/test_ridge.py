import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import fastlin
from benchmarks.workloads import wide
from fastlin import RidgeClassifier, reference
from fastlin._data.training_set import TrainingSet
from fastlin._solvers.least_squares.problem import LeastSquares
from fastlin._solvers.plan_ridge import ridge_path
from tests.convex.helpers import count_passes, text_like
from tests.support import FORMS, classification, col

# One shape for each method: rows, columns, density, storage, and the solver that it reaches.
SHAPES = {
    "moments": (120, 5, 0.6, np.array, "cholesky"),
    "sparse moments": (300, 40, 0.1, sp.csr_array, "cholesky"),
    "dual": (40, 600, 0.6, np.array, "cholesky"),
    "sparse dual": (40, 600, 0.05, sp.csr_array, "cholesky"),
    "iterative": (700, 520, 0.02, sp.csr_array, "sparse_cg"),
}


def signs(y):
    targets = 2 * np.eye(y.max() + 1)[y] - 1
    return targets[:, 1:] if y.max() == 1 else targets


def losses(X, targets, W, b, alpha, weight=1.0):
    W = np.atleast_2d(W)
    return (weight * ((targets - X @ W.T - b) ** 2).T).sum(axis=1) + alpha * (W**2).sum(axis=1)


@pytest.mark.parametrize("classes, fit_intercept", [(2, True), (3, True), (3, False)])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_method_reaches_the_weighted_optimum(shape, classes, fit_intercept):
    n, d, density, store, solver = SHAPES[shape]
    X, y = classification(n, d, classes, density=density)
    weight = np.random.default_rng(0).integers(0, 4, n) / 2
    model = RidgeClassifier(0.5, fit_intercept=fit_intercept).fit(store(X), y, weight)
    W, b = reference.ridge(X, signs(y), 0.5, weight, fit_intercept)
    assert model.solver_ == solver
    assert model.coef_.shape == ((d,) if classes == 2 else (3, d))
    found = losses(X, signs(y), model.coef_, model.intercept_, 0.5, weight)
    assert_allclose(found, losses(X, signs(y), W, b, 0.5, weight), rtol=1e-7)
    if solver == "cholesky":
        assert_allclose(np.atleast_2d(model.coef_), W, atol=1e-10)


@pytest.mark.parametrize("form", FORMS)
def test_input_forms_give_one_model(form):
    X, y = classification(classes=3)
    model = RidgeClassifier().fit(FORMS[form](X), y)
    assert_allclose(np.c_[model.coef_, model.intercept_], np.c_[reference.ridge(X, signs(y), 1)], atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_class_may_have_its_own_alpha(shape):
    n, d, density, store, _ = SHAPES[shape]
    X, y = classification(n, d, 3, density=density)
    alpha = [0.1, 300.0, 2.0]
    model = RidgeClassifier(alpha, tol=1e-7).fit(store(X), y)
    for k in range(3):
        assert_allclose(model.coef_[k], reference.ridge(X, signs(y), alpha[k])[0][k], atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_path_of_alphas_shares_its_preparation(shape):
    n, d, density, store, solver = SHAPES[shape]
    X, y = classification(n, d, 3, density=density)
    data, alphas = TrainingSet.of(store(X), y), np.repeat([[8.0], [4], [2], [1]], 3, axis=1)
    with count_passes() as together:
        fits = list(
            ridge_path(LeastSquares(data.source, 2 * np.eye(3) - 1, data.class_totals, alphas), 1e-4, 99)
        )
    with count_passes() as apart:
        for alpha, fit in zip(alphas[:, 0], fits, strict=True):
            RidgeClassifier(alpha).fit(store(X), y)
            best = losses(X, signs(y), *reference.ridge(X, signs(y), alpha), alpha)
            assert_allclose(losses(X, signs(y), fit.W, fit.b, alpha), best, rtol=1e-7)
            assert (fit.solver, fit.is_solved.all()) == (solver, True)
    assert together.passes <= apart.passes - 3


@pytest.mark.parametrize("shape", SHAPES)
def test_no_penalty_on_rank_deficient_data(shape):
    n, d, density, store, solver = SHAPES[shape]
    X, y = classification(n, d, 3, density=density)
    X = np.c_[X, 3 * X[:, 0] - X[:, 1], np.full(n, 0.1), np.zeros(n)]
    X[1], y[:2] = X[0], [0, 1]  # No exact fit exists, however wide the data.
    model = RidgeClassifier(0).fit(store(X), y)
    W, b = reference.ridge(X, signs(y), 0)
    found = losses(X, signs(y), model.coef_, model.intercept_, 0)
    assert_allclose(found, losses(X, signs(y), W, b, 0), rtol=1e-6, atol=1e-12)
    if solver == "cholesky":
        assert_allclose(model.coef_, W, atol=1e-9)


def test_without_a_penalty_units_and_offsets_change_nothing():
    X, y = classification(classes=3)
    moved = (X + [1e8, 0, -1e6, 0, 0]) * [1, 1e-12, 1, 1e12, 1e12]
    moved = np.c_[moved, moved[:, 3]]
    expected = RidgeClassifier(0).fit(X, y).decision_function(X)
    assert_allclose(RidgeClassifier(0).fit(moved, y).decision_function(moved), expected, atol=1e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_raw_column_among_small_ones(shape, fit_intercept):
    n, d, density, store, _ = SHAPES[shape]
    X, y = classification(n, d, density=density)
    X[:, 0] = 1e7 + 1e4 * np.random.default_rng(1).standard_normal(n)
    X[:, 1] += 1e5
    model = RidgeClassifier(fit_intercept=fit_intercept).fit(store(X), y)
    best = losses(X, signs(y), *reference.ridge(X, signs(y), 1, fit_intercept=fit_intercept), 1)
    assert_allclose(losses(X, signs(y), model.coef_, model.intercept_, 1), best, rtol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_positive_weights_meet_the_optimality_conditions(shape):
    n, d, density, store, _ = SHAPES[shape]
    X, y = classification(n, d, 3, density=density)
    model = RidgeClassifier(positive=True).fit(store(X), y)
    residual = signs(y) - model.decision_function(X)
    descent = residual.T @ X - model.coef_
    assert model.coef_.min() == 0 < model.coef_.max()
    assert_allclose(residual.sum(axis=0), 0, atol=1e-9)
    # With alpha = 1, the squared projected gradient bounds the gap.
    gap = (np.where(model.coef_ > 0, descent, descent.clip(0)) ** 2).sum(axis=1)
    assert (gap <= 1e-6 * losses(X, signs(y), model.coef_, model.intercept_, 1)).all()


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("n", [40, 400])
def test_positive_weights_on_a_wide_stream(n, alpha):
    X, y = classification(n, 520)
    rows = fastlin.Dataset.from_batches(lambda: [(X[:25], y[:25]), (X[25:], y[25:])])
    model = RidgeClassifier(alpha, positive=True).fit(rows)
    stacked = np.r_[X - X.mean(axis=0), np.sqrt(alpha) * np.eye(520)]
    best = nnls(stacked, np.r_[2 * (y - y.mean()), np.zeros(520)])[1] ** 2
    assert model.coef_.min() >= 0
    assert_allclose(losses(X, signs(y), model.coef_, model.intercept_, alpha), best, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("store", [np.array, sp.csr_array])
@pytest.mark.parametrize("labels", [3, 10], ids=["few sets", "many sets"])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_multilabel_matches_scikit_learn(labels, store, class_weight):
    X, _ = classification(200)
    rng = np.random.default_rng(0)
    Y = (X @ rng.standard_normal((5, labels)) + 2 * rng.standard_normal((200, labels)) > 0.5).astype(int)
    ours = RidgeClassifier(class_weight=class_weight).fit(store(X), Y)
    theirs = linear_model.RidgeClassifier(class_weight=class_weight).fit(X, Y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-10)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y))
    assert sp.issparse(RidgeClassifier().fit(X, sp.csr_array(Y)).predict(X))
    assert ours.fit(X, Y[:, 0]).predict(X).shape == (200,)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{}, {"class_weight": {0: 3}}, {"fit_intercept": False}])
def test_attributes_match_scikit_learn(classes, options):
    X, y = classification(classes=classes)
    ours, theirs = RidgeClassifier(**options).fit(X, y), linear_model.RidgeClassifier(**options).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-12, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-12, strict=True)
    assert ours.solver_ == theirs.solver_


@pytest.mark.parametrize("multilabel", [False, True])
def test_balanced_counts_rows_whatever_their_weights(multilabel):
    X, y = classification(classes=3)
    weight, y = 1.0 + 4 * (y == 0), np.eye(3)[y] if multilabel else y
    ours = RidgeClassifier(class_weight="balanced").fit(X, y, weight)
    theirs = linear_model.RidgeClassifier(class_weight="balanced").fit(X, y, weight)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-12)


def test_wide_data_needs_no_square_matrix_and_repeats_on_any_threads():
    X = sp.random_array((20_000, 30_000), density=1e-3, format="csr", rng=0)
    y = np.arange(20_000) % 2
    with fastlin.num_threads(1):
        serial = RidgeClassifier().fit(X, y)
    tracemalloc.start()
    with fastlin.num_threads(3):
        threaded = RidgeClassifier().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 8 * X.shape[1]
    assert_array_equal(threaded.coef_, serial.coef_)


@pytest.mark.parametrize("positive, max_iter", [(False, 2), (True, 1)])  # With bounds, 2 are enough.
def test_stopping_early_warns(positive, max_iter):
    X, y = classification(700, 520, density=0.02)
    with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}"):
        model = RidgeClassifier(max_iter=max_iter, positive=positive).fit(sp.csr_array(X), y)
    assert model.n_iter_.tolist() == [max_iter]


@pytest.mark.parametrize("shape", SHAPES)
def test_nan_is_located(shape):
    n, d, density, store, _ = SHAPES[shape]
    X, y = classification(n, d, density=density)
    X[7, 3] = np.nan
    with pytest.raises(ValueError, match=r"NaN in column 3 \(first at row 7\)"):
        RidgeClassifier().fit(store(X), y)


@pytest.mark.parametrize("option", [{"alpha": -1}, {"alpha": [1, 2]}, {"alpha": "1"}, {"solver": "qr"}])
def test_bad_parameters_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        RidgeClassifier(**option).fit(*classification(classes=3))


def test_several_columns_of_classes_are_refused():
    X, y = classification(classes=3)
    with pytest.raises(ValueError, match="Multioutput"):
        RidgeClassifier().fit(X, np.c_[y, y])


def test_a_tiny_penalty_on_wide_sparse_data_takes_few_iterations():
    X, y = wide(600, 3000, per_row=30)
    model = RidgeClassifier(1e-6, max_iter=600).fit(X, y)
    # The least loss is alpha t' (Z Z' + alpha I)^-1 t, for centred rows Z and targets t.
    Z, t = X.toarray() - X.toarray().mean(axis=0), 2 * (y - y.mean())
    best = 1e-6 * t @ np.linalg.solve(Z @ Z.T + 1e-6 * np.eye(len(y)), t)
    assert_allclose(losses(X, signs(y), model.coef_, model.intercept_, 1e-6), best, rtol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_constant_columns_leave_only_the_intercept(shape):
    n, d, _, store, _ = SHAPES[shape]
    y = np.arange(n) % 4 == 0
    for positive in (False, True):
        model = RidgeClassifier(0, positive=positive).fit(store(np.zeros((n, d)) + np.eye(d)[0] / 10), y)
        assert not model.coef_.any()
        assert_allclose(model.intercept_, -0.5)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_wide_sparse_rows_of_two_classes_reach_the_optimum_by_the_dual(fit_intercept):
    X, y = text_like(600, 1500)
    weight = np.arange(600) % 3
    model = RidgeClassifier(alpha=2.0, fit_intercept=fit_intercept).fit(X, y, weight)
    A, t = np.c_[X.toarray(), np.full(600, fit_intercept)], 2.0 * y - 1
    penalty = np.append(np.full(1500, 2.0), 0 if fit_intercept else 1)

    def objective(theta):
        return weight @ (t - A @ theta) ** 2 + penalty @ theta**2

    best = np.linalg.solve(A.T @ (weight[:, None] * A) + np.diag(penalty), A.T @ (weight * t))
    assert model.solver_ == "dual"
    assert objective(np.append(model.coef_, model.intercept_)) / objective(best) - 1 < 1e-8


# https://github.com/scikit-learn/scikit-learn/pull/22899
@pytest.mark.parametrize("wrap", [np.array, sp.csr_matrix], ids=["dense", "csr"])
def test_weighted_least_squares_has_a_free_intercept(wrap):
    # Weighted means x = 1, t = -1/2; Sxx = 6, Sxt = 4: w = 4 / (6 + 1), b = -1/2 - w.
    rc = RidgeClassifier(alpha=1.0).fit(wrap(col([0, 1, 3])), [0, 0, 1], sample_weight=[2, 1, 1])
    assert_allclose(np.r_[rc.coef_.ravel(), rc.intercept_], [4 / 7, -1 / 2 - 4 / 7], atol=1e-6)
