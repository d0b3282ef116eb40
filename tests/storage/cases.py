"""A small model of every kind, and of every form that its stored state can take."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
import sklearn.discriminant_analysis as theirs
from sklearn.pipeline import Pipeline

import fastlin as F

FIXTURES = Path(__file__).parent / "fixtures"
METHODS = (
    "predict",
    "decision_function",
    "predict_proba",
    "predict_joint_log_proba",
    "transform",
    "evidence",
)
_NO_ANSWER = ("not fitted", "give no model", "came from scikit-learn")
FIRST, LATER, NEW = slice(0, 36), slice(36, 54), slice(54, 60)


@cache
def _stored_inputs():
    with np.load(FIXTURES / "inputs.npz") as arrays:
        return dict(arrays)


def inputs(kind, rows):
    """X and y."""
    stored = {name: values[rows] for name, values in _stored_inputs().items()}
    X, y = stored["X"], stored["y"]
    names = np.array(["ant", "bee", "蛾"])[y]
    if kind in ("mixed", "table"):
        columns = {"size": X[:, 0], "gaps": np.where(X[:, 1] > 1, np.nan, X[:, 1]), "flag": X[:, 2] > 0}
        columns |= {"colour": stored["colour"], "empty": np.full(len(y), np.nan)}
        if kind == "table":
            columns |= {name: stored[name] for name in ("code", "note", "day")}
            columns["zoned"] = pd.DatetimeIndex(stored["day"], tz="UTC").tz_convert("+02:00")
        return pd.DataFrame(columns), names.astype(object)
    if kind == "strings":
        order = np.arange(60)[rows]
        amounts = [f"{x:.3f}" if i % 20 else "?" for i, x in zip(order, X[:, 0], strict=True)]
        days, zips = stored["day"].astype("M8[D]").astype(str), [f"{i % 7:05d}" for i in order]
        return pd.DataFrame({"amount": amounts, "day": days, "zip": zips}), names.astype(object)
    return {
        "dense": lambda: (X, y),
        "binary": lambda: (X, y == 1),
        "named": lambda: (pd.DataFrame(X, columns=["a", "b", "é"]), names),
        "sparse": lambda: (sp.csr_array(stored["counts"] * 1.0), y),
        "counts": lambda: (stored["counts"], names),
        "constant": lambda: (np.column_stack([X, y == 0]), y),
        "wide": lambda: (np.cos(X[::6] @ np.arange(3 * 260).reshape(3, -1) / 50), np.arange(len(y[::6])) % 3),
        "multilabel": lambda: (X, np.column_stack([y == 0, y > 0, y >= 0]).astype(int)),
        "sparse_multilabel": lambda: (X, sp.csr_array(np.column_stack([y == 0, y < 2]).astype(int))),
        "unlabelled": lambda: (stored["counts"], np.where(np.arange(len(y)) % 4 == 3, -1, y)),
    }[kind]()


def fit(model):
    return lambda X, y: model().fit(X, y)


def imported(model):
    return lambda X, y: F.io.from_sklearn(model.fit(X, y))


# By name: the kind of input, and how to make the model. A fixture depends on its kind for ever.
CASES = {
    "bernoulli": ("counts", fit(lambda: F.BernoulliNB(binarize=1.0, class_weight={"ant": 2.0}))),
    "categorical": ("counts", fit(lambda: F.CategoricalNB(min_categories=9))),
    "complement": ("sparse", fit(lambda: F.ComplementNB(norm=True))),
    "em": ("unlabelled", fit(lambda: F.EMClassifier(F.MultinomialNB(), missing_label=-1))),
    "encoder": ("table", fit(lambda: F.TableEncoder(max_categories=5, n_buckets=64, min_count=2))),
    "encoder_crosses": (
        "table",
        fit(
            lambda: F.TableEncoder(
                bases={"size": "splines", "gaps": "steps"},
                n_bins=4,
                crosses=[("colour", "flag"), ("gaps:bins", "zoned:weekday", "empty")],
                n_cross_bins=2,
                max_categories=5,
                n_buckets=64,
            )
        ),
    ),
    "encoder_ngrams": (
        "table",
        fit(lambda: F.TableEncoder({"colour": "text"}, word_ngrams=2, char_ngrams=(2, 3), n_buckets=64)),
    ),
    "encoder_ngrams_pooled": (
        "table",
        fit(
            lambda: F.TableEncoder(
                {"note": "text"}, word_ngrams=2, sublinear_tf=False, max_ngrams=8, n_buckets=64
            )
        ),
    ),
    "encoder_strings": ("strings", fit(lambda: F.TableEncoder(max_categories=5, n_buckets=64))),
    "fisher": ("binary", fit(F.FisherDiscriminant)),
    "gaussian": ("named", fit(F.GaussianNB)),
    "gaussian_spike": ("constant", fit(lambda: F.GaussianNB(var_smoothing=0))),
    "lda": ("named", fit(lambda: F.LinearDiscriminantAnalysis("eigen", 0.1).set_output(transform="pandas"))),
    "lda_imported": ("dense", imported(theirs.LinearDiscriminantAnalysis())),
    "lda_wide": ("wide", fit(lambda: F.LinearDiscriminantAnalysis(shrinkage=0.5))),
    "logistic": ("named", fit(lambda: F.LogisticRegression(C=0.5, class_weight={"bee": 3}))),
    "logistic_by_name": (
        "named",
        fit(
            lambda: F.LogisticRegression(
                penalty_factor={"é": 0.5, "a": 2.0}, bounds={"a": (0, None), "b": (-np.inf, 0.1)}
            )
        ),
    ),
    "logistic_cv_by_column": (
        "binary",
        fit(lambda: F.LogisticRegressionCV(Cs=2, cv=2, penalty_factor=[1, 0.5, 2], bounds=(-1, 1))),
    ),
    "logistic_cv": ("dense", fit(lambda: F.LogisticRegressionCV(Cs=np.array([0.1, 1.0]), cv=2))),
    "logistic_sparse": ("sparse", lambda X, y: F.LogisticRegression().fit(X, y).sparsify()),
    "mixed": ("mixed", fit(F.NaiveBayes)),
    "mixed_strings": ("strings", fit(F.NaiveBayes)),
    "mixed_unsmoothed": ("mixed", fit(lambda: F.NaiveBayes(alpha=0))),
    "multinomial": ("counts", fit(lambda: F.MultinomialNB(alpha=np.array([0.5, 1, 0, 2])))),
    "one_vs_one": ("dense", fit(lambda: F.OneVsOneClassifier(F.GaussianNB()))),
    "one_vs_rest": ("named", fit(lambda: F.OneVsRestClassifier(F.LinearDiscriminantAnalysis()))),
    "one_vs_rest_multilabel": ("multilabel", fit(lambda: F.OneVsRestClassifier(F.LogisticRegression()))),
    "one_vs_rest_pruned": (
        "dense",
        lambda X, y: (
            F.OneVsRestClassifier(F.LinearSVC())
            .fit(X, [{"ant", "bee"} if k else {"cat"} for k in y])
            .sparsify(0.2, X)
        ),
    ),
    "perceptron": ("binary", fit(lambda: F.Perceptron(shuffle=False, max_iter=3, tol=None))),
    "pipeline": (
        "table",
        fit(
            lambda: Pipeline(
                [
                    ("encode", F.TableEncoder(drop=["empty"], drop_reference=True, n_buckets=64)),
                    ("skip", "passthrough"),
                    ("model", F.LogisticRegression()),
                ]
            )
        ),
    ),
    "qda": ("dense", fit(lambda: F.QuadraticDiscriminantAnalysis(store_covariance=True))),
    "qda_imported": ("dense", imported(theirs.QuadraticDiscriminantAnalysis())),
    "qda_unsolved": (
        "dense",
        lambda X, y: F.QuadraticDiscriminantAnalysis().partial_fit(X[:2], y[:2], classes=[0, 1, 2]),
    ),
    "ridge": ("binary", fit(lambda: F.RidgeClassifier(fit_intercept=False))),
    "ridge_multilabel": ("sparse_multilabel", fit(F.RidgeClassifier)),
    "ridge_cv": ("dense", fit(lambda: F.RidgeClassifierCV([0.5, 5.0], store_cv_results=True))),
    "ridge_cv_multilabel": ("sparse_multilabel", fit(lambda: F.RidgeClassifierCV(cv=2))),
    "sgd": ("dense", fit(lambda: F.SGDClassifier("log_loss", alpha=0.1, shuffle=False, average=5))),
    "svm": ("dense", fit(lambda: F.LinearSVC(random_state=np.random.RandomState(3)))),
    "svm_by_column": (
        "dense",
        fit(
            lambda: F.LinearSVC(
                penalty_factor=np.array([0, 1, 3.0]), bounds=(np.array([0, -np.inf, 0.1]), None)
            )
        ),
    ),
    # Repeated rows make a basis pay.
    "table_classifier": (
        "table",
        lambda X, y: F.TableClassifier(
            drop=["empty", "note", "code", "day", "zoned"], crosses=[("colour", "flag")]
        ).fit(pd.concat([X] * 10), np.tile(y, 10)),
    ),
    "table_classifier_text": ("table", fit(lambda: F.TableClassifier(kinds={"note": "text"}, group="code"))),
    "unfitted": ("dense", lambda X, y: F.OneVsRestClassifier(F.GaussianNB(var_smoothing=0.1))),
}


def build(name):
    kind, make = CASES[name]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return make(*inputs(kind, FIRST))


def outputs(model, kind):
    """Each method's answer on new rows, as an array; none where the model refuses for a reason of its own."""
    X, found = inputs(kind, NEW)[0], {}
    for method in filter(lambda method: hasattr(model, method), METHODS):
        try:
            answer = getattr(model, method)(X)
        except ValueError as error:
            if not any(reason in str(error) for reason in _NO_ANSWER):
                raise
            continue
        answer = np.asarray(answer.toarray() if sp.issparse(answer) else answer)
        found[method] = answer.astype(str) if answer.dtype == object else answer
    if hasattr(model, "plans_"):
        found["names"] = model.get_feature_names_out().astype(str)
    return found


def life(model, kind):
    """The outputs now, and after another batch. Changes the model."""
    found = outputs(model, kind)
    if hasattr(model, "partial_fit") and "multilabel" not in kind:
        X, y = inputs(kind, LATER)
        try:
            model.partial_fit(X, y, **{} if hasattr(model, "plans_") else {"classes": np.unique(y)})
        except ValueError as error:
            assert "came from scikit-learn" in str(error)
        else:
            found |= {f"later {method}": answer for method, answer in outputs(model, kind).items()}
    assert found
    return found


def assert_same(a, b, place="model"):
    """The same types, bits and memory order, all the way down."""
    assert type(a) is type(b), place
    if isinstance(a, np.ndarray) and a.dtype.kind not in "OT":
        assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes()), place
        assert not a.flags.forc or a.flags.f_contiguous == b.flags.f_contiguous, place
    elif isinstance(a, np.ndarray):
        assert (a.dtype, a.shape) == (b.dtype, b.shape), place
        assert_same(a.tolist(), b.tolist(), place)
    elif isinstance(a, list | tuple):
        assert len(a) == len(b), place
        for i, pair in enumerate(zip(a, b, strict=True)):
            assert_same(*pair, f"{place}[{i}]")
    elif isinstance(a, dict):
        assert_same(list(a.items()), list(b.items()), place)
    elif isinstance(a, np.random.RandomState):
        assert_same(a.get_state(), b.get_state(), place)
    elif sp.issparse(a):
        assert_same(a.toarray(), b.toarray(), place)
    elif type(a).__module__.partition(".")[0] in ("fastlin", "sklearn"):
        ours, others = (_own_attributes(value) for value in (a, b))
        assert ours.keys() == others.keys(), place
        for name in ours:
            assert_same(ours[name], others[name], f"{place}.{name}")
    else:
        assert repr(a) == repr(b), place


def _own_attributes(value):
    """Without what is cached on first use, and a None that stands for a missing attribute."""
    cached = {
        name for name in vars(value) if type(getattr(type(value), name, 0)).__name__ == "cached_property"
    }
    unused = {"owner", "_base"} if "peak" in vars(value) or "owner" in vars(value) else set()
    return {
        name: found
        for name, found in vars(value).items()
        if name not in cached | unused and not (found is None and name.startswith("_"))
    }
