"""Small inputs are served before anything is compiled, with the compiled answer."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlin._kernels import interpreter
from fastlin._kernels.interpreter import Interpreter
from fastlin._kernels.losses import curvatures
from fastlin._kernels.rows import squared_norms
from tests.embedding.processes import run

pytestmark = pytest.mark.slow


def predictions():
    import scipy.sparse as sp
    from sklearn.utils import get_tags

    from tests.embedding.models import counts, every_model, outputs

    found = {}
    for classes, form in (2, np.asarray), (3, np.float32), (2, sp.csr_array):
        X, y = counts(90, 4, classes)
        X = form(X + 0.1 * (X > 0))
        for model in every_model():
            if form is not sp.csr_array or get_tags(model).input_tags.sparse:
                found[classes, form.__name__, repr(model)] = np.frombuffer(outputs(model.fit(X, y), X))
    return found


def test_every_model_answers_without_compiling_and_as_if_it_had(tmp_path):
    script = f"""
import pickle, pathlib
from tests.embedding.test_first_call import predictions
pathlib.Path({str(tmp_path / "found")!r}).write_bytes(pickle.dumps(predictions()))
"""
    run(script, FASTLIN_CACHE_DIR=tmp_path / "cache", FASTLIN_INTERPRET=None)
    assert [entry.name for entry in tmp_path.glob("cache/*/*")] == []
    found = pickle.loads((tmp_path / "found").read_bytes())
    for key, expected in predictions().items():
        assert_allclose(found[key], expected, rtol=1e-7, atol=1e-7, err_msg=str(key))


def test_the_sigmoid_of_a_number_compiles_nothing(tmp_path):
    script = """
from numba.core.event import install_recorder
from fastlin.backend import sigmoid
with install_recorder("numba:compile") as compiled:
    value = sigmoid(0)
assert (type(value), value, compiled.buffer) == (float, 0.5, [])
"""
    run(script, FASTLIN_CACHE_DIR=tmp_path, FASTLIN_INTERPRET=None)


@pytest.mark.parametrize(
    ("work", "variable"),
    [
        ("for _ in range(600): model.fit(X, y)", None),
        ("model.fit(np.tile(X, (2000, 1)), np.tile(y, 2000))", None),
        ("model.fit(X, y)", "0"),
    ],
    ids=["repeated", "large", "asked"],
)
def test_more_work_is_compiled(tmp_path, work, variable):
    script = f"""
import numpy as np, fastlin
X, y, model = np.eye(6), np.arange(6) % 2, fastlin.MultinomialNB()
{work}
"""
    run(script, FASTLIN_CACHE_DIR=tmp_path, FASTLIN_INTERPRET=variable)
    assert list(tmp_path.glob("*/counts.*"))


def test_a_kernel_that_runs_out_of_steps_has_changed_nothing():
    X, out, short = np.ones((50, 10)), np.zeros(50), Interpreter(squared_norms.py_func)
    short.steps_left = interpreter._CALL_STEPS + 300
    assert short.run(lambda X, out: out.tolist(), X, out) == [0] * 50
    assert Interpreter(squared_norms.py_func).run(None, X, out) is None
    assert_array_equal(out, 10)


def test_an_output_may_be_its_own_input_but_not_a_part_of_it():
    Z, y, kernel = np.zeros((1, 4)), np.zeros(4, np.int32), Interpreter(curvatures.py_func)
    kernel.run(None, Z[0], y, 0, 0.0, Z[0])
    assert_array_equal(Z, 0.25)
    assert kernel.run(lambda *_: "compiled", Z[0, :3], y, 0, 0.0, Z[0, 1:]) == "compiled"
