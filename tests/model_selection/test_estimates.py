"""Each estimate against a plain loop over copies."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as sk
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import fastlin
from fastlin import GaussianNB, LinearDiscriminantAnalysis, LogisticRegression
from fastlin._data.memory.resident import ResidentSource
from fastlin.estimators._selection.scoring import _METRICS
from fastlin.model_selection import bootstrap, hold_out, k_fold
from tests.support import FORMS, SKLEARN, classification

X, y = classification(150, 4, classes=3)
WEIGHT = np.random.default_rng(0).integers(0, 4, len(y)) / 2
GROUPS = np.arange(len(y)) % 11


def loop(model, X, y, splits, scoring="accuracy", weight=None, name="sample_weight"):
    scores = []
    for train, test in splits:
        rows = getattr(X, "iloc", X)
        fitted = clone(model).fit(rows[train], y[train], **({} if weight is None else {name: weight[train]}))
        options = {} if weight is None else {"sample_weight": weight[test]}
        scores.append(get_scorer(scoring)(fitted, rows[test], y[test], **options))
    return scores


def splits_of(estimate, y, **settings):
    """The rows that an estimator is really given."""
    seen = []

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.train_ = X[:, 0]
            return self

    def scorer(model, X, y):
        seen.append((model.train_, X[:, 0]))
        return 0

    estimate(Spy(), np.arange(len(y))[:, None], y, scoring=scorer, **settings)
    return seen


MODELS = [
    GaussianNB(class_weight="balanced"),
    fastlin.MultinomialNB(),
    fastlin.BernoulliNB(),
    fastlin.ComplementNB(),
    fastlin.CategoricalNB(),
    fastlin.NaiveBayes(),
    LinearDiscriminantAnalysis(shrinkage=0.2),
    LinearDiscriminantAnalysis(shrinkage="auto"),
    fastlin.QuadraticDiscriminantAnalysis(reg_param=0.1),
    fastlin.FisherDiscriminant(),
    fastlin.RidgeClassifier(),
    LogisticRegression(class_weight="balanced"),
    fastlin.LinearSVC(),
    fastlin.Perceptron(max_iter=3, tol=None, random_state=0),
    fastlin.SGDClassifier(max_iter=3, tol=None, shuffle=False),
    fastlin.OneVsRestClassifier(LogisticRegression()),
    fastlin.OneVsOneClassifier(fastlin.RidgeClassifier()),
    DecisionTreeClassifier(max_depth=2, random_state=0),
]
ESTIMATES = [
    (k_fold, {"cv": 7}),
    (k_fold, {"cv": sk.ShuffleSplit(2, train_size=0.6, test_size=0.3, random_state=0)}),
    (hold_out, {"n_repeats": 2, "random_state": 0}),
    (bootstrap, {"n_resamples": 2, "random_state": 0}),
]


@pytest.mark.slow
@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_model_scores_as_on_copies(model, weight):
    scoring = "neg_log_loss" if hasattr(model, "predict_proba") else "accuracy"
    for estimate, settings in ESTIMATES:
        found = estimate(model, abs(X), y, scoring=scoring, sample_weight=weight, **settings)
        expected = loop(model, abs(X), y, splits_of(estimate, y, **settings), scoring, weight)
        np.testing.assert_allclose(found.scores, expected, rtol=1e-7)
        assert (found.mean, found.std) == pytest.approx((np.mean(expected), np.std(expected, ddof=1)), 1e-4)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("form", FORMS)
def test_input_forms(form):
    expected = loop(GaussianNB(), X, y, sk.StratifiedKFold(3).split(X, y), "neg_log_loss")
    scoring = {"name": "neg_log_loss", "scorer": get_scorer("neg_log_loss")}
    for model in GaussianNB(), make_pipeline(GaussianNB()):
        for found in k_fold(model, FORMS[form](X), y, cv=3, scoring=scoring).values():
            np.testing.assert_allclose(found.scores, expected)


@pytest.mark.parametrize("classes", [2, 3])
def test_scoring_names(classes):
    X, y = classification(150, 4, classes)
    binary = {"f1", "jaccard", "precision", "recall", "roc_auc"}
    if SKLEARN < (1, 7):
        binary.add("neg_brier_score")
    names = [n for n in _METRICS if n not in (binary if classes == 3 else {"top_k_accuracy"})]
    for model in GaussianNB(), LinearDiscriminantAnalysis():
        found = k_fold(model, X, np.array(list("abc"))[y], cv=2, scoring=names, sample_weight=None)
        for name in names:
            expected = loop(model, X, y, sk.StratifiedKFold(2).split(X, y), name)
            np.testing.assert_allclose(found[name].scores, expected, err_msg=name)


@pytest.mark.parametrize(
    "cv",
    [
        sk.LeaveOneOut(),
        sk.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        sk.TimeSeriesSplit(3),
        sk.PredefinedSplit(np.arange(len(y)) % 4 - 1),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splitters(cv):
    found = k_fold(GaussianNB(), X, y, cv=cv, scoring=lambda model, X, y: model.predict_proba(X)[0, 0])
    expected = [GaussianNB().fit(X[a], y[a]).predict_proba(X[b])[0, 0] for a, b in cv.split(X, y)]
    np.testing.assert_allclose(found.scores, expected)


@pytest.mark.parametrize(("k", "classes"), [(2, 2), (7, 3), (13, 15)])
def test_a_number_gives_the_folds_of_stratified_k_fold(k, classes):
    y = np.random.default_rng(k).integers(classes, size=503)
    for ours, theirs in zip(splits_of(k_fold, y, cv=k), sk.StratifiedKFold(k).split(y, y), strict=True):
        assert [rows.tolist() for rows in ours] == [rows.tolist() for rows in theirs]


def test_a_generator_seeds_the_splits_and_is_advanced():
    used, fresh = np.random.default_rng(0), np.random.default_rng(0)
    first, later, again = (splits_of(hold_out, y, random_state=rng)[0][1] for rng in (used, used, fresh))
    assert list(first) == list(again) != list(later)


def test_random_splits_are_stratified_and_differ():
    counts = np.bincount(y)
    folds = splits_of(k_fold, y, shuffle=True, n_repeats=2, random_state=0)
    held = splits_of(hold_out, y, test_size=0.2, random_state=0)
    assert np.bincount(np.concatenate([test for _, test in folds])).tolist() == [2] * len(y)
    assert len({tuple(test) for _, test in folds + held}) == 20
    for train, test in folds + held:
        assert sorted([*train, *test]) == list(range(len(y))) and len(test) == 30
        assert (abs(np.bincount(y[test]) - counts / 5) < 1).all()
    drawn = splits_of(bootstrap, y, random_state=0)
    for train, test in drawn:
        assert np.bincount(y[train]).tolist() == counts.tolist()
        assert test.tolist() == np.setdiff1d(range(len(y)), train).tolist()
    assert np.mean([len(test) for _, test in drawn]) / len(y) == pytest.approx(np.exp(-1), abs=0.015)


@pytest.mark.parametrize(
    ("estimate", "settings"), [(k_fold, {}), (k_fold, {"cv": sk.GroupKFold(3)}), *ESTIMATES[2:]]
)
def test_groups_stay_on_one_side(estimate, settings):
    for train, test in splits_of(estimate, y, groups=GROUPS.astype(str), **settings):
        assert set(GROUPS[test]) == set(GROUPS) - set(GROUPS[train])


def test_a_category_of_the_test_rows_does_not_leak():
    codes = np.floor(abs(X))
    codes[0, 0] = 9
    frame = pd.DataFrame({"word": codes[:, 0].astype(str), "size": np.where(GROUPS, X[:, 1], np.nan)})
    for model, table in (fastlin.CategoricalNB(), codes), (fastlin.NaiveBayes(), frame):
        expected = loop(model, table, y, sk.StratifiedKFold(5).split(X, y), "neg_log_loss")
        np.testing.assert_allclose(k_fold(model, table, y, scoring="neg_log_loss").scores, expected)


@pytest.mark.parametrize("model", [GaussianNB(), fastlin.BernoulliNB(fit_prior=False), LogisticRegression()])
def test_a_class_that_a_training_set_lacks(model):
    labels = np.r_[-1, y[1:]]
    found = k_fold(model, X, labels, cv=sk.KFold(3), scoring=["accuracy", "neg_log_loss"])
    np.testing.assert_allclose(found["accuracy"].scores, loop(model, X, labels, sk.KFold(3).split(X)))
    own = clone(model).fit(X[50:], y[50:]).predict_proba(X[1:50])[np.arange(49), y[1:50]]
    assert found["neg_log_loss"].scores[0] == pytest.approx(np.log([np.finfo(float).eps, *own]).mean())


def test_more_columns_than_rows():
    X, y = classification(60, 300)
    model = LinearDiscriminantAnalysis(shrinkage=0.9)
    expected = loop(model, X, y, sk.StratifiedKFold(5).split(X, y), "neg_log_loss")
    np.testing.assert_allclose(k_fold(model, X, y, scoring="neg_log_loss").scores, expected)


def test_pipelines_take_weights_and_kernels_are_cut_twice():
    model, folds = make_pipeline(StandardScaler(), LogisticRegression()), sk.StratifiedKFold(5)
    expected = loop(
        model, X, y, folds.split(X, y), "neg_log_loss", WEIGHT, "logisticregression__sample_weight"
    )
    np.testing.assert_allclose(
        k_fold(model, X, y, scoring="neg_log_loss", sample_weight=WEIGHT).scores, expected
    )
    expected = loop(SVC(kernel="linear"), X, y, folds.split(X, y))
    np.testing.assert_allclose(k_fold(SVC(kernel="precomputed"), X @ X.T, y).scores, expected)


@pytest.mark.parametrize("cv", [10, sk.KFold(10, shuffle=True, random_state=0)])
@pytest.mark.parametrize("model", [GaussianNB(), LinearDiscriminantAnalysis()])
def test_one_pass_fits_every_fold(model, cv, monkeypatch):
    read, blocks = [], ResidentSource._blocks
    monkeypatch.setattr(ResidentSource, "_blocks", lambda s, rows: read.append(len(rows)) or blocks(s, rows))
    k_fold(model, X, y, cv=cv)
    # Once to fit and once to score, where a fold in order takes in the few rows between its classes' runs.
    assert 2 * len(y) <= sum(read) <= (2.5 if cv == 10 else 2) * len(y)


@pytest.mark.parametrize("model", [GaussianNB(), fastlin.Perceptron(max_iter=1, tol=None)])
def test_x_is_not_copied(model):
    rng = np.random.default_rng(0)
    X, y = rng.random((40_000, 100)), rng.integers(2, size=40_000)
    with fastlin.num_threads(1):
        k_fold(model, X[:100], y[:100], cv=2, shuffle=True)
        tracemalloc.start()
        k_fold(model, X, y, cv=2, shuffle=True)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize(
    ("estimate", "settings", "message"),
    [
        (k_fold, {"cv": 1}, "cv"),
        (k_fold, {"cv": 2.5}, "cv"),
        (k_fold, {"cv": 140}, "n_splits=140"),
        (k_fold, {"cv": []}, "no splits"),
        (k_fold, {"cv": [([0, 1], [150])]}, "Split 0 of cv does not fit"),
        (k_fold, {"cv": [([0, 1], [])]}, "no rows"),
        (k_fold, {"cv": sk.KFold(), "shuffle": True}, "splitter's own"),
        (k_fold, {"n_repeats": 2}, "shuffle=True"),
        (k_fold, {"scoring": "r2"}, "'r2' is not supported"),
        (k_fold, {"scoring": fastlin.metrics.f1_score}, "make_scorer"),
        (k_fold, {"cv": sk.KFold(), "sample_weight": np.arange(150) >= 30}, "weight 0"),
        (hold_out, {"test_size": 1.0}, "test_size"),
        (hold_out, {"test_size": 149}, "too little"),
        (hold_out, {"groups": [1, 2]}, "groups has shape"),
        (bootstrap, {"groups": np.zeros(150)}, "2 groups"),
        (bootstrap, {"n_resamples": 0}, "n_resamples"),
    ],
)
def test_bad_settings(estimate, settings, message):
    with pytest.raises(ValueError, match=message):
        estimate(GaussianNB(), X, y, **settings)


@pytest.mark.parametrize("model", [GaussianNB(), LogisticRegression(), fastlin.LogisticRegressionCV()])
def test_nan_is_named_by_its_row_in_x(model):
    bad = X.copy()
    bad[131, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN in column 2 \(first at row 131\)"):
        k_fold(model, bad, y)


def test_a_lazy_frame_is_split_like_its_rows():
    pl = pytest.importorskip("polars")
    X, y = classification()
    frame, model = pl.DataFrame(X), make_pipeline(fastlin.GaussianNB())
    assert k_fold(model, frame.lazy(), y).mean == k_fold(model, frame, y).mean
