"""Type checkers read ``__init__.pyi``, which must name what ``__init__.py`` loads on first use."""

import ast
from importlib import import_module
from pathlib import Path

import pytest


@pytest.mark.parametrize("package", ["fastlin", "fastlin.backend", "fastlin.io"])
def test_the_stub_exports_each_lazy_name_from_its_home(package):
    module = import_module(package)
    homes = {name: f"fastlin.{home}" for name, home in module._HOMES.items()}
    homes |= dict.fromkeys(getattr(module, "_SUBMODULES", ()), package)
    assert homes.keys() == set(module.__all__)
    stub = ast.parse(Path(module.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    # Only the form with "as" exports a name from a stub.
    assert {
        f"from {node.module} import {alias.name} as {alias.asname}"
        for node in stub.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    } == {f"from {home} import {name} as {name}" for name, home in homes.items()}
