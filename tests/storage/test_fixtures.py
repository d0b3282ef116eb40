"""Files and pickles that earlier releases wrote. If one fails, add a migration; never replace the fixture."""

import pickle

import numpy as np
import pytest

import fastlin
from fastlin._store.pickles import FORMAT_VERSION
from tests.storage.cases import CASES, FIXTURES, life
from tests.storage.results import RESULTS

STORED = sorted([*FIXTURES.glob("v*/*.fastlin"), *FIXTURES.glob("v*/*.pickle")])


# A pickled Pipeline is scikit-learn's own object, which warns under any other version.
@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator Pipeline")
@pytest.mark.parametrize("file", STORED, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_it_answers_and_learns_as_when_it_was_written(file):
    if file.name == "svm.pickle" and np.__version__.startswith("1."):
        pytest.skip("it holds a RandomState, which NumPy 1 cannot unpickle from NumPy 2")
    loaded = fastlin.load(file) if file.suffix == ".fastlin" else pickle.loads(file.read_bytes())
    name = file.stem
    found = life(loaded, CASES[name][0]) if name in CASES else {"answer": RESULTS[name][1](loaded)}
    with np.load(file.with_suffix(".npz")) as expected:
        assert set(expected) <= set(found)
        for method, answer in expected.items():
            assert found[method].dtype == answer.dtype, method
            if answer.dtype.kind == "f":  # Another CPU rounds in its own way.
                np.testing.assert_allclose(found[method], answer, rtol=1e-9, atol=1e-11, err_msg=method)
            else:
                np.testing.assert_array_equal(found[method], answer, err_msg=method)


def test_every_case_has_its_fixtures():
    wanted = {f"{name}.pickle" for name in CASES | RESULTS} | {f"{name}.fastlin" for name in CASES}
    assert wanted == {file.name for file in STORED if file.parent.name == f"v{FORMAT_VERSION}"}
    assert {file.parent.name for file in STORED} == {f"v{v + 1}" for v in range(FORMAT_VERSION)}
