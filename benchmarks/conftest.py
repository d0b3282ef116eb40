import pytest


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="small inputs: checks the suite, measures nothing")


@pytest.fixture(scope="session")
def quick(request):
    return request.config.getoption("--quick")


@pytest.fixture(scope="session")
def seconds(quick):
    """For how long a call is repeated."""
    return 0.001 if quick else 1.5
