"""Classes that go by a public path, and whose source can still be found."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

# By id, since inspect is asked about anything. Holding the class keeps its id from being used again.
_SOURCES: dict[int, tuple[type, str]] = {}


def set_module(cls: type, module: str) -> None:
    if file := getattr(sys.modules[cls.__module__], "__file__", None):
        _SOURCES[id(cls)] = cls, file
    line = vars(cls).get("__firstlineno__")
    cls.__module__ = module
    if line is not None:  # Python 3.13 finds a class by this, and forgets it when the module changes.
        cls.__firstlineno__ = line  # type: ignore[attr-defined]


def _knowing_sources(getfile: Callable[[Any], str]) -> Any:
    """pickle and inspect both look only at ``__module__``, and inspect has no hook."""

    @wraps(getfile)
    def find(object: Any) -> str:
        return _SOURCES[id(object)][1] if id(object) in _SOURCES else getfile(object)

    return find


inspect.getfile = _knowing_sources(inspect.getfile)
