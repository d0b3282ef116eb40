"""How much of each fit more cores could not shorten, from the time that it spends in and out of the pool."""

import time
from unittest import mock

import pytest

import fastlin
from benchmarks import inputs
from fastlin._runtime import threads

CORES = 32
_FITS = [
    ("LogisticRegression", "tall"),
    ("LogisticRegression", "wide"),
    ("LogisticRegression", "fashion"),
    ("LinearSVC", "tall"),
    ("GaussianNB", "tall"),
    ("MultinomialNB", "wide"),
    ("QuadraticDiscriminantAnalysis", "tall"),
]


def _trace(call):
    """On one thread: the whole time, and each task's time in each outermost round of several tasks."""
    rounds, is_inside, fold = [], False, threads.parallel_fold

    def traced_fold(task, items, absorb):
        nonlocal is_inside
        if is_inside or len(items) < 2:
            fold(task, items, absorb)
            return

        def traced_task(item):
            start = time.perf_counter()
            result = task(item)
            rounds[-1].append(time.perf_counter() - start)
            return result

        is_inside = True
        rounds.append([])
        fold(traced_task, items, absorb)
        is_inside = False

    with mock.patch.object(threads, "parallel_fold", traced_fold), fastlin.num_threads(1):
        start = time.perf_counter()
        call()
        return time.perf_counter() - start, rounds


@pytest.mark.parametrize(("name", "workload"), _FITS)
def test_serial_share(note, quick, name, workload):
    X, y = inputs.load(workload, quick)
    model = getattr(fastlin, name)()
    answer = model.fit(X, y).predict(X[:1_000])
    whole, rounds = min(
        _trace(lambda: model.fit(X, y)) for _ in range(1 if quick or workload == "fashion" else 3)
    )
    assert (model.predict(X[:1_000]) == answer).all()
    serial = whole - sum(map(sum, rounds))
    spread = sum(sum(tasks) / min(len(tasks), CORES) for tasks in rounds)
    most = max(map(len, rounds), default=1)
    gain = whole / (serial + spread)
    measured = f"{serial / whole:.0%}; up to {most} tasks; so at best {gain:.1f}x on {CORES} cores"
    note(f"Serial share: {name}, `{workload}`", measured, "", None)
