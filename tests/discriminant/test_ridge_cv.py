from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

import fastlin
from fastlin import Dataset, RidgeClassifier, RidgeClassifierCV, reference
from fastlin._runtime import memory
from tests.convex.helpers import count_passes
from tests.discriminant.test_ridge import signs
from tests.support import classification

ALPHAS = [3.0, 0.01, 200.0]
SHAPES = {"tall": (40, 5), "square": (13, 12), "wide": (14, 30), "one row more": (14, 12)}


def left_out_scores(X, targets, alphas, weight=None, fit_intercept=True):
    """A fit for each row and alpha, with the shape of ``cv_results_``."""
    weight = np.ones(len(X)) if weight is None else weight
    scores = np.empty((*targets.shape, len(alphas)))
    for i, a in np.ndindex(len(X), len(alphas)):
        W, b = reference.ridge(X, targets, alphas[a], weight * (np.arange(len(X)) != i), fit_intercept)
        scores[i, :, a] = W @ X[i] + b
    return scores


def exact_left_out_errors(X, t, alpha, fit_intercept):
    """The same in rational arithmetic, where no scale can cost a digit."""
    A = np.frompyfunc(Fraction, 1, 1)(np.c_[X, np.ones((len(X), int(fit_intercept))), t])
    whole, d, errors = A.T @ A, A.shape[1] - 1, []
    for j in range(X.shape[1]):
        whole[j, j] += Fraction(alpha)
    for row in A:
        system = (whole - np.outer(row, row))[:d]
        for j in range(d):
            pivot = system[j] / system[j, j]
            system = system - np.outer(system[:, j], pivot)
            system[j] = pivot
        errors.append(float(row[d] - row[:d] @ system[:, d]))
    return np.array(errors)


def in_batches(X, y, weight=None):
    parts = np.array_split(np.arange(len(y)), 3)
    return Dataset.from_batches(
        lambda: [(X[p], y[p], *([] if weight is None else [weight[p]])) for p in parts]
    )


FORMS = {
    "dense": lambda X, y, weight=None: (X, y, weight),
    "sparse": lambda X, y, weight=None: (sp.csr_array(X), y, weight),
    "stream": lambda X, y, weight=None: (in_batches(X, y, weight),),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("classes, fit_intercept, density", [(2, True, 0.15), (3, True, 1), (3, False, 1)])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_it_is_a_fit_without_each_row(is_weighted, shape, classes, fit_intercept, density, form):
    X, y = classification(*SHAPES[shape], classes, density=density)
    weight = np.resize([1, 0.5, 3, 0, 2.0], len(y)) if is_weighted else np.ones(len(y))
    T, data = signs(y), FORMS[form](X, y, weight)
    scores = left_out_scores(X, T, ALPHAS, weight, fit_intercept)
    squares = weight[:, None, None] * (T[:, :, None] - scores) ** 2
    model = RidgeClassifierCV(ALPHAS, fit_intercept=fit_intercept, store_cv_results=True).fit(*data)
    assert_allclose(model.cv_results_, squares, atol=1e-9, strict=True)
    assert model.alpha_ == ALPHAS[squares.mean(axis=(0, 1)).argmin()]
    assert model.best_score_ == pytest.approx(-squares.mean(axis=(0, 1)).min(), rel=1e-10)
    W, b = reference.ridge(X, T, model.alpha_, weight, fit_intercept)
    assert_allclose(np.atleast_2d(model.coef_), W, atol=1e-10)
    assert_allclose(model.intercept_, b, atol=1e-10)

    model.set_params(scoring="accuracy").fit(*data)
    assert_allclose(model.cv_results_, np.where(weight[:, None, None] > 0, scores, np.nan), atol=1e-9)
    guesses = scores[:, 0] > 0 if classes == 2 else scores.argmax(axis=1)
    assert model.best_score_ == pytest.approx((weight @ (guesses == y[:, None])).max() / weight.sum())


def changed(X, rows, columns, values):
    X = X.copy()
    X[rows, columns] = values
    return X


HARD = {
    "units": lambda X: X * np.geomspace(1e-6, 1e12, X.shape[1]),
    "one raw column": lambda X: changed(X, slice(None), 0, 1e9 * X[:, 0]),
    "offsets": lambda X: X + np.geomspace(1, 1e7, X.shape[1]),
    "copied columns": lambda X: 1e6 * np.c_[X[:, 2:], X[:, 2:3], 2 * X[:, 3:4]],
    "start and end": lambda X: np.c_[
        np.round(1.7e9 + 1e8 * X[:, :1]) + [0, 1] * np.round(9 * X[:, 1:2]), X[:, 2:]
    ],
    "copied rows": lambda X: 1e4 * changed(X, 1, slice(None), X[0]),
    "constant column": lambda X: changed(X, slice(None), 0, 0.1) * 1e9,
    "sentinels": lambda X: changed(X, [2, 7], [0, 1], 9999999999),
    "lone categories": lambda X: changed(X, slice(None), slice(2), 1e6 * np.eye(len(X))[:, [3, 8]]),
    "float32": lambda X: (X + 1000).astype(np.float32),
    "zeros": lambda X: 0 * X,
}
# With few rows, these residuals can move in their fourth digit if X moves by its largest values' rounding.
SENSITIVE = {"copied rows", "sentinels", "lone categories"}


@pytest.mark.slow
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(24, 4), (9, 11)], ids=["tall", "wide"])
@pytest.mark.parametrize("case", HARD)
def test_hard_columns_keep_their_digits(case, shape, fit_intercept):
    X, y = classification(*shape, density=1)
    X, t, alphas = HARD[case](np.round(64 * X) / 64), 2.0 * y - 1, [2.0**-7, 64.0]
    errors = np.column_stack([exact_left_out_errors(X.astype(float), t, a, fit_intercept) for a in alphas])
    model = RidgeClassifierCV(alphas, fit_intercept=fit_intercept, store_cv_results=True)
    tol = 1e-3 if case in SENSITIVE and shape[0] < shape[1] else 1e-5
    for form in FORMS.values():
        assert_allclose(np.sqrt(model.fit(*form(X, y)).cv_results_[:, 0]), np.abs(errors), rtol=tol, atol=tol)
        assert model.best_score_ == pytest.approx(-np.square(errors).mean(axis=0).min(), rel=tol)
        alone = RidgeClassifier(model.alpha_, fit_intercept=fit_intercept).fit(X, y)
        assert_allclose(model.decision_function(X), alone.decision_function(X), atol=1e-5)


def test_a_stream_with_few_weighted_rows_and_a_tiny_penalty():
    X, y = classification(30, 8, density=1)
    weight, model = 1.0 * (np.arange(30) < 6), RidgeClassifierCV([1e-9], store_cv_results=True)
    expected = (signs(y)[:6, :, None] - left_out_scores(X[:6], signs(y)[:6], [1e-9])) ** 2
    assert_allclose(model.fit(in_batches(X, y, weight)).cv_results_[:6], expected, rtol=1e-8)


@pytest.mark.parametrize("shape", [(30_000, 40), (450, 2500)], ids=["tall", "wide"])
def test_larger_shapes_repeat_on_any_threads_and_take_few_passes(shape):
    X, y = classification(*shape, 3)
    with fastlin.num_threads(1), count_passes() as count:
        serial = RidgeClassifierCV(ALPHAS, store_cv_results=True).fit(X, y)
    with fastlin.num_threads(3):
        threaded = RidgeClassifierCV(ALPHAS, store_cv_results=True).fit(X, y)
    assert count.passes <= 2
    for name in ("coef_", "cv_results_", "best_score_"):
        assert_array_equal(getattr(threaded, name), getattr(serial, name))
    for i in (0, len(y) - 1):
        W, b = reference.ridge(np.delete(X, i, 0), np.delete(signs(y), i, 0), ALPHAS[1])
        assert_allclose(serial.cv_results_[i, :, 1], (signs(y)[i] - W @ X[i] - b) ** 2, atol=1e-9)


@pytest.mark.parametrize("shape", [(60, 5), (30, 50)], ids=["tall", "wide"])
@pytest.mark.parametrize("labels", ["two", "three", "several"])
@pytest.mark.parametrize(
    "options",
    [{"store_cv_results": True}, {"class_weight": "balanced"}, {"fit_intercept": False}, {"cv": 3}],
    ids=str,
)
def test_attributes_match_scikit_learn(options, labels, shape):
    X, y = classification(*shape, 2 if labels == "two" else 3)
    y = np.c_[y == 0, X[:, 0] > 0].astype(int) if labels == "several" else np.array(["a", "b", "c"])[y]
    ours, theirs = (
        cls(ALPHAS, **options).fit(X, y) for cls in (RidgeClassifierCV, linear_model.RidgeClassifierCV)
    )
    for name in {"coef_", "intercept_", "alpha_", "best_score_", "cv_results_"} & vars(theirs).keys():
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, strict=True)
    assert hasattr(ours, "cv_results_") == hasattr(theirs, "cv_results_")
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    "scoring, metric",
    [
        ("roc_auc", metrics.roc_auc_score),
        ("neg_mean_absolute_error", lambda y, z: -metrics.mean_absolute_error(y, np.where(z > 0, 7, 3))),
        (
            metrics.make_scorer(metrics.recall_score, pos_label=3),
            lambda y, z: metrics.recall_score(y == 3, z <= 0),
        ),
    ],
)
def test_a_scorer_sees_the_left_out_scores_and_the_users_labels(scoring, metric):
    X, y = classification(40)
    scores, labels = left_out_scores(X, signs(y), ALPHAS)[:, 0], 3 + 4 * y
    model, expected = (
        RidgeClassifierCV(ALPHAS, scoring=scoring).fit(X, labels),
        [metric(labels, z) for z in scores.T],
    )
    assert (model.alpha_, model.best_score_) == (ALPHAS[np.argmax(expected)], pytest.approx(max(expected)))
    assert model.score(X, labels) == np.mean(model.predict(X) == labels)


def test_a_multilabel_scorer_sees_every_label():
    X, y = classification(40)
    Y = np.c_[y, X[:, 0] > 0, X[:, 1] > 0]
    guesses = left_out_scores(X, 2.0 * Y - 1, ALPHAS).transpose(2, 0, 1) > 0
    expected = max(metrics.f1_score(Y, guess, average="micro") for guess in guesses)
    assert RidgeClassifierCV(ALPHAS, scoring="f1_micro").fit(X, Y).best_score_ == pytest.approx(expected)


@pytest.mark.parametrize(
    "shape", [(60, 5, 1), (45, 600, 1), (540, 520, 0.02)], ids=["tall", "wide", "sparse"]
)
@pytest.mark.parametrize("cv", [3, KFold(2), GroupKFold(3)], ids=["3", "plain", "groups"])
def test_folds_are_fits_on_the_other_rows(cv, shape):
    X, y = classification(*shape[:2], 3, density=shape[2])
    weight, groups = (
        1.0 + np.arange(len(y)) % 3,
        np.arange(len(y)) % 7 if isinstance(cv, GroupKFold) else None,
    )

    def score(model, X, y, sample_weight):
        return -sample_weight @ np.square(model.decision_function(X) - 2 * np.eye(3)[y] + 1).sum(axis=1)

    def expected(alpha):
        for train, test in (StratifiedKFold(3) if cv == 3 else cv).split(X, y, groups):
            W, b = reference.ridge(X[train], signs(y)[train], alpha, weight[train])
            yield -weight[test] @ np.square(X[test] @ W.T + b - signs(y)[test]).sum(axis=1)

    alphas = [3.0, 200.0]
    means = [np.mean(list(expected(alpha))) for alpha in alphas]
    model = RidgeClassifierCV(alphas, cv=cv, scoring=score)
    model.fit(X if shape[2] == 1 else sp.csr_array(X), y, weight, groups=groups)
    assert (model.alpha_, model.best_score_) == (
        alphas[np.argmax(means)],
        pytest.approx(max(means), rel=1e-4),
    )
    assert_allclose(model.coef_, reference.ridge(X, signs(y), model.alpha_, weight)[0], atol=1e-4)


@pytest.mark.parametrize("cv", [None, 2])
def test_routed_keywords_reach_the_scorer(cv):
    X, y = classification(40)
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = metrics.make_scorer(lambda y, guess, truth: np.mean(y == truth)).set_score_request(
            truth=True
        )
        model = RidgeClassifierCV(scoring=scorer, cv=cv).fit(X, y, truth=y)
    assert (model.best_score_, model.alpha_) == (1, 0.1)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"alphas": [1, 0]}, "alphas.*above 0"),
        ({"alphas": [-1], "cv": 2}, "alphas.*0 or more"),
        ({"alphas": []}, "alphas"),
        ({"alphas": ["1"]}, "alphas"),
        ({"scoring": "best"}, "scoring"),
        ({"scoring": "neg_log_loss"}, "needs predict_proba"),
        ({"cv": 2, "store_cv_results": True}, "store_cv_results"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        RidgeClassifierCV(**options).fit(*classification())


def test_what_cannot_be_done_is_refused(monkeypatch):
    X, y = classification()
    with pytest.raises(ValueError, match="cannot keep groups"):
        RidgeClassifierCV().fit(X, y, groups=y)
    with pytest.raises((TypeError, ValueError), match="cv=None"):
        RidgeClassifierCV(cv=3).fit(in_batches(X, y))
    with pytest.raises(ValueError, match="at least 2 rows"):
        RidgeClassifierCV().fit(X, y, np.arange(len(y)) == 0)
    for rows in (X, X[:4]):
        with pytest.raises(ValueError, match=r"NaN in column 3 \(first at row 2\)"):
            RidgeClassifierCV().fit(changed(rows, 2, 3, np.nan), np.arange(len(rows)) % 2)
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**30)
    with pytest.raises(ValueError, match="Leave-one-out.*folds"):
        RidgeClassifierCV().fit(sp.eye_array(20_000, format="csr"), np.arange(20_000) % 2)
