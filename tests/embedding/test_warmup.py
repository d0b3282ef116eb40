"""``warmup`` and ``show_versions``."""

import inspect
import shutil
from pathlib import Path

import numba
import numpy as np
import pytest

import fastlin
from fastlin import _warmup
from tests.embedding.models import every_model
from tests.embedding.processes import run

pytestmark = pytest.mark.slow


def test_nothing_compiles_after_a_warmup(tmp_path):
    def warm():
        import warnings

        import fastlin
        from fastlin._kernels.cache import KernelCache

        warnings.simplefilter("error")
        find, used = KernelCache._path, set()
        KernelCache._path = lambda *given: used.add(path := find(*given)) or path
        assert {fastlin.warmup()} == {path.parent.parent for path in used}
        print(*used, sep="\n")

    def use():
        import itertools
        import warnings

        import numpy as np
        import pandas as pd
        import scipy.sparse as sp
        from sklearn.utils import get_tags

        import fastlin
        from fastlin._kernels.cache import KernelCache
        from tests.embedding.models import counts, every_model, outputs

        KernelCache.save_overload = lambda cache, signature, _: print(cache._name, signature, model)
        warnings.simplefilter("ignore")
        shapes = [(150, 4, 0.8), (9_000, 25, 0.3), (900, 140, 0.05), (80, 1_500, 0.03)]
        for (n, d, density), classes, dtype in itertools.product(shapes, (2, 4), ("f8", "f4")):
            values, y = counts(n, d, classes, density)
            dense = values.astype(dtype)
            weight = None if classes == 2 else np.linspace(1, 2, n)
            for X, model in itertools.product((dense, sp.csr_matrix(dense)), every_model()):
                takes_sparse = get_tags(model).input_tags.sparse
                is_slow = d > 200 and (hasattr(model, "reg_param") or not takes_sparse)
                if is_slow or (sp.issparse(X) and not takes_sparse):
                    continue
                model.fit(X, y, sample_weight=weight)
                for rows in (X, dense[:1], sp.coo_array(dense[:7]) if takes_sparse else dense[:7]):
                    outputs(model, rows)
                if hasattr(model, "partial_fit") and not getattr(model, "early_stopping", False):
                    model.partial_fit(X, y)
            model = fastlin.LogisticRegression().fit(frame := pd.DataFrame(dense), y.astype(str))
            scores = model.predict_proba(frame)[:, 1].astype(dtype)
            for curve in ("roc_curve", "det_curve", "precision_recall_curve"):
                getattr(fastlin.metrics, curve)(y == 1, scores)

    # The usual cache saves compiling it all again, and the second process gets only what the first asked for.
    for entry in map(Path, run(warm).splitlines()):
        (tmp_path / entry.parent.name).mkdir(exist_ok=True)
        shutil.copy(entry, tmp_path / entry.parent.name)
    assert run(use, FASTLIN_CACHE_DIR=tmp_path) == ""


def test_every_model_is_warmed_or_wraps_one_that_is():
    public = {name: getattr(fastlin, name) for name in set(fastlin.__all__) - {"plot"}}
    models = {name for name, value in public.items() if isinstance(value, type) and hasattr(value, "predict")}
    wrappers = {name for name in models if "estimator" in inspect.signature(public[name]).parameters}
    assert models - wrappers == set(_warmup._SETTINGS)
    assert models == {type(model).__name__ for model in every_model()}


def test_a_narrow_warmup_compiles_little_and_warns_if_it_cannot_store_it(tmp_path):
    def child():
        import numpy as np
        import pytest

        import fastlin
        from fastlin._kernels import cache, counts

        with pytest.warns(UserWarning, match="could not be stored.*FASTLIN_CACHE_DIR"):
            assert (
                fastlin.warmup(fastlin.MultinomialNB, dtypes=np.float32, formats="dense", n_classes=5) is None
            )
        assert [str(signature[0].dtype) for signature in counts.sum_by_class.signatures] == ["float32"]
        assert not {name for name in cache.unsaved if name.startswith(("losses", "moments", "sweeps"))}

    (tmp_path / "file").touch()
    run(child, FASTLIN_CACHE_DIR=tmp_path / "file")


@pytest.mark.parametrize(
    "wrong",
    [
        {"models": "Tree"},
        {"dtypes": ["float64", int]},
        {"formats": "csc"},
        {"n_classes": 1},
        {"n_classes": "2"},
    ],
)
def test_a_wrong_choice_is_refused_by_name(wrong):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} must be one or more of"):
        fastlin.warmup(**wrong)


def test_show_versions(capsys):
    with fastlin.num_threads(7):
        fastlin.show_versions()
    facts = dict(line.strip().split(": ", 1) for line in capsys.readouterr().out.splitlines())
    assert facts["fastlin"].startswith(fastlin.__version__) and facts["threads"].startswith("7 of")
    assert (facts["numpy"], facts["numba"]) == (np.__version__, numba.__version__)
    assert "kernels" in facts["cache"] and "unavailable" not in str(facts)


def test_show_versions_reports_a_broken_dependency():
    report = run("import sys, fastlin; sys.modules['numba'] = None; fastlin.show_versions()")
    assert "cache: unavailable: ModuleNotFoundError" in report
