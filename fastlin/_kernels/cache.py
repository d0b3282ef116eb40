"""A disk cache for compiled kernels that cannot go stale and never makes a call fail.

Numba's own cache raises when nothing is writable, raises on a truncated index, and runs old code after a
callee in another file changes. Here each compiled signature is one self-checking file, written atomically,
in a folder named after a digest of its module's source and of the kernel modules that this imports.
"""

import hashlib
import os
import pickle
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import compiler, serialize
from numba.core.caching import NullCache

from fastlin._kernels import IMPORTED_SOURCES, read_sources

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_DIGITS = 16
_PREFIX = "kernels-"
_KERNEL_IMPORT = re.compile(rb"fastlin\._kernels(?:\.| import )(\([^)]*|[\w, ]+)")
_UNUSED_SECONDS = 30 * 24 * 3600
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT", "USING_SVML")

# The kernels that this process compiled and could not store.
unsaved: set[str] = set()


@cache
def cache_folder() -> Path | None:
    """``$FASTLIN_CACHE_DIR``, or else one in the user's cache folder; None if there is no safe place."""
    if not IMPORTED_SOURCES:
        return None
    try:
        return Path(
            os.environ.get("FASTLIN_CACHE_DIR")
            or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fastlin")
        ).absolute()
    except (OSError, RuntimeError):
        return None


@cache
def _module_folder(module: str) -> str:
    """Its name changes with any source that the module's machine code can hold."""
    needed, holds_no_code = [module], "interpreter"
    for name in needed:
        imported = b" ".join(_KERNEL_IMPORT.findall(IMPORTED_SOURCES[name])).decode()
        needed += sorted(
            set(re.findall(r"\w+", imported)) & IMPORTED_SOURCES.keys() - {*needed, holds_no_code}
        )
    sources = hashlib.sha256(b"".join(IMPORTED_SOURCES[name] for name in needed)).digest()
    build = [sys.version, numba.__version__, llvmlite.__version__, np.__version__]
    build += [getattr(numba.config, name, None) for name in _SETTINGS]
    return _PREFIX + _short_digest((sources, build))


class KernelCache(NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module = function.__module__.rpartition(".")[2]
        self._name = f"{self._module}.{function.__qualname__}"

    def holds(self, signature: Any, codegen: Any) -> bool:
        folder = cache_folder()
        return folder is not None and os.path.exists(folder / self._entry(signature, codegen))

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        path = self._path(signature, target_context.codegen())
        if path is None:
            return None
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if _checksum(path, payload) != checksum:
            return None
        with suppress(OSError):
            os.utime(path.parent)  # Marks the folder as in use.
        target_context.refresh()
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.codegen)
        if path is None or result.library.has_dynamic_globals:
            unsaved.add(self._name)
            return
        payload = serialize.dumps(result._reduce())
        try:
            if not path.parent.is_dir():
                path.parent.mkdir(parents=True, exist_ok=True)
                _remove_unused_folders(path.parent.parent)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                draft = Path(scratch, path.name)
                draft.write_bytes(_checksum(path, payload) + payload)
                draft.replace(path)
        except OSError:
            unsaved.add(self._name)

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        folder = cache_folder()
        # Once the files have changed, this process may hold code of either version.
        if folder is None or read_sources() != IMPORTED_SOURCES:
            return None
        return folder / self._entry(signature, codegen)

    def _entry(self, signature: Any, codegen: Any) -> Path:
        # The key names the CPU, since machines of different kinds may share a home folder.
        key = _short_digest((signature, codegen.magic_tuple()))
        return Path(_module_folder(self._module), f"{self._name}-{key}")


def _short_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:_DIGITS]


def _checksum(path: Path, payload: bytes) -> bytes:
    """It covers the names, so that a sound file in the wrong place is refused too."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def _remove_unused_folders(root: Path) -> None:
    """Each upgrade leaves a folder behind. A recent one may be that of another environment."""
    for folder in root.glob(_PREFIX + "[0-9a-f]" * _DIGITS):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(folder)
