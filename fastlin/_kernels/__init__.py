"""Every Numba function."""

from pathlib import Path


def read_sources() -> dict[str, bytes]:
    """The kernels' files as they are now, by module; none if they cannot be read, as from an archive."""
    try:
        return {path.stem: path.read_bytes() for path in Path(__file__).parent.glob("*.py")}
    except OSError:
        return {}


# Taken before any kernel is read, since the package may be upgraded under a running process.
IMPORTED_SOURCES = read_sources()
