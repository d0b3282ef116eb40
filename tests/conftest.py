import os

# scikit-learn skips its array API check without this, which must be set before SciPy is imported.
os.environ.setdefault("SCIPY_ARRAY_API", "1")
# The references' BLAS threads would spin against those of the other test processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Small tests must reach the machine code, whatever the cache holds.
os.environ.setdefault("FASTLIN_INTERPRET", "0")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("--all"):
        terminalreporter.write_line("Tests that are marked slow were left out; --all runs them too.")


def pytest_sessionstart():
    """The assert_allclose of NumPy 1 lacks `strict`."""
    import numpy as np  # Only now that the variables above are set.

    assert_close = np.testing.assert_allclose

    def assert_allclose(found, expected, *arguments, strict=False, **options):
        if strict:
            found, expected = np.asarray(found), np.asarray(expected)
            assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_close(found, expected, *arguments, **options)

    if np.__version__.startswith("1."):
        np.testing.assert_allclose = assert_allclose
