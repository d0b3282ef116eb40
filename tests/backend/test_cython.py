"""A client compiles against the shipped .pxd, wherever the package is installed."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastlin import backend
from fastlin.reference import metrics as reference
from tests.support import classification

pytestmark = pytest.mark.slow

pytest.importorskip("Cython")

X, Y = classification(n=300)
X, Y, WEIGHT = np.asfortranarray(X), Y.astype(np.uint8), np.arange(300) % 4 / 2
EDGE_CASES = """

def statuses():
    cdef double area = 0
    cdef uint8_t label = 1
    return [
        roc_auc(NULL, NULL, NULL, 0, &area), area != area, average_precision(NULL, NULL, NULL, 0, &area),
        roc_auc(NULL, &area, NULL, 1, &area), roc_auc(&label, &area, NULL, -1, &area),
        roc_auc(&label, &area, NULL, 1, NULL),
    ]
"""


def _python(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": backend.get_include(), "CFLAGS": "-O0"}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    example = Path(__file__).parents[2] / "examples" / "cython_client"
    shutil.copy(example / "setup.py", folder)
    (folder / "columns.pyx").write_text((example / "columns.pyx").read_text() + EDGE_CASES)
    _python(folder, "setup.py", "build_ext", "--inplace")
    spec = importlib.machinery.PathFinder.find_spec("columns", [str(folder)])
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("scale", [None, 1.0, 1e-200, 1e200])
@pytest.mark.parametrize("metric", [reference.roc_auc_score, reference.average_precision_score])
def test_areas(client, metric, scale):
    weight = np.ones(len(Y)) if scale is None else WEIGHT
    found = client.column_areas(X, Y, scale and scale * weight, metric is reference.roc_auc_score)
    assert_allclose(found, [metric(Y, column, weight) for column in X.T], rtol=1e-13)


@pytest.mark.parametrize("roc", [True, False])
@pytest.mark.parametrize(
    ("message", "arguments"),
    [
        ("undefined", (X, 0 * Y, None)),
        ("undefined", (X, Y, 1.0 - Y)),
        ("other than 0 and 1", (X, 2 * Y, None)),
        ("NaN or infinity", (X * np.nan, Y, None)),
        ("sample_weight", (X, Y, -WEIGHT)),
        ("sample_weight", (X, Y, WEIGHT * np.nan)),
    ],
)
def test_errors_come_as_a_status(client, message, arguments, roc):
    with pytest.raises(ValueError, match=message):
        client.column_areas(*arguments, roc)


def test_no_rows_and_null_pointers(client):
    assert client.statuses() == [1, True, 1, 5, 5, 5]


def test_a_client_loads_nothing_heavy_or_private(client):
    loaded = _python(Path(client.__file__).parent, "-c", "import sys, columns; print(*sys.modules)").split()
    assert not {"numba", "sklearn", "scipy"} & set(loaded)
    assert b"fastlin._" not in Path(client.__file__).read_bytes()
