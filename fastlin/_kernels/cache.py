"""A disk cache for compiled kernels that cannot go stale and never makes a call fail.

Numba's own cache raises when nothing is writable, raises on a truncated index, and runs old code after a
callee in another file changes. Here each compiled signature is one self-checking file, written atomically,
in a folder named after a digest of all kernel sources.
"""

import hashlib
import os
import pickle
import sys
import tempfile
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

_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def cache_folder() -> Path | None:
    """``$FASTLIN_CACHE_DIR``, or else the user's cache folder; None if there is no safe place."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    try:
        root = os.environ.get("FASTLIN_CACHE_DIR") or (
            Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fastlin"
        )
        digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    except (OSError, RuntimeError):
        return None
    build = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    digest.update(repr((build, numba.config.BOUNDSCHECK, numba.config.OPT)).encode())
    return Path(root) / digest.hexdigest()[:16] if sources else None


class KernelCache(NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        path = self._path(signature, target_context.codegen())
        if path is None:
            return None
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        target_context.refresh()
        return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        path = self._path(signature, result.codegen)
        if path is None or result.library.has_dynamic_globals:
            return
        payload = serialize.dumps(result._reduce())
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                draft = Path(scratch, path.name)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        folder = cache_folder()
        # The key names the CPU, since machines of different kinds may share a home folder.
        key = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()[:16]
        return None if folder is None else folder / f"{self._name}-{key}"
