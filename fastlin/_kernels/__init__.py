"""Every Numba function."""

import hashlib
from pathlib import Path


def digest_of_sources() -> bytes | None:
    """Of the kernels' files as they are now; None if they cannot be read, as from an archive."""
    try:
        sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    except OSError:
        return None
    return hashlib.sha256(b"".join(sources)).digest() if sources else None


# Taken before any kernel is read, since the package may be upgraded under a running process.
IMPORTED_DIGEST = digest_of_sources()
