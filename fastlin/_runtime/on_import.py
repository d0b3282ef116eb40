"""Work that waits until the user imports another package, and never imports it unasked."""

import sys
import threading
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_waiting: dict[str, list[Callable[[], None]]] = {}


def on_import(package: str, action: Callable[[], None]) -> None:
    """Call ``action`` once the package has been imported, which may be now."""
    _waiting.setdefault(package, []).append(action)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    if sys.modules.get(package) is not None:
        import_module(package)  # Another thread may be halfway through it.
        _run(package)


def _run(package: str) -> None:
    while True:
        try:
            action = _waiting[package].pop(0)
        except IndexError:
            return
        action()


class _Finder(threading.local):
    """Leaves the search to the other finders, and wraps the loader that they return."""

    is_searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if self.is_searching or not _waiting.get(name):
            return None
        self.is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self.is_searching = False
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _run(self._spec.name)


_FINDER = _Finder()
