"""Datasets: mapping, prediction, the temporary cache, reading ahead and progress."""

import io
import shutil
import tempfile
import threading

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import fastlin as fl
from fastlin._data.streams.read_ahead import _Prefetcher, read_ahead
from fastlin._data.streams.spool import Packed
from fastlin._runtime import interrupts
from tests.streams.support import Batches, Remote, dataset
from tests.support import classification

METHODS = "predict predict_proba predict_log_proba predict_joint_log_proba decision_function score_samples"


def reading_threads():
    return [work for work in interrupts._under_way.copy().values() if isinstance(work, _Prefetcher)]


@pytest.fixture
def temporary_files(monkeypatch):
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **k: files.append(make(**k)) or files[-1])
    return files


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        fl.LogisticRegression(),
        fl.RidgeClassifier(),
        fl.NaiveBayes(),
        fl.QuadraticDiscriminantAnalysis(),
        fl.SGDClassifier("log_loss", random_state=0),
        fl.OneVsRestClassifier(fl.LogisticRegression()),
        fl.OneVsOneClassifier(fl.LinearSVC()),
    ],
    ids=repr,
)
def test_predictions_are_those_of_the_same_rows_in_memory(model, classes):
    X, y = classification(classes=classes)
    weight = (np.arange(len(y)) >= 50) * 2.0
    model.fit(X, y)
    for name in [*METHODS.split(), "ambiguous", "evidence"]:
        if method := getattr(model, name, None):
            assert_allclose(method(dataset(X, y)), method(X), rtol=1e-12)
            assert_allclose(method(Remote(X, y)), method(X), rtol=1e-12)
    assert model.score(dataset(X, y, weight)) == pytest.approx(np.mean((model.predict(X) == y)[50:]))


def test_a_subclass_changes_the_predictions_of_a_stream_only_once():
    class LogisticRegression(fl.LogisticRegression):
        def decision_function(self, X):
            return super().decision_function(X) + 1

    X, y = classification()
    model = LogisticRegression().fit(X, y)
    assert_allclose(model.decision_function(dataset(X, y)), model.decision_function(X))


def test_a_projection_stays_lazy_in_a_pipeline():
    X, y = classification(classes=3)
    steps = fl.LinearDiscriminantAnalysis(), fl.LogisticRegression()
    expected = make_pipeline(*steps).fit(X, y).predict_proba(X)
    pipeline = make_pipeline(*steps).fit(dataset(X, y))
    assert isinstance(pipeline[0].transform(dataset(X, y)), fl.Dataset)
    assert_allclose(pipeline.predict_proba(dataset(X, y)), expected, atol=1e-8)


def test_text_is_read_and_hashed_once(temporary_files):
    texts, y = np.array(["a good film", "a poor film", "good fun", "poor stuff"] * 30), np.tile([1, 0], 60)
    batches, hashed, hasher = Batches(texts, y), [], HashingVectorizer(n_features=64)
    rows = fl.Dataset.from_batches(batches).map(lambda X: hashed.append(len(X)) or hasher.transform(X))
    model = fl.LogisticRegression().fit(rows)
    assert (batches.reads, sum(hashed)) == (1, 120)
    assert_allclose(model.coef_, fl.LogisticRegression().fit(hasher.transform(texts), y).coef_, atol=1e-7)
    assert [file.closed for file in temporary_files] == [True]


def test_basis_functions_are_not_stored_whole(monkeypatch):
    X, y = classification(600)
    basis, sizes = PolynomialFeatures(4).fit(X), []
    append = fl._data.streams.spool.Spool.append
    monkeypatch.setattr(
        "fastlin._data.streams.spool.Spool.append", lambda s, p: sizes.append(p.size) or append(s, p)
    )
    batches = Batches(X, y, rows=200)
    model = fl.LogisticRegression().fit(fl.Dataset.from_batches(batches).map(basis))
    assert batches.reads == 1 and sum(sizes) < 2 * X.nbytes
    assert_allclose(model.coef_, fl.LogisticRegression().fit(basis.transform(X), y).coef_, atol=1e-6)


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("place", ["reading", "surveying", "solving"])
def test_the_cache_goes_with_a_failure(failure, place, temporary_files, monkeypatch):
    def fail(*_):
        raise failure

    def batches():
        yield classification()
        if place == "reading":
            fail()
        yield classification(seed=1)

    if place == "surveying":
        monkeypatch.setattr("fastlin._data.streams.survey.Survey.merge", fail)
    monkeypatch.setattr("fastlin._objective.problem.LossGradient.update", fail)
    with pytest.raises(failure) as kept:  # The traceback holds the frames, and with them any open file.
        fl.LogisticRegression().fit(fl.Dataset.from_batches(batches))
    assert kept.traceback and [file.closed for file in temporary_files] == [True]
    assert not reading_threads()


def test_a_full_disk_only_slows_the_fit(monkeypatch):
    X, y = classification()
    usage = shutil.disk_usage(".")._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.warns(UserWarning, match="cannot be cached.*TMPDIR"):
        model = fl.LogisticRegression().fit(dataset(X, y))
    assert_allclose(model.coef_, fl.LogisticRegression().fit(X, y).coef_, atol=1e-8)


def test_cached_serves_several_fits_from_one_read(temporary_files):
    X, y = classification()
    table = pa.table({f"x{j}": X[:, j] for j in range(5)})
    batches = Batches(table, y)
    with fl.Dataset.from_batches(batches).cached() as rows:
        next(rows.batches())  # An unfinished pass must not count as the data.
        models = [model.fit(rows) for model in (fl.GaussianNB(), fl.LinearSVC())]
        assert pa.concat_tables(batch.X for batch in rows.batches()) == table
    assert batches.reads == 2 and all(file.closed for file in temporary_files)
    assert_array_equal(models[1].predict(rows), models[1].predict(table))


def test_a_slice_of_an_arrow_table_is_cached_without_the_rest():
    assert Packed(pa.table({"x": np.arange(100_000)})[:10]).size < 2_000


def test_a_reader_may_reuse_its_buffer():
    X, y = classification(60, 600)

    def batches():
        buffer = np.empty((20, 600))
        for start in (0, 20, 40):
            buffer[:] = X[start : start + 20]
            yield buffer, y[start : start + 20]

    for model in (fl.RidgeClassifier(), fl.LinearDiscriminantAnalysis()):
        found = model.fit(fl.Dataset.from_batches(batches, cache=False)).coef_
        assert_allclose(found, model.fit(X, y).coef_, atol=1e-8)


def test_the_next_item_is_read_while_one_is_in_use():
    second_is_read, closed = threading.Event(), []

    def items():
        try:
            yield 1
            second_is_read.set()
            yield 2
            raise OSError("broken")
        finally:
            closed.append(True)

    with fl.num_threads(2):
        ahead = read_ahead(items())
        assert next(ahead) == 1 and second_is_read.wait(60) and next(ahead) == 2
        with pytest.raises(OSError, match="broken"):
            next(ahead)
        abandoned = read_ahead(items())
        next(abandoned), abandoned.close()
    assert closed == [True, True]
    assert not reading_threads()


@pytest.mark.parametrize("verbose, is_terminal", [(True, True), (True, False), (False, True)])
def test_a_bar_needs_both_verbose_and_a_terminal(verbose, is_terminal, monkeypatch, capsys):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr("sys.stderr", screen)
    fl.GaussianNB().fit(dataset(*classification(), verbose=verbose))
    fl.Perceptron(max_iter=1, tol=None).fit(dataset(*classification(), verbose=verbose))
    assert ("Reading batches" in screen.getvalue()) == (verbose and is_terminal)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("text, target", [("x,y\n1,0\n2,1\n", "y"), ("0 1:1\n1 1:2\n", None)])
def test_a_scan_shows_its_passes(text, target, tmp_path, monkeypatch):
    (tmp_path / "rows").write_text(text)
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", screen)
    fl.MultinomialNB().fit(fl.scan(tmp_path / "rows", target=target, verbose=True))
    assert "Reading" in screen.getvalue()


def test_misuse_is_explained():
    X, y = classification()
    with pytest.raises(TypeError, match="needs a function"):
        fl.Dataset.from_batches([(X, y)])
    with pytest.raises(ValueError, match="turned 50 rows into 49"):
        list(dataset(X, y).map(lambda X: X[1:]).batches())
    with pytest.raises(ValueError, match="needs all rows in memory"):
        fl.GaussianNB().partial_fit(dataset(X, y), y, classes=[0, 1])
    spent = iter([(X, y)])
    once = fl.Dataset.from_batches(lambda: spent)
    with pytest.raises(ValueError, match="afresh at each call"):
        fl.GaussianNB().fit(once).predict(once)
