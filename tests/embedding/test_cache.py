"""The kernel cache, filled by one small kernel so that each process is quick."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from tests.embedding.processes import HOME, output_of, posix_only, run, start

pytestmark = pytest.mark.slow

KERNEL = """
import numpy as np
from fastlin._kernels.labels import offset_codes
{}
codes = np.empty(2, np.int32)
offset_codes(np.array([7, 5]), 5, codes, np.zeros(3, np.int32))
print(codes.tolist(), "loaded" if offset_codes.stats.cache_hits else "compiled")
"""
PLAIN, COMPILED, LOADED = KERNEL.format(""), "[2, 0] compiled", "[2, 0] loaded"
# Permissions do not bind root. Python itself may lie where nobody else can read, so it is loaded first.
AS_ANOTHER_USER = """
import os, numba
numba.njit(lambda x: x[0] + len(x))(np.ones(1))
if os.getuid() == 0:
    os.setgroups([]), os.setgid(54321), os.setuid(54321)
import fastlin
for place in (fastlin.__path__[0], os.environ.get("FASTLIN_CACHE_DIR", "/")):
    assert not os.access(place, os.W_OK), place
"""


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert run(PLAIN, FASTLIN_CACHE_DIR=folder) == COMPILED
    return folder


@pytest.fixture
def cache(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "cache")


def install(folder):
    shutil.copytree(HOME / "fastlin", folder / "fastlin", ignore=shutil.ignore_patterns("__pycache__"))
    return folder / "fastlin" / "_kernels"


@pytest.fixture
def image():
    """A copy of the package where any user can reach it, and a function that makes it all read-only."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        install(folder)

        def seal():
            for path in [folder, *folder.rglob("*")]:
                path.chmod(path.stat().st_mode & ~0o222)

        yield folder, seal


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-100], lambda data: b"", lambda data: data[:999] + bytes(50) + data[1049:]],
    ids=["cut", "empty", "overwritten"],
)
def test_a_damaged_entry_is_replaced(cache, damage):
    (stored,) = cache.glob("*/*")
    stored.write_bytes(damage(stored.read_bytes()))
    assert [run(PLAIN, FASTLIN_CACHE_DIR=cache) for _ in range(2)] == [COMPILED, LOADED]


def test_a_sound_entry_under_another_name_is_not_run(cache):
    (stored,) = cache.glob("*/*")
    run(PLAIN.replace("np.int32", "np.int16"), FASTLIN_CACHE_DIR=cache)
    (other,) = set(cache.glob("*/*")) - {stored}
    other.replace(stored)
    assert run(PLAIN, FASTLIN_CACHE_DIR=cache) == COMPILED


def test_a_file_in_the_place_of_the_cache_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert run(PLAIN, FASTLIN_CACHE_DIR=tmp_path / "file" / "cache") == COMPILED


def test_several_processes_fill_it_at_once(tmp_path):
    meet = f"""
import os, time
open(f"{tmp_path.as_posix()}/ready{{os.getpid()}}", "w").close()
while sum(name.startswith("ready") for name in os.listdir("{tmp_path.as_posix()}")) < 3:
    time.sleep(0.001)
"""
    processes = [start(KERNEL.format(meet), FASTLIN_CACHE_DIR=tmp_path / "cache") for _ in range(3)]
    assert {output_of(process) for process in processes} <= {COMPILED, LOADED}
    assert len(list(tmp_path.glob("cache/*/*"))) == 1
    assert run(PLAIN, FASTLIN_CACHE_DIR=tmp_path / "cache") == LOADED


@pytest.mark.parametrize(
    ("changed", "outcome"), [("labels", COMPILED), ("jit", COMPILED), ("cache", COMPILED), ("rows", LOADED)]
)
def test_a_change_retires_the_modules_that_import_it_at_any_depth(cache, tmp_path, changed, outcome):
    with (install(tmp_path) / f"{changed}.py").open("a") as source:
        source.write("# changed\n")
    assert run(PLAIN, tmp_path, FASTLIN_CACHE_DIR=cache) == outcome


def test_a_process_that_outlives_an_upgrade_stores_no_old_code_for_the_new_version(tmp_path):
    source = install(tmp_path) / "labels.py"
    upgraded = source.read_text() + "        codes[i] += 100\n"
    upgrade = f"import pathlib; pathlib.Path({str(source)!r}).write_text({upgraded!r})"
    assert run(KERNEL.format(upgrade), tmp_path, FASTLIN_CACHE_DIR=tmp_path / "cache") == COMPILED
    assert run(PLAIN, tmp_path, FASTLIN_CACHE_DIR=tmp_path / "cache") == "[102, 100] compiled"


def test_a_new_version_removes_only_our_own_folders_that_nobody_has_used_for_a_month(cache):
    (used,), long_ago = cache.iterdir(), time.time() - 40 * 24 * 3600
    stale, foreign = cache / f"kernels-{'a' * 16}", cache / ("a" * 16)
    for folder in (used, stale, foreign):
        folder.mkdir(exist_ok=True)
        (folder / "entry").touch()
        os.utime(folder, (long_ago, long_ago))
    assert run(PLAIN, FASTLIN_CACHE_DIR=cache) == LOADED
    other_setting = 0 if os.environ.get("NUMBA_BOUNDSCHECK") == "1" else 1
    assert run(PLAIN, FASTLIN_CACHE_DIR=cache, NUMBA_BOUNDSCHECK=other_setting) == COMPILED
    assert [folder.exists() for folder in (used, stale, foreign)] == [True, False, True]


@posix_only
@pytest.mark.parametrize("home", [None, "/nonexistent"])
def test_a_read_only_install_with_no_home(image, home):
    folder, seal = image
    seal()
    variables = {"HOME": home, "XDG_CACHE_HOME": None, "FASTLIN_CACHE_DIR": None}
    assert run(KERNEL.format(AS_ANOTHER_USER), folder, **variables) == COMPILED


@posix_only
def test_an_image_built_by_one_user_for_any_cpu_serves_another_who_cannot_write(image):
    folder, seal = image
    variables = {"FASTLIN_CACHE_DIR": folder / "cache", "NUMBA_CPU_NAME": "generic"}
    assert run("import os; os.umask(0o022)" + PLAIN, folder, **variables) == COMPILED
    seal()
    elsewhere = """
import llvmlite.binding as llvm, numba.core.codegen
llvm.get_host_cpu_name, numba.core.codegen.get_host_cpu_features = lambda: "other", lambda: "+other"
"""
    assert run(elsewhere + KERNEL.format(AS_ANOTHER_USER), folder, HOME=None, **variables) == LOADED
