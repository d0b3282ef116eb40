import pytest

from benchmarks.cluster import local_client


@pytest.fixture(scope="package")
def client():
    with local_client() as client:
        yield client


@pytest.fixture
def threads():
    """Dask's threaded scheduler, whether or not the cluster is up."""
    import dask

    with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "disk"}):
        yield


@pytest.fixture(params=["client", "threads"])
def scheduler(request):
    request.getfixturevalue(request.param)
