import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from queue import SimpleQueue

import joblib
import pytest
from threadpoolctl import threadpool_limits

import fastlin
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.interrupts import start_thread
from fastlin._runtime.threads import parallel_map
from tests.embedding.models import blas_threads


@pytest.fixture(autouse=True)
def default_threads():
    yield
    fastlin.set_num_threads(None)


def test_a_scoped_count_nests_and_stays_in_its_thread():
    fastlin.set_num_threads(3)
    with ThreadPoolExecutor(1) as other:
        seen = [other.submit(fastlin.get_num_threads).result()]
        with fastlin.num_threads(5):
            with fastlin.num_threads(2):
                seen.append(fastlin.get_num_threads())
            seen += [other.submit(fastlin.get_num_threads).result(), fastlin.get_num_threads()]
    assert [*seen, fastlin.get_num_threads()] == [3, 2, 3, 5, 3]


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", True])
def test_a_bad_count_is_refused(count):
    with pytest.raises(ValueError, match="number of threads"):
        fastlin.set_num_threads(count)


@pytest.mark.parametrize(
    ("cpus", "variable", "expected"), [(8, "", 8), (6, "4,2", 4), (2, "16", 2), (8, "many", 8), (8, "0", 8)]
)
def test_the_default_is_the_tightest_limit(monkeypatch, cpus, variable, expected):
    monkeypatch.setattr(joblib, "cpu_count", lambda: cpus)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    fastlin.set_num_threads(None)
    assert fastlin.get_num_threads() == expected


def test_tasks_really_run_side_by_side_and_nested_ones_inline():
    meeting = threading.Barrier(4, timeout=60)

    def task(item):
        meeting.wait()
        assert set(parallel_map(lambda _: threading.get_ident(), range(5))) == {threading.get_ident()}
        return item * item

    with fastlin.num_threads(4):
        assert parallel_map(task, range(8)) == [item * item for item in range(8)]


def test_each_item_runs_once():
    """Only a free-threaded Python lets two threads take a position at the same instant."""
    seen = []
    with fastlin.num_threads(4):
        parallel_map(seen.append, range(200_000))
    assert sorted(seen) == list(range(200_000))


def test_a_new_thread_holds_nothing_of_the_call_that_started_it():
    variable, seen = ContextVar("data", default=None), SimpleQueue()
    token = variable.set("the caller's")
    assert start_thread(lambda: seen.put(variable.get()))
    variable.reset(token)
    assert seen.get(timeout=60) is None


def test_the_earliest_failure_is_the_one_raised():
    def task(item):
        if item >= 3:
            raise KeyError(item)

    with fastlin.num_threads(4), pytest.raises(KeyError, match="3"):
        parallel_map(task, range(50))


@pytest.mark.skipif(not blas_threads(), reason="threadpoolctl cannot limit this BLAS")
def test_overlapping_blas_guards_restore_the_count():
    with threadpool_limits(2, "blas"):
        serial_blas.__enter__()
        with serial_blas:
            serial_blas.__exit__()
            assert blas_threads() == {1}
        assert blas_threads() == {2}
