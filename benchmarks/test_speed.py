"""Times each entry of each row in ``cases.py``, and checks its answer."""

import warnings
from collections import defaultdict

import pytest

from benchmarks import inputs, measure, records
from benchmarks.cases import CASES
from benchmarks.entries import OURS, REFERENCE, THREADS


@pytest.fixture(scope="module")
def rows():
    return defaultdict(dict)


@pytest.fixture
def record(rows, case, entry, quick):
    """This entry's result. A row is saved only whole, so that no ratio mixes two runs."""
    rows[case.name][entry.name] = result = {"status": "failed"}
    yield result
    if len(rows[case.name]) == len(case.entries) and result["status"] != "interrupted":
        records.save(case.name, {"entries": rows[case.name]}, quick)


@pytest.mark.parametrize(
    ("case", "entry"),
    [
        pytest.param(case, entry, id=f"{case.name}-{entry.name.replace(' ', '-')}")
        for case in CASES
        for entry in case.entries
    ],
)
def test_speed(benchmark, record, case, entry, quick, seconds):
    try:
        with warnings.catch_warnings():
            if entry.package != OURS:  # A peer is judged by its answer; fastlin must also not warn.
                warnings.simplefilter("ignore")
            _run(benchmark, record, case, entry, quick, seconds)
    except pytest.skip.Exception as reason:
        record.update(status="skipped", reason=reason.msg)
        raise
    except KeyboardInterrupt:
        record.update(status="interrupted")
        raise
    record.update(status="passed")
    benchmark.extra_info.update(record)


def _run(benchmark, record, case, entry, quick, seconds):
    try:
        entry.target()
    except Exception as error:
        if entry.package in (OURS, REFERENCE):
            raise
        pytest.skip(f"{entry.package} does not import: {error}")
    arrays = inputs.load(case.workload, quick)
    benchmark.group = f"{case.title}: {case.workload}"
    if entry.package != OURS:
        timing = _time_peer(entry, arrays, seconds)
        record.update(seconds=timing.seconds, rounds=len(timing.durations), threads=timing.threads)
        _show(benchmark, timing.durations)
        record.update(case.judge(case, entry, timing.answer, quick))
        return

    # The warm-up takes the whole input: on a slice fastlin might take another solver, and compile that.
    call = entry.bind(arrays)
    answer = call()
    durations = list(measure.rounds(call, seconds))
    record.update(seconds=min(durations), rounds=len(durations), threads=THREADS)
    _show(benchmark, durations)
    record.update(case.judge(case, entry, answer, quick))
    (_, passes), memory = measure.extra_memory(lambda: measure.count_passes(call, arrays[0].shape[0]))
    record.update(passes=passes, memory=memory, limit=case.limit and case.limit(arrays, seconds / 5))


def _time_peer(entry, arrays, seconds):
    """On the faster of one thread and all."""

    def fastest(entry, seconds, counts=None):
        # Only a setting for threads needs a call of its own; binding may fit a model.
        call = entry.bind(arrays)

        def call_on(threads):
            return call if entry.on(threads) == entry else entry.on(threads).bind(arrays)

        return measure.on_each_thread_count(call_on, seconds, counts, spawns="n_jobs" in entry.setting)[0]

    # A slice is enough to load a peer's code.
    (entry.shortened() if entry.trial else entry).bind(inputs.corner(arrays))()
    return fastest(entry, seconds, entry.trial and [fastest(entry.shortened(), seconds / 3).threads])


def _show(benchmark, durations):
    """Put the rounds in pytest-benchmark's table. It cannot take them itself, since it times one call."""
    benchmark.pedantic(lambda: None, rounds=1)
    if benchmark.enabled:
        benchmark.stats.stats.data[:] = durations
