"""What a user does first. check.py runs it where only fastlin and its required dependencies are installed."""

import sys
import sysconfig
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import fastlin
from fastlin import metrics

package = Path(fastlin.__file__).resolve().parent
assert package.is_relative_to(Path(sys.prefix).resolve()), f"{package} is not the installed package"
for optional in ("Cython", "dask", "matplotlib", "onnx", "pandas", "pyarrow"):
    assert find_spec(optional) is None, f"{optional} came with the required dependencies"
for module in (fastlin, fastlin.io, fastlin.backend):
    for name in module.__all__:
        getattr(module, name)
for stub in package.rglob("[!_]*.pyi"):
    import_module(".".join(stub.relative_to(package.parent).with_suffix("").parts))
assert (package / "py.typed").exists() and list(package.rglob("*.pxd"))

rng = np.random.default_rng(0)
X = rng.standard_normal((2000, 4))
y = np.where(X @ [2, -1, 0, 0.5] + rng.logistic(size=len(X)) > 0, "yes", "no")
model = fastlin.LogisticRegression().fit(X, y)
scores = model.predict_proba(X)[:, 1]

# At the optimum the gradient of the loss cancels that of the penalty.
np.testing.assert_allclose(X.T @ ((y == "yes") - scores), model.coef_[0], atol=0.05)
pairs = scores[y == "yes", None] > scores[y == "no"]
np.testing.assert_allclose(metrics.roc_auc_score(y, scores), pairs.mean())
assert np.trace(metrics.confusion_matrix(y, model.predict(X))) == np.sum(model.predict(X) == y)

fastlin.save(model, "model.fastlin")
np.testing.assert_array_equal(fastlin.load("model.fastlin").predict_proba(X)[:, 1], scores)

np.testing.assert_allclose(fastlin.io.to_sklearn(model).predict_proba(X)[:, 1], scores)

Path("rows.csv").write_text("x,y\n1,0\n2,1\n")
for extra, feature in {
    "files": lambda: fastlin.scan("rows.csv", target="y"),
    "onnx": lambda: fastlin.io.to_onnx(model),
    "plot": lambda: fastlin.plot.roc(y == "yes", scores),
}.items():
    try:
        feature()
    except ImportError as error:
        assert f"[{extra}]" in str(error), error
    else:
        raise AssertionError(f"A feature of the '{extra}' extra ran without it.")

if sysconfig.get_config_var("Py_GIL_DISABLED"):
    assert not sys._is_gil_enabled(), "An import turned the GIL on."
