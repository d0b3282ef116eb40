import pytest

from benchmarks import records
from fastlin._kernels.interpreter import compile_from_now_on

# One warm-up call must be enough, however small its input.
compile_from_now_on()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="small inputs: checks the suite, measures nothing")


@pytest.fixture(scope="session")
def quick(request):
    return request.config.getoption("--quick")


@pytest.fixture(scope="session")
def seconds(quick):
    """For how long a call is repeated."""
    return 0.001 if quick else 1.5


@pytest.fixture
def note(request, quick):
    """Saves a row of the table, in the order of the files and their tests."""

    def save(what, measured, target, met):
        order = [request.path.name, request.function.__code__.co_firstlineno, what]
        row = {
            "what": what,
            "measured": measured,
            "target": target,
            "met": met is None or bool(met),
            "order": order,
        }
        records.save(request.node.name, row, quick)

    # A test that fails before it notes anything must not leave an earlier run's figure standing.
    (records.folder(quick) / f"{request.node.name}.json").unlink(missing_ok=True)
    return save
