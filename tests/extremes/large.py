"""The extreme sizes in full: ``python -m tests.extremes.large [CASE[:CHECK,...] ...]``, on Linux.

Each case runs alone in a process that may take 12 GB, and prints each check's outcome, time and peak memory.
"""

import re
import resource
import subprocess
import sys
import time
import traceback
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import fastlin as fl
from fastlin import geometry, metrics, model_selection, reference
from tests.extremes.families import FAMILIES, ONE_PASS, counts, spread

CAP = 12 * 10**9
REFUSALS = "of memory, but only|too many columns|takes at most|mixed table must be dense|limit on classes"


def cap_addresses(n_bytes):
    resource.setrlimit(resource.RLIMIT_AS, (n_bytes, resource.getrlimit(resource.RLIMIT_AS)[1]))


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)


def over_2_31_elements(dtype, order):
    """Copies of a few rows, which must give the model of those rows with weights."""
    small, labels = counts(1000, 64, 2)
    labels = np.where(np.arange(1000) % 7, labels, 1 - labels)  # So that no plane separates them.
    copies = 2**31 // small.size + 100
    X = (
        np.tile(small.astype(dtype), (copies, 1))
        if order == "C"
        else np.tile(small.T.astype(dtype), copies).T
    )
    y = np.tile(labels.astype(np.int8), copies)
    assert X.size > 2**31 and X.flags[order]

    def as_weights(make):
        expected = make().fit(small, labels, sample_weight=np.full(len(small), copies))
        tolerance = 1e-6 if make in ONE_PASS.values() else 1e-3
        assert_allclose(answers(make().fit(X, y), small), answers(expected, small), tolerance, tolerance)

    def as_batches():
        expected, rows = FAMILIES["sgd"](), np.tile(small, (100, 1))
        for start in range(0, len(y), len(rows)):
            batch = y[start : start + len(rows)]
            expected.partial_fit(rows[: len(batch)], batch, classes=[0, 1])
        assert_allclose(FAMILIES["sgd"]().fit(X, y).coef_, expected.coef_, 1e-6)

    def predicts(make):
        model = make().fit(small, labels)
        assert (model.predict(X).reshape(copies, -1) == model.predict(small)).all()

    for name in (*ONE_PASS, "logistic", "svm"):
        yield name, partial(as_weights, FAMILIES[name])
    yield "sgd", as_batches
    for name in ("logistic", "gaussian-nb"):
        yield f"predict-{name}", partial(predicts, FAMILIES[name])


def over_2_31_entries():
    """The first 2^31 entries are stored zeros. Never written, they take addresses but no memory."""
    small, labels = counts(1000, 64, 2)
    tail, n_empty, skipped = sp.csr_array(small), 2**20, 2**31
    cap_addresses(CAP + 12 * skipped)
    data, indices = np.zeros(skipped + tail.nnz, np.float32), np.zeros(skipped + tail.nnz, np.int64)
    data[skipped:], indices[skipped:] = tail.data, tail.indices
    indptr = np.r_[np.arange(0, skipped, skipped // n_empty), tail.indptr.astype(np.int64) + skipped]
    X = sp.csr_array((data, indices, indptr), shape=(n_empty + len(small), 64))
    y = np.r_[np.arange(n_empty) % 2, labels]
    same = sp.vstack([sp.csr_array((n_empty, 64)), tail], format="csr")

    def as_without_zeros(make):
        assert_allclose(answers(make().fit(X, y), small), answers(make().fit(same, y), small), 1e-3, 1e-3)

    def predicts():
        model = fl.LogisticRegression().fit(small, labels)
        assert_allclose(model.decision_function(X), model.decision_function(same), atol=1e-9)

    for name in ("multinomial-nb", "gaussian-nb", "lda", "ridge", "sgd", "logistic"):
        yield name, partial(as_without_zeros, FAMILIES[name])
    yield "predict", predicts


def over_2_31_rows():
    y = np.zeros(2**31 + 10, np.int8)
    y[-7:] = 1

    def counted():
        model = fl.MultinomialNB().fit(y[:, None], y)
        assert (model.class_count_.tolist(), model.feature_count_.tolist()) == ([2**31 + 3, 7], [[0], [7]])

    cap_addresses(CAP + len(y))  # The zeros of y take no memory.
    yield "multinomial-nb", counted


def over_2_31_labels():
    def as_weights(n_classes, dtype):
        true, guess = np.random.default_rng(0).integers(n_classes, size=(2, 100_003)).astype(dtype)
        copies = 2**31 // len(true) + 10
        expected = np.zeros((n_classes, n_classes), np.int64)
        np.add.at(expected, (true, guess), copies)
        true, guess = np.tile(true, copies), np.tile(guess, copies)
        assert_array_equal(metrics.confusion_matrix(true, guess), expected)
        assert metrics.accuracy_score(true, guess) == expected.trace() / expected.sum()

    def one_cell():
        ones = np.ones(2**32 + 5, np.int8)
        assert metrics.accuracy_score(ones, ones, normalize=False) == 2**32 + 5

    for n_classes, dtype in (2, np.int8), (10, np.int8), (1000, np.int16):
        yield f"{n_classes}-classes", partial(as_weights, n_classes, dtype)
    yield "one-cell-over-2^32", one_cell


def many_scores():
    """The numbers below n in a scrambled order. Of each four, the greatest is positive."""
    n, m = 200_000_000, 50_000_000
    score = np.arange(n)
    score *= 123_456_791
    score %= n
    y, score = score.astype(np.uint8) & 3 == 3, score.astype(np.float64)
    auc = (m + 1) / (2 * m)
    precision = sum((k / (4 * k - 3)).sum() for k in np.arange(1.0, m + 1).reshape(100, -1)) / m

    def curve(function, length):
        assert len(function(y, score)[2]) == length

    def with_ties():
        true, tied = y[:1000], (score[:1000] % 97).astype(np.float32)
        found = metrics.roc_auc_score(np.tile(true, n // 1000), np.tile(tied, n // 1000))
        assert_allclose(found, reference.metrics.roc_auc_score(true, tied), 1e-12)

    def sketch():
        low, high = metrics.RankingSketch().update(y, score).roc_auc_bounds()
        assert low <= auc <= high < low + 1e-3

    def interval():
        found, low, high = metrics.Ranking(y, score).roc_auc_interval()
        assert_allclose([found, (high - low) / 2], [auc, 1.959964 * (1 / m / 12 + 1 / m / 36) ** 0.5], 1e-6)

    yield "roc-auc", lambda: assert_allclose(metrics.roc_auc_score(y, score), auc, 1e-12)
    yield (
        "average-precision",
        lambda: assert_allclose(metrics.average_precision_score(y, score), precision, 1e-10),
    )
    yield (
        "weighted",
        lambda: assert_allclose(metrics.roc_auc_score(y, score, sample_weight=y + 1.0), auc, 1e-10),
    )
    yield "float32-ties", with_ties
    yield "break-even", lambda: assert_allclose(metrics.break_even_point(y, score), 0.25)
    yield "pr-curve", partial(curve, metrics.precision_recall_curve, n)
    yield "roc-curve", partial(curve, metrics.roc_curve, 2 * m + 1), REFUSALS
    yield "interval", interval, REFUSALS
    yield "sketch", sketch
    yield "log-loss", lambda: assert_allclose(metrics.log_loss(y, score / n), 1, 1e-6)


def thousand_classes():
    """Each class has its own pattern of 10 bits, with a little noise, so a sound model gets nearly all."""
    y = np.arange(12_000) % 1000
    X = 8.0 * (y[:, None] >> np.arange(10) & 1)
    X = np.c_[X, 8 - X] + (np.random.default_rng(0).random((len(y), 20)) < 0.1)

    def recovers(name):
        model = FAMILIES[name]()
        if name in ("sgd", "perceptron"):
            model.set_params(max_iter=30, shuffle=True, random_state=0)
        accuracy = model.fit(X, y).score(X[:2000], y[:2000])
        assert accuracy > (0.5 if name in ("sgd", "perceptron", "bernoulli-nb") else 0.95), accuracy

    def least_squares(name):
        """Many classes mask each other here, so the optimum itself is not accurate."""
        W, b = reference.ridge(X, 2.0 * (y[:, None] == np.arange(1000)) - 1, 1.0)
        assert_allclose(FAMILIES[name]().fit(X, y).decision_function(X[:100]), X[:100] @ W.T + b, 1e-9)

    def areas(scheme):
        assert metrics.roc_auc_score(y, fl.GaussianNB().fit(X, y).predict_proba(X), multi_class=scheme) > 0.99

    for name in FAMILIES:
        yield name, partial(least_squares if name in ("ridge", "one-vs-rest") else recovers, name)
    for scheme in ("ovr", "ovo"):
        yield f"roc-auc-{scheme}", partial(areas, scheme)


def must_refuse(function, *args, **options):
    function(*args, **options)
    raise AssertionError("It was not refused.")


def identifiers():
    X, y = counts(1_000_000, 10, 2)[0], np.random.default_rng(0).permutation(1_000_000)
    for name, make in FAMILIES.items():
        yield name, partial(must_refuse, make().fit, X, y), REFUSALS
    yield "hold-out", partial(must_refuse, model_selection.hold_out, fl.GaussianNB(), X, y), "."
    yield "k-fold", partial(must_refuse, model_selection.k_fold, fl.GaussianNB(), X, y), "."
    yield "confusion-matrix", partial(must_refuse, metrics.confusion_matrix, y, y), REFUSALS
    guess = np.where(y % 4, y, y + 1)
    yield "accuracy", lambda: assert_allclose(metrics.accuracy_score(y, guess), 0.75)
    yield "kappa", lambda: assert_allclose(metrics.cohen_kappa_score(y, guess), (0.75 - 1e-6) / (1 - 1e-6))
    yield "macro-f1", lambda: assert_allclose(metrics.f1_score(y, guess, average="macro"), (2 + 2 / 3) / 4)
    yield "report", lambda: assert_array_equal(metrics.classification_report(y, y).count("\n"), len(y) + 6)


def wide(n_columns, n_classes=2):
    """Empty columns change no prediction, though they do change the smoothing of counts."""
    small, y = counts(60, 5, n_classes)
    X = spread(small, n_columns)

    def as_narrow(name):
        found = FAMILIES[name]().fit(X, y).predict(X)
        if not name.endswith("-nb") and name != "em":
            assert np.mean(found == FAMILIES[name]().fit(sp.csr_array(small), y).predict(small)) > 0.95

    for name in FAMILIES:
        yield name, partial(as_narrow, name), REFUSALS
    if n_columns >= 2**31:
        labels = (X > 0).astype(np.int8)
        yield "k-fold", partial(must_refuse, model_selection.k_fold, fl.MultinomialNB(), X, y, cv=3), REFUSALS
        yield "margin", partial(must_refuse, geometry.separating_plane, X, y), REFUSALS
        yield (
            "stream",
            partial(must_refuse, fl.LinearSVC().fit, fl.Dataset.from_batches(lambda: [(X, y)])),
            REFUSALS,
        )
        yield "multilabel-ridge", partial(must_refuse, fl.RidgeClassifier().fit, small, labels), REFUSALS
        yield (
            "multilabel-wrapper",
            partial(must_refuse, FAMILIES["one-vs-rest"]().fit, small, labels),
            REFUSALS,
        )
        yield (
            "multilabel-f1",
            partial(must_refuse, metrics.f1_score, labels, labels, average="micro"),
            REFUSALS,
        )
        yield "multilabel-accuracy", lambda: assert_allclose(metrics.accuracy_score(labels, labels), 1)
        yield "multilabel-auc", partial(must_refuse, metrics.roc_auc_score, labels, X), REFUSALS


def products():
    """Each side is ordinary, and only a product of two or three is too large."""
    for name, (n, d, K) in {
        "lda": (50_000, 20_000, 2),
        "qda": (4000, 400, 1000),
        "ridge": (60_000, 2, 20_000),
        "gaussian-nb": (3000, 1_000_000, 1000),
        "logistic": (3000, 1_000_000, 1000),
        "one-vs-one": (20_000, 2, 5000),
    }.items():
        X, y = sp.eye_array(n, d, format="csr"), np.arange(n) % K
        yield name, partial(must_refuse, FAMILIES[name]().fit, X, y), REFUSALS
    X, y = counts(1_000_000, 2, 5000)
    model = fl.GaussianNB().fit(X, y)
    yield "probabilities", partial(must_refuse, model.predict_proba, X), REFUSALS
    yield "l1", partial(must_refuse, FAMILIES["logistic-l1"]().fit, X, y), REFUSALS
    yield "em", partial(must_refuse, FAMILIES["em"]().fit, X, y), REFUSALS

    def one_step():
        """The scores of a block of ordinary length would take 2.6 GB, several times over."""
        cap_addresses(3 * 10**9)
        model = fl.LogisticRegression(max_iter=1, tol=1e9).fit(X[:70_000], y[:70_000])
        assert model.loss_curve_[-1] <= np.log(5000) + 1e-9

    yield "softmax-step", one_step


CASES = {
    "int8": partial(over_2_31_elements, np.int8, "C"),
    "int8-fortran": partial(over_2_31_elements, np.int8, "F"),
    "float32": partial(over_2_31_elements, np.float32, "C"),
    "float32-fortran": partial(over_2_31_elements, np.float32, "F"),
    "csr": over_2_31_entries,
    "rows": over_2_31_rows,
    "labels": over_2_31_labels,
    "scores": many_scores,
    "classes": thousand_classes,
    "identifiers": identifiers,
    "2^40-columns": partial(wide, 2**40),
    "2^31-columns": partial(wide, 2**31),
    "2^27-columns": partial(wide, 2**27),
    "products": products,
}


def run_here(case, chosen):
    """A check may end in a ValueError only if it comes with a pattern for the message."""
    cap_addresses(CAP)
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", "y has .* distinct labels")
    failed = False
    for name, check, *refusal in CASES[case]():
        if chosen and name not in chosen.split(","):
            continue
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        start, outcome = time.perf_counter(), "right"
        try:
            check()
        except Exception as error:
            is_refusal = refusal and isinstance(error, ValueError) and re.search(refusal[0], str(error))
            outcome = f"refused: {error}" if is_refusal else f"FAILED\n{traceback.format_exc()}"
            failed |= not is_refusal
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9
        print(f"{case:16}{name:20}{time.perf_counter() - start:7.1f} s{peak:6.2f} GB  {outcome}", flush=True)
    return failed


def main(arguments):
    if arguments[:1] == ["--here"]:
        return run_here(*arguments[1].partition(":")[::2])
    command = [sys.executable, "-m", __spec__.name, "--here"]
    failed = [case for case in arguments or CASES if subprocess.run([*command, case]).returncode]
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
