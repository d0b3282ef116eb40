"""Imports of optional dependencies."""

from importlib import import_module
from typing import Any


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """The module, or an ImportError that names the extra that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"{purpose} needs {error.name}, which is not installed. Install fastlin with its '{extra}' "
            f'extra: pip install ".[{extra}]" in a clone.'
        ) from error
