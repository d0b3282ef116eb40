"""Public names that load on first use, so that importing a package imports neither Numba nor scikit-learn."""

import sys
from collections.abc import Callable
from importlib import import_module

from fastlin._runtime.forks import allow_imports_at_exit


def lazy_names(
    package: str, homes: dict[str, str], submodules: tuple[str, ...] = ()
) -> tuple[list[str], Callable[[str], object], Callable[[], list[str]]]:
    """A package's ``__all__``, ``__getattr__`` and ``__dir__``.

    ``homes`` gives the module of each name, counted from ``fastlin``. Type checkers cannot follow this, so
    the package's ``__init__.pyi`` lists the names again.
    """
    names = [*homes, *submodules]

    def load(name: str) -> object:
        if name not in names:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        allow_imports_at_exit()
        if name in submodules:
            return import_module(f"{package}.{name}")
        value = getattr(import_module(f"fastlin.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return names, load, lambda: sorted(names)
