"""Imports point down and form no circle, and compiled code stays in one place."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import fastlin

PACKAGE = Path(fastlin.__file__).parent
MODULES = sorted(PACKAGE.rglob("*.py"))

# From the bottom up. A part may import those on earlier lines, and not those beside it.
LAYERS = [
    {"_types", "_text", "_ext", "_runtime"},
    {"_plugins", "_sklearn_spellings"},
    {"_kernels", "_linalg"},
    {"_data"},
    {"_stats"},
    {"_objective"},
    {"_solvers"},
    {"_models", "_tables"},
    {"_search", "_store"},
    {"metrics", "backend", "decisions", "geometry"},
    {"estimators"},
    {"io", "model_selection", "plot"},
    {"cli", "_versions", "_warmup"},
    {"discriminant_analysis", "linear_model", "multiclass", "naive_bayes", "svm"},
    {"__init__", "__main__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import, which this test cannot follow"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def parts_used(path):
    """The other parts of fastlin that a module imports. A public name is none."""
    named = {parts[1] for parts in imports(path) if parts[0] == "fastlin" and len(parts) > 1}
    return named & {*RANK, "reference"} - {layer(path)}


def test_every_part_has_a_layer():
    assert {layer(path) for path in MODULES} == {*RANK, "reference"}


def test_imports_point_down():
    upward = {
        path.relative_to(PACKAGE).as_posix(): {
            name for name in parts_used(path) if name == "reference" or RANK[name] >= RANK[layer(path)]
        }
        for path in MODULES
        if layer(path) != "reference"
    }
    assert {module: names for module, names in upward.items() if names} == {}


@pytest.mark.slow
def test_no_module_imports_itself_through_others():
    """Imports inside a function or under TYPE_CHECKING count too."""
    names = {path.relative_to(PACKAGE.parent).with_suffix("").parts: path for path in MODULES}
    paths = {name[:-1] if name[-1] == "__init__" else name: path for name, path in names.items()}

    def module(parts):
        return paths.get(tuple(parts)) or paths.get(tuple(parts[:-1]))

    TopologicalSorter({path: set(map(module, imports(path))) for path in MODULES}).prepare()


def test_the_reference_imports_nothing_else_of_fastlin():
    own = [parts for path in MODULES if layer(path) == "reference" for parts in imports(path)]
    assert {tuple(parts[:2]) for parts in own if parts[0] == "fastlin"} == {("fastlin", "reference")}


def test_only_the_kernels_import_numba():
    assert {layer(path) for path in MODULES for parts in imports(path) if parts[0] == "numba"} == {"_kernels"}


@pytest.mark.slow
def test_scikit_learn_is_used_only_through_public_names():
    names = [parts for path in MODULES for parts in imports(path) if parts[0] == "sklearn"]
    assert names
    private = {part for parts in names for part in parts if part.startswith("_")}
    assert private <= {"_safe_indexing"}  # Despite its name, it is in the documented API.
