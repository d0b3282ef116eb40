"""Imports point one way, and compiled code stays in one place."""

import ast
from pathlib import Path

import pytest

import fastlin

PACKAGE = Path(fastlin.__file__).parent
MODULES = sorted(PACKAGE.rglob("*.py"))

UTILITIES = {"_types", "_threads", "_cpus", "_blas", "_warn", "_extras", "_atomic", "_progress"}
UTILITIES |= {"_errands", "_forks", "_cached"}
# What each inner layer may import of fastlin, beside itself. The faces may import anything but the reference.
ALLOWED = {
    "reference": set(),
    "_kernels": {"_types", "_errands", "_forks"},
    "_solvers": {"_types", "_errands", "_cached"},
    "_data": UTILITIES | {"_kernels"},
    "_training": UTILITIES | {"_kernels", "_data", "_solvers"},
    **dict.fromkeys(UTILITIES, UTILITIES),
}


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import, which this test cannot follow"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("name", sorted({layer(path) for path in MODULES}))
def test_a_layer_imports_only_those_below_it(name):
    used = {
        parts[1]
        for path in MODULES
        if layer(path) == name
        for parts in imports(path)
        if parts[0] == "fastlin" and len(parts) > 1
    } - {name}
    assert used <= ALLOWED.get(name, used - {"reference"})


def test_only_the_kernels_import_numba():
    assert {layer(path) for path in MODULES for parts in imports(path) if parts[0] == "numba"} == {"_kernels"}


def test_scikit_learn_is_used_only_through_public_names():
    names = [parts for path in MODULES for parts in imports(path) if parts[0] == "sklearn"]
    assert names
    private = {part for parts in names for part in parts if part.startswith("_")}
    assert private <= {"_safe_indexing"}  # Despite its name, it is in the documented API.
