"""Labels and parameters keep their types, and what is foreign is refused by name."""

import datetime as dt
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from sklearn.base import clone
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import fastlin as F
from tests.storage.cases import FIRST, FIXTURES, LATER, assert_same, build, inputs

X, y = inputs("dense", FIRST)
PARIS = ZoneInfo("Europe/Paris")
NOTES = {"run": 7, "by": ["好", None, {"type": 0.1}]}
LABELS = [
    *(np.array([1, 5, 100], dtype) for dtype in ("i1", "u1", "i2", "i4", "u8", "f2", "f4", "f8", "O")),
    np.array([0, 2**63, 2**64 - 1], "u8"),
    np.array([True, False, True]),
    np.array(["", "1", "蛾 \U0001f41d\ud800"]),
    np.array(["a", "b\0", '"sha256":"' + "0" * 64], object),
    np.array([b"a", b"\xff", b"cd"]),
    np.array(["2020-01-01", "1900-02-03", "2100-01-01"], "M8[D]"),
    np.array([1, 2, 3], "m8[15m]"),
]
# A fixture holds these, so add only at the end.
VALUES = [
    *(np.inf, -np.inf, np.nan, -0.0, 1.0, 1, True, 1e300, 2**80, -(2**53) - 1, b"\0\xff", range(1, 9, 2)),
    *(
        np.float32(0.1),
        np.float64(np.inf),
        np.uint64(2**64 - 1),
        np.bool_(True),
        np.str_("a"),
        np.bytes_(b"b"),
    ),
    *(np.datetime64("2020-01-01T01", "ns"), np.timedelta64("NaT", "s"), np.float32, np.dtype("int8")),
    *(
        Decimal("1.50"),
        Fraction(1, 3),
        UUID(int=7),
        dt.date(2020, 2, 29),
        dt.time(1, 2),
        dt.timedelta(-1, 2, 3),
    ),
    *(
        dt.datetime(2020, 1, 1),
        dt.datetime(2020, 1, 1, tzinfo=dt.UTC),
        dt.datetime(2020, 10, 25, 2, fold=1, tzinfo=PARIS),
    ),
    *(pd.Timestamp(1), pd.Timestamp("2020-06-01", tz=PARIS), pd.Timedelta(5), pd.Period("2020-03", "M")),
    *(pd.Interval(0.5, np.inf), pd.Interval(pd.Timestamp(0), pd.Timestamp(9), "left")),
    {1: 2.0, "1": (3,), None: [], (1, "a"): {"type": "tuple"}, np.int8(4): {1, 2}, False: frozenset()},
    *(np.array(2.5), np.empty((0, 3)), np.array([], str), np.array("a"), np.arange(6.0).reshape(2, 3).T),
    *(
        np.arange(9)[::-2],
        np.array([[None, 1], ["a", 2.0]]),
        np.array(["a", "bc"], getattr(np.dtypes, "StringDType", lambda: object)()),
        np.array([["a", "bc"]] * 2).T,
    ),
    *(sp.csr_array(np.eye(2)), sp.csc_matrix(np.eye(2, 3)), sp.csr_matrix((0, 0))),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: str(labels.dtype))
def test_labels_keep_their_type(labels, reloaded):
    model = F.GaussianNB().fit(X, labels[y])
    loaded = reloaded(model)
    assert_same(model.predict(X), loaded.predict(X))
    assert_same(model.partial_fit(X, labels[y]), loaded.partial_fit(X, labels[y]))


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_parameter_keeps_its_type(value, reloaded):
    assert_same(value, reloaded(F.LogisticRegression(class_weight=value)).class_weight)


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("values-v*.fastlin")), ids=lambda file: file.stem)
def test_values_that_an_earlier_release_wrote(file):
    stored = F.load(file).priors
    assert len(stored) >= 50
    assert F.io.load_metadata(file) == NOTES
    assert_same((LABELS + VALUES)[: len(stored)], stored)


def test_other_byte_orders_and_sparse_formats_keep_their_values(reloaded):
    values = [np.array([1, 256], ">i4"), np.array(["a", "bc"], ">U2"), sp.coo_array(np.eye(2))]
    numbers, text, matrix = reloaded(F.GaussianNB(priors=values)).priors
    assert (numbers.tolist(), text.tolist()) == ([1, 256], ["a", "bc"])
    assert (matrix.toarray() == np.eye(2)).all()


def test_a_random_state_goes_on_from_where_it_was(reloaded):
    generator = np.random.RandomState(1)
    generator.normal()
    loaded = reloaded(F.SGDClassifier(random_state=generator)).random_state
    assert_same(generator.normal(size=3), loaded.normal(size=3))


def test_levels_of_any_type(reloaded):
    table = pd.DataFrame({"bin": pd.cut(X[:, 0], 3), "odd": np.array([1, "1", dt.date(2020, 1, 1)])[y]})
    model = F.NaiveBayes().fit(table, y)
    assert_same(model, reloaded(model))


@pytest.mark.parametrize("form", [np.array, np.float32, np.ndarray.tolist, sp.csr_matrix])
def test_weights_set_by_hand(form, reloaded):
    model = F.LogisticRegression()
    model.coef_, model.intercept_, model.classes_ = form(np.array([[1.0, 2, 3]])), -1, np.array(["n", "y"])
    assert_same(model.predict_proba(X), reloaded(model).predict_proba(X))


@pytest.mark.parametrize(
    ("name", "change"),
    [("bernoulli", {"binarize": 5.0}), ("mixed", {"var_smoothing": 1.0}), ("lda", {"solver": "svd"})],
)
def test_parameters_changed_after_the_fit_do_not_change_the_loaded_model(name, change, reloaded):
    model = build(name).set_params(**change)
    assert_same(model, reloaded(model))


@pytest.mark.parametrize("model", [F.GaussianNB(), F.QuadraticDiscriminantAnalysis(), F.NaiveBayes()])
def test_loaded_models_merge_and_sample(model, reloaded):
    first, second = (clone(model).fit(*inputs("dense", rows)) for rows in (FIRST, LATER))
    merged = reloaded(first).merge(reloaded(second))
    assert_same(first.merge(second).sample(5, 0), merged.sample(5, 0))


def test_a_pair_that_has_had_no_rows_yet(reloaded):
    model = F.OneVsOneClassifier(F.GaussianNB()).partial_fit(X[y == 0], y[y == 0], classes=[0, 1, 2])
    assert_same(model, reloaded(model))


def test_metadata_requests(reloaded):
    with sklearn.config_context(enable_metadata_routing=True):
        inner = F.GaussianNB().set_fit_request(sample_weight="w")
        model = make_pipeline(inner).set_score_request(sample_weight=False)
        loaded = reloaded(model)
        assert repr(loaded.get_metadata_routing()) == repr(model.get_metadata_routing())
        assert loaded.fit(X, y, w=np.full(len(y), 2.0))[0].class_count_.sum() == 2 * len(y)


class GaussianNB(F.GaussianNB):
    pass


def loop():
    values = []
    values.append(values)
    return values


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            make_pipeline(StandardScaler(), F.GaussianNB()),
            r"model.steps\[0\]\[1\] is a sklearn.*StandardScaler",
        ),
        (F.OneVsRestClassifier(RidgeClassifier()), "model.estimator is a sklearn.*RidgeClassifier"),
        (F.LogisticRegressionCV(scoring=loop), "model.scoring is the callable .*loop"),
        (F.LogisticRegressionCV(cv=KFold()), "model.cv is a sklearn.*KFold"),
        (
            F.LinearDiscriminantAnalysis(covariance_estimator=LedoitWolf()),
            "covariance_estimator is a .*Ledoit",
        ),
        (F.OneVsRestClassifier(LinearRegression()).fit(X, y), "model.estimator is a .*LinearRegression"),
        (GaussianNB(), "model is a tests.*GaussianNB"),
        (F.GaussianNB, "model is the callable fastlin.GaussianNB"),
        (F.GaussianNB(priors=np.array([1j])), "model.priors has dtype complex128"),
        (F.GaussianNB(priors=pd.Index([0.5, 0.5])), "model.priors is a pandas.*Index.*list or array"),
        (F.GaussianNB(class_weight=Counter(y)), "model.class_weight is a collections.Counter.*plain dict"),
        (GridSearchCV(F.GaussianNB(), {}, cv=2).fit(X, y), "model is a .*GridSearchCV.*its best_estimator_"),
        (F.GaussianNB(priors=loop()), "holds itself"),
        (Pipeline([("model", F.GaussianNB())], memory="cache"), "memory names a cache of pickles"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_foreign_is_refused_by_name(model, message, path):
    with pytest.raises(ValueError, match=f"(?s){message}.*(U|u)se pickle"):
        F.save(model, path)
    assert not list(path.parent.iterdir())


def test_a_path_in_the_place_of_the_model_is_told_the_order(path):
    with pytest.raises(ValueError, match="model first and the path second"):
        F.save(str(path), F.GaussianNB())


def test_a_model_whose_shapes_disagree_is_not_saved(path):
    model = build("logistic")
    model.coef_ = model.coef_[:, :2]
    with pytest.raises(ValueError, match=r"coef_ has shape \(3, 2\), but n_features_in_ is 3"):
        F.save(model, path)
