"""Start-up, forks, exit and the kernel cache, each in a real process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastlin

# One small kernel, so that filling a cache is quick. It prints whether the kernel came from the cache.
KERNEL = """
import numpy as np
from fastlin._kernels.labels import offset_codes
codes = np.empty(2, np.int32)
offset_codes(np.array([7, 5]), 5, codes, np.zeros(3, np.int32))
print(codes.tolist(), bool(offset_codes.stats.cache_hits))
"""


def run(script, home=Path(fastlin.__file__).parents[1], **variables):
    environment = os.environ | {"PYTHONPATH": str(home)} | {name: str(v) for name, v in variables.items()}
    done = subprocess.run(
        [sys.executable, "-P", "-c", script], env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_importing_fastlin_loads_nothing_heavy():
    assert (
        run("import sys, fastlin; print({'numpy', 'numba', 'sklearn', 'scipy'} & set(sys.modules))")
        == "set()"
    )


def test_a_damaged_cache_is_replaced(tmp_path):
    assert run(KERNEL, FASTLIN_CACHE_DIR=tmp_path) == "[2, 0] False"
    (stored,) = tmp_path.glob("*/*")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert [run(KERNEL, FASTLIN_CACHE_DIR=tmp_path) for _ in range(2)] == ["[2, 0] False", "[2, 0] True"]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert run(KERNEL, FASTLIN_CACHE_DIR=tmp_path / "file" / "cache") == "[2, 0] False"


def test_a_change_to_any_kernel_source_retires_the_cache(tmp_path):
    shutil.copytree(Path(fastlin.__file__).parent, tmp_path / "fastlin")
    assert [run(KERNEL, tmp_path, FASTLIN_CACHE_DIR=tmp_path / "cache") for _ in range(2)][1] == "[2, 0] True"
    with (tmp_path / "fastlin" / "_kernels" / "rows.py").open("a") as source:
        source.write("# changed\n")
    assert run(KERNEL, tmp_path, FASTLIN_CACHE_DIR=tmp_path / "cache") == "[2, 0] False"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fits_work_from_many_threads_after_a_fork_and_at_exit():
    script = """
import atexit, os
from concurrent.futures import ThreadPoolExecutor
import numpy as np, fastlin
fastlin.set_num_threads(3)
X = np.random.default_rng(0).standard_normal((60_000, 20))
y = (X[:, 0] + np.sin(50 * X[:, 1]) > 0).astype(int)
fit = lambda *_: fastlin.LogisticRegression().fit(X, y).coef_.tobytes()
first = fit()
with ThreadPoolExecutor(4) as pool:
    print(set(pool.map(fit, range(8))) == {first}, flush=True)
if (child := os.fork()) == 0:
    os._exit(fit() != first)
print(os.waitpid(child, 0)[1] == 0)
atexit.register(lambda: print(fit() == first))
"""
    assert run(script).split() == ["True"] * 3
