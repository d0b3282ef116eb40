import gzip
import json

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer

import fastlin
from benchmarks import workloads
from fastlin import Perceptron, reference
from fastlin._data.inputs import as_table
from fastlin._data.memory.resident import ResidentSource
from fastlin._kernels.shuffle import WINDOW_ROWS
from fastlin.estimators._parameters import draw_seed
from tests.support import FORMS, classification, col, plane


def walked(n, seed):
    return np.concatenate([visit.numbers for visit in ResidentSource(as_table(np.ones((n, 1)))).walk(seed)])


def assert_matches_reference(model, X, y, orders, weight=None):
    mistakes, criteria = np.zeros(model.n_iter_), np.zeros(model.n_iter_)
    for k, label in enumerate(model.classes_[-len(model.coef_) :]):
        w, b, counts, values = reference.perceptron(
            X, np.where(y == label, 1, -1), orders, weight, model.eta0
        )
        assert_allclose(plane(model)[k], [*w, b], rtol=1e-11, atol=1e-11)
        mistakes[: len(counts)] += counts
        criteria[: len(values)] += values
    assert_array_equal(model.mistakes_, mistakes)
    assert_allclose(model.loss_curve_, criteria)


@pytest.mark.parametrize("classes", [2, 4])
def test_weighted_steps_match_the_reference(classes):
    X, y = classification(classes=classes)
    weight = np.random.default_rng(0).integers(0, 4, len(y)) / 2
    model = Perceptron(max_iter=4, tol=None, shuffle=False, eta0=0.5).fit(X, y, sample_weight=weight)
    assert_matches_reference(model, X, y, [range(len(y))] * 4, weight)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_takes_the_same_shuffled_steps(form):
    X, y = classification(classes=3)
    model = Perceptron(max_iter=3, tol=None).fit(FORMS[form](X), y)
    assert_matches_reference(model, X, y, [walked(len(y), draw_seed(0) + (e << 31)) for e in range(3)])


@pytest.mark.parametrize("name", ["fashion", "a9a"])
def test_real_data_matches_the_reference(name):
    X, y = workloads.fashion("t10k") if name == "fashion" else workloads.a9a()
    X, y = X[:1000], y[:1000]
    model = Perceptron(max_iter=2, tol=None, shuffle=False).fit(X, y)
    dense = X.toarray() if sp.issparse(X) else X.astype(np.float64)
    assert_matches_reference(model, dense, y, [range(len(y))] * 2)


@pytest.mark.parametrize("file", ["imdb/train.jsonl.gz", "newsgroups/posts.jsonl.gz"])
def test_real_text_matches_the_reference(file):
    """The workloads' documents; only a sample is vectorised, which keeps the test quick."""
    lines = gzip.decompress(workloads.data_file(f"large/{file}").read_bytes()).splitlines()
    rows = [json.loads(lines[i]) for i in np.random.default_rng(0).choice(len(lines), 400, replace=False)]
    X = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(row["text"] for row in rows)
    y = np.array([row["label"] for row in rows])
    model = Perceptron(max_iter=2, tol=None, shuffle=False).fit(X, y)
    assert_matches_reference(model, X.toarray(), y, [range(len(y))] * 2)


@pytest.mark.parametrize(("n", "classes"), [(70_000, 2), (15_000, 5)])
def test_threads_and_block_sizes_change_no_bit(n, classes):
    X, y = classification(n, 20, classes)
    X = X * np.pi
    planes = []
    for threads, form in ((1, "float64"), (2, "float64"), (3, "fortran")):
        with fastlin.num_threads(threads):
            planes.append(plane(Perceptron(max_iter=3, tol=None, average=True).fit(FORMS[form](X), y)))
    assert_array_equal(planes[0], planes[1])
    assert_array_equal(planes[0], planes[2])


@pytest.mark.parametrize("n", [1, 17, WINDOW_ROWS + 1, 100_003])
def test_a_shuffled_walk_takes_each_row_once(n):
    assert_array_equal(np.sort(walked(n, 3)), np.arange(n))


def test_a_shuffled_walk_mixes_sorted_rows():
    n = 6 * WINDOW_ROWS + 50
    is_late = walked(n, 3) >= n // 2
    assert all(abs(part.mean() - 0.5) < 0.1 for part in np.array_split(is_late, 100))
    assert abs(np.mean(is_late[1:] == is_late[:-1]) - 0.5) < 0.01


def test_stops_at_the_first_clean_epoch():
    X, _ = classification()
    y = X[:, 0] + X[:, 1] > 0.06
    model = Perceptron(tol=None).fit(X, y)
    assert model.mistakes_[-1] == 0
    assert model.mistakes_[:-1].all()
    assert_array_equal(model.predict(X), y)
    assert model.t_ == model.n_iter_ * len(y) + 1


def test_stops_on_a_plateau_and_warns_at_max_iter():
    X, y = classification()
    curve = Perceptron(n_iter_no_change=3).fit(X, y).loss_curve_
    assert all(curve[e] > curve[:e].min() - 1e-3 for e in range(len(curve) - 3, len(curve)))
    assert curve[-4] <= curve[:-4].min(initial=np.inf) - 1e-3
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        Perceptron(max_iter=2).fit(X, y)


@pytest.mark.parametrize("average", [False, True, 50, 100])
def test_batches_equal_one_epoch(average):
    X, y = classification(classes=3)
    whole = Perceptron(max_iter=1, tol=None, shuffle=False, average=average).fit(X, y)
    batched = Perceptron(shuffle=False, average=average)
    for rows in np.split(np.arange(len(y)), [1, 70]):
        batched.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert_allclose(plane(batched), plane(whole), atol=1e-13)
    assert batched.t_ == whole.t_


def test_warm_start_and_initial_values_go_on_from_a_plane():
    X, y = classification()
    options = {"tol": None, "shuffle": False}
    expected = plane(Perceptron(max_iter=2, **options).fit(X, y))
    model = Perceptron(max_iter=1, warm_start=True, **options).fit(X, y)
    coef, kept = model.coef_[0], model.coef_.copy()
    given = Perceptron(max_iter=1, **options).fit(X, y, coef, model.intercept_[0])
    assert_array_equal(plane(given), expected)
    assert_array_equal(plane(model.sparsify().fit(X, y)), expected)
    assert_array_equal(coef, kept[0])
    with pytest.raises(ValueError, match="warm_start=False"):
        model.fit(X[:, :2], y)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("form", ["float64", "csr"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_value_is_located_and_the_model_kept(value, word, form, early_stopping):
    X, y = classification()
    model = Perceptron(average=True, early_stopping=early_stopping, validation_fraction=0.5).fit(X, y)
    before = plane(model)
    for row in range(90, 96):
        spoilt = X.copy()
        spoilt[row, 3] = value
        with pytest.raises(ValueError, match=rf"{word} in column 3 \(first at row {row}\)"):
            model.fit(FORMS[form](spoilt), y)
    with pytest.raises(ValueError, match=word):
        model.set_params(early_stopping=False).partial_fit(FORMS[form](spoilt), y)
    assert_array_equal(plane(model), before)
    untouched = Perceptron(average=True, early_stopping=early_stopping, validation_fraction=0.5).fit(X, y)
    untouched.set_params(early_stopping=False)
    assert_array_equal(plane(model.partial_fit(X, y)), plane(untouched.partial_fit(X, y)))


def test_overflow_is_an_error():
    X, y = classification()
    with pytest.raises(ValueError, match="overflow"):
        Perceptron().fit(X * 1e200, y)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "l3"},
        {"eta0": 0},
        {"max_iter": 0},
        {"average": -1},
        {"n_jobs": 0},
        {"validation_fraction": 1},
        {"l1_ratio": None, "penalty": "elasticnet"},
        {"class_weight": "even"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Perceptron(**options).fit(*classification())


def test_what_one_batch_cannot_do_is_refused():
    X, y = classification()
    with pytest.raises(ValueError, match="at least 2 classes"):
        Perceptron().fit(X, 0 * y)
    with pytest.raises(ValueError, match="at least 2 classes"):
        Perceptron().partial_fit(X, 0 * y, classes=[0])
    with pytest.raises(ValueError, match="balanced"):
        Perceptron(class_weight="balanced").partial_fit(X, y, classes=[0, 1])
    with pytest.raises(ValueError, match="early_stopping"):
        Perceptron(early_stopping=True).partial_fit(X, y, classes=[0, 1])


def test_verbose_prints_each_epoch(capsys):
    model = Perceptron(max_iter=2, tol=None, verbose=1).fit(*classification())
    assert f"Epoch 2: {model.mistakes_[1]} mistakes" in capsys.readouterr().out


# https://github.com/scikit-learn/scikit-learn/issues/25198
@pytest.mark.parametrize("wrap", [np.array, sp.csr_matrix], ids=["dense", "csr"])
def test_perceptron_takes_the_same_steps_on_sparse_and_dense(wrap):
    # (w, b): (0, 0) -> (3, 1) -> (2, 0) -> (0, -1); each row is a mistake.
    p = Perceptron(max_iter=1, tol=None, shuffle=False).fit(wrap(col([3, 1, 2])), [1, 0, 0])
    assert_allclose([p.coef_[0, 0], p.intercept_[0]], [0, -1])
