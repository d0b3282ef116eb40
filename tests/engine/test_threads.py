import threading

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fastlin
from fastlin._runtime.blas import serial_blas
from fastlin._runtime.threads import parallel_map


@pytest.fixture(autouse=True)
def default_threads():
    yield
    fastlin.set_num_threads(None)


def test_a_scoped_count_nests_and_stays_in_its_thread():
    fastlin.set_num_threads(3)
    seen = []
    with fastlin.num_threads(5):
        with fastlin.num_threads(2):
            seen.append(fastlin.get_num_threads())
        other = threading.Thread(target=lambda: seen.append(fastlin.get_num_threads()))
        other.start()
        other.join()
        seen.append(fastlin.get_num_threads())
    assert [*seen, fastlin.get_num_threads()] == [2, 3, 5, 3]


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


def test_the_earliest_failure_is_the_one_raised():
    def task(item):
        if item >= 3:
            raise KeyError(item)

    with fastlin.num_threads(4), pytest.raises(KeyError, match="3"):
        parallel_map(task, range(50))


def test_overlapping_blas_guards_restore_the_count():
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        serial_blas.__enter__()
        with serial_blas:
            serial_blas.__exit__()
            assert counts() == {1}
        assert counts() == {2}
