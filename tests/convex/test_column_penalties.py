"""``penalty_factor`` and ``bounds``: the optimum, the ways to name a column, and the errors."""

import gc
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin import Dataset, LinearSVC, LogisticRegression, LogisticRegressionCV, TableEncoder, reference
from fastlin._objective import costs
from fastlin._solvers import plan
from tests.convex.helpers import text_like
from tests.support import classification

GAP = 1e-6
INF = np.inf


def columns(d, kind="both", scale=1.0):
    """Every kind of factor and of range, in turn. The first column has neither a penalty nor a bound."""
    factor = np.resize([2.0, 0.1, 1, 5, 0.5], d)
    factor[0] = 0
    lower = np.resize([-INF, 0, -INF, -0.05, 0.1, -INF, 0.2, -INF], d) / scale
    upper = np.resize([INF, INF, 0, 0.05, INF, INF, 0.2, -0.1], d) / scale
    both = {"penalty_factor": factor, "bounds": (lower, upper)}
    return both if kind == "both" else {kind: both[kind]}


def gap(model, X, y, weight=1.0, **by_column):
    """(f - f*) / f*, which is infinite if a weight is out of bounds by however little."""
    X = X.toarray() if sp.issparse(X) else np.asarray(X, float)
    given = {name: getattr(model, name) for name in ("penalty_factor", "bounds")}
    by_column = by_column or {name: value for name, value in given.items() if value is not None}
    W, b = model.coef_, np.broadcast_to(model.intercept_, len(model.coef_))
    if isinstance(model, LinearSVC):
        problems = [((y == k) * 1, W[j], b[j]) for j, k in enumerate(model.classes_[-len(W) :])]
        settings = model.C, "squared_hinge", model.penalty, weight
        objective, solve = reference.svm_objective, reference.linear_svm
    else:
        is_cv = isinstance(model, LogisticRegressionCV)
        settings = *((model.C_, model.l1_ratio_) if is_cv else (model.C, model.l1_ratio)), weight
        problems = [(y, W, b)]
        objective, solve = reference.logistic_objective, reference.elastic_net_logistic_regression
    gaps = []
    for labels, *found in problems:
        best = solve(X, labels, *settings, model.fit_intercept, **by_column)
        ours, least = (objective(X, labels, *plane, *settings, **by_column) for plane in (found, best))
        gaps.append(ours / least - 1)
    assert min(gaps) > -1e-10
    return max(gaps)


MODELS = {
    "L2": LogisticRegression(C=0.05),
    "elastic net": LogisticRegression(C=0.05, l1_ratio=0.5),
    "L1": LogisticRegression(C=0.05, l1_ratio=1),
    "SVM": LinearSVC(C=0.02),
    "SVM, L1": LinearSVC("l1", C=0.02),
}
every_model = pytest.mark.parametrize("name", MODELS)


def model_of(name, **parameters):
    return clone(MODELS[name]).set_params(**parameters)


@every_model
@pytest.mark.parametrize("kind", ["penalty_factor", "bounds", "both"])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_the_optimum(name, classes, form, kind):
    X, y = classification(300, 10, classes)
    model = model_of(name, **columns(10, kind)).fit(form(X), y)
    assert gap(model, X, y) <= GAP


@every_model
def test_many_rows(name):
    X, y = classification(30_000, 16)
    assert gap(model_of(name, C=1e-3, **columns(16)).fit(X, y), X, y) <= GAP


@every_model
@pytest.mark.parametrize("form", [sp.csr_array.toarray, sp.csr_array])
def test_more_columns_than_rows(name, form):
    X, y = text_like(100, 250)
    assert gap(model_of(name, C=3, **columns(250)).fit(form(X), y), X, y) <= GAP


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for name in MODELS for form in ("dense", "sparse")] + [("L2", "stream"), ("SVM", "stream")],
)
def test_the_solvers_for_wide_rows(name, form, classes, monkeypatch):
    """With Hessians priced out of reach, rows few enough for the reference take those routes."""
    monkeypatch.setattr(plan, "_HESSIAN_PASSES", 0)
    monkeypatch.setattr(costs, "_FREE_TIME", 0)
    monkeypatch.setattr(costs, "_FIRST_BUDGET", 0.5)
    X, y = classification(60, 30, classes)
    X = X + 2 * X[:, -1:] + 1
    if form == "stream":
        rows = (Dataset.from_batches(lambda: [(X[:25], y[:25]), (X[25:], y[25:])]),)
    else:
        rows = sp.csr_array(X) if form == "sparse" else X, y
    model = model_of(name, C=0.3, **columns(30)).fit(*rows)
    assert model.solver_ == ("lbfgs" if name in ("L2", "SVM") else "orthant")
    assert gap(model, X, y) <= GAP


@every_model
@pytest.mark.parametrize("classes", [2, 3])
def test_correlated_columns_in_any_units(name, classes):
    X, y = classification(1500, 10, classes)
    scale = np.logspace(-2, 3, 10)
    X = (X + 30 * X[:, :1] + 100) * scale
    assert gap(model_of(name, **columns(10, scale=scale)).fit(X, y), X, y) <= GAP


@pytest.mark.parametrize(("seed", "kind"), [(21, "penalty_factor"), (31, "both"), (106, "bounds")])
def test_wide_and_correlated_columns_in_any_units(seed, kind):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([30, 80]), rng.choice([60, 150])
    (X, y), scale = classification(n, d, 2, seed, 1.0), 10 ** rng.uniform(-3, 3, d)
    X = (X + 10 ** rng.uniform(0, 3) * rng.standard_normal((n, 1)) + 50 * rng.integers(2)) * scale
    assert gap(model_of("elastic net", C=1, **columns(d, kind, scale)).fit(X, y), X, y) <= GAP


@every_model
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_weights_with_and_without_an_intercept(name, fit_intercept):
    X, y = classification(400, 8, 3)
    X, weight = X + 1, np.arange(400) % 4 / 2
    model = model_of(name, fit_intercept=fit_intercept, **columns(8)).fit(X, y, weight)
    assert gap(model, X, y, weight) <= GAP


@pytest.mark.parametrize("classes", [2, 3])
def test_bounds_without_a_penalty(classes):
    X, y = classification(400, 8, classes)
    assert gap(LogisticRegression(C=INF, **columns(8, "bounds")).fit(X, y), X, y) <= GAP


@every_model
def test_all_weights_fixed(name):
    X, y = classification()
    fixed = np.linspace(-1, 1, 5)
    model = model_of(name, bounds=(fixed, fixed)).fit(X, y)
    assert_array_equal(model.coef_[0], fixed)
    assert gap(model, X, y) <= GAP


@every_model
def test_the_defaults_spelt_out_change_no_bit(name):
    X, y = classification()
    spelt = model_of(name, penalty_factor=np.ones(5), bounds=(None, np.full(5, INF))).fit(X, y)
    assert_array_equal(spelt.coef_, model_of(name).fit(X, y).coef_)


@every_model
@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_from_outside_the_bounds(name, classes):
    X, y = classification(300, 8, classes)
    model = model_of(name, warm_start=True).fit(X, y)
    assert gap(model.set_params(**columns(8)).fit(X, y), X, y) <= GAP
    model.set_params(penalty_factor=None, bounds=None).fit(X, y)
    assert gap(model, X, y, penalty_factor=np.ones(8)) <= GAP


def test_one_class_with_weight_keeps_within_the_bounds():
    X, y = classification()
    with pytest.warns(ConvergenceWarning, match="Only one class"):
        model = LogisticRegression(bounds=(0.1, 1)).fit(X, y, y)
    assert (model.coef_ == 0.1).all()
    assert (model.predict(X) == 1).all()


@pytest.mark.filterwarnings("ignore:.*_bounds .* starting value")
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("kind", ["penalty_factor", "bounds", "both"])
def test_glum_finds_no_better_optimum(kind, l1_ratio):
    glum = pytest.importorskip("glum")
    X, y = classification(500, 8)
    given = columns(8, kind)
    factor, (lower, upper) = given.get("penalty_factor", np.ones(8)), given.get("bounds", (None, None))
    peer = glum.GeneralizedLinearRegressor(
        family="binomial",
        alpha=1 / (0.05 * 500),
        l1_ratio=l1_ratio,
        P1=factor,
        P2=factor,
        lower_bounds=lower,
        upper_bounds=upper,
        gradient_tol=1e-9,
    ).fit(X, y)
    model = LogisticRegression(C=0.05, l1_ratio=l1_ratio, **given).fit(X, y)
    ours, theirs = (
        reference.logistic_objective(X, y, np.atleast_2d(m.coef_), m.intercept_, 0.05, l1_ratio, 1, 0, factor)
        for m in (model, peer)
    )
    assert ours == pytest.approx(theirs, rel=GAP)
    assert_allclose(model.coef_[0], peer.coef_, atol=2e-3)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_every_point_of_a_cross_validated_path(classes, l1_ratio):
    X, y = classification(300, 8, classes)
    Cs, given = [1e-3, 0.05, 10], columns(8)
    search = LogisticRegressionCV(Cs=Cs, l1_ratios=[l1_ratio], cv=2, use_legacy_attributes=False, **given)
    assert gap(search.fit(X, y), X, y) <= GAP
    for (train, _), path in zip(StratifiedKFold(2).split(X, y), search.coefs_paths_[:, 0], strict=True):
        for C, plane in zip(Cs, path, strict=True):
            point = LogisticRegression(C=C, l1_ratio=l1_ratio, **given)
            point.coef_, point.intercept_ = plane[:, :-1], plane[:, -1]
            assert gap(point, X[train], y[train]) <= GAP


def test_a_mean_of_the_folds_keeps_within_the_bounds():
    X, y = classification(300, 5)
    assert (LogisticRegressionCV(Cs=2, cv=3, refit=False, bounds=(0.1, 0.1)).fit(X, y).coef_ == 0.1).all()


# Streams, and columns by name.

NAMES = ["age", "debt", "pay", "rent"]
BY_NAME = {"penalty_factor": {"pay": 0, "age": 30}, "bounds": {"rent": (0.3, None), "debt": (-0.05, 0.05)}}
AS_ARRAYS = {
    "penalty_factor": np.array([30.0, 1, 0, 1]),
    "bounds": (np.array([-INF, -0.05, -INF, 0.3]), np.array([INF, 0.05, INF, INF])),
}


def frame(classes=2):
    X, y = classification(600, 4, classes)
    return pd.DataFrame(X, columns=NAMES), y


def as_stream(kind, X, y, folder):
    if kind == "batches":
        return (Dataset.from_batches(lambda: [(X[k::3], y[k::3]) for k in range(3)]),)
    if kind == "file":
        X.assign(label=y).to_csv(folder / "rows.csv", index=False)
        return (fastlin.scan(folder / "rows.csv", target="label"),)
    table = pytest.importorskip("dask.dataframe").from_pandas(X.assign(label=y), npartitions=3)
    return table[list(X)], table["label"]


every_stream = pytest.mark.parametrize("kind", ["batches", "file", "dask"])


@every_stream
@pytest.mark.parametrize("name", ["L2", "SVM"])
@pytest.mark.parametrize("classes", [2, 3])
def test_streams(classes, name, kind, tmp_path):
    X, y = frame(classes)
    model = model_of(name, **BY_NAME).fit(*as_stream(kind, X, y, tmp_path))
    assert gap(model, X, y, **AS_ARRAYS) <= GAP


def test_a_sparse_stream():
    X, y = text_like(300, 200)
    model = model_of("L2", C=3, **columns(200))
    model.fit(Dataset.from_batches(lambda: [(X[k::3], y[k::3]) for k in range(3)]))
    assert gap(model, X, y) <= GAP


def test_a_stream_is_refused_at_its_first_batch():
    (X, y), read = frame(), []

    def batches():
        for k in range(3):
            read.append(k)
            yield X[k::3], y[k::3]

    with pytest.raises(ValueError, match="'dept'"):
        LogisticRegression(bounds={"dept": (0, 1)}).fit(Dataset.from_batches(batches))
    assert read == [0]


@pytest.mark.parametrize("as_array", [False, True])
def test_dask_is_refused_before_it_is_read(as_array):
    dd = pytest.importorskip("dask.dataframe")
    X, y = frame()
    rows = dd.from_map(lambda _: pytest.fail("It was read."), range(2), meta=X[:0])
    with pytest.raises(ValueError, match="3 values, but X has 4"):
        LinearSVC(penalty_factor=[1, 1, 1]).fit(rows.values if as_array else rows, rows["age"])


@pytest.mark.parametrize(
    "spelling",
    [
        BY_NAME,
        {name: pd.Series(value) for name, value in BY_NAME.items()},
        {"penalty_factor": {0: 30, -2: 0}, "bounds": {3: [0.3, INF], 1: np.array([-0.05, 0.05])}},
        {"penalty_factor": [30, 1, 0, 1], "bounds": [[None, -0.05, None, 0.3], [None, 0.05, None, None]]},
        {"penalty_factor": pd.Series([30, 1, 0, 1]), "bounds": np.array(AS_ARRAYS["bounds"])},
        {
            "penalty_factor": pl.Series([30, 1, 0, 1]),
            "bounds": (pd.Series({"rent": 0.3, "debt": -0.05}), {"debt": 0.05}),
        },
    ],
)
def test_every_spelling_gives_the_same_model_and_is_saved(spelling, tmp_path):
    X, y = frame()
    right = LogisticRegression(**AS_ARRAYS).fit(X, y).coef_
    model = LogisticRegression(**spelling).fit(pl.from_pandas(X), y)
    assert_array_equal(model.coef_, right)
    assert all(getattr(model, name) is value for name, value in spelling.items())
    twins = [clone(model), pickle.loads(pickle.dumps(model))]
    if not isinstance(model.penalty_factor, pl.Series):
        fastlin.save(model, tmp_path / "model")
        twins.append(fastlin.load(tmp_path / "model"))
    for twin in twins:
        assert_array_equal(twin.fit(X, y).coef_, right)


def mixed_table():
    X, y = frame()
    return X[["age", "pay"]].assign(
        age=X["age"].where(np.arange(600) % 9 > 0), job=np.array(["cook", "nurse", "vet"])[np.arange(600) % 3]
    ), y


FIXED = {"job=vet": (0.3, 0.3), "job": (0.2, 0.2), "age": (0.1, 0.1)}


def assert_fixed(model):
    names = TableEncoder().fit(mixed_table()[0]).get_feature_names_out()
    found = dict(zip(names, model.coef_[0], strict=True))
    assert [found[name] for name in ("age", "job=cook", "job=nurse", "job=vet")] == [0.1, 0.2, 0.2, 0.3]
    assert found["age:missing"] != 0.1


@pytest.mark.parametrize("output", ["dense", "sparse", "pandas"])
def test_an_encoders_levels_and_source_columns(output):
    table, y = mixed_table()
    encoder = TableEncoder(sparse=output == "sparse").set_output(
        transform=output if output == "pandas" else None
    )
    assert_fixed(make_pipeline(encoder, LogisticRegression(bounds=FIXED)).fit(table, y)[-1])


def test_the_names_outlive_the_encoder():
    table, y = mixed_table()
    X = TableEncoder().fit_transform(table)
    gc.collect()
    assert_fixed(LogisticRegressionCV(Cs=2, cv=2, bounds=FIXED).fit(X, y))
    with pytest.raises(ValueError, match="no column names"):
        LogisticRegression(bounds=FIXED).fit(X.copy(), y)


@every_stream
def test_an_encoded_stream(kind, tmp_path):
    table, *y = as_stream(kind, *mixed_table(), tmp_path)
    encoder = TableEncoder().fit(table)
    assert_fixed(LogisticRegression(bounds=FIXED).fit(encoder.transform(table), *y))


def test_a_column_of_vectors():
    X, y = classification(200, 3)
    table = pl.DataFrame({"first": X[:, 0], "rest": X[:, 1:]})
    assert LogisticRegression(bounds={"rest": (0.1, 0.1)}).fit(table, y).coef_[0, 1:].tolist() == [0.1, 0.1]


@pytest.mark.parametrize("wrapper", [fastlin.OneVsRestClassifier, fastlin.OneVsOneClassifier])
@pytest.mark.parametrize("inner", [LogisticRegression, LogisticRegressionCV, LinearSVC])
def test_the_multiclass_wrappers(inner, wrapper):
    table, y = mixed_table()
    pipeline = make_pipeline(TableEncoder(), wrapper(inner(bounds=FIXED))).fit(
        table, y + (np.arange(600) < 200)
    )
    for model in pipeline[-1].estimators_:
        assert_fixed(model)


@pytest.mark.parametrize("cls", [LogisticRegression, LinearSVC])
def test_exports(cls):
    X, y = classification(200, 4)
    model = cls(**AS_ARRAYS).fit(X, y)
    with pytest.warns(UserWarning, match="has no option") as caught:
        twin = fastlin.io.to_sklearn(model)
    assert [name in str(w.message) for name, w in zip(sorted(AS_ARRAYS), caught, strict=True)] == [True, True]
    back = fastlin.io.from_sklearn(twin)
    assert (back.penalty_factor, back.bounds) == (None, None)
    assert_allclose(back.decision_function(X), model.decision_function(X))
    runtime = pytest.importorskip("onnxruntime").InferenceSession(
        fastlin.io.to_onnx(model).SerializeToString()
    )
    labels = runtime.run(None, {runtime.get_inputs()[0].name: X.astype(np.float32)})[0]
    assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("cls", [LogisticRegression, LogisticRegressionCV, LinearSVC])
@pytest.mark.parametrize(
    ("parameters", "match"),
    [
        ({"penalty_factor": [1, 1]}, "penalty_factor has 2 values, but X has 4 columns"),
        ({"penalty_factor": pd.Series([1, 1])}, "penalty_factor has 2 values"),
        ({"penalty_factor": 2}, "penalty_factor must be an array .* change C"),
        ({"penalty_factor": np.ones((2, 4))}, r"shape \(2, 4\)"),
        ({"penalty_factor": "age"}, "must hold numbers, but has 'age'"),
        ({"penalty_factor": [1, None, 1, 1]}, "None for column 1"),
        ({"penalty_factor": [1, 1, -2, 1]}, "0 or more, but is -2 for column 2"),
        ({"penalty_factor": {"pay": np.nan}}, "is nan for column 'pay'"),
        ({"penalty_factor": {"pay": INF}}, "is inf for column 'pay'"),
        ({"penalty_factor": {"dept": 0}}, "penalty_factor has the column 'dept'.*Did you mean 'debt'"),
        ({"penalty_factor": {4: 0}}, "position 4, but X has 4 columns"),
        ({"penalty_factor": pd.Series([1, 2], ["pay", "pay"])}, "'pay' twice"),
        ({"bounds": {"xyz": (0, 1)}}, "bounds has the column 'xyz'.*'age', 'debt'"),
        ({"bounds": 0}, r"bounds must be \(lower, upper\)"),
        ({"bounds": [(0, 1)] * 4}, r"bounds must be \(lower, upper\)"),
        ({"bounds": {"pay": 0}}, "0 for column 'pay', but needs a pair"),
        ({"bounds": (0, [1, 2, 3])}, "upper side of bounds has 3 values"),
        ({"bounds": (1, 0)}, "bounds cross: the lower, 1, is above the upper, 0"),
        ({"bounds": (0, [1, -1, 1, 1])}, "cross for column 'debt'"),
        ({"bounds": {"rent": (2, 1)}}, "cross for column 'rent'"),
        ({"bounds": (INF, None)}, "lower side of bounds .* is inf"),
        ({"bounds": {"pay": (0, np.nan)}}, "upper side of bounds .* nan for column 'pay'"),
    ],
)
def test_a_mistake_is_named_and_loses_no_fit(cls, parameters, match):
    model = cls(**parameters)
    model.coef_ = earlier = np.ones((1, 4))
    with pytest.raises(ValueError, match=match):
        model.fit(*frame())
    assert model.coef_ is earlier


@pytest.mark.parametrize("name", AS_ARRAYS)
@pytest.mark.parametrize(
    ("model", "setting"),
    [(LinearSVC(loss="hinge"), "loss='hinge'"), (LogisticRegression(solver="gd"), "solver='gd'")],
)
def test_what_cannot_take_them_says_so(model, setting, name):
    with pytest.raises(ValueError, match=rf"{setting}\) does not take {name}"):
        clone(model).set_params(**{name: AS_ARRAYS[name]}).fit(*frame())


# Separation, and the summary.


def with_rare_column(classes=2):
    X, y = classification(400, 3, classes)
    return np.c_[X, (y == 1) & (np.arange(400) < 40)], y


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {"penalty_factor": {3: 0}},
        {"penalty_factor": {3: 0, 0: 0}, "l1_ratio": 1},
        {"penalty_factor": {3: 0}, "bounds": {3: (0, None), 1: (0, 0.1)}},
        {"C": INF, "bounds": {0: (0, 0.1)}},
    ],
)
def test_a_column_without_a_penalty_that_separates_warns(parameters, classes):
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticRegression(**parameters).fit(*with_rare_column(classes))


def test_so_it_does_in_a_stream_and_in_a_search():
    X, y = with_rare_column()
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticRegression(penalty_factor={3: 0}).fit(
            Dataset.from_batches(lambda: [(X[:9], y[:9]), (X[9:], y[9:])])
        )
    with pytest.warns(ConvergenceWarning, match="separable"):
        LogisticRegressionCV(Cs=2, cv=2, penalty_factor={3: 0}).fit(X, y)


@pytest.mark.parametrize(
    ("C", "factor", "lower", "upper"),
    [(1, [0, 0, 0, 1], -INF, INF), (1, [1, 1, 1, 0], -INF, 2), (INF, 1, -INF, 0)],
)
def test_a_penalty_or_a_bound_on_that_column_leaves_an_optimum(C, factor, lower, upper):
    X, y = with_rare_column()
    given = {
        "penalty_factor": factor * np.ones(4),
        "bounds": (np.r_[[-INF] * 3, lower], np.r_[[INF] * 3, upper]),
    }
    assert gap(LogisticRegression(C=C, **given).fit(X, y), X, y) <= GAP


def test_a_weight_at_a_bound_is_an_offset_to_the_summary():
    X, y = frame()
    model = LogisticRegression(C=INF, bounds={"debt": (3, None), "age": (-50, 50)}).fit(X, y)
    with pytest.warns(UserWarning, match="'debt'"):
        found = model.summary(X, y)
    rest, offset = X.drop(columns="debt"), 3 * X["debt"]
    right = LogisticRegression(C=INF).fit(rest, y, offset=offset).summary(rest, y, offset=offset)
    assert list(found.caveats) == ["bounds"]
    assert_allclose(found.std_error, np.insert(right.std_error, 2, np.nan), rtol=1e-4)
    assert_allclose(found.robust_std_error, np.insert(right.robust_std_error, 2, np.nan), rtol=1e-4)
    assert found.aic == pytest.approx(right.aic)


def test_softmax_is_held_only_by_two_bounds_in_one_column():
    X, y = frame(3)
    plain = LogisticRegression(C=INF).fit(X, y).summary(X, y)
    shifted = LogisticRegression(C=INF, bounds=(0, None)).fit(X, y).summary(X, y)
    assert_allclose(shifted.std_error, plain.std_error, rtol=1e-4)
    with pytest.warns(UserWarning, match="'pay'"):
        held = LogisticRegression(C=INF, bounds={"pay": (0, 0.01)}).fit(X, y).summary(X, y)
    assert list(held.caveats) == ["bounds"]
    assert_array_equal(np.isnan(held.std_error), [[False, False, False, True, False]] * 2)


def test_the_summary_minds_a_penalty_only_if_a_factor_keeps_it():
    X, y = frame()
    spared = LogisticRegression(penalty_factor=np.zeros(4)).fit(X, y).summary(X, y)
    assert_allclose(spared.std_error, LogisticRegression(C=INF).fit(X, y).summary(X, y).std_error, rtol=1e-6)
    with pytest.warns(UserWarning, match="The penalty"):
        LogisticRegression(penalty_factor={"age": 0}).fit(X, y).summary(X, y)
