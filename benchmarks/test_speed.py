"""Times each entry of each row in ``cases.py``, and checks its answer."""

import warnings
from collections import defaultdict

import pytest

from benchmarks import inputs, measure, records
from benchmarks.cases import CASES
from benchmarks.entries import OURS, REFERENCE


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
    call = entry.bind(arrays)

    # A slice is enough to load a peer's code. fastlin might take another solver there, and compile it.
    warm_up = call if entry.package == OURS else entry.bind(inputs.corner(arrays))
    warm_up()
    benchmark.group = f"{case.title}: {case.workload}"
    answer = benchmark.pedantic(call, rounds=1)
    if benchmark.enabled:
        # Only the first round tells how many more are affordable.
        for duration in measure.rounds(call, seconds - benchmark.stats.stats.total):
            benchmark.stats.update(duration)
        record.update(seconds=benchmark.stats.stats.min, rounds=benchmark.stats.stats.rounds)

    record.update(case.judge(case, entry, answer, quick))
    if entry.package == OURS:
        (_, passes), memory = measure.extra_memory(lambda: measure.count_passes(call, arrays[0].shape[0]))
        record.update(passes=passes, memory=memory, limit=case.limit and case.limit(arrays, seconds / 5))
