"""The examples of the manual's page run, and give the right answers."""

import runpy
import sys
from pathlib import Path

import pytest
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_allclose

from fastlin import backend

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def test_fits_across_processes_equal_those_in_memory():
    try:
        names = runpy.run_path(str(ROOT / "examples" / "processes.py"), run_name="__main__")
    finally:
        get_reusable_executor().shutdown()
    assert isinstance(names["FilesInProcesses"]([]), backend.Parts)
    for name, tolerance in [("one_pass", 1e-12), ("logistic", 1e-5)]:
        found, expected = names[name], type(names[name])().fit(names["X"], names["y"])
        assert_allclose(found.coef_, expected.coef_, atol=tolerance, rtol=0)
        assert_allclose(found.intercept_, expected.intercept_, atol=tolerance, rtol=0)


def test_lightgbm_sees_its_own_auc(monkeypatch):
    pytest.importorskip("lightgbm")
    monkeypatch.setattr(sys, "argv", ["lightgbm_metric.py", "2000"])
    curves = runpy.run_path(str(ROOT / "examples" / "lightgbm_metric.py"), run_name="__main__")["curves"]
    assert len(curves["fastlin"]) == 20 and curves["fastlin"][-1] > 0.8
    assert_allclose(curves["fastlin"], curves["built in"], rtol=1e-12)
