"""The package check notices each kind of missing file, and the oldest versions follow pyproject.toml."""

import runpy
import tomllib
from itertools import takewhile

import pytest

from tests.distribution.check import ROOT, sdist_faults, wheel_faults

PACKAGE = {"fastlin/__init__.py", "fastlin/py.typed", "fastlin/api.pxd", "fastlin/_ext/sort.pyi"}
SOURCES = PACKAGE | {"src_ext/sort.pyx", "src_ext/runs.pxi", "tests/fixtures/model.bin", "run"}
WHEEL = PACKAGE | {"fastlin/_ext/sort.cpython-311-x86_64-linux-gnu.so", "fastlin-1.dist-info/RECORD"}
oldest_versions = runpy.run_path(str(ROOT / "run"))["oldest_versions"]


def test_whole_archives_pass():
    assert sdist_faults(SOURCES | {".gitignore"}, SOURCES) == wheel_faults(SOURCES, WHEEL) == []


def test_each_missing_file_is_named():
    for path in SOURCES:
        assert sdist_faults(SOURCES, SOURCES - {path}) == [f"The sdist lacks {path}."]
    for path in WHEEL - {"fastlin-1.dist-info/RECORD"}:
        (fault,) = wheel_faults(SOURCES, WHEEL - {path})
        assert ("a build of sort.pyx" if path.endswith(".so") else path) in fault


def test_an_extension_needs_a_stub():
    stub = {"fastlin/_ext/sort.pyi"}
    assert wheel_faults(SOURCES - stub, WHEEL - stub) == ["The wheel lacks fastlin/_ext/sort.pyi."]


@pytest.mark.parametrize("source", sorted(ROOT.glob("src_ext/*.pyx")), ids=lambda path: path.name)
def test_each_extension_declares_that_it_needs_no_gil(source):
    """Importing one that does not would turn the GIL on in a free-threaded Python."""
    header = takewhile(lambda line: line.startswith("#"), source.read_text(encoding="utf-8").splitlines())
    assert "# cython: freethreading_compatible=True" in header


def test_stray_files_are_named():
    assert wheel_faults(SOURCES, WHEEL | {"tests/__init__.py"}) == ["The wheel holds tests/__init__.py."]
    assert len(sdist_faults(SOURCES, SOURCES | {"fastlin/_ext/sort.so"})) == 1


def test_lower_bounds_become_pins():
    extras = {"feature": ["c[x,y]>=3.1,<4; python_version >= '3'"], "test": ["pytest"]}
    project = {
        "build-system": {"requires": ["a>=1"]},
        "project": {"dependencies": ["b>=2.0"], "optional-dependencies": extras},
    }
    assert oldest_versions(project) == ["a==1", "b==2.0", "c[x,y]==3.1; python_version >= '3'"]
    extras["feature"].append("unbounded")
    with pytest.raises(SystemExit, match="no lower bound for unbounded"):
        oldest_versions(project)


def test_every_requirement_has_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert len(oldest_versions(project)) > len(project["project"]["dependencies"])
