"""Where Cython finds the shipped ``.pxd``."""

from pathlib import Path


def get_include() -> str:
    """Return the folder to list in ``cythonize(..., include_path=...)``, for ``cimport fastlin...``."""
    return str(Path(__file__).parents[2])
