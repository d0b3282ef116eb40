"""``penalty_path``: its optima, its range of C, its scores and early stop, and its errors."""

import io
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline

import fastlin
from fastlin import Dataset, LinearSVC, LogisticRegression, RidgeClassifier, TableEncoder, reference
from fastlin._data.memory.resident import ResidentSource
from fastlin.estimators._selection import path_scores
from fastlin.model_selection import penalty_path
from fastlin.model_selection._validation import has_turned_down
from tests.convex.helpers import count_passes, text_like
from tests.convex.test_column_penalties import columns, gap
from tests.support import classification

SMOOTH = [LogisticRegression(), LinearSVC(), RidgeClassifier()]
SPARSE = [
    LogisticRegression(l1_ratio=1),
    LogisticRegression(l1_ratio=0.3),
    LogisticRegression(l1_ratio=1, fit_intercept=False),
    LinearSVC("l1"),
    LinearSVC("l1", fit_intercept=False),
]
each_smooth = pytest.mark.parametrize("model", SMOOTH, ids=repr)
each_count = pytest.mark.parametrize("classes", [2, 3])


def in_batches(*arrays, reads=None):
    def batches():
        if reads is not None:
            reads.append(None)
        return [tuple(a[i : i + 70] for a in arrays) for i in range(0, len(arrays[1]), 70)]

    return Dataset.from_batches(batches)


def overfitted(n=150, d=100):
    """Training and validation rows, on which a weak penalty is clearly worse."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n + 4_000, d))
    y = (3 * X[:, 0] + rng.logistic(size=len(X)) > 0).astype(int)
    return (X[:n] * np.r_[3, np.ones(d - 1)], y[:n]), (X[n:] * np.r_[3, np.ones(d - 1)], y[n:])


@each_count
@pytest.mark.parametrize(
    "model",
    [*SMOOTH[:2], *SPARSE, LogisticRegression(**columns(5)), LinearSVC("l1", **columns(5))],
    ids=lambda model: repr(model)[:40],
)
def test_each_point_is_at_the_optimum(model, classes):
    X, y = classification(120, 5, classes)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    path = penalty_path(model, X, y, Cs=[1, 0.01, 10, 0.1, 1], sample_weight=weight)
    assert path.Cs.tolist() == [point.C for point in path] == [0.01, 0.1, 1, 10]
    assert max(gap(point, X, y, weight) for point in path) <= 1e-6
    assert not hasattr(model, "coef_")


@each_count
def test_each_point_of_ridge_solves_the_normal_equations(classes):
    X, y = classification(120, 5, classes)
    targets = (2 * np.eye(classes)[y] - 1)[:, classes == 2 :]
    path = penalty_path(RidgeClassifier(), X, y, Cs=[0.01, 2, np.inf])
    assert [point.alpha for point in path] == [100, 0.5, 0]
    for point in path:
        coef, intercept = reference.ridge(X, targets, alpha=point.alpha)
        assert_allclose(point.coef_, np.squeeze(coef), atol=1e-9)
        assert_allclose(point.intercept_, intercept, atol=1e-9)


@each_count
@pytest.mark.parametrize("model", [*SMOOTH, LinearSVC(loss="hinge")], ids=repr)
@pytest.mark.parametrize("form", ["dense", "wide"])
def test_a_point_is_the_model_of_fit(model, classes, form):
    X, y = classification(120, 5, classes) if form == "dense" else text_like(600, 2_000, classes)
    model = clone(model).set_params(class_weight={0: 3})
    for point in penalty_path(model, X, y, Cs=[0.03, 0.1, 0.3, 1]):
        alone = clone(point).fit(X, y)
        assert vars(point).keys() == vars(alone).keys()
        assert_allclose(point.decision_function(X), alone.decision_function(X), atol=1e-2, strict=True)


@each_smooth
def test_points_keep_their_columns_and_are_stored(model, tmp_path):
    X, y = classification(90, 3, 3)
    frame, y = pd.DataFrame(X, columns=list("abc")), np.array(["x", "y", "z"])[y]
    path = penalty_path(model, frame, y, Cs=3, validation=(frame, y))
    fastlin.save(path[1], tmp_path / "point.fastlin")
    copied = pickle.loads(pickle.dumps(path))
    assert_array_equal(copied.scores, path.scores)
    for point in fastlin.load(tmp_path / "point.fastlin"), copied[1]:
        assert point.feature_names_in_.tolist() == list("abc")
        assert (point.solver_, point.get_params()) == (path[1].solver_, path[1].get_params())
        assert_array_equal(point.decision_function(frame), path[1].decision_function(frame))


def test_a_path_is_a_sequence():
    X, y = classification()
    path = penalty_path(LinearSVC(), X, y, Cs=[0.5, 2, 8])
    assert (len(path), path[-1].C, path[np.int64(1)].C) == (3, 8, 2)
    assert [point.C for point in path[::-2]] == [8, 0.5]
    assert repr(path) == "<PenaltyPath of LinearSVC: 3 values of C from 0.5 to 8>"
    assert path.scores is None
    with pytest.raises(IndexError, match="has 3 models"):
        path[3]
    with pytest.raises(TypeError, match="not a value of C"):
        path[0.5]
    with pytest.raises(AttributeError, match="validation="):
        _ = path.best


def test_a_path_takes_fewer_passes_than_its_fits():
    X, y = classification(40_000, 6)
    with count_passes() as together:
        path = penalty_path(LogisticRegression(), X, y, Cs=10)
    with count_passes() as apart:
        for point in path:
            clone(point).fit(X, y)
    assert together.passes < 0.7 * apart.passes


# The range of C.


@each_count
@pytest.mark.parametrize("model", SPARSE, ids=repr)
@pytest.mark.parametrize("shift", [0, 5])
def test_an_l1_range_starts_where_the_first_column_enters(model, classes, shift):
    X, y = classification(200, 6, classes)
    # Unequal classes give a penalised intercept a weight before any column has one.
    X, y = X - X.mean(axis=0) + shift, np.where(np.arange(len(y)) % 2, 0, y)
    model = clone(model).set_params(class_weight={1: 0.7})
    first = penalty_path(model, X, y, Cs=2)[0]
    assert not first.coef_.any()
    assert clone(first).set_params(C=1.01 * first.C).fit(X, y).coef_.any()


@each_count
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_an_l1_range_heeds_factors_and_bounds(classes, form):
    X, y = classification(200, 5, classes)
    model = LogisticRegression(l1_ratio=1, penalty_factor=[0, 3, 0.5, 1, 2], bounds={2: (0, 0), 3: (None, 0)})
    first = penalty_path(model, form(X), y, Cs=2)[0]
    assert first.coef_[:, 0].all()
    assert not first.coef_[:, 1:].any()
    assert clone(first).set_params(C=1.01 * first.C).fit(X, y).coef_[:, 1:].any()


@pytest.mark.parametrize(
    ("model", "power"), [(LogisticRegression(), 2), (RidgeClassifier(), 2), (SPARSE[0], 1)], ids=repr
)
def test_the_range_follows_the_units(model, power):
    X, y = classification(200, 5, 3)
    X[:, 4] = 0.1
    plain, scaled = penalty_path(model, X, y, Cs=4), penalty_path(model, 1e3 * X + 50, y, Cs=4)
    assert_allclose(scaled.Cs * 1e3**power, plain.Cs, rtol=1e-6)
    for ours, theirs in zip(scaled, plain, strict=True):
        assert_allclose(ours.coef_ * 1e3, theirs.coef_, atol=1e-3)


@each_smooth
def test_an_l2_range_goes_from_much_shrinkage_to_none(model):
    X, y = classification(300, 5)
    X *= np.geomspace(1e-2, 1e2, 5)
    path = penalty_path(model, X, y, Cs=2)
    free = penalty_path(model, X, y, Cs=[1e6 * path.Cs[-1]])[0]
    assert np.std(path[0].decision_function(X)) < 0.5 * np.std(free.decision_function(X))
    assert_allclose(path[1].coef_, free.coef_, rtol=1e-2)


# Validation.


@each_count
@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc_ovr", "f1_macro", "roc_auc"])
@pytest.mark.parametrize("at_once", [1, 1 << 22])
def test_scores_are_those_of_a_scorer(classes, scoring, at_once, monkeypatch):
    scoring = "top_k_accuracy" if (scoring, classes) == ("roc_auc", 3) else scoring
    monkeypatch.setattr(path_scores, "_SCORES_AT_ONCE", at_once)
    monkeypatch.setattr(path_scores, "_SCORES_PER_ROW", at_once)
    X, y = classification(300, 5, classes)
    y, weight = np.array(list("abc"))[y], np.random.default_rng(0).uniform(0.5, 2, 200)
    rows, scorer = (X[100:], y[100:], weight), get_scorer(scoring)
    for each, validation in (scoring, rows), (scorer, rows), (scoring, in_batches(*rows)):
        options = {"validation": validation, "scoring": each, "early_stopping": False}
        path = penalty_path(LogisticRegression(), X[:100], y[:100], Cs=5, **options)
        expected = [scorer(point, *rows[:2], sample_weight=weight) for point in path]
        assert_allclose(path.scores, expected, rtol=1e-12)
        assert path.best is path[int(np.argmax(path.scores))]


def test_one_product_scores_many_points(monkeypatch):
    (X, y), validation = overfitted()
    reads, read = [], ResidentSource.map
    monkeypatch.setattr(ResidentSource, "map", lambda s, *a, **k: reads.append(s.n_rows) or read(s, *a, **k))
    penalty_path(RidgeClassifier(), X, y, Cs=10, validation=validation, early_stopping=False)
    assert reads.count(len(validation[1])) == 1


@pytest.mark.parametrize(
    ("model", "scoring"), [(SMOOTH[0], "neg_log_loss"), *((model, "accuracy") for model in SMOOTH)], ids=repr
)
@pytest.mark.parametrize("n_validation", [140, 4_000])
def test_the_early_stop_keeps_the_best(model, scoring, n_validation):
    (X, y), rows = overfitted()
    options = {"Cs": np.geomspace(1e-4, 1e3, 22), "scoring": scoring}
    options["validation"] = tuple(array[:n_validation] for array in rows)
    whole = penalty_path(model, X, y, early_stopping=False, **options)
    short = penalty_path(model, X, y, **options)
    assert (len(whole), whole.stopped_early, short.stopped_early) == (22, False, True)
    assert short.best_index == whole.best_index
    assert_array_equal(short.Cs, whole.Cs[: len(short)])
    assert_allclose(short.scores, whole.scores[: len(short)])
    assert len(short) < 20
    assert repr(short).endswith(f"at C={short.Cs[short.best_index]:.3g}; stopped early>")


@pytest.mark.parametrize(
    ("scores", "ratio", "stops"),
    [
        ([0.5, 0.9, 0.85, 0.8], 10, True),
        ([0.5, 0.9, 0.85, 0.85], 10, True),
        ([np.nan, -0.3, -0.35, -0.5], 10, True),
        ([0.5, 0.9, 0.85, 0.8], 1.5, False),  # C has hardly moved.
        ([0.5, 0.9, 0.9, 0.7], 10, False),  # One bad point.
        ([0.5, 0.9, 0.895, 0.893, 0.892], 10, False),  # The standard error is 0.0095.
        ([0.9, 0.7, 0.8], 10, False),  # It recovers.
        ([0.5] * 6, 10, False),
        ([1.0, 0.999, 0.999], 10, False),  # One row.
        ([0.9, np.nan, np.nan], 10, False),
        ([np.nan] * 3, 10, False),
    ],
)
def test_what_counts_as_turning_down(scores, ratio, stops):
    assert has_turned_down(ratio ** np.arange(10.0), scores, n_rows=1_000) is stops


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss"])
@pytest.mark.parametrize("form", [lambda *rows: rows, in_batches])
def test_a_label_that_training_lacks_counts_as_wrong(scoring, form):
    X, y = classification(200, 4, 3)
    with pytest.warns(UserWarning, match="validation has the label 0, which the training rows lack"):
        path = penalty_path(SMOOTH[0], X[y > 0], y[y > 0], Cs=[1, 2], validation=form(X, y), scoring=scoring)
    for point, score in zip(path, path.scores, strict=True):
        own = np.column_stack([np.zeros(len(y)), point.predict_proba(X)])[np.arange(len(y)), y]
        expected = (
            np.mean(point.predict(X) == y) if scoring == "accuracy" else np.log(own.clip(2**-52)).mean()
        )
        assert score == pytest.approx(expected)


# Streams.


@each_smooth
@each_count
def test_batches_are_read_once_and_give_the_path_in_memory(model, classes):
    X, y = classification(400, 4, classes)
    weight, reads = np.random.default_rng(0).uniform(0.5, 2, len(y)), []
    model = clone(model).set_params(class_weight="balanced")
    expected = penalty_path(model, X, y, Cs=4, validation=(X[:99], y[:99]), sample_weight=weight)
    validation = in_batches(X[:99], y[:99], reads=reads)
    path = penalty_path(model, in_batches(X, y, weight, reads=reads), Cs=4, validation=validation)
    assert len(reads) == 2
    assert_allclose(path.Cs, expected.Cs)
    assert_allclose(path.scores, expected.scores)
    assert_allclose([point.coef_ for point in path], [point.coef_ for point in expected], atol=2e-3)


def test_files_through_an_encoder(tmp_path):
    X, y = classification(200, 2)
    table = pd.DataFrame({"x": X[:, 0], "town": np.where(X[:, 1] > 0, "Oslo", "Bonn"), "label": y})
    table.to_csv(tmp_path / "rows.csv", index=False)
    rows = fastlin.scan(tmp_path / "rows.csv", target="label")
    encoder, other = TableEncoder().fit(rows), TableEncoder().fit(table[["x", "town"]][:50])
    path = penalty_path(SMOOTH[0], rows.map(encoder), Cs=3, validation=rows.map(encoder))
    assert path.scores.tolist() == [point.score(rows.map(encoder)) for point in path]
    with pytest.raises(ValueError, match="another TableEncoder"):
        path[0].predict(rows.map(other))
    with pytest.raises(ValueError, match=r"In validation: .*another TableEncoder"):
        penalty_path(SMOOTH[0], rows.map(encoder), Cs=3, validation=rows.map(other))


# Messages.


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(("stream", "progress"), [(Terminal, True), (Terminal, False), (io.StringIO, True)])
def test_only_a_terminal_shows_progress(stream, progress, monkeypatch):
    X, y = classification()
    monkeypatch.setattr(sys, "stderr", written := stream())
    path = penalty_path(SMOOTH[0], X, y, Cs=[1, 5], validation=(X, y), progress=progress)
    lines = [line.strip() for line in written.getvalue().split("\r")]
    last = f"Fitting 2 of 2, C=5; best score {path.scores[0]:.4g} at C=1"
    assert lines == (["", "Fitting 1 of 2, C=1", last, "", ""] if stream is Terminal and progress else [""])


def test_trouble_is_reported_once_with_its_values_of_c():
    X, y = classification(60, 3)
    for model, labels, Cs, message in (
        (LogisticRegression(max_iter=1), y, [1, 1e3], r"At C=1, 1e\+03: .*max_iter"),
        (LogisticRegression(), X[:, 0] > 0, [1, np.inf], "At C=inf: .*separable.*finite C"),
    ):
        with pytest.warns(ConvergenceWarning, match=message) as caught:
            penalty_path(model, X, labels, Cs=Cs)
        assert [warning.filename for warning in caught] == [__file__]


X, y = classification(60, 3)
HOLED = np.where(np.arange(60)[:, None] == 7, np.nan, X)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": fastlin.LogisticRegressionCV()}, "got fastlin's LogisticRegressionCV"),
        ({"estimator": linear_model.LogisticRegression()}, "got sklearn's LogisticRegression"),
        ({"estimator": make_pipeline(LinearSVC())}, "Transform X first"),
        ({"estimator": LinearSVC}, "Pass an instance"),
        ({"estimator": LogisticRegression(penalty=None)}, "C has no effect"),
        ({"estimator": LogisticRegression(solver="gd")}, "solver='gd'"),
        ({"estimator": LogisticRegression(tol=-1)}, "tol"),
        ({"estimator": LogisticRegression(class_weight={0: 0})}, "only one class"),
        ({"estimator": LogisticRegression(penalty_factor=[0, 0, 0])}, "No range of C"),
        ({"estimator": LogisticRegression(l1_ratio=1, bounds=(0, 0))}, "No range of C"),
        ({"estimator": LinearSVC(), "Cs": [1, np.inf]}, "C"),
        ({"estimator": LinearSVC(), "validation": (X, y), "scoring": "neg_log_loss"}, "needs predict_proba"),
        (
            {"estimator": LinearSVC(loss="hinge"), "X": in_batches(X, y), "y": None},
            "needs all rows in memory",
        ),
        *(({"Cs": Cs}, "Cs must be a count") for Cs in (1, 0, 2.5, True, [], "many", [[1, 2]], [1, [2]])),
        *(({"Cs": [1, C]}, "Cs must hold numbers above 0") for C in (0, -1, np.nan)),
        ({"X": np.full_like(X, 0.1)}, "No range of C"),
        ({"X": np.full_like(X, 0.1), "estimator": SPARSE[0]}, "No range of C"),
        ({"X": HOLED}, "^Input X contains NaN"),
        ({"X": HOLED, "estimator": SPARSE[0]}, "^Input X contains NaN"),
        ({"X": HOLED, "Cs": [1]}, "^Input X contains NaN"),
        ({"y": 0 * y}, "only one class"),
        ({"early_stopping": "no"}, "early_stopping must be True or False"),
        ({"scoring": "f1"}, "Give validation"),
        ({"validation": X}, r"validation must be \(X, y\)"),
        ({"validation": (X, y), "scoring": "r2"}, "scoring='r2'"),
        ({"validation": (X, y), "scoring": lambda *_: np.nan}, "undefined on validation"),
        ({"validation": (X[:, :2], y)}, "In validation: X has 2 features"),
        ({"validation": in_batches(X[:, :2], y)}, "In validation: X has 2 features"),
        ({"validation": in_batches(X, y), "scoring": get_scorer("f1")}, "scorer needs all rows in memory"),
        ({"validation": (X, y[1:])}, "In validation: .*59"),
        ({"validation": (X, y.astype(str))}, "In validation: Mix of label"),
        ({"validation": (X, y + 2)}, "In validation: None of its labels"),
        ({"validation": (HOLED, y)}, r"In validation: Input X contains NaN.*row 7"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        penalty_path(**{"estimator": LogisticRegression(), "X": X, "y": y} | change)


@pytest.mark.parametrize("from_file", [False, True])
def test_the_example_probes_embeddings(from_file, tmp_path, monkeypatch, capsys):
    labels = np.arange(300) % 3
    rows = 4 * np.eye(3)[labels] + np.random.default_rng(0).standard_normal((300, 3))
    np.savez(tmp_path / "own.npz", X=rows.astype(np.float16), y=labels)
    monkeypatch.setattr(sys, "argv", ["linear_probe.py", *[str(tmp_path / "own.npz")] * from_file])
    names = runpy.run_path(
        str(Path(__file__).parents[2] / "examples" / "linear_probe.py"), run_name="__main__"
    )
    assert len(names["path"].best.classes_) == (3 if from_file else 20)
    assert names["accuracy"] > 0.75
    assert capsys.readouterr().out.count("best") == 1
