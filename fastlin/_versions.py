"""What a bug report should say about the environment."""

import os
import platform
import sys
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import fastlin
from fastlin._runtime.threads import get_num_threads

_REQUIRED = (
    "numpy",
    "scipy",
    "numba",
    "llvmlite",
    "scikit-learn",
    "joblib",
    "threadpoolctl",
    "narwhals",
    "safetensors",
)
_OPTIONAL = ("pandas", "polars", "pyarrow", "dask", "distributed", "onnx", "matplotlib", "joblib")
_VARIABLES = ("FASTLIN_", "NUMBA_", "OMP_", "OPENBLAS_", "MKL_")


def show_versions() -> None:
    """Print the versions, the CPU, the BLAS libraries, the threads and the kernel cache, for a bug report.

    It compiles nothing, and works when a dependency is missing or broken.
    """
    facts = [
        ("fastlin", f"{fastlin.__version__} in {Path(fastlin.__file__).parent}"),
        ("python", f"{' '.join(sys.version.split())} at {sys.executable}"),
        (
            "system",
            " ".join([platform.system(), platform.release(), platform.machine(), *platform.libc_ver()]),
        ),
        *((package, _version_of(package)) for package in _REQUIRED + _OPTIONAL),
        ("threads", f"{get_num_threads()} of {os.cpu_count()} CPUs"),
    ]
    for name, describe in (("extensions", _extensions), ("BLAS", _blas), ("CPU", _cpu), ("cache", _cache)):
        try:
            facts.extend((name, line) for line in describe())
        except Exception as error:  # This may be the very fault that is being reported.
            facts.append((name, f"unavailable: {error!r}"))
    facts += sorted(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    width = max(len(name) for name, _ in facts)
    print("\n".join(f"{name:>{width}}: {value}" for name, value in facts))


def _version_of(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def _extensions() -> Iterator[str]:
    from fastlin._ext import ranking

    yield Path(ranking.__file__).name


def _blas() -> Iterator[str]:
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    for library in ThreadpoolController().select(user_api="blas").info():
        details = (library.get(key) for key in ("internal_api", "version", "threading_layer", "architecture"))
        yield f"{' '.join(filter(None, details))}, {library['num_threads']} threads"


def _cpu() -> Iterator[str]:
    from llvmlite.binding import get_host_cpu_name

    yield get_host_cpu_name()


def _cache() -> Iterator[str]:
    from fastlin._kernels.cache import cache_folder

    folder = cache_folder()
    if folder is None:
        yield "none"
        return
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))
    access = "writable" if nearest.is_dir() and os.access(nearest, os.W_OK) else "not writable"
    yield f"{folder}, {len(list(folder.glob('kernels-*/*-*')))} kernels, {access}"
