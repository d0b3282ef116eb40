"""Models cross between the libraries with their predictions, their attributes and what they have learnt."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import softmax
from sklearn import discriminant_analysis, linear_model, multiclass, naive_bayes, svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import fastlin
from fastlin.io import from_sklearn, to_sklearn
from tests.exports.cases import COUNTING, SHARED, assert_same_answers, rows
from tests.support import SKLEARN, needs_sklearn

MODULES = (discriminant_analysis, linear_model, multiclass, naive_bayes, svm)
LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")


def theirs(name):
    return next(getattr(module, name) for module in MODULES if name in module.__all__)


def named(X):
    return pd.DataFrame(X, columns=list("abcde"))


def attributes(model):
    return {name: value for name, value in vars(model).items() if name[0] != "_" and name[-1] == "_"}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("name", "options"), SHARED)
def test_each_model_crosses_both_ways(name, options, classes):
    (X, y), new = rows(name, classes), named(rows(name, classes, seed=1)[0])
    X, y = named(X), np.array(["ash", "elm", "oak"])[y]
    ours, native = getattr(fastlin, name)(**options).fit(X, y), theirs(name)(**options).fit(X, y)
    out, back = to_sklearn(ours), from_sklearn(native)
    assert type(out) is type(native) and type(back) is type(ours)
    assert b"fastlin" not in pickle.dumps(out)
    assert attributes(out).keys() >= attributes(native).keys()

    skip = ["transform"] * (options.get("solver") == "lsqr")
    for model, twin in ((ours, out), (native, back), (ours, from_sklearn(out)), (native, to_sklearn(back))):
        assert_same_answers(model, twin, new, skip=skip + ["predict_joint_log_proba"] * (name == LDA))
        assert twin.score(X, y) == pytest.approx(model.score(X, y))
        # scikit-learn 1.10 has the inverses of these.
        renamed = {"C", "Cs"} if "Logistic" in name and SKLEARN >= (1, 10) and twin is not back else ()
        assert all(twin.get_params()[key] == value for key, value in options.items() if key not in renamed)
        # These come with scikit-learn 1.10.
        theirs_alone = {"solver_", "alpha_", "alphas_"} if "LogisticRegression" in name else set()
        for attribute in attributes(native).keys() & attributes(model).keys() - theirs_alone:
            np.testing.assert_equal(getattr(twin, attribute), getattr(model, attribute), attribute)
    assert_same_answers(clone(back).fit(X, y), ours, new)
    assert_same_answers(
        pickle.loads(pickle.dumps(back)), native, new, skip=skip + ["predict_joint_log_proba"]
    )


@pytest.mark.parametrize(("name", "options"), SHARED)
def test_the_copy_shares_no_memory(name, options):
    X, y = rows(name)
    for model, convert in ((getattr(fastlin, name), to_sklearn), (theirs(name), from_sklearn)):
        model = model(**options).fit(X, y)
        before = pickle.dumps(model)
        for value in attributes(convert(model)).values():
            for array in value if isinstance(value, list) else [value]:
                if isinstance(array, np.ndarray):
                    array[...] = 7
        assert pickle.dumps(model) == before


STEPS = {"shuffle": False, "learning_rate": "constant", "eta0": 0.01, "loss": "log_loss"}
INCREMENTAL = [
    *((name, {}) for name in COUNTING),
    ("GaussianNB", {"var_smoothing": 0}),
    ("Perceptron", {"shuffle": False}),
    ("SGDClassifier", STEPS | {"learning_rate": "invscaling"}),
    ("SGDClassifier", STEPS | {"average": 150}),
]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("name", "options"), INCREMENTAL)
def test_learning_goes_on_in_the_other_library(name, options, classes):
    first, second = rows(name, classes), rows(name, classes, seed=1)
    for build, convert in ((getattr(fastlin, name), to_sklearn), (theirs(name), from_sklearn)):
        twin = convert(build(**options).partial_fit(*first, classes=range(classes)))
        stayed = clone(twin).partial_fit(*first, classes=range(classes))
        assert_same_answers(twin.partial_fit(*second), stayed.partial_fit(*second), first[0])


@pytest.mark.parametrize("classes", [2, 3])
def test_an_average_that_has_begun_goes_on(classes):
    first, second = rows(classes=classes), rows(classes=classes, seed=1)
    ours = fastlin.SGDClassifier(average=50, **STEPS).partial_fit(*first, classes=range(classes))
    out = to_sklearn(ours)
    back = from_sklearn(out)
    for model in (ours, out, back):
        model.partial_fit(*second)
    assert_same_answers(ours, out, first[0])
    assert_same_answers(ours, back, first[0])


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("name", "options"), SHARED)
def test_an_imported_model_can_be_saved(name, options, classes, tmp_path):
    X, y = rows(name, classes)
    imported = from_sklearn(theirs(name)(**options).fit(X.astype(np.float32), y))
    fastlin.save(imported, tmp_path / "model")
    loaded = fastlin.load(tmp_path / "model")
    assert_same_answers(imported, loaded, X, rtol=0, skip=["predict_joint_log_proba"] * (name == LDA))
    assert_same_answers(imported, to_sklearn(loaded), X, skip=["transform", "predict_joint_log_proba"])


def test_imported_naive_bayes_merges():
    (X, y), half = rows(), slice(60)
    imported = from_sklearn(naive_bayes.GaussianNB().fit(X[half], y[half]))
    merged = imported.merge(fastlin.GaussianNB().fit(X[60:], y[60:]))
    assert_same_answers(merged, fastlin.GaussianNB().fit(X, y), X)


@pytest.mark.parametrize("name", [LDA, QDA])
def test_an_imported_discriminant_says_why_it_cannot_go_on(name):
    X, y = rows()
    native, ours = (
        theirs(name)(store_covariance=True).fit(X, y),
        getattr(fastlin, name)(store_covariance=True),
    )
    imported = deepcopy(from_sklearn(native))
    ours.fit(X, y)
    for attempt in (
        lambda: imported.partial_fit(X, y),
        lambda: imported.merge(ours),
        lambda: ours.merge(imported),
    ):
        with pytest.raises(ValueError, match="does not keep how many rows"):
            attempt()
    assert_same_answers(imported, native, X)
    np.testing.assert_allclose(softmax(imported.predict_joint_log_proba(X), 1), native.predict_proba(X))
    if SKLEARN >= (1, 9):  # Older versions divide the scatter by fewer rows.
        assert_same_answers(imported, ours, X, skip=["transform"])
    assert imported.sample(4, 0)[0].shape == (4, 5)
    assert_same_answers(imported.fit(X, y).partial_fit(X, y), ours, X)


def test_an_imported_lda_has_no_density_without_its_covariance():
    X, y = rows()
    with pytest.raises(ValueError, match="without the covariance"):
        from_sklearn(theirs(LDA)().fit(X, y)).score_samples(X)


def test_an_imported_lsqr_lda_projects():
    X, y = rows()
    imported = from_sklearn(theirs(LDA)(solver="lsqr").fit(X, y))
    assert_same_answers(imported, fastlin.LinearDiscriminantAnalysis(solver="lsqr").fit(X, y), X)


@pytest.mark.parametrize("change", ["collinear", "units"])
def test_qda_that_scikit_learn_could_not_have_fitted(change):
    (X, y), (new, _) = rows(), rows(seed=1)
    if change == "collinear":
        X[:, 0], X[:, 1] = 100 * X[:, 2] + X[:, 3], 4
    else:
        X, new = (part * [1, 1e-12, 1e9, 1e-3, 1e12] for part in (X, new))
    ours = fastlin.QuadraticDiscriminantAnalysis().fit(X, y)
    assert_same_answers(ours, to_sklearn(ours), new)
    assert_same_answers(ours, from_sklearn(to_sklearn(ours)), new, skip=["predict_joint_log_proba"])


def test_variances_and_probabilities_of_zero():
    X, y = rows()
    X[:, 0], X[y == 0, 1] = 2, 0
    ours = fastlin.GaussianNB(var_smoothing=0).fit(X, y)
    assert_same_answers(ours, to_sklearn(ours), X, skip=["predict_joint_log_proba"])
    with pytest.raises(ValueError, match="alpha=0"):
        to_sklearn(fastlin.MultinomialNB(alpha=0).fit(np.eye(2), [0, 1]))


def test_counts_that_no_longer_give_the_probabilities_are_refused():
    native = naive_bayes.MultinomialNB().fit(*rows("MultinomialNB")).set_params(alpha=50)
    with pytest.raises(ValueError, match="changed after the fit"):
        from_sklearn(native)


@pytest.mark.parametrize("name", ["LogisticRegression", "SGDClassifier", "GaussianNB", LDA, QDA])
def test_float32_models_become_float64(name):
    X, y = rows()
    native = theirs(name)().fit(X.astype(np.float32), y)
    assert_same_answers(native, from_sklearn(native), X, rtol=1e-5, skip=["predict_joint_log_proba"])


def test_weights_that_were_set_by_hand():
    native = linear_model.SGDClassifier()
    native.coef_, native.intercept_, native.classes_ = np.ones((1, 5)), np.zeros(1), np.array([0, 1])
    assert_same_answers(native, from_sklearn(native), rows()[0])


def test_sparse_weights():
    X, y = rows()
    ours = fastlin.SGDClassifier(alpha=0.1).fit(X, y).sparsify()
    assert sp.issparse(from_sklearn(to_sklearn(ours)).coef_)
    assert_same_answers(ours, to_sklearn(ours), X)


@pytest.mark.filterwarnings("error::FutureWarning" if SKLEARN >= (1, 10) else "ignore::FutureWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"C": 0.05},
        {"C": np.inf},
        {"penalty": None, "l1_ratio": 0.5},
        {"C": 0.05, "penalty": "l1"},
        {"C": 0.05, "l1_ratio": 1},
        {"C": 0.05, "l1_ratio": 0.3},
        {"Cs": 3},
        {"Cs": [0.01, 0.05], "penalty": "l1"},
        {"Cs": [0.05, 0.01], "l1_ratios": [0, 0.3]},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*(no option 'use_legacy|only used when|Setting penalty=None)")
def test_each_copy_fits_with_the_same_penalty(options):
    X, y = rows()
    search = {"cv": 2, "use_legacy_attributes": False} if "Cs" in options else {}
    build = fastlin.LogisticRegressionCV if search else fastlin.LogisticRegression
    ours = build(tol=1e-8, max_iter=5000, **options, **search).fit(X, y)
    out = to_sklearn(ours).fit(X, y)
    for copy in (out, from_sklearn(out).fit(X, y)):
        np.testing.assert_allclose(copy.coef_, ours.coef_, atol=1e-4)


def test_a_search_crosses_with_its_choice_and_its_default_score():
    X, y = rows()
    native = linear_model.LogisticRegressionCV(cv=2).fit(X, y)
    back = from_sklearn(native)
    assert back.score(X, y) == native.score(X, y)
    for copy in (back, to_sklearn(back), clone(back).fit(X, y)):
        np.testing.assert_allclose(copy.C_, native.C_)
        np.testing.assert_allclose(copy.Cs_, native.Cs_)
        assert np.shape(copy.C_) == np.shape(native.C_)


if SKLEARN < (1, 8):

    @pytest.mark.parametrize(
        ("classes", "options"),
        [(3, {"multi_class": "ovr"}), (3, {"solver": "liblinear"}), (2, {"multi_class": "multinomial"})],
    )
    def test_probabilities_by_another_link_are_refused(classes, options):
        native = linear_model.LogisticRegression(**options).fit(*rows(classes=classes))
        with pytest.raises(ValueError, match="against the rest" if classes > 2 else "half the log-odds"):
            from_sklearn(native)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LogisticRegression", {"l1_ratio": 1}),
        ("LogisticRegression", {"solver": "auto", "dual": True}),
        ("LogisticRegression", {"solver": "liblinear"}),
        ("LogisticRegressionCV", {"l1_ratios": [0.5], "Cs": [1], "cv": 2}),
        ("LinearSVC", {"penalty": "l1", "dual": True}),
        ("RidgeClassifier", {"solver": "lbfgs"}),
        pytest.param(QDA, {"shrinkage": 0.1}, marks=needs_sklearn(1, 8)),
    ],
)
def test_the_copy_gets_a_solver_that_can_fit_its_problem(name, options):
    X, y = rows()
    ours = getattr(fastlin, name)(**options).fit(X, y)
    np.testing.assert_allclose(
        to_sklearn(ours).fit(X, y).decision_function(X), ours.decision_function(X), atol=0.05
    )


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [("GaussianNB", "class_weight", {0: 3}), (QDA, "ddof", 1), ("Perceptron", "average", True)],
)
def test_an_option_that_scikit_learn_lacks_is_named(name, option, value):
    X, y = rows()
    ours = getattr(fastlin, name)(**{option: value}).fit(X, y)
    with pytest.warns(UserWarning, match=f"no option '{option}'"):
        assert_same_answers(ours, to_sklearn(ours), X, skip=["predict_joint_log_proba"])


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("inner", ["LogisticRegression", "GaussianNB", "scaled"])
@pytest.mark.parametrize("wrapper", ["OneVsRestClassifier", "OneVsOneClassifier"])
def test_wrappers(wrapper, inner, classes):
    X, y = rows(classes=classes)
    for find, convert in ((fastlin.__getattr__, to_sklearn), (theirs, from_sklearn)):
        base = make_pipeline(StandardScaler(), find("LinearSVC")()) if inner == "scaled" else find(inner)()
        model = find(wrapper)(base).fit(named(X), y)
        twin = convert(model)
        assert_same_answers(model, twin, named(X))
        assert (b"fastlin" in pickle.dumps(twin)) == (convert is from_sklearn)
        if inner == "GaussianNB":
            assert_same_answers(model.partial_fit(named(X), y), twin.partial_fit(named(X), y), named(X), 1e-6)


@pytest.mark.filterwarnings("ignore:Label 2 is present")
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_multilabel_models(form):
    X, y = rows()
    Y = form(np.column_stack([y == 0, X[:, 0] > 0, y >= 0]).astype(int))
    for find, convert in ((fastlin.__getattr__, to_sklearn), (theirs, from_sklearn)):
        model = find("OneVsRestClassifier")(find("LogisticRegression")()).fit(named(X), Y)
        assert_same_answers(model, convert(model), named(X))
    ridge = fastlin.RidgeClassifier().fit(X, Y)
    assert_same_answers(ridge, to_sklearn(ridge), X)
    assert_same_answers(ridge, from_sklearn(to_sklearn(ridge)), X)
    with pytest.warns(UserWarning, match="present in all"):
        first = fastlin.OneVsRestClassifier(fastlin.LinearSVC()).fit(X, Y[:, ::-1])
    with pytest.warns(UserWarning, match="predict can differ"):
        to_sklearn(first)


def test_pipelines_go_step_by_step():
    X, y = rows()
    inner = make_pipeline(StandardScaler(), fastlin.LinearDiscriminantAnalysis(solver="lsqr"))
    ours = Pipeline([("project", inner), ("skip", "passthrough"), ("decide", fastlin.LogisticRegression())])
    ours.set_output(transform="pandas").fit(named(X), y)
    out = to_sklearn(ours)
    assert b"fastlin" not in pickle.dumps(out) and out[0][0] is not ours[0][0]
    assert_same_answers(ours, out, named(X))
    assert_same_answers(ours, from_sklearn(out), named(X))
    assert type(from_sklearn(out)[0][1]) is fastlin.LinearDiscriminantAnalysis


def test_refusals_name_the_model():
    class Mine(fastlin.GaussianNB):
        pass

    X, y = rows()
    selecting = make_pipeline(SelectFromModel(fastlin.FisherDiscriminant()), fastlin.GaussianNB())
    for convert, model, message in [
        (to_sklearn, fastlin.NaiveBayes(), "NaiveBayes, which has no counterpart"),
        (to_sklearn, make_pipeline(fastlin.FisherDiscriminant(), fastlin.GaussianNB()), "FisherDiscriminant"),
        (to_sklearn, fastlin.EMClassifier(fastlin.GaussianNB()), "EMClassifier.*its estimator_"),
        (to_sklearn, Mine(), "Mine"),
        (to_sklearn, selecting, "FisherDiscriminant, which has no counterpart"),
        (to_sklearn, naive_bayes.GaussianNB(), "already scikit-learn's"),
        (from_sklearn, fastlin.GaussianNB(), "already fastlin's"),
        (from_sklearn, linear_model.RidgeCV(), "RidgeCV"),
        (from_sklearn, make_pipeline(StandardScaler(), svm.SVC()), "convert SVC"),
        (from_sklearn, multiclass.OneVsRestClassifier(svm.SVC()), "convert SVC"),
    ]:
        with pytest.raises(ValueError, match=message):
            convert(model.fit(X, y))
    for convert, model in ((to_sklearn, fastlin.LinearSVC()), (from_sklearn, make_pipeline(svm.LinearSVC()))):
        with pytest.raises(NotFittedError, match="LinearSVC"):
            convert(model)
