"""Public names that load on first use, so that importing a package imports neither Numba nor scikit-learn."""

import sys
import threading
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from fastlin._runtime import forks  # noqa: F401 (Its fork handler must be in place before any lazy import.)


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
        if name in submodules:
            return _import(f"{package}.{name}")
        value = getattr(_import(f"fastlin.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return names, load, lambda: sorted(names)


def _import(module: str) -> ModuleType:
    try:
        return import_module(module)
    except RuntimeError as error:
        if threading.main_thread().is_alive():
            raise
        raise RuntimeError(
            "This part of fastlin needs scikit-learn, which Python cannot import once the main thread has "
            "ended. Import it earlier, as in 'from fastlin import LogisticRegression'."
        ) from error
