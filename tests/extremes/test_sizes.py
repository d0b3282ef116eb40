"""Small stand-ins for each kind of extreme size. ``large.py`` has the full ones."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import cohen_kappa_score

import fastlin as fl
from fastlin import geometry, metrics, model_selection, reference
from fastlin._data.memory import resident
from fastlin._runtime import memory
from fastlin.cli import _saved, main
from fastlin.estimators.multiclass import one_vs_one as _one_vs_one
from fastlin.metrics import _pairs
from tests.extremes.families import FAMILIES, counts, spread

NO_ROOM = "of memory, but only|too many columns"
SPARSE_FAMILIES = [name for name in FAMILIES if name != "mixed-nb"]


@pytest.fixture
def within(monkeypatch):
    """Runs a call as if the machine had only so many bytes, and returns its peak."""

    def run(budget, call):
        # On several threads, the peak depends on how the tasks happen to overlap.
        with monkeypatch.context() as patch, fl.num_threads(1):
            patch.setattr(memory, "_UNCHECKED_NUMBERS", 0)
            patch.setattr(memory, "available_bytes", lambda: budget - tracemalloc.get_traced_memory()[0])
            tracemalloc.start()
            try:
                call()
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    return run


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 1024 * (900 + 100)),
        ({"cg/a/memory.max": "max", "cg/memory/memory.limit_in_bytes": "9223372036854771712"}, 1024_000),
        (
            {
                "cg/a/memory.max": "5000",
                "cg/a/memory.current": "3000",
                "cg/a/memory.stat": "anon 2000\ninactive_file 300\nactive_file 20\nslab_reclaimable 4",
            },
            2324,
        ),
        (
            {
                "cg/memory/a/b/memory.limit_in_bytes": "5000",
                "cg/memory/a/b/memory.usage_in_bytes": "3000",
                "cg/memory/a/b/memory.stat": "inactive_file 1\ntotal_inactive_file 300",
            },
            2300,
        ),
        (
            {
                "proc/self/limits": "Max data size  unlimited  unlimited\nMax address space  9000  unlimited",
                "proc/self/status": "VmSize:\t 2 kB",
            },
            9000 - 2048,
        ),
    ],
)
def test_the_tightest_limit_counts(tmp_path, files, expected):
    machine = {
        "proc/meminfo": "MemTotal:  5000 kB\nMemAvailable:  900 kB\nSwapFree:  100 kB",
        "proc/self/cgroup": "0::/a/b",
    }
    for name, text in (machine | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory.available_bytes(tmp_path / "proc", tmp_path / "cg") == expected


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", SPARSE_FAMILIES)
def test_2_40_columns_are_refused(name, n_classes):
    X, y = counts(30, 5, n_classes)
    with pytest.raises(ValueError, match=NO_ROOM):
        FAMILIES[name]().fit(spread(X, 2**40), y)


def test_2_40_columns_are_refused_elsewhere():
    X, y = counts(30, 5, 2)
    wide = spread(X, 2**40)
    labels = (wide > 0).astype(np.int8)
    for call in (
        lambda: fl.SGDClassifier().partial_fit(wide, y, classes=[0, 1]),
        lambda: fl.MultinomialNB().partial_fit(wide, y, classes=[0, 1]),
        lambda: fl.LogisticRegression(solver="gd").fit(wide, y),
        lambda: fl.LogisticRegression().fit(fl.Dataset.from_batches(lambda: [(wide, y)])),
        lambda: fl.CategoricalNB(min_categories=2**40).fit(X, y),
        lambda: fl.RidgeClassifier().fit(X, labels),
        lambda: FAMILIES["one-vs-rest"]().fit(X, labels),
        lambda: model_selection.k_fold(fl.MultinomialNB(), wide, y),
        lambda: fl.GaussianNB().fit(sp.coo_array((2**40, 2)), y),
        lambda: geometry.separating_plane(wide, y),
        lambda: metrics.f1_score(labels, labels, average="micro"),
        lambda: metrics.roc_auc_score(labels, wide),
    ):
        with pytest.raises(MemoryError, match=r"needs about [\d,.]+ TiB of memory, but only"):
            call()


@pytest.mark.parametrize("name", [name for name in SPARSE_FAMILIES if name not in ("qda", "categorical-nb")])
def test_a_fit_knows_its_peak(name, within):
    """A model that needs more than there is must be refused, and one that needs much less must not."""
    X, y = counts(6 if name in ("lda", "fisher") else 30, 5, 3)
    fit = partial(FAMILIES[name]().fit, spread(X, 2**14), y)
    fit()
    peak = within(np.inf, fit)
    within(3 * peak, fit)
    with pytest.raises(ValueError, match=NO_ROOM):
        within(0.7 * peak, fit)


@pytest.mark.parametrize("name", ["logistic", "gaussian-nb", "qda", "one-vs-rest", "one-vs-one"])
def test_a_result_that_cannot_fit_is_refused(name, within):
    X, y = counts(20_000, 3, 10)
    model = FAMILIES[name]().fit(X[:300], y[:300])
    # One against the rest finds the best class without a table of scores.
    method = (
        model.decision_function if name == "one-vs-rest" else getattr(model, "predict_proba", model.predict)
    )
    with pytest.raises(ValueError, match="fewer rows at a time"):
        within(20_000 * 10 * 7, partial(method, X))


def test_scores_that_cannot_be_sorted_are_refused(within):
    y, score = np.arange(100_000) % 2, np.arange(100_000.0)
    within(16 * len(y), lambda: metrics.roc_auc_score(y, score))
    for function, bytes_each in (metrics.roc_auc_score, 7), (metrics.roc_curve, 16):
        with pytest.raises(ValueError, match="Ranking 100,000 scores needs .* RankingSketch"):
            within(bytes_each * len(y), partial(function, y, score))


@pytest.mark.parametrize("name", FAMILIES)
def test_identifiers_are_refused(name):
    with pytest.raises(ValueError, match=r"30,000 distinct labels in 30,000 rows.* identifier"):
        FAMILIES[name]().fit(np.ones((30_000, 2)), np.arange(30_000))


def test_the_command_line_refuses_identifiers(tmp_path, capsys):
    table = tmp_path / "rows.csv"
    table.write_text("x,id\n" + "".join(f"{row % 7},u{row}\n" for row in range(6000)))
    assert main(["fit", str(table), "--target", "id", "-o", str(tmp_path / "model")]) == 1
    assert "6,000 distinct labels in 6,000 rows" in capsys.readouterr().err


def test_the_command_line_scores_a_batch_in_runs(tmp_path, capsys, monkeypatch):
    table, model = str(tmp_path / "rows.csv"), str(tmp_path / "model")
    rows = np.c_[*counts(200, 2, 40), np.arange(200) % 3]
    np.savetxt(table, rows, "%d", ",", header="a,b,y,w", comments="")
    assert main(["fit", table, "-t", "y", "--weight", "w", "-m", "gaussian-nb", "-o", model]) == 0

    def outputs():
        capsys.readouterr()
        assert main(["predict", model, table, "--keep", "y"]) == main(["evaluate", model, table]) == 0
        return capsys.readouterr().out

    whole = outputs()
    monkeypatch.setattr(_saved, "_SCORES_AT_ONCE", 40 * 70)
    assert outputs() == whole


def test_a_few_lone_classes_are_fitted_with_a_warning():
    X, y = np.eye(30), np.arange(30)
    for rows in (X, y), (fl.Dataset.from_batches(lambda: [(X[:9], y[:9]), (X[9:], y[9:])]),):
        with pytest.warns(UserWarning, match="30 distinct labels in 30 rows"):
            assert_array_equal(fl.MultinomialNB().fit(*rows).predict(X), y)


def test_metrics_of_identifiers_need_no_matrix():
    y = np.arange(2**19)
    guess = np.where(y % 4, y, y + 1)
    assert_allclose(metrics.cohen_kappa_score(y, guess), (0.75 - 2.0**-19) / (1 - 2.0**-19))
    assert_array_equal(metrics.confusion_matrix(y, guess, labels=[0, 1]), [[0, 1], [0, 1]])
    with pytest.raises(ValueError, match="confusion matrix of 524,288 classes needs about 4.0 TiB"):
        metrics.confusion_matrix(y, guess)


@pytest.mark.parametrize("weights", [None, "linear", "quadratic"])
def test_kappa_without_a_matrix(weights):
    a, noise, weight = np.random.default_rng(0).integers(1, 300, size=(3, 500))
    options = {"weights": weights, "sample_weight": weight, "labels": np.arange(280)[::-1]}
    b = a + noise % 9
    assert_allclose(metrics.cohen_kappa_score(a, b, **options), cohen_kappa_score(a, b, **options), 1e-12)


def test_long_labels_are_counted_in_few_tables(monkeypatch):
    monkeypatch.setattr(_pairs, "SHARD_ROWS", 100)
    monkeypatch.setattr(_pairs, "_LARGEST_TABLE", 2)
    true, guess, weight = np.random.default_rng(0).integers(100, 110, size=(3, 30_001))
    expected = reference.metrics.confusion_matrix(true, guess, weight)
    assert_array_equal(metrics.confusion_matrix(true, guess, sample_weight=weight), expected)


def test_a_thousand_classes():
    X, y = counts(3000, 3, 1000)
    model = fl.MultinomialNB().fit(X, y)
    totals = X.reshape(3, 1000, 3).sum(axis=0) + 1
    assert_allclose(model.feature_log_prob_, np.log(totals / totals.sum(axis=1, keepdims=True)))


def test_many_classes_shorten_the_blocks(monkeypatch, within):
    X, y = counts(5000, 3, 100)
    expected = fl.LogisticRegression().fit(X, y).predict_proba(X)
    monkeypatch.setattr(resident, "_BLOCK_SCORES", 10_000)
    model, all_scores = fl.LogisticRegression(), 8 * 5000 * 100
    assert within(all_scores, lambda: model.fit(X, y)) < all_scores
    assert_allclose(model.predict_proba(X), expected, atol=1e-3)


def test_many_classes_in_a_stream():
    X, y = counts(700, 3, 70)
    model = fl.LogisticRegression().fit(
        fl.Dataset.from_batches(lambda: [(X[:300], y[:300]), (X[300:], y[300:])])
    )
    assert_allclose(model.predict_proba(X), fl.LogisticRegression().fit(X, y).predict_proba(X), atol=1e-3)


def test_pairs_are_scored_in_bundles(monkeypatch, within):
    X, y = counts(1000, 3, 40)
    model = FAMILIES["one-vs-one"]().fit(X, y)
    expected = model.decision_function(X)
    monkeypatch.setattr(_one_vs_one, "_BUNDLE_VALUES", 1)
    assert within(np.inf, lambda: model.decision_function(X)) < 8 * 1000 * len(model.estimators_) / 3
    assert_allclose(model.decision_function(X), expected)


def test_more_than_2_31_elements():
    """A broadcast row takes no memory."""
    row, y = np.arange(2048).astype(np.uint8), np.arange(2**20 + 10) % 2
    model = fl.MultinomialNB().fit(np.broadcast_to(row, (len(y), len(row))), y)
    assert_array_equal(model.feature_count_, np.outer([len(y) / 2] * 2, row))
