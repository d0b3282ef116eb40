"""Repeated calls, failed ones too, leave no memory, thread or file behind.

``python -m tests.extremes.test_leaks [REPEATS]`` repeats each 10,000 times, and also watches resident memory.
"""

import gc
import os
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import fastlin as fl
from fastlin import metrics
from tests.extremes.families import FAMILIES, counts

pytestmark = pytest.mark.slow

X, y = counts(60, 3, 2)
WITH_INFINITY = np.r_[X[1:], np.full((1, 3), np.inf)]
SCORES = np.random.default_rng(0).random(len(y))
# Enough for several shards, so that the pool takes part.
TALL, TALL_Y = counts(40_000, 8, 2)
TALL_WITH_INFINITY = np.r_[TALL[1:], np.full((1, 8), np.inf)]


def fit_and_predict(make, X, y):
    make().fit(X, y).predict(X)


def fail(function, *args):
    try:
        function(*args)
    except ValueError:
        return
    raise AssertionError("It did not fail.")


def fit_and_fail(make):
    fit_and_predict(make, X, y)
    fail(make().fit, WITH_INFINITY, y)


def on_the_pool():
    with fl.num_threads(2):
        fl.GaussianNB().fit(TALL, TALL_Y)
        fail(fl.GaussianNB().fit, TALL_WITH_INFINITY, TALL_Y)


def measure():
    metrics.roc_auc_score(y, SCORES)
    metrics.precision_recall_curve(y, SCORES, sample_weight=SCORES)
    metrics.classification_report(y, SCORES > 0.5)
    metrics.log_loss(y, SCORES)
    metrics.scores_by_group(y, SCORES, np.arange(len(y)) % 3)
    metrics.RankingSketch().update(y, SCORES).roc_auc()
    fail(metrics.roc_auc_score, y, WITH_INFINITY[:, 0])


def stream():
    fl.LogisticRegression().fit(fl.Dataset.from_batches(lambda: [(X, y), (X, y)]))
    fail(fl.LogisticRegression().fit, fl.Dataset.from_batches(lambda: [(X, y), (WITH_INFINITY, y)]))


def through_files():
    with tempfile.TemporaryDirectory() as folder:
        table, saved = Path(folder, "rows.csv"), Path(folder, "model.fastlin")
        np.savetxt(table, np.c_[X, y], "%d", ",", header="a,b,c,y", comments="")
        fl.save(fl.GaussianNB().fit(fl.scan(table, target="y")), saved)
        fl.load(saved)
        fail(fl.load, table)


JOBS = {name: partial(fit_and_fail, make) for name, make in FAMILIES.items()} | {
    "sparse": partial(fit_and_predict, fl.LinearSVC, sp.csr_array(X), y),
    "pool": on_the_pool,
    "metrics": measure,
    "stream": stream,
    "files": through_files,
}


def holdings():
    """Python's live allocations, its threads, and open files."""
    gc.collect()
    # Python remembers a few thousand names of attributes that were looked up.
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
    files = len(os.listdir("/dev/fd")) if os.path.isdir("/dev/fd") else 0
    return np.array([sys.getallocatedblocks(), threading.active_count(), files])


def growth(job, repeats, measure=holdings):
    before = measure()
    for _ in range(repeats):
        job()
    return measure() - before


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """A test freezes the objects that exist, so that each collection need not visit them."""
    yield
    gc.unfreeze()


@pytest.mark.parametrize("name", JOBS)
def test_repeats_leave_nothing_behind(name):
    JOBS[name]()
    gc.freeze()
    # Bounded caches fill in the first rounds, but a leak shows in every one.
    rounds = (growth(JOBS[name], 20) for _ in range(15))
    assert any((found <= (10, 0, 0)).all() for found in rounds)


def test_one_object_for_each_call_is_seen():
    kept = []
    assert growth(lambda: kept.append(np.empty(1)), 20)[0] > 10


def with_process_totals():
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return np.r_[holdings(), len(os.listdir("/proc/self/task")), resident // 1024]


if __name__ == "__main__":
    repeats, failed = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000, False
    print(f"{'growth of':16} objects, threads, files, native threads, resident KiB")
    for name in sys.argv[2:] or JOBS:
        growth(JOBS[name], 200)
        found = growth(JOBS[name], repeats, with_process_totals)
        failed |= (found > (repeats / 2, 0, 0, 0, 4096)).any()
        print(f"{name:16}", *found, flush=True)
    sys.exit(int(failed))
