import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import linear_model, multiclass
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, ShuffleSplit, StratifiedKFold, cross_val_score

from fastlin import (
    LogisticRegression,
    LogisticRegressionCV,
    OneVsOneClassifier,
    OneVsRestClassifier,
    reference,
)
from fastlin._objective.problem import Problem
from fastlin.model_selection import k_fold
from tests.support import SKLEARN, classification, needs_sklearn


def worst_gap(model, X, y, splits):
    """Over every point of every path and the refit, against the reference's Newton solve."""
    paths = zip(splits, model.coefs_paths_[:, 0], strict=True)
    fits = [(train, C, W) for (train, _), path in paths for C, W in zip(model.Cs_, path, strict=True)]
    fits.append((slice(None), model.C_, np.column_stack([model.coef_, model.intercept_])))
    return max(
        reference.logistic_objective(X[rows], y[rows], W[:, :-1], W[:, -1], C)
        / reference.logistic_objective(
            X[rows], y[rows], *reference.logistic_regression(X[rows], y[rows], C), C
        )
        - 1
        for rows, C, W in fits
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "scoring",
    [
        "neg_log_loss",
        "roc_auc_ovr",
        "f1_macro",
        pytest.param(get_scorer("neg_brier_score"), marks=needs_sklearn(1, 7)),
    ],
)
@pytest.mark.parametrize("cv", [StratifiedKFold(3), ShuffleSplit(2, train_size=0.4, random_state=0)])
def test_scores_are_those_of_a_loop(classes, scoring, cv):
    X, y = classification(150, 4, classes)
    weight, Cs, ratios = np.random.default_rng(0).uniform(0.5, 2, len(y)), [3, 0.3, 30], [0, 0.5]
    model = LogisticRegressionCV(Cs=Cs, l1_ratios=ratios, cv=cv, scoring=scoring, use_legacy_attributes=False)
    model.fit(X, y, weight)
    scorer, expected = get_scorer(scoring), np.empty(model.scores_.shape)
    for f, r, c in np.ndindex(expected.shape):
        train, test = list(cv.split(X, y))[f]
        plain = LogisticRegression(C=Cs[c], l1_ratio=ratios[r]).fit(X[train], y[train], weight[train])
        expected[f, r, c] = scorer(plain, X[test], y[test], sample_weight=weight[test])
    np.testing.assert_allclose(model.scores_, expected, rtol=1e-6)
    chosen = expected[:, ratios.index(model.l1_ratio_), Cs.index(model.C_)]
    assert chosen.sum() == pytest.approx(expected.sum(axis=0).max())
    best = LogisticRegression(C=model.C_, l1_ratio=model.l1_ratio_).fit(X, y, weight)
    np.testing.assert_allclose(model.predict_proba(X), best.predict_proba(X), atol=1e-6)
    assert model.score(X, y) == pytest.approx(scorer(best, X, y))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"refit": False, "class_weight": "balanced"},
        {"l1_ratios": [0.0], "fit_intercept": False},
        {"l1_ratios": np.array([0.1, 0.6]), "solver": "saga", "refit": False},
    ],
)
@needs_sklearn(1, 8)
def test_attributes_are_those_of_scikit_learn(classes, legacy, settings):
    X, y = classification(90, 3, classes)
    y = np.array(list("abc"))[y]
    shared = {"Cs": [0.1, 1, 5], "cv": 4, "scoring": "neg_log_loss", "use_legacy_attributes": legacy}
    if SKLEARN >= (1, 10):  # It has another default, and its class weights also weigh the scores.
        settings = {"l1_ratios": (0.0,)} | settings | {"class_weight": None}
    ours = LogisticRegressionCV(**shared, **settings).fit(X, y)
    tight = {"solver": "newton-cg", "tol": 1e-9, "max_iter": 10_000, "random_state": 0}
    theirs = linear_model.LogisticRegressionCV(**shared, **tight | settings).fit(X, y)
    if SKLEARN < (1, 9) and legacy and not theirs.refit:  # It gives the L2 ratio as None, not as 0.
        theirs.l1_ratio_ = np.array([ratio or 0.0 for ratio in theirs.l1_ratio_])
    for name in "coef_", "intercept_", "C_", "Cs_", "l1_ratio_", "l1_ratios_", "scores_", "coefs_paths_":
        found, expected = getattr(ours, name), getattr(theirs, name)
        assert type(found) is type(expected), name
        if isinstance(found, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        np.testing.assert_allclose(np.array(found, float), np.array(expected, float), atol=1e-4, strict=True)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


@pytest.mark.slow
def test_a_tall_path_reaches_each_optimum_in_few_passes(monkeypatch):
    X, y = classification(40_000, 6)
    passes, evaluate = [], Problem.evaluate
    monkeypatch.setattr(
        Problem, "evaluate", lambda p, w, **k: passes.append(p.source.n_rows) or evaluate(p, w, **k)
    )
    model = LogisticRegressionCV(use_legacy_attributes=False).fit(X, y)
    assert passes.count(len(y)) <= 2 * model.scores_.size
    assert worst_gap(model, X, y, StratifiedKFold(5).split(X, y)) <= 1e-6


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "form"), [(2, sp.csr_array), (3, np.array)])
def test_columns_that_a_sample_or_a_fold_misses(classes, form):
    X, y = classification(24_000, 4, classes)
    groups = np.arange(len(y)) % 3
    X[:, 0] *= groups == 0
    X[:, 1] = 100 * np.isin(np.arange(len(y)), np.flatnonzero(y == 1)[:4])
    X[:, 2] = 1e3 * X[:, 2] + 1e4
    model = LogisticRegressionCV(Cs=4, cv=GroupKFold(3), use_legacy_attributes=False)
    model.fit(form(X), y, groups=groups)
    assert worst_gap(model, X, y, GroupKFold(3).split(X, y, groups)) <= 1e-6


def test_a_class_of_one_row():
    X, y = classification(60, 3)
    y[0] = 2
    with pytest.warns(UserWarning, match="least populated"):
        model = LogisticRegressionCV(Cs=3, cv=3).fit(X, y)
    assert np.isfinite(model.scores_[2]).all()
    best = LogisticRegression(C=model.C_[0]).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), best.predict_proba(X), atol=1e-6)


def test_trouble_is_reported_once():
    X, y = classification(60, 3)
    for settings, labels, message in (
        ({"max_iter": 1}, y, "max_iter"),
        ({"Cs": [np.inf]}, X[:, 0] > 0, "separable"),
    ):
        with pytest.warns(ConvergenceWarning, match=message) as caught:
            LogisticRegressionCV(**settings).fit(X, labels)
        assert len(caught) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"Cs": 0},
        {"Cs": [-1]},
        {"Cs": 1.5},
        {"l1_ratios": [2]},
        {"solver": "gd"},
        {"scoring": "r2"},
        {"cv": 1},
    ],
)
def test_a_bad_parameter_is_named_and_keeps_the_earlier_fit(settings):
    X, y = classification(60, 3)
    model = LogisticRegressionCV(Cs=2).fit(X, y)
    before = model.coef_
    with pytest.raises(ValueError, match=next(iter(settings))):
        model.set_params(**settings).fit(X, y)
    assert model.coef_ is before


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"cv": StratifiedKFold(3)}, {"scoring": get_scorer("neg_log_loss")}])
def test_a_splitter_or_scorer_works_when_nested(options):
    X, y = classification(120, 3, classes=3)
    model = LogisticRegressionCV(Cs=[0.1, 1], **options)
    expected = cross_val_score(model, X, y, cv=3, scoring="neg_log_loss")
    np.testing.assert_allclose(k_fold(model, X, y, cv=3, scoring="neg_log_loss").scores, expected)
    for wrapper in OneVsOneClassifier, OneVsRestClassifier:
        expected = getattr(multiclass, wrapper.__name__)(model).fit(X, y).decision_function(X)
        np.testing.assert_allclose(wrapper(model).fit(X, y).decision_function(X), expected)
        assert k_fold(wrapper(model), X, y, cv=2).mean == cross_val_score(wrapper(model), X, y, cv=2).mean()


def test_score_refuses_labels_of_another_kind():
    X, y = classification(60, 2)
    with pytest.raises(ValueError, match="classes_ holds numbers and y holds strings"):
        LogisticRegressionCV(Cs=[1]).fit(X, y).score(X, y.astype(str))
